"""A program without branches as a function of whole NumPy or CuPy arrays."""

import operator
from types import ModuleType
from typing import Any

from neatgpu.compiler.ir import Operand, Store, Value
from neatgpu.compiler.operations import INSTRUCTIONS, LIBRARY
from neatgpu.compiler.program import Program

_OPERATORS = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lt", "le", "eq", "ne", "xor")}
_OPERATORS |= {"div": operator.truediv, "and": operator.and_, "or": operator.or_}
_FUNCTIONS = LIBRARY | INSTRUCTIONS | {"select": "where", "fabs": "absolute"}


def run_on_arrays(program: Program, xp: ModuleType, *arrays: Any) -> Any:
    """The program's result for each element, in the type of the first array. A constant one is a single number."""
    given, real = dict(zip(program.parameters, arrays, strict=True)), arrays[0].dtype.type
    values: dict[Value, Any] = {}

    def value_of(operand: Operand) -> Any:
        return values[operand] if type(operand) is Value else real(operand) if type(operand) is float else operand

    *operations, last = program.body
    for each in operations:
        assert isinstance(each, Value)
        function = _OPERATORS.get(each.operation) or getattr(xp, _FUNCTIONS.get(each.operation, ""), None)
        values[each] = given[each.buffer] if each.buffer else function(*map(value_of, each.operands))  # type: ignore[misc]
    assert isinstance(last, Store)
    return value_of(last.value)

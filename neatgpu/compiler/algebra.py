"""Rules that make an operation shorter, or unnecessary. Each returns None where it has nothing to offer."""

import math
from collections.abc import Callable

from neatgpu.compiler.ir import Kind, Operand, Value

Apply = Callable[..., Operand]


def exact(operation: str, operands: tuple[Operand, ...], kind: Kind) -> Operand | None:
    """The rules that change no bit of any result. A constant is the second operand of an operation that commutes."""
    a, b = operands[0], operands[-1]
    if operation == "neg":
        return _negated(a)
    if type(b) is Value:
        return a if a is b and operation in ("and", "or") else None
    if operation in ("mul", "div", "quotient") and b == 1:
        return a
    if kind is Kind.INT and b == 0 and operation in ("add", "sub", "mul"):
        return b if operation == "mul" else a
    if kind is Kind.BOOL and operation in ("and", "or"):
        return a if b == (operation == "and") else b
    if kind is Kind.BOOL and operation == "xor":
        return a if not b else a.operands[0] if a.operation == "xor" and a.operands[1] is True else None
    return None


def relaxed(apply: Apply, operation: str, operands: tuple[Operand, ...]) -> Operand | None:
    """The rules that hold for finite numbers. Signs move outward, so that equal terms are seen to be equal."""
    a, b = operands[0], operands[-1]
    if operation in ("add", "sub"):
        return _sum(apply, a, b, operation == "sub")
    if operation not in ("mul", "div"):
        return None
    if _is_zero(a) or (_is_zero(b) and operation == "mul"):
        return 0.0
    if (positive := _negated(a)) is not None:
        return apply("neg", apply(operation, positive, b))
    if (positive := _negated(b)) is not None:
        return apply("neg", apply(operation, a, positive))
    if type(b) is not Value and operation == "div" and b and math.isfinite(b):
        return apply("mul", a, 1.0 / b)
    if type(b) is not Value and operation == "mul" and a.operation == "mul" and type(a.operands[1]) is not Value:
        return apply("mul", a.operands[0], a.operands[1] * b)
    return None


def _sum(apply: Apply, a: Operand, b: Operand, subtracts: bool) -> Operand | None:
    if _is_zero(b):
        return a
    if _is_zero(a):
        return apply("neg", b) if subtracts else b
    if subtracts and a is b:
        return 0.0
    if (positive := _negated(b)) is not None:
        return apply("add" if subtracts else "sub", a, positive)
    if (positive := _negated(a)) is not None:
        return apply("neg", apply("add", positive, b)) if subtracts else apply("sub", b, positive)
    return None


def _is_zero(operand: Operand) -> bool:
    return type(operand) is not Value and bool(operand == 0)


def _negated(operand: Operand) -> Operand | None:
    """What the operand is the negative of, if it is a negation or a negative constant."""
    if type(operand) is Value:
        return operand.operands[0] if operand.operation == "neg" else None
    return -operand if operand < 0 else None

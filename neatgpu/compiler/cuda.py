"""A program as CUDA C++, for one thread.

The text relies on kernels/cuda/prelude.cuh, `__float_as_int` and the C library, and on nothing else of CUDA's.
"""

from collections.abc import Iterator

from neatgpu.compiler.c_family import Writer
from neatgpu.compiler.ir import Block, Kind, Loop, Operand, Value, inputs_of, walk
from neatgpu.compiler.program import Program

_MOST_CACHED = 3500  # of our instructions, which make about as much machine code as a multiprocessor keeps at hand
_LONG_STEP = 2 * _MOST_CACHED
# Right but for the last bit or two. The exact ones branch for their rare cases, and no work can overlap a branch.
_RELAXED = {"div": "rough_div", "sqrt": "rough_sqrt"}


def device_function(name: str, program: Program) -> str:
    """C++ that defines the function `name`, and the tables that it reads."""
    return "\n".join(_CudaWriter(name, program).lines()) + "\n"


def paced_loops(program: Program) -> list[Loop]:
    """The loops at whose start the threads of a block wait for each other.

    Each turn of a long loop fetches its code anew, and warps that run close together fetch it once. Loops within
    branches and innermost loops are left out, since threads differ in how often they take them.
    """
    return list(_long_outer_loops(program.body)) if program.relaxed else []


def has_paced_steps(step: Program) -> bool:
    """Whether the threads of a block wait for each other before each step, as it is long and has no such loop."""
    return step.relaxed and step.size > _LONG_STEP and not paced_loops(step)


def _long_outer_loops(block: Block) -> Iterator[Loop]:
    for loop in (each for each in block if isinstance(each, Loop)):
        if len(list(walk(loop.body))) > _MOST_CACHED and any(isinstance(each, Loop) for each in loop.body):
            yield from list(_long_outer_loops(loop.body)) or [loop]


def _reals_from_outside(block: Block) -> list[Value]:
    own = {each for each in walk(block) if type(each) is Value}
    read = dict.fromkeys(one for each in walk(block) for one in inputs_of(each) if type(one) is Value)
    return [each for each in read if each.kind is Kind.REAL and each not in own]


class _CudaWriter(Writer):
    def __init__(self, name: str, program: Program) -> None:
        super().__init__(name, program)
        self._paced = set(map(id, paced_loops(program)))
        self._names: dict[Value, str] = {}  # of the copies that stand in for values

    def lines(self) -> Iterator[str]:
        program, types = self._program, self._types
        yield from self._tables("__device__")
        parameters = [
            f"{types[each.kind]}{'' if each.by_value else '*'} {self._buffer(each)}" for each in program.parameters
        ]
        returned = types[program.result.kind] if program.result else "void"
        yield f"__device__ {returned} {self._name}({', '.join(parameters)}) {{"
        yield from self._body()
        yield f"return {self._element(program.result, 0)};\n}}" if program.result else "}"

    def _loop_opening(self, loop: Loop) -> list[str]:
        return ["#pragma unroll 1", "for (;;) {", "keep_pace();" * (id(loop) in self._paced)]

    def _on_fault(self) -> str:
        return "index_fault[0] = 1.0f;"

    def _side(self, block: Block, repeats: bool) -> Iterator[str]:
        """One side of a branch. In a robot's loops it reads opaque copies of the values from outside.

        Otherwise NVRTC would work out all that it can before the loop, for every contact that does not touch too, and
        spill the results to memory.
        """
        outside = _reals_from_outside(block) if repeats and self._program.relaxed else []
        copies = {each: f"{self._operand(each)}_" for each in outside}
        yield from (f"const float {name} = opaque({self._operand(each)});" for each, name in copies.items())
        names, self._names = self._names, self._names | copies
        yield from self._block(block)
        self._names = names

    def _expression(self, value: Value) -> str:
        if value.operation == "bits":
            return f"__float_as_int({self._operand(value.operands[0])})"
        if self._program.relaxed and self._types[value.kind] == "float" and value.operation in _RELAXED:
            return f"{_RELAXED[value.operation]}({', '.join(map(self._operand, value.operands))})"
        return super()._expression(value)

    def _operand(self, operand: Operand) -> str:
        return self._names.get(operand) or super()._operand(operand)

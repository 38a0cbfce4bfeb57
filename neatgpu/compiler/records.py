"""Arguments with named fields, as in `node.voltage += node.rate`, and fields that hold one of a few names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from neatgpu.compiler.arrays import View
from neatgpu.compiler.dialect import Refusal
from neatgpu.compiler.ir import Operand
from neatgpu.errors import describe


@dataclass(frozen=True, eq=False)
class Choice:
    """One of `options`, known at run time by its index. It can only be compared with them."""

    index: Operand
    options: tuple[str, ...]

    def __bool__(self) -> bool:
        raise Refusal(f"a choice is not a truth value; compare it with one of {_listed(self.options)}")

    def index_of(self, option: object) -> int:
        if not isinstance(option, str) or option not in self.options:
            shown = describe(option) if isinstance(option, str) else "anything else"
            raise Refusal(f"this choice can be compared with {_listed(self.options)}, and not with {shown}")
        return self.options.index(option)


@dataclass(frozen=True, eq=False)
class Record:
    """Fields that can only be read, and variables, each of which is an array of one number."""

    noun: str
    constants: Mapping[str, Any]
    variables: Mapping[str, View]

    def variable(self, name: str) -> View:
        if name in self.constants:
            raise Refusal(f"the {self.noun}'s {name} is inherited and cannot be assigned; only its state can")
        if name not in self.variables:
            known = _listed((*self.constants, *self.variables)) or "no attributes and no state"
            raise Refusal(f"the {self.noun} has no {name!r}; the model gives it {known}")
        return self.variables[name]


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(map(repr, names))

"""Records of a user's functions that must be compiled wherever they are unpickled."""

import inspect
import linecache
import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from neatgpu.compiler.expressions import is_library
from neatgpu.kernels.plain import outer_values


@dataclass(frozen=True)
class Travelling:
    """Equal to its own copies alone, so that a worker compiles it once, and a new registration is compiled anew.

    A pickle takes along the text of its functions, since a worker has no notebook's cells, nor on another machine the
    script.
    """

    _token: uuid.UUID = field(default_factory=uuid.uuid4, kw_only=True, repr=False)

    def renewed(self) -> Self:
        """The same functions, for which nothing has been compiled yet."""
        return replace(self, _token=uuid.uuid4())

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        files = {function.__code__.co_filename for function in _functions_behind(vars(self).values(), set())}
        return vars(self), {file: linecache.getlines(file) for file in files}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, list[str]]]) -> None:
        vars(self).update(state[0])
        for file, lines in state[1].items():
            if lines and not os.path.exists(file):
                linecache.cache[file] = (sum(map(len, lines)), None, lines, file)


def _functions_behind(values: Iterable[Any], found: set[Any]) -> set[Any]:
    for value in values:
        if inspect.isfunction(value) and value not in found and not is_library(value.__module__):
            found.add(value)
            _functions_behind(outer_values(value).values(), found)
    return found

"""Compiling a function that only other compiled functions call, no further than its callers need.

Numba optimises every function together with all that it calls, and makes machine code of it, although the callers use
only its LLVM text. A helper five calls deep is thus built six times, which is half the time of a first run.
"""

from typing import Any

from numba import _dynfunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _TextOnly(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _stand_in(library: Any, description: Any, environment: Any) -> Any:
    """What Numba files the function under. As for any function without a wrapper, Python cannot call it."""
    library.finalize()
    return _dynfunc.make_function(description.lookup_module(), description.qualname, "", 0, environment, (library,))


class LinkedOnly(Compiler):  # type: ignore[misc]
    """A `pipeline_class` for `numba.njit`."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx  # a copy for this function
        self.state.library, context.get_executable = _TextOnly(context.codegen(), function.__qualname__), _stand_in
        return super().compile_extra(function)

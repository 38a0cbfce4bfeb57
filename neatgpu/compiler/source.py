"""Finding the syntax tree of a function."""

import ast
import contextlib
import dis
import functools
import hashlib
import linecache
import warnings
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from neatgpu.compiler.dialect import Function, MissingSourceError, UnsupportedCodeError

# Instructions that differ with the code around a function, or with how a notebook compiles its cells.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


class Source:
    """A def or a lambda as parameters and statements."""

    def __init__(self, code: CodeType, file: str) -> None:
        linecache.checkcache(file)
        self._file, self._lines = file, linecache.getlines(file)
        nodes, codes = _parsed("".join(self._lines))
        found = [node for node in nodes if _defines(node, code)]
        if not found:
            raise MissingSourceError(
                f"the GPU needs the source of {code.co_name}: define it in a file or a notebook cell"
            )
        if _meaning(code) not in (_meaning(each) for each in codes if each.co_firstlineno == code.co_firstlineno):
            raise MissingSourceError(f"{file} has changed since {code.co_name} was defined; import it again")
        self.node = found[-1]
        self.body = self.node.body if isinstance(self.node, ast.FunctionDef) else [_returned(self.node.body)]

    def place(self, node: ast.AST) -> str:
        line = getattr(node, "lineno", self.node.lineno)
        return f"{self._file}, line {line}: `{self._lines[line - 1].strip()}`"

    def refusal(self, node: ast.AST, reason: str) -> UnsupportedCodeError:
        return UnsupportedCodeError(f"{self.place(node)} cannot be compiled: {reason}")


_cached_source = functools.lru_cache(maxsize=1024)(Source)


def source_of(function: Function) -> Source:
    return _cached_source(function.__code__, function.__code__.co_filename)


@contextlib.contextmanager
def defined(text: str, outer: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """What generated text defines beside `outer`. Its functions can be translated inside the block."""
    file, scope = (
        f"<generated {hashlib.sha256(text.encode()).hexdigest()[:16]}>",
        {**outer, "__name__": "neatgpu.generated"},
    )
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    try:
        exec(compile(text, file, "exec"), scope)
        yield scope
    finally:
        linecache.cache.pop(file, None)


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[list[ast.FunctionDef | ast.Lambda], list[CodeType]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return [], []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)], list(_nested(module))


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _meaning(code: CodeType) -> list[object]:
    """What a function does, to tell whether a file still holds the text that it was made from."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _INCIDENTAL]
    return [
        _meaning(step.argval)
        if isinstance(step.argval, CodeType)
        else (step.opname.replace("METHOD", "ATTR"), None if step.opcode in dis.hasjrel else step.argval)
        for step in steps
    ]


def _returned(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Return(value), value)


def _defines(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    # Lambdas can share a line, so look for the one whose body holds all of the code's instructions.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [(line, column) for line, _, column, last in code.co_positions() if last and column != last]
    return start <= max(spans, default=start) <= end

"""Finding the syntax tree of a user's function."""

import ast
import inspect
from types import CodeType

from neatgpu.errors import UsageError
from neatgpu.kernels.plain import Function


class MissingSourceError(UsageError):
    """A function's source text cannot be found, which only the GPU needs."""


class Source:
    """A def or a lambda as parameters and statements."""

    def __init__(self, function: Function) -> None:
        code = function.__code__
        try:
            self._lines = inspect.findsource(function)[0]
            nodes = list(ast.walk(ast.parse("".join(self._lines))))
        except (OSError, SyntaxError):
            nodes = []
        found = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda) and _defines(node, code)]
        if not found:
            raise MissingSourceError(
                f"the GPU needs the source of {code.co_name}: define it in a file or a notebook cell"
            )
        self.node = found[-1]
        self.body = self.node.body if isinstance(self.node, ast.FunctionDef) else [_returned(self.node.body)]
        self._file = code.co_filename

    def place(self, node: ast.AST) -> str:
        line = getattr(node, "lineno", self.node.lineno)
        return f"{self._file}, line {line}: `{self._lines[line - 1].strip()}`"

    def refusal(self, node: ast.AST, reason: str) -> UsageError:
        return UsageError(f"{self.place(node)} cannot be compiled: {reason}")


def _returned(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Return(value), value)


def _defines(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    # Lambdas can share a line, so look for the one whose body holds all of the code's instructions.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [(line, column) for line, _, column, last in code.co_positions() if last and column != last]
    return (
        code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and start <= max(spans, default=start) <= end
    )

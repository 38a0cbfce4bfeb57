"""The built-in activations and their slopes on whole arrays, made from the plain functions that genomes use.

Those are single expressions, so it is enough to turn `a if c else b` into `where(c, a, b)`, and to let the array
module stand in for `math`.
"""

import ast
import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from neatgpu.kernels import formulas, slopes
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.devices import array_module
from neatgpu.kernels.layout import Array


def activated(name: str, z: Array) -> Any:
    return _on_arrays(formulas, array_module(z), z.dtype)[BUILT_IN[name].__name__](z)


def slope(name: str, z: Array, y: Array) -> Any:
    """The derivative at `z`, where the value is `y`. A constant one is a plain number."""
    return _on_arrays(slopes, array_module(z), z.dtype)[BUILT_IN[name].__name__](z, y)


class _ChoicesAsWhere(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.Call:
        self.generic_visit(node)
        return ast.copy_location(ast.Call(ast.Name("where", ast.Load()), [node.test, node.body, node.orelse], []), node)


@functools.cache
def _on_arrays(module: ModuleType, xp: Any, dtype: Any) -> dict[str, Callable[..., Any]]:
    def where(condition: Array, *choices: Any) -> Any:
        # A choice between two Python floats would come out as float64.
        return xp.where(condition, *(dtype.type(each) if isinstance(each, float) else each for each in choices))

    tree = ast.parse(inspect.getsource(module))
    tree.body = [_ChoicesAsWhere().visit(node) for node in tree.body if isinstance(node, ast.FunctionDef)]
    scope = vars(module) | {"math": xp, "where": where}
    exec(compile(ast.fix_missing_locations(tree), inspect.getfile(module), "exec"), scope)
    return scope

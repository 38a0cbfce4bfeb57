"""The operators and library functions that compiled code may use, with their CuPy names."""

import ast
import math

import numpy as np

ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}

_SAME_NAME = (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt"),
    *("floor", "ceil", "trunc", "hypot", "copysign", "isnan", "isinf", "isfinite"),
)
_INVERSES = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
_NUMPY_ONLY = ("absolute", "sign", "minimum", "maximum", "power", "square", "rint")

# Each is one of NumPy's ufuncs, which CuPy has under the same name.
FUNCTIONS: dict[object, np.ufunc] = {
    **{getattr(module, name): getattr(np, name) for name in _SAME_NAME for module in (math, np)},
    **{getattr(math, f"a{name}"): getattr(np, f"arc{name}") for name in _INVERSES},
    **{getattr(np, name): getattr(np, name) for name in (*_NUMPY_ONLY, *(f"arc{name}" for name in _INVERSES))},
    abs: np.absolute,
    math.fabs: np.absolute,
    math.pow: np.power,
    pow: np.power,
    int: np.trunc,
    round: np.rint,
    min: np.minimum,
    max: np.maximum,
}
CASTS = (float, np.float32, np.float64)

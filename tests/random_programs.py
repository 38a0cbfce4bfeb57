"""Random functions in the Python that compiles.

Their floats are small multiples of a quarter, so float32 computes them exactly and any difference is a fault.
"""

import random

INPUTS, OUTPUTS = 4, 30
PRELUDE = """import math
from typing import NamedTuple

import numpy as np

TABLE = np.arange(24.0).reshape(4, 6) % 7 - 3
PRIMES = (2, 3, 5, 7, 11)


class Point(NamedTuple):
    x: float
    n: int


def tame(v):
    return math.floor(v * 4) / 4 % 16 - 8


def swapped(pair):
    return pair[1], pair[0]


def first_above(values, level):
    for place, value in enumerate(values):
        if value > level:
            return place
    return -1


def shift(values, by):
    if by < 0:
        return
    values[1:] = values[:-1].copy()
    values[0] = by
"""
_START = """def {name}(state, out):
    x, y = state[:2]
    i, j = int(state[2] * 4), int(state[3])
    few, many, point = state * 1.0, np.zeros(20), Point(x, j)
    out[:] = 0
"""
_END = "out[:4], out[4:8], out[8:28], out[28], out[29] = (x, y, i, j), few, many, point.x, point.n"
_FORMS = {
    "real": [
        *("x", "y", "point.x", "0.75", "few[-1]", "float(i % 9)"),
        *("few[{whole} % 4]", "many[{whole} % 40 - 20]", "TABLE[{whole} % 4, {whole} % 6]", "TABLE[1][{whole} % 3]"),
        *("({real} + {real})", "({real} - {whole} % 5)", "tame({real} * {real})", "-{real}", "abs({real})"),
        *("min({real}, {real})", "max(few)", "({real} if {truth} else {real})", "({real} // 0.5)", "({real} % -1.5)"),
        *("sum(few[1:])", "many[3:9].sum()", "tame(few @ few)", "np.clip({real}, -2, 3)", "(x or {real})"),
        "sum(v * 2 for v in few)",
    ],
    "whole": [
        *("i", "j", "3", "-7", "point.n", "len(many)"),
        *("({whole} + {whole})", "({whole} * {whole} % 1001)", "({whole} // 3)", "({whole} // -4)", "({whole} % -5)"),
        *("({whole} & {whole})", "({whole} | 9)", "({whole} ^ {whole})", "(~{whole})", "({whole} >> 1)"),
        *("(({whole} << 40) + 12345 >> 39)", "({whole} << {whole} % 4)", "int({real})", "round({real})"),
        *("math.ceil({real})", "int({truth})", "int(np.argmax(many))", "int(few.argmin())", "PRIMES[{whole} % 5]"),
        "first_above(few, {real})",
    ],
    "truth": [
        *("x < y", "i == j", "y >= 0", "j != 1"),
        *("{real} <= {real}", "{whole} > {whole}", "-2 < {real} < 3", "(not {truth})", "({truth} and {truth})"),
        *("({truth} or {truth})", "{whole} in PRIMES", "{whole} not in (0, j)", "any(v > {real} for v in few)"),
        "(few < {real}).all()",
    ],
}
_PLAIN = {"real": 6, "whole": 6, "truth": 4}  # the first forms, which hold no others
_STATEMENTS = [
    *("x = tame({real})", "y = tame({real})", "i = {whole} % 50 - 25", "j = {whole} % 7", "x, y = swapped((x, y))"),
    *("few[{whole} % 4] = tame({real})", "many[{whole} % 20] = tame({real})", "few[0] = tame({real})"),
    *("many[5:9] = few", "few[:] = few[::-1]", "shift(many, tame({real}))", "shift(few[1:], tame({real}))"),
    *("point = Point(tame({real}), {whole} % 9)", "many[j % 8 : j % 8 + 2] = y", "few *= -1", "i += 1"),
    "few[:] = np.where(few > {real}, -few, few)",
]


class _Author:
    def __init__(self, seed):
        self.rng, self.loops = random.Random(seed), 0

    def filled(self, form, depth):
        while "{" in form:
            before, _, rest = form.partition("{")
            kind, _, after = rest.partition("}")
            forms = _FORMS[kind] if depth else _FORMS[kind][: _PLAIN[kind]]
            form = f"{before}({self.filled(self.rng.choice(forms), depth - 1)}){after}"
        return form

    def block(self, depth, in_loop):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)]
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        kind = self.rng.choice(["plain", "plain", "if", "if", "for", "while", "leave"]) if depth else "plain"
        test, name = self.filled("{truth}", 2), f"n{self.loops}"
        self.loops += 1
        if kind == "if":
            otherwise = ["else:", *self.block(depth - 1, in_loop)] * self.rng.randint(0, 1)
            return [f"if {test}:", *self.block(depth - 1, in_loop), *otherwise]
        if kind == "for":
            series = self.rng.choice(["range(2)", "range(j % 4)", "range(i % 3, -1, -1)", "PRIMES[:2]"])
            use = self.rng.choice([f"    i = (i + {name}) % 30", "    pass"])
            return [f"for {name} in {series}:", use, *self.block(depth - 1, True)]
        if kind == "while":
            return [f"{name} = 0", f"while {name} < 3 and {test}:", f"    {name} += 1", *self.block(depth - 1, True)]
        if kind == "leave" and in_loop:
            return [f"if {test}:", "    " + self.rng.choice(["break", "continue", f"{_END}; return"])]
        return [self.filled(self.rng.choice(_STATEMENTS), 2)]


def random_function(name, seed):
    """The text of `name(state, out)`, which needs `PRELUDE`."""
    author = _Author(seed)
    body = [*author.block(3, False), *author.block(2, False), f"    {_END}"]
    return _START.format(name=name) + "\n".join(body) + "\n"

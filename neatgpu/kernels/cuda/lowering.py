"""Rewriting plain Python into the narrower Python that CuPy's transpiler takes.

In the result every number is a float32, whole numbers and truth values too, so no variable can meet a second type.
Arrays become pointers whose shapes are known here, and constants become literals.
"""

import ast
import inspect
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.cuda.source import Source
from neatgpu.kernels.cuda.vocabulary import ARITHMETIC, CASTS, COMPARISONS, FUNCTIONS
from neatgpu.kernels.layout import Array
from neatgpu.kernels.plain import Function, as_table, outer_values, substituted

Shape = tuple[int, ...]  # () for a number
_UNKNOWN = object()


class Line(NamedTuple):
    text: str
    origin: str  # the user's line that it came from


class _Value(NamedTuple):
    code: str
    shape: Shape = ()
    items: tuple["_Value", ...] | None = None  # set for a tuple


class Program:
    """Lowered functions, and the constant tables that they read as `t0`, `t1`, ..."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.tables: list[Array] = []
        self._functions: dict[tuple[Function, tuple[Shape, ...]], tuple[str, int | None] | None] = {}

    def add(self, function: Function, shapes: tuple[Shape, ...]) -> tuple[str, int | None] | None:
        """Lower a function.

        Returns its name and how many numbers it returns (None for one), or None if it calls itself.
        """
        key = (function, shapes)
        if key not in self._functions:
            name, self._functions[key] = f"f{len(self._functions)}", None
            lowering = _Lowering(self, function)
            lines = lowering.definition(name, shapes)
            self.lines += lines
            self._functions[key] = name, lowering.returns
        return self._functions[key]

    def table(self, values: Array) -> str:
        known = [table.tobytes() for table in self.tables]
        flat = values.astype("float32").ravel()
        if flat.tobytes() not in known:
            self.tables.append(flat)
        return f"t{[*known, flat.tobytes()].index(flat.tobytes())}"


class _Lowering:
    """The lowering of one function, for arguments of given shapes."""

    def __init__(self, program: Program, function: Function) -> None:
        self._program, self._source, self._outer = program, Source(function), outer_values(function)
        self._locals: dict[str, _Value] = {}
        self._temporaries = 0
        self._lines: list[Line] = []
        self._depth = 0
        self._returned: set[int | None] = set()
        self.returns: int | None = 0

    def definition(self, name: str, shapes: tuple[Shape, ...]) -> list[Line]:
        node = self._source.node
        if node.args.vararg or node.args.kwarg or node.args.kwonlyargs:
            raise self._source.refusal(node, "functions take plain positional parameters only")
        for parameter, shape in zip([*node.args.posonlyargs, *node.args.args], shapes, strict=True):
            self._locals[parameter.arg] = _Value(self._fresh(), shape)
        self._emit(node, "@rawkernel")
        self._block(node, f"def {name}({', '.join(value.code for value in self._locals.values())}):", self._source.body)
        if self._returned - {0} and (len(self._returned) > 1 or not _always_returns(self._source.body)):
            raise self._source.refusal(node, "every path must return the same count of numbers")
        return self._lines

    def _fresh(self) -> str:
        """A new variable's name.

        The user's own names could be C++ keywords, or hold the `in0` that CuPy replaces textually.
        """
        self._temporaries += 1
        return f"v{self._temporaries}"

    def _emit(self, node: ast.AST, text: str) -> None:
        self._lines.append(Line("    " * self._depth + text, self._source.place(node)))

    def _block(
        self, node: ast.AST, head: str, body: list[ast.stmt], first: tuple[ast.expr, _Value] | None = None
    ) -> None:
        self._emit(node, head)
        self._depth += 1
        self._emit(node, "pass")
        if first:
            self._assign(*first)
        for statement in body:
            self._statement(statement)
        self._depth -= 1

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                held = self._held(node, self._value(value))
                for target in targets:
                    self._assign(target, held)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._held(node, self._value(value)))
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, self._value(ast.copy_location(ast.BinOp(target, op, value), node)))
            case ast.If(test=test, body=body, orelse=otherwise):
                self._block(node, f"if {self._truth(test)}:", body)
                self._block(node, "else:", otherwise)
            case ast.While(test=test, body=body, orelse=[]):
                self._block(node, f"while {self._truth(test)}:", body)
            case ast.For(orelse=[]):
                self._loop(node)
            case ast.Return(value=value):
                self._return(node, value)
            case ast.Break() | ast.Continue() | ast.Pass():
                self._emit(node, ast.unparse(node))
            case ast.Expr(value=ast.Call() as call):
                self._emit(node, self._call(call).code)
            case ast.Expr(value=ast.Constant()):
                pass
            case _:
                raise self._source.refusal(node, "only assignments, if, for, while, calls and return are supported")

    def _return(self, node: ast.stmt, value: ast.expr | None) -> None:
        returned = _Value("", items=()) if value is None else self._held(node, self._value(value))
        parts = [returned] if returned.items is None else returned.items
        if any(part.shape or part.items is not None for part in parts):
            raise self._source.refusal(node, "a function returns numbers; write arrays through a parameter")
        self.returns = None if returned.items is None else len(parts)
        self._returned.add(self.returns)
        self._emit(node, f"return {', '.join(part.code for part in parts)}{',' * (self.returns == 1)}")

    def _loop(self, node: ast.For) -> None:
        counter = self._fresh()
        if isinstance(node.iter, ast.Call) and self._constant(node.iter.func) is range:
            bounds, item = [f"i32({self._number(bound)})" for bound in node.iter.args], _Value(f"f32({counter})")
        else:
            array = self._value(node.iter)
            if not array.shape:
                raise self._source.refusal(node, "a loop runs over range(...), an array or a table")
            bounds, item = [str(array.shape[0])], _element(array, counter)
        self._block(node, f"for {counter} in range({', '.join(bounds)}):", node.body, (node.target, item))

    def _held(self, node: ast.AST, value: _Value) -> _Value:
        """The value in new variables, so that `a, b = b, a` reads both before it writes either."""
        if value.items is None:
            held = _Value(self._fresh(), value.shape)
            self._emit(node, f"{held.code} = {value.code}")
            return held
        if not value.code:
            return _Value("", items=tuple(self._held(node, item) for item in value.items))
        if not value.items:
            raise self._source.refusal(node, "the function returns nothing")
        items = tuple(_Value(self._fresh()) for _ in value.items)
        self._emit(node, f"{', '.join(item.code for item in items)}, = {value.code}")
        return _Value("", items=items)

    def _assign(self, target: ast.expr, value: _Value) -> None:
        match target:
            case ast.Name(id=name):
                self._copy(target, self._locals.setdefault(name, self._variable_like(value)), value)
            case ast.Subscript(value=array):
                if self._constant(array) is not _UNKNOWN:
                    raise self._source.refusal(target, "tables are constant; keep what changes in the state")
                self._copy(target, _Value(self._number(target)), value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                items = value.items or [_element(value, str(i)) for i in range((value.shape or [0])[0])]
                if len(items) != len(targets):
                    raise self._source.refusal(target, f"cannot unpack {len(items)} values into {len(targets)}")
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item)
            case _:
                raise self._source.refusal(target, "only variables and array elements can be assigned")

    def _variable_like(self, value: _Value) -> _Value:
        if value.items is None:
            return _Value(self._fresh(), value.shape)
        return _Value("", items=tuple(map(self._variable_like, value.items)))

    def _copy(self, node: ast.expr, variable: _Value, value: _Value) -> None:
        if variable.shape != value.shape or len(variable.items or ()) != len(value.items or ()):
            raise self._source.refusal(node, "a variable keeps one shape, and an array element holds one number")
        if variable.items is None:
            self._emit(node, f"{variable.code} = {value.code}")
        for part, item in zip(variable.items or (), value.items or (), strict=True):
            self._copy(node, part, item)

    def _constant(self, node: ast.expr) -> Any:
        """What a literal, a global or an attribute of one stands for."""
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if name not in self._locals:
                return self._outer.get(name, _UNKNOWN)
            case ast.Attribute(value=owner, attr=name) if (known := self._constant(owner)) is not _UNKNOWN:
                return substituted(getattr(known, name, _UNKNOWN))
            case ast.UnaryOp(op=ast.USub(), operand=operand) if isinstance(known := self._constant(operand), int):
                return -known
        return _UNKNOWN

    def _number(self, node: ast.expr) -> str:
        value = self._value(node)
        if value.shape or value.items is not None:
            raise self._source.refusal(node, f"`{ast.unparse(node)}` is not one number; loop over an array's elements")
        return value.code

    def _truth(self, node: ast.expr) -> str:
        return f"cupy.not_equal({self._number(node)}, 0.0)"

    def _value(self, node: ast.expr) -> _Value:
        constant = self._constant(node)
        if isinstance(constant, numbers.Real):
            return _Value(f"({float(constant)!r})")
        if (table := as_table(constant)) is not None:
            return _Value(self._program.table(table), table.shape)
        match node:
            case ast.Name(id=name) if name in self._locals:
                return self._locals[name]
            case ast.Tuple(elts=items):
                return _Value("", items=tuple(map(self._value, items)))
            case ast.Subscript():
                return self._subscript(node)
            case ast.Attribute(value=array, attr="shape") if shape := self._value(array).shape:
                return _Value("", items=tuple(_Value(f"{size}.0") for size in shape))
            case ast.Call():
                return self._call(node)
        return _Value(self._operation(node))

    def _operation(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=2)):
                return f"cupy.square({self._number(base)})"
            case ast.BinOp(left=left, op=op, right=right) if type(op) in ARITHMETIC:
                return f"({self._number(left)} {ARITHMETIC[type(op)]} {self._number(right)})"
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return f"({'-' * isinstance(sign, ast.USub)}{self._number(operand)})"
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return f"f32(not {self._truth(operand)})"
            case ast.BoolOp(op=op, values=values):
                return f"f32({(' and ' if isinstance(op, ast.And) else ' or ').join(map(self._truth, values))})"
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in COMPARISONS for op in ops):
                sides = [self._number(side) for side in (left, *rest)]
                pairs = (f"{a} {COMPARISONS[type(op)]} {b}" for a, op, b in zip(sides, ops, sides[1:], strict=False))
                return f"f32({' and '.join(pairs)})"
            case ast.IfExp(test=test, body=chosen, orelse=otherwise):
                return f"({self._number(chosen)} if {self._truth(test)} else {self._number(otherwise)})"
        raise self._source.refusal(node, f"`{ast.unparse(node)}` is not a supported expression")

    def _subscript(self, node: ast.Subscript) -> _Value:
        value = self._value(node.value)
        for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            fixed, size = self._constant(index), len(value.items) if value.items else (value.shape or [0])[0]
            if isinstance(index, ast.Slice) or not size or (value.items and not isinstance(fixed, int)):
                raise self._source.refusal(node, "index an array by numbers, or a tuple by a constant")
            if not isinstance(fixed, int):
                value = _element(value, f"wrap({self._number(index)}, {size})")
            elif not -size <= fixed < size:
                raise self._source.refusal(node, f"index {fixed} is outside the {size} elements")
            elif value.items:
                value = _Value(f"{value.code}[{fixed % size}]") if value.code else value.items[fixed]
            else:
                value = _element(value, str(fixed % size))
        return value

    def _call(self, node: ast.Call) -> _Value:
        function, count = self._constant(node.func), len(node.args)
        if inspect.isfunction(function) and not function.__module__.startswith("numpy"):
            return self._helper_call(node, function)
        if function is len and count == 1 and (shape := self._value(node.args[0]).shape):
            return _Value(f"{shape[0]}.0")
        ufunc = FUNCTIONS.get(function) if callable(function) else None
        fits = ufunc is not None and (count == ufunc.nin or (function in (min, max) and count > 2))
        if node.keywords or not (fits or (count == 1 and any(function is cast for cast in (bool, *CASTS)))):
            raise self._source.refusal(node, f"this call of `{ast.unparse(node.func)}` is not supported")
        if ufunc is None:
            return _Value(f"f32({self._truth(node.args[0])})" if function is bool else self._number(node.args[0]))
        arguments = [self._number(argument) for argument in node.args]
        name = function.__name__ if function in (min, max, np.sign) else f"cupy.{ufunc.__name__}"
        return _Value(f"f32({name}({', '.join(arguments)}))")

    def _helper_call(self, node: ast.Call, function: Function) -> _Value:
        try:
            bound = inspect.signature(function).bind(
                *node.args, **{str(each.arg): each.value for each in node.keywords}
            )
        except TypeError as error:
            raise self._source.refusal(node, str(error)) from None
        bound.apply_defaults()
        given = bound.arguments.values()
        arguments = [
            self._value(a if isinstance(a, ast.expr) else ast.copy_location(ast.Constant(a), node)) for a in given
        ]
        if any(argument.items is not None for argument in arguments):
            raise self._source.refusal(node, "a helper takes numbers and arrays, not tuples")
        lowered = self._program.add(function, tuple(argument.shape for argument in arguments))
        if lowered is None:
            raise self._source.refusal(node, "a function cannot call itself")
        name, returns = lowered
        code = f"{name}({', '.join(argument.code for argument in arguments)})"
        return _Value(code, items=None if returns is None else (_Value(""),) * returns)


def _element(array: _Value, index: str) -> _Value:
    if len(array.shape) == 1:
        return _Value(f"{array.code}[{index}]")
    return _Value(f"({array.code} + {index} * {math.prod(array.shape[1:])})", array.shape[1:])


def _always_returns(body: list[ast.stmt]) -> bool:
    match body[-1:]:
        case [ast.If(body=chosen, orelse=otherwise)]:
            return _always_returns(chosen) and _always_returns(otherwise)
        case [ast.Return() | ast.While(test=ast.Constant(value=True))]:
            return True
    return False

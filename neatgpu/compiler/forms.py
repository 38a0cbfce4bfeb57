"""The form of what a variable holds. Where paths meet, the form must agree, and only the numbers in it may differ."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from neatgpu.compiler.arrays import Arrays, Storage, View, is_array, object_array, plain, table_kind
from neatgpu.compiler.builder import Builder
from neatgpu.compiler.ir import Kind, Operand, is_number, kind_of


class Conflict(NamedTuple):
    """What a variable holds after paths have given it different forms. Only reading it is an error."""


class _ArrayForm(NamedTuple):
    kind: Kind
    shape: tuple[int, ...]


class _TupleForm(NamedTuple):
    maker: Any
    parts: tuple["Form", ...]


class _Constant:
    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and self.thing is other.thing


Form = Kind | _ArrayForm | _TupleForm | _Constant


def form_of(thing: Any) -> Form:
    if is_number(plain(thing)):
        return kind_of(plain(thing))
    if is_array(thing):
        return _ArrayForm(thing.storage.kind if isinstance(thing, View) else table_kind(thing), thing.shape)
    if isinstance(thing, tuple | list) and not isinstance(thing, Conflict):
        maker = getattr(type(thing), "_make", tuple if isinstance(thing, tuple) else list)
        return _TupleForm(maker, tuple(map(form_of, thing)))
    return _Constant(thing)


def common_form(builder: Builder, a: Form, b: Form) -> Form | None:
    if isinstance(a, Kind) and isinstance(b, Kind):
        return builder.common_kind([a, b])
    if isinstance(a, _ArrayForm) and isinstance(b, _ArrayForm) and a.shape == b.shape:
        return _ArrayForm(builder.common_kind([a.kind, b.kind]), a.shape)
    if isinstance(a, _TupleForm) and isinstance(b, _TupleForm) and len(a.parts) == len(b.parts):
        parts = [common_form(builder, *pair) for pair in zip(a.parts, b.parts, strict=True)]
        agreed = tuple(part for part in parts if part is not None)
        return _TupleForm(a.maker if a.maker == b.maker else tuple, agreed) if len(agreed) == len(parts) else None
    return a if isinstance(a, _Constant) and a == b else None


def kinds_in(form: Form) -> list[Kind]:
    if isinstance(form, _TupleForm):
        return [kind for part in form.parts for kind in kinds_in(part)]
    if isinstance(form, _ArrayForm):
        return [form.kind] * _size(form)
    return [form] if isinstance(form, Kind) else []


def numbers_in(arrays: Arrays, thing: Any) -> list[Operand]:
    if isinstance(thing, tuple | list):
        return [number for part in thing for number in numbers_in(arrays, part)]
    return arrays.elements(thing).ravel().tolist() if is_array(thing) or is_number(plain(thing)) else []


def views_in(thing: Any) -> list[View]:
    if isinstance(thing, tuple | list):
        return [view for part in thing for view in views_in(part)]
    return [thing] if isinstance(thing, View) else []


def sources_of(thing: Any) -> set[Storage]:
    """The arrays whose changes would show in a thing."""
    return {source for view in views_in(thing) for source in view.storage.sources or [view.storage]}


def rebuilt(arrays: Arrays, form: Form, numbers: Iterator[Operand], sources: set[Storage]) -> Any:
    if isinstance(form, _TupleForm):
        return form.maker([rebuilt(arrays, part, numbers, sources) for part in form.parts])
    if isinstance(form, _ArrayForm):
        return arrays.merged(object_array([next(numbers) for _ in range(_size(form))], form.shape), form.kind, sources)
    return form.thing if isinstance(form, _Constant) else next(numbers)


def _size(form: _ArrayForm) -> int:
    return math.prod(form.shape)

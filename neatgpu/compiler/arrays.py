"""Arrays while code is translated. Their shapes are known, so NumPy works out which element lies where.

An array that is only indexed by constants never exists at run time: its elements are separate values, which fold.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.compiler.builder import Builder
from neatgpu.compiler.dialect import Refusal
from neatgpu.compiler.ir import Buffer, Fault, Kind, Operand, Place, Value, is_number, kind_of
from neatgpu.compiler.journal import Items, Journal
from neatgpu.errors import quantity

Elements = Any  # a NumPy array of operands
MOST_LOCAL_NUMBERS = 16_384
_MOST_SELECTED = 12  # elements among which an index chooses without memory
_TABLE_KINDS = {"b": Kind.BOOL, "i": Kind.INT, "u": Kind.INT, "f": Kind.REAL}
CONSTANT_TABLE = "tables are constant; keep what changes in the state, or in a .copy()"
_CHOSEN = "which array this is depends on a branch or a loop, so"


class NeedsMemory(Exception):
    """The arrays that one expression makes are indexed by run-time numbers, so the translation must start again."""


@dataclass(eq=False)
class Storage:
    kind: Kind
    elements: Items | Buffer
    born: int
    site: object = None  # the expression that made it
    read_only: str = ""  # why
    sources: set["Storage"] = field(default_factory=set)  # the arrays that it stands for, if it is a merged copy
    written: int = -1


@dataclass(eq=False, slots=True)
class View:
    storage: Storage
    positions: Any  # int, in the array's shape
    offset: Operand = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.positions.shape)


def is_array(thing: object) -> bool:
    return isinstance(thing, View | np.ndarray)


def plain(thing: Any) -> Any:
    """A constant as the builder takes it, so that a NumPy scalar or an IntEnum is a number like any other."""
    if is_number(thing) or not isinstance(thing, int | float | np.bool_ | np.integer | np.floating):
        return thing
    if isinstance(thing, np.bool_):
        return bool(thing)
    return int(thing) if isinstance(thing, int | np.integer) else float(thing)


def table_kind(table: Any) -> Kind:
    if table.dtype.kind not in _TABLE_KINDS:
        raise Refusal(f"a table holds numbers, not {table.dtype}")
    return Kind.SINGLE if table.dtype == np.float32 else _TABLE_KINDS[table.dtype.kind]


def kind_held(thing: Any) -> Kind | None:
    """The kind of an array's elements, or None for anything else."""
    return thing.storage.kind if isinstance(thing, View) else table_kind(thing) if is_array(thing) else None


def object_array(operands: Iterable[Operand], shape: tuple[int, ...]) -> Elements:
    return np.fromiter(operands, object).reshape(shape)


class Arrays:
    def __init__(self, builder: Builder, journal: Journal, in_memory: set[object]) -> None:
        self._builder, self._journal, self._in_memory = builder, journal, in_memory
        self._tables: dict[tuple[object, ...], Storage] = {}
        self.site: object = None  # the expression that is being translated
        self.copies_read: list[Storage] = []

    def over(self, buffer: Buffer, positions: Any, read_only: str = "") -> View:
        return View(Storage(buffer.kind, buffer, self._journal.tick(), read_only=read_only), positions)

    def new(self, elements: Elements, kind: Kind | None = None) -> Any:
        """A fresh array with these elements, or the number itself if there are no axes."""
        if not isinstance(elements, np.ndarray) or not elements.ndim:
            return elements[()] if isinstance(elements, np.ndarray) else elements
        builder, flat = self._builder, elements.ravel().tolist()
        require_room(len(flat))
        kind = builder.common_kind(map(kind_of, flat) if flat else [Kind.REAL]) if kind is None else kind
        held: Items | Buffer = self._journal.items(builder.convert(each, kind) for each in flat)
        if self.site in self._in_memory and len(flat) > _MOST_SELECTED:
            values, held = held, builder.local(max(kind, Kind.INT), len(flat))
            for position, value in enumerate(values):  # type: ignore[arg-type]
                builder.store(held, position, value, first=True)
        storage = Storage(kind, held, self._journal.tick(), self.site)
        return View(storage, np.arange(len(flat)).reshape(elements.shape))

    def merged(self, elements: Elements, kind: Kind, sources: set[Storage]) -> View:
        """The array that a variable holds where paths meet. It is a copy, so nothing may tell it from its sources."""
        view: View = self.new(elements, kind)
        view.storage.read_only = f"{_CHOSEN} it cannot be changed; change a .copy() of it"
        view.storage.sources = set(sources)
        return view

    def require_unchanged(self, copy: Storage) -> None:
        if any(source.written > copy.born > source.born for source in copy.sources):
            raise Refusal(f"{_CHOSEN} the arrays that it may be must not change; assign it a .copy() of them")

    def elements(self, thing: Any) -> Elements:
        """The present numbers of an array, of nested lists and tuples, or of a single number."""
        if isinstance(thing, View):
            return object_array(self._read(thing, thing.positions.ravel().tolist()), thing.shape)
        if isinstance(thing, np.ndarray):
            numbers = thing.ravel() if table_kind(thing) is Kind.SINGLE else thing.ravel().tolist()
            return object_array(numbers, thing.shape)
        if isinstance(thing, list | tuple | range):
            if all(map(is_number, thing)):
                return object_array(thing, (len(thing),))
            return np.stack([self.elements(each) for each in thing])
        if not is_number(plain(thing)):
            raise Refusal(f"a {type(thing).__name__} is not a number or an array")
        return object_array([plain(thing)], ())

    def mapped(self, function: Callable[..., Operand], *things: Any) -> Any:
        """Apply a function of numbers to numbers, or element by element to arrays."""
        if all(map(is_number, things)):
            return function(*things)
        tables = np.broadcast_arrays(*map(self.elements, things))
        return self.new(object_array(map(function, *(each.ravel().tolist() for each in tables)), tables[0].shape))

    def item(self, array: Any, key: Any, literal: bool = False) -> Any:
        """`array[key]`. An index that is written as a `literal` must lie inside the array even if it is never used."""
        keys = key if isinstance(key, tuple) else (key,)
        if isinstance(array, np.ndarray) and all(type(each) is int for each in keys) and _inside(array.shape, keys):
            return plain(array[keys])
        view = self._part(self.view_of(array), keys, literal)
        if not view.positions.ndim:
            return self._read(view, [int(view.positions)])[0]
        return self.new(self.elements(view)) if any(map(_is_sequence, keys)) else view

    def set_item(self, array: Any, key: Any, value: Any, literal: bool = False) -> None:
        view = self._part(self.view_of(array), key if isinstance(key, tuple) else (key,), literal)
        storage, builder = view.storage, self._builder
        if storage.read_only:
            raise Refusal(storage.read_only)
        values = np.broadcast_to(self.elements(value), view.shape).ravel().tolist()
        storage.written = self._journal.tick()
        for position, each in zip(view.positions.ravel().tolist(), values, strict=True):
            self._write(storage, builder.apply("add", view.offset, position), builder.convert(each, storage.kind))

    def view_of(self, array: Any) -> View:
        if isinstance(array, View):
            return array
        kind, name = table_kind(array), (array.dtype, array.tobytes())
        if name not in self._tables:
            held = self._builder.local(max(kind, Kind.INT)).kind
            contents = array.ravel().astype(np.int64 if held is Kind.INT else np.float64)
            buffer = Buffer(Place.TABLE, held, array.size, contents=contents)
            self._tables[name] = Storage(kind, buffer, -1, read_only=CONSTANT_TABLE)
        return View(self._tables[name], np.arange(array.size).reshape(array.shape))

    def index(self, index: Operand, size: int, literal: bool = False) -> Operand:
        """An index from 0 to `size`. One that lies outside is a fault, and becomes 0."""
        builder = self._builder
        index = builder.convert(index, Kind.INT)
        if type(index) is not Value and -size <= index < size:
            return index % size
        if not size or (type(index) is not Value and (literal or not builder.is_conditional)):
            raise Refusal(f"index {index if size else 'of any value'} is outside the {size} elements")
        index = builder.select(builder.apply("lt", index, 0), builder.apply("add", index, size), index)
        outside = builder.apply("or", builder.apply("lt", index, 0), builder.apply("le", size, index))
        builder.emit(Fault(outside))
        return builder.select(outside, 0, index)

    def _part(self, view: View, keys: tuple[Any, ...], literal: bool) -> View:
        builder, offset, axis, fixed = self._builder, view.offset, 0, []
        for key in keys:
            if key is None or key is Ellipsis:
                axis += (key is Ellipsis) * (len(view.shape) - sum(each is not None for each in keys) + 1)
                fixed.append(key)
                continue
            if axis == len(view.shape):
                raise Refusal(f"the array has only {quantity(axis, 'axis', 'axes')}")
            moved, key = self._key(key, view.shape[axis], literal)
            stride = view.positions.strides[axis] // view.positions.itemsize
            offset = builder.apply("add", offset, builder.apply("mul", moved, stride))
            fixed.append(key)
            axis += 1
        return View(view.storage, np.asarray(view.positions[tuple(fixed)]), offset)

    def _key(self, key: Any, size: int, literal: bool) -> tuple[Operand, Any]:
        """One axis's index, as a run-time shift and a constant that NumPy takes."""
        if is_number(key):
            index = self.index(key, size, literal)
            return (index, 0) if type(index) is Value else (0, index)
        if isinstance(key, slice) and Value in map(type, (key.start, key.stop, key.step)):
            length = _length(key)
            self._builder.emit(Fault(self._builder.apply("lt", key.start, 0)))
            return self.index(key.start, max(size - length + 1, 0)), slice(length)
        if isinstance(key, slice):
            return 0, key
        indices = self.elements(key)
        if Value in map(type, indices.flat):
            raise Refusal("a list of indices must be constant; use a loop, or np.where")
        return 0, np.array(indices.tolist(), None if indices.size else int)

    def _read(self, view: View, positions: list[int]) -> list[Operand]:
        storage, builder, held = view.storage, self._builder, view.storage.elements
        if storage.sources:
            self.require_unchanged(storage)
            self.copies_read.append(storage)
        if type(view.offset) is not Value and isinstance(held, Items):
            return [held[position] for position in positions]
        places = [builder.apply("add", view.offset, position) for position in positions]
        return [builder.convert(self._element(storage, place), storage.kind) for place in places]

    def _element(self, storage: Storage, place: Operand) -> Operand:
        builder, held = self._builder, storage.elements
        if isinstance(held, Buffer):
            known = held.place is Place.TABLE and type(place) is not Value
            return held.contents[place].item() if known else builder.load(held, place)
        chosen = self._few(storage, held)[0]
        for position in range(1, len(held)):
            chosen = builder.select(builder.apply("eq", place, position), held[position], chosen)
        return chosen

    def _write(self, storage: Storage, place: Operand, value: Operand) -> None:
        builder, held = self._builder, storage.elements
        if isinstance(held, Buffer):
            builder.store(held, place, value)
        elif type(place) is not Value:
            self._journal.assign(held, place, value)
        else:
            for position, old in enumerate(self._few(storage, held)):
                self._journal.assign(held, position, builder.select(builder.apply("eq", place, position), value, old))

    def _few(self, storage: Storage, held: Items) -> Items:
        if len(held) > _MOST_SELECTED:
            self._in_memory.add(storage.site)
            raise NeedsMemory
        return held


def require_room(count: int) -> None:
    if count > MOST_LOCAL_NUMBERS:
        raise Refusal(f"a local array holds at most {MOST_LOCAL_NUMBERS:,} numbers; make it a table")


def _inside(shape: tuple[int, ...], keys: tuple[int, ...]) -> bool:
    return len(keys) <= len(shape) and all(-size <= key < size for key, size in zip(keys, shape, strict=False))


def _is_sequence(key: object) -> bool:
    return isinstance(key, list | tuple | range | View | np.ndarray)


def _length(window: slice) -> int:
    def split(bound: Operand) -> tuple[Operand, int]:
        shifted = type(bound) is Value and bound.operation in ("add", "sub") and type(bound.operands[1]) is int
        return (
            (bound.operands[0], bound.operands[1] * (1 if bound.operation == "add" else -1)) if shifted else (bound, 0)
        )

    (base, first), (same, end) = split(window.start), split(window.stop)
    if type(base) is not Value or base is not same or end <= first or window.step is not None:
        raise Refusal("a slice must have a constant length, as in a[2:5] or a[i : i + 3]")
    return end - first

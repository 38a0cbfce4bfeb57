"""What genes hold beyond the built-in fields: a user's attributes, and the name of a model.

Both are part of the columns' record types, so whatever copies, sorts or pickles genes takes them along. Each attribute
is a float64 field after the built-in ones. The model is the name of a further field of the nodes.
"""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.errors import UsageError
from neatgpu.genome.attributes import Attribute
from neatgpu.genome.registry import attribute_named, model_named
from neatgpu.kernels.layout import Array

_OWN, _MODEL = "own:", "model:"
_ROOM = 8  # records grow by so many fields at a time, so that most extensions share their compiled kernels
RecordType = np.dtype[Any]


class Extension(NamedTuple):
    """The names are sorted. Equal extensions have equal record types."""

    model: str | None = None
    of_nodes: tuple[str, ...] = ()
    of_connections: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(self)

    @property
    def names(self) -> tuple[str, ...]:
        return self.of_nodes + self.of_connections

    def connection_type(self, base: RecordType) -> RecordType:
        return _record_type(base, tuple(map(field_of, self.of_connections))) if self else base

    def node_type(self, base: RecordType) -> RecordType:
        marker = () if self.model is None else (_MODEL + self.model,)
        return _record_type(base, (*map(field_of, self.of_nodes), *marker)) if self else base


PLAIN = Extension()


def field_of(attribute: str) -> str:
    return _OWN + attribute


def extension_with(model: str | None, names: Iterable[str]) -> Extension:
    """The extension with these attributes, and with all that the model reads."""
    if model is not None:
        found = model_named(model)
        names = [*names, *(field.name for field in found.node_attributes + found.connection_attributes)]
    attributes = [attribute_named(name) for name in sorted(set(names), key=str)]
    of = {gene: tuple(each.name for each in attributes if each.of == gene) for gene in ("node", "connection")}
    return Extension(model, of["node"], of["connection"])


def configured_extension(config: Config) -> Extension:
    """What a run's genomes have. A setting for an attribute that they lack would do nothing, so it is refused."""
    extension = extension_with(config.genome.model, config.genome.attributes)
    for name in config.attributes:
        if attribute_named(name).name not in extension.names:
            advice = "list it in genome.attributes, or set a genome.model that reads it"
            raise UsageError(f"there are settings for the attribute {name!r}, which the genomes do not have; {advice}")
    for name in extension.names:
        attribute_named(name).settings_in(config)
    if extension.model is not None:
        mutated = config.mutation.aggregations if config.mutation.aggregation else ()
        model_named(extension.model).require_aggregations([config.genome.aggregation, *mutated])
    return extension


def require_same_genes(old: Config, new: Config) -> None:
    if (new.genome.model, set(new.genome.attributes)) != (old.genome.model, set(old.genome.attributes)):
        advice = "start a new run, with the genomes of this one as genomes="
        raise UsageError(f"genome.model and genome.attributes cannot change on the way; {advice}")


def recorded_attributes(config: Config) -> dict[str, dict[str, Any]]:
    """The whole settings of a run's own attributes, so that a later registration cannot change the run."""
    attributes = map(attribute_named, configured_extension(config).names)
    settings = {each: dataclasses.asdict(each.settings_in(config)) for each in attributes}
    return {each.name: {"rate": own["rate"]} if each.options else own for each, own in settings.items()}


def common_extension(extensions: Iterable[Extension]) -> Extension:
    """The one with the attributes of all. Their models must agree, since a model changes what a genome computes."""
    distinct = set(extensions)
    if len(models := {each.model for each in distinct}) > 1:
        listed = " and ".join(sorted("no model" if each is None else f"the model {each!r}" for each in models))
        raise UsageError(f"genomes that go together must have the same model, but these have {listed}")
    return extension_with(models.pop(), [name for each in distinct for name in each.names])


@functools.lru_cache(maxsize=64)
def extension_of_types(connections: RecordType, nodes: RecordType) -> Extension:
    def named(prefix: str, record: RecordType) -> tuple[str, ...]:
        return tuple(name.removeprefix(prefix) for name in record.names or () if name.startswith(prefix))

    return Extension(next(iter(named(_MODEL, nodes)), None), named(_OWN, nodes), named(_OWN, connections))


def attributes_in(record: RecordType) -> list[Attribute]:
    """The user's attributes of a record type, in the order of their fields."""
    return [attribute_named(name.removeprefix(_OWN)) for name in record.names or () if name.startswith(_OWN)]


def converted(column: Array, record: RecordType) -> Array:
    """A column as a type that has all its fields. The attributes that it lacked have their defaults."""
    if column.dtype == record:
        return column
    wider = np.zeros(len(column), record)
    for attribute in attributes_in(record):
        wider[field_of(attribute.name)] = attribute.default
    for name in column.dtype.names or ():
        wider[name] = column[name]
    return wider


@functools.lru_cache(maxsize=64)
def unnamed_type(base: RecordType, size: int) -> RecordType:
    """The built-in fields in a record of `size` bytes."""
    return _with_fields(base, (), size)


@functools.lru_cache(maxsize=64)
def _record_type(base: RecordType, added: tuple[str, ...]) -> RecordType:
    return _with_fields(base, added, base.itemsize + 8 * _ROOM * max(1, -(-len(added) // _ROOM)))


def _with_fields(base: RecordType, added: tuple[str, ...], size: int) -> RecordType:
    fields = {name: field[:2] for name, field in (base.fields or {}).items()}
    fields |= {name: (np.dtype(np.float64), base.itemsize + 8 * i) for i, name in enumerate(added)}
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size, "aligned": True})

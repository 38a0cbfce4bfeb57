"""A user's attributes and the name of a model, in a section of an archive."""

from typing import Any

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.attributes import Attribute
from neatgpu.genome.extension import attributes_in, extension_with, field_of
from neatgpu.genome.genes import Genes, extended, extension_of
from neatgpu.genome.registry import attribute_named
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column


def extension_section(packed: Genes) -> dict[str, Any]:
    return {
        "model": extension_of(packed).model,
        "attributes": {
            each.name: {"of": each.of, "options": each.options, "values": genes[field_of(each.name)]}
            for genes in (packed.connections, packed.nodes)
            for each in attributes_in(genes.dtype)
        },
    }


def with_stored_extension(plain: Genes, section: dict[str, Any]) -> Genes:
    genes = extended(plain, extension_with(section["model"], section["attributes"]))
    for name, stored in section["attributes"].items():
        attribute = attribute_named(name)
        if (stored["of"], bool(stored["options"])) != (attribute.of, bool(attribute.options)):
            raise UsageError(f"its attribute {name!r} is registered for another gene, or as another kind")
        records = genes.nodes if attribute.of == "node" else genes.connections
        records[field_of(name)] = _checked_values(attribute, stored, len(records))
    return genes


def _checked_values(attribute: Attribute, stored: dict[str, Any], count: int) -> Array:
    """The values as this process codes them. A choice goes by its names, whose order may have changed."""
    values, options = column(attribute.name, stored["values"], np.float64, (count,)), stored["options"]
    if not np.isfinite(values).all() or (options and not np.isin(values, range(len(options))).all()):
        raise UsageError(f"it is damaged: the array {attribute.name} does not fit the rest")
    if options:
        used, places = np.unique(values.astype(np.int64), return_inverse=True)
        return np.array([attribute.coded(options[index], "a gene") for index in used], np.float64)[places]
    for value in [*values[values % 1 != 0][:1], values.min(initial=0), values.max(initial=0)]:
        attribute.coded(int(value) if value % 1 == 0 else float(value), "a gene")
    return values

"""What a policy consists of, and how that is stored."""

from collections.abc import Callable
from typing import Any, NamedTuple

from neatgpu.errors import UsageError, quantity
from neatgpu.genome.genome import Genome, genes_of, genome_section, individual_from_section, individual_section
from neatgpu.policy.normalization import Normalization, normalization_section, require_entries
from neatgpu.policy.schema import Schema, schema_from_section, schema_section
from neatgpu.policy.spaces import Space, flat_size, space_from_section, space_section
from neatgpu.storage.migrations import Section


class PolicyParts(NamedTuple):
    """The arguments of a `Policy`."""

    genome: Genome
    observation_space: Space | None
    action_space: Space | None
    normalization: Normalization | None
    recipe: dict[str, Any] | None
    schema: Schema | None
    genotype: Genome | None


# For each optional part: its key in a file, and how it is written and read.
_STORED: dict[str, tuple[str, Callable[[Any], Section], Callable[[Section], Any]]] = {
    "observation_space": ("observation_space", space_section, space_from_section),
    "action_space": ("action_space", space_section, space_from_section),
    "normalization": ("normalization", normalization_section, lambda section: Normalization(**section)),
    "schema": ("dataset", schema_section, schema_from_section),
    "recipe": ("recipe", dict, lambda section: section),
    "genotype": ("genotype", individual_section, individual_from_section),
}


def require_matching(parts: PolicyParts) -> None:
    """Raise unless the spaces, the dataset and the normalization fit the genome's inputs and outputs."""
    genome, schema = parts.genome, parts.schema
    genes_of(genome, "genome")
    spaces = ("observation", parts.observation_space, genome.inputs), ("action", parts.action_space, genome.outputs)
    for role, space, size in spaces:
        if space is not None and flat_size(space, role) != size:
            raise UsageError(
                f"the {role} space needs {quantity(flat_size(space, role), 'value')}, but the genome has {size}"
            )
    if schema is not None and (len(schema.features), schema.outputs) != (genome.inputs, genome.outputs):
        needs = f"the dataset needs {quantity(len(schema.features), 'input')} and {quantity(schema.outputs, 'output')}"
        raise UsageError(f"{needs}, but the genome has {genome.inputs} and {genome.outputs}")
    if parts.normalization is not None:
        require_entries(parts.normalization, genome.inputs)


def parts_section(parts: PolicyParts) -> Section:
    given = {name: part for name in _STORED if (part := getattr(parts, name)) is not None}
    optional = {key: write(given[name]) for name, (key, write, _) in _STORED.items() if name in given}
    return optional | {"genome": genome_section(parts.genome)}


def parts_from_section(section: Section, genome: Genome) -> PolicyParts:
    optional = {name: read(section[key]) if key in section else None for name, (key, _, read) in _STORED.items()}
    return PolicyParts(genome, **optional)

"""Gene columns as a section of an archive. Kernels trust them, so everything is checked on the way in."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.aggregations import aggregation_code, aggregation_names
from neatgpu.genome.genes import CONNECTION, NODE, Genes, copy_of, extension_of, packed, take
from neatgpu.genome.genome import Genome, checked_sizes, genes_of, genome_from
from neatgpu.genome.soundness import unsound_genomes
from neatgpu.genome.stored_extension import extension_section, with_stored_extension
from neatgpu.kernels.activations import activation_code, registered_activations
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column

_STRUCTURE = ["innovation", "source", "target", "recurrent"]


def genes_section(genes: Genes) -> dict[str, Any]:
    """The stored form. Extended genes lie one level deeper, so that a release which would drop the rest fails."""
    tight = take(genes, np.arange(len(genes.spans)))
    if extension_of(genes):
        return {"built_in": _built_in_section(tight), **extension_section(tight)}
    return _built_in_section(tight)


def _built_in_section(tight: Genes) -> dict[str, Any]:
    return {
        "inputs": tight.inputs,
        "outputs": tight.outputs,
        "activations": list(registered_activations()),
        "aggregations": aggregation_names(),
        "connection_counts": tight.spans["connections"],
        "node_counts": tight.spans["nodes"],
        "connections": {name: tight.connections[name] for name in CONNECTION.names or ()},
        "nodes": {name: tight.nodes[name] for name in NODE.names or ()},
    }


def genes_from_section(section: dict[str, Any], *, in_checkpoint: bool) -> Genes:
    """The stored genes. Of a checkpoint's genomes, networkx sees only those that fail the compiled checks."""
    if "built_in" in section:
        return with_stored_extension(genes_from_section(section["built_in"], in_checkpoint=in_checkpoint), section)
    inputs, outputs = checked_sizes(section["inputs"], section["outputs"])
    connection_counts = column("connection_counts", section["connection_counts"], np.int64, (-1,), range(2**31))
    node_counts = column(
        "node_counts", section["node_counts"], np.int64, connection_counts.shape, range(outputs, 2**31)
    )
    connections = _records(section["connections"], CONNECTION, connection_counts)
    nodes = _records(section["nodes"], NODE, node_counts)
    places = np.repeat(inputs + node_counts, connection_counts)
    for end in ("source", "target"):
        ends = column(end, section["connections"][end], np.int32, (-1,), range(2**31))
        if (ends >= places).any():
            raise UsageError(f"it is damaged: the array {end} does not fit the rest")
    for kind, code_of in (("activation", activation_code), ("aggregation", aggregation_code)):
        nodes[kind] = _recoded(kind, section["nodes"][kind], section[f"{kind}s"], code_of)
    genes = packed(inputs, outputs, connections, nodes, (connection_counts, node_counts))
    _check_topologies(genes, unsound_genomes(genes).tolist() if in_checkpoint else range(len(genes.spans)))
    return genes


def _records(columns: dict[str, Any], dtype: np.dtype[Any], counts: Array) -> Array:
    checked = {name: column(name, columns[name], dtype[name], (int(counts.sum()),)) for name in dtype.names or ()}
    records = np.zeros(counts.sum(), dtype)
    for name, values in checked.items():
        if not np.isfinite(values).all():
            raise UsageError(f"it is damaged: a gene's {name} is not finite")
        records[name] = values
    return records


def _recoded(kind: str, stored: object, names: list[str], code_of: Callable[[str], int]) -> Array:
    """A column of indices into `names` as this process's codes. A name that no gene uses need not be registered."""
    indices = column(kind, stored, np.int16, (-1,), range(len(names)))
    codes = [code_of(names[index]) if uses else 0 for index, uses in enumerate(np.bincount(indices))]
    return np.array(codes, np.int16).take(indices)


def _check_topologies(genes: Genes, genomes: Iterable[int]) -> None:
    """Have networkx check each distinct structure among `genomes`, by building it anew.

    That also gives its innovation numbers and their order.
    """
    seen = set()
    for i in genomes:
        own = copy_of(genes, i)
        structure = _structure(own)
        if structure not in seen:
            seen.add(structure)
            if _structure(_built_anew(own, i)) != structure:
                raise UsageError(f"it is damaged: the innovation numbers of genome {i} do not match its structure")


def _built_anew(own: Genes, index: int) -> Genes:
    stored = genome_from(own)
    try:
        return genes_of(Genome(own.inputs, own.outputs, stored.nodes, stored.connections), "it")
    except UsageError as error:
        raise UsageError(f"it is damaged: in genome {index}, {error}") from None


def _structure(genome: Genes) -> tuple[bytes, ...]:
    return genome.nodes["id"].tobytes(), *(genome.connections[name].tobytes() for name in _STRUCTURE)

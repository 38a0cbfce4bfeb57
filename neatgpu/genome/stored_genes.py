"""Gene columns as a section of an archive. Kernels trust them, so everything is checked on the way in."""

from typing import Any

import numpy as np

from neatgpu.errors import UsageError
from neatgpu.genome.aggregations import aggregation_code, aggregation_names
from neatgpu.genome.genes import CONNECTION, NODE, Genes, copy_of, packed, take
from neatgpu.genome.genome import Genome, checked_sizes, genes_of, genome_from
from neatgpu.kernels.activations import activation_code, registered_activations
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column

_STRUCTURE = ["innovation", "source", "target", "recurrent"]


def genes_section(genes: Genes) -> dict[str, Any]:
    tight = take(genes, np.arange(len(genes.spans)))
    return {
        "inputs": genes.inputs,
        "outputs": genes.outputs,
        "activations": list(registered_activations()),
        "aggregations": aggregation_names(),
        "connection_counts": tight.spans["connections"],
        "node_counts": tight.spans["nodes"],
        "connections": {name: tight.connections[name] for name in CONNECTION.names or ()},
        "nodes": {name: tight.nodes[name] for name in NODE.names or ()},
    }


def genes_from_section(section: dict[str, Any]) -> Genes:
    inputs, outputs = checked_sizes(section["inputs"], section["outputs"])
    connection_counts = column("connection_counts", section["connection_counts"], np.int64, (-1,), range(2**31))
    node_counts = column(
        "node_counts", section["node_counts"], np.int64, connection_counts.shape, range(outputs, 2**31)
    )
    connections = _records(section["connections"], CONNECTION, connection_counts)
    nodes = _records(section["nodes"], NODE, node_counts)
    for end in ("source", "target"):
        column(
            end,
            np.repeat(inputs + node_counts, connection_counts) - 1 - connections[end],
            np.int64,
            (-1,),
            range(2**31),
        )
        column(end, connections[end], np.int32, (-1,), range(2**31))
    for kind, code_of in (("activation", activation_code), ("aggregation", aggregation_code)):
        names = section[f"{kind}s"]
        used, places = np.unique(column(kind, nodes[kind], np.int16, (-1,), range(len(names))), return_inverse=True)
        nodes[kind] = np.array([code_of(names[code]) for code in used], np.int16)[places]
    genes = packed(inputs, outputs, connections, nodes, (connection_counts, node_counts))
    _check_topologies(genes)
    return genes


def _records(columns: dict[str, Any], dtype: np.dtype[Any], counts: Array) -> Array:
    checked = {name: column(name, columns[name], dtype[name], (int(counts.sum()),)) for name in dtype.names or ()}
    records = np.zeros(counts.sum(), dtype)
    for name, values in checked.items():
        if not np.isfinite(values).all():
            raise UsageError(f"it is damaged: a gene's {name} is not finite")
        records[name] = values
    return records


def _check_topologies(genes: Genes) -> None:
    """Have networkx check each distinct structure, by building it anew.

    That also gives its innovation numbers and their order.
    """
    seen = set()
    for i in range(len(genes.spans)):
        own = copy_of(genes, i)
        structure = _structure(own)
        if structure not in seen:
            seen.add(structure)
            stored = genome_from(own)
            if (
                _structure(genes_of(Genome(own.inputs, own.outputs, stored.nodes, stored.connections), "it"))
                != structure
            ):
                raise UsageError(f"it is damaged: the innovation numbers of genome {i} do not match its structure")


def _structure(genome: Genes) -> tuple[bytes, ...]:
    return genome.nodes["id"].tobytes(), *(genome.connections[name].tobytes() for name in _STRUCTURE)

"""Dating the genes that a user's edits add, as breeding dates its own."""

from neatgpu.genome.genes import Genes, connections_of, nodes_of
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.layout import Array

AS_IT_IS = -1  # as a `birth`, which leaves the new genes alone


@kernel
def date_genes(edited: Genes, before: Genes, birth: int) -> None:
    """Write each gene's birth: the one that it had in the same genome of `before`, or `birth` if it is new there."""
    for genome in range(len(edited.spans)):
        own, old = connections_of(edited, genome), connections_of(before, genome)
        _date(own["innovation"], own["birth"], old["innovation"], old["birth"], birth)
        own_nodes, old_nodes = nodes_of(edited, genome), nodes_of(before, genome)
        _date(own_nodes["id"], own_nodes["birth"], old_nodes["id"], old_nodes["birth"], birth)


@helper
def _date(keys: Array, births: Array, old_keys: Array, old_births: Array, birth: int) -> None:
    j = 0
    for i in range(len(keys)):
        while j < len(old_keys) and old_keys[j] < keys[i]:
            j += 1
        if j < len(old_keys) and old_keys[j] == keys[i]:
            births[i] = old_births[j]
        elif birth != AS_IT_IS:
            births[i] = birth

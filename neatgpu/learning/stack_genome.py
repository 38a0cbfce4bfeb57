"""A dense stack as a genome that computes the same."""

import itertools
from collections.abc import Sequence

from neatgpu.genome.genome import Genome, checked_sizes
from neatgpu.genome.records import Connection, Node
from neatgpu.kernels.layout import Array
from neatgpu.learning.layers import Dense, MinMax, Stage
from neatgpu.memory import require_memory

_BYTES_PER_GENE = 1500  # as a record, and in the graphs that networkx checks


class _Builder:
    def __init__(self, outputs: int) -> None:
        self.nodes: list[Node] = []
        self.connections: list[Connection] = []
        self._output_ids, self._hidden_ids = itertools.count(), itertools.count(outputs)

    def node(
        self,
        sources: Sequence[int],
        weights: Sequence[float] | None = None,
        *,
        bias: float = 0.0,
        activation: str = "identity",
        aggregation: str = "sum",
        is_output: bool = False,
    ) -> int:
        node_id = next(self._output_ids if is_output else self._hidden_ids)
        self.nodes.append(Node(node_id, bias=bias, activation=activation, aggregation=aggregation))
        pairs = zip(sources, weights or [1.0] * len(sources), strict=True)
        self.connections += [Connection(source, node_id, weight) for source, weight in pairs]
        return node_id

    def min_max(self, sources: Sequence[int], is_output: bool) -> list[int]:
        """Add the nodes of a MinMax layer. `inv` is 0 at 0, so a constant row gives 0 here too."""
        low, high = self.node(sources, aggregation="min"), self.node(sources, aggregation="max")
        scale = self.node([high, low], [1.0, -1.0], activation="inv")
        above = [self.node([source, low], [1.0, -1.0]) for source in sources]
        return [self.node([each, scale], aggregation="product", is_output=is_output) for each in above]


def genome_of(stages: Sequence[Stage], parameters: Array) -> Genome:
    inputs, outputs = checked_sizes(stages[0].inputs, stages[-1].outputs)
    genes = len(parameters) + sum(8 * stage.outputs for stage in stages if isinstance(stage.layer, MinMax))
    require_memory(_BYTES_PER_GENE * genes, f"a genome of {genes:,} genes")
    builder, sources, factor = _Builder(outputs), [-1 - i for i in range(inputs)], 1.0
    for stage in stages:
        is_output = stage is stages[-1]
        if isinstance(stage.layer, Dense):
            rows = zip((factor * stage.weights(parameters)).tolist(), stage.biases(parameters).tolist(), strict=True)
            sources = [
                builder.node(sources, weights, bias=bias, activation=stage.layer.activation, is_output=is_output)
                for weights, bias in rows
            ]
        elif isinstance(stage.layer, MinMax):
            sources = builder.min_max(sources, is_output)
        factor = stage.factor or 1.0  # a dropout's goes into the weights that follow it
    return Genome(inputs, outputs, builder.nodes, builder.connections)

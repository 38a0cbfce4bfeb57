"""The settings of novelty search, HyperNEAT and continuous-time networks."""

from dataclasses import dataclass

import networkx as nx

from neatgpu.config.schema import Section, SettingError, bounded, probability


@dataclass(frozen=True, kw_only=True)
class NoveltySettings(Section):
    """Novelty search favours genomes whose behaviour lies far from those of their generation and of an archive."""

    weight: float = probability(0.0)
    """Novelty's share of the score that selection goes by; the rest is fitness. Both are scaled from 0 to 1 in each
    generation. With 0 there is no novelty search, unless `selection.objectives` lists it.
    """
    neighbours: int = bounded(15, 1)
    """A genome's novelty is the mean distance to this many of the nearest behaviours."""
    additions: int = bounded(3, 0)
    """The number of random genomes that join the archive in each generation."""
    archive: int = bounded(2000, 0)
    """The size of the archive, past which the oldest leave."""


@dataclass(frozen=True, kw_only=True)
class HyperNEATSettings(Section):
    """With `encoding = "hyperneat"`, a genome is a CPPN: a function from two nodes' places to their weight.

    These settings describe the substrate, which is the network whose nodes have those places.
    """

    hidden: tuple[int, ...] = ()
    """The sizes of the hidden layers. Each layer is a row of points, and all coordinates run from -1 to 1."""
    columns: int | None = bounded(None, 1)
    """Makes each layer a grid of this width, filled row by row, with the layer as a third coordinate."""
    coordinates: tuple[tuple[tuple[float, ...], ...], ...] = ()
    """A substrate of your own, in place of `hidden` and `columns`. It has a list of points for the inputs, one for each
    hidden layer, and one for the outputs.
    """
    links: tuple[tuple[int, ...], ...] = ()
    """The pairs `[from, to]` of layers to join, where the inputs are layer 0. A pair that does not lead forward is
    recurrent. With an empty list each layer feeds the next.
    """
    threshold: float = bounded(0.2, 0, 0.99)
    """An answer of the CPPN that lies within this of 0 makes no connection."""
    scale: float = bounded(3.0, 0, 1e30)
    """The size of the weight for an answer of 1 or -1. From the threshold, the weight rises to that."""
    activation: str = "tanh"
    """The activation of the substrate's hidden nodes."""
    output_activation: str = "tanh"
    """The activation of the substrate's outputs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.hidden, default=1) < 1:
            raise SettingError("hidden", f"must list layers of at least one node, got {list(self.hidden)}")
        if self.coordinates:
            self._check_coordinates()
        layers = len(self.coordinates) or len(self.hidden) + 2
        for pair in self.links:
            if len(pair) != 2 or not (0 <= pair[0] < layers and 0 < pair[1] < layers) or self.links.count(pair) > 1:
                expected = f"different pairs [from, to] of the layers 0 to {layers - 1}, none to the inputs"
                raise SettingError("links", f"must be {expected}, got {list(pair)}")
        if self.links:
            self._check_path(layers)

    def _check_path(self, layers: int) -> None:
        graph = nx.empty_graph(layers, nx.DiGraph)
        graph.add_edges_from((source, target) for source, target in self.links)
        if not nx.has_path(graph, 0, layers - 1):
            raise SettingError("links", f"must lead from the inputs, layer 0, to the outputs, layer {layers - 1}")

    def _check_coordinates(self) -> None:
        if self.hidden or self.columns:
            raise SettingError("coordinates", "places every node itself, so hidden and columns must be [] and none")
        if len(self.coordinates) < 2 or not all(self.coordinates):
            raise SettingError("coordinates", "must list the inputs' points, any hidden layers' and the outputs'")
        lengths = {len(point) for layer in self.coordinates for point in layer}
        if len(lengths) > 1 or 0 in lengths:
            raise SettingError("coordinates", f"must give every point as many numbers, got {sorted(lengths)}")


@dataclass(frozen=True, kw_only=True)
class CTRNNSettings(Section):
    """With `encoding = "ctrnn"`, each neuron has a state that follows its input at the pace of its time constant."""

    step: float = bounded(1.0, 1e-30, 1e30)
    """The time that passes in one step of the task, in the unit of the time constants."""
    substeps: int = bounded(2, 1, 100)
    """The integration steps in one step of the task. The error falls in proportion, and the cost rises so."""

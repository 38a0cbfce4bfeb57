"""The settings of novelty search, HyperNEAT and continuous-time networks. docs/family.md says what they mean."""

from dataclasses import dataclass

import networkx as nx

from neatgpu.config.schema import Section, SettingError, bounded, probability


@dataclass(frozen=True, kw_only=True)
class NoveltySettings(Section):
    weight: float = probability(0.0)
    neighbours: int = bounded(15, 1)
    additions: int = bounded(3, 0)
    archive: int = bounded(2000, 0)


@dataclass(frozen=True, kw_only=True)
class HyperNEATSettings(Section):
    """The substrate, and how a CPPN's outputs become its weights."""

    hidden: tuple[int, ...] = ()
    columns: int | None = bounded(None, 1)
    coordinates: tuple[tuple[tuple[float, ...], ...], ...] = ()
    links: tuple[tuple[int, ...], ...] = ()
    threshold: float = bounded(0.2, 0, 0.99)
    scale: float = bounded(3.0, 0, 1e30)
    activation: str = "tanh"
    output_activation: str = "tanh"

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
    step: float = bounded(1.0, 1e-30, 1e30)
    substeps: int = bounded(2, 1, 100)

"""The settings of genomes, and of how they vary and are selected."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import LARGEST_VALUE, Section, SettingError, bounded, probability


@dataclass(frozen=True, kw_only=True)
class GenomeSettings(Section):
    """What the first genomes look like, and what new nodes compute."""

    recurrent: bool = False
    start: Literal["full", "partial", "unconnected", "one_input", "one_input_to_all"] = "full"
    density: float = probability(0.5)
    hidden: int = bounded(0, 0)
    direct: bool = False
    self_loops: bool = False
    activation: str = "tanh"
    output_activation: str = "tanh"
    aggregation: str = "sum"
    model: str | None = None
    attributes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ValueSettings(Section):
    """How one kind of number in a gene starts and mutates."""

    distribution: Literal["normal", "uniform"] = "normal"
    mean: float = bounded(0.0, -LARGEST_VALUE, LARGEST_VALUE)
    std: float = bounded(1.0, 0, LARGEST_VALUE)
    rate: float = probability(0.4)
    power: float = bounded(0.5, 0, LARGEST_VALUE)
    replace: float = probability(0.05)
    low: float = bounded(-30.0, -LARGEST_VALUE, LARGEST_VALUE)
    high: float = bounded(30.0, -LARGEST_VALUE, LARGEST_VALUE)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low > self.high:
            raise SettingError("low", f"must not exceed high ({self.high}), got {self.low}")


@dataclass(frozen=True, kw_only=True)
class MutationSettings(Section):
    """Chances of change per child, and of a new function per hidden node."""

    values: float = probability(1.0)
    add_node: float = probability(0.15)
    delete_node: float = probability(0.02)
    add_connection: float = probability(0.6)
    delete_connection: float = probability(0.05)
    toggle: float = probability(0.02)
    toggle_each: bool = False
    recurrent_share: float = probability(0.3)
    activation: float = probability(0.05)
    activations: tuple[str, ...] = ()
    aggregation: float = probability(0.05)
    aggregations: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class CrossoverSettings(Section):
    rate: float = probability(0.75)
    average: float = probability(0.4)
    keep_disabled: float = probability(0.75)
    revive: float = probability(0.0)
    interspecies: float = probability(0.001)


@dataclass(frozen=True, kw_only=True)
class SpeciationSettings(Section):
    """The threshold or the species count to aim for, and the coefficients of the distance."""

    threshold: float = bounded(3.0, 0)
    target: int | None = bounded(10, 1)
    excess: float = bounded(1.0, 0)
    disjoint: float = bounded(1.0, 0)
    node: float = bounded(0.0, 0)
    weight: float = bounded(0.4, 0)
    by_size: bool = False


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(Section):
    sharing: Literal["relative", "absolute"] = "relative"
    survival: float = probability(0.2)
    elitism: int = bounded(1, 0)
    elite_species_size: int = bounded(5, 1)
    stagnation: int | None = bounded(15, 1)
    stagnation_window: int = bounded(1, 1, 1000)
    protected_species: int = bounded(2, 1)
    connection_cost: float = bounded(0.0, 0, LARGEST_VALUE)
    objectives: tuple[Literal["fitness", "connections", "novelty", "task"], ...] = ()

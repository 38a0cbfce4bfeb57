"""The settings of genomes, and of how they vary and are selected."""

from dataclasses import dataclass
from typing import Literal

from neatgpu.config.schema import LARGEST_VALUE, Section, SettingError, bounded, probability


@dataclass(frozen=True, kw_only=True)
class GenomeSettings(Section):
    """What the first genomes look like, and what new nodes compute."""

    recurrent: bool = False
    """Whether mutation may add recurrent connections."""
    start: Literal["full", "partial", "unconnected", "one_input", "one_input_to_all"] = "full"
    """How the first genomes are connected. `"full"` joins each layer to the next, and `"partial"` keeps some of those
    connections. `"one_input"` connects one random input to the outputs, and `"one_input_to_all"` connects it to the
    hidden nodes too.
    """
    density: float = probability(0.5)
    """The chance of each connection in a partial start."""
    hidden: int = bounded(0, 0)
    """The number of hidden nodes in the first genomes. They form one layer between the inputs and the outputs."""
    direct: bool = False
    """Whether a full or partial start with hidden nodes also connects the inputs straight to the outputs."""
    self_loops: bool = False
    """Whether a full or partial start of recurrent genomes also connects each node to itself."""
    activation: str = "tanh"
    """The activation of new hidden nodes."""
    output_activation: str = "tanh"
    """The activation of the outputs, which never mutates."""
    aggregation: str = "sum"
    """How the outputs and new hidden nodes combine their weighted inputs."""
    model: str | None = None
    """The model that neurons and weights follow: `"hebbian"`, or one from `ng.register_model`. The genomes get all the
    attributes that it reads. It needs the direct encoding, and cannot go with `es`, `sparse`, PPO or gradient steps.
    """
    attributes: tuple[str, ...] = ()
    """The attributes from `ng.register_attribute` that the genes carry and evolve, besides those of the model. They
    cannot go with `es` or `sparse`.
    """


@dataclass(frozen=True, kw_only=True)
class ValueSettings(Section):
    """How one kind of number in a gene starts and mutates."""

    distribution: Literal["normal", "uniform"] = "normal"
    """The distribution of fresh values and of mutations. `"uniform"` reaches √3 standard deviations to each side."""
    mean: float = bounded(0.0, -LARGEST_VALUE, LARGEST_VALUE)
    """The mean of fresh values. A node that mutation adds starts at the mean."""
    std: float = bounded(1.0, 0, LARGEST_VALUE)
    """The standard deviation of fresh values."""
    rate: float = probability(0.4)
    """The chance that each value mutates."""
    power: float = bounded(0.5, 0, LARGEST_VALUE)
    """The standard deviation of a mutation."""
    replace: float = probability(0.05)
    """The share of mutations that draw a fresh value instead of moving the old one."""
    low: float = bounded(-30.0, -LARGEST_VALUE, LARGEST_VALUE)
    """The lower bound of fresh, mutated and learned values. PPO ignores it."""
    high: float = bounded(30.0, -LARGEST_VALUE, LARGEST_VALUE)
    """The upper bound of fresh, mutated and learned values. PPO ignores it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low > self.high:
            raise SettingError("low", f"must not exceed high ({self.high}), got {self.low}")


@dataclass(frozen=True, kw_only=True)
class MutationSettings(Section):
    """The chances of each kind of change in a child."""

    values: float = probability(1.0)
    """The share of children whose weights, biases, other numbers and functions may mutate."""
    add_node: float = probability(0.15)
    """The chance that a new node splits one of a child's enabled connections."""
    delete_node: float = probability(0.02)
    """The chance that a child loses a hidden node, with its connections."""
    add_connection: float = probability(0.6)
    """The chance that a child gains a connection."""
    delete_connection: float = probability(0.05)
    """The chance that a child loses a connection."""
    toggle: float = probability(0.02)
    """The chance that one of a child's connections is enabled or disabled."""
    toggle_each: bool = False
    """Whether every connection has the chance `toggle`, instead of one connection for each child."""
    recurrent_share: float = probability(0.3)
    """The share of tries at a new connection that try a recurrent one, if `genome.recurrent` allows it."""
    activation: float = probability(0.05)
    """The chance that each hidden node draws its activation anew from `activations`."""
    activations: tuple[str, ...] = ()
    """The activations that hidden nodes may mutate to. With an empty list they keep theirs."""
    aggregation: float = probability(0.05)
    """The chance that each hidden node draws its aggregation anew from `aggregations`."""
    aggregations: tuple[str, ...] = ()
    """The aggregations that hidden nodes may mutate to. With an empty list they keep theirs."""


@dataclass(frozen=True, kw_only=True)
class CrossoverSettings(Section):
    """How two parents make a child, which always has the structure of the fitter one."""

    rate: float = probability(0.75)
    """The chance that a child has a second parent."""
    average: float = probability(0.4)
    """The share of matings that average the values of matching genes, instead of picking one parent's."""
    keep_disabled: float = probability(0.75)
    """The chance that a gene which is disabled in one parent is disabled in the child."""
    revive: float = probability(0.0)
    """The chance that a gene which is disabled in both parents is enabled in the child."""
    interspecies: float = probability(0.001)
    """The chance that the second parent comes from a random species."""


@dataclass(frozen=True, kw_only=True)
class SpeciationSettings(Section):
    """How genomes are grouped into species, by the distance between them."""

    threshold: float = bounded(3.0, 0)
    """The distance that parts two species. With a `target` this is only its first value."""
    target: int | None = bounded(10, 1)
    """The number of species that the threshold moves to reach. `"none"` keeps the threshold fixed."""
    excess: float = bounded(1.0, 0)
    """The distance for each unmatched connection that was born after all of the other genome's."""
    disjoint: float = bounded(1.0, 0)
    """The distance for each other unmatched connection."""
    node: float = bounded(0.0, 0)
    """The distance for each unmatched node."""
    weight: float = bounded(0.4, 0)
    """The factor on the mean difference between the weights of matching connections."""
    by_size: bool = False
    """Whether the counts of unmatched genes are divided by the larger genome's number of connections."""


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(Section):
    """Which genomes become parents, and how many children each species gets."""

    sharing: Literal["relative", "absolute"] = "relative"
    """Species get children in proportion to their mean fitness. `"relative"` measures that from the generation's worst,
    and `"absolute"` from 0, unless the worst is lower.
    """
    survival: float = probability(0.2)
    """The share of each species, from its best down, that may be parents."""
    elitism: int = bounded(1, 0)
    """The number of genomes of each species that go on unchanged."""
    elite_species_size: int = bounded(5, 1)
    """A species smaller than this has no elites, unless it holds the best genome."""
    stagnation: int | None = bounded(15, 1)
    """The generations that a species may go without improving before it gets no children. `"none"` is for ever."""
    stagnation_window: int = bounded(1, 1, 1000)
    """A species' progress is the median of its best scores over this many generations. More of them resist noise."""
    protected_species: int = bounded(2, 1)
    """The number of best species that stagnation spares."""
    connection_cost: float = bounded(0.0, 0, LARGEST_VALUE)
    """What selection takes off the fitness for each expressed connection. Reported fitness is without it."""
    objectives: tuple[Literal["fitness", "connections", "novelty", "task"], ...] = ()
    """Two or more objectives to rank genomes by, as in NSGA-II. `"fitness"` should be high. `"connections"` counts the
    genome's expressed ones, and should be low. `"novelty"` guides the search, but is no part of the final front.
    `"task"` stands for each column of the `objectives` that come with the fitness, which should be high, and it may be
    listed alone. With an empty list the fitness decides.
    """

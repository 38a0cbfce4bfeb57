"""A species that is one topology with a distribution over its weights, and the species that descend from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from neatgpu.config.settings import Config, population_size
from neatgpu.evolution.restructuring import crossed, grown, inputs_read, on_first_inputs, thinned
from neatgpu.evolution.strategy import Strategy, rate_for
from neatgpu.genome.flattening import parameter_keys
from neatgpu.genome.genome import Genome, genes_of
from neatgpu.genome.population import NO_PARENT, Population
from neatgpu.kernels.devices import to_device
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column

_MOST_PRUNED = 0.25  # of the connections, at once
_MOST_NEW_NEURONS = 3  # of a child, unless the population has spare networks for more
_NETWORKS_PER_SPARE_NEURON = 1280
_MANY_INPUTS = 32
_FRESH_WEIGHTS, _FRESH_STEPS = 0.1, 0.2  # the chances of each, for a child
_STEP_CHANGE, _SHARE_CHANGE = 0.4, 0.2  # standard deviations, from a parent to its child
_MOST_SHARE = 0.99  # with all of the bonus gone, a task that pays for nothing else would rank nothing


class Species(NamedTuple):
    id: int
    genome: Genome  # its topology. The weights that count are the strategy's
    strategy: Strategy
    bonus_share: float  # of the alive bonus, which its samples' ranks leave out
    born: int  # in this generation
    score: float = math.nan  # a running average of its mean's true scores
    ancestor: int = NO_PARENT  # the id of the network that its next samples vary

    def mean_genome(self) -> Genome:
        return Population([self.genome]).with_parameters(to_device(self.strategy.mean, "cpu"))[0]


def founded(id: int, genome: Genome, config: Config, born: int, rng: np.random.Generator) -> Species:
    """A species around a genome's own weights, with a step size and a share of the bonus of its own."""
    genome = genome.pruned()
    strategy = _strategy_for(genome, config, _fresh_step(genome, config, rng), {})
    return Species(id, genome, strategy, rng.uniform(0.5, _MOST_SHARE), born)


def _fresh_step(genome: Genome, config: Config, rng: np.random.Generator) -> float:
    rate = rate_for(population_size(config) // (config.es.species or 1))
    return float(config.es.step / math.sqrt(len(inputs_read(genome)) * rate) * 10 ** rng.uniform(-0.5, 0.5))


def child_of(id: int, parent: Species, mate: Species, config: Config, born: int, rng: np.random.Generator) -> Species:
    """A species that goes on from its parent's distribution, with other settings and perhaps another structure.

    A race favours small steps, which pay at once and then stall. So some children get fresh ones, or fresh weights too.
    """
    genome, luck = _restructured(parent, mate, config, rng), rng.random()
    step, learned = _fresh_step(genome, config, rng), {}
    if luck < _FRESH_WEIGHTS:
        weights = rng.normal(0, _strategy_for(genome, config, step, {}).steps)
        return founded(id, Population([genome]).with_parameters(weights)[0], config, born, rng)
    _, steps, velocity = parent.strategy.on("cpu")
    if luck >= _FRESH_WEIGHTS + _FRESH_STEPS and steps.any():
        steps = steps * math.exp(rng.normal(0, _STEP_CHANGE))
        step = float(np.median(steps[steps > 0]))
        learned = dict(zip(_keys(parent.genome), zip(steps, velocity, strict=True), strict=True))
    share = float(np.clip(rng.normal(parent.bonus_share, _SHARE_CHANGE), 0, _MOST_SHARE))
    return Species(id, genome, _strategy_for(genome, config, step, learned), share, born, ancestor=parent.ancestor)


def _restructured(parent: Species, mate: Species, config: Config, rng: np.random.Generator) -> Genome:
    genome, (mean, steps, _) = parent.mean_genome(), parent.strategy.on("cpu")
    if is_pruned := rng.random() < config.es.prune:
        # A weight matters if it lies many of its steps away from 0.
        saliency = dict(zip(_keys(genome), np.abs(mean) / np.maximum(steps, 1e-30), strict=True))
        genome = thinned(genome, saliency, math.ceil(rng.uniform(0, _MOST_PRUNED) * len(genome.connections)))
    if rng.random() < config.es.cross:
        genome = crossed(genome, mate.mean_genome())
    return genome if is_pruned else _perhaps_grown(genome, max(_MOST_NEW_NEURONS, spare_neurons(config)), config, rng)


def varied_starts(genomes: list[Genome], config: Config, rng: np.random.Generator) -> list[Genome]:
    """The first species' topologies. Of many inputs, every second one reads only the first.

    A large population learns more weights as quickly as few, so some of its first species may have neurons.
    """
    inputs, spare = genomes[0].inputs, spare_neurons(config)
    read = math.ceil(config.es.first_inputs * inputs) if inputs > _MANY_INPUTS else inputs
    genomes = [on_first_inputs(each, read) if i % 2 and read < inputs else each for i, each in enumerate(genomes)]
    return [_perhaps_grown(each, spare, config, rng) if spare else each for each in genomes]


def spare_neurons(config: Config) -> int:
    return population_size(config) // _NETWORKS_PER_SPARE_NEURON


def _perhaps_grown(genome: Genome, most: int, config: Config, rng: np.random.Generator) -> Genome:
    return grown(genome, 1 + int(rng.integers(most)), config, rng) if rng.random() < config.es.grow else genome


def _keys(genome: Genome) -> list[int]:
    keys: list[int] = parameter_keys(genes_of(genome, "genome")).tolist()
    return keys


def _strategy_for(genome: Genome, config: Config, step: float, learned: dict[int, tuple[float, float]]) -> Strategy:
    """`learned` has the step and the velocity of each gene that is not new. A kind that never mutates stays fixed."""
    new_bias, new_weight = ((step if kind.rate else 0.0, 0.0) for kind in (config.bias, config.weight))
    rows = [learned.get(key, new_bias if key < 0 else new_weight) for key in _keys(genome)]
    steps, velocity = np.array(rows, np.float32).T
    return Strategy(np.array(Population([genome]).flatten().parameters), steps, velocity)


def bounds_of(genome: Genome, config: Config) -> Array:
    """The lowest and the highest value of each parameter."""
    counts = [len(genome.connections), len(genome.nodes) - genome.inputs]
    kinds = np.array([[each.low, each.high] for each in (config.weight, config.bias)], np.float32)
    return kinds.repeat(counts, axis=0).T


def species_section(species: Species) -> dict[str, Any]:
    return species._asdict() | {"strategy": species.strategy._asdict()}


def species_from_section(section: dict[str, Any]) -> Species:
    shape = (len(_keys(section["genome"])),)
    arrays = {name: column(name, values, np.float32, shape) for name, values in section["strategy"].items()}
    return Species(**section)._replace(strategy=Strategy(**arrays))

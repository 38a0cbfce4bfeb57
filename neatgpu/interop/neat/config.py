"""neat.Config"""

import math
from dataclasses import dataclass

from neatgpu.config import settings
from neatgpu.config.neat_python import NeatFile, boolean
from neatgpu.errors import UsageError
from neatgpu.genome.genome import checked_sizes
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.kernels.activations import Activation, register_activation
from neatgpu.storage.files import MAX_CONFIG_BYTES, StrPath, read_text


class DefaultReproduction:
    """A placeholder for neat-python's class, to pass to `Config`."""


class DefaultSpeciesSet:
    """A placeholder for neat-python's class, to pass to `Config`."""


class DefaultStagnation:
    """A placeholder for neat-python's class, to pass to `Config`."""


@dataclass(frozen=True)
class GenomeConfig:
    num_inputs: int
    num_outputs: int
    feed_forward: bool

    @property
    def input_keys(self) -> list[int]:
        return list(range(-1, -1 - self.num_inputs, -1))

    @property
    def output_keys(self) -> list[int]:
        return list(range(self.num_outputs))

    def add_activation(self, name: str, function: Activation) -> None:
        register_activation(name, function)


class Config:
    """The settings in a config file of neat-python.

    `pop_size`, `seed` and the three fitness attributes may be changed. `settings` is the `ng.Config`.
    """

    def __init__(
        self,
        genome_type: type,
        reproduction_type: type,
        species_set_type: type,
        stagnation_type: type,
        filename: StrPath,
    ) -> None:
        given = (genome_type, reproduction_type, species_set_type, stagnation_type)
        for kind, default in zip(
            given, (DefaultGenome, DefaultReproduction, DefaultSpeciesSet, DefaultStagnation), strict=True
        ):
            if kind is not default:
                raise UsageError(f"only neat.{default.__name__} is supported in its place; ng.Evolution takes hooks")
        file = NeatFile(read_text(filename, MAX_CONFIG_BYTES), filename)
        sizes = checked_sizes(file.get("num_inputs", int, 0), file.get("num_outputs", int, 0))
        self.fitness_criterion = file.get("fitness_criterion", str, "max")
        self.fitness_threshold = file.get("fitness_threshold", float, math.inf)
        self.no_fitness_termination = file.get("no_fitness_termination", boolean, False)
        self._adopt(file.translated(settings.Config(), ends_runs=False), sizes)

    def _adopt(self, ours: settings.Config, sizes: tuple[int, int]) -> None:
        self.settings, self.pop_size, self.seed = ours, ours.population, ours.seed
        self.genome_config = GenomeConfig(*sizes, not ours.genome.recurrent)


ENDING = ("fitness_criterion", "fitness_threshold", "no_fitness_termination")


def current_settings(config: Config) -> settings.Config:
    return config.settings.updated({"population": config.pop_size, "seed": config.seed})


def config_from(ours: settings.Config, sizes: tuple[int, int], ending: dict[str, object]) -> Config:
    config = Config.__new__(Config)
    config._adopt(ours, sizes)
    vars(config).update({name: ending[name] for name in ENDING})
    return config

"""neat.Config"""

import configparser
import functools
import io
import math
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from neatgpu.config import settings
from neatgpu.config.neat_python import NeatFile, boolean, warn_of_criterion
from neatgpu.errors import UsageError, describe, whole_number
from neatgpu.genome.aggregations import Aggregation, add_aggregations
from neatgpu.genome.genome import MAX_INPUTS_OR_OUTPUTS
from neatgpu.interop.neat.functions import with_functions, without_functions
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.interop.neat.uncovered import StandIn, Steering, refuse, refuse_member
from neatgpu.kernels.activations import Activation, register_activation
from neatgpu.storage.files import MAX_CONFIG_BYTES, StrPath, read_text, write_text

__getattr__ = functools.partial(refuse_member, "neat.config")
ENDING = ("fitness_criterion", "fitness_threshold", "no_fitness_termination")
Sections = dict[str, dict[str, str]]
_HOW_TO_CHANGE = "give the population the Config of another file, or replace config.settings"


class _Placeholder:
    def __new__(cls, *arguments: object) -> Self:
        if arguments:
            refuse(f"making a {cls.__name__}", "ng.Evolution takes hooks")
        return super().__new__(cls)


class DefaultReproduction(_Placeholder):
    """A placeholder for neat-python's class, to pass to `Config`."""


class DefaultSpeciesSet(_Placeholder):
    """A placeholder for neat-python's class, to pass to `Config`."""


class DefaultStagnation(_Placeholder):
    """A placeholder for neat-python's class, to pass to `Config`."""


@dataclass(frozen=True)
class _Shape:
    num_inputs: int
    num_outputs: int
    feed_forward: bool


class GenomeConfig(StandIn, _Shape):
    def __setattr__(self, name: str, value: object) -> NoReturn:
        refuse(f"changing genome_config.{name}", _HOW_TO_CHANGE)

    @property
    def input_keys(self) -> list[int]:
        return list(range(-1, -1 - self.num_inputs, -1))

    @property
    def output_keys(self) -> list[int]:
        return list(range(self.num_outputs))

    def add_activation(self, name: str, function: Activation) -> None:
        register_activation(name, function)

    def add_aggregation(self, name: str, function: Aggregation) -> None:
        add_aggregations({name: function})


class Config(Steering):
    """The settings in a config file of neat-python.

    `pop_size`, `seed` and the three fitness attributes may be changed. `settings` is the `ng.Config`.
    """

    _WITHOUT_EFFECT = frozenset(
        {"genome_type", "genome_config", "reset_on_extinction"}
        | {f"{part}_{role}" for part in ("reproduction", "species_set", "stagnation") for role in ("type", "config")}
    )
    genome_config: GenomeConfig
    _file: tuple[Sections, settings.Config] | None = None  # what was read, and its translation

    def __init__(
        self,
        genome_type: type,
        reproduction_type: type,
        species_set_type: type,
        stagnation_type: type,
        filename: StrPath,
        config_information: object = None,
    ) -> None:
        given = (genome_type, reproduction_type, species_set_type, stagnation_type)
        for kind, default in zip(
            given, (DefaultGenome, DefaultReproduction, DefaultSpeciesSet, DefaultStagnation), strict=True
        ):
            if kind is not default:
                raise UsageError(f"only neat.{default.__name__} is supported in its place; ng.Evolution takes hooks")
        file = NeatFile(read_text(filename, MAX_CONFIG_BYTES), filename)
        sizes = {key: file.get(key, int, None) for key in ("num_inputs", "num_outputs")}
        self.config_information = config_information
        self.fitness_criterion = file.get("fitness_criterion", str, "max")
        self.fitness_threshold = file.get("fitness_threshold", float, math.inf)
        self.no_fitness_termination = file.get("no_fitness_termination", boolean, False)
        ours = file.translated(settings.Config(), ends_runs=False)
        inputs, outputs = (
            whole_number(f"{key} in {filename}", size, low=1, high=MAX_INPUTS_OR_OUTPUTS) for key, size in sizes.items()
        )
        self._adopt(ours, (inputs, outputs), file.sections)

    def _adopt(self, ours: settings.Config, sizes: tuple[int, int], sections: Sections | None) -> None:
        self.settings, self.pop_size, self.seed = ours, ours.population, ours.seed
        vars(self)["genome_config"] = GenomeConfig(*sizes, not ours.genome.recurrent)
        self._file = None if sections is None else (sections, ours)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "fitness_criterion":
            warn_of_criterion(value)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        genome, mutation = self.settings.genome, self.settings.mutation
        activations = genome.activation, genome.output_activation, *mutation.activations
        return with_functions(vars(self), activations, (genome.aggregation, *mutation.aggregations))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(without_functions(state))

    def save(self, filename: StrPath) -> None:
        """Write the file that was read, with the attributes as they are now and without its comments."""
        sections = sections_of(self)
        if sections is None:
            refuse("saving a config whose settings are not those of a file", "config.settings.save writes them as TOML")
        parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
        parser.read_dict(sections)
        for name in ("pop_size", "seed", *ENDING):
            for section in sections:
                parser.remove_option(section, name)
            if getattr(self, name) is not None:
                parser["NEAT"][name] = str(getattr(self, name))
        parser.write(text)
        write_text(filename, text.getvalue())


def sections_of(config: Config) -> Sections | None:
    """The contents of the file that the config was read from, if they still give its settings."""
    return config._file[0] if config._file is not None and config._file[1] == config.settings else None


def current_settings(config: Config) -> settings.Config:
    if not isinstance(config, Config):
        raise UsageError(f"config must be a Config of neatgpu.interop.neat, got {describe(config)}")
    ours = settings.checked_config(config.settings)
    changes = {"population": config.pop_size, "seed": config.seed}
    return ours if (ours.population, ours.seed) == tuple(changes.values()) else ours.updated(changes)


def config_from(ours: settings.Config, sizes: tuple[int, int], stored: dict[str, Any]) -> Config:
    config = Config.__new__(Config)
    config._adopt(ours, sizes, stored.get("sections"))
    vars(config).update({name: stored[name] for name in ENDING})
    return config

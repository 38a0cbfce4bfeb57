"""neat.Checkpointer"""

import math
import os
import random
import re
import time
import warnings
from typing import Any

from neatgpu.errors import UsageError, quantity
from neatgpu.evolution.evolution import restored, state_of
from neatgpu.evolution.offspring import Hooks
from neatgpu.evolution.state import evolution_in, write_evolution
from neatgpu.interop.neat.config import ENDING, Config, config_from, current_settings, sections_of
from neatgpu.interop.neat.generation import SpeciesSet, follow, is_unedited
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.interop.neat.population import Population
from neatgpu.interop.neat.reporting import BaseReporter
from neatgpu.interop.neat.uncovered import StandIn
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import StrPath, loading

_GZIP = b"\x1f\x8b"
# From the names in earlier releases' pickles.
_RENAMED = {"_generations": "generation_interval", "_seconds": "time_interval_seconds", "_prefix": "filename_prefix"}


class Checkpointer(StandIn, BaseReporter):
    """A reporter that saves checkpoints in our own format.

    A file is named `filename_prefix` and the number of the generation to be scored next.
    """

    def __init__(
        self,
        generation_interval: int | None = 100,
        time_interval_seconds: float | None = None,
        filename_prefix: str = "neat-checkpoint-",
    ) -> None:
        self.generation_interval, self.time_interval_seconds = generation_interval, time_interval_seconds
        self.filename_prefix, self._unsaved, self._saved_at = filename_prefix, 0, time.monotonic()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({_RENAMED.get(name, name): value for name, value in state.items()})

    def end_generation(self, config: Config, population: dict[int, DefaultGenome], species_set: SpeciesSet) -> None:
        self._unsaved += 1
        seconds = self.time_interval_seconds
        late = seconds is not None and time.monotonic() - self._saved_at >= seconds
        if late or self._unsaved >= (self.generation_interval or math.inf):
            self.save_checkpoint(config, population, species_set, species_set.evolution.generation)
            self._unsaved, self._saved_at = 0, time.monotonic()

    def save_checkpoint(
        self, config: Config, population: dict[int, DefaultGenome], species_set: SpeciesSet, generation: int
    ) -> None:
        follow(species_set, config)
        state = state_of(species_set.evolution)
        if not is_unedited(population, state.asked or state.told):
            species_set.speciate(config, population, generation)
        script = {name: getattr(config, name) for name in ENDING}
        script |= {"sections": sections_of(config), "random_state": random.getstate()}
        write_evolution(f"{self.filename_prefix}{generation}", state, {"neat-python": script})

    @staticmethod
    def restore_checkpoint(filename: StrPath, new_config: Config | None = None) -> Population:
        """Read a checkpoint, and as neat-python does, set the `random` module to its state at that time."""
        filename = _as_numbered_here(filename)
        with loading(filename), open(filename, "rb") as file:
            if file.read(2) == _GZIP:
                raise UsageError("it is neat-python's own pickle; open it there and use ng.Genome.from_neat_python")
        with opened_archive(filename, "neat-python") as sections:
            (state, _), script = evolution_in(sections), sections["neat-python"]
            config = new_config or config_from(state.config, state.sizes, script)
        if (config.genome_config.num_inputs, config.genome_config.num_outputs) != state.sizes:
            found = f"{quantity(state.sizes[0], 'input')} and {quantity(state.sizes[1], 'output')}"
            raise UsageError(f"{filename} has {found}, unlike new_config")
        population = Population(config, restored(state, current_settings(config), Hooks()))
        if "random_state" in script:
            with loading(filename):
                version, words, spare = script["random_state"]
                random.setstate((version, tuple(words), spare))
        return population


def _as_numbered_here(filename: StrPath) -> StrPath:
    """The file that holds what a script asks for.

    neat-python 0.92 and 2.1, and the XOR example of 2.0, number a checkpoint by the generation that was scored last.
    """
    following = re.sub(r"\d{1,18}$", lambda number: str(int(number[0]) + 1), os.fspath(filename))
    if os.path.exists(filename) or not os.path.exists(following):
        return filename
    message = f"there is no {filename}, so {following} is restored: its number is of the generation to be scored next"
    warnings.warn(message, stacklevel=3)
    return following

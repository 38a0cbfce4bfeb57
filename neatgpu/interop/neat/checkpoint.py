"""neat.Checkpointer"""

import math
import time

from neatgpu.errors import UsageError
from neatgpu.evolution.evolution import restored, state_of
from neatgpu.evolution.offspring import Hooks
from neatgpu.evolution.state import evolution_in, write_evolution
from neatgpu.interop.neat.config import ENDING, Config, config_from, current_settings
from neatgpu.interop.neat.genome import DefaultGenome
from neatgpu.interop.neat.population import Population, SpeciesSet
from neatgpu.interop.neat.reporting import BaseReporter
from neatgpu.storage.archive import opened_archive
from neatgpu.storage.files import StrPath, loading

_GZIP = b"\x1f\x8b"


class Checkpointer(BaseReporter):
    """A reporter that saves checkpoints in our own format.

    A file is named `filename_prefix` and the number of the generation to be scored next.
    """

    def __init__(
        self,
        generation_interval: int | None = 100,
        time_interval_seconds: float | None = None,
        filename_prefix: str = "neat-checkpoint-",
    ) -> None:
        self._generations, self._seconds = generation_interval or math.inf, time_interval_seconds
        self._prefix, self._unsaved, self._saved_at = filename_prefix, 0, time.monotonic()

    def end_generation(self, config: Config, population: dict[int, DefaultGenome], species_set: SpeciesSet) -> None:
        self._unsaved += 1
        late = self._seconds is not None and time.monotonic() - self._saved_at >= self._seconds
        if late or self._unsaved >= self._generations:
            self.save_checkpoint(config, population, species_set, species_set.evolution.generation)
            self._unsaved, self._saved_at = 0, time.monotonic()

    def save_checkpoint(
        self, config: Config, population: dict[int, DefaultGenome], species_set: SpeciesSet, generation: int
    ) -> None:
        ending = {name: getattr(config, name) for name in ENDING}
        write_evolution(f"{self._prefix}{generation}", state_of(species_set.evolution), {"neat-python": ending})

    @staticmethod
    def restore_checkpoint(filename: StrPath, new_config: Config | None = None) -> Population:
        with loading(filename), open(filename, "rb") as file:
            if file.read(2) == _GZIP:
                raise UsageError("it is neat-python's own pickle; open it there and use ng.Genome.from_neat_python")
        with opened_archive(filename, "neat-python") as sections:
            state, _ = evolution_in(sections)
            config = new_config or config_from(state.config, state.sizes, sections["neat-python"])
        if (config.genome_config.num_inputs, config.genome_config.num_outputs) != state.sizes:
            raise UsageError(f"{filename} has {state.sizes[0]} inputs and {state.sizes[1]} outputs, unlike new_config")
        return Population(config, restored(state, current_settings(config), Hooks()))

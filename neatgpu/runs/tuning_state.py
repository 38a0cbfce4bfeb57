"""What a fine-tuning run carries from one generation to the next, and its stored form."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from neatgpu.config.schema import differences
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, whole_number
from neatgpu.evolution.offspring import Hooks
from neatgpu.genome.population import Population, population_from_section, population_section
from neatgpu.learning.ppo import Learners, new_learners
from neatgpu.storage.archive import column

_FIXED_AT_THE_START = ("ppo.hidden", "ppo.critic_width", "ppo.critic_layers", "ppo.spread", "ppo.calibrate")
_ARRAYS = ("log_spreads", "moments", "updates", "return_sums")


@dataclass(frozen=True)
class TuningState:
    config: Config
    told: Population  # the genomes as they were given, and from the first generation on the actors with their scores
    generation: int = 0
    learners: Learners | None = None
    began_on_target: bool = False

    @property
    def sizes(self) -> tuple[int, int]:
        return self.told.inputs, self.told.outputs


def retuned(state: TuningState, config: Config, hooks: Hooks) -> TuningState:
    if any(hooks):
        raise UsageError("a fine-tuning run breeds nothing, so it takes no mutation, distance or selection function")
    for key in differences(state.config, config).keys() & _FIXED_AT_THE_START if state.learners else ():
        raise UsageError(f"{key} applies when fine-tuning starts, so it cannot change now; fine-tune the champion anew")
    return dataclasses.replace(state, config=config)


def tuning_section(state: TuningState) -> dict[str, Any]:
    learners = state.learners
    return {
        "config": dataclasses.asdict(state.config),
        "told": population_section(state.told),
        "generation": state.generation,
        "began_on_target": state.began_on_target,
        "learners": learners
        and {
            "critics": population_section(learners.critics),
            "rollouts": learners.rollouts,
            **{name: getattr(learners, name) for name in _ARRAYS},
        },
    }


def tuning_from_section(section: dict[str, Any]) -> TuningState:
    told, generation = population_from_section(section["told"]), whole_number("generation", section["generation"])
    learners = _learners(section["learners"], told) if generation else None
    return TuningState(
        Config().updated(section["config"]), told, generation, learners, bool(section["began_on_target"])
    )


def _learners(section: dict[str, Any], actors: Population) -> Learners:
    critics = population_from_section(section["critics"])
    if (len(critics), critics.inputs, critics.outputs) != (len(actors), actors.inputs, 1):
        raise UsageError("it is damaged: its critics do not fit its actors")
    blank = new_learners(actors, critics, column("log_spreads", section["log_spreads"], np.float32, (len(actors), -1)))
    expected = {name: getattr(blank, name) for name in _ARRAYS}
    arrays: dict[str, Any] = {name: column(name, section[name], own.dtype, own.shape) for name, own in expected.items()}
    return blank._replace(rollouts=whole_number("rollouts", section["rollouts"]), **arrays)

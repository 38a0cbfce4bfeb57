"""Doing a study's runs, one after another, in this process or in a worker."""

import contextlib
import copy
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from neatgpu.api.evolve import evolve
from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, describe
from neatgpu.genome.registry import Registered, adopt_genes
from neatgpu.kernels.activations import Activation, Slope, adopt_activations, adopt_slopes
from neatgpu.policy.policy import Policy
from neatgpu.runs.records import Result
from neatgpu.studies.records import History, StudyRun, run_from, size_of
from neatgpu.studies.variants import Variant
from neatgpu.tasks.resolve import TaskLike

_WARM_UP = {
    "population": 16,
    "es.species": 1,
    "ppo.steps": 1,
    "limits": {"generations": 2, "seconds": None, "steps": None, "stop_at": None},
    "validation": {"screening_episodes": 1, "episodes": 1, "test_episodes": 1},
}


class StudyPlan(NamedTuple):
    """What all runs have in common."""

    task: TaskLike
    env_args: Mapping[str, Any]
    device: str
    variants: Mapping[str, Variant]
    activations: dict[str, Activation]
    slopes: dict[Activation, Slope]
    genes: Registered


class Finished(NamedTuple):
    run: StudyRun
    champion: Policy
    history: History


class Runner:
    """A pool's handler, whose jobs are (variant, seed)."""

    def __init__(self, plan: StudyPlan) -> None:
        self._plan = plan
        self._warm: set[str] = set()
        adopt_activations(plan.activations)
        adopt_slopes(plan.slopes)
        adopt_genes(plan.genes)

    def __call__(self, job: tuple[str, int], heartbeat: Callable[[], None]) -> Finished:
        variant, seed = job
        self._warm_up(variant, heartbeat)
        began = time.process_time()
        try:
            result = self._evolve(*self._plan.variants[variant], seed, heartbeat)
        except UsageError as error:
            raise UsageError(f"variant {describe(variant)}, seed {seed}: {error}") from None
        own = {"variant": variant, "seed": seed, "cpu_seconds": time.process_time() - began}
        return Finished(run_from(vars(result) | own | size_of(result.champion.genome)), result.champion, result.history)

    def close(self) -> None:
        pass

    def _warm_up(self, variant: str, heartbeat: Callable[[], None]) -> None:
        """Do a tiny run of a variant once, so that compiling does not count as its first seed's time."""
        if variant not in self._warm:
            self._warm.add(variant)
            config, code = self._plan.variants[variant]
            changes = _WARM_UP | {"ppo.every": config.ppo.every and 2}
            if code:  # it may need the size that its user chose
                changes["population"] = config.population
            with contextlib.suppress(UsageError):  # a true mistake will stop the real run too
                self._evolve(config.updated(changes), code, 0, heartbeat)

    def _evolve(self, config: Config, code: dict[str, Any], seed: int, heartbeat: Callable[[], None]) -> Result:
        """Do one run. The heartbeat is how a worker finds out that its study has been killed."""
        return evolve(
            self._plan.task,
            config=config,
            seed=seed,
            device=self._plan.device,
            workers=0,
            env_args=self._plan.env_args,
            callbacks=[lambda generation: heartbeat()],
            progress=False,
            **copy.deepcopy(code),  # so that no run sees what another left in it
        )

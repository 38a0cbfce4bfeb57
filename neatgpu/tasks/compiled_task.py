"""A task whose episodes run from reset to the end inside one kernel."""

from neatgpu.genome.population import Population
from neatgpu.kernels.devices import require_memory
from neatgpu.kernels.flat import rollout
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import codec_of, flat_size
from neatgpu.tasks.checking import rehearse
from neatgpu.tasks.environment import CompiledEnvironment, episodes_of, physics_of
from neatgpu.tasks.task import Evaluation, Task, Trial, evaluation_of


class CompiledTask(Task):
    noisy = True

    def __init__(self, environment: CompiledEnvironment, real: Task | None = None) -> None:
        """`real` is the Gymnasium task that the environment stands in for."""
        rehearse(environment)
        self.name, self.threshold = environment.name, environment.threshold
        self.observation_space, self.action_space = environment.observation_space, environment.action_space
        self.inputs = flat_size(self.observation_space, "observation")
        self.outputs = flat_size(self.action_space, "action")
        self._environment, self._real = environment, real

    def evaluate(self, population: Population, trial: Trial) -> Evaluation:
        count = len(population) * len(trial.seeds)
        numbers = 2 + self._environment.behaviour_size + 4 * self.inputs * trial.track_observations
        require_memory(8 * count * numbers, f"the results of {count:,} episodes")
        codec = codec_of(self.inputs, self.action_space, trial.normalization)
        episodes = episodes_of(self._environment, trial.seeds, trial.track_observations)
        networks = population.flatten().to(trial.device)
        return evaluation_of(rollout(networks, physics_of(self._environment), codec, episodes), trial)

    def test(self, population: Population, trial: Trial) -> Evaluation:
        return (self._real or self).evaluate(population, trial)

    def succeeds(self, policy: Policy) -> bool | None:
        return None if self._environment.success is None else bool(self._environment.success(policy))

    def close(self) -> None:
        if self._real is not None:
            self._real.close()

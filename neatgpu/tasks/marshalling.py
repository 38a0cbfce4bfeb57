"""A compiled environment in the form that the rollout kernels take."""

import numpy as np
from gymnasium import spaces

from neatgpu.errors import UsageError
from neatgpu.kernels.episodes import Episodes, Physics
from neatgpu.kernels.plain import fingerprint
from neatgpu.memory import require_memory
from neatgpu.tasks.environment import CompiledEnvironment, start_state


def physics_of(environment: CompiledEnvironment) -> Physics:
    return Physics(
        observe=environment.observe,
        step=environment.step,
        score=environment.score,
        behaviour=environment.behaviour,
        state_size=len(start_state(environment, np.random.default_rng(0))),
        observation_size=environment.observation_space.shape[0],
        action_size=(environment.action_space.shape or (1,))[0],
        noise_size=environment.noise_size,
        behaviour_size=environment.behaviour_size,
        discrete=isinstance(environment.action_space, spaces.Discrete),
        fingerprint=fingerprint(environment.observe, environment.step, environment.score, environment.behaviour),
    )


def episodes_of(environment: CompiledEnvironment, state_size: int, seeds: tuple[int, ...]) -> Episodes:
    """The start states and the noise of some episodes.

    They are seeded as in Gymnasium, so a twin starts where the real one does.
    """
    shape = (len(seeds), environment.max_steps, environment.noise_size)
    require_memory(4 * int(np.prod(shape)), f"the noise of {len(seeds)} episodes")
    starts, noise = np.empty((len(seeds), state_size)), np.empty(shape, np.float32)
    for episode, seed in enumerate(seeds):
        rng = np.random.default_rng(seed)
        state = start_state(environment, rng)
        if state.shape != starts.shape[1:]:
            raise UsageError(f"reset must always return as many numbers, but gave {starts.shape[1]} and {len(state)}")
        starts[episode] = state
        if environment.noise_size:
            noise[episode] = rng.standard_normal(shape[1:])
    return Episodes(starts, noise, environment.max_steps, track_observations=False)

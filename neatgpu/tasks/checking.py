"""Finding the faults of a compiled environment before a kernel meets them."""

import copy
import traceback

import numpy as np

from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.physics import physics_addresses
from neatgpu.kernels.cuda.subset import lowered_physics
from neatgpu.tasks.environment import CompiledEnvironment, start_state
from neatgpu.tasks.marshalling import physics_of

_EPISODES, _STEPS = 3, 100


def check_environment(environment: CompiledEnvironment) -> None:
    """Raise `UsageError`, naming the line, if the environment would not run on the CPU and the GPU. Needs no GPU."""
    if not isinstance(environment, CompiledEnvironment):
        raise UsageError(f"expected an ng.CompiledEnvironment, got {describe(environment)}")
    rehearse(environment)
    lowered_physics(physics_of(environment))
    physics_addresses(physics_of(environment))


def rehearse(environment: CompiledEnvironment) -> None:
    """Play a little in plain Python, whose errors name their line."""
    try:
        for seed in range(_EPISODES):
            _play(environment, seed)
    except UsageError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename}, line {frame.lineno}: `{frame.line}`"
        raise UsageError(f"{place} raised {type(error).__name__}: {error}") from error


def _play(environment: CompiledEnvironment, seed: int) -> None:
    first, second = (start_state(environment, np.random.default_rng(seed)) for _ in range(2))
    if not np.array_equal(first, second):
        raise UsageError("reset must give finite numbers, and draw all of its randomness from the rng that it is given")
    env, actions = environment.to_gymnasium(), copy.deepcopy(environment.action_space)
    actions.seed(seed)
    observation, _ = env.reset(seed=seed)
    if np.isnan(observation).any():
        raise UsageError(f"observe left out[{np.isnan(observation).argmax()}] unwritten or NaN")
    for _ in range(min(_STEPS, environment.max_steps)):
        if env.step(actions.sample())[2]:
            break
    state = env.get_wrapper_attr("state")
    if environment.score is not None:
        environment.score(state, 1.0, 1)
    if environment.behaviour is not None:
        environment.behaviour(state, np.zeros(environment.behaviour_size))

"""Finding the faults of a compiled environment before a kernel meets them."""

import contextlib
import copy
import inspect
import os
import traceback
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from neatgpu import physics
from neatgpu.errors import UsageError, describe
from neatgpu.kernels.cpu.physics import physics_addresses
from neatgpu.policy.masks import MASK_KEY
from neatgpu.tasks.environment import CompiledEnvironment, start_of
from neatgpu.tasks.marshalling import physics_of

_EPISODES, _STEPS = 3, 100
_NOT_THE_USERS = (
    os.path.dirname(__file__),
    os.path.dirname(physics.__file__),
    os.path.dirname(np.__file__),
    os.path.dirname(gym.__file__),
    contextlib.__file__,
)


def check_environment(environment: CompiledEnvironment) -> None:
    """Raise `UsageError`, naming the line, if a compiled `environment` would not run on the CPU and the GPU.

    It plays a few steps in plain Python and translates the functions for both devices. It needs no GPU.
    """
    if not isinstance(environment, CompiledEnvironment):
        raise UsageError(f"expected an ng.CompiledEnvironment, got {describe(environment)}")
    rehearse(environment)
    physics_of(environment, "cuda")
    physics_addresses(physics_of(environment, "cpu"))


def rehearse(environment: CompiledEnvironment) -> None:
    """Play a little in plain Python, whose errors name their line."""
    for seed in range(0 if environment.is_robot else _EPISODES):
        rehearse_episode(environment, seed, _STEPS)


@contextlib.contextmanager
def naming_the_line() -> Iterator[None]:
    """Turn an error in a user's plain Python into one short message."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in reversed(frames) if not each.filename.startswith(_NOT_THE_USERS)), frames[-1])
        place = f"{frame.filename}, line {frame.lineno}: `{frame.line}`"
        raise UsageError(f"{place} raised {type(error).__name__}: {error}") from error


@naming_the_line()
def rehearse_episode(environment: CompiledEnvironment, seed: int, steps: int) -> None:
    first, second = (start_of(environment, np.random.default_rng(seed)) for _ in range(2))
    if not all(map(np.array_equal, first, second)):
        raise UsageError("an episode's start must be finite, and draw its randomness from the rng that it is given")
    env, actions = environment.to_gymnasium(), copy.deepcopy(environment.action_space)
    actions.seed(seed)
    observation, info = env.reset(seed=seed)
    if np.isnan(observation).any():
        raise UsageError(f"observe left out[{np.isnan(observation).argmax()}] unwritten or NaN")
    for _ in range(min(steps, environment.max_steps)):
        *_, terminated, truncated, info = env.step(actions.sample(info.get(MASK_KEY)))
        if terminated or truncated:
            break
    call = env.get_wrapper_attr("call")
    if environment.score is not None:
        call(environment.score, 1.0, 1)
    if environment.behaviour is not None:
        call(environment.behaviour, np.zeros(environment.behaviour_size))


def is_function_of(function: object, arguments: int) -> bool:
    """Whether it is a plain function that can be called with so many arguments."""
    if not inspect.isfunction(function):
        return False
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(arguments))
    except TypeError:
        return False
    return True

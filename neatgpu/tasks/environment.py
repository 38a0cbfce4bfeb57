"""The contract for environments whose whole episodes run inside a kernel."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.kernels.layout import Array
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import Space, flat_size


@dataclass(frozen=True, kw_only=True, eq=False)
class CompiledEnvironment:
    """An environment written as plain functions of a state vector. docs/environments.md gives the rules.

    `reset(rng) -> state` and `success(policy) -> bool` are ordinary Python. These are compiled for both devices:
    `observe(state, out)`, `step(state, action) -> (reward, terminated)`, which changes the state in place,
    `score(state, total, steps) -> float` and `behaviour(state, out)`.
    """

    name: str
    observation_space: spaces.Box
    action_space: Space
    max_steps: int
    reset: Callable[[np.random.Generator], ArrayLike]
    observe: Callable[..., None]
    step: Callable[..., tuple[float, bool]]
    threshold: float | None = None
    noise_size: int = 0  # step then takes a third argument: this many fresh standard normal numbers
    score: Callable[..., float] | None = None
    behaviour: Callable[..., None] | None = None
    behaviour_size: int = 0
    success: Callable[[Policy], bool] | None = None
    stands_in_for: str | None = None  # the entry point of the Gymnasium environment that it reproduces

    def __post_init__(self) -> None:
        if not isinstance(self.observation_space, spaces.Box) or len(self.observation_space.shape) != 1:
            raise UsageError(f"observation_space must be a Box of one dimension, got {self.observation_space}")
        if isinstance(self.action_space, spaces.Dict | spaces.Tuple) or len(self.action_space.shape or ()) > 1:
            raise UsageError(f"action_space must be Discrete, or a space of one dimension, got {self.action_space}")
        flat_size(self.action_space, "action")
        whole_number("max_steps", self.max_steps, low=1, high=2**31 - 1)
        whole_number("noise_size", self.noise_size)
        if self.threshold is not None:
            real_number("threshold", self.threshold)
        if (self.behaviour is None) != (whole_number("behaviour_size", self.behaviour_size) == 0):
            raise UsageError("behaviour and behaviour_size must be given together")
        _require_function("observe", self.observe, ["state", "out"])
        _require_function("step", self.step, ["state", "action", "noise"][: 2 + bool(self.noise_size)])
        if self.score is not None:
            _require_function("score", self.score, ["state", "total", "steps"])
        if self.behaviour is not None:
            _require_function("behaviour", self.behaviour, ["state", "out"])

    def to_gymnasium(self) -> gym.Env[Any, Any]:
        """The same functions, uncompiled, behind Gymnasium's interface. Its rewards add up to the score."""
        return gym.wrappers.TimeLimit(_PlainEnvironment(self), self.max_steps)


def _require_function(name: str, function: object, parameters: list[str]) -> None:
    if not inspect.isfunction(function) or function.__code__.co_argcount != len(parameters):
        raise UsageError(f"{name} must be a plain function of ({', '.join(parameters)}), got {describe(function)}")


def start_state(environment: CompiledEnvironment, rng: np.random.Generator) -> Array:
    returned = environment.reset(rng)
    try:
        state = np.array(returned, np.float64)
    except (TypeError, ValueError):
        state = np.zeros(0)
    if state.ndim != 1 or not state.size:
        raise UsageError(f"reset must return the state as a vector of numbers, got {describe(returned)}")
    return state


class _PlainEnvironment(gym.Env[Any, Any]):
    def __init__(self, environment: CompiledEnvironment) -> None:
        self.observation_space, self.action_space = environment.observation_space, environment.action_space
        self._environment = environment

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = start_state(self._environment, self.np_random)
        self._total, self._steps = 0.0, 0
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        environment = self._environment
        chosen = int(action) if isinstance(self.action_space, spaces.Discrete) else np.array(action, np.float64)
        noise = [self.np_random.standard_normal(environment.noise_size)] if environment.noise_size else []
        returned = environment.step(self.state, chosen, *noise)
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise UsageError(f"step must return (reward, terminated), got {describe(returned)}")
        reward, terminated = float(returned[0]), bool(returned[1])
        self._total, self._steps = self._total + reward, self._steps + 1
        if environment.score is not None and (terminated or self._steps == environment.max_steps):
            reward += float(environment.score(self.state, self._total, self._steps)) - self._total
        return self._observation(), reward, terminated, False, self._info()

    def _info(self) -> dict[str, Any]:
        if self._environment.behaviour is None:
            return {}
        out = np.full(self._environment.behaviour_size, np.nan)
        self._environment.behaviour(self.state, out)
        return {"behaviour": out}

    def _observation(self) -> Array:
        out = np.full(self._environment.observation_space.shape, np.nan)
        self._environment.observe(self.state, out)
        return out.astype(self.observation_space.dtype)

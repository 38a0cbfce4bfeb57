"""The contract for environments whose whole episodes run inside a kernel."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from neatgpu.errors import UsageError, describe, real_number, whole_number
from neatgpu.kernels.layout import Array
from neatgpu.policy.masks import MASK_KEY
from neatgpu.policy.policy import Policy
from neatgpu.policy.spaces import Space, flat_size
from neatgpu.tasks.two_players import PLAYER_KEY, REWARDS_KEY, AgainstOpponent

_MOST_TABLE_NUMBERS = 2**16
_STEPS_PER_SECOND, _MOVES_PER_SECOND = 30, 2  # when a game is shown


@dataclass(frozen=True, kw_only=True, eq=False)
class CompiledEnvironment:
    """An environment written as plain functions of a state vector, whose whole episodes run in compiled code.

    `reset`, `render` and `success` are ordinary Python. The other functions are compiled for the CPU and the GPU, so
    they must keep to the Python that compiles. After its own arguments, a compiled function or `render` may take
    `table`, `parameters` or both, under those names.

    Attributes:
        name: What runs and reports call it.
        observation_space: A `Box` of one dimension.
        action_space: A `Discrete`, or a `Box`, `MultiDiscrete` or `MultiBinary` of one dimension.
        max_steps: The time limit of an episode.
        reset: `reset(rng)` returns the first state, a vector of fixed length. It must draw all of its randomness from
            `rng`, which is a NumPy `Generator`.
        observe: `observe(state, out)` writes every element of the observation into `out`.
        step: `step(state, action)` changes the state in place, and returns `(reward, terminated)`. The action is a
            number for a `Discrete` space, and otherwise a vector.
        threshold: The mean score that counts as solved.
        noise_size: If it is above 0, `step` takes a third argument with this many fresh random numbers, which are the
            same for every genome.
        noise_kind: Whether those are standard `"normal"`, or `"uniform"` from 0 up to 1.
        table_shape: If it is set, `reset` returns `(state, table)`. The table, such as a terrain, has this shape, stays
            constant through its episode, and holds at most 65,536 numbers.
        parameters: A dict of real numbers that `env_args` can change without compiling again. Changing one voids
            `threshold` and `success`.
        render: `render(state)` returns a `uint8` image of (height, width, 3), which `play` shows or films.
        render_fps: The steps that `play` shows in a second. None is 30, and fewer for a game of two.
        score: `score(state, total, steps)` returns the episode's score, in place of `total`, the sum of its rewards.
        behaviour: `behaviour(state, out)` describes the final state in `out`. The mean over a genome's episodes is its
            behaviour, for novelty search and MAP-Elites.
        behaviour_size: How many numbers `behaviour` writes.
        action_mask: `action_mask(state, out)` writes 1 for each legal option and 0 for each other, and a network then
            chooses only among the legal ones. It needs a `Discrete` or `MultiDiscrete` action space.
        player: `player(state)` returns 0 or 1 for whose move it is, which makes this a game of two. `observe` then
            describes the state for the mover, and the reward of `step` goes to the mover at the other's cost. A game
            takes no `score`.
        success: `success(policy)` is a test that a champion must pass as well.
        stands_in_for: For a compiled copy of the Gymnasium environment whose id is `name`, the entry point that it
            reproduces.
    """

    name: str
    observation_space: spaces.Box
    action_space: Space
    max_steps: int
    reset: Callable[[np.random.Generator], ArrayLike | tuple[ArrayLike, ArrayLike]]
    observe: Callable[..., None]
    step: Callable[..., tuple[float, bool]]
    threshold: float | None = None
    noise_size: int = 0
    noise_kind: Literal["normal", "uniform"] = "normal"
    table_shape: tuple[int, ...] | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    render: Callable[..., ArrayLike] | None = None
    render_fps: int | None = None
    score: Callable[..., float] | None = None
    behaviour: Callable[..., None] | None = None
    behaviour_size: int = 0
    action_mask: Callable[..., None] | None = None
    player: Callable[..., int] | None = None
    success: Callable[[Policy], bool] | None = None
    stands_in_for: str | None = None
    is_robot: ClassVar[bool] = False  # of rigid bodies: in float32 on both devices, and too slow to rehearse
    is_constant: ClassVar[bool] = False  # nothing that its functions read can change, so one translation will do

    def __post_init__(self) -> None:
        if not isinstance(self.observation_space, spaces.Box) or len(self.observation_space.shape) != 1:
            raise UsageError(f"observation_space must be a Box of one dimension, got {self.observation_space}")
        if isinstance(self.action_space, spaces.Dict | spaces.Tuple) or len(self.action_space.shape or ()) > 1:
            raise UsageError(f"action_space must be Discrete, or a space of one dimension, got {self.action_space}")
        flat_size(self.action_space, "action")
        whole_number("max_steps", self.max_steps, low=1, high=2**31 - 1)
        whole_number("noise_size", self.noise_size)
        if self.render_fps is not None:
            whole_number("render_fps", self.render_fps, low=1)
        if self.threshold is not None:
            real_number("threshold", self.threshold)
        if (self.behaviour is None) != (whole_number("behaviour_size", self.behaviour_size) == 0):
            raise UsageError("behaviour and behaviour_size must be given together")
        if self.noise_kind not in ("normal", "uniform"):
            raise UsageError(f"noise_kind must be 'normal' or 'uniform', got {describe(self.noise_kind)}")
        _require_table_shape(self.table_shape)
        object.__setattr__(self, "parameters", _checked_parameters(self.parameters))
        _require_function(self, "observe", ["state", "out"])
        _require_function(self, "step", ["state", "action", "noise"][: 2 + bool(self.noise_size)])
        optional = {"score": ["state", "total", "steps"], "behaviour": ["state", "out"], "render": ["state"]}
        for name, arguments in (optional | {"action_mask": ["state", "out"], "player": ["state"]}).items():
            if getattr(self, name) is not None:
                _require_function(self, name, arguments)
        if self.action_mask is not None and not isinstance(self.action_space, spaces.Discrete | spaces.MultiDiscrete):
            raise UsageError(f"action_mask needs a Discrete or MultiDiscrete action_space, got {self.action_space}")
        if self.player is not None and self.score is not None:
            raise UsageError("a game of two takes no score function; step pays the mover, at the other's cost")

    def to_gymnasium(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """The same functions, uncompiled, behind Gymnasium's interface. Its rewards add up to the score.

        `render_mode` is None, `"rgb_array"` or `"human"`. In a game of two, the other player moves at random.
        """
        if render_mode not in (None, "rgb_array", "human") or (render_mode and self.render is None):
            modes = "None, as it has no render function" if self.render is None else "None, 'rgb_array' or 'human'"
            raise UsageError(
                f"{self.name} cannot be drawn so: render_mode must be {modes}, got {describe(render_mode)}"
            )
        env: gym.Env[Any, Any] = _PlainEnvironment(self, render_mode and "rgb_array")
        env = gym.wrappers.TimeLimit(env, self.max_steps)
        if self.player is not None:
            env = AgainstOpponent(env)
        return gym.wrappers.HumanRendering(env) if render_mode == "human" else env


def _require_table_shape(shape: object) -> None:
    if shape is None:
        return
    if not isinstance(shape, tuple) or not shape:
        raise UsageError(f"table_shape must be a tuple of sizes, such as (200,), got {describe(shape)}")
    if math.prod(whole_number("a size in table_shape", size, low=1) for size in shape) > _MOST_TABLE_NUMBERS:
        raise UsageError(f"an episode's table holds at most {_MOST_TABLE_NUMBERS:,} numbers, got the shape {shape}")


def _checked_parameters(parameters: object) -> dict[str, float]:
    if not isinstance(parameters, Mapping) or not all(isinstance(name, str) for name in parameters):
        raise UsageError(f"parameters must be a dict from names to numbers, got {describe(parameters)}")
    return {name: real_number(f"the parameter {name}", value) for name, value in parameters.items()}


def with_parameters(environment: CompiledEnvironment, changes: Mapping[str, Any]) -> CompiledEnvironment:
    if unknown := sorted(changes.keys() - environment.parameters.keys()):
        known = ", ".join(environment.parameters)
        raise UsageError(f"{environment.name} has no parameter {describe(unknown[0])}; there are {known}")
    return dataclasses.replace(environment, parameters={**environment.parameters, **changes})


def extras_of(environment: CompiledEnvironment, function: Callable[..., Any]) -> list[str]:
    """Which of `table` and `parameters` a function takes, of those that the environment has, in its order."""
    offered = {"table": environment.table_shape, "parameters": environment.parameters}
    return [name for name in function.__code__.co_varnames[1 : function.__code__.co_argcount] if offered.get(name)]


def _require_function(environment: CompiledEnvironment, name: str, arguments: list[str]) -> None:
    function = getattr(environment, name)
    if inspect.isfunction(function):
        code = function.__code__
        further = list(code.co_varnames[len(arguments) : code.co_argcount])
        if code.co_argcount >= len(arguments) and further == extras_of(environment, function):
            return
    rule = f"({', '.join(arguments)}), then of `table` or `parameters` if the environment has them"
    raise UsageError(f"{name} must be a plain function of {rule}, got {describe(function)}")


def start_of(environment: CompiledEnvironment, rng: np.random.Generator) -> tuple[Array, Array]:
    """An episode's first state, and its table, which is empty if the environment has none."""
    returned: Any = environment.reset(rng)
    shape = environment.table_shape
    try:
        state, table = (np.array(each, np.float64) for each in (returned if shape else (returned, ())))
    except (TypeError, ValueError):
        state = table = np.zeros(0)
    if state.ndim != 1 or not state.size or table.shape != (shape or (0,)):
        wanted = (
            f"(state, table): a vector, and an array of shape {shape}" if shape else "the state as a vector of numbers"
        )
        raise UsageError(f"reset must return {wanted}, got {describe(returned)}")
    return state, table


def draw_noise(environment: CompiledEnvironment, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    if environment.noise_kind == "uniform":
        return rng.random(shape, np.float32).astype(np.float64)  # so that no kernel rounds one up to 1
    return rng.standard_normal(shape)


def _looks_swapped(reward: object, terminated: object) -> bool:
    return isinstance(reward, bool | np.bool_) and isinstance(terminated, float) and terminated not in (0, 1)


class _PlainEnvironment(gym.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, environment: CompiledEnvironment, render_mode: str | None) -> None:
        self.observation_space, self.action_space = environment.observation_space, environment.action_space
        self._environment, self.render_mode = environment, render_mode
        usual = _STEPS_PER_SECOND if environment.player is None else _MOVES_PER_SECOND
        self.metadata = self.metadata | {"render_fps": environment.render_fps or usual}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, table = start_of(self._environment, self.np_random)
        self._extras = {"table": table, "parameters": self._environment.parameters}
        self._total, self._steps = 0.0, 0
        return self._observation(), self._turn()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        environment = self._environment
        chosen = int(action) if isinstance(self.action_space, spaces.Discrete) else np.array(action, np.float64)
        noise = [draw_noise(environment, self.np_random, (environment.noise_size,))] if environment.noise_size else []
        mover = self._player()
        returned = self.call(environment.step, chosen, *noise)
        if not isinstance(returned, tuple) or len(returned) != 2 or _looks_swapped(*returned):
            raise UsageError(f"step must return (reward, terminated), got {describe(returned)}")
        reward, terminated = float(returned[0]), bool(returned[1])
        self._total, self._steps = self._total + reward, self._steps + 1
        if environment.score is not None and (terminated or self._steps == environment.max_steps):
            reward += float(self.call(environment.score, self._total, self._steps)) - self._total
        info = self._info() | self._turn()
        if mover is not None:
            info[REWARDS_KEY] = (-reward, reward) if mover else (reward, -reward)
        return self._observation(), reward, terminated, False, info

    def render(self) -> Any:
        if self._environment.render is None or self.render_mode is None:
            return None
        image = np.asarray(self.call(self._environment.render))
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise UsageError(
                f"render must return uint8 of shape (height, width, 3), got {image.dtype} of {image.shape}"
            )
        return image

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of the environment's functions on the present state."""
        extras = [self._extras[name] for name in extras_of(self._environment, function)]
        return function(self.state, *arguments, *extras)

    def _info(self) -> dict[str, Any]:
        if self._environment.behaviour is None:
            return {}
        out = np.full(self._environment.behaviour_size, np.nan)
        self.call(self._environment.behaviour, out)
        return {"behaviour": out}

    def _turn(self) -> dict[str, Any]:
        """Who moves next and what is legal, as far as the environment has such things."""
        turn = {PLAYER_KEY: self._player(), MASK_KEY: self._mask()}
        return {key: value for key, value in turn.items() if value is not None}

    def _player(self) -> int | None:
        if self._environment.player is None:
            return None
        player = self.call(self._environment.player)
        if np.ndim(player) or player not in (0, 1):
            raise UsageError(f"player must return 0 or 1, got {describe(player)}")
        return int(player)

    def _mask(self) -> Any:
        """The mask in the form that the action space's `sample` takes."""
        space = self.action_space
        if self._environment.action_mask is None:
            return None
        out = np.full(flat_size(space, "action"), np.nan)
        self.call(self._environment.action_mask, out)
        if np.isnan(out).any():
            raise UsageError(f"action_mask left out[{np.isnan(out).argmax()}] unwritten or NaN")
        mask = (out != 0).astype(np.int8)
        return tuple(np.split(mask, space.nvec.cumsum()[:-1])) if isinstance(space, spaces.MultiDiscrete) else mask

    def _observation(self) -> Array:
        out = np.full(self._environment.observation_space.shape, np.nan)
        self.call(self._environment.observe, out)
        return out.astype(self.observation_space.dtype)

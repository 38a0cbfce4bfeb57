"""Brax's MuJoCo robots, simulated by MJX, as Gymnasium vector environments. They run on JAX's default device."""

import functools
import os
import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from gymnasium.vector.utils import batch_space

from .mjx_solver import COMPILER_OPTIONS, fit_for_a_graph

# isort: split
from brax import envs  # after MJX, which the line above imports quietly

# Else JAX takes three quarters of the GPU, which CuPy and other workers need too.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_STARTS_AT_ONCE = 32  # whatever the number of lanes, so that the reset is compiled once
_FRAME = {"height": 240, "width": 320}
# Of the hundred arrays of MJX's state, a step reads only these, and some that never change.
_LASTING = ("qpos", "qvel", "act", "qacc_warmstart", "q", "qd", "x")


class _Moment(NamedTuple):
    physics: dict[str, Any]
    observation: Any
    reward: Any
    terminated: Any


class _Lanes(NamedTuple):
    physics: dict[str, Any]
    steps: Any
    ended: Any


class _Rules(NamedTuple):
    starts: _Moment
    max_steps: Any
    idle_after_episode: Any


def _moment_of(state: Any) -> _Moment:
    physics = {name: getattr(state.pipeline_state, name) for name in _LASTING}
    return _Moment(physics, state.obs, state.reward, state.done > 0)


class _Robot:
    """The compiled functions, which environments of every size share."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Brax System")  # about its own physics, which we do not use
            self.env = envs.get_environment(name, backend="mjx", **arguments)
        self._whole_start = jax.jit(lambda key: self.env.reset(jax.random.wrap_key_data(key)))
        self._starts = jax.jit(jax.vmap(lambda key: _moment_of(self._whole_start(key))))
        self._advance = jax.vmap(jax.jit(self._after))  # traced once, for all sizes
        self.step = jax.jit(self._step, compiler_options=COMPILER_OPTIONS)

    def starts(self, seeds: list[int]) -> _Moment:
        """The first state of each seed's episode, on the host."""
        distinct, rows = np.unique(np.array(seeds, np.uint64), return_inverse=True)
        keys = np.resize(distinct, len(distinct) + -len(distinct) % _STARTS_AT_ONCE).view(np.uint32)
        parts = [self._starts(part) for part in keys.reshape(-1, _STARTS_AT_ONCE, 2)]
        starts: _Moment = jax.tree.map(lambda *each: np.concatenate(each)[rows], *parts)
        return starts

    def _after(self, physics: dict[str, Any], action: Any) -> _Moment:
        blank = self._whole_start(np.zeros(2, np.uint32))  # the compiler drops what is not read
        state = blank.replace(pipeline_state=blank.pipeline_state.replace(**physics))
        with fit_for_a_graph():
            return _moment_of(self.env.step(state, action))

    def _step(self, lanes: _Lanes, rules: _Rules, actions: Any) -> tuple[_Lanes, tuple[Any, ...]]:
        # The solver takes as many rounds as its hardest lane, and a robot at its start without torque is easy.
        stepped = self._advance(lanes.physics, jnp.where(lanes.ended[:, None], 0.0, actions))
        now = jax.tree.map(functools.partial(jax.vmap(jnp.where), lanes.ended), rules.starts, stepped)
        steps = jnp.where(lanes.ended, 0, lanes.steps + 1)
        truncated = steps >= rules.max_steps
        ended = now.terminated | truncated | (lanes.ended & rules.idle_after_episode)
        return _Lanes(now.physics, steps, ended), (now.observation, now.reward, now.terminated, truncated)


_robots: dict[str, _Robot] = {}


class MJXVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """A batch of Brax robots in MJX, as a Gymnasium vector environment.

    A lane's later episodes begin as its first did. Further `arguments` go to Brax's environment.
    """

    idle_after_episode = True

    def __init__(
        self, num_envs: int, robot: str, max_episode_steps: int = 1000, render_mode: str | None = None, **arguments: Any
    ) -> None:
        key = repr((robot, sorted(arguments.items())))
        self._robot = _robots[key] = _robots.get(key) or _Robot(robot, arguments)
        self.num_envs, self.render_mode = num_envs, render_mode
        self._max_steps = np.iinfo(np.int32).max if max_episode_steps == -1 else max_episode_steps
        self.metadata = {
            "autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP,
            "seed_per_lane": True,
            "render_modes": ["rgb_array"],
            "render_fps": round(1 / float(self._robot.env.dt)),
        }
        observation = self.reset(seed=[0] * num_envs)[0]
        self.single_observation_space = gym.spaces.Box(-np.inf, np.inf, observation.shape[1:], np.float32)
        self.single_action_space = gym.spaces.Box(-1.0, 1.0, (self._robot.env.action_size,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not isinstance(seed, list):
            super().reset(seed=seed)
            seed = self.np_random.integers(2**63, size=self.num_envs).tolist()
        starts = self._robot.starts(seed)
        lanes = _Lanes(starts.physics, np.zeros(self.num_envs, np.int32), np.zeros(self.num_envs, bool))
        rules = _Rules(starts, np.int32(self._max_steps), np.bool_((options or {}).get("idle_after_episode")))
        # Pinned to the device, as a step's results are; else JAX would compile the first step apart.
        self._lanes, self._rules = jax.device_put((lanes, rules), jnp.zeros(()).device)
        return self._rules.starts.observation, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self._lanes, results = self._robot.step(self._lanes, self._rules, actions)
        observations, rewards, terminated, truncated = results
        return observations, rewards, terminated, truncated, {}

    def render(self) -> tuple[Any, ...]:
        model = self._robot.env.sys.mj_model
        data, frames = mujoco.MjData(model), []
        for position in np.asarray(self._lanes.physics["qpos"]):
            data.qpos = position
            mujoco.mj_forward(model, data)
            self._renderer.update_scene(data, camera="track")
            frames.append(self._renderer.render())
        return tuple(frames)

    def close_extras(self, **arguments: Any) -> None:
        if "_renderer" in vars(self):
            vars(self).pop("_renderer").close()

    @functools.cached_property
    def _renderer(self) -> Any:
        return mujoco.Renderer(self._robot.env.sys.mj_model, **_FRAME)

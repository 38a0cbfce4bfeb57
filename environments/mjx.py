"""Brax's MuJoCo robots, simulated by MJX, as Gymnasium vector environments. They run on JAX's default device."""

import contextlib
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

with contextlib.redirect_stdout(None):  # MJX reports that a back end which we do not use is missing
    from brax import envs

# Else JAX takes three quarters of the GPU, which CuPy and other workers need too.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_STARTS_AT_ONCE = 32  # whatever the number of lanes, so that the reset is compiled once
_FRAME = {"height": 240, "width": 320}


class _Lanes(NamedTuple):
    state: list[Any]  # the leaves of Brax's state; a flat list is quicker to pass
    steps: Any
    ended: Any


class _Robot:
    """The compiled functions, which environments of every size share."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Brax System")  # about its own physics, which we do not use
            self.env = envs.get_environment(name, backend="mjx", **arguments)
        self._reset = jax.jit(jax.vmap(lambda key: self.env.reset(jax.random.wrap_key_data(key))))
        self._take = jax.jit(lambda leaves, rows: [leaf[rows] for leaf in leaves])
        self._advance = jax.vmap(jax.jit(self.env.step))  # traced once, for all sizes
        self.step = jax.jit(self._step, donate_argnums=0)
        self._structure = jax.tree.structure(self._reset(np.zeros((_STARTS_AT_ONCE, 2), np.uint32)))

    def starts(self, seeds: list[int]) -> list[Any]:
        distinct, rows = np.unique(np.array(seeds, np.uint64), return_inverse=True)
        keys = np.resize(distinct, len(distinct) + -len(distinct) % _STARTS_AT_ONCE).view(np.uint32)
        parts = [jax.tree.leaves(self._reset(part)) for part in keys.reshape(-1, _STARTS_AT_ONCE, 2)]
        leaves = parts[0] if len(parts) == 1 else [np.concatenate(each) for each in zip(*parts, strict=True)]
        taken: list[Any] = self._take(leaves, rows)
        return taken

    def state_of(self, leaves: list[Any]) -> Any:
        return jax.tree.unflatten(self._structure, leaves)

    def _step(self, lanes: _Lanes, starts: list[Any], actions: Any, limit: Any) -> tuple[_Lanes, tuple[Any, ...]]:
        stepped = jax.tree.leaves(self._advance(self.state_of(lanes.state), actions))
        leaves = [jax.vmap(jnp.where)(lanes.ended, *pair) for pair in zip(starts, stepped, strict=True)]
        state, steps = self.state_of(leaves), jnp.where(lanes.ended, 0, lanes.steps + 1)
        terminated, truncated = state.done > 0, steps >= limit
        return _Lanes(leaves, steps, terminated | truncated), (state.obs, state.reward, terminated, truncated)


_robots: dict[str, _Robot] = {}


class MJXVectorEnv(gym.vector.VectorEnv[Any, Any, Any]):
    """A lane's later episodes begin as its first did. Further `arguments` go to Brax's environment."""

    def __init__(
        self, num_envs: int, robot: str, max_episode_steps: int = 1000, render_mode: str | None = None, **arguments: Any
    ) -> None:
        key = repr((robot, sorted(arguments.items())))
        self._robot = _robots[key] = _robots.get(key) or _Robot(robot, arguments)
        self.num_envs, self.render_mode, self._max_steps = num_envs, render_mode, max_episode_steps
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
        starts, state = self._robot.starts(seed), self._robot.starts(seed)  # the step overwrites the second
        lanes = _Lanes(state, np.zeros(self.num_envs, np.int32), np.zeros(self.num_envs, bool))
        # Pinned to the device, as a step's results are; else JAX would compile the first step apart.
        self._starts, self._lanes, self._limit = jax.device_put(
            (starts, lanes, np.int32(self._max_steps)), state[0].device
        )
        return self._robot.state_of(self._starts).obs, {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self._lanes, results = self._robot.step(self._lanes, self._starts, actions, self._limit)
        observations, rewards, terminated, truncated = results
        return observations, rewards, terminated, truncated, {}

    def render(self) -> tuple[Any, ...]:
        model = self._robot.env.sys.mj_model
        data, frames = mujoco.MjData(model), []
        for position in np.asarray(self._robot.state_of(self._lanes.state).pipeline_state.q):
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

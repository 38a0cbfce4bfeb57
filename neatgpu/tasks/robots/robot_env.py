"""A user's robot in real MuJoCo. It judges the twin, stands in where there is none, and is what `play` shows."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from gymnasium import spaces
from gymnasium.envs.mujoco import MujocoEnv

from neatgpu.errors import UsageError, describe, nearest
from neatgpu.physics.integration import has_blown_up
from neatgpu.physics.model import Array
from neatgpu.physics.parsing import name_of
from neatgpu.tasks.checking import naming_the_line
from neatgpu.tasks.robots.twin import Rules

_SECONDS_PER_ACTION = 0.02
_FIELDS = ("qpos", "qvel", "xpos", "xmat", "site_xpos", "cfrc_ext", "qfrc_constraint")
_RESTARTS = [getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}") for name in ("QPOS", "QVEL", "QACC")]


class Goal(NamedTuple):
    """The user's functions. None stands for the default."""

    reward: Callable[[Any, Any], float] | None
    terminated: Callable[[Any], bool] | None
    observation: Callable[[Any], Any] | None


class MujocoReadings:
    """MuJoCo's numbers under the names of `physics.readings.Readings`."""

    def __init__(self, mj: Any, data: Any, earlier: "MujocoReadings | None", seconds: float) -> None:
        self._mj, self._arrays = mj, {name: getattr(data, name).copy() for name in _FIELDS}
        for name in ("qpos", "xpos"):
            self._arrays[f"{name}_rate"] = (self._arrays[name] - (earlier or self)._arrays[name]) / seconds

    def __getattr__(self, name: str) -> Array:
        """A fresh copy, as in the twin, so that one function's edits cannot reach another."""
        if name.startswith("_") or name not in self._arrays:
            raise AttributeError(f"data has no {name}; it has {', '.join(_FIELDS)}, qpos_rate and xpos_rate")
        return self._arrays[name].copy()

    def body_id(self, name: str) -> int:
        return int(self._mj.body(name).id)

    def site_id(self, name: str) -> int:
        return int(self._mj.site(name).id)


class RobotEnv(MujocoEnv):
    named_feet: tuple[int, ...] | None = None

    def __init__(self, file: str, goal: Goal, frame_skip: int | None, noise: float, render_mode: str | None) -> None:
        self.metadata = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]}
        _open(self, file, render_mode)
        self.frame_skip = frame_skip or max(1, round(_SECONDS_PER_ACTION / self.model.opt.timestep))
        self.metadata["render_fps"] = max(1, round(1 / self.dt))
        self._root, self._noise = int(self.model.dof_bodyid[0]), noise
        self.rules = _rules_of(goal, self.model, self._root)
        low, high = np.where(self.model.actuator_ctrllimited[:, None], self.model.actuator_ctrlrange, [-1, 1]).T
        self.action_space = spaces.Box(low.astype(np.float32), high.astype(np.float32))
        self.observation_space = spaces.Box(-np.inf, np.inf, self.reset_model().shape, np.float64)

    def name_feet(self, names: Sequence[str]) -> None:
        moving = {self.model.body(b).name: b for b in range(self.model.nbody) if self.model.body_weldid[b]}
        moving.pop("", None)
        for name in (name for name in names if name not in moving):
            advice = f"the nearest is {nearest(name, moving)}" if moving else "none has a name"
            raise UsageError(f"feet names {describe(name)}, but no moving body is called so; {advice}")
        self.named_feet = tuple(moving[name] for name in names)

    def reset_model(self) -> Array:
        """Start near the model's first keyframe, if it has one."""
        mj, noise = self.model, self.np_random.uniform(-self._noise, self._noise, (2, self.model.nv))
        qpos, qvel = (mj.key_qpos[0].copy(), mj.key_qvel[0]) if mj.nkey else (mj.qpos0.copy(), 0.0)
        mujoco.mj_integratePos(mj, qpos, noise[0], 1.0)
        self.data.qpos[:], self.data.qvel[:] = qpos, qvel + noise[1]
        mujoco.mj_forward(mj, self.data)
        mujoco.mj_rnePostConstraint(mj, self.data)
        self._readings = MujocoReadings(mj, self.data, None, self.dt)
        self._observation = self._outcome(np.zeros(mj.nu))[0]
        return self._observation

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        self.do_simulation(action, self.frame_skip)
        restarted = any(self.data.warning[each].number for each in _RESTARTS)  # MuJoCo does that to a broken world
        if restarted or has_blown_up(self.data.qvel, self.model.opt.timestep):
            return self._observation, math.nan, True, False, {}
        self._readings = MujocoReadings(self.model, self.data, self._readings, self.dt)
        self._observation, reward, terminated = self._outcome(np.array(action, np.float64))
        if self.render_mode == "human":
            self.render()
        return self._observation, reward, terminated, False, {}

    def render(self) -> Any:
        renderer: Any = self.mujoco_renderer
        if renderer.viewer is None:
            super().render()  # type: ignore[no-untyped-call]
        renderer.viewer.cam.lookat[:] = self.data.subtree_com[self._root]
        return super().render()  # type: ignore[no-untyped-call]

    def _outcome(self, action: Array) -> tuple[Array, float, bool]:
        with naming_the_line():
            observation, reward, terminated = self.rules(self._readings, action)
        if observation.ndim != 1 or not observation.size or observation.dtype.kind not in "biuf":
            raise UsageError(f"observation must return a vector of numbers, got {describe(observation)}")
        for name, value in (("reward", reward), ("terminated", terminated)):
            if not isinstance(value, int | float | np.number | np.bool_):
                raise UsageError(f"{name} must return one value, got {describe(value)}")
        return observation.astype(np.float64), float(reward), bool(terminated)


def _open(env: RobotEnv, file: str, render_mode: str | None) -> None:
    if not os.path.isfile(file):
        raise UsageError(f"there is no file {file}")
    try:
        MujocoEnv.__init__(env, file, 1, None, render_mode)
    except ValueError as error:
        raise UsageError(f"MuJoCo cannot read {file}: {' '.join(str(error).split())}") from None
    if not env.model.nu or not env.model.nv:
        raise UsageError(f"{file} has no actuator on a joint, so a network has nothing to move")


def _rules_of(goal: Goal, mj: Any, root: int) -> Rules:
    posture = _posture_coordinates(mj)

    def forward_speed(data: Any, action: Array) -> Any:
        return data.xpos_rate[root, 0]

    def joints(data: Any) -> Array:
        return np.concatenate([data.qpos[posture], data.qvel])

    reward: Callable[..., float] = goal.reward or forward_speed
    observation, terminated = goal.observation or joints, goal.terminated

    def rules(data: Any, action: Array) -> tuple[Array, float, bool]:
        return np.array(observation(data)), reward(data, action), False if terminated is None else terminated(data)

    return rules


def _posture_coordinates(mj: Any) -> Array:
    """All of qpos but the unbounded horizontal places of the roots, which only grow as a robot runs."""
    data, kept = mujoco.MjData(mj), np.ones(mj.nq, bool)
    mujoco.mj_kinematics(mj, data)
    for j, first in enumerate(mj.jnt_qposadr):
        kind, is_root = name_of(mujoco.mjtJoint, mj.jnt_type[j]), not mj.body_weldid[mj.body_parentid[mj.jnt_bodyid[j]]]
        if kind == "free":
            kept[first : first + 2] = False
        elif kind == "slide" and is_root and not mj.jnt_limited[j] and abs(data.xaxis[j, 2]) < 1e-9:
            kept[first] = False
    return np.flatnonzero(kept)

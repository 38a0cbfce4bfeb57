"""A robot's gait in real MuJoCo: each foot's share of an episode's steps on the ground. This needs no MuJoCo."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from neatgpu.tasks.gym_episode import Env


def feet_of(env: Any) -> tuple[int, ...]:
    """The bodies that an unwrapped environment stands on. Only one with a MuJoCo model has any."""
    mujoco, mj = sys.modules.get("mujoco"), getattr(env, "model", None)
    if (
        mujoco is None
        or not isinstance(mj, mujoco.MjModel)
        or not isinstance(getattr(env, "data", None), mujoco.MjData)
    ):
        return ()
    named: tuple[int, ...] | None = getattr(env, "named_feet", None)
    return _likely_feet(mj) if named is None else named


def _likely_feet(mj: Any) -> tuple[int, ...]:
    """The ends of the limbs that can touch the ground, or only those that are called a foot, if any are."""
    is_ground = mj.body_weldid[mj.geom_bodyid] == 0
    sends, takes = (np.bitwise_or.reduce(mask[is_ground]) for mask in (mj.geom_contype, mj.geom_conaffinity))
    can_touch = (mj.geom_contype & takes | mj.geom_conaffinity & sends) != 0
    can_touch[mj.pair_geom1[is_ground[mj.pair_geom2]]] = can_touch[mj.pair_geom2[is_ground[mj.pair_geom1]]] = True
    leaves = np.setdiff1d(mj.geom_bodyid[can_touch & ~is_ground], mj.body_parentid).tolist()
    ends = [body for body in leaves if mj.body_parentid[body]]  # a child of the world itself is a loose object
    return tuple([body for body in ends if "foot" in mj.body(body).name.lower()] or ends)


def with_gaits(factory: Callable[[], Env]) -> Env:
    """A new environment, whose behaviour is its gait if it has feet."""
    env = factory()
    feet = feet_of(env.unwrapped)
    return _Gait(env, feet) if feet else env


class _Gait(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, feet: tuple[int, ...]) -> None:
        super().__init__(env)
        self._feet = list(feet)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._steps, self._on_ground = 0, np.zeros(len(self._feet))
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps, self._on_ground = self._steps + 1, self._on_ground + self._touching()[self._feet]
        return observation, reward, terminated, truncated, {"behaviour": self._on_ground / self._steps} | info

    def _touching(self) -> Any:
        """For each body, whether it has an active contact with something that is fixed to the world."""
        bare: Any = self.env.unwrapped
        mj, contacts = bare.model, bare.data.contact
        bodies = mj.geom_bodyid[contacts.geom[contacts.dist < contacts.includemargin]]
        touching = np.zeros(mj.nbody, bool)
        touching[bodies[mj.body_weldid[bodies[:, ::-1]] == 0]] = True
        return touching

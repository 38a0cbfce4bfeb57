"""The observations, rewards and endings of Gymnasium's v5 robots.

Each function takes the arguments that the environment was made with, and its `mjModel`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from neatgpu.physics.model import Array
from neatgpu.physics.readings import Readings
from neatgpu.tasks.robots.twin import Rules

Outcome = tuple[Array, float, bool]


def inverted_pendulum(given: Any, mj: Any) -> Rules:
    def rules(data: Readings, action: Array) -> Outcome:
        fallen = abs(data.qpos[1]) > 0.2
        return np.concatenate([data.qpos, data.qvel]), float(not fallen), fallen

    return rules


def inverted_double_pendulum(given: Any, mj: Any) -> Rules:
    def rules(data: Readings, action: Array) -> Outcome:
        (x, _, height), qpos, qvel = data.site_xpos[0], data.qpos, data.qvel
        cost = 0.01 * x**2 + (height - 2) ** 2 + 1e-3 * qvel[1] ** 2 + 5e-3 * qvel[2] ** 2
        felt = np.clip(np.concatenate([qvel, data.qfrc_constraint[:1]]), -10, 10)
        observation = np.concatenate([qpos[:1], np.sin(qpos[1:]), np.cos(qpos[1:]), felt])
        return observation, given.healthy_reward * (height > 1) - cost, height <= 1

    return rules


def reacher(given: Any, mj: Any) -> Rules:
    def rules(data: Readings, action: Array) -> Outcome:
        xpos, angles = data.xpos, data.qpos[:2]
        miss = xpos[data.body_id("fingertip")] - xpos[data.body_id("target")]
        cost = given.reward_dist_weight * np.linalg.norm(miss) + given.reward_control_weight * (action @ action)
        return np.concatenate([np.cos(angles), np.sin(angles), data.qpos[2:], data.qvel[:2], miss[:2]]), -cost, False

    return rules


def _progress(given: Any, speed: float, action: Array) -> Any:
    return given.forward_reward_weight * speed - given.ctrl_cost_weight * (action @ action)


def _posture(given: Any, data: Readings, horizontal: int) -> Array:
    return data.qpos[horizontal if given.exclude_current_positions_from_observation else 0 :]


def _never_falling(horizontal: int) -> Callable[[Any, Any], Rules]:
    def make(given: Any, mj: Any) -> Rules:
        def rules(data: Readings, action: Array) -> Outcome:
            observation = np.concatenate([_posture(given, data, horizontal), data.qvel])
            return observation, _progress(given, data.qpos_rate[0], action), False

        return rules

    return make


def _inside(values: Array, bounds: Any) -> Any:
    return np.all((bounds[0] < values) & (values < bounds[1]))


def _upright(given: Any, mj: Any) -> Rules:
    """The hopper and the walker. Only the hopper has a range for its whole state."""
    state_range = getattr(given, "healthy_state_range", None)

    def rules(data: Readings, action: Array) -> Outcome:
        qpos, qvel = data.qpos, data.qvel
        healthy = _inside(qpos[1], given.healthy_z_range) and _inside(qpos[2], given.healthy_angle_range)
        if state_range is not None:
            healthy = healthy and _inside(np.concatenate([qpos[2:], qvel]), state_range)
        reward = _progress(given, data.qpos_rate[0], action) + given.healthy_reward * healthy
        observation = np.concatenate([_posture(given, data, 1), np.clip(qvel, -10, 10)])
        return observation, reward, given.terminate_when_unhealthy and not healthy

    return rules


def ant(given: Any, mj: Any) -> Rules:
    main_body, (lowest, highest) = mj.body(given.main_body).id, given.healthy_z_range

    def rules(data: Readings, action: Array) -> Outcome:
        forces, healthy = np.clip(data.cfrc_ext, *given.contact_force_range), lowest <= data.qpos[2] <= highest
        reward = _progress(given, data.xpos_rate[main_body, 0], action) + given.healthy_reward * healthy
        felt = [forces[1:].ravel()] if given.include_cfrc_ext_in_observation else []
        observation = np.concatenate([_posture(given, data, 2), data.qvel, *felt])
        cost = given.contact_cost_weight * np.sum(forces * forces)
        return observation, reward - cost, given.terminate_when_unhealthy and not healthy

    return rules


# By the name of the environment's module in `gymnasium.envs.mujoco`.
RULES: dict[str, Callable[[Any, Any], Rules]] = {
    "inverted_pendulum_v5": inverted_pendulum,
    "inverted_double_pendulum_v5": inverted_double_pendulum,
    "reacher_v5": reacher,
    "swimmer_v5": _never_falling(horizontal=2),
    "half_cheetah_v5": _never_falling(horizontal=1),
    "hopper_v5": _upright,
    "walker2d_v5": _upright,
    "ant_v5": ant,
}

"""A MuJoCo environment's twin: its model in our physics, as a compiled environment."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from neatgpu.physics.footing import on_ground
from neatgpu.physics.integration import World, advanced, has_blown_up
from neatgpu.physics.model import Array, Model
from neatgpu.physics.readings import Readings
from neatgpu.tasks.environment import CompiledEnvironment

# From what a step has led to, and its action, to (observation, reward, terminated). It is compiled.
Rules = Callable[[Any, Array], tuple[Array, float, bool]]


@dataclass(frozen=True, kw_only=True, eq=False)
class RobotTwin(CompiledEnvironment):
    is_robot: ClassVar[bool] = True
    model: Model
    stage_qpos: slice  # the part of the state in which MuJoCo would have found the last step's contacts


def twin_of(env: Any, model: Model, rules: Rules, **fields: Any) -> RobotTwin:
    """The twin of an unwrapped `MujocoEnv`, which also makes its starts.

    Its state is qpos, qvel, the last stage's qpos and acceleration, and the observation.
    """
    nq, nv, frames = env.model.nq, env.model.nv, env.frame_skip
    qpos, qvel, stage_qpos = slice(nq), slice(nq, nq + nv), slice(nq + nv, 2 * nq + nv)
    stage_qacc, seen = slice(2 * nq + nv, 2 * (nq + nv)), slice(2 * (nq + nv), None)

    def reset(rng: np.random.Generator) -> Array:
        env.np_random = rng
        observation, data = env.reset()[0], env.data
        return np.concatenate([data.qpos, data.qvel, data.qpos * (1 - model.carriers), data.qacc, observation])

    def observe(state: Array, out: Array) -> None:
        out[:] = state[seen]

    def step(state: Array, action: Array) -> tuple[float, bool]:
        old, ctrl, carried = state.copy(), action.copy(), state[qpos] * model.carriers
        before = World(old[qpos] - carried, old[qvel], old[stage_qpos], old[qvel], old[stage_qacc])
        after = advanced(model, before, ctrl, frames)
        observation, reward, terminated = rules(Readings(model, before, after, carried, frames * model.timestep), ctrl)
        failed = has_blown_up(after.qvel, model.timestep)
        state[qpos], state[qvel], state[stage_qacc] = carried + after.qpos, after.qvel, after.stage_qacc
        state[stage_qpos] = after.stage_qpos - after.qpos * model.carriers
        state[seen] = np.where(failed, old[seen], observation)
        return math.nan if failed else reward, terminated or failed

    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    return RobotTwin(model=model, stage_qpos=stage_qpos, reset=reset, observe=observe, step=step, **spaces, **fields)


def describing_gaits(twin: RobotTwin, feet: tuple[int, ...]) -> RobotTwin:
    """The twin with each foot's share of the steps on the ground as its behaviour.

    Its state ends with the count of those steps for each foot, and of all steps.
    """
    model, stage_qpos, plain_observe, plain_step = twin.model, twin.stage_qpos, twin.observe, twin.step
    plain, counts = slice(-1 - len(feet)), slice(-1 - len(feet), -1)

    def reset(rng: np.random.Generator) -> Array:
        return np.concatenate([np.asarray(twin.reset(rng)), np.zeros(len(feet) + 1)])

    def observe(state: Array, out: Array) -> None:
        plain_observe(state[plain], out)

    def step(state: Array, action: Array) -> tuple[float, bool]:
        outcome = plain_step(state[plain], action)
        state[counts] += on_ground(model, state[stage_qpos].copy(), feet)
        state[-1] += 1.0
        return outcome

    def behaviour(state: Array, out: Array) -> None:
        out[:] = np.minimum(state[counts] / state[-1], 1.0)  # a robot's division may be off in its last bit

    return replace(twin, reset=reset, observe=observe, step=step, behaviour=behaviour, behaviour_size=len(feet))

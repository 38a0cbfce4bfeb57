"""Advancing time, by Euler's or Runge and Kutta's method."""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.forward import forward
from neatgpu.physics.linear import solve
from neatgpu.physics.model import Array, Model
from neatgpu.physics.spatial import symmetric, turn_rate, turned

# In radians or metres. Integration has lost its meaning long before a time step moves a joint this far.
_MOST_TRAVEL = 10.0


class World(NamedTuple):
    """A state, and the last one whose acceleration was worked out. MuJoCo's derived quantities describe that one."""

    qpos: Array
    qvel: Array
    stage_qpos: Array
    stage_qvel: Array
    stage_qacc: Array


def advanced(model: Model, world: World, ctrl: Array, steps: int) -> World:
    for _ in range(steps):
        world = _euler(model, world, ctrl) if model.integrator == "Euler" else _runge_kutta(model, world, ctrl)
    return world


def has_blown_up(qvel: Array, timestep: float) -> bool:
    return not (np.abs(qvel) < _MOST_TRAVEL / timestep).all()


def _euler(model: Model, world: World, ctrl: Array) -> World:
    """The new velocity moves the position. Damping is implicit, so that strong dampers stay stable."""
    qacc, mass = forward(model, world.qpos, world.qvel, ctrl, world.stage_qacc)
    damped = qacc
    if model.damping.any():
        damped = solve(mass + np.diag(model.timestep * model.damping), symmetric(mass) @ qacc)
    qvel = world.qvel + model.timestep * damped
    return World(_moved(model, world.qpos, model.timestep * qvel), qvel, world.qpos, world.qvel, qacc)


def _runge_kutta(model: Model, world: World, ctrl: Array) -> World:
    """The classic four stages, as a loop that the compiler leaves a loop."""
    qpos, qvel, qacc, stage = world.qpos, world.qvel, world.stage_qacc, 0
    travel, mean_rate, mean_qacc = np.zeros(len(qvel)), np.zeros(len(qvel)), np.zeros(len(qvel))
    while True:
        qacc, rate = forward(model, qpos, qvel, ctrl, qacc)[0], _travel_rate(model, travel, qvel)
        share, ahead = 1 / 6 if stage in (0, 3) else 1 / 3, model.timestep * (1.0 if stage == 2 else 0.5)
        mean_rate, mean_qacc = mean_rate + share * rate, mean_qacc + share * qacc
        if stage == 3:
            break
        travel, qvel, stage = ahead * rate, world.qvel + ahead * qacc, stage + 1
        qpos = _moved(model, world.qpos, travel)
    moved = _moved(model, world.qpos, model.timestep * mean_rate)
    return World(moved, world.qvel + model.timestep * mean_qacc, qpos, qvel, qacc)


def _travel_rate(model: Model, travel: Array, qvel: Array) -> Array:
    """How fast the travel since the start of the step grows. For a free body's turn that is not its spin."""
    rate = qvel.copy()
    for joint in model.joints:
        if joint.kind == "free" and model.munthe_kaas:
            spin = np.arange(joint.dof + 3, joint.dof + 6)
            rate[spin] = turn_rate(travel[spin], qvel[spin])
    return rate


def _moved(model: Model, qpos: Array, travel: Array) -> Array:
    moved = qpos.copy()
    for joint in model.joints:
        own, step = moved[joint.coordinate :], travel[joint.dof :]
        if joint.kind == "free":
            own[:3], own[3:7] = own[:3] + step[:3], turned(own[3:7], step[3:6])
        else:
            own[0] += step[0]
    return moved

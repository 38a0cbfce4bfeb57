"""The acceleration under constraints, by Newton's method.

It minimises a cost that is quadratic for as long as the same edges push. So a full step after which they still do
has reached the minimum exactly.
"""

from typing import NamedTuple

import numpy as np

from neatgpu.physics.constraints import Constraint, Rows
from neatgpu.physics.kinematics import Pose
from neatgpu.physics.linear import solve
from neatgpu.physics.model import Array, Model

_FULL_STEPS, _MOST_STEPS = 4, 40


class Problem(NamedTuple):
    """Without constraints, `mass @ qacc = forces`."""

    mass: Array
    forces: Array
    constraints: list[Constraint]
    pose: Pose
    qvel: Array


def constrained_acceleration(model: Model, problem: Problem, guess: Array) -> Array:
    if not problem.constraints:
        return solve(problem.mass, problem.forces)
    qacc, steps, pushed, was_full, done = guess, 0, 0, False, False
    while not done:
        hessian, forces, pushing = _quadratic_at(model, problem, qacc)
        done = (was_full and pushing == pushed) or steps == _MOST_STEPS
        # Full steps can go round in a circle, which shorter ones leave.
        was_full = steps < _FULL_STEPS or pushing == pushed
        if not done:
            qacc = _toward(qacc, solve(hessian, forces), was_full)
        steps, pushed = steps + 1, pushing
    return qacc


def _toward(qacc: Array, target: Array, all_the_way: bool) -> Array:
    return np.where(all_the_way, target, 0.5 * (qacc + target))


def _quadratic_at(model: Model, problem: Problem, qacc: Array) -> tuple[Array, Array, int]:
    """The linear system of the edges that push at this acceleration, and a hash of which they are."""
    hessian, forces, pushing = problem.mass.copy(), problem.forces.copy(), 0
    for constraint in problem.constraints:
        if constraint.gap < 0.0:
            rows = constraint.rows(model, problem.pose, problem.qvel)
            pushes = rows.shortfalls(qacc) > 0.0
            _add_edges(rows, np.where(pushes, rows.weight, 0.0), hessian, forces)
            for each in pushes:
                pushing = 3 * pushing + int(each)
    return hessian, forces, pushing


def _add_edges(rows: Rows, weights: Array, hessian: Array, forces: Array) -> None:
    weighted = rows.edges.T * weights
    hessian[rows.dofs[:, None], rows.dofs] += rows.jacobian.T @ (weighted @ rows.edges @ rows.jacobian)
    forces[rows.dofs] += weighted @ rows.references @ rows.jacobian

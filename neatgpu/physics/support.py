"""Whether our physics reproduces a MuJoCo model. What it lacks is named, and never approximated."""

import copy
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from neatgpu.physics.integration import World, advanced
from neatgpu.physics.model import Array, Model
from neatgpu.physics.pairing import sample_contacts, sample_states
from neatgpu.physics.parsing import model_of, name_of

# Code grows with these, and so does the time that it takes to compile.
MOST_DOFS, MOST_BODIES, MOST_GEOMS, MOST_PAIRS = 32, 100, 64, 100
_LEAST_ITERATIONS = 10
_TOLERANCE = 1e-3  # of a step's change. MuJoCo's solver stops a little short of the minimum
_SHAPES = ("plane", "sphere", "capsule")
# Either ours follows these flags, or they change no motion.
_KNOWN_FLAGS = {"contact", "gravity", "filterparent", "warmstart", "sensor", "midphase", "autoreset", "island"}
_KNOWN_FLAGS |= {"nativeccd", "multiccd", "energy", "fwdinv", "invdiscrete"}
# Fields of `mjModel` that must be zero. An older MuJoCo lacks some of them.
_FEATURES = {
    "ntendon": "tendons",
    "neq": "equality constraints",
    "nflex": "flexible bodies",
    "nplugin": "plugins",
    "nplastic": "plastic joints",
    "na": "actuators with a state",
    "dof_frictionloss": "dry friction in joints (frictionloss)",
    "body_gravcomp": "gravity compensation",
    "geom_fluid": "the ellipsoid fluid model",
    "actuator_delay": "delayed actuators",
    "actuator_damping": "damping in actuators",
    "actuator_armature": "armature in actuators",
    **dict.fromkeys(["jnt_stiffnesspoly", "dof_dampingpoly", "actuator_dampingpoly"], "nonlinear springs or dampers"),
    **dict.fromkeys(["geom_adhesion", "pair_adhesion"], "adhesion"),
    "geom_surfacevel": "moving surfaces",
}


class UnsupportedModelError(Exception):
    """The message is what the model uses, such as "tendons"."""


def checked_model(mj: Any) -> Model:
    """Our form of an `mjModel`, once it has taken some steps as MuJoCo takes them."""
    for features in (_in_the_mechanism, _in_the_options, _in_the_contacts):
        if found := list(dict.fromkeys(features(mj))):
            raise UnsupportedModelError(" and ".join(found))
    models, starts = [model_of(mj)], sample_states(mj, 3)
    if models[0].integrator == "RK4" and mj.nq > mj.nv:
        models.append(models[0]._replace(munthe_kaas=False))
    model = min(models, key=lambda each: _errors(each, mj, starts[0])[0]) if len(models) > 1 else models[0]
    if not all(max(_errors(model, mj, start)) < _TOLERANCE for start in starts):
        raise UnsupportedModelError("something that makes MuJoCo's step differ from ours")
    return model


def _in_the_mechanism(mj: Any) -> Iterator[str]:
    yield from (feature for field, feature in _FEATURES.items() if np.any(getattr(mj, field, 0)))
    if mj.nv > MOST_DOFS or mj.nbody > MOST_BODIES:
        yield f"more than {MOST_DOFS} degrees of freedom or {MOST_BODIES} bodies"
    kinds = np.array([name_of(mujoco.mjtJoint, kind) for kind in mj.jnt_type])
    if "ball" in kinds:
        yield "ball joints"
    if mj.jnt_stiffness[kinds == "free"].any():
        yield "a spring on a free joint"
    if (mj.jnt_limited & (np.diff(mj.jnt_range)[:, 0] < 2 * mj.jnt_margin)).any():
        yield "a joint whose margins cover its range"
    for u, target in enumerate(mj.actuator_trnid[:, 0]):
        if name_of(mujoco.mjtTrn, mj.actuator_trntype[u]) != "joint" or kinds[target] == "free":
            yield "actuators on other things than hinges and slides"
        gain, bias = name_of(mujoco.mjtGain, mj.actuator_gaintype[u]), name_of(mujoco.mjtBias, mj.actuator_biastype[u])
        if gain != "fixed" or bias not in ("none", "affine"):
            yield "other actuators than motors and servos"


def _in_the_options(mj: Any) -> Iterator[str]:
    options = mj.opt
    if (integrator := name_of(mujoco.mjtIntegrator, options.integrator)) not in ("euler", "rk4"):
        yield f"the {integrator} integrator"
    if (solver := name_of(mujoco.mjtSolver, options.solver)) != "newton":
        yield f"the {solver.upper()} solver"
    if options.iterations < _LEAST_ITERATIONS:
        yield f"fewer than {_LEAST_ITERATIONS} solver iterations"
    if options.noslip_iterations:
        yield "the noslip solver"
    if options.disableactuator:
        yield "disabled groups of actuators"
    for kinds, flags in ((mujoco.mjtDisableBit, options.disableflags), (mujoco.mjtEnableBit, options.enableflags)):
        names = (name_of(kinds, 1 << bit) for bit in range(flags.bit_length()) if flags >> bit & 1)
        yield from (f"the flag {name}" for name in names if name not in _KNOWN_FLAGS)


def _in_the_contacts(mj: Any) -> Iterator[str]:
    colliding = np.flatnonzero(mj.geom_contype | mj.geom_conaffinity)
    if len(colliding) > MOST_GEOMS:
        yield f"more than {MOST_GEOMS} colliding geoms"
        return
    contacts = sample_contacts(mj)
    # These need not hold their own centres, so heaping the geoms may not make them touch.
    hollow = [g for g in colliding if name_of(mujoco.mjtGeom, mj.geom_type[g]) in ("hfield", "sdf")]
    for g in [*hollow, *(g for contact in contacts for g in contact.geom)]:
        if (shape := name_of(mujoco.mjtGeom, mj.geom_type[g])) not in _SHAPES:
            yield f"a colliding {shape}"
    if any(contact.dim > 3 for contact in contacts):
        yield "torsional or rolling friction"
    if any(contact.dim > 1 for contact in contacts) and name_of(mujoco.mjtCone, mj.opt.cone) != "pyramidal":
        yield "elliptic friction cones"
    if len(contacts) > MOST_PAIRS:
        yield f"more than {MOST_PAIRS} pairs of geoms that can collide"


def _errors(model: Model, mj: Any, start: Any) -> tuple[float, float]:
    """How far one time step's positions and velocities are off. That catches features newer than the lists above."""
    ours = advanced(model, World(start.qpos, start.qvel, start.qpos, start.qvel, np.zeros(mj.nv)), start.ctrl, 1)
    theirs = copy.copy(start)
    mujoco.mj_step(mj, theirs)
    return _share(ours.qpos, theirs.qpos, start.qpos), _share(ours.qvel, theirs.qvel, start.qvel)


def _share(ours: Array, theirs: Array, start: Array) -> float:
    return float(np.nan_to_num(np.abs(ours - theirs).max() / (np.abs(theirs - start).max() + 1e-6), nan=np.inf))

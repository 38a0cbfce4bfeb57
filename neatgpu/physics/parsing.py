"""From MuJoCo's `mjModel` to ours. support.py says beforehand whether ours can hold it."""

from typing import Any

import mujoco
import numpy as np

from neatgpu.physics.kinematics import pose_of
from neatgpu.physics.model import Actuator, Array, Body, Geom, Joint, Limit, Model, Pair, Site, Softness
from neatgpu.physics.pairing import sample_contacts, sample_states, stay_parallel
from neatgpu.physics.spatial import TINY, rotation_of

_ROUNDING = 1e-12
_LEAST_IMPEDANCE, _MOST_IMPEDANCE = 1e-4, 0.9999


def model_of(mj: Any) -> Model:
    joints, states = tuple(_joint(mj, j) for j in range(mj.njnt)), sample_states(mj, 3)
    bodies: list[Body] = []
    for b in range(mj.nbody):
        bodies.append(_body(mj, b, joints, bodies[mj.body_parentid[b]].dofs if b else ()))
    weightless = mj.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    model = Model(
        bodies=tuple(bodies),
        joints=joints,
        limits=tuple(_limit(mj, j, joints[j]) for j in range(mj.njnt) if mj.jnt_limited[j]),
        actuators=tuple(_actuator(mj, u, joints) for u in range(mj.nu)),
        pairs=tuple(_pair(mj, contact, states) for contact in sample_contacts(mj)),
        sites=tuple(Site(int(body), _snapped(place)) for body, place in zip(mj.site_bodyid, mj.site_pos, strict=True)),
        armature=mj.dof_armature.copy(),
        damping=mj.dof_damping.copy(),
        gravity=np.zeros(3) if weightless else mj.opt.gravity.copy(),
        wind=mj.opt.wind.copy(),
        timestep=float(mj.opt.timestep),
        integrator="RK4" if mj.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else "Euler",
        munthe_kaas=True,
        carriers=np.zeros(mj.nq),
        body_ids={mj.body(b).name: b for b in range(mj.nbody)},
        site_ids={mj.site(s).name: s for s in range(mj.nsite)},
    )
    return model._replace(carriers=_carriers(model, states[0].qpos))


def name_of(kinds: Any, code: int) -> str:
    """A member of one of MuJoCo's enums in plain words, such as "hinge"."""
    return str(kinds(int(code)).name).partition("_")[2].lower()


def _snapped(numbers: Array) -> Array:
    """Numbers without the rounding errors that would hide a 0 or a 1 from the compiler."""
    whole = np.rint(numbers) + 0.0
    return np.where(np.abs(numbers - whole) < _ROUNDING, whole, numbers)


def _range(limited: bool, bounds: Array) -> tuple[float, float] | None:
    return (float(bounds[0]), float(bounds[1])) if limited else None


def _joint(mj: Any, j: int) -> Joint:
    coordinate = int(mj.jnt_qposadr[j])
    return Joint(
        kind=name_of(mujoco.mjtJoint, mj.jnt_type[j]),
        coordinate=coordinate,
        dof=int(mj.jnt_dofadr[j]),
        anchor=_snapped(mj.jnt_pos[j]),
        axis=_snapped(mj.jnt_axis[j]),
        zero=float(mj.qpos0[coordinate]),
        stiffness=float(mj.jnt_stiffness[j]),
        rest=float(mj.qpos_spring[coordinate]),
        force_range=_range(mj.jnt_actfrclimited[j], mj.jnt_actfrcrange[j]),
    )


def _body(mj: Any, b: int, joints: tuple[Joint, ...], inherited: tuple[int, ...]) -> Body:
    principal_axes = rotation_of(mj.body_iquat[b])
    viscous_drag, inertial_drag = _drag(mj.opt, mj.body_mass[b], mj.body_inertia[b])
    return Body(
        parent=int(mj.body_parentid[b]),
        joints=tuple(joints[j] for j in np.flatnonzero(mj.jnt_bodyid == b)),
        dofs=(*inherited, *np.flatnonzero(mj.dof_bodyid == b).tolist()),
        family=int(mj.body_rootid[b]),
        position=_snapped(mj.body_pos[b]),
        rotation=_snapped(rotation_of(mj.body_quat[b])),
        mass=float(mj.body_mass[b]),
        centre=_snapped(mj.body_ipos[b]),
        inertia=_snapped_inertia(principal_axes * mj.body_inertia[b] @ principal_axes.T),
        principal_axes=_snapped(principal_axes),
        viscous_drag=viscous_drag,
        inertial_drag=inertial_drag,
    )


def _snapped_inertia(inertia: Array) -> Array:
    return np.where(np.abs(inertia) < _ROUNDING * inertia.max(), 0.0, inertia)


def _drag(options: Any, mass: float, moments: Array) -> tuple[Array, Array]:
    """Stokes's drag on a sphere and the pressure on a box, of the size that has these moments of inertia."""
    if mass < TINY:
        return np.zeros(6), np.zeros(6)
    sides = np.sqrt(np.maximum(moments.sum() - 2 * moments, TINY) / mass * 6)
    diameter, after, before = sides.mean(), np.roll(sides, -1), np.roll(sides, 1)
    viscous = np.repeat([np.pi * diameter**3, 3 * np.pi * diameter], 3)
    inertial = np.concatenate([sides * (after**4 + before**4) / 64, after * before / 2])
    return options.viscosity * viscous, options.density * inertial


def _softness(mj: Any, solref: Array, solimp: Array, inverse_weight: float) -> Softness:
    least, most, midpoint = np.clip(solimp[[0, 1, 3]], _LEAST_IMPEDANCE, _MOST_IMPEDANCE).tolist()
    if solref[0] > 0:  # a time constant and a damping ratio
        time = max(solref[0], 2 * mj.opt.timestep)
        damping, stiffness = 2 / (most * time), 1 / (most * time * solref[1]) ** 2
    else:
        damping, stiffness = -solref[1] / most, -solref[0] / most**2
    if solimp[2] <= TINY:
        least = most = (least + most) / 2
    width, power = max(float(solimp[2]), TINY), max(float(solimp[4]), 1.0)
    power = int(power) if power.is_integer() else power  # which compiles to products
    return Softness(float(damping), float(stiffness), least, most, width, midpoint, power, float(inverse_weight))


def _limit(mj: Any, j: int, joint: Joint) -> Limit:
    (low, high), margin = mj.jnt_range[j].tolist(), float(mj.jnt_margin[j])
    softness = _softness(mj, mj.jnt_solref[j], mj.jnt_solimp[j], mj.dof_invweight0[joint.dof])
    return Limit(joint, low + margin, high - margin, softness)


def _actuator(mj: Any, u: int, joints: tuple[Joint, ...]) -> Actuator:
    return Actuator(
        joint=joints[mj.actuator_trnid[u, 0]],
        gear=float(mj.actuator_gear[u, 0]),
        gain=float(mj.actuator_gainprm[u, 0]),
        bias=mj.actuator_biasprm[u, :3] * (mj.actuator_biastype[u] == mujoco.mjtBias.mjBIAS_AFFINE),
        control_range=_range(mj.actuator_ctrllimited[u], mj.actuator_ctrlrange[u]),
        force_range=_range(mj.actuator_forcelimited[u], mj.actuator_forcerange[u]),
    )


def _geom(mj: Any, g: int) -> Geom:
    shape, axis = name_of(mujoco.mjtGeom, mj.geom_type[g]), _snapped(rotation_of(mj.geom_quat[g])[:, 2])
    radius, half_length = float(mj.geom_size[g, 0]), float(mj.geom_size[g, 1]) if shape == "capsule" else 0.0
    return Geom(shape, int(mj.geom_bodyid[g]), _snapped(mj.geom_pos[g]), axis, radius, half_length)


def _pair(mj: Any, contact: Any, states: list[Any]) -> Pair:
    first, second = (_geom(mj, g) for g in contact.geom)
    friction = tuple(contact.friction[: contact.dim - 1].tolist())
    inverse_weight = mj.body_invweight0[[first.body, second.body], 0].sum()
    if friction:  # each of the pyramid's edges then has a share of the load
        inverse_weight *= (1 + friction[0] ** 2) * 2 * friction[0] ** 2 / mj.opt.impratio
    parallel = first.shape == "capsule" and stay_parallel(states, *contact.geom)
    softness = _softness(mj, contact.solref, contact.solimp, inverse_weight)
    return Pair(first, second, parallel, float(contact.includemargin), friction, softness)


def _carriers(model: Model, qpos: Array) -> Array:
    """Mark the translations of whole trees that nothing resists, and that run along every plane they can touch."""
    carriers, pose = np.zeros(len(qpos)), pose_of(model, qpos)
    held = {each.joint.dof for each in model.limits} | {each.joint.dof for each in model.actuators if each.bias[1]}
    for body in model.bodies:
        for joint in () if model.bodies[body.parent].dofs else body.joints:
            if joint.kind == "hinge":
                break
            for i in range(3 if joint.kind == "free" else 1):
                dof = joint.dof + i
                glides = all(_glides(model, pair, dof, pose) for pair in model.pairs)
                carriers[joint.coordinate + i] = glides and dof not in held and not joint.stiffness
    return carriers


def _glides(model: Model, pair: Pair, dof: int, pose: Any) -> bool:
    """Whether a translation leaves the distance of a pair as it is."""
    first, second = (model.bodies[geom.body].dofs for geom in (pair.first, pair.second))
    normal = pose.frames[pair.first.body].rotation @ pair.first.axis
    along_plane = pair.first.shape == "plane" and not first and abs(normal @ pose.axes[dof][3:]) < _ROUNDING
    return along_plane or (dof in first) == (dof in second)

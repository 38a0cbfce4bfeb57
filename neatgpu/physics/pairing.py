"""Which geoms of a MuJoCo model can collide, and with which parameters.

MuJoCo's rules for that differ between versions, so it is asked: all geoms are put in one place, and it lists the
contacts.
"""

import copy
from typing import Any

import mujoco
import numpy as np


def sample_contacts(mj: Any) -> list[Any]:
    """One of MuJoCo's contacts for each pair of geoms that can collide."""
    heaped = copy.copy(mj)
    heaped.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # it would look at the bodies' places
    data = mujoco.MjData(heaped)
    mujoco.mj_kinematics(heaped, data)
    data.geom_xpos[:] = np.random.default_rng(0).uniform(-1e-5, 1e-5, data.geom_xpos.shape)
    mujoco.mj_collision(heaped, data)
    contacts = {(int(each.geom[0]), int(each.geom[1])): copy.copy(each) for each in data.contact}
    return [contacts[geoms] for geoms in sorted(contacts)]


def sample_states(mj: Any, count: int) -> list[Any]:
    """Some `MjData` in random poses, with random speeds and controls. They are always the same."""
    rng, states = np.random.default_rng(0), [mujoco.MjData(mj) for _ in range(count)]
    for data in states:
        mujoco.mj_integratePos(mj, data.qpos, rng.uniform(-1, 1, mj.nv), 0.3)
        data.qvel[:], data.ctrl[:] = rng.uniform(-1, 1, mj.nv), rng.uniform(-1, 1, mj.nu)
        mujoco.mj_kinematics(mj, data)
    return states


def stay_parallel(states: list[Any], first: int, second: int) -> bool:
    axes = [data.geom_xmat.reshape(-1, 3, 3)[[first, second], :, 2] for data in states]
    return all(np.linalg.norm(np.cross(*pair)) < 1e-9 for pair in axes)

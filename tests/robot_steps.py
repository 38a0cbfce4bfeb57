"""Single steps of a robot's twin beside those of real MuJoCo, from the same states. The benchmarks use this too."""

from typing import NamedTuple

import numpy as np

import neatgpu as ng
from neatgpu.kernels.devices import to_device, to_host
from neatgpu.kernels.episodes import Episodes
from neatgpu.kernels.exploration import TERMINATED, Noise
from neatgpu.kernels.flat import explore
from neatgpu.policy.spaces import codec_of


class Steps(NamedTuple):
    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


def real_steps(env, twin, count, policy=None, seed=0, longest=1000):
    """Play in the real environment. Returns the twin's states before each step, the actions and what followed."""
    env, rng, rows, age, over = env.unwrapped, np.random.default_rng(seed), [], 0, True
    for _ in range(count):
        if over:
            observation, age = env.reset(seed=int(rng.integers(2**31)))[0], 0
            stage_qpos = env.data.qpos.copy()
        space = env.action_space
        action = rng.uniform(space.low, space.high).astype(np.float32) if policy is None else policy.act(observation)
        data = env.data
        state = np.concatenate(
            [data.qpos, data.qvel, stage_qpos - data.qpos * twin.model.carriers, data.qacc, observation]
        )
        observation, reward, terminated = env.step(action)[:3]
        stage_qpos = _last_stage(env)
        rows.append((state, action, observation, reward, terminated))
        age, over = age + 1, terminated or age + 1 == longest
    states, actions, *followed = map(np.array, zip(*rows, strict=True))
    return states, actions, Steps(*followed)


def _last_stage(env):
    """MuJoCo keeps no qpos of its last stage, but the places of free bodies tell the part that rewards read."""
    qpos = env.data.qpos.copy()
    for first, body, kind in zip(env.model.jnt_qposadr, env.model.jnt_bodyid, env.model.jnt_type, strict=True):
        if kind == 0:
            qpos[first : first + 7] = *env.data.xpos[body], *env.data.xquat[body]
    return qpos


def twin_steps(twin, physics, states, actions, device):
    """One step from each state, in the kernel. A network without connections gets its actions as exploration noise."""
    inputs, (count, outputs), space = twin.observation_space.shape[0], actions.shape, twin.action_space
    nodes = [ng.Node(i, activation="identity") for i in range(outputs)]
    networks = ng.Population([ng.Genome(inputs, outputs, nodes=nodes, connections=[])]).flatten()
    signals = (2 * actions - space.high - space.low) / (space.high - space.low)
    noise = Noise(
        *(
            to_device(np.ascontiguousarray(each, np.float32), device)
            for each in (signals.T[None], np.ones((1, outputs)))
        )
    )
    episodes = Episodes(states, np.empty((count, 0)), np.empty((count, 2, 0), np.float32), 2, False)
    experience = explore(networks, physics, codec_of(inputs, space, None), episodes, noise)
    following, _, rewards, endings = (to_host(each[0, 0]) for each in experience[1:5])
    return Steps(following.T, rewards[0], endings[0] == TERMINATED)


def errors(found, expected):
    """For each step, the largest error in its observation and reward. A different ending counts as 1."""
    columns = [np.abs(found.observations - expected.observations), np.abs(found.rewards - expected.rewards)]
    return np.column_stack([*columns, found.terminated != expected.terminated]).max(axis=1)

"""A robot of your own, whose episodes run inside the kernel. It needs the mujoco extra.

The crawler must run without letting its torso sink. `neatgpu evolve crawler.xml` asks for speed alone.
"""

from pathlib import Path

import numpy as np

import neatgpu as ng


def reward(data, action):
    return data.xpos_rate[data.body_id("torso"), 0] - 0.05 * np.sum(action**2)


def terminated(data):
    return data.xpos[data.body_id("torso"), 2] < 0.25


def observation(data):
    return np.concatenate([data.qpos[1:], np.clip(data.qvel, -10, 10)])


crawler = ng.Robot(
    Path(__file__).with_name("crawler.xml"),
    reward=reward,
    terminated=terminated,
    observation=observation,
    max_steps=250,
    threshold=250,  # about 1 m/s
)

if __name__ == "__main__":
    result = ng.evolve(crawler, seed=0, out="runs/crawler")
    print(f"solved: {result.solved}, test score {result.test_score:.0f} in MuJoCo itself")
    print("watch it with: neatgpu play runs/crawler --task own_robot:crawler")

"""Evolve a cheetah in MuJoCo on the GPU, and film it. It needs the mjx and video extras, and JAX for CUDA.

Without a display, set MUJOCO_GL=egl, or osmesa where there is no GPU.
"""

import argparse

import neatgpu as ng

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--population", type=int, default=1000)
parser.add_argument("--generations", type=int, default=40)
parser.add_argument("--steps", type=int, default=1000, help="of an episode")
options = parser.parse_args()

config = {
    "population": options.population,
    "limits.generations": options.generations,
    "evaluation.max_steps": options.steps,
}
result = ng.evolve("neatgpu/HalfCheetahMJX-v0", config=config, seed=0)
print(f"return on fresh episodes: {result.test_score:.0f}")
(score,) = ng.play(result.champion, video="runner.gif")
print(f"runner.gif shows an episode with a return of {score:.0f}")

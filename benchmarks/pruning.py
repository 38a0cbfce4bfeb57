"""How small `ng.prune` makes champions, and what they score on episodes that neither they nor it have seen.

    python benchmarks/pruning.py --seeds 0 1 2 3 4

Champions are kept in `--folder`. The test is in Gymnasium for Hopper, and otherwise in the compiled twins.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import neatgpu as ng

from machine import hardware, verdict

TOLERANCE = 0.02
# Classic NEAT that pays nothing for its connections, and goes on after the task is solved.
_GROWN = {"search": "neat", "selection.connection_cost": 0.0, "limits.stop_at": None, "limits.generations": 400}
_WIDE = _GROWN | {"genome.hidden": 46, "limits.generations": 150}  # it starts from 184 connections
CASES = {
    "CartPole": ("CartPole-v1", {}),
    "Acrobot": ("Acrobot-v1", {}),
    "MountainCar": ("MountainCar-v0", {}),
    "MountainCarContinuous": ("MountainCarContinuous-v0", {}),
    "Pendulum": ("Pendulum-v1", {}),
    "Pendulum-grown": ("Pendulum-v1", _GROWN),
    "Pendulum-wide": ("Pendulum-v1", _WIDE),
    "Hopper": ("Hopper-v5", {"limits.steps": 10_000_000}),
}


def champion(case: str, seed: int, folder: Path, device: str) -> ng.Policy:
    file, (task, config) = folder / f"{case}-{seed}.json", CASES[case]
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        ng.evolve(task, seed=seed, config=config, device=device, workers=0, progress=False).champion.save(file)
    return ng.load(file)


def test_scores(task: str, policy: ng.Policy) -> np.ndarray:
    episodes, compiled = (100, False) if task == "Hopper-v5" else (2000, True)
    config = {"evaluation.compiled": compiled}
    return ng.evaluate(task, policy, episodes=episodes, config=config, device="cpu", workers=0).scores[0]


def holds(case: str, seed: int, folder: Path, device: str) -> bool:
    task, large = CASES[case][0], champion(case, seed, folder, device)
    began = time.perf_counter()
    small = ng.prune(large, tolerance=TOLERANCE, seed=seed, device=device, workers=0, progress=False)
    seconds, (before, after) = time.perf_counter() - began, (test_scores(task, each) for each in (large, small))
    change, error = np.array([(after - before).mean(), (after - before).std() / after.size**0.5]) / abs(before.mean())
    print(
        f"{case} {seed}: {len(large.genome.pruned().connections)} to {len(small.genome.connections)} connections, "
        f"test {before.mean():.5g} to {after.mean():.5g} ({change:+.1%} ± {error:.1%}), {seconds:.0f} s",
        flush=True,
    )
    return change >= -TOLERANCE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--folder", type=Path, default=Path("runs/pruning"))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    held = [
        holds(case, seed, arguments.folder, arguments.device) for case in arguments.cases for seed in arguments.seeds
    ]
    verdict(f"the test score stays within the tolerance ({sum(held)} of {len(held)})", all(held))

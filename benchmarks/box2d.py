"""The twins of LunarLander and BipedalWalker beside Gymnasium, and what evolution reaches in them.

python benchmarks/box2d.py --out box2d heuristics champions solving hardcore rivals
NUMBA_NUM_THREADS=1 python benchmarks/box2d.py --out box2d speed

Champions and runs are kept in the folder.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
from es import SEEDS, median, runs, wins_over_linear
from robots import rates_of

import neatgpu as ng

from machine import hardware, verdict
from records import record_file

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from planar_steps import KINDS, both_episodes
from support import task_of

EPISODES, CHAMPIONS = 200, range(100, 110)
MORE_EPISODES = {"windy lander": 1000, "walker": 700}  # whose scores vary the most
CHAMPION_SAMPLES = {EPISODES: 0, 1000: 1000}  # episodes, and what is added to a champion's seed to pick them
CHAMPION_STEPS = {"lander": 4_000_000, "walker": 6_000_000}
TASKS = {"lander": "LunarLander-v3", "walker": "BipedalWalker-v3"}
MILLION_STEPS = {"lander": 100, "walker": 20}
# The kind, the score and the seconds for it.
TARGETS = {
    "cpu": [("lander", 200, 30), ("walker", 300, 600)],
    "cuda": [("lander", 200, 5), ("lander", 280, 60), ("walker", 300, 60)],
}


def _agree(name: str, real: np.ndarray, twin: np.ndarray) -> bool:
    gaps = (twin - real).ravel()
    error = gaps.std(ddof=1) / gaps.size**0.5
    print(f"{name}: Gymnasium {real.mean():.1f}, twin {twin.mean():.1f}, the gap's standard error {error:.1f}")
    return abs(gaps.mean()) <= max(2 * error, 0.03 * abs(real.mean()))


def _heuristic_agrees(kind: str, seeds: range) -> bool:
    totals = [[each.rewards.sum() for each in both_episodes(kind, seed)] for seed in seeds]
    return _agree(f"{kind}, {len(seeds)} episodes", *np.transpose(totals))


def heuristics(out: Path, device: str, kinds: list[str]) -> bool:
    """On the CPU, with the same random numbers for the engines."""
    met = [_heuristic_agrees(kind, range(1000, 1000 + EPISODES)) for kind in KINDS]
    met += [_heuristic_agrees(kind, range(count)) for kind, count in MORE_EPISODES.items()]
    return verdict("within two standard errors or 3%", all(met))


def _champion(kind: str, seed: int, out: Path) -> ng.Policy:
    """Evolved on the CPU, so that both devices are judged on the same ones."""
    file = record_file(out, f"{kind} {seed}")
    if not file.exists():
        limits = {"steps": CHAMPION_STEPS[kind], "stop_at": None}
        config = ng.preset("es", TASKS[kind]).updated({"limits": limits, "validation.test_episodes": 1})
        ng.evolve(TASKS[kind], config=config, seed=seed, device="cpu", progress=False).champion.save(file)
    return ng.load(file)


def champions(out: Path, device: str, kinds: list[str]) -> bool:
    met = []
    for kind, (episodes, offset) in itertools.product(kinds, CHAMPION_SAMPLES.items()):
        scores = []
        for seed in CHAMPIONS:
            policy, terms = _champion(kind, seed, out), {"episodes": episodes, "seed": seed + offset, "device": device}
            configs = [{"evaluation.compiled": compiled} for compiled in (False, True)]
            scores.append([ng.evaluate(TASKS[kind], policy, config=each, **terms).scores for each in configs])
            met.append(_agree(f"{kind} {seed}, {episodes} episodes", *scores[-1]))
        met.append(_agree(f"all of the {kind}'s", *np.swapaxes(scores, 0, 1)))
    return verdict("within two standard errors or 3%", all(met))


def speed(out: Path, device: str, kinds: list[str]) -> bool:
    met = []
    for kind in kinds:
        ours, theirs = rates_of(task_of(TASKS[kind]), _champion(kind, CHAMPIONS[0], out), device)
        wanted = 1e6 * MILLION_STEPS[kind] if device == "cuda" else 5 * theirs
        met.append(verdict(f"{wanted:,.0f} steps a second", ours >= wanted))
    return all(met)


def solving(out: Path, device: str, kinds: list[str]) -> bool:
    met = []
    for kind, score, seconds in (each for each in TARGETS[device] if each[0] in kinds):
        limits = {"seconds": seconds, "stop_at": float(score)}
        found = runs(out, f"solving-{seconds}", "es", TASKS[kind], limits, SEEDS, device)
        met.append(verdict(f"{score} in {seconds} s", median(found, "score") >= score))
    return all(met)


def hardcore(out: Path, device: str, kinds: list[str]) -> bool:
    """One run, which is not expected to reach the threshold."""
    (found,) = runs(out, "hardcore", "es", "BipedalWalkerHardcore-v3", {"seconds": 540}, SEEDS[:1], device)
    return verdict("300 in 9 minutes", found["score"] >= 300)


def rivals(out: Path, device: str, kinds: list[str]) -> bool:
    wins = wins_over_linear(out, device, dict.fromkeys(TASKS.values(), 20), "planar.png")
    return verdict(f"structure beats the linear race on both ({wins})", wins == 2)


PARTS = {part.__name__: part for part in (heuristics, champions, speed, solving, hardcore, rivals)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--kinds", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    print(hardware(options.device))
    met = [PARTS[part](options.out, options.device, options.kinds) for part in options.parts]
    sys.exit(not all(met))

"""Do the presets solve the tasks? Every seed counts, and none of them was used for tuning.

python benchmarks/solving.py classic defaults rivals memory finetune slow walkers

Champions are scored on 100 unseen episodes of Gymnasium's environment. Finished runs are kept in --out.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import neatgpu as ng

from blinkered import BLINKERED, score_without_velocities
from machine import hardware, verdict
from records import kept
from rivals import RIVALS
from scoring import score_in_gymnasium

CLASSIC = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110}
CLASSIC |= {"MountainCarContinuous-v0": 90, "Pendulum-v1": -200}
SLOW = {"LunarLander-v3": 200, "InvertedDoublePendulum-v5": 9100}
WALKERS, WALKING_STEPS = ("Hopper-v5", "HalfCheetah-v5", "Swimmer-v5"), 1_000_000  # BipedalWalker is in hybrid.py


def outcome(task: str, search: Callable[[], ng.Result]) -> dict:
    result = search()
    score = score_in_gymnasium(task, result.champion.act)
    return {"score": score, "steps": result.env_steps, "seconds": result.seconds}


def our_runs(task: str, seeds: int, device: str, out: Path, limits: dict) -> list[dict]:
    config = {"search": "neat", "limits": limits}  # es.py measures the other search
    evolve = functools.partial(ng.evolve, task, config=config, device=device, progress=False)
    return [
        kept(out, f"{task} {device} {seed}", functools.partial(outcome, task, functools.partial(evolve, seed=seed)))
        for seed in range(seeds)
    ]


def successes(runs: list[dict], threshold: float) -> int:
    return sum(run["score"] >= threshold for run in runs)


def summary(runs: list[dict]) -> str:
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return "; ".join(f"{name} {median(x):,.1f} ({min(x):,.1f} to {max(x):,.1f})" for name, x in columns.items())


def in_time(tasks: dict[str, int], seeds: int, needed: int, seconds: int, device: str, out: Path) -> bool:
    met = []
    for task, threshold in tasks.items():
        runs = our_runs(task, seeds, device, out, {"seconds": seconds})
        count = successes([run for run in runs if run["seconds"] <= seconds], threshold)
        print(f"{task}: {count} of {seeds} reach {threshold}; {summary(runs)}")
        met.append(count >= needed)
    return verdict(f"{needed} of {seeds} seeds within {seconds} s on each task", all(met))


def classic(device: str, out: Path) -> bool:
    return in_time(CLASSIC, 10, 10, 60, device, out)


def defaults(device: str, out: Path) -> bool:
    """The same seeds and time without the tasks' presets, as a task of the user's own would run."""
    for task, threshold in CLASSIC.items():
        config = ng.preset("default").updated({"limits": {"seconds": 60, "stop_at": float(threshold)}})
        evolve = functools.partial(ng.evolve, task, config=config, device=device, progress=False)
        searches = [functools.partial(outcome, task, functools.partial(evolve, seed=seed)) for seed in range(10)]
        runs = [kept(out, f"{task} defaults {device} {seed}", each) for seed, each in enumerate(searches)]
        print(f"{task}, defaults: {successes(runs, threshold)} of 10 reach {threshold}; {summary(runs)}")
    return True


def slow(device: str, out: Path) -> bool:
    return in_time(SLOW, 5, 4, 600, device, out)


def walkers(device: str, out: Path) -> bool:
    for task in WALKERS:
        print(f"{task}: {summary(our_runs(task, 3, device, out, {'steps': WALKING_STEPS}))}")
    return True


def rivals(device: str, out: Path) -> bool:
    """Their budget is the most steps that one of our runs took."""
    for task, threshold in CLASSIC.items():
        budget = max(run["steps"] for run in our_runs(task, 10, device, out, {"seconds": 60}))
        config = ng.preset(task).updated({"ppo.every": None, "limits.steps": budget})
        for name, (search, variants) in RIVALS.items():
            for variant, changes in variants.items():
                searches = [functools.partial(search, task, config.updated(changes), seed) for seed in range(10)]
                runs = [
                    kept(out, f"{task} {name} {variant} {budget} {seed}", functools.partial(outcome, task, each))
                    for seed, each in enumerate(searches)
                ]
                print(
                    f"{task}, {budget:,} steps, {name}, {variant}: {successes(runs, threshold)} of 10; {summary(runs)}"
                )
    return True


def memory(device: str, _: Path) -> bool:
    """CartPole with its velocities hidden, on CartPole's preset."""
    solved = {}
    for recurrent in (False, True):
        config, runs = ng.preset("CartPole-v1").updated({"genome.recurrent": recurrent}), []
        for seed in range(10):
            result = ng.evolve(BLINKERED, config=config, seed=seed, device=device, progress=False)
            score = score_without_velocities(result.champion)
            runs.append({"score": score, "steps": result.env_steps, "seconds": result.seconds})
        solved[recurrent] = successes(runs, 475)
        print(f"recurrent = {recurrent}: {solved[recurrent]} of 10; {summary(runs)}")
    return verdict("most recurrent runs solve it, and no feed-forward one", solved[True] > 5 and not solved[False])


def finetune(device: str, _: Path) -> bool:
    pairs, options = [], {"device": device, "progress": False}
    for seed in range(5):
        early = ng.evolve("Pendulum-v1", seed=seed, config=ng.Config(limits={"generations": 3}), **options)
        tuned = ng.finetune(early.champion, seed=seed, **options)
        pairs.append([score_in_gymnasium("Pendulum-v1", result.champion.act) for result in (early, tuned)])
        print(f"Pendulum-v1: from {pairs[-1][0]:.0f} to {pairs[-1][1]:.0f} in {tuned.env_steps:,} steps")
    return verdict("from below -600 to -200 for 4 of 5 seeds", sum(a < -600 and b >= -200 for a, b in pairs) >= 4)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classic, defaults, rivals, memory, finetune, slow, walkers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--out", type=Path, default=Path("runs/solving"))
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [parts[name](arguments.device, arguments.out) for name in arguments.parts]
    sys.exit(not all(outcomes))

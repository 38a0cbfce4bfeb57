"""Environment steps a second of PPO on Pendulum-v1, with the updates, under settings that learn it.

python benchmarks/ppo_speed.py --device cuda    256 evolved genomes
python benchmarks/ppo_speed.py --device cpu     one, and Stable-Baselines3 with the same settings and layer sizes

The time is that of a whole `ng.finetune` with warm caches: preparing, training, validating and testing. Only the
training steps count.
"""

import argparse
import sys
import time

import numpy as np

import neatgpu as ng

from machine import hardware, verdict
from ppo_twins import Twin
from scoring import score_in_gymnasium

TASK, LEARNED = "Pendulum-v1", -200
PPO = {"environments": 40, "horizon": 200, "epochs": 4, "minibatches": 4, "critic_width": 16, "critic_layers": 2}
PPO |= {"hidden": 16, "rate": 0.02, "gamma": 0.95, "steps": 800_000}
CONFIG = ng.Config(ppo=PPO, limits={"generations": 1, "stop_at": None})


def evolved(count: int, seed: int) -> ng.Population:
    """Without normalisation, so that the genomes act on their own."""
    limits = {"generations": 5, "stop_at": None}
    config = ng.Config(population=256, weight={"power": 0.5}, evaluation={"episodes": 8}, limits=limits)
    return ng.evolve(TASK, seed=seed, config=config, device="cpu", progress=False).population[:count]


def our_rate(genomes: ng.Population, config: ng.Config, seed: int, device: str) -> tuple[float, np.ndarray]:
    """And each tuned genome's score on 100 unseen episodes."""
    options = {"seed": seed, "device": device, "progress": False}
    ng.finetune(genomes, TASK, config=config.updated({"ppo.steps": 10_000}), **options)
    started = time.perf_counter()
    result = ng.finetune(genomes, TASK, config=config, **options)
    rate = len(genomes) * config.ppo.steps / (time.perf_counter() - started)
    before, after = (
        ng.evaluate(TASK, each, device=device, episodes=100).fitness for each in (genomes, result.population)
    )
    scores = f"median score from {np.median(before):.0f} to {np.median(after):.0f}"
    print(f"neatgpu: {rate:,.0f} steps/s; {scores}; {(after >= LEARNED).sum()} of {len(after)} reach {LEARNED}")
    return rate, after


def their_rate(seed: int) -> float:
    twin = Twin(TASK, CONFIG, [CONFIG.ppo.hidden], seed)
    started = time.perf_counter()
    twin.learn(CONFIG.ppo.steps)
    rate = CONFIG.ppo.steps / (time.perf_counter() - started)
    print(f"Stable-Baselines3: {rate:,.0f} steps/s; score {score_in_gymnasium(TASK, twin.act):.0f}")
    return rate


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    on_gpu, rates, scores = arguments.device == "cuda", [], []
    for seed in range(arguments.seeds):
        rate, own_scores = our_rate(evolved(256 if on_gpu else 1, seed), CONFIG, seed, arguments.device)
        rates.append(rate / (1e6 if on_gpu else their_rate(seed)))
        scores.extend(own_scores)
    unit, least = ("million steps a second", 20) if on_gpu else ("times Stable-Baselines3's rate", 10)
    fast = verdict(f"at least {least} {unit} (median {np.median(rates):.1f})", np.median(rates) >= least)
    sys.exit(not (verdict(f"the median genome reaches {LEARNED}", np.median(scores) >= LEARNED) and fast))

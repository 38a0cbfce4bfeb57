"""The experiments of Stanley and Miikkulainen (2002), with their settings and with ours. Every seed counts.

python benchmarks/paper.py xor double-pole double-pole-no-velocity ablations

Finished runs are kept in --out, so it can be stopped and started again.
"""

import argparse
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import neatgpu as ng
from neatgpu.environments.double_pole_no_velocity import generalization

from machine import hardware, verdict


class Experiment(NamedTuple):
    runs: int
    published: int  # mean evaluations
    tolerance: float  # by which the paper preset may exceed that
    target: int  # for our preset


EXPERIMENTS = {
    "xor": Experiment(100, 4755, 0.25, 2400),
    "double-pole": Experiment(100, 3600, 0.25, 1800),
    "double-pole-no-velocity": Experiment(60, 33_184, 0.35, 10_000),  # one slow run can double a mean of 20
}
ABLATIONS = {
    "whole": {},
    "no growth": {"genome.hidden": 10, "mutation.add_node": 0, "mutation.add_connection": 0},
    "no speciation": {"speciation.threshold": 1e9, "genome.hidden": 5, "genome.start": "partial"},
    "no speciation, minimal start": {"speciation.threshold": 1e9},
}
# The paper ablates on the double pole, and starts from random topologies when there are no species to protect growth.
PUBLISHED_ABLATIONS = {"double-pole": ("no growth", "no speciation")}
ABLATION_RUNS = {"xor": 100, "double-pole": 40}
ABLATION_GENERATIONS = 100


def reproduction(task: str, out: Path, device: str) -> bool:
    runs, published, tolerance, target = EXPERIMENTS[task]
    variants = {"paper": ng.preset("paper", task), "ours": ng.preset(task)}
    study = ng.study(task, seeds=runs, variants=variants, out=out / task, device=device, progress=False)
    print(f"\n{task}\n{study}")
    for variant in variants:
        print(f"{variant}: {champions(study, variant)}")
    most = {"paper": published * (1 + tolerance), "ours": target}
    met = []
    for variant, summary in study.summaries.items():
        reached = summary.evaluations.value <= most[variant] and (task != "xor" or summary.solved == runs)
        met.append(verdict(f"{variant} needs at most {most[variant]:,.0f} evaluations", reached))
    return all(met)


def champions(study: ng.Study, variant: str) -> str:
    solved = [run for run in study.runs if run.variant == variant and run.solved]
    if not solved:
        return "no solutions"
    facts = f"solutions have {statistics.mean(run.hidden_nodes for run in solved):.2f} hidden nodes"
    if study.task == "double-pole-no-velocity":
        starts = statistics.mean(generalization(study.champion(run)) for run in solved)
        facts += f", and balance from {starts:.0f} of 625 starts"
    return facts


def ablation(task: str, out: Path, device: str) -> bool:
    study = ng.study(
        task,
        seeds=ABLATION_RUNS[task],
        config=ng.preset("paper", task).updated({"limits.generations": ABLATION_GENERATIONS}),
        variants=ABLATIONS,
        out=out / f"{task}-ablations",
        device=device,
        progress=False,
    )
    print(f"\nablations on {task}\n{study}")
    costs = {variant: summary.evaluations for variant, summary in study.summaries.items()}
    met = [
        verdict(f"{name} is worse, with intervals apart", costs[name].low > costs["whole"].high)
        for name in PUBLISHED_ABLATIONS.get(task, ())
    ]
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*EXPERIMENTS, "ablations"])
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    jobs = [(reproduction, task) for task in arguments.parts if task in EXPERIMENTS]
    jobs += [(ablation, task) for task in ABLATION_RUNS if "ablations" in arguments.parts]
    outcomes = [job(task, arguments.out, arguments.device) for job, task in jobs]
    sys.exit(not all(outcomes))

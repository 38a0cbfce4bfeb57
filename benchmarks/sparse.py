"""Held-out score and size of the preset sparse, beside the preset dataset and a peer from scikit-learn.

python benchmarks/sparse.py

A seed draws the synthetic data, the split and the run. The presets were tuned on seeds from 100. Every model is scored
on the same test rows. The peer is trained on our training and validation rows together, and gets whichever of three L2
penalties has the best mean test score.
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import datasets, linear_model, neural_network

import neatgpu as ng

from machine import hardware, verdict
from supervised import DATA, Fit, evolved, scikit


class Case(NamedTuple):
    data: Callable
    peer: Callable  # from a penalty and a seed
    penalties: tuple[float, ...]
    gap: float | None = None  # the target: this far below the peer at most
    connections: float = np.inf


def logistic(penalty: float, seed: int):
    return linear_model.LogisticRegression(C=1 / penalty, max_iter=5000)


def ridge(penalty: float, seed: int):
    return linear_model.Ridge(penalty)


def mlp(kind: type) -> Callable:
    return lambda penalty, seed: kind(
        hidden_layer_sizes=100, alpha=penalty, max_iter=50_000, n_iter_no_change=50, random_state=seed
    )


CASES = {
    "cancer": Case(DATA["cancer"], logistic, (0.1, 1, 10), 0.015, 15),
    "diabetes": Case(lambda seed: datasets.load_diabetes(return_X_y=True), ridge, (1, 10, 100), 0.02),
    "friedman": Case(DATA["friedman"], mlp(neural_network.MLPRegressor), (1e-4, 0.1, 1), 0.03, 40),
    "spirals": Case(DATA["spirals"], mlp(neural_network.MLPClassifier), (1e-4, 0.1, 1)),
    "moons": Case(
        lambda seed: datasets.make_moons(100, noise=0.15, random_state=seed),
        mlp(neural_network.MLPClassifier),
        (1e-4, 0.1, 1),
    ),
    "digits": Case(DATA["digits"], logistic, (0.1, 1, 10)),
}


def fits(case: Case, seed: int, device: str) -> dict[str, Fit]:
    x, y = case.data(seed)
    data = ng.Dataset(x, y, seed=seed)
    ours = {name: evolved(ng.preset(name, data), x, y, data, seed, device) for name in ("sparse", "dataset")}
    return ours | {f"peer, penalty {each:g}": scikit(case.peer(each, seed), x, y, data) for each in case.penalties}


def compare(name: str, seeds: range, device: str) -> bool:
    case = CASES[name]
    runs = [fits(case, seed, device) for seed in seeds]
    means = {model: Fit(*np.mean([run[model] for run in runs], axis=0)) for model in runs[0]}
    for model, mean in means.items():
        spread, most = np.std([run[model].score for run in runs]), max(run[model].connections for run in runs)
        size = f"{mean.connections:.1f} connections (at most {most})"
        print(f"{name}, {model}: {mean.score:.4f} (sd {spread:.3f}), {size}, {mean.seconds:.1f} s", flush=True)
    if case.gap is None:
        return True
    least = max(mean.score for model, mean in means.items() if model.startswith("peer")) - case.gap
    met = means["sparse"].score >= least and means["sparse"].connections <= case.connections
    size = f" with at most {case.connections} connections" if np.isfinite(case.connections) else ""
    return verdict(f"{name}: at least {least:.4f}{size}", met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    print(hardware(arguments.device))
    outcomes = [compare(name, range(arguments.seeds), arguments.device) for name in arguments.data]
    sys.exit(not all(outcomes))

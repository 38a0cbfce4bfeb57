"""Held-out score and size of a linear model, NEAT, NEAT with gradients and scikit-learn's MLP, on four datasets.

python benchmarks/supervised.py --device cpu

A seed draws the synthetic data, the split and the run. The preset was tuned on seeds from 100. Every model is scored
on the same test rows; scikit-learn's are trained on our training and validation rows together.
"""

import argparse
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
from sklearn import datasets, exceptions, linear_model, neural_network, pipeline, preprocessing

import neatgpu as ng

from machine import hardware, verdict


class Fit(NamedTuple):
    score: float
    connections: int
    parameters: int
    seconds: float


def spirals(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two arms of 1.5 turns, 1 apart, with 500 points each spread evenly along them, and noise of 0.1."""
    rng, arm = np.random.default_rng(seed), np.arange(1000) % 2
    angle = 3 * np.pi * np.sqrt(rng.random(1000))
    points = (angle / np.pi * (1 - 2 * arm))[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return points + rng.normal(0, 0.1, points.shape), arm


DATA = {
    "spirals": spirals,
    "digits": lambda seed: datasets.load_digits(return_X_y=True),
    "cancer": lambda seed: datasets.load_breast_cancer(return_X_y=True),
    "friedman": lambda seed: datasets.make_friedman1(1000, noise=1.0, random_state=seed),
}
# Without gradients, weights have to be found by mutation: the library's defaults, with five times the generations.
PLAIN_NEAT = ng.Config(genome={"output_activation": "identity"}, limits={"generations": 500})


def scikit(model, x, y, data: ng.Dataset) -> Fit:
    started, rows = time.perf_counter(), np.concatenate([data.training_rows, data.validation_rows])
    if data.kind == "regression":
        y = (y - y[rows].mean()) / y[rows].std()
    fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), model).fit(x[rows], y[rows])
    weights = sum(map(np.size, getattr(model, "coefs_", None) or [model.coef_]))
    biases = sum(map(np.size, getattr(model, "intercepts_", None) or [model.intercept_]))
    score = fitted.score(x[data.test_rows], y[data.test_rows])
    return Fit(score, weights, weights + biases, time.perf_counter() - started)


def evolved(config: ng.Config, x, y, data: ng.Dataset, seed: int, device: str) -> Fit:
    """Scored through `predict`, and not by the run's own test."""
    result = ng.evolve(data, config=config, seed=seed, device=device, progress=False)
    predicted, wanted = np.ravel(result.champion.predict(x[data.test_rows])), y[data.test_rows]
    regression = data.kind == "regression"
    score = 1 - np.mean((predicted - wanted) ** 2) / wanted.var() if regression else np.mean(predicted == wanted)
    networks = ng.Population([result.champion.genome]).flatten()
    return Fit(score, len(networks.weights), len(networks.parameters), result.seconds)


def fits(name: str, seed: int, device: str) -> dict[str, Fit]:
    x, y = DATA[name](seed)
    data = ng.Dataset(x, y, seed=seed)
    regression = data.kind == "regression"
    linear = linear_model.LinearRegression() if regression else linear_model.LogisticRegression(max_iter=5000)
    mlp = neural_network.MLPRegressor if regression else neural_network.MLPClassifier
    converged = {"hidden_layer_sizes": 100, "max_iter": 50_000, "n_iter_no_change": 50, "random_state": seed}
    return {
        "linear": scikit(linear, x, y, data),
        "NEAT": evolved(PLAIN_NEAT, x, y, data, seed, device),
        "NEAT with gradients": evolved(ng.preset("dataset"), x, y, data, seed, device),
        **{f"MLP, alpha {alpha:g}": scikit(mlp(alpha=alpha, **converged), x, y, data) for alpha in (1e-4, 0.1, 1)},
    }


def compare(name: str, seeds: range, device: str) -> bool:
    runs = [fits(name, seed, device) for seed in seeds]
    means = {model: Fit(*np.mean([run[model] for run in runs], axis=0)) for model in runs[0]}
    for model, mean in means.items():
        scores = [run[model].score for run in runs]
        size = f"{mean.connections:.0f} connections, {mean.parameters:.0f} parameters"
        print(f"{name}, {model}: {mean.score:.3f} (sd {np.std(scores):.3f}), {size}, {mean.seconds:.1f} s", flush=True)
    ours, mlp = means["NEAT with gradients"], max(mean for model, mean in means.items() if model.startswith("MLP"))
    least = max(mlp.score - (0.03 if name == "friedman" else 0.02), 0.95 if name == "spirals" else 0)
    target = f"{name}: at least {least:.3f} with at most {mlp.parameters / 5:.0f} parameters"
    return verdict(target, ours.score >= least and ours.parameters <= mlp.parameters / 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    warnings.simplefilter("error", exceptions.ConvergenceWarning)
    print(hardware(arguments.device))
    outcomes = [compare(name, range(arguments.seeds), arguments.device) for name in arguments.data]
    sys.exit(not all(outcomes))

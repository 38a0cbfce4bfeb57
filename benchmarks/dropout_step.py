"""One float32 training step with batch-wise dropout at 0.5, against masking the same units.

python benchmarks/dropout_step.py --device cuda
python benchmarks/dropout_step.py --device cpu --width 512 --batch 512

Each layer is a square matrix, with dropout between the layers; inputs and outputs are all kept. The baseline runs the
library's own passes and Nesterov update on the whole matrices, and multiplies activations and deltas by one row of
zeros and ones, which is the cheapest mask. No masking can beat the step without dropout, so that is timed too.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from neatgpu.kernels.costs import mse
from neatgpu.kernels.devices import choose_device, to_device
from neatgpu.learning import Dense, Dropout, Nesterov, Stack, dense_passes
from neatgpu.learning.descent import Part, descend, new_descent
from neatgpu.learning.dropout import kept_units
from neatgpu.learning.layers import stages_of

from machine import hardware, verdict, wait_for

SEED, WARM_UP = 0, 3
OPTIMIZER = Nesterov(0.01)
Step = Callable[[], Any]


def masking(stack: Stack, x: Any, target: Any) -> Step:
    stages = stages_of(stack.inputs, stack.layers)
    descent, steps = new_descent(OPTIMIZER, stages, stack.parameters), 0

    def step() -> Any:
        nonlocal steps
        masked = list(stages)
        for i, units in kept_units(stages, SEED, steps).items():
            mask = np.zeros(stages[i].inputs, np.float32)
            mask[units] = 1
            masked[i] = stages[i]._replace(factor=to_device(mask, stack.device))
        loss, gradient = dense_passes.loss_and_gradient(masked, stack.parameters, x, target, mse)
        descend(Part(stack.parameters), gradient, OPTIMIZER, descent)
        steps += 1
        return loss

    return step


def timed(step: Step, device: str) -> float:
    """Milliseconds until the device is idle again."""
    start = time.perf_counter()
    step()
    wait_for(device)
    return 1e3 * (time.perf_counter() - start)


def first_steps_agree(dropping: Stack, x: Any, target: Any) -> bool:
    """Later ones differ, because masking lets momentum move the dropped weights."""
    shrunk, masked = dropping.to(dropping.device), dropping.to(dropping.device)
    shrunk.train_step(x, target, OPTIMIZER)
    masking(masked, x, target)()
    # Loose, because the change is a few units in the last place. Other masks would miss by more than the change.
    change, gap = (abs(shrunk.parameters - other.parameters).sum() for other in (dropping, masked))
    return bool(gap < 0.05 * change)


def main(device: str, layers: int, width: int, batch: int, activation: str, repeats: int) -> bool:
    choose_device(device)
    rng = np.random.default_rng(SEED)
    x, target = (to_device(rng.standard_normal((batch, width), np.float32), device) for _ in range(2))
    plain = Stack(width, [*[Dense(width, activation)] * (layers - 1), Dense(width)], seed=SEED, device=device)
    dropping = Stack(
        width, [*[Dense(width, activation), Dropout(0.5)] * (layers - 1), Dense(width)], seed=SEED, device=device
    )
    agree = first_steps_agree(dropping, x, target)
    steps = {
        "batch-wise dropout": lambda: dropping.train_step(x, target, OPTIMIZER),
        "masking": masking(dropping.to(device), x, target),
        "no dropout": lambda: plain.train_step(x, target, OPTIMIZER),
    }
    # They take turns, so that a drifting clock rate meets all three alike.
    times = np.array([[timed(step, device) for step in steps.values()] for _ in range(WARM_UP + repeats)])[WARM_UP:]
    medians = np.median(times, axis=0)
    print(hardware(device))
    print(f"{layers} layers of {width:,}, batch {batch:,}, float32, {activation}, Nesterov, {repeats} steps")
    for name, median, own in zip(steps, medians, times.T, strict=True):
        print(f"{name}: median {median:.2f} ms ({own.min():.2f} to {own.max():.2f})")
    ratio = medians[1] / medians[0]
    print(f"batch-wise dropout is {ratio:.2f} times as fast as masking, and {medians[2] / medians[0]:.2f} as none")
    if not agree or dropping.skipped_steps:
        return verdict("batch-wise dropout and masking do the same work", False)
    if (device, layers, width, batch) != ("cuda", 4, 4096, 4096):
        return True
    return verdict("1.8 times as fast as masking", ratio >= 1.8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--activation", default="relu")
    parser.add_argument("--repeats", type=int, default=20)
    sys.exit(not main(**vars(parser.parse_args())))

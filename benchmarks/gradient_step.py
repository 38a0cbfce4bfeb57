"""One gradient step for 1,000 different genomes of about 50 connections on 1,024 rows.

python benchmarks/gradient_step.py --device cuda
"""

import argparse
import statistics
import sys
import time

import numpy as np

import neatgpu as ng
from neatgpu.kernels.devices import to_device
from neatgpu.learning import Adam, Trainer

from machine import hardware, verdict, wait_for

GENOMES, CONNECTIONS, ROWS, INPUTS, OUTPUTS = 1000, 50, 1024, 8, 2
WARM_UP, STEPS = 10, 200


def different_networks() -> ng.FlatPopulation:
    """Each grows on its own from the minimal genome, so that no two are related."""
    config = ng.Config(mutation={"add_node": 0.3, "add_connection": 0.9, "delete_node": 0, "delete_connection": 0})
    config = config.updated({"mutation.toggle": 0, "weight.rate": 0, "bias.rate": 0})
    rng, genomes = np.random.default_rng(0), []
    for genome in ng.Evolution(ng.Config(population=GENOMES), inputs=INPUTS, outputs=OUTPUTS, seed=0).ask():
        wanted = CONNECTIONS + rng.integers(-10, 11)
        while len(ng.Population([genome]).flatten().weights) < wanted:
            genome = genome.mutate(config, seed=rng)
        genomes.append(genome)
    return ng.Population(genomes).flatten()


def milliseconds(work, device: str) -> float:
    """The median, with the device idle before and after each call."""
    times = []
    for _ in range(WARM_UP + STEPS):
        started = time.perf_counter()
        work()
        wait_for(device)
        times.append(1e3 * (time.perf_counter() - started))
    return statistics.median(times[WARM_UP:])


def main(device: str) -> bool:
    networks, rows = different_networks(), np.random.default_rng(1).standard_normal((ROWS, INPUTS), np.float32)
    x, target = to_device(rows, device), to_device(np.tanh(rows[:, :OUTPUTS] * rows[:, -OUTPUTS:]), device)
    topologies = {part.tobytes() for part in np.split(networks.connection_points, networks.connection_offsets[1:-1])}
    trainer = Trainer(networks, Adam(0.01, gradient_clip=1.0))
    gradient = milliseconds(lambda: networks.loss_and_gradient(x, target), device)
    step = milliseconds(lambda: trainer.step(x, target), device)
    before, after = (float(each.loss(x, target).mean()) for each in (networks, trainer.networks))
    print(hardware(device))
    sizes = f"{len(networks.weights) / GENOMES:.1f} connections and {len(networks.biases) / GENOMES:.1f} neurons"
    print(f"{len(topologies):,} topologies with a mean of {sizes}; the mean loss fell from {before:.3f} to {after:.3f}")
    print(f"loss and gradient: {gradient:.3f} ms; a whole step with clipping and Adam: {step:.3f} ms")
    return device == "cpu" or verdict("a step in 1 ms or less", step <= 1 and after < before)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    sys.exit(not main(parser.parse_args().device))

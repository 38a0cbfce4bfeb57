"""Other searches inside our loop, so that they get the same episodes, normalisation, validation and step count."""

from collections.abc import Callable

import gymnasium as gym

import neatgpu as ng

from neat_python_peer import INSTALLED, their_population

FRESH = {"rate": 1.0, "replace": 1.0}
NO_HEREDITY = {"weight": FRESH, "bias": FRESH, "crossover.rate": 0.0, "selection.elitism": 0}
NO_HEREDITY |= {
    "mutation": dict.fromkeys(("add_node", "delete_node", "add_connection", "delete_connection", "toggle"), 0)
}
# The rates of neat-python's XOR example.
THEIR_RATES = {
    "weight": {"rate": 0.8, "power": 0.5, "replace": 0.125},
    "bias": {"rate": 0.7, "power": 0.5, "replace": 0.14},
    "mutation": {"add_connection": 0.5, "delete_connection": 0.5, "add_node": 0.2, "delete_node": 0.2, "toggle": 0.04},
    "speciation.weight": 0.5,
    "selection.elitism": 2,
}
Search = Callable[[str, ng.Config, int], ng.Result]


def random_search(task: str, config: ng.Config, seed: int) -> ng.Result:
    """Every genome is a fresh draw of the first topology's weights."""
    return ng.evolve(task, config=config.updated(NO_HEREDITY), seed=seed, device="cpu", progress=False)


def neat_python(task: str, config: ng.Config, seed: int) -> ng.Result:
    """It breeds, and each of its generations takes the place of ours."""
    env = gym.make(task)
    theirs = their_population(
        config, tuple(map(gym.spaces.flatdim, (env.observation_space, env.action_space))), "tanh", seed
    )

    def converted() -> list[ng.Genome]:
        return [ng.Genome.from_neat_python(genome, theirs.config) for genome in theirs.population.values()]

    def breed(generation: ng.Generation) -> None:
        def tell(genomes: list, _: object) -> None:
            for (_, genome), fitness in zip(genomes, generation.population.fitness.tolist(), strict=True):
                genome.fitness = fitness

        theirs.run(tell, 1)
        generation.inject(converted())

    options = {"seed": seed, "device": "cpu", "progress": False}
    return ng.evolve(task, config=config, genomes=converted(), callbacks=[breed], **options)


# Each has two sets of changes to the task's preset, and the better one is reported.
RIVALS: dict[str, tuple[Search, dict[str, dict]]] = {
    "random search": (random_search, {"linear": {}, "8 hidden nodes": {"genome.hidden": 8}})
}
if INSTALLED:
    RIVALS["neat-python"] = (neat_python, {"our rates": {}, "its example's rates": THEIR_RATES})

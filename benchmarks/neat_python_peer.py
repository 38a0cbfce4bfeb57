"""neat-python, set up from our settings."""

import importlib.util
import tempfile
from pathlib import Path

import neatgpu as ng

INSTALLED = importlib.util.find_spec("neat") is not None


def _settings(config: ng.Config, sizes: tuple[int, int], activation: str, seed: int) -> str:
    genome = {
        "num_inputs": sizes[0],
        "num_outputs": sizes[1],
        "num_hidden": 0,
        "feed_forward": True,
        "initial_connection": "full_direct",
        "single_structural_mutation": False,
        "compatibility_disjoint_coefficient": config.speciation.disjoint,
        "compatibility_weight_coefficient": config.speciation.weight,
        "conn_add_prob": config.mutation.add_connection,
        "conn_delete_prob": config.mutation.delete_connection,
        "node_add_prob": config.mutation.add_node,
        "node_delete_prob": config.mutation.delete_node,
        "enabled_default": True,
        "enabled_mutate_rate": config.mutation.toggle / 4,
    }
    for name, option in (("activation", activation), ("aggregation", "sum")):
        genome |= {f"{name}_default": option, f"{name}_options": option, f"{name}_mutate_rate": 0}
    for name in ("weight", "bias", "response"):
        rule = getattr(config, name)
        values = {"init_mean": rule.mean, "init_stdev": rule.std, "min_value": rule.low, "max_value": rule.high}
        values |= {"mutate_rate": rule.rate, "mutate_power": rule.power, "replace_rate": rule.rate * rule.replace}
        genome |= {f"{name}_{key}": value for key, value in values.items()}
    run = {"pop_size": config.population, "fitness_criterion": "max", "fitness_threshold": 99, "seed": seed}
    sections = {
        "NEAT": run | {"reset_on_extinction": False, "no_fitness_termination": True},
        "DefaultGenome": genome,
        "DefaultSpeciesSet": {"compatibility_threshold": config.speciation.threshold},
        "DefaultStagnation": {"species_elitism": config.selection.protected_species},
        "DefaultReproduction": {"elitism": config.selection.elitism, "survival_threshold": config.selection.survival},
    }
    return "".join(f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()) for name, keys in sections.items())


def their_population(config: ng.Config, sizes: tuple[int, int], activation: str, seed: int):
    import neat

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "neat.ini")
        file.write_text(_settings(config, sizes, activation, seed))
        parts = (neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation)
        return neat.Population(neat.Config(*parts, str(file)))

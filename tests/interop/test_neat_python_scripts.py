import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng
import neatgpu.interop.neat as neat

from support import neat_python_config, neat_python_ini, python, second_output

pytestmark = pytest.mark.filterwarnings("ignore:settings in")

SCRIPT = """
import pickle
{}
CASES = [((0, 0), 0), ((0, 1), 1), ((1, 0), 1), ((1, 1), 0)]

def eval_genomes(genomes, config):
    for key, genome in genomes:
        net = neat.nn.FeedForwardNetwork.create(genome, config)
        genome.fitness = 4 - sum((net.activate(x)[0] - y) ** 2 for x, y in CASES)

parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
config = neat.Config(*parts, "xor")
population, stats = neat.Population(config, seed=1), neat.StatisticsReporter()
for reporter in (neat.StdOutReporter(True), stats, neat.Checkpointer(5)):
    population.add_reporter(reporter)
winner = pickle.loads(pickle.dumps(population.run(eval_genomes, 300)))
print(winner, winner.size(), len(stats.get_fitness_stdev()), stats.best_unique_genomes(2)[0].key)
stats.save()
neat.Checkpointer.restore_checkpoint("neat-checkpoint-5").run(eval_genomes, 1)
net = neat.nn.FeedForwardNetwork.create(winner, config)
print([round(net.activate(x)[0]) for x, _ in CASES], winner.fitness >= 3.9, sum(stats.get_species_sizes()[0]))
"""


@pytest.mark.parametrize("first_line", ["import neat", "import neatgpu.interop.neat as neat"])
def test_one_script_runs_on_both_libraries(first_line):
    pytest.importorskip(first_line.split()[1])
    Path("xor").write_text(neat_python_ini(compatibility_threshold=3 if first_line == "import neat" else 1.2))
    run = python("-c", SCRIPT.format(first_line))
    assert run.stdout.endswith("[0, 1, 1, 0] True 150\n"), run.stderr
    assert len(Path("fitness_history.csv").read_text().split("\n")[0].split()) == 2


def in_turn(genomes, config):
    for _, genome in genomes:
        genome.fitness = second_output(genome, config)


def test_parallel_evaluation_with_own_functions_gives_the_same_run():
    config = neat_python_config(
        feed_forward=False, activation_default="soft", activation_options="soft", aggregation_default="spread"
    )
    config.genome_config.add_aggregation("spread", lambda terms: max(terms) - sum(terms))
    config.genome_config.add_activation("soft", lambda z: z / (1 + abs(z)))
    alone = neat.Population(config, seed=0).run(in_turn, 6)
    with neat.ParallelEvaluator(2, second_output) as evaluator:
        spread = neat.Population(config, seed=0).run(evaluator.evaluate, 6)
    assert (alone.key, alone.fitness, alone.genome) == (spread.key, spread.fitness, spread.genome)
    assert len(pickle.dumps(copy.deepcopy(alone))) < 3000


def test_a_restored_checkpoint_goes_on_exactly():
    population = neat.Population(neat_python_config(), seed=0)
    population.add_reporter(neat.Checkpointer(3, filename_prefix="saved-"))
    whole = population.run(in_turn, 8)
    restored = neat.Checkpointer.restore_checkpoint("saved-3")
    assert (restored.generation, restored.config.fitness_threshold) == (3, 1e9)
    assert (restored.run(in_turn, 5).genome, list(restored.population)) == (whole.genome, list(population.population))
    with pytest.raises(ng.UsageError, match="unlike new_config"):
        neat.Checkpointer.restore_checkpoint("saved-6", neat_python_config(num_inputs=5))


def test_changed_attributes_and_the_fitness_criterion_count():
    config = neat_python_config(fitness_criterion="mean")
    config.pop_size, config.fitness_threshold = 12, 0.5
    population = neat.Population(config, seed=0)
    population.run(in_turn)
    assert (len(population.population), population.evolution.top(12).fitness.mean() >= 0.5) == (12, True)


def test_a_solved_population_stays_scored_and_can_go_on_at_another_size():
    def label(genomes, config):
        for key, genome in genomes:
            genome.fitness, genome.note = np.array([key]), f"number {key}"

    population = neat.Population(neat_python_config(fitness_threshold=0), seed=0)
    assert (population.run(label).note, population.generation, population.population[3].fitness) == ("number 29", 0, 3)
    population.config.pop_size = 9
    population.run(label)
    assert (population.generation, len(population.population)) == (1, 9)


def test_an_old_winner_of_neat_pythons_runs_here():
    real = pytest.importorskip("neat")
    config = neat_python_config()
    parts = real.DefaultGenome, real.DefaultReproduction, real.DefaultSpeciesSet, real.DefaultStagnation
    theirs = real.Population(real.Config(*parts, "config"), seed=0)
    winner = next(iter(theirs.population.values()))
    expected = real.nn.FeedForwardNetwork.create(winner, theirs.config).activate([0.1, 0.2])
    assert neat.nn.FeedForwardNetwork.create(winner, config).activate([0.1, 0.2]) == pytest.approx(expected, abs=1e-6)
    real.Checkpointer(1).save_checkpoint(theirs.config, theirs.population, theirs.species, 0)
    with pytest.raises(ng.UsageError, match="neat-python's own pickle"):
        neat.Checkpointer.restore_checkpoint("neat-checkpoint-0")


def test_mistakes_are_named():
    with pytest.raises(ng.UsageError, match="num_inputs in config must be at least 1"):
        neat_python_config(num_inputs=0)
    with pytest.raises(ng.UsageError, match=r"only neat\.DefaultGenome is supported"):
        neat.Config(dict, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation, "config")

"""Novelty search, several objectives, HyperNEAT and CTRNNs in whole runs."""

import dataclasses
import json
import pickle
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu import plots
from neatgpu.environments.maze import maze
from neatgpu.environments.squares import picture
from neatgpu.tasks.registry import registered_tasks

from support import XOR_X, grown, without_timings

PRESETS = ["novelty", "pareto", "hyperneat", "ctrnn"]
QUIET = {"seed": 0, "progress": False}


def short(preset, task, generations, **changes):
    return ng.preset(preset, task).updated(
        {"population": 40, "limits": {"generations": generations, "stop_at": None}} | changes
    )


@pytest.mark.parametrize("task", [*registered_tasks(), "dataset", "LunarLander-v3", "Hopper-v5"])
def test_every_preset_lies_over_every_task(task):
    for preset in PRESETS:
        ng.preset(preset, task).save("config.toml")
        assert ng.Config.load("config.toml") == ng.preset(preset, task) != ng.preset(task)


def test_presets_stack_over_the_tasks_own():
    both = ng.preset(["novelty", "ctrnn"], "xor")
    assert both == ng.preset("ctrnn", "xor").updated({"novelty.weight": 1, "selection.stagnation": None})
    with pytest.raises(ng.UsageError, match="list of their names"):
        ng.preset("novelty", both)


@pytest.mark.parametrize(
    ("preset", "task", "changes"),
    [
        ("novelty", "maze", {}),
        ("pareto", "MountainCar-v0", {}),
        ("hyperneat", "CartPole-v1", {"evaluation.normalize": True}),
        ("ctrnn", "CartPole-v1", {}),
        ("hyperneat", "xor", {"selection.objectives": ["fitness", "novelty", "connections"]}),
    ],
)
def test_resuming_is_exact(preset, task, changes, device):
    whole = ng.evolve(task, config=short(preset, task, 8, **changes), device=device, **QUIET)
    ng.evolve(task, config=short(preset, task, 4, **changes), device=device, out="run", **QUIET)
    resumed = ng.resume("run", config={"limits.generations": 8}, progress=False)
    assert without_timings(resumed) == without_timings(whole)
    assert (resumed.champion.genome, resumed.test_score) == (whole.champion.genome, whole.test_score)
    assert {name: list(own) for name, own in resumed.archives.items()} == {
        name: list(own) for name, own in whole.archives.items()
    }
    assert [each.objectives for each in resumed.front] == [each.objectives for each in whole.front]


def test_novelty_explores_more_of_the_maze(device):
    def cells(preset):
        seen, config = set(), short(preset, "maze", 50, population=150)
        for seed in range(3):

            def watch(generation, seed=seed):
                seen.update((seed, *cell) for cell in (generation.population.behaviours // 10).tolist())

            ng.evolve("maze", config=config, callbacks=[watch], device=device, **QUIET | {"seed": seed})
        return len(seen)

    assert cells("novelty") > 1.2 * cells("maze")


def test_the_compiled_maze_is_gymnasiums(device):
    population = ng.Evolution(ng.Config(population=12), inputs=10, outputs=2, seed=0).ask()
    compiled = ng.evaluate("maze", population, episodes=1, device=device)
    plain = ng.evaluate(lambda: gym.make("neatgpu/Maze-v0"), population, episodes=1, workers=0, behaviours=True)
    assert np.isclose(compiled.behaviours, plain.behaviours, atol=0.01).all(axis=1).mean() >= 0.75
    assert_allclose(compiled.fitness, -np.hypot(*(compiled.behaviours - [12, 88]).T), rtol=1e-5)
    assert (gym.spec("neatgpu/Maze-v0").max_episode_steps, gym.spec("neatgpu/Maze-v0").reward_threshold) == (
        maze.max_steps,
        maze.threshold,
    )


def test_no_robot_passes_through_a_wall():
    env, rng = (
        dataclasses.replace(maze, reset=lambda rng: [12, 60, rng.uniform(0, 7)]).to_gymnasium(),
        np.random.default_rng(0),
    )
    for seed in range(3):
        env.reset(seed=seed)
        for _ in range(200):
            x, y = env.step([rng.uniform(-0.3, 1), 1])[4]["behaviour"]
            assert 0 < x < 100
            assert 0 < y < 72


def test_a_picture_has_two_squares_apart():
    for field, (row, column) in map(picture, range(50)):
        assert field.sum() == 10
        assert field.reshape(11, 11)[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].sum() == 9


def test_behaviours_of_every_kind_of_task(device):
    balancers, logic = (
        ng.Population(grown(seed, inputs=i, outputs=o) for seed in range(4)) for i, o in ((4, 2), (2, 1))
    )
    asking = {"behaviours": True, "episodes": 2, "device": device}
    compiled = ng.evaluate("CartPole-v1", balancers, **asking).behaviours
    real = ng.evaluate("CartPole-v1", balancers, config={"evaluation.compiled": False}, workers=0, **asking).behaviours
    assert_allclose(compiled, real, atol=1e-3)
    assert compiled.shape == (4, 4)
    assert ng.evaluate("CartPole-v1", balancers, device=device).behaviours is None
    assert_allclose(ng.evaluate("xor", logic, **asking).behaviours, logic.flatten().forward(XOR_X)[:, :, 0], atol=1e-5)
    assert ng.evaluate(ng.FitnessFunction(lambda policy: 0, inputs=2, outputs=1), logic, **asking).behaviours.shape == (
        4,
        16,
    )


@pytest.mark.parametrize("batched", [False, True])
def test_a_fitness_function_gives_behaviours_and_objectives(batched):
    def function(network, seed):
        y = network.forward([[1, 0]])[:, 0, 0] if batched else network.forward([1, 0])[0]
        return ng.Evaluation(y, behaviours=np.stack([y, 2 * y], axis=-1), objectives=-y)

    task = ng.FitnessFunction(function, inputs=2, outputs=1, batched=batched, noisy=True)
    found = ng.evaluate(task, [grown(seed, inputs=2, outputs=1) for seed in range(3)], episodes=2, device="cpu")
    assert_allclose(found.behaviours, found.fitness[:, None] * [1, 2])
    assert_allclose(found.objectives, -found.fitness[:, None])


def test_the_front_is_undominated_stored_and_drawn():
    result = ng.evolve("Acrobot-v1", config=short("pareto", "Acrobot-v1", 30), out="run", device="cpu", **QUIET)
    fitness, connections = np.transpose([list(member.objectives.values()) for member in result.front])
    assert len(fitness) > 1
    assert (np.diff(fitness) < 0).all()
    assert (np.diff(connections) < 0).all()
    assert fitness[0] >= result.validation_score - 15
    for stored, member in zip(json.loads(Path("run/front.json").read_text()), result.front, strict=True):
        assert (ng.load(f"run/{stored['file']}").genome, stored["objectives"]) == (
            member.policy.genome,
            member.objectives,
        )
        assert len(member.policy.genome.pruned().connections) == member.objectives["connections"]
    assert plots.front("run").axes[0].collections[0].get_offsets().tolist() == np.c_[connections, fitness].tolist()
    assert "Plot of the front" in ng.report("run").read_text()
    ng.resume("run", config={"selection.objectives": [], "limits.generations": 31}, progress=False)
    assert not [*Path("run").glob("front.json"), *Path("run/front").iterdir()]


@pytest.mark.parametrize("preset", ["hyperneat", "ctrnn"])
def test_an_encoded_champion_is_a_policy_like_any_other(preset):
    config = short(preset, "CartPole-v1", 4, novelty={"weight": 0.3})
    result = ng.evolve("CartPole-v1", config=config, out="run", device="cpu", **QUIET)
    policy = pickle.loads(pickle.dumps(ng.load("run")))
    assert policy.genotype == result.champion.genotype != policy.genome
    assert ng.encoding_of(config).express(ng.Population([policy.genotype]), 4, 2)[0] == policy.genome
    scores = [
        ng.evaluate("CartPole-v1", each, config=config, device="cpu").scores for each in (policy, policy.genotype)
    ]
    assert scores[0].tolist() == scores[1].tolist()
    ng.export("run", "champion.py")
    exported = runpy.run_path("champion.py")["Network"]()
    for x in np.random.default_rng(0).normal(size=(5, 4)):
        assert_allclose(exported.forward(x), policy.forward(x), atol=1e-4)
    page = ng.report("run").read_text()
    assert ("Plot of the behaviours" in page, "Plot of the substrate" in page) == (True, preset == "hyperneat")


@pytest.mark.parametrize("preset", PRESETS)
def test_on_a_dataset_and_a_gymnasium_task(preset):
    x = np.random.default_rng(0).normal(size=(60, 2))
    data = ng.Dataset(x, x[:, 0] - x[:, 1])
    fitted = ng.evolve(data, config=short(preset, data, 2), device="cpu", **QUIET)
    assert np.isfinite(fitted.champion.predict(x)).all()
    few = {"validation": {"episodes": 3, "test_episodes": 3, "screening_episodes": 2}, "population": 8}
    assert (
        ng.evolve("FrozenLake-v1", config=short(preset, "FrozenLake-v1", 2, **few), workers=0, **QUIET).generations == 2
    )


class Mirrored(ng.Encoding):
    def express(self, genomes, inputs, outputs, device="cpu"):
        return genomes.with_parameters(-genomes.flatten().parameters)


def test_an_encoding_of_your_own():
    result = ng.evolve("xor", config={"limits.generations": 3}, encoding=Mirrored(), out="run", device="cpu", **QUIET)
    own, stood_for = (
        ng.Population([each]).flatten().parameters for each in (result.champion.genotype, result.champion.genome)
    )
    assert_allclose(own, -stood_for)
    with pytest.raises(ng.UsageError, match="'Mirrored'; pass that again as encoding="):
        ng.resume("run")
    with pytest.raises(ng.UsageError, match="cannot change its encoding"):
        ng.resume("run", encoding=Mirrored(), config={"encoding": "ctrnn"})
    assert ng.resume("run", encoding=Mirrored(), config={"limits.generations": 4}, progress=False).generations == 4


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"encoding": "hyperneat", "ppo.every": 2}, "ppo.every must be none .* no genes to go back into"),
        ({"encoding": "ctrnn", "learning.steps": 5}, "learning.steps must be 0"),
        ({"encoding": "hyperneat", "genome.recurrent": True}, "a CPPN is asked once"),
        ({"encoding": "ctrnn", "mutation.aggregations": ["max"]}, "integrate a sum"),
        ({"encoding": "ctrnn", "time_constant.low": 0}, "above 0"),
        ({"selection.objectives": ["fitness"]}, "at least two"),
        ({"selection.objectives": ["fitness", "size"]}, 'each "fitness" or "connections"'),
        ({"selection.objectives": ["fitness", "task"], "novelty.weight": 0.5}, 'list "novelty" among them'),
        ({"hyperneat.hidden": [3, 0]}, "at least one node"),
        ({"hyperneat.links": [[1, 0]]}, "none to the inputs"),
        ({"hyperneat": {"hidden": [2], "links": [[0, 1]]}}, "to the outputs"),
        ({"hyperneat.coordinates": [[[0, 0]], [[1]]]}, "as many numbers"),
        ({"hyperneat": {"coordinates": [[[0]], [[1]]], "hidden": [2]}}, "places every node itself"),
    ],
)
def test_what_cannot_work_is_refused_when_the_config_is_read(changes, reason):
    with pytest.raises(ng.UsageError, match=reason):
        ng.Config().updated(changes)

"""MAP-Elites: its cells beside pyribs', its handling of noise, its variation, and whole runs."""

import base64
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neatgpu as ng
from neatgpu import plots
from neatgpu.genome.genes import take
from neatgpu.genome.population import Metadata, columns_of, population_from
from neatgpu.runs import ancestry
from neatgpu.search.behaviour_map import behaviour_map
from neatgpu.search.elite_archive import Tally, survivors
from neatgpu.search.line_variation import Moves, vary
from neatgpu.tasks.registry import registered_tasks

from support import linear, without_timings

QUIET = {"seed": 0, "progress": False}
BOX = np.array([[-1.0, 0.0], [1.0, 5.0]])


def run(task, generations, changes=None, **options):
    brief = {"population": 40, "limits.generations": generations}
    config = ng.preset("map-elites", task).updated(brief).updated(changes or {})
    return ng.evolve(task, config=config, **QUIET | {"device": "cpu"} | options)


def map_of(reach=BOX, **settings):
    return behaviour_map(ng.Config(map_elites=settings).map_elites, reach)


def assert_same_elites(one, other):
    one, other = one.archives["elites"], other.archives["elites"]
    for name in ("ids", "parents", "fitness", "behaviours", "species"):
        assert_array_equal(getattr(one, name), getattr(other, name))
    assert_array_equal(one.flatten().parameters, other.flatten().parameters)


class Dial(ng.Task):
    """A network's two outputs are its behaviour, and its third is its fitness, to which `noise` is added."""

    inputs, outputs = 1, 3

    def __init__(self, noise=0.0):
        self.noise, self.noisy, self.told = noise, noise > 0, []

    def truth(self, population):
        return population.flatten().forward(np.ones((1, 1), np.float32))[:, 0].astype(float)

    def evaluate(self, population, trial):
        found = self.truth(population)
        fitness = found[:, 2] + self.noise * np.random.default_rng(trial.seeds).normal(size=len(found))
        self.told.append((fitness, found[:, :2]))
        return ng.Evaluation(fitness, behaviours=found[:, :2], steps=len(found))


@pytest.mark.parametrize("archive", ["grid", "cvt"])
def test_pyribs_keeps_the_same_elites(archive):
    archives, task = pytest.importorskip("ribs.archives"), Dial()
    settings = {"archive": archive, "grid": [5, 9], "centroids": 50, "low": [-0.9, -0.5], "high": [0.9, 1], "floor": -1}
    result, (low, high) = run(task, 6, {"map_elites": settings}), np.array([settings["low"], settings["high"]])
    shared = {"solution_dim": 1, "ranges": np.c_[low, high], "qd_score_offset": -1}
    if archive == "grid":
        judge, scaled = archives.GridArchive(dims=[5, 9], epsilon=0, **shared), lambda rows: rows
    else:
        judge = archives.CVTArchive(centroids=map_of(**settings).cells.tree.data, **shared | {"ranges": [(0, 1)] * 2})
        scaled = lambda rows: (rows.clip(low, high) - low) / (high - low)  # noqa: E731
    for i, ((fitness, behaviours), metrics) in enumerate(zip(task.told, result.history, strict=True)):
        judge.add(40 * i + np.arange(40)[:, None], fitness, scaled(behaviours))
        assert_allclose([metrics.coverage, metrics.qd_score], [judge.stats.coverage, judge.stats.qd_score])
    elites, theirs = result.archives["elites"], judge.data()
    order = np.argsort(theirs["index"])
    assert 20 < len(elites) < 50
    assert_array_equal(elites.species, theirs["index"][order])
    assert_array_equal(elites.fitness, theirs["objective"][order])
    assert_array_equal(task.truth(elites), np.c_[elites.behaviours, elites.fitness])


def test_a_tessellations_cells_are_of_about_one_size():
    cells = map_of(np.outer([0, 1], np.ones(3)), centroids=40).cells
    counts = np.bincount(cells.cells_of(np.random.default_rng(1).random((20_000, 3))), minlength=cells.size)
    assert counts.std() / counts.mean() < 0.3  # random centroids give over 0.45


def test_the_survivors_are_those_whom_nobody_in_their_cell_outdoes():
    rng = np.random.default_rng(0)
    cells, scorings, fitness = rng.integers(12, size=300), rng.integers(1, 7, 300), rng.integers(30, size=300) * 1.0
    marks = np.c_[np.minimum(scorings, 4), fitness]
    as_good, better = (marks[:, None] >= marks).all(axis=2), (marks[:, None] > marks).any(axis=2)
    outdoes = (cells[:, None] == cells) & as_good & (better | np.triu(np.ones((300, 300), bool), 1))
    staying = survivors(Tally(scorings, fitness, np.zeros((300, 1))), cells, 4)
    assert sorted(staying) == np.flatnonzero(~outdoes.any(axis=0)).tolist()
    assert (np.diff(cells[staying] * 10 - marks[staying, 0]) > 0).all()


def test_scoring_again_takes_the_luck_out_of_the_map():
    luck, truth = {}, {}
    for scorings in (1, 5):
        task, settings = Dial(noise=1.0), {"grid": [4], "low": [-1], "high": [1], "scorings": scorings}
        elites = run(task, 60, {"population": 100, "map_elites": settings}).archives["elites"]
        truth[scorings] = task.truth(elites)[:, 2].mean()
        luck[scorings] = elites.fitness.mean() - truth[scorings]
    assert luck[1] > 2
    assert luck[5] < luck[1] / 3
    assert truth[5] > truth[1]


def test_a_child_moves_only_in_shared_genes_and_as_if_inputs_were_standard():
    parent = linear(2, 1, [], [(-1, 0, 1.0), (-2, 0, 2.0)])
    mutant = linear(2, 1, [], [(-1, 0, 3.0), (-2, 0, 4.0)])
    mate = linear(2, 1, [7], [(-1, 0, 5.0), (-2, 7, 9.0), (7, 0, 9.0)]).replace_node(0, bias=2.0)
    stock = columns_of(ng.Population([parent, mutant, mate]))[0]
    children, inputs = take(stock, np.array([1, 0, 0])), ng.Normalization([10, 0], [4, 0.25])
    moves = Moves(np.zeros(3, int), np.array([0.5, 0, 0]), np.full(3, 2), np.array([0, 0.25, -100]))
    vary(children, stock, moves, inputs, ng.Config())
    found = [
        (*(each.weight for each in sorted(child.connections, key=lambda each: -each.source)), child.nodes[-1].bias)
        for child in population_from(children, Metadata())
    ]
    assert found == [(1.5, 4.0, -5.0), (2.0, 2.0, 0.5), (-30.0, 2.0, -30.0)]


def test_the_maze_is_solved_and_its_elites_do_what_is_recorded(device):
    result = run("maze", 100, {"population": 256, "limits.stop_at": "task"}, device=device)
    elites = result.archives["elites"]
    again = ng.evaluate("maze", elites, episodes=1, behaviours=True, device=device)
    assert (result.solved, result.map_bounds) == (True, ((0, 100), (0, 100)))
    assert_array_equal(np.c_[again.fitness, again.behaviours], np.c_[elites.fitness, elites.behaviours])
    assert_array_equal(elites.species, (elites.behaviours // (100 / 32)) @ [32, 1])
    assert len({len(genome.connections) for genome in elites}) > 3


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("maze", {}),
        ("CartPole-v1", {"map_elites.centroids": 30, "validation.episodes": 10}),
        ("xor", {"encoding": "hyperneat", "map_elites.dimensions": [3, 0]}),
    ],
)
def test_resuming_is_exact_for_any_number_of_threads(task, changes, device, use_threads):
    whole = run(task, 9, changes, device=device)
    use_threads(3)
    run(task, 5, changes, device=device, out="run")
    resumed = ng.resume("run", config={"limits.generations": 9}, progress=False)
    assert without_timings(resumed) == without_timings(whole)
    assert resumed.champion.genome == whole.champion.genome
    assert_same_elites(resumed, whole)
    assert list(ng.Population.load("run/elites.npz")) == list(whole.archives["elites"])


def test_every_step_is_counted_and_a_run_goes_on_with_another_map():
    once = {"evaluation.max_steps": 7, "map_elites.grid": [200]}
    result = run("maze", 3, once, out="run")
    measuring = result.env_steps - run("maze", 3, once | {"map_elites.scale_steps": False}).env_steps
    assert result.env_steps - measuring == 7 * 3 * (40 + 1)
    assert 7 * 2 * 10 < measuring <= 7 * 2 * 32
    coarse = ng.resume("run", config={"map_elites.grid": [1]}, progress=False).archives["elites"]
    assert coarse.fitness.tolist() == [result.archives["elites"].fitness.max()]


def test_the_box_widens_to_hold_every_behaviour():
    task = Dial()
    result = run(task, 5, {"genome.output_activation": "identity", "map_elites.dimensions": [1]})
    seen = np.concatenate([behaviours for _, behaviours in task.told])[:, 1]
    assert result.map_bounds == ((seen.min(), seen.max()),)
    assert run(Dial(), 1, {"genome.output_activation": "sigmoid"}).map_bounds == ((0, 1), (0, 1))


def test_given_genomes_are_scored_as_they_are():
    founder, guest = (linear(1, 3, [], [(-1, 2, weight)]) for weight in (50.0, 60.0))
    callbacks = [lambda generation: generation.generation == 1 and generation.inject(guest)]
    result = run(Dial(), 2, {"mutation.add_connection": 0}, genomes=[founder], callbacks=callbacks)
    assert [metrics.best_fitness for metrics in result.history] == [50, 60]
    assert result.champion.genome == guest


def test_the_ancestry_reaches_back_through_resting_elites(monkeypatch):
    monkeypatch.setattr(ancestry, "_GENERATIONS_BETWEEN_PRUNINGS", 1)
    tree = run(Dial(), 20, {"record.ancestry": True, "population": 10, "genome.output_activation": "identity"}).ancestry
    assert nx.dag_longest_path_length(tree) > 1
    assert {tree.nodes[node]["generation"] for node, parents in tree.in_degree if not parents} == {1}


def test_failures_hold_no_cell_and_an_emptied_map_starts_again():
    class Fickle(Dial):
        def evaluate(self, population, trial):
            found = super().evaluate(population, trial)
            found.behaviours[::2] = np.inf
            found.fitness[:] = np.nan if trial.stage == "training" and next(outages) else found.fitness
            return found

    outages = iter([False, True, False, True])
    result = run(Fickle(noise=0.1), 3, {"map_elites.grid": [2]})
    assert [metrics.coverage > 0 for metrics in result.history] == [True, False, True]
    assert (result.archives["elites"].ids >= 70).all()
    assert np.isfinite(result.archives["elites"].behaviours).all()
    with pytest.raises(ng.UsageError, match="none of the 40 networks has a finite fitness and behaviour"):
        run(Fickle(noise=0.1), 1)


def test_the_report_and_the_plots_show_the_map():
    result = run("maze", 3, {"map_elites.grid": [4, 8]}, out="run")
    elites, expected = result.archives["elites"], np.full(32, np.nan)
    expected[elites.species] = elites.fitness
    for source in (result, "run"):
        assert_array_equal(plots.elites(source).axes[0].images[0].get_array().filled(np.nan), expected.reshape(4, 8).T)
    assert plots.coverage("run").axes[0].lines[0].get_ydata()[-1] == 100 * len(elites) / 32
    assert_allclose(plots.qd_score(result).axes[0].lines[0].get_ydata()[-1], (elites.fitness + 125).sum())
    page = ng.report("run").read_text()
    assert f"<dt>Coverage</dt><dd>{len(elites) / 32:.1%}" in page
    assert re.findall('alt="Plot of (?:the )?(\\w+)', page)[:3] == ["elites", "coverage", "qd_score"]
    assert b"<image" in base64.b64decode(re.search('base64,([^"]+)', page)[1])

    plain = ng.evolve("xor", config={"limits.generations": 1}, out="plain", **QUIET)
    assert not Path("plain/elites.npz").exists()
    for plot, source in ((plots.elites, plain), (plots.elites, "plain"), (plots.coverage, plain)):
        with pytest.raises(ng.UsageError, match="map-elites"):
            plot(source)


@pytest.mark.parametrize("dimensions", [[0], [0, 1], [0, 1, 2]])
def test_a_tessellation_of_any_size_is_drawn(dimensions):
    result = run("xor", 2, {"map_elites": {"archive": "cvt", "centroids": 20, "dimensions": dimensions}})
    axes, fitness = plots.elites(result).axes[0], result.archives["elites"].fitness
    if len(dimensions) == 2:
        assert set(axes.images[0].get_array().compressed()) == set(fitness)
    else:
        assert len(axes.collections[0].get_offsets()) == len(fitness)


@pytest.mark.parametrize("task", [*registered_tasks(), "dataset", "LunarLander-v3", "Hopper-v5"])
def test_the_preset_lies_over_every_task(task):
    ng.preset("map-elites", task).save("config.toml")
    assert ng.Config.load("config.toml") == ng.preset("map-elites", task)


def test_naming_a_setting_asks_for_the_preset():
    config = {"map_elites.grid": [3], "limits.generations": 1}
    assert ng.evolve("maze", config=config, **QUIET).config.map_elites.high == (100,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"map_elites.grid": [0]}, "map_elites.grid must list sides"),
        ({"map_elites.grid": [2000]}, "over 1,000,000 cells on 2 axes"),
        ({"map_elites.grid": [2, 2, 2]}, "one for each of the map's 2 axes, got 3"),
        ({"map_elites.dimensions": [2]}, "places in a behaviour, which has 2 numbers"),
        ({"map_elites.dimensions": [1, 1]}, "different places"),
        ({"map_elites.low": [100]}, "low must be below high"),
        ({"map_elites.low": [0, 0]}, "as many numbers as high"),
        ({"evaluation.normalize": True}, "would change every elite"),
        ({"novelty.weight": 0.5}, 'search = "map-elites" needs it off'),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(ng.UsageError, match=message):
        run("maze", 1, changes)


def test_a_tessellation_that_would_take_too_long_is_refused():
    with pytest.raises(ng.UsageError, match="times the map's 300 axes must be at most 262,144"):
        map_of(np.zeros((2, 300)))

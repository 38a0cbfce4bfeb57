"""Reports, plots, videos and TensorBoard."""

import base64
import html.parser
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch

import neatgpu as ng
from neatgpu import plots
from neatgpu.cli.running import outcome
from neatgpu.environments import maze
from neatgpu.reporting.findings_file import kept_findings
from neatgpu.tasks.diagnosis import diagnosis

from support import ROOT, linear, python, wide

HOSTILE = '<script>alert("$x$")</script>'


def xor_run(generations=12, **arguments):
    config = {"limits": {"generations": generations, "stop_at": None}}
    return ng.evolve("xor", seed=0, config=config, progress=False, **arguments)


class Page(html.parser.HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(file).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_names_stay_text():
    task = ng.FitnessFunction(lambda policy: policy.forward([1])[0], inputs=1, outputs=1)
    task.name = HOSTILE
    ng.register_activation("own", lambda z: z)
    ng.evolve(task, config={"limits.generations": 1, "genome.output_activation": "own"}, out="run", progress=False)
    assert python("-m", "neatgpu", "report", "run").stdout == "wrote run/report.html\n"  # where "own" is unknown
    page = Page("run/report.html")
    sources = [attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes]
    drawings = [
        base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True) for source in sources
    ]
    assert [ElementTree.fromstring(drawing).tag[-3:] for drawing in drawings] == ["svg"] * 5
    assert "script" not in dict(page.tags)
    assert all(text in page.text for text in (HOSTILE, "not solved", 'output_activation = "own"'))


def test_a_run_that_is_still_going_can_be_reported():
    xor_run(out="run")
    Path("run/summary.json").unlink()
    Path("run/metrics.jsonl").write_text(Path("run/metrics.jsonl").read_text()[:-150])
    assert "unfinished" in Page(ng.report("run", "page.html")).text
    assert len(plots.fitness("run").axes[0].lines[0].get_xdata()) == 11
    with pytest.raises(ng.UsageError, match="absent is not a run folder"):
        ng.report("absent")


def fitted(x, y, **arguments):
    config = {"population": 4, "limits.generations": 1, "genome.hidden": 0}
    dataset = ng.Dataset(x, y, **arguments)
    return dataset, ng.evolve(dataset, seed=0, config=config, out="run", device="cpu", progress=False)


def test_a_classifiers_report_shows_its_confusion_beside_the_baseline():
    x = np.random.default_rng(0).normal(size=(500, 2))
    y = np.where(np.arange(500) < 50, HOSTILE, "well")
    x[:50, 0] += 2
    dataset, result = fitted(x, y, features=["glucose", HOSTILE])
    page, rows = Page(ng.report("run")), dataset.test_rows
    found = int((result.champion.predict(x[rows])[y[rows] == HOSTILE] == HOSTILE).sum())
    assert 0 < found < 10
    assert f"{HOSTILE}{found}{10 - found}{found / 10:.2f}" in page.text
    assert "Baseline: always the commonest class0.9Validation" in page.text
    assert f"glucose{ng.importance(result.champion, dataset)['glucose']:.3g}" in page.text
    assert "script" not in dict(page.tags)
    assert f"baseline 0.9 (always the commonest class); the lowest recall is {found / 10:.2f}" in outcome(result)


def test_a_regressions_findings_belong_to_one_champion():
    x = np.random.default_rng(0).normal(size=(100, 1))
    dataset, result = fitted(x, 50 + 10 * x)
    findings, truth = kept_findings("run"), 50 + 10 * x[:, 0]
    test, mean = truth[dataset.test_rows], truth[dataset.training_rows].mean()
    assert findings["baseline"] == pytest.approx(1 - ((test - mean) ** 2).mean() / test.var())
    assert findings["actual"][0] == pytest.approx(test)
    assert findings["predicted"][0] == pytest.approx(result.champion.predict(x[dataset.test_rows]))
    with pytest.raises(ng.UsageError, match="a run's own files"):
        ng.report("run", "run/findings.json")
    result.champion.with_genome(ng.Genome(1, 1)).save("run/champion.json")
    assert kept_findings("run") is None
    Path("run/findings.json").write_text("{")
    assert "Residuals" in Page(ng.report("run", task=dataset)).text
    with pytest.warns(UserWarning, match="findings.json cannot be read"):
        assert "It was not measured: the file does not say" in Page(ng.report("run")).text


@pytest.mark.parametrize(("labels", "baseline"), [("aab", 0.8), ("abc", 0.8), ([0.5, 0.5, 7.5], 0)])
def test_the_baseline_counts_rows_by_their_weights(labels, baseline):
    split = ["training"] * 3 + ["test"] * 3
    dataset = ng.Dataset(np.arange(6), list(labels) * 2, split=split, validation=0, weights=[1, 1, 8] * 2)
    policy = dataset.make_policy(ng.Genome(1, dataset.outputs), None)
    assert diagnosis(dataset, policy)["baseline"] == pytest.approx(baseline, abs=1e-5)


@pytest.mark.parametrize("env_args", [{}, {"render_mode": "human"}])
def test_a_built_in_tasks_report_measures_the_importance_unseen(cartpole_run, env_args, monkeypatch):
    lost = ng.importance(cartpole_run.champion, episodes=20)
    document = json.loads(Path("run/champion.json").read_text())
    document["recipe"]["env_args"] = env_args
    Path("run/champion.json").write_text(json.dumps(document))
    monkeypatch.setattr("gymnasium.envs.classic_control.CartPoleEnv.render", lambda _: pytest.fail("it drew a frame"))
    assert f"pole spin{lost['pole spin']:.3g}" in Page(ng.report("run")).text


def test_the_mazes_plot_shows_its_walls():
    config = {"population": 10, "limits.generations": 1, "novelty.weight": 1.0}
    for run in (ng.evolve("maze", seed=0, config=config, out="run", progress=False), "run"):
        (walls,) = plots.behaviours(run).axes[0].findobj(LineCollection)
        assert np.reshape(walls.get_segments(), (-1, 4)).tolist() == list(map(list, maze.WALLS))


def test_plots_show_the_history():
    result = xor_run(out="run")
    for run in (result, result.history, "run"):
        drawn = [
            list(line.get_ydata()) for figure in (plots.fitness(run), plots.size(run)) for line in figure.axes[0].lines
        ]
        fields = ["mean_fitness", "best_fitness", "champion_score", "mean_connections", "mean_neurons"]
        assert drawn == [[getattr(metrics, field) for metrics in result.history] for field in fields]
    axes = plots.species(result).axes[0]
    assert len(axes.collections) == 1 + len({name for metrics in result.history for name in metrics.species_sizes})
    assert (axes.dataLim.ymax, len(plots.phases(result).axes[0].collections)) == (100, 6)


def test_a_network_shows_its_expressed_genes_from_left_to_right():
    genome = linear(2, 1, [5, 6, 7], [(-1, 5, 1.0), (5, 6, -1.0), (6, 0, 1.0), (0, 5, 1.0, True), (-2, 7, 1.0)])
    axes = plots.network(genome).axes[0]
    columns = {text.get_text(): text.xy[0] for text in axes.texts if len(text.get_text()) == 2}
    assert columns == {"x0": 0, "x1": 0, "h0": 1, "h1": 2, "y0": 3}
    assert sorted(arrow.get_linestyle() for arrow in axes.findobj(FancyArrowPatch)) == ["-", "-", "-", "--"]


@pytest.mark.parametrize("genome", [ng.Genome(1, 1), linear(1, 1, [], [(0, 0, 0.0, True)]), wide(300)], ids=repr)
def test_genomes_draw_themselves_in_notebooks_without_graphviz(genome, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert ElementTree.fromstring(genome._repr_svg_()).tag.endswith("svg")


def test_tensorboard_reads_what_the_callback_writes():
    accumulators = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    result = xor_run(callbacks=[ng.TensorBoard("logs")])
    events = accumulators.EventAccumulator("logs").Reload().Scalars("best_fitness")
    assert [(event.step, event.value) for event in events] == [
        (row.generation, np.float32(row.best_fitness)) for row in result.history
    ]


@pytest.fixture
def cartpole_run():
    config = {"limits.generations": 3, "evaluation.max_steps": 30}
    return ng.evolve("CartPole-v1", seed=0, config=config, out="run", progress=False)


@pytest.mark.parametrize("file", ["clip.gif", "clip.mp4"])
def test_a_video_has_a_frame_for_every_step(file, cartpole_run):
    imageio = pytest.importorskip("imageio.v2")
    pytest.importorskip("imageio_ffmpeg")
    assert ng.play(cartpole_run.champion, video=file, episodes=2) == [30, 30]
    with imageio.get_reader(file) as reader:
        frames = [np.array(frame) for frame in reader]
    assert (len(frames), frames[0].shape[:2]) == (62, (400, 600))
    assert not np.array_equal(frames[0], frames[20])


@pytest.mark.usefixtures("cartpole_run")
def test_playing_in_a_window():
    pytest.importorskip("pygame")
    assert python("-m", "neatgpu", "play", "run", SDL_VIDEODRIVER="dummy").stdout.endswith("score 30\n")


@pytest.mark.usefixtures("cartpole_run")
def test_what_cannot_be_played_is_named(monkeypatch):
    xor_run(1, out="xor")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    for source, video, message in [
        ("run", None, "no display"),
        ("run", "a.avi", r"\.gif or an"),
        ("xor", "a.gif", "nothing to draw"),
    ]:
        with pytest.raises(ng.UsageError, match=message):
            ng.play(source, video=video)


def test_a_video_follows_a_running_robot(monkeypatch):
    pytest.importorskip("imageio")
    pytest.importorskip("mujoco")
    cameras = set()

    def render(renderer, mode):
        cameras.add(renderer.model.camera(renderer.camera_id).name if renderer.camera_id >= 0 else "free")
        return np.zeros((8, 8, 3), np.uint8)

    monkeypatch.setattr("gymnasium.envs.mujoco.mujoco_rendering.MujocoRenderer.render", render)
    ng.play(ROOT / "tests/fixtures/gaits/Hopper.json", "Hopper-v5", video="hopper.gif")
    assert cameras == {"track"}

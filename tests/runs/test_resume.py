import contextlib
import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import pytest

import neatgpu as ng
from neatgpu.runs import folder
from neatgpu.storage.archive import read_archive, write_archive

from support import python, without_timings
from toy_envs import Echo

CONFIG = {
    "search": "neat",
    "population": 40,
    "genome.recurrent": True,
    "evaluation": {"normalize": True, "episodes": 2},
    "validation": {"episodes": 20, "test_episodes": 3},
    "record.ancestry": True,
    "limits.stop_at": None,
}


def run(generations, out=None, task="Pendulum-v1", config=CONFIG, **arguments):
    config = config | {"limits.generations": generations}
    return ng.evolve(task, config=config, seed=5, out=out, **({"progress": False, "device": "cpu"} | arguments))


def contents(run_folder):
    """All that a run stored, but for its timings."""

    def timeless(text):
        return {key: value for key, value in json.loads(text).items() if "seconds" not in key and key != "versions"}

    lines = Path(run_folder, "metrics.jsonl").read_text().splitlines()
    files = [
        timeless(Path(run_folder, name).read_text()) for name in ("champion.json", "summary.json", "ancestry.json")
    ]
    last = ng.Evolution.load(Path(run_folder, "checkpoint.npz"), selection=pytest.fail).top(1000)
    return list(map(timeless, lines)), files, [(genome, genome.id, genome.species) for genome in last]


@contextlib.contextmanager
def command(*arguments):
    def heed_signals():  # a shell may have started the tests with these ignored
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "neatgpu", *arguments], preexec_fn=heed_signals, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def lines_in(run_folder):
    file = Path(run_folder, "metrics.jsonl")
    return file.read_text().count("\n") if file.exists() else 0


def test_10_generations_against_5_a_new_process_and_5_more(device):
    run(10, "whole", device=device)
    run(5, "parts", device=device)
    assert python("-m", "neatgpu", "resume", "parts", "--generations", 10).returncode == 0
    assert contents("parts") == contents("whole")


def test_checkpoints_do_not_change_a_run():
    saved = run(10, "run", config=CONFIG | {"record.checkpoint_seconds": 0})
    assert without_timings(saved) == without_timings(run(10))


@pytest.mark.slow
def test_a_run_killed_at_20_random_moments_ends_like_an_unbroken_one():
    rng = random.Random(0)
    run(1, "broken")
    for kill in range(20):
        reached, timer = lines_in("broken"), [0, 0.02, 30][kill % 3]  # 0 puts many kills inside a write
        with command(
            "resume", "broken", "--generations", "100000", "--set", f"record.checkpoint_seconds={timer}"
        ) as process:
            wait_for(lambda reached=reached: lines_in("broken") != reached, process)
            wait_for(lambda least=kill % 2 * kill: lines_in("broken") > least, process)  # however slow the machine
            time.sleep(rng.uniform(0, 0.08))
            process.kill()
    total = lines_in("broken") + 3
    ng.resume("broken", config={"limits.generations": total}, progress=False)
    run(total, "whole")
    assert total > 20
    assert contents("broken") == contents("whole")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_saves_the_last_generation_and_a_second_writer_is_refused(number, status):
    run(1, "run")
    with command("resume", "run", "--generations", "100000") as process:
        wait_for(lambda: lines_in("run") > 5, process)
        for second in (lambda: ng.resume("run"), lambda: run(1, "run")):
            with pytest.raises(ng.UsageError, match="run is being written by a run that is still going"):
                second()
        process.send_signal(number)
        messages = process.communicate(timeout=60)[1]
    saved = ng.Evolution.load("run/checkpoint.npz").generation
    assert (process.returncode, saved, "Traceback" in messages) == (status, lines_in("run"), False)
    assert f"saved generation {saved}; to go on: neatgpu resume run" in messages
    ng.resume("run", config={"limits.generations": saved + 2}, progress=False)
    run(saved + 2, "whole")
    assert contents("run") == contents("whole")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on file sizes")
@pytest.mark.parametrize("timer", [0, 30])
def test_a_full_disk_leaves_the_last_good_state(timer):
    """With a short timer the checkpoint meets the limit first, and with a long one metrics.jsonl does."""
    run(2, "run")
    limit = Path("run/checkpoint.npz").stat().st_size + 15_000
    code = f"""
import resource, neatgpu as ng
def fill(generation):
    resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    ng.resume("run", config={{"limits.generations": 9999, "record.checkpoint_seconds": {timer}}}, callbacks=[fill])
except ng.UsageError as error:
    print(error)
"""
    assert (
        python("-c", code).stdout
        == f"cannot write run/{'metrics.jsonl' if timer else 'checkpoint.npz'}: File too large\n"
    )
    ng.resume("run", config={"limits.generations": 40}, progress=False)
    run(40, "whole")
    assert contents("run") == contents("whole")


def test_checkpoints_are_on_a_timer(monkeypatch):
    written, write = [], folder.write_checkpoint
    monkeypatch.setattr(folder, "write_checkpoint", lambda *arguments: written.append(write(*arguments)))
    run(30, "run", config=CONFIG | {"record.checkpoint_seconds": 3600})
    assert len(written) == 2  # at the start and at the end


def test_a_finished_run_resumes_to_the_same_end():
    first = ng.evolve("xor", seed=0, out="run", progress=False)
    again = ng.resume("run", progress=False)
    assert (again.solved, again.history, again.champion.genome) == (True, first.history, first.champion.genome)


def test_settings_can_change_but_sizes_cannot():
    fixed = CONFIG | {"speciation": {"target": None, "threshold": 100}}
    run(3, "run", config=fixed)
    Path("run/config.toml").write_text(
        Path("run/config.toml").read_text().replace("population = 40", "population = 25")
    )
    result = ng.resume("run", config={"speciation.threshold": 0.01, "limits.generations": 5}, progress=False)
    assert [metrics.species > 15 for metrics in result.history] == [False] * 3 + [True] * 2
    assert (result.evaluations, ng.Config.load("run/config.toml")) == (3 * 40 + 2 * 25, result.config)
    before = contents("run")
    with pytest.raises(
        ng.UsageError, match="CartPole-v1 needs 4 inputs and 2 outputs, but the run's genomes have 3 and 1"
    ):
        ng.resume("run", task="CartPole-v1")
    assert contents("run") == before


def test_a_champion_is_scored_again_when_the_episodes_change():
    short = run(3, "run", config=CONFIG | {"evaluation.max_steps": 10})
    longer = ng.resume("run", config={"evaluation.max_steps": None, "limits.generations": 4}, progress=False)
    assert longer.validation_score < 5 * short.validation_score


def test_code_is_stored_by_name_only_and_asked_for_again():
    def best_half(fitness, species, rng):
        return fitness.argsort()[20:]

    def inject_at_2(generation, log=Path("log").open("w"), line=lambda text: text):  # noqa: B008, SIM115
        log.write(line("seen"))
        if generation.generation == 2:
            generation.inject(ng.Genome(2, 3, [ng.Node(9)]))

    arguments = {"workers": 0, "selection": best_half, "callbacks": [inject_at_2]}
    run(4, "whole", Echo, **arguments)
    run(2, "parts", Echo, **arguments)
    with pytest.raises(ng.UsageError, match="the run's task, 'Echo', was given as an object"):
        ng.resume("parts")
    with pytest.raises(ng.UsageError, match="selection function 'best_half'; pass that again as selection="):
        ng.resume("parts", task=Echo)
    ng.resume("parts", task=Echo, config={"limits.generations": 4}, progress=False, **arguments)
    inject_at_2.__defaults__[0].close()
    assert contents("parts") == contents("whole")


def test_a_checkpoint_cannot_make_us_import_a_module():
    run(1, "run", "toy_envs:Echo-v0", workers=0, env_args={"length": 2})
    with pytest.raises(ng.UsageError, match="to import that, pass --task 'toy_envs:Echo-v0'"):
        ng.resume("run")
    result = ng.resume("run", task="toy_envs:Echo-v0", config={"limits.generations": 2}, workers=0, progress=False)
    assert result.test_steps == 3 * 2


def test_a_run_that_fails_at_once_leaves_its_folder_free():
    with pytest.raises(ZeroDivisionError):
        run(1, "run", Echo, workers=0, env_args={"fault": "raise"})
    assert run(1, "run", Echo, workers=0).generations == 1
    with pytest.raises(ng.UsageError, match="absent is not a run folder"):
        ng.resume("absent")


def test_the_ancestry_holds_exactly_the_champions_ancestors():
    everyone = nx.DiGraph()

    def note(generation):
        for genome in generation.population:
            everyone.add_edges_from((parent, genome.id) for parent in genome.parents)

    result = run(120, "run", callbacks=[note])
    tree, champion = result.ancestry, result.champion.genome.id
    assert set(tree.edges) == set(everyone.subgraph({champion} | nx.ancestors(everyone, champion)).edges)
    assert {tree.nodes[node]["generation"] for node in tree if not tree.in_degree(node)} == {1}
    assert nx.utils.graphs_equal(
        tree, nx.node_link_graph(json.loads(Path("run/ancestry.json").read_text()), edges="edges")
    )
    assert run(2, "late", config=CONFIG | {"record.ancestry": False}).ancestry is None
    late = ng.resume("late", config={"record.ancestry": True}, progress=False)
    assert list(late.ancestry) == [late.champion.genome.id]


def test_a_cycle_in_the_last_generation_is_refused_with_its_path():
    run(1, "run")
    sections = read_archive("run/checkpoint.npz", "run")
    last = sections["objects"][sections["run"]["population"]["$object"]]["population"]["genes"]["connections"]
    last["source"][-1], last["recurrent"][-1] = last["target"][-1], False
    write_archive("run/checkpoint.npz", sections)
    with pytest.raises(ng.UsageError, match=r"checkpoint\.npz: .* genome 39, the connections form a cycle, 0 -> 0"):
        ng.resume("run", progress=False)

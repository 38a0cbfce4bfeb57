"""Full disks, file systems without locks, Windows' refusals, and files that a command can do without."""

import errno
import os
from pathlib import Path

import pytest

import neatgpu as ng
from neatgpu.storage import files

from support import without_timings

GROWING = {"population": 30, "limits": {"generations": 30, "stop_at": None}, "mutation.add_node": 0.4}


def run(out=None, changes=None, **arguments):
    return ng.evolve("xor", seed=0, config=GROWING | (changes or {}), out=out, device="cpu", **arguments)


def test_a_disk_that_fills_to_the_last_byte_still_takes_the_champion(monkeypatch, capsys):
    def used():
        return sum(file.stat().st_size for file in Path("run").iterdir())

    def fill(generation):
        capacity, rename = used() if generation.generation == 2 else None, files._rename

        def rename_if_it_fitted(source, target):
            if used() > capacity:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            rename(source, target)

        if capacity:
            monkeypatch.setattr(files, "_rename", rename_if_it_fitted)

    large = {"population": 300}  # so that the checkpoint does not fit in the champion's spare room
    with pytest.raises(ng.UsageError, match="No space left on device"):
        run("run", large, callbacks=[fill])
    whole, saved = run(None, large), ng.load("run").genome
    assert saved == whole.champion.genome != run(None, large | {"limits.generations": 2}).champion.genome
    assert "saved generation 0, and the champion of generation 30; to go on" in capsys.readouterr().err
    with pytest.raises(ng.UsageError, match="No space left on device"):
        ng.resume("run")
    assert ng.load("run").genome == saved
    monkeypatch.setattr(files, "_rename", Path.replace)
    assert without_timings(ng.resume("run")) == without_timings(whole)
    assert not Path("run/.spare").exists()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_flock_gets_a_warning_that_says_so(number, monkeypatch):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.warns(UserWarning, match="the file system of run has no locks"):
        run("run", {"limits.generations": 1})
    with pytest.warns(UserWarning, match="the file system of run has no locks"):
        assert ng.resume("run", config={"limits.generations": 2}).generations == 2


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(monkeypatch):
    waits, replace = [], os.replace

    def held_by_a_reader(source, target):
        if sum(waits) < held_seconds:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held_by_a_reader)
    monkeypatch.setattr(files.time, "sleep", waits.append)
    held_seconds = 1
    files.write_text("file", "first")
    held_seconds = 100
    with pytest.raises(ng.UsageError, match="cannot write file: Access is denied"):
        files.write_text("file", "second")
    assert (os.listdir(), Path("file").read_text()) == (["file"], "first")


@pytest.mark.parametrize("damage", [b"\0\xff" * 9, b'{"format_version": null, "solved": []}'])
def test_a_command_is_not_stopped_by_a_file_that_it_can_do_without(damage, monkeypatch):
    monkeypatch.setattr("neatgpu.genome.drawing.svg_of", lambda figure: "")  # drawing is slow
    pareto = {"selection.objectives": ["fitness", "connections"], "record.ancestry": True, "limits.generations": 2}
    first = run("run", pareto)
    for name in ("summary.json", "champion.json", "metrics.jsonl", "ancestry.json", "front.json", ".lock"):
        Path("run", name).write_bytes(damage)
    assert ng.resume("run").history == first.history

    unneeded = ["checkpoint.npz", "front.json", "summary.json"]
    for name in [*unneeded, "config.toml"]:
        Path("run", name).write_bytes(damage)
    assert ng.load("run").genome == first.champion.genome
    with pytest.warns(UserWarning, match="so the report leaves out what it holds") as notes:
        page = ng.report("run").read_text()
    assert [str(note.message).split()[0] for note in notes][:3] == [f"run/{name}" for name in unneeded]
    assert "Plot of fitness" in page
    assert "<dd>unknown</dd>" in page


def test_a_damaged_config_is_not_dropped_in_silence_and_the_way_on_is_given():
    first = run("run", {"limits.generations": 1})
    Path("run/config.toml").write_text("population = = 5")
    with pytest.raises(ng.UsageError, match="delete it to go on with the checkpoint's settings"):
        ng.resume("run")
    Path("run/config.toml").unlink()
    assert ng.resume("run").config == first.config

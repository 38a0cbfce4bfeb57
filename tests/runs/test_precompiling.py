"""The second process that compiles beside a first run."""

import psutil
import pytest

import neatgpu as ng
from neatgpu.api import precompiling


def rehearsals():
    children = psutil.Process().children()
    return [each for each in children if each.status() != psutil.STATUS_ZOMBIE and "rehearse" in str(each.cmdline())]


def rehearsals_during_a_run():
    seen = []
    ng.evolve("xor", config={"limits.generations": 1}, callbacks=[lambda _: seen.extend(rehearsals())], progress=False)
    return len(seen)


@pytest.fixture
def first_run(monkeypatch, tmp_path):
    ng.evolve("xor", config={"limits.generations": 1}, progress=False)  # or the rehearsal could end before the run
    monkeypatch.setattr(precompiling, "cache_folder", lambda digest: tmp_path / digest)
    monkeypatch.setattr(precompiling, "thread_count", lambda: 2)


@pytest.mark.usefixtures("first_run")
def test_only_the_first_run_has_one_and_it_ends_with_the_run():
    assert rehearsals_during_a_run() == 1
    assert rehearsals() == []
    assert rehearsals_during_a_run() == 0


@pytest.mark.usefixtures("first_run")
def test_there_is_none_without_a_spare_core_or_a_cache(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(precompiling, "thread_count", lambda: 1)
        assert rehearsals_during_a_run() == 0
    monkeypatch.setattr(precompiling, "cache_folder", lambda digest: None)
    assert rehearsals_during_a_run() == 0


def test_the_rehearsal_runs_to_its_end():
    """Its errors go nowhere, so only this would show them."""
    assert precompiling._start_rehearsal().wait() == 0

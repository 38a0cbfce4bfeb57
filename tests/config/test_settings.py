import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import neatgpu as ng


def test_save_then_load_is_equal():
    config = ng.Config(
        population=33,
        seed=2**63 - 1,
        speciation={"target": None, "weight": 0.1 + 0.2},
        mutation={"activations": ["relu", "sin"]},
        limits={"stop_at": None, "seconds": 1e-9},
    )
    config.save("config.toml")
    assert ng.Config.load("config.toml") == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("populaton = 10", "populaton does not exist; the nearest valid key is population"),
        ("[mutation]\nadd_nod = 0.1", "mutation.add_nod does not exist; the nearest valid key is mutation.add_node"),
        ("add_node = 0.1", "nearest valid key is mutation.add_node"),
        ("[mutation]\npopulation = 5", "nearest valid key is population"),
        ("[mutation]\nadd_node = 5", "mutation.add_node must be at most 1, got 5"),
        ("seed = 4x2", "seed = 4x2"),
        ('seed = "4x2"', "seed must be a whole number or \"none\", got '4x2'"),
        ("population = 1", "population must be at least 2"),
        ("population = 10.5", "population must be a whole number"),
        ("population = true", "population must be a whole number"),
        ("[weight]\npower = nan", "weight.power must be a finite number"),
        ("[weight]\nlow = 3\nhigh = 1", "weight.low must not exceed high"),
        ('[genome]\nstart = "ful"', 'genome.start must be "full" or'),
        ("genome = 3", "nearest valid key is genome."),
        ("format_version = 99", "format version 99, and this release reads up to"),
        ("format_version = 1.5", "format version must be a whole number"),
    ],
)
def test_a_bad_file_is_refused_by_key(text, message):
    Path("bad.toml").write_text(text)
    with pytest.raises(ng.UsageError, match=f"bad.toml.*{re.escape(message)}"):
        ng.Config.load("bad.toml")


def test_keywords_are_checked_like_files():
    with pytest.raises(ng.UsageError, match="nearest valid key is population"):
        ng.Config(populaton=10)
    with pytest.raises(ng.UsageError, match=r"crossover\.rate must be at most 1"):
        ng.Config(crossover={"rate": 5})


def test_a_file_saved_on_windows_reads_like_a_clean_one():
    Path("notepad.toml").write_bytes(b"\xef\xbb\xbfpopulation = 40  # many\r\n\r\n[genome]\r\nrecurrent = true\r\n")
    assert ng.Config.load("notepad.toml") == ng.Config(population=40, genome={"recurrent": True})


def test_missing_and_oversized_files_are_named():
    with pytest.raises(ng.UsageError, match=r"cannot read absent\.toml"):
        ng.Config.load("absent.toml")
    Path("huge.toml").write_text("#" * 2**21)
    with pytest.raises(ng.UsageError, match="larger than the limit of 1 MiB"):
        ng.Config.load("huge.toml")


def test_updated_leaves_the_original_and_the_other_keys_alone():
    base = ng.Config(weight={"power": 2.0})
    changed = base.updated({"weight.rate": np.float32(0.25), "bias": {"std": 3}, "population": np.int64(7)})
    assert (changed.weight.power, changed.weight.rate, changed.bias.std, changed.population) == (2.0, 0.25, 3.0, 7)
    assert base == ng.Config(weight={"power": 2.0})
    with pytest.raises(dataclasses.FrozenInstanceError):
        base.population = 3


@pytest.mark.parametrize("task", ["xor", "double-pole", "Pendulum-v1", "MountainCar-v0"])
def test_no_tuned_search_setting_shows_through_the_paper_preset(task):
    plain, laid_over = ng.preset("paper"), ng.preset("paper", task)
    for section in ("population", "genome", "weight", "mutation", "crossover", "speciation", "selection"):
        assert getattr(laid_over, section) == getattr(plain, section)
    assert (laid_over.bias.rate, laid_over.evaluation.normalize) == (1, False)


def test_the_paper_preset_without_velocities_has_the_papers_larger_settings():
    config = ng.preset("paper", "double-pole-no-velocity")
    assert (config.population, config.speciation.weight, config.speciation.threshold) == (1000, 3, 4)
    assert (config.genome.recurrent, config.validation.runners_up) == (True, True)

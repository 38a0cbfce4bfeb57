"""What a release wrote must open, and mean the same, in every later one. Never regenerate these fixtures."""

import json

import pytest

import neatgpu as ng

from support import ROOT

RUN_V1 = ROOT / "tests/fixtures/run-v1"


def test_a_version_1_champion_acts_as_it_did():
    policy = ng.load(RUN_V1)
    assert [policy.act([0.6, 0.8, -1.0])[0] for _ in range(3)] == pytest.approx([-0.34381, -0.334, -0.33429], abs=1e-4)
    assert policy.recipe == {"name": "Pendulum-v1", "env_args": {}, "max_steps": None}


def test_version_1_markings_still_align():
    genome, stored = ng.Genome.load(RUN_V1), json.loads((RUN_V1 / "champion.json").read_text())["genome"]
    assert [each.innovation for each in genome.connections] == [each["innovation"] for each in stored["connections"]]
    start = ng.Genome(3, 1, connections=[ng.Connection(-1 - i, 0) for i in range(3)])
    assert {start.add_node(each).nodes[-1].id for each in start.connections} & {node.id for node in genome.nodes}


def test_a_version_1_config_opens():
    config = ng.Config.load(RUN_V1 / "config.toml")
    assert (config.seed, config.mutation.recurrent_share, config.limits.stop_at) == (5, 0.7, -200)

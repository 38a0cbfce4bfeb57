"""Generated programs compute what CPython computes, bit for bit, on every target."""

import os
import runpy

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.kernels.flat import rollout
from neatgpu.kernels.routines import Refused
from neatgpu.policy.spaces import codec_of
from neatgpu.tasks.marshalling import episodes_of, physics_of

from cuda_on_host import host_functions
from random_programs import INPUTS, OUTPUTS, PRELUDE, random_function

COUNT = int(os.environ.get("NEATGPU_RANDOM_PROGRAMS", 24))
SEEDS = tuple(range(40))  # more than fill the lanes, which then part ways


def start(rng):
    return rng.integers(-16, 17, INPUTS) / 4


def observe(state, out):
    out[0] = 0.0


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    file = tmp_path_factory.mktemp("programs") / "programs.py"
    file.write_text("\n\n".join([PRELUDE, *(random_function(f"f{seed}", seed) for seed in range(COUNT))]))
    functions = runpy.run_path(str(file))
    shared = {"observation_space": spaces.Box(-1, 1, (1,)), "action_space": spaces.Discrete(2), "max_steps": 1}
    shared |= {"reset": start, "observe": observe, "step": lambda state, action: (0, True), "behaviour_size": OUTPUTS}
    return [ng.CompiledEnvironment(name=f"f{i}", behaviour=functions[f"f{i}"], **shared) for i in range(COUNT)]


def in_python(environment):
    expected = np.empty((len(SEEDS), OUTPUTS))
    for seed, out in zip(SEEDS, expected, strict=True):
        environment.behaviour(start(np.random.default_rng(seed)), out)
    return expected


def test_in_the_episode_kernel(environments, device):
    networks, codec = ng.Population([ng.Genome(1, 2)]).flatten().to(device), codec_of(1, spaces.Discrete(2), None)
    for environment in environments[: 6 if device == "cuda" else None]:  # each is a kernel of its own there
        physics = physics_of(environment, device)
        assert not isinstance(physics.behaviour, Refused), physics.behaviour.reason
        outcomes = rollout(networks, physics, codec, episodes_of(environment, INPUTS, SEEDS)).result()
        assert_array_equal(outcomes.behaviours[0], in_python(environment), environment.name)


def test_as_cuda_source_on_the_host(environments, tmp_path):
    functions = host_functions([physics_of(each, "cuda").behaviour for each in environments], tmp_path)
    for environment, function in zip(environments, functions, strict=True):
        found = np.empty((len(SEEDS), OUTPUTS), np.float32)
        for seed, out in zip(SEEDS, found, strict=True):
            function(start(np.random.default_rng(seed)).astype(np.float32), np.empty(1, np.float32), out)
        assert_array_equal(found, in_python(environment), environment.name)

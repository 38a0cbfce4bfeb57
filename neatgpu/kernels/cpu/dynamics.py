"""The steps of a neuron that a user's model or aggregation takes over, on the CPU. They are called by address."""

import functools
from typing import Any

import numpy as np

from neatgpu.compiler.native import sited_function
from neatgpu.kernels.cpu.intrinsics import call_address
from neatgpu.kernels.cpu.jit import helper, machine_code_folder
from neatgpu.kernels.dynamics import Dynamics
from neatgpu.kernels.gene_routines import BASES, GeneRoutine, gene_routines
from neatgpu.kernels.layout import AGGREGATIONS, STEPS, Array, Extras
from neatgpu.kernels.routines import ON_CPU


@functools.lru_cache(maxsize=32)
def steps_of(dynamics: Dynamics) -> Array:
    """The table of `Extras.steps`, with this process's addresses."""
    routines = gene_routines(dynamics, ON_CPU)
    steps = np.zeros(max(len(AGGREGATIONS) - 1, *routines.gather, 0) + 1, STEPS)
    steps["neuron"], steps["learn"] = _address(routines.neuron), _address(routines.update)
    for code, gather in routines.gather.items():
        steps["gather"][code], steps["finish"][code] = _address(gather), _address(routines.finish.get(code))
        steps["start"][code] = routines.starts[code]
    return steps


def _address(routine: GeneRoutine | None) -> int:
    return 0 if routine is None else sited_function(*routine, len(BASES), machine_code_folder())


@helper
def own_slots(network: Any, extras: Extras) -> int:
    """How many of a network's memory slots, at their end, belong to its model."""
    return len(network.neurons) * extras.neuron_slots + len(network.points) * extras.connection_slots


@helper
def call_step(address: int, network: Any, extras: Extras, i: int, c: int, values: Array, lanes: int) -> None:
    """Run a routine on neuron `i`, and on connection `c` if it is one of those that read a connection."""
    neurons = len(network.neurons)
    neuron_state = network.inputs + neurons + len(network.memory_points) - own_slots(network, extras)
    connection_state = neuron_state + neurons * extras.neuron_slots
    bases = (
        values[network.inputs + i],
        values[network.points[c] if c < len(network.points) else 0],
        values[neuron_state + i * extras.neuron_slots :],
        values[connection_state + c * extras.connection_slots :],
        extras.neuron_attributes[network.first_neuron + i :],
        extras.connection_attributes[network.first_connection + c :],
        network.weights[c:],
    )
    call_address(address, (*bases, np.int64(values.shape[1]), np.int64(lanes)))


@helper
def write_folded_argument(network: Any, extras: Extras, i: int, begin: int, values: Array, lanes: int) -> None:
    """The counterpart of `write_argument` for an aggregation that has a `gather`."""
    neuron, row = network.neurons[i], values[network.inputs + i]
    steps = extras.steps[neuron.aggregation]
    for lane in range(lanes):
        row[lane] = steps.start
    for c in range(begin, np.int64(neuron.connections_end)):
        call_step(steps.gather, network, extras, i, c, values, lanes)
    if steps.finish:
        call_step(steps.finish, network, extras, i, begin, values, lanes)
    for lane in range(lanes):
        row[lane] = network.biases[i] + neuron.response * row[lane]

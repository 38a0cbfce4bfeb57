"""Experience cut into the sequences and minibatches that propagations take."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from neatgpu.kernels.devices import array_module
from neatgpu.kernels.flat import FlatPopulation, memory_slots, propagate
from neatgpu.kernels.layout import Array
from neatgpu.kernels.propagation import Propagation


class TrainingData(NamedTuple):
    """What PPO's updates read, as tables of (genomes, steps, width, rows).

    A row is a sequence, which without memory is one step.
    """

    inputs: Array
    taken: Array
    log_probabilities: Array
    advantages: Array
    returns: Array
    resets: Any  # None without memory, like the next
    state: Any  # (memory slots, rows): what each sequence began with


def chopped(table: Array, length: int) -> Any:
    """Cut (genomes, steps, width, lanes) into sequences of `length` steps: each lane's first, then its second."""
    genomes, steps, width, lanes = table.shape
    pieces = table.reshape(genomes, steps // length, length, width, lanes).transpose(0, 2, 3, 1, 4)
    return array_module(table).ascontiguousarray(pieces).reshape(genomes, length, width, -1)


def rejoined(table: Array, lanes: int) -> Array:
    genomes, length, width, rows = table.shape
    pieces = table.reshape(genomes, length, width, rows // lanes, lanes).transpose(0, 3, 1, 2, 4)
    return pieces.reshape(genomes, -1, width, lanes)


def outputs_of(networks: FlatPopulation, x: Array, resets: Any = None, state: Any = None) -> Any:
    """The networks' outputs for sequences of inputs. `state` is left as it is."""
    y = array_module(x).empty((len(networks), x.shape[1], networks.outputs, x.shape[3]), np.float32)
    propagate(networks, Propagation(x, resets=resets, state=None if state is None else state.copy(), y=y))
    return y


def first_states(networks: FlatPopulation, x: Array, resets: Any, lanes: int) -> Array:
    """The memory at the start of each chopped sequence, found by playing them again in their order."""
    xp, states = array_module(x), []
    state = xp.zeros((memory_slots(networks), lanes), np.float32)
    for first in range(0, x.shape[3], lanes):
        states.append(state.copy())
        own_x, own_resets = (xp.ascontiguousarray(table[..., first : first + lanes]) for table in (x, resets))
        propagate(networks, Propagation(own_x, resets=own_resets, state=state))
    return np.concatenate(states, axis=1)


def minibatches(data: TrainingData, rows: Array) -> Iterator[TrainingData]:
    """A minibatch for each line of `rows`, with its advantages standardised."""
    xp = array_module(rows)
    dealt = TrainingData._make(
        None if table is None else xp.ascontiguousarray(xp.moveaxis(table.take(rows, axis=-1), -2, 0)) for table in data
    )
    advantages = dealt.advantages
    if advantages[0, 0].size > 1:
        advantages -= advantages.mean(axis=(2, 4), keepdims=True)
        advantages /= np.sqrt((advantages * advantages).mean(axis=(2, 4), keepdims=True)) + 1e-8
    for i in range(len(rows)):
        yield TrainingData._make([None if table is None else table[i] for table in dealt])

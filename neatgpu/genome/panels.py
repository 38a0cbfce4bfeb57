"""Comparing a genome's connections with those of `FEW` others at once, in vector instructions.

A panel is a hash table from innovation number to a row, which says for each of its genomes whether that has the
connection, and with what weight. Walking two sorted genomes side by side would branch unpredictably at every gene.
"""

from typing import Any, NamedTuple

import numpy as np

from neatgpu.genome.genes import Genes, connections_of
from neatgpu.kernels.cpu.jit import helper, kernel
from neatgpu.kernels.cpu.vectors import FEW, load_doubles, magnitude, spread_doubles, store
from neatgpu.kernels.layout import Array

MATCHING, DIFFERENCE = 0, 1  # the rows of a tally
_PRESENT, _WEIGHT = 0, 1
_ABSENT = 0  # the row of a connection that none of them has
_SLOTS_PER_CONNECTION = 8  # so that a lookup seldom meets another connection


class Panels(NamedTuple):
    slots: Array  # a power of 2 of them, shared by all panels; each holds a row
    keys: Array  # of each row
    rows: Array  # (rows, 2, FEW)


def panels_of(genes: Genes) -> Panels:
    """The hash table of some genomes' connections. Genome `i` is column `i % FEW` of panel `i // FEW`."""
    connections = len(genes.connections) + 1
    slots = np.zeros(1 << (connections * _SLOTS_PER_CONNECTION).bit_length(), np.uint32)
    panels = Panels(slots, np.zeros(connections, np.uint64), np.zeros((connections, 2, FEW)))
    _fill(panels, genes)
    return panels


@helper
def _key(innovation: int, panel: int) -> np.uint64:
    """The table's key for a connection in a panel.

    Innovation numbers are hashes already. Two keys meet by chance less often than two of those do.
    """
    return np.uint64(innovation) + np.uint64(panel) * np.uint64(0x9E3779B97F4A7C15)


@helper
def _slot_of(panels: Panels, key: np.uint64) -> Any:
    last = np.uint64(len(panels.slots) - 1)
    slot = key & last
    while (panels.slots[slot] != _ABSENT) & (panels.keys[panels.slots[slot]] != key):
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def _fill(panels: Panels, genes: Genes) -> None:
    used = _ABSENT
    for genome in range(len(genes.spans)):
        for connection in connections_of(genes, genome):
            key = _key(connection.innovation, genome // FEW)
            slot = _slot_of(panels, key)
            if panels.slots[slot] == _ABSENT:
                used += 1
                panels.slots[slot], panels.keys[used] = used, key
            row = panels.rows[panels.slots[slot]]
            row[_PRESENT, genome % FEW], row[_WEIGHT, genome % FEW] = 1.0, connection.weight


@helper
def compare(connections: Array, panels: Panels, panel: int, tally: Array) -> None:
    """For each genome of the panel, count the matching connections and sum the differences of their weights."""
    matching = difference = spread_doubles(0.0)
    for i in range(len(connections)):
        row = panels.rows[panels.slots[_slot_of(panels, _key(connections[i].innovation, panel))]]
        present = load_doubles(row[_PRESENT])
        matching = matching + present
        difference = difference + present * magnitude(
            spread_doubles(connections[i].weight) - load_doubles(row[_WEIGHT])
        )
    store(tally[MATCHING], matching)
    store(tally[DIFFERENCE], difference)

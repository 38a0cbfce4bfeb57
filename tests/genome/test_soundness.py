"""The compiled checks of a checkpoint's genomes, against networkx."""

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.genome import topology
from neatgpu.genome.genes import copy_of, joined, single
from neatgpu.genome.genome import genes_of, genome_from
from neatgpu.genome.innovations import assign_innovations
from neatgpu.genome.records import ids_by_place
from neatgpu.genome.soundness import unsound_genomes

from support import wide

CHAIN = ng.Genome(2, 1, [ng.Node(5), ng.Node(6)], [ng.Connection(*ends) for ends in [(-1, 5), (5, 6), (6, 0)]])
REALS = [0.0, -1.0, 3.39e38, -3.39e38, 3.4e38, -3.4e38, np.nan]
BIRTHS = [-1, 0, 2**31 - 2, 2**31 - 1]


def renumbered(genes):
    """The genes with the right innovation numbers, so that those do not give another fault away."""
    assign_innovations(genes.connections, ids_by_place(genes))
    genes.connections[:] = genes.connections[np.argsort(genes.connections["innovation"])]
    return genes


def tampered(genes, rng):
    """A copy with one field of one gene changed, which may do no harm."""
    genes = copy_of(genes, 0)
    places = range(genes.inputs + len(genes.nodes))
    structure = [("source", places), ("target", places), ("recurrent", [False, True])]
    values = [("weight", REALS), ("birth", BIRTHS), ("innovation", genes.connections["innovation"] + 1)]
    ids = [-9, -1, 0, 1, 3, 99, 2**53 - 1, 2**53]
    of_nodes = [("id", ids), ("id", ids), ("bias", REALS), ("time_constant", REALS), ("birth", BIRTHS)]
    column, fields = (genes.nodes, of_nodes) if rng.random() < 0.4 else (genes.connections, 3 * structure + values)
    name, choices = fields[rng.integers(len(fields))]
    column[name][rng.choice([rng.integers(len(column)), -1])] = rng.choice(choices)
    genes.connections["enabled"] = rng.random(len(genes.connections)) < 0.7
    return genes if name == "innovation" else renumbered(genes)


def fault_of(genes):
    """Why building the genome anew, through networkx, does not give these genes. Empty if it does."""
    stored = genome_from(genes)
    try:
        built = genes_of(ng.Genome(genes.inputs, genes.outputs, stored.nodes, stored.connections), "it")
    except ng.UsageError as error:
        return str(error)
    same = (built.nodes.tolist(), built.connections.tolist()) == (genes.nodes.tolist(), genes.connections.tolist())
    return "" if same else "other genes"


def test_the_compiled_checks_agree_with_networkx():
    rng = np.random.default_rng(0)
    good = [genes_of(wide(1 + seed % 6, seed=seed), "it") for seed in range(20)]
    genomes = [genes_of(ng.Genome(3, 2), "it"), *good, *(tampered(genes, rng) for genes in good * 30)]
    backwards = good[-1].connections[::-1].copy()
    genomes.append(single(3, 2, backwards, good[-1].nodes))
    genomes.append(genes_of(ng.Genome(3, 1, [ng.Node(5)]), "it")._replace(outputs=2))  # it lacks an output
    faults = list(map(fault_of, genomes))
    assert unsound_genomes(joined(genomes)).tolist() == [i for i, fault in enumerate(faults) if fault]
    assert faults.count("") > 100
    for kind in ("cycle", "twice", "feeds an input", "cannot exist", "weight", "above 0", "birth", "other genes"):
        assert any(kind in fault for fault in faults), kind


def checkpoint_with(genes):
    """A saved evolution whose third founder has these genes, under a right checksum."""
    ng.Evolution(inputs=2, outputs=1, seed=0, genomes=[CHAIN, CHAIN, genome_from(genes)]).save("evolution.npz")


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ((4, 3), "the connections form a cycle, (5 -> 6 -> 5|6 -> 5 -> 6)"),
        ((3, 3), "the connections form a cycle, 5 -> 5"),
        ((3, 4), "connection 5 -> 6 appears twice"),
        ((3, 1), "connection 5 -> -2 feeds an input"),
    ],
)
def test_networkx_explains_a_faulty_genome_in_a_checkpoint(ends, message):
    genes = copy_of(genes_of(CHAIN, "it"), 0)
    (first,) = np.flatnonzero(genes.connections["source"] == 0)
    genes.connections["source"][first], genes.connections["target"][first] = ends
    checkpoint_with(renumbered(genes))
    with pytest.raises(ng.UsageError, match=f"evolution.npz: it is damaged: in genome 2, {message}"):
        ng.Evolution.load("evolution.npz")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [("innovation", 1, "innovation numbers of genome 2"), ("target", 1, "target does not fit"), ("source", -1, "fit")],
)
def test_a_damaged_column_of_a_checkpoint_is_refused(name, change, message):
    genes = copy_of(genes_of(CHAIN, "it"), 0)
    genes.connections[name] += change
    checkpoint_with(genes)
    with pytest.raises(ng.UsageError, match=message):
        ng.Evolution.load("evolution.npz")


def test_only_a_checkpoints_sound_genomes_are_spared_networkx(monkeypatch):
    checkpoint_with(genes_of(CHAIN, "it"))
    ng.Population([CHAIN, ng.Genome(2, 1)]).save("population.npz")
    checked = []
    monkeypatch.setattr(topology, "check", lambda *graph: checked.append(graph))
    ng.Evolution.load("evolution.npz")
    assert not checked
    ng.Population.load("population.npz")
    assert len(checked) == 2

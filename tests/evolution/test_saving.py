import collections
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import neatgpu as ng
from neatgpu.kernels import activations
from neatgpu.storage.archive import read_archive, write_archive

from support import grown, restless, run_generations, xor_fitness


def evolution(**arguments):
    return ng.Evolution(restless(recurrent=True, population=30), inputs=2, outputs=1, seed=0, **arguments)


def everything(population):
    return [(genome, genome.id, genome.parents, genome.fitness, genome.species) for genome in population]


def test_an_evolution_goes_on_exactly_from_any_point():
    guest = grown(inputs=2, outputs=1)
    calls = [
        lambda run: run.ask(),
        lambda run: run.speciate(),
        lambda run: run.inject(guest),
        lambda run: run.tell(xor_fitness(run.ask())),
    ] * 4
    unbroken, broken = evolution(genomes=[guest]), evolution(genomes=[guest])
    for call in calls:
        broken.save("evolution.npz")
        broken = ng.Evolution.load("evolution.npz")
        call(unbroken), call(broken)
    assert everything(broken.top(30)) == everything(unbroken.top(30))
    assert everything([broken.best, *broken.ask()]) == everything([unbroken.best, *unbroken.ask()])


def test_loading_an_archive_as_a_policy_names_the_right_call():
    evolution().save("evolution.npz")
    with pytest.raises(ng.UsageError, match=r"ng\.Evolution\.load"):
        ng.load("evolution.npz")


def test_new_settings_apply_to_a_loaded_evolution():
    run = evolution()
    run_generations(run, 2)
    run.save("evolution.npz")
    assert len(ng.Evolution.load("evolution.npz", config={"population": 7}).ask()) == 7


def test_a_population_keeps_its_records_and_names_its_activations(monkeypatch):
    ng.register_activation("mine", lambda z: z)
    run = evolution(genomes=[ng.Genome(2, 1, [ng.Node(0, activation="mine")])])
    population = run.ask()
    run.tell(np.arange(30), behaviours=np.ones((30, 2)))
    population.save("population")
    monkeypatch.setattr(activations, "_registered", dict(activations.BUILT_IN))
    with pytest.raises(ng.UsageError, match="population: unknown activation 'mine'"):
        ng.Population.load("population")
    ng.register_activation("other", lambda z: z), ng.register_activation("mine", lambda z: z)
    loaded = ng.Population.load("population")
    assert {genome.nodes[2].activation for genome in loaded} == {"mine"}
    assert_array_equal(
        [loaded.ids, loaded.fitness, loaded.species], [population.ids, population.fitness, population.species]
    )
    assert (loaded.behaviours.shape, loaded.objectives) == ((30, 2), None)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def rewritten(change):
    """The saved population, with its contents or one of its links' columns changed."""
    arrays = dict(np.load("good.npz"))
    contents = json.loads(arrays["contents"].tobytes())
    links = {name: place["$array"] for name, place in contents["population"]["genes"]["connections"].items()}
    change(contents, lambda name, edit: arrays.update({links[name]: edit(arrays[links[name]])}))
    np.savez("bad.npz", **arrays | {"contents": np.frombuffer(json.dumps(contents).encode(), np.uint8)})


def flipped_bit():
    data = bytearray(Path("good.npz").read_bytes())
    data[200] ^= 1
    Path("bad.npz").write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("bad.npz").write_bytes(Path("good.npz").read_bytes()[:-500]), "cut short"),
        (lambda: Path("bad.npz").write_bytes(b""), "cut short"),
        (flipped_bit, "damaged"),
        (lambda: Path("bad.npz").write_bytes(pickle.dumps(Trap())), "not written by neatgpu"),
        (lambda: np.savez("bad.npz", x=np.zeros(3)), "not a file saved by neatgpu"),
        (lambda: evolution().save("bad.npz"), "holds no population, only: evolution"),
        (lambda: rewritten(lambda contents, _: contents.update(version=99)), "format version 99, and this release"),
        (lambda: rewritten(lambda _, edit: edit("weight", lambda _: np.array([Trap()]))), "Object arrays"),
        (lambda: rewritten(lambda _, edit: edit("weight", lambda column: column[1:])), "weight does not fit"),
        (lambda: rewritten(lambda _, edit: edit("source", lambda column: column + 1000)), "source does not fit"),
        (lambda: rewritten(lambda _, edit: edit("recurrent", np.zeros_like)), "cycle|twice"),
        (
            lambda: rewritten(lambda _, edit: edit("innovation", lambda column: column + 1)),
            "innovation numbers of genome 0",
        ),
        (lambda: None, "No such file"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_refused_and_runs_nothing(damage, message):
    ng.Population(grown(seed, recurrent=True) for seed in range(5)).save("good.npz")
    damage()
    with pytest.raises(ng.UsageError, match=f"bad.npz: .*({message})"):
        ng.Population.load("bad.npz")
    assert not Path("ran").exists()


def test_each_array_of_an_archive_is_read_once_and_verified(monkeypatch):
    write_archive("file.npz", {"run": [np.arange(9), np.full(9000, 7, np.uint8)]})
    opened, open_member = collections.Counter(), zipfile.ZipFile.open

    def counted(archive, member, *others):
        opened[getattr(member, "filename", member)] += 1
        return open_member(archive, member, *others)

    monkeypatch.setattr(zipfile.ZipFile, "open", counted)
    read_archive("file.npz", "run")
    assert list(opened.values()) == [1, 1, 1]
    Path("file.npz").write_bytes(Path("file.npz").read_bytes().replace(b"(9000,)", b"(1000,)"))
    with pytest.raises(ng.UsageError, match=r"damaged.*CRC"):
        read_archive("file.npz", "run")

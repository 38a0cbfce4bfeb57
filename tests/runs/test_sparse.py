import numpy as np
import pytest
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.genome.population import Metadata, columns_of, population_from
from neatgpu.search.thinning import without_weak_connections

from support import linear, wide, without_timings

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(400, 8)), RNG.normal(size=400)


def fit(data, generations=8, changes=None, **arguments):
    config = ng.preset("sparse", data).updated({"population": 12, "limits.generations": generations, **(changes or {})})
    return ng.evolve(data, config=config, seed=0, progress=False, **{"device": "cpu", **arguments})


def sources(result):
    return {each.source for each in result.champion.genome.connections if each.source < 0}


def test_a_linear_law_gets_a_connection_for_each_term(device):
    result = fit(ng.Dataset(X, 2 * X[:, 1] - X[:, 4] + 0.3 * NOISE), changes={"sparse.connection": 4}, device=device)
    assert {(each.source, each.target) for each in result.champion.genome.connections} == {(-2, 0), (-5, 0)}
    assert (len(result.champion.genome.nodes), result.test_score > 0.97) == (9, True)


def test_a_product_gets_hidden_nodes_on_its_two_factors(device):
    result = fit(ng.Dataset(X, X[:, 0] * X[:, 2] > 0), 15, {"sparse.connection": 4}, device=device)
    assert (sources(result) >= {-1, -3}, len(sources(result)) <= 4, result.test_score > 0.8) == (True, True, True)
    assert len(result.champion.genome.connections) < 20


def test_a_higher_price_gives_a_smaller_model():
    data = ng.Dataset(X, X @ 0.6 ** np.arange(8) + 0.1 * NOISE)
    cheap, dear = (len(sources(fit(data, changes={"sparse.connection": price}))) for price in (1, 100))
    assert dear <= cheap - 2


def test_a_large_table_does_not_buy_gains_that_are_too_small_to_matter():
    a, b, noise = 20 * np.linalg.qr(X - X.mean(axis=0))[0].T[:3]  # uncorrelated, with a variance of 1
    data = ng.Dataset(np.c_[a, b], a + 0.1 * b + noise, weights=np.full(400, 1e4), validation=0, test=0)
    changes = {"learning.batch": None, "genome.hidden": 0, "sparse.connection": 30}
    assert sources(fit(data, 4, changes)) == {-1}


def test_it_resumes_exactly(device):
    data, changes = ng.Dataset(X, np.digitize(X[:, 0] ** 2, [0.3, 1])), {"learning.steps": 10, "record.ancestry": True}
    whole = fit(data, 5, changes, device=device)
    fit(data, 2, changes, device=device, out="half")
    resumed = ng.resume("half", task=data, config={"limits.generations": 5}, progress=False)
    assert (without_timings(resumed), resumed.champion.genome) == (without_timings(whole), whole.champion.genome)


def test_it_starts_from_given_genomes():
    start = linear(8, 1, [], [(-3, 0, 0.1), (-4, 0, 0.1)])
    assert sources(fit(ng.Dataset(X, X[:, 2] + X[:, 5]), 1, genomes=[start])) <= {-3, -4}


def test_thinning_is_the_same_as_removing_each_connection_and_pruning():
    genomes = [wide(hidden, seed=hidden) for hidden in (0, 3, 12, 30)]
    thinned = population_from(without_weak_connections(columns_of(ng.Population(genomes))[0], 0.3), Metadata())
    for genome, found in zip(genomes, thinned, strict=True):
        strong = [each for each in genome.connections if abs(each.weight) >= 0.3]
        assert found == ng.Genome(3, 2, genome.nodes, strong).pruned()
    assert len(thinned[3].nodes) < len(genomes[3].nodes)
    assert_allclose(thinned.flatten().forward(X[:, :3]), ng.Population(list(thinned)).flatten().forward(X[:, :3]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ng.evolve("xor", config=ng.preset("sparse", "xor")), "is for datasets, and xor is none"),
        (lambda: ng.Config(search="sparse"), "must have steps"),
        (lambda: ng.preset(["sparse", "pareto"], "dataset"), "belongs to classic NEAT"),
        (lambda: fit(ng.Dataset(X, NOISE), distance=lambda a, b: 0.0), "distance= is a hook of classic NEAT"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ng.UsageError, match=message):
        call()

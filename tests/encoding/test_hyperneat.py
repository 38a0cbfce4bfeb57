import math

import numpy as np
import pytest

import neatgpu as ng

from support import grown, linear


def expressed(cppns, inputs, outputs, device="cpu", **settings):
    encoding = ng.encoding_of(ng.Config(encoding="hyperneat", hyperneat=settings))
    return encoding.express(ng.Population(cppns), inputs, outputs, device)


def scaled(answer):
    return math.copysign(3 * min(max(abs(answer) - 0.2, 0) / 0.8, 1), answer)


def test_each_weight_and_bias_is_what_the_cppn_answers(device):
    points = {-1: (-1, -1), -2: (1, -1), 2: (-1, 0), 3: (0, 0), 4: (1, 0), 0: (-1, 1), 1: (1, 1)}
    pairs = [
        (s, t) for sources, targets in (((-1, -2), (2, 3, 4)), ((2, 3, 4), (0, 1))) for s in sources for t in targets
    ]
    cppns = [grown(seed, inputs=5) for seed in range(6)]
    for cppn, network in zip(cppns, expressed(cppns, 2, 2, device, hidden=[3]), strict=True):

        def asked(source, target, output, cppn=cppn):
            return scaled(ng.Policy(cppn).forward([*source, *target, math.dist(source, target)])[output])

        network.validate()
        wanted = {(s, t): weight for s, t in pairs if (weight := asked(points[s], points[t], 0))}
        assert {(c.source, c.target): c.weight for c in network.connections} == pytest.approx(wanted, abs=1e-4)
        biases = {node.id: node.bias for node in network.nodes[2:]}
        assert biases == pytest.approx({i: asked((0, 0), points[i], 1) for i in range(5)}, abs=1e-4)


def test_a_grid_is_filled_row_by_row():
    by_source_y = linear(7, 2, [], [(-2, 0, 1.0)])
    weights = {c.source: c.weight for c in expressed([by_source_y], 6, 1, columns=2)[0].connections}
    assert weights == {-1: -3, -2: -3, -5: 3, -6: 3}


def test_a_given_substrate_with_a_skip_and_a_loop():
    by_distance = linear(3, 2, [], [(-3, 0, 0.1), (-2, 0, 0.1)])
    network = expressed(
        [by_distance], 1, 1, coordinates=np.array([[[0]], [[3]], [[9]]]), links=[[0, 1], [0, 2], [1, 1], [2, 1]]
    )[0]
    found = {(c.source, c.target, c.recurrent): c.weight for c in network.connections}
    wanted = {(-1, 1, False): 1.5, (-1, 0, False): 3, (1, 1, True): 0.375, (0, 1, True): 2.625}
    assert found == pytest.approx(wanted)


def test_a_cppn_that_gives_nan_expresses_nothing():
    overflowing = linear(5, 2, [2, 3], [(-5, 2, 1e30), (2, 3, 1e30), (3, 0, 0.0), (3, 1, 0.0)])
    network = expressed([overflowing], 2, 1)[0]
    assert (network.connections, network.nodes[-1].bias) == ((), 0)


def test_sizes_that_do_not_fit():
    with pytest.raises(ng.UsageError, match="places 1 input and 1 output, but the networks need 2 and 1"):
        ng.evolve("xor", config={"encoding": "hyperneat", "hyperneat.coordinates": [[[0]], [[1]]]})
    with pytest.raises(ng.UsageError, match="CPPNs have 5 inputs and 2 outputs, not 3 and 2"):
        expressed([grown()], 2, 1)
    with pytest.raises(ng.UsageError, match="GiB of memory"):
        expressed([grown(inputs=5)], 2, 1, hidden=[10**6, 10**6])

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.gpu


def test_each_kind_of_arguments_is_recorded_once_and_keeps_its_memory():
    import cupy

    from neatgpu.kernels.cuda.replay import Replayed

    total, runs, rng = cupy.zeros(5), [], np.random.default_rng(0)

    def add(values, doubled):
        runs.append(doubled)
        total[...] += (values + values * doubled) * 3
        return total + 1

    replayed, expected, bystanders = Replayed(add), np.zeros(5), []
    for _ in range(4):
        for dtype, doubled in [(np.int32, False), (np.float64, False), (np.float64, True)]:
            values = (9 * rng.normal(size=10)).astype(dtype)
            expected += (values[::2] + values[::2] * doubled) * 3
            assert_array_equal(replayed(cupy.array(values)[::2], doubled).get(), expected + 1)
            bystanders.append(cupy.full(5, 7.0))
    assert len(runs) == 6
    assert (cupy.stack(bystanders) == 7).all()


def test_threads_can_record_at_the_same_time():
    import cupy

    from neatgpu.kernels.cuda.replay import Replayed

    def slowly_doubled(values):
        time.sleep(0.1)
        return values * 2

    def results(start):
        replayed = Replayed(slowly_doubled)
        return [replayed(cupy.array([start + i])).item() for i in range(3)]

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(results, [0, 10])) == [[0, 2, 4], [20, 22, 24]]

import math

from hypothesis import given
from hypothesis import strategies as st

from neatgpu.workers.parts import affordable_jobs, parts_of


@given(st.integers(1, 30_000), st.integers(1, 1000), st.floats(0, 1e4))
def test_parts_cover_every_item_once_in_no_more_jobs_than_the_driver_can_afford(items, workers, seconds):
    most = affordable_jobs(seconds, workers)
    parts = parts_of(items, workers, most)
    assert [item for part in parts for item in part] == list(range(items))
    assert len(parts) <= math.ceil(most)


def test_slow_work_gives_every_worker_several_jobs_and_quick_work_does_not():
    slow, quick = (len(parts_of(30_000, 1000, affordable_jobs(seconds, 1000))) for seconds in (20_000, 200))
    assert quick < 1000 < slow / 5

import pytest

from support import hold_up_our_stream

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("cleared", "rounds"), [(1, 16), (12, 16), (13, 32), (44, 48), (45, 50), (99, 50)])
def test_rounds_end_soon_after_the_last_flag_is_cleared(cleared, rounds):
    import cupy

    from neatgpu.kernels.cuda.polling import rounds_while_any

    flags, left = cupy.ones(3, bool), cupy.array([0, cleared, 1])
    for count in rounds_while_any(flags, 50):
        flags &= left > count
    assert count == rounds


def test_a_look_that_is_still_under_way_when_the_rounds_end_overwrites_nothing():
    import cupy
    import cupyx

    from neatgpu.kernels.cuda.polling import rounds_while_any

    flags = cupy.ones(3, bool)
    for _ in range(2):  # the first time fills the pool
        hold_up_our_stream()
        list(rounds_while_any(flags, 13))
        bystander = cupyx.zeros_pinned(3, bool)
        cupy.cuda.get_current_stream().synchronize()
        assert not bystander.any()

import pytest

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("cleared", "rounds"), [(1, 16), (12, 16), (13, 32), (44, 48), (45, 50), (99, 50)])
def test_rounds_end_soon_after_the_last_flag_is_cleared(cleared, rounds):
    import cupy

    from neatgpu.kernels.cuda.polling import rounds_while_any

    flags, left = cupy.ones(3, bool), cupy.array([0, cleared, 1])
    for count in rounds_while_any(flags, 50):
        flags &= left > count
    assert count == rounds

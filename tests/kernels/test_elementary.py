import numba
import numpy as np
import pytest

from neatgpu.kernels.cpu import elementary

TINY = np.geomspace(1e-30, 1, 2000)
WIDE = np.concatenate([TINY, -TINY, np.linspace(-60, 60, 20001), [np.nan]])
DOMAINS = {
    "exp": [*WIDE, -np.inf, np.inf],
    "expm1": [*WIDE, -np.inf],
    "tanh": [*WIDE, -np.inf, np.inf],
    "log": [*np.geomspace(1e-30, 1e38, 20001), *np.linspace(0.5, 2, 2001), np.inf, np.nan],
    "log1p": [*TINY, *(-0.9 * TINY), *np.geomspace(1, 1e30, 2000), np.nan],
    "sin": WIDE,
    "cos": WIDE,
}


@pytest.mark.parametrize("name", DOMAINS)
def test_within_a_few_units_of_the_last_place(name):
    function, x = getattr(elementary, name), np.array(DOMAINS[name], np.float32)
    found = numba.vectorize(["float32(float32)"])(lambda z: function(z))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found(x), getattr(np, name)(x.astype(np.float64)), rtol=3 * 2.0**-23)

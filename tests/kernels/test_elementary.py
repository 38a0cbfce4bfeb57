import numba
import numpy as np
import pytest

from neatgpu.kernels.cpu import elementary, trigonometry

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


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_angles_in_float64(name):
    function, rng = getattr(trigonometry, name), np.random.default_rng(0)
    found = numba.vectorize(["float64(float64)"])(lambda z: function(z))
    angles = np.concatenate(
        [TINY, rng.uniform(-7, 7, 10**5), np.geomspace(1, 1e14, 10**4), np.arange(2000) * np.pi / 2]
    )
    np.testing.assert_array_max_ulp(found(angles), getattr(np, name)(angles), 2)
    with np.errstate(invalid="ignore", over="ignore"):
        assert np.isnan(found(np.array([np.inf, -np.inf, np.nan]))).all()
        assert (np.abs(found(np.geomspace(1e14, 1e300, 1000))) <= 1).all()

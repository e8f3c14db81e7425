import numpy as np
import pytest

from cascadekit import weighted_moments


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("columns", [None, np.array([7, 2])])
def test_a_long_table_has_the_moments_that_numpy_finds(gaps, columns):
    rng = np.random.default_rng(0)
    values = rng.normal(np.arange(30), 2, (20_000, 30))
    values[rng.random(values.shape) < gaps] = np.nan
    weights = rng.integers(3, size=len(values))
    mean, scale = weighted_moments(
        values, weights.astype(float), complete=not gaps, columns=columns
    )
    repeated = values[:, slice(None) if columns is None else columns].repeat(weights, axis=0)
    np.testing.assert_allclose(mean, np.nanmean(repeated, axis=0))
    np.testing.assert_allclose(scale, np.nanstd(repeated, axis=0))

import itertools

import numpy as np
import pytest

from cascadekit import Cascade
from cascadekit.plots import residual_randomness
from cascadekit_plugins import MRM


def runs(signs):
    return len(list(itertools.groupby(signs)))


@pytest.mark.parametrize("signs", ["++++----", "+-+-+-+-", "++--+--+", "+++--+--", "+-------"])
def test_the_p_value_is_that_of_counting_every_order(signs):
    counts = np.array([runs(order) for order in set(itertools.permutations(signs))])
    predicted = np.arange(8.0)
    test = residual_randomness(predicted + [sign == "+" for sign in signs], predicted)
    tail = min(np.mean(counts <= runs(signs)), np.mean(counts >= runs(signs)))
    assert test == pytest.approx((runs(signs), counts.mean(), min(1, 2 * tail)))


def test_a_missed_curve_is_found_and_a_fitted_one_is_not():
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (150, 1))
    y = X[:, 0] ** 2 + random.normal(0, 0.3, 150)
    line, curve = (Cascade().add("mrm", MRM(degree)).fit(X, y) for degree in (1, 2))
    assert residual_randomness(line).p_value < 1e-6
    assert residual_randomness(curve).p_value > 0.05


def test_the_order_of_the_table_is_no_pattern():
    assert residual_randomness(np.arange(5000.0), np.zeros(5000)).p_value > 0.01


def test_equal_residuals_have_no_p_value():
    assert np.isnan(residual_randomness([1, 2, 3], [1, 2, 3]).p_value)

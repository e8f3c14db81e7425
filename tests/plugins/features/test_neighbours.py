"""The distance follows the columns that matter, and the search is exact."""

import numpy as np
import pandas as pd
import pytest

from cascadekit_plugins import Neighbours


def waves(rows=1500):
    """Two columns matter, and six do not."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (rows, 8))
    return X, np.sin(6 * np.hypot(X[:, 0], X[:, 1])) + random.normal(0, 0.05, rows)


def test_importance_lets_a_line_follow_what_a_plain_distance_misses():
    X, y = waves()
    weighted, plain = (Neighbours("ridge", power=p).fit(X[:1000], y[:1000]) for p in (1.5, 0))
    assert weighted.score(X[1000:], y[1000:]) > 0.95
    assert plain.score(X[1000:], y[1000:]) < 0.8


def test_the_nearest_row_and_the_distances_are_those_of_a_full_scan():
    X, y = waves()
    model = Neighbours("ridge", power=0.5).fit(X[:1000], y[:1000])
    places = model.space_.place(X)
    distances = np.sqrt(
        (places[1000:, None] - places[:1000]).clip(-3, 3) ** 2 @ model.space_.importance
    )
    made = model.new_columns(X[1000:])
    np.testing.assert_allclose(made[:, 0], y[distances.argmin(axis=1)])
    np.testing.assert_allclose(made[:, -2:], np.sort(distances)[:, [0, 23]], rtol=1e-4)


def test_equal_rows_are_one_point_with_their_weighted_mean():
    X = np.resize([0, 1, np.nan], 90)[:, None]
    y = np.resize([1.0, 5, 9, 3, 7, 11], 90)
    model = Neighbours("ridge").fit(X, y, np.resize([3, 3, 3, 1, 1, 1], 90))
    assert model.new_columns(X[:3])[:, 0] == pytest.approx([1.5, 5.5, 9.5])


def test_all_other_levels_are_equally_far():
    X = pd.DataFrame({"site": np.resize(list("abcd"), 80)})
    model = Neighbours("ridge").fit(X, np.resize([1.0, 2, 4, 8], 80))
    farthest = model.new_columns(np.arange(4.0)[:, None])[:, -1]
    assert farthest == pytest.approx(np.sqrt(2))


def test_a_long_table_keeps_some_of_its_points():
    X, y = waves()
    model = Neighbours("ridge", points=400).fit(X[:1000], y[:1000])
    assert len(model.tallies_) == 400
    assert model.score(X[1000:], y[1000:]) > 0.9

import numpy as np
import pandas as pd
import pytest
from cascadekit_classic import M5P

random = np.random.default_rng(0)
X, NEW = random.uniform(-1, 1, (2, 1000, 4))


def two_planes(X):
    return np.where(X[:, 0] > 0.2, 8 + 2 * X[:, 1] - X[:, 2], X[:, 0] - 3 * X[:, 1])


def test_it_recovers_a_piecewise_linear_function():
    model = M5P().fit(X, two_planes(X))
    clear = NEW[np.abs(NEW[:, 0] - 0.2) > 0.01]
    assert model.n_leaves_ == 2
    np.testing.assert_allclose(model.predict(clear), two_planes(clear), atol=1e-9)


def test_it_recovers_the_pieces_under_noise():
    model = M5P().fit(X, two_planes(X) + np.random.default_rng(1).normal(0, 0.2, len(X)))
    assert model.n_leaves_ == 2
    assert np.median(np.abs(model.predict(NEW) - two_planes(NEW))) < 0.05


def test_it_follows_a_kink():
    model = M5P().fit(X, 3 * np.abs(X[:, 0]) + X[:, 1])
    assert model.score(NEW, 3 * np.abs(NEW[:, 0]) + NEW[:, 1]) > 0.995


def test_the_split_has_the_greatest_reduction_of_standard_deviation():
    rows, y = X[:60], np.exp(2 * X[:60, 1]) + X[:60, 2]
    spreads = {
        (j, cut): low.sum() * y[low].std() + (~low).sum() * y[~low].std()
        for j in range(4)
        for cut in np.sort(rows[:, j])[3:-4]
        for low in [rows[:, j] <= cut]
    }
    j, cut = min(spreads, key=spreads.get)
    [tree] = M5P(max_depth=1, prune=False).fit(rows, y).trees_
    assert (tree.column[0], tree.count[1]) == (j, (rows[:, j] <= cut).sum())


def test_a_leaf_holds_the_least_squares_plane():
    y = X @ [1, 2, 3, 4] + np.random.default_rng(1).normal(size=len(X))
    solution = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
    predicted = M5P(max_depth=0).fit(X, y).predict(NEW)
    np.testing.assert_allclose(predicted, NEW @ solution[:4] + solution[4], atol=1e-9)


def test_smoothing_blends_a_leaf_with_its_parent():
    y = two_planes(X)
    leaf, root, blended = (
        M5P(max_depth=depth, smoothing=k).fit(X, y).predict(X)
        for depth, k in ((1, 0), (0, 0), (1, 15))
    )
    n = np.where(X[:, 0] > 0.2, (X[:, 0] > 0.2).sum(), (X[:, 0] <= 0.2).sum())
    np.testing.assert_allclose(blended, (n * leaf + 15 * root) / (n + 15), atol=1e-9)


def test_rules_are_in_the_units_of_the_table():
    table = pd.DataFrame({"dose": np.arange(40.0), "coat": ["no", "yes"] * 20})
    y = pd.Series(np.where(table["coat"] == "no", 500 - table["dose"], 7 + 2 * table["dose"]))
    assert M5P().fit(table, y.rename("rate")).rules() == [
        "if not coat=no: rate = 7 + 2 * dose",
        "if coat=no: rate = 500 - 1 * dose",
    ]


@pytest.mark.parametrize(("limit", "far"), [(1.0, 41), (None, 2001)])
def test_slopes_are_followed_up_to_a_limit(limit, far):
    x = np.linspace(0, 10, 30)[:, None]
    model = M5P(extrapolation=limit).fit(x, 1 + 2 * x[:, 0])
    np.testing.assert_allclose(model.predict([[15], [1000]]), [31, far])


def test_each_target_gets_its_own_tree():
    y = np.c_[two_planes(X), 1e9 + X[:, 3]]
    alone = np.column_stack([M5P().fit(X, column).predict(NEW) for column in y.T])
    np.testing.assert_allclose(M5P().fit(X, y).predict(NEW), alone, atol=1e-6)

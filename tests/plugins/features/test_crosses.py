"""Crosses and formulas are found where they matter, and left out where they do not."""

import numpy as np
import pandas as pd
import pytest

from cascadekit import Cascade, TrainingRowsWarning, load, read_manifest, save
from cascadekit_plugins import Crosses, LeafwiseBoosting


def labels(rows=4000):
    """Of four columns of labels, only the pair of the first two matters."""
    random = np.random.default_rng(0)
    codes = random.integers(20, size=(rows, 4))
    effects = random.normal(size=(20, 20)) + random.normal(0, 0.5, (20, 1))
    y = effects[codes[:, 0], codes[:, 1]] + random.normal(0, 0.3, rows)
    return pd.DataFrame(codes, columns=list("abcd")).astype("category"), y


def error(model, X, y):
    half = len(y) // 2
    return np.std(model.fit(X[:half], y[:half]).predict(X[half:]) - y[half:])


def test_a_pair_of_labels_is_found_and_helps():
    X, y = labels()
    model = Crosses()
    assert error(model, X, y) < 0.9 * error(LeafwiseBoosting(), X, y)
    assert set(model.cells_.columns[model.cells_.members[:, 0] > 0]) == {0, 1}


def test_the_statistics_are_those_of_a_weighted_group_by():
    X, y = labels()
    weights = np.resize([0.5, 1.5], len(y))
    model = Crosses(crosses=1).fit(X, y, weights)
    centred = y - np.average(y, weights=weights)
    standardised = centred / np.sqrt(np.average(centred**2, weights=weights))
    sums = X.assign(w=weights, y=weights * standardised).groupby(["a", "b"], observed=True)
    w, total = sums[["w", "y"]].transform("sum").to_numpy().T
    made = model.new_columns(model.query(X).X.values)
    np.testing.assert_allclose(made, np.c_[w / len(y), total / (w + 3)])
    assert model.new_columns(np.full((1, 4), -1.0)).tolist() == [[0, 0]]


def test_noise_keeps_no_cross():
    X, y = labels()
    assert Crosses().fit(X, np.random.default_rng(1).permutation(y)).cells_.members.shape[1] == 0


def test_a_ratio_is_found_and_a_divisor_of_zero_is_a_gap():
    random = np.random.default_rng(0)
    X = random.lognormal(size=(1000, 5))
    y = np.sin(2 * np.log(X[:, 1] / X[:, 3])) + random.normal(0, 0.1, 1000)
    model = Crosses()
    assert error(model, X, y) < 0.5 * error(LeafwiseBoosting(), X, y)
    assert np.isnan(model.formulas_(np.zeros((1, 5)))[0, 0])
    assert np.isfinite(model.predict(np.zeros((1, 5)))).all()


def test_a_file_says_that_it_holds_rows_if_it_has_cells(tmp_path):
    X, y = labels()
    path = tmp_path / "model.cascade"
    model = Cascade().add("it", "crosses").fit(X, y)
    with pytest.warns(TrainingRowsWarning, match="it"):
        save(model, path)
    np.testing.assert_array_equal(load(path).predict(X), model.predict(X))
    save(Cascade().add("it", Crosses(crosses=0)).fit(X, y), path)
    assert read_manifest(path)["holds_rows"] == []

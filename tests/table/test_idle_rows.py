"""A row with no target and no measured value has no effect on a model."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from cascadekit import Cascade, DataError, load, save

rng = np.random.default_rng(0)
IDLE = np.arange(120) % 6 == 0
X = pd.DataFrame({"a": rng.normal(size=120) + 50 * IDLE, "k": np.where(IDLE, "r", ["p", "q"] * 60)})
y = (2 * X["a"] + rng.normal(0, 0.1, 120)).mask(IDLE)


def stack(**options):
    return Cascade(**options).add("a", "ridge").add("b", "ridge", after="a")


def test_they_change_no_prediction_interval_or_range(tmp_path):
    given = {"sample_weight": rng.uniform(1, 2, 120), "groups": np.arange(120) // 4}
    model = stack().fit(X, y, **given)
    expected = stack().fit(X[~IDLE], y[~IDLE], **{k: v[~IDLE] for k, v in given.items()})
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    np.testing.assert_array_equal(model.predict_interval(X), expected.predict_interval(X))
    assert model.outside_range(X[:1]).tolist() == ["a, k"]
    [[low, high]] = model.predict_interval(X[:1])
    assert low < 2 * X["a"][0] < high

    save(model, tmp_path / "m.cascade", keep_data=True)
    held_out = load(tmp_path / "m.cascade").held_out_stages()
    pd.testing.assert_frame_equal(held_out, expected.held_out_stages().reindex(X.index))


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
def test_they_are_left_out_of_any_form_of_table(form):
    cells = X[["a"]].to_numpy()
    model = stack().fit(form(cells), y.tolist())
    expected = stack().fit(form(cells[~IDLE]), y[~IDLE])
    np.testing.assert_array_equal(model.predict(form(cells)), expected.predict(form(cells)))


@pytest.mark.parametrize("form", [lambda cv: cv, lambda cv: list(cv.split())])
def test_given_splits_count_the_callers_rows(form):
    fold = np.arange(120) // 30
    model = stack(cv=form(PredefinedSplit(fold))).fit(X, y)
    expected = stack(cv=form(PredefinedSplit(fold[~IDLE]))).fit(X[~IDLE], y[~IDLE])
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))


def test_lengths_are_compared_before_rows_are_left_out():
    with pytest.raises(DataError, match="X has 100 rows but y has 120"):
        stack().fit(X[:100], y)

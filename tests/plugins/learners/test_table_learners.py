"""What the boosting, the forest and the sparse linear model all promise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Columns, ModelFileError, SavedState, Table, clip_strays
from cascadekit_plugins.learners.sparse_linear import SparseLinear, SparseLinearClassifier
from cascadekit_plugins.learners.trees.boosting import (
    LeafwiseBoosting,
    LeafwiseBoostingClassifier,
    SymmetricBoosting,
    SymmetricBoostingClassifier,
)
from cascadekit_plugins.learners.trees.forest import QuickForest, QuickForestClassifier

X, y = make_friedman1(500, n_features=6, noise=0.5, random_state=0)
REGRESSORS = [
    SymmetricBoosting(60, 0.3),
    LeafwiseBoosting(60, 0.3),
    QuickForest(10),
    QuickForest(10, oblique=True),
    SparseLinear(),
]
CLASSIFIERS = [
    SymmetricBoostingClassifier(60, 0.2),
    LeafwiseBoostingClassifier(60, 0.2),
    QuickForestClassifier(30),
    SparseLinearClassifier(),
]
regressors = pytest.mark.parametrize("model", REGRESSORS, ids=repr)


def predicted(model, inputs=X, target=y, weights=None):
    return clone(model).fit(inputs[:300], target[:300], weights).predict(inputs[300:])


@regressors
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e9, 0), (1, 1e6)])
def test_units_and_offsets_change_nothing(model, unit, offset):
    inputs = X.round(2)
    moved = predicted(model, inputs * unit + offset, y * unit + offset)
    np.testing.assert_allclose((moved - offset) / unit, predicted(model, inputs), atol=1e-3)


@regressors
@pytest.mark.parametrize("then", [5.0, np.nan])
def test_a_column_that_never_varied_has_no_effect(model, then):
    fitted = clone(model).fit(np.c_[X[:300], np.full(300, then)], y[:300])
    low, high = (fitted.predict(np.c_[X[300:], np.full(200, now)]) for now in (-50.0, 50.0))
    np.testing.assert_array_equal(low, high)


@regressors
def test_one_far_out_target_costs_little(model):
    stray = np.r_[1e6, y[1:]]
    error, clean_error = (rmse(y[300:], predicted(model, X, target)) for target in (stray, y))
    assert error < 1.25 * clean_error


def no_columns(targets):
    return Table(np.empty((len(targets), 0)), Columns(()))


def test_a_long_tail_and_a_rare_event_are_not_clipped():
    tail = np.exp(np.linspace(0, 10, 200))
    targets = np.c_[tail, np.arange(200) == 0]
    np.testing.assert_array_equal(clip_strays(no_columns(targets), targets), targets)


def test_a_rare_event_of_a_large_table_is_not_clipped():
    targets = np.linspace(0, 1, 50_000)[:, None]
    targets[:10] = 100
    np.testing.assert_array_equal(clip_strays(no_columns(targets), targets), targets)


@regressors
def test_rows_of_weight_zero_teach_nothing(model):
    kept = np.arange(500) % 2 == 0
    first, second = (
        predicted(model, X, np.where(kept, y, other), 1.0 * kept[:300]) for other in (0, 1e4)
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers_give_good_probabilities(model, classes):
    inputs, labels = load_wine(return_X_y=True)
    a, b, seen, unseen = train_test_split(inputs, labels % classes, random_state=0)
    assert log_loss(unseen, clone(model).fit(a, seen).predict_proba(b)) < 0.25


@regressors
def test_a_state_gives_the_same_predictions(model):
    fitted, other = clone(model).fit(X, y), clone(model).fit(X, -y)
    other.read_state(SavedState(fitted.write_state()))
    np.testing.assert_array_equal(other.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("model", "name", "place", "value"),
    [
        (SymmetricBoosting(3), "columns", (0, 0), 6),
        (SymmetricBoosting(3), "columns", (0, 0), -1),
        (SymmetricBoosting(3), "parents", (0, 2), 0),
        (LeafwiseBoosting(3), "parents", (0, 3), 4),
        (LeafwiseBoosting(3), "parents", (0, 5), -1),
        (QuickForest(2), "roots", 1, 10**6),
        (QuickForest(2), "links", (0, 0), 6),
        (QuickForest(2), "links", (0, 1), 0),
        (QuickForest(2), "links", (-1, 1), 10**6),
    ],
)
def test_an_index_that_leads_nowhere_is_refused(model, name, place, value):
    state = model.fit(X, y).write_state()
    state[name][place] = value
    with pytest.raises(ModelFileError, match=name):
        model.read_state(SavedState(state))


@pytest.mark.parametrize("model", [*REGRESSORS[:3], REGRESSORS[-1], *CLASSIFIERS], ids=repr)
def test_estimator_checks(model):
    why = "Random cuts and folds depend on the number of rows, which repeating a row changes."
    known = {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=known, on_skip=None)


@regressors
def test_a_row_alone_is_predicted_as_it_is_among_many(model):
    table = pd.DataFrame(X).add_prefix("x").assign(x0=np.where(X[:, 0] < 0.2, np.nan, X[:, 0]))
    table["x3"] = np.array(list("dbeac"))[(5 * X[:, 3]).astype(int)]
    fitted = clone(model).fit(table, y)
    alone = [fitted.predict(table[row : row + 1])[0] for row in range(20)]
    np.testing.assert_allclose(alone, fitted.predict(table)[:20], rtol=1e-12)

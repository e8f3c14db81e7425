"""What `Crosses` and `Neighbours` share: the contract, and statistics that are held out."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from sklearn.model_selection import KFold, TimeSeriesSplit

from cascadekit import Training
from cascadekit.folds.splits import split_plan
from cascadekit.table.dataset import Dataset
from cascadekit.testing import check_stage
from cascadekit_plugins import Crosses, LeafwiseBoosting, LeafwiseBoostingClassifier, Neighbours
from cascadekit_plugins.features import crosses, neighbours
from cascadekit_plugins.features.pilot import run_pilot

pytestmark = pytest.mark.parametrize("kind", [Crosses, Neighbours])


def table(rows=1200):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(12, size=(rows, 2)), columns=["a", "b"], dtype=float)
    y = random.normal(size=(12, 12))[X.a.astype(int), X.b.astype(int)]
    return X.mask(X == 3), y + random.normal(0, 0.1, rows)


@pytest.mark.parametrize("learner", [LeafwiseBoosting, LeafwiseBoostingClassifier])
def test_the_contract(kind, learner):
    check_stage(kind(learner(rounds=10)))


@pytest.mark.parametrize("plan", ["plain", "grouped", "forward"])
def test_a_training_row_gets_no_statistic_of_a_target_that_it_must_not_see(kind, plan, monkeypatch):
    X, y = table()
    index = np.arange(len(y))
    groups = index // 20 if plan == "grouped" else None
    data = Dataset.read(X, y, "regression", groups=groups)
    cv = {"plain": KFold(4), "grouped": 4, "forward": TimeSeriesSplit(3)}[plan]
    rows = Training.of(data, split_plan(data, cv, 0), 0)
    # The choice of columns belongs to the fit, and may use every target.
    pilot = run_pilot(rows)
    for module in (crosses, neighbours):
        monkeypatch.setattr(module, "run_pilot", lambda rows: pilot)
    stage = Crosses(formulas=0) if kind is Crosses else kind()
    before = stage.learn_columns(rows)
    for row in (200, 700):
        hidden = {"plain": index == row, "grouped": index // 20 == row // 20}
        changed = hidden.get(plan, index >= row)
        after = stage.learn_columns(evolve(rows, y=rows.y + 5 * changed[:, None]))
        assert np.isfinite(before[row]).all()
        np.testing.assert_array_equal(after[row], before[row])
        assert not np.array_equal(after, before, equal_nan=True)


def test_a_row_of_weight_zero_has_no_effect(kind):
    X, y = table()
    weights = np.resize([1, 2, 0.0], len(y))
    predicted = kind().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(kind().fit(X, y + 9 * (weights == 0), weights).predict(X), predicted)


def test_a_constant_target_needs_no_column(kind):
    X, _ = table(50)
    assert kind().fit(X, np.full(50, 7.0)).predict(X) == pytest.approx(7)


def test_a_column_may_have_the_name_of_a_new_one(kind):
    X, y = table()
    renamed = X.rename(columns={"a": "made_0"})
    np.testing.assert_allclose(kind().fit(renamed, y).predict(renamed), kind().fit(X, y).predict(X))

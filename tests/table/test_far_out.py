"""Far-out cells that nothing explains are named, and honest columns are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cascadekit.table.dataset import Dataset
from cascadekit.table.far_out import far_out_notes


def notes_on(X, y, task="regression"):
    data = Dataset.read(X, y, task, gaps=True)
    labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])
    return far_out_notes(data.X, data.y, data.target, labels)


def scores(rows=60):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"), index=np.arange(rows) + 100)
    return X, (85 + 2 * X["a"] + X["b"] + rng.normal(0, 0.2, rows)).rename("score")


@pytest.mark.parametrize(("rows", "zeros"), [(19, 1), (60, 2), (100, 15), (9000, 1)])
def test_zeros_among_scores_are_named_with_their_rows(rows, zeros):
    X, y = scores(rows)
    y.iloc[1 : 1 + zeros] = 0
    y.iloc[-1] = np.nan
    [note] = notes_on(X, y)
    assert (note.column, note.rows, note.doubt) == ("score", tuple(range(101, 101 + zeros)), True)
    assert note.startswith("The target 'score' holds 0 in ")
    assert "correct it or leave the cell empty" in note


@pytest.mark.parametrize("step", [11, 6])
def test_a_code_is_named_in_a_feature_and_in_the_target(step):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sensor": rng.uniform(600, 2000, 70).round()})
    y = (X["sensor"] / 400 + rng.normal(0, 0.2, 70)).round(1).rename("gas")
    y[::6] = X.loc[::step, "sensor"] = -200
    notes = notes_on(X, y)
    assert [note.rows for note in notes] == [tuple(range(0, 70, 6)), tuple(range(0, 70, step))]
    assert all("holds -200 in" in note for note in notes)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_far_out_feature_is_named(task):
    X, y = scores()
    X.loc[105, "a"] = 9999
    [note] = notes_on(X, y if task == "regression" else y > 85, task)
    assert note.startswith("Column 'a' holds 9999 in row 105, far from its other values (")


def test_a_sparse_table_has_its_target_checked():
    X, y = scores(3000)
    y.iloc[3] = 0
    wide = sparse.hstack([X.to_numpy(), sparse.random(3000, 50, random_state=0)], format="csr")
    assert [note.rows for note in notes_on(wide, y)] == [(3,)]


@pytest.mark.parametrize("curve", [lambda x: 2 * x, lambda x: 500 - 3 * x, np.square, np.sqrt])
@pytest.mark.parametrize("doses", [[100], [90, 100, 120], [100] * 8])
def test_rows_on_the_curve_of_the_others_are_not_named(curve, doses):
    X, y = scores()
    X["dose"] = np.r_[doses, np.random.default_rng(0).uniform(1, 10, 60 - len(doses))]
    assert not notes_on(X, curve(X["dose"]) + (y - 85) / 10)


def test_far_targets_that_share_a_label_are_not_named():
    X, y = scores()
    X["arm"] = ["blank"] * 3 + ["low", "mid", "high"] * 19
    assert not notes_on(X, y.mask(X["arm"] == "blank", 0))


def test_skewed_and_zero_inflated_columns_are_seldom_named():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(0, 1.5, (100, 200))
    X = np.hstack([amounts, amounts * (rng.random((100, 200)) < 0.3), rng.poisson(0.3, (100, 50))])
    assert len(notes_on(X, rng.normal(size=100))) <= 4

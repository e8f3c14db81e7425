"""Far-out cells that nothing explains are named, and honest columns are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cascadekit import Cascade, DataWarning, load, save
from cascadekit.table.dataset import Dataset

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")


def notes_on(X, y, task="regression"):
    notes = Dataset.read(X, y, task, gaps=True).X.columns.notes
    return [note for note in notes if "far from its other values" in note]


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


CODES = {
    "among negatives": (lambda rng: rng.normal(5, 10, 300), -99, 30),
    "in most rows": (lambda rng: rng.normal(5, 10, 300), -999, 180),
    "in a flag": (lambda rng: 1.0 * rng.integers(0, 2, 300), -9, 20),
    "on a scale": (lambda rng: 1.0 * rng.integers(1, 6, 300), 99, 20),
    "zero pressure": (lambda rng: rng.normal(72, 12, 300).round(), 0, 20),
}


@pytest.mark.parametrize("case", CODES)
def test_a_code_is_named_and_ridge_takes_it_for_a_gap(case, tmp_path):
    draw, code, count = CODES[case]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": draw(rng)})
    y = X["x"] / X["x"].std() + rng.normal(0, 0.2, 300)
    coded, empty = (X.assign(x=X["x"].mask(X.index < count, cell)) for cell in (code, np.nan))
    with pytest.warns(DataWarning, match=f"'x' holds {code} in {count} rows"):
        model = Cascade().add("a", "ridge").fit(coded, y)
    expected = Cascade().add("a", "ridge").fit(empty, y).predict(empty)
    save(model, tmp_path / "m.cascade")
    np.testing.assert_allclose(load(tmp_path / "m.cascade").predict(coded), expected)


def test_an_honest_zero_keeps_its_own_level_and_stays_in_range():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.r_[np.zeros(10), rng.uniform(50, 100, 90)]})
    y = X["x"].mask(X["x"] == 0, 90) + rng.normal(0, 1, 100)
    model = Cascade().add("a", "ridge").fit(X, y)
    assert model.predict(pd.DataFrame({"x": [0, 60]})) == pytest.approx([90, 60], abs=2)
    assert not any(model.outside_range(X))


def test_a_zero_among_nine_scores_is_named():
    X, y = scores(9)
    y.iloc[0] = 0
    assert [note.rows for note in notes_on(X, y)] == [(100,)]


@pytest.mark.parametrize("levels", [(1, 2, 100, 200), (0.1, 1, 10, 1000), (-80, 4, 5, 6)])
@pytest.mark.parametrize("repeats", [3, 10])
def test_the_levels_of_a_design_are_not_named(levels, repeats):
    X = pd.DataFrame({"level": np.repeat(levels, repeats)})
    assert not notes_on(X, np.random.default_rng(0).normal(size=len(X)))


def test_one_faulty_row_gets_one_note():
    X, y = scores()
    X.loc[105] = [900, -700, 800]
    [note] = notes_on(X, y)
    assert note.rows == (105,)
    assert "Such cells are also in 'b', 'c'." in note


def test_a_mistyped_date_is_named_as_a_date():
    X, y = scores()
    X["day"] = pd.date_range("2020-01-01", periods=60)
    X.loc[105, "day"] = pd.Timestamp("2002-01-06")
    [note] = notes_on(X, y)
    assert "holds 2002-01-06 in row 105, far from its other values (2020-01-01 to" in note

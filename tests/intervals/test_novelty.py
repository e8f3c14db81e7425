"""Intervals cover rows outside the training range, and gaps and labels that training lacked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cascadekit import Cascade, load, save

LINE = Cascade().add("line", "ridge")


def doses(rows, seed, low=10, high=30):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"dose": rng.uniform(low, high, rows), "pH": rng.uniform(5, 8, rows)})
    X["lot"] = rng.choice(list("abcdefghijkl"), rows)
    X["idle"] = rng.random(rows)
    by_lot = X["lot"].map(dict(zip("abcdefghijkl", np.linspace(-5, 5, 12), strict=True)))
    return X, 2 * X["dose"] + 3 * X["pH"] + by_lot + rng.normal(0, 0.5, rows)


def coverage(model, X, y, level=0.9):
    lower, upper = model.predict_interval(X, level).T
    return ((lower <= y) & (y <= upper)).mean()


def usual_intervals(model, X):
    return model.folded_.calibration().bounds(model.predict(X)[:, None], 0.9)[:, 0]


@pytest.mark.parametrize("level", [0.7, 0.9])
@pytest.mark.parametrize(
    "cells",
    [
        {"dose": np.nan},
        {"dose": np.nan, "pH": np.nan},
        {"idle": np.nan},
        {"lot": None},
        {"lot": "z"},
    ],
    ids=str,
)
def test_a_novel_gap_or_label_is_covered_near_the_level(cells, level):
    X, y = doses(1000, seed=1)
    found = coverage(LINE.fit(*doses(300, seed=0)), X.assign(**cells), y, level)
    assert level - 0.06 < found < level + 0.1


@pytest.mark.parametrize("stage", ["ridge", "quick_forest", "gaussian_process"])
@pytest.mark.parametrize(("low", "high"), [(30, 35), (40, 300), (-50, 5)])
def test_a_line_is_covered_outside_the_range(stage, low, high):
    model = Cascade().add("a", stage).fit(*doses(120, seed=0))
    assert coverage(model, *doses(300, 1, low, high)) > 0.85


def test_a_trend_that_stops_at_the_edge_is_covered():
    X, y = doses(300, 1, 35, 60)
    assert coverage(LINE.fit(*doses(120, seed=0)), X, y - 2 * (X["dose"] - 30)) > 0.85


def test_rows_like_the_training_rows_keep_their_intervals():
    X, y = doses(120, seed=0)
    X.loc[:9, "pH"] = np.nan
    model = LINE.fit(X, y)
    X = X.dropna()
    np.testing.assert_array_equal(model.predict_interval(X), usual_intervals(model, X))


def test_the_next_period_is_not_novel_under_forward_splits():
    X = pd.DataFrame({"day": np.arange(400.0)})
    y = X["day"] / 10 + np.random.default_rng(0).normal(size=400)
    model = Cascade(cv=TimeSeriesSplit(4)).add("line", "ridge").fit(X[:200], y[:200])
    is_wider = np.ptp(model.predict_interval(X), axis=1) > np.ptp(usual_intervals(model, X), axis=1)
    assert not is_wider[:240].any()
    assert is_wider[241:].all()


def test_a_count_stays_above_zero():
    X, y = doses(120, seed=0)
    assert LINE.fit(X, y.round()).predict_interval(X.assign(dose=-500)).min() == 0


def test_a_gap_in_text_allows_for_any_prediction():
    rng = np.random.default_rng(0)
    is_good = rng.random(200) < 0.5
    words = [
        f"batch {n} came out {'clear' if good else 'cloudy'} today"
        for n, good in enumerate(is_good)
    ]
    X, y = (
        pd.DataFrame({"remark": words, "z": rng.random(200)}),
        10 * is_good + rng.normal(size=200),
    )
    model = Cascade(kinds={"remark": "text"}).add("line", "ridge").fit(X, y)
    assert coverage(model, X.assign(remark=None), y) > 0.85


def test_a_pipeline_that_reads_the_frame_is_asked_too():
    labels = OneHotEncoder(handle_unknown="ignore")
    encode = make_column_transformer((labels, ["lot"]), remainder="passthrough")
    model = Cascade().add("a", make_pipeline(encode, LinearRegression())).fit(*doses(200, seed=0))
    X, y = doses(300, 1, 25, 40)
    assert coverage(model, X.assign(lot="z"), y) > 0.85


@pytest.mark.parametrize("keep_data", [False, True])
def test_a_row_gets_the_same_interval_alone_and_after_saving(tmp_path, keep_data):
    X, y = doses(100, seed=0)
    model = LINE.fit(X, np.c_[y, -y])
    new = doses(12, 1, 0, 50)[0]
    new.loc[::3, "pH"], new.loc[::4, "lot"] = np.nan, "z"
    save(model, tmp_path / "m.cascade", keep_data=keep_data)
    loaded = load(tmp_path / "m.cascade")
    alone = [loaded.predict_interval(new[row : row + 1])[0] for row in range(12)]
    np.testing.assert_allclose(alone, model.predict_interval(new))


def plane(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.uniform(0, 10, rows), "b": rng.normal(size=rows)})
    return X, 3 * X["a"] + X["b"] + rng.normal(0, 0.5, rows)


def share_within(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")
@pytest.mark.parametrize("empty", [np.nan, -999])
@pytest.mark.parametrize("gaps", [3, 5, 25, 60, 200])
def test_a_gap_is_covered_however_many_training_had(gaps, empty):
    X, y = plane(600, 0)
    X.loc[: gaps - 1, "a"] = empty
    new, truth = plane(1000, 1)
    bounds = Cascade().add("m", "ridge").fit(X, y).predict_interval(new.assign(a=empty))
    assert 0.84 < share_within(bounds, truth) < 0.99


def test_a_common_gap_that_tells_the_target_keeps_a_narrow_interval():
    X, y = plane(600, 0)
    y[:100] -= 3 * X["a"][:100]
    X.loc[:99, "a"] = np.nan
    assert np.ptp(Cascade().add("m", "ridge").fit(X, y).predict_interval(X[:100]), 1).max() < 3


@pytest.mark.parametrize("typos", [1, 20])
def test_a_typing_error_or_a_code_does_not_widen_the_range(typos):
    X, y = plane(300, 0)
    X.loc[: typos - 1, "a"] = 9999
    with pytest.warns(UserWarning, match="holds 9999"):
        model = Cascade().add("m", "ridge").fit(X, y)
    new, truth = plane(200, 1)
    new["a"] += 40
    assert set(model.outside_range(new[["a"]].assign(b=0))) == {"a"}
    assert share_within(model.predict_interval(new), truth + 120) > 0.85

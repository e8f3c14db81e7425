"""Graphs that earn their depth: measured columns, trends and hurdles."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit

from cascadekit import Cascade, CascadeSearch, load, save
from cascadekit.search import Candidate
from cascadekit_plugins import auto
from cascadekit_plugins.portfolio.candidates import candidates
from tests import spies
from tests.spies import Spy, linear_data, numbered


def rmse(model, X, y):
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def only(*names):
    """The built-in candidates of these names, if the portfolio offers them for the table."""
    return lambda problem: [one for one in candidates(problem) if one.name in names]


def scarce_target(rows=700):
    """A target that 25 rows have, and that follows a column which all of them have."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 5)), columns=list("abcde"))
    size = np.sin(4 * X.a) + 2 * X.b * X.c + np.abs(X.d)
    y = 3 * size + rng.normal(0, 0.2, rows)
    return X, size + rng.normal(0, 0.1, rows), y, y.where(X.index < 25)


@pytest.mark.slow
def test_a_measured_column_teaches_a_scarce_target_and_is_not_asked_for(tmp_path):
    X, size, y, scarce = scarce_target()
    alone = auto().fit(X[:400], scarce[:400])
    fed = auto(measured="size").fit(X.assign(size=size)[:400], scarce[:400])
    assert rmse(fed, X[400:], y[400:]) < 0.6 * rmse(alone, X[400:], y[400:])

    levels, board = fed.levels_, fed.leaderboard_
    one, two = (board.loc[board["depth"] == d, "selection_score"] for d in (1, 2))
    graphs = board.loc[two.index, "origin"] != "blend"
    assert levels.loc["depth 2", "kept"]
    assert levels.loc["depth 2", "selection_score"] == two[graphs].min()
    assert levels.loc["depth 2", "gain"] > 0.4 * one.min()

    save(fed, tmp_path / "fed.cascade")
    loaded = load(tmp_path / "fed.cascade")
    np.testing.assert_array_equal(loaded.predict(X), fed.predict(X.assign(size=1e6)))
    pd.testing.assert_frame_equal(loaded.levels_, levels)


def test_a_measured_column_of_labels_is_learned_by_a_classifier():
    X, size, _, _ = scarce_target(300)
    phase = np.where(size > size.median(), "gel", "sol")
    y = pd.Series(5.0 * (phase == "gel") + X.e).where(X.index < 30)
    board = auto(measured=["phase"]).fit(X.assign(phase=phase), y).leaderboard_
    assert set(board["status"]) == {"scored"}
    assert board["depth"].max() >= 2


@pytest.mark.parametrize("time", ["date", "year"])
@pytest.mark.slow
def test_trees_follow_a_trend_under_forward_folds(time):
    rng = np.random.default_rng(0)
    days = np.arange(600)
    offer = rng.random(600) < 0.3
    y = 100 * np.exp(days / 300) * np.where(offer, 0.7, 1) * rng.lognormal(0, 0.02, 600)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({time: when if time == "date" else 2020 + days / 365, "offer": offer})
    found = auto(cv=TimeSeriesSplit(3)).fit(X[:480], y[:480])
    trees = Cascade().add("trees", "leafwise_boosting").fit(X[:480], y[:480])
    assert rmse(found, X[480:], y[480:]) < 0.25 * rmse(trees, X[480:], y[480:])


@pytest.mark.parametrize("days", [380, 900])
def test_a_later_date_gets_last_years_season(days, tmp_path):
    rng = np.random.default_rng(0)
    when = pd.date_range("2020-07-01", periods=days + 100)
    # A surcharge for one month, in the last year seen and in the next.
    month = when[days + 40].month
    y = 50.0 * ((when.month == month) & (np.arange(len(when)) > days - 365))
    y = y + 10 * (when.dayofweek == 5) + rng.normal(size=len(when))
    X = pd.DataFrame({"day": when})
    name = "boosting" if days < 400 else "seasonal_boosting"
    found = CascadeSearch(None, 1, stages=only(name), cv=TimeSeriesSplit(2)).fit(X[:days], y[:days])
    assert rmse(found, X[days:], y[days:]) < 0.3 * np.std(y[days:])
    save(found.best_cascade_, tmp_path / "season.cascade")
    np.testing.assert_array_equal(load(tmp_path / "season.cascade").predict(X), found.predict(X))


def test_a_network_does_not_extrapolate_in_time():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": np.arange(200.0), "dose": rng.random(200)})
    y = X.year / 100 + 5 * X.dose + rng.normal(0, 0.1, 200)
    found = CascadeSearch(None, 1, stages=only("network"), cv=TimeSeriesSplit(2)).fit(X, y)
    soon, late, more = found.predict(pd.DataFrame({"year": [200, 300, 200], "dose": [0, 0, 1]}))
    assert soon == late
    assert more - soon == pytest.approx(5, abs=1)


def test_no_trend_is_tried_under_shuffled_folds():
    X = pd.DataFrame({"year": np.arange(60.0), "dose": np.arange(60) % 7})
    stages = only("linear", "trend_boosting", "boosting_after_trend")
    board = CascadeSearch(None, 3, stages=stages).fit(X, X.year + X.dose + 1).leaderboard_
    assert not any("trend" in name for name in board.index)


def test_a_target_with_many_zeros_gets_a_hurdle():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = (X[:, 0] > 0.3) * np.exp(1 + X[:, 1] / 2)
    found = CascadeSearch(None, 2, stages=only("linear", "hurdle")).fit(X, y)
    board = found.leaderboard_
    assert board.loc["hurdle", "selection_score"] < board.loc["linear", "selection_score"] / 2
    assert found.levels_.loc["depth 2", "best"] == "hurdle"
    shifted = CascadeSearch(None, 2, stages=only("linear", "hurdle")).fit(X, y + 1)
    assert "hurdle" not in shifted.leaderboard_.index


def test_a_parent_of_several_candidates_is_fitted_once_per_row_set():
    spies.forget()
    X, y = linear_data(80)
    parent = Candidate("spy", Spy())
    children = [
        Candidate(feeder, LinearRegression(), after=[parent], feeder=feeder)
        for feeder in ("only", "residual")
    ]
    found = CascadeSearch(None, 3, stages=[parent, *children]).fit(numbered(X), y)
    assert found.leaderboard_.loc["only", "stages"] == "spy, only"
    row_sets = [tuple(fit["rows"]) for fit in spies.FITS["spy"]]
    assert len(row_sets) == len(set(row_sets)) == 10 + 5 + 1


def test_time_order_is_inherited_from_a_stage():
    spies.forget()
    X, y = linear_data(80)
    dated = Cascade(cv=TimeSeriesSplit(3)).add("line", LinearRegression())
    found = CascadeSearch(None, 2, stages=[Spy(), Candidate("dated", dated)]).fit(numbered(X), y)
    assert "forward in time" in found.split_
    assert all(seen.max() < asked.min() for seen, asked in spies.PREDICTIONS["spy"])

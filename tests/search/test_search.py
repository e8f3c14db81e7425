import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import (
    Cascade,
    CascadeSearch,
    ParameterError,
    PlanError,
    StageError,
    load,
    save,
)
from cascadekit.search import Candidate
from cascadekit_plugins import BestOf
from cascadekit_registry import Registry, hookimpl, use_registry
from tests import spies
from tests.spies import Spy, linear_data, numbered

X, y = linear_data(80)
SPIES = [
    Candidate("one", Spy("one"), space={"alpha": [0.1, 10.0]}),
    Candidate("tree", DecisionTreeRegressor(max_depth=2)),
    Candidate("two", Cascade().add("inner", Spy("two", 30.0)), feeders=["residual"]),
]


def counted(count=10, **settings):
    return CascadeSearch(time_budget=None, max_candidates=count, **settings)


@pytest.fixture(autouse=True)
def forget():
    spies.forget()


def test_the_default_search_gives_an_ordinary_cascade_that_repeats_and_saves(tmp_path):
    inputs, target = make_friedman1(300, noise=0.3, random_state=0)
    found = counted(4).fit(inputs[:100], target[:100])
    expected = found.predict(inputs[100:])
    assert found.score(inputs[100:], target[100:]) > 0.85
    assert type(found.best_cascade_) is Cascade
    assert found.best_cascade_.memory is None
    for model in (clone(found.best_cascade_), counted(4, n_jobs=2)):
        again = model.fit(inputs[:100], target[:100]).predict(inputs[100:])
        np.testing.assert_array_equal(again, expected)
    for model in (found, found.best_cascade_):
        save(model, tmp_path / "model.cascade")
        np.testing.assert_array_equal(
            load(tmp_path / "model.cascade").predict(inputs[100:]), expected
        )


def test_every_built_in_candidate_runs_on_a_table_with_text_gaps_and_weights():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=24), "b": rng.choice(["u", "v", None], 24)})
    target = np.exp(2 * table["a"])
    table.loc[3, "a"] = np.nan
    for labels, count in ((target, 24), (np.where(target > 1, "high", "low"), 11)):
        board = counted(count, cv=2).fit(table, labels, rng.uniform(1, 2, 24)).leaderboard_
        assert set(board["status"]) == {"scored"}
        assert {"linear", "boosting", "forest", "network", "rough_process"} <= set(board.index)


def test_a_score_is_that_of_cross_validation_by_the_chosen_metric():
    found = counted(stages=[Ridge()], cv=KFold(4), metric="mae").fit(X, y)
    expected = mean_absolute_error(y, cross_val_predict(Ridge(), X, y, cv=KFold(4)))
    assert found.leaderboard_.loc["ridge", "selection_score"] == pytest.approx(expected)


def test_a_greater_score_wins_where_the_metric_says_so():
    found = counted(2, stages=[DummyRegressor(), Ridge(), BestOf("r2")], metric="r2").fit(X, y)
    assert list(found.leaderboard_.index) == ["ridge", "dummyregressor"]
    assert list(found.best_cascade_.stages_) == ["ridge"]


def test_tuning_finds_the_better_value_and_fits_each_setting_once_per_row_set():
    stage = Candidate("spy", Spy(alpha=1000.0), space={"alpha": [1000.0, 100.0, 0.01]})
    found = counted(50, stages=[stage]).fit(numbered(X), y)
    assert [stage.alpha for stage in found.best_cascade_.stages_.values()] == [0.01]
    assert len(spies.FITS["spy"]) == 3 * 5 + 1


def test_depth_is_kept_only_where_it_helps():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (300, 4))
    slope = inputs @ [5, 4, 3, 0] + rng.normal(0, 0.2, 300)
    stages = ["linear", Candidate("tree", DecisionTreeRegressor(max_depth=2), feeders=["residual"])]
    for step, depth in ((0, 1), (3, 2)):
        board = (
            counted(3, stages=stages).fit(inputs, slope + step * (inputs[:, 3] > 0)).leaderboard_
        )
        assert board["depth"].max() == 2
        assert board.loc[board["chosen"], "depth"].tolist() == [depth]


@pytest.mark.parametrize("given", ["column", "argument", "stage"])
def test_no_fit_and_prediction_share_a_group(given):
    groups = np.arange(80) // 4
    table = pd.DataFrame(numbered(X)).add_prefix("x")
    stages = [*SPIES, Cascade(groups="lot").add("ridge", Ridge())] if given == "stage" else SPIES
    model = counted(stages=stages, groups="lot" if given == "column" else None)
    if given == "argument":
        model.fit(table, y, groups=groups)
    else:
        model.fit(table.assign(lot=groups), y)
    pairs = spies.PREDICTIONS["one"] + spies.PREDICTIONS["two"]
    assert len(pairs) > 30
    assert not any(np.isin(groups[asked], groups[seen]).any() for seen, asked in pairs)
    assert model.n_features_in_ == 4
    assert "whole groups" in model.split_


def test_forward_splits_learn_from_the_past_only():
    found = counted(stages=SPIES, cv=TimeSeriesSplit(3)).fit(numbered(X), y)
    assert "grown" in set(found.leaderboard_["origin"])
    assert set(found.leaderboard_["status"]) == {"scored"}
    pairs = spies.PREDICTIONS["one"] + spies.PREDICTIONS["two"]
    assert all(seen.max() < asked.min() for seen, asked in pairs)


def test_weights_reach_the_fits_and_a_stage_without_them_is_recorded():
    weights = np.arange(80) + 1.0
    found = counted(2, stages=[Spy(), KNeighborsRegressor()]).fit(numbered(X), y, weights)
    assert all((fit["weights"] == fit["rows"] + 1).all() for fit in spies.FITS["spy"])
    assert "cannot take sample_weight" in found.leaderboard_.loc["kneighborsregressor", "note"]


class Raises(Ridge):
    error = RuntimeError("no licence")

    def fit(self, X, y):
        raise self.error


class Interrupts(Raises):
    error = KeyboardInterrupt()


def test_failures_are_recorded_and_skipped():
    stages = {"bad": Raises(), "classes": LogisticRegression(), "good": Ridge()}
    board = counted(3, stages=stages).fit(X, y).leaderboard_
    assert board["status"].to_dict() == {"good": "scored", "bad": "failed", "classes": "failed"}
    assert "RuntimeError: no licence" in board.loc["bad", "note"]
    assert "the search's task is regression" in board.loc["classes", "note"]


class FailsOnAllRows(Ridge):
    def fit(self, X, y):
        if len(X) == 80:
            raise MemoryError
        return super().fit(X, y)


def test_a_winner_that_fails_in_the_final_fit_gives_way():
    found = counted(3, stages={"best": FailsOnAllRows(), "next": Ridge(20), "last": "tree"}).fit(
        X, y
    )
    assert "best" not in found.best_cascade_.stages_
    assert found.score(X, y) > 0.8
    assert "fitting on 80 rows: MemoryError" in found.leaderboard_.loc["best", "note"]


def test_if_all_fail_the_error_says_why_and_nothing_is_fitted():
    model = counted(stages=[Raises()])
    with pytest.raises(StageError, match=r"Every candidate failed\. raises: .*no licence"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_interrupt_keeps_the_best_so_far():
    found = counted(stages=[Ridge(), Interrupts(), Spy()]).fit(X, y)
    assert found.interrupted_
    assert not spies.FITS
    np.testing.assert_allclose(found.predict(X), Ridge().fit(X, y).predict(X))
    with pytest.raises(KeyboardInterrupt):
        counted(stages=[Interrupts(), Ridge()]).fit(X, y)


def test_plugins_offer_candidates_and_a_broken_one_stops_nothing():
    class Plugin:
        @hookimpl
        def register_stages(self, register):
            register("spy", Spy)

        @hookimpl
        def register_candidates(self, register):
            register("fixed", Candidate("slow", "spy", {"alpha": 5.0}, seconds=2.0))
            register(
                "sized", lambda problem: [Candidate(f"rows{problem.rows}", Ridge(), seconds=1)]
            )
            register("classes", Candidate("classes", LogisticRegression()))
            register("broken", "no_such_module:candidates")

    registry = Registry()
    registry.add_plugin(Plugin(), "acme")
    with use_registry(registry), pytest.warns(UserWarning, match="'broken' of acme failed"):
        found = counted(metric=mean_absolute_error).fit(X, y)
    assert [trial.name for trial in found.trials_] == ["rows80", "slow"]


def test_the_front_holds_the_rows_that_nothing_beats_twice():
    found = counted(stages=SPIES).fit(numbered(X), y)
    board = found.leaderboard_
    points = board[["selection_score", "row_seconds"]].to_numpy()
    beaten = [((points <= point).all(1) & (points < point).any(1)).any() for point in points]
    assert list(found.front_.index) == list(board.index[~np.array(beaten)])
    assert list(found.cascade("tree").fit(X, y).stages_) == ["tree"]
    with pytest.raises(ParameterError, match="Did you mean 'tree'"):
        found.cascade("trees")


def test_a_second_search_resumes_from_memory(tmp_path):
    counted(3, stages=SPIES, memory=tmp_path).fit(numbered(X), y)
    spies.forget()
    counted(3, stages=SPIES, memory=tmp_path).fit(numbered(X), y)
    assert not spies.FITS


def test_a_large_table_holds_out_one_fold_and_keeps_its_whole_plan():
    inputs, target = linear_data(10_000)
    inputs, target = numbered(inputs), target + 3 * (inputs[:, 0] > 0)
    found = counted(2, stages=[Spy(), DecisionTreeRegressor(max_depth=6)]).fit(inputs, target)
    assert [len(fit["rows"]) for fit in spies.FITS["spy"]] == [8000, 10_000]
    assert found.split_.startswith("the first 1 of 5")
    assert "blend" in found.best_cascade_.stages_
    again = clone(found.best_cascade_).fit(inputs, target)
    np.testing.assert_array_equal(again.predict(inputs), found.predict(inputs))
    assert found.held_out_stages().notna().all(axis=None)


def test_progress_goes_to_a_function_or_to_standard_error(capsys):
    seen = []
    counted(2, stages=SPIES, progress=seen.append).fit(X, y)
    assert [trial.name for trial in seen] == ["one", "tree"]
    assert capsys.readouterr() == ("", "")
    counted(2, stages=SPIES, progress=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert "2 tried, selection score" in err


class Slow(Ridge):
    """Advances a pretend clock by the square of its rows."""

    now = 0.0

    def fit(self, X, y):
        Slow.now += (len(X) / 1000) ** 2
        return super().fit(X, y)


@pytest.mark.parametrize(("rows", "budget"), [(500, 5), (500, 20), (2000, 90), (2000, 200)])
@pytest.mark.parametrize("error", [0.5, 2, None])
def test_the_budget_covers_the_final_fit_though_estimates_are_off(monkeypatch, rows, budget, error):
    monkeypatch.setattr(time, "perf_counter", lambda: Slow.now)
    seconds = error and error * (rows / 1000) ** 2
    stage = Candidate("slow", Slow(), seconds=seconds, space={"alpha": np.linspace(0, 1, 50)})
    start = Slow.now
    CascadeSearch(time_budget=budget, stages=[stage]).fit(*linear_data(rows))
    assert 0.5 * budget < Slow.now - start <= budget


def test_a_stage_too_slow_for_the_table_is_found_out_on_samples(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", lambda: Slow.now)
    start, model = Slow.now, CascadeSearch(30, max_candidates=2, stages=[Slow(), Ridge()])
    with pytest.warns(UserWarning, match="may not repeat exactly"):
        board = model.fit(*linear_data(10_000)).leaderboard_
    assert Slow.now - start < 3
    assert board.loc["slow", "status"] == "skipped"
    assert "It needs about" in board.loc["slow", "note"]


def test_a_budget_too_short_for_anything_still_gives_the_cheapest_model():
    found = CascadeSearch(time_budget=1e-6).fit(X, y)
    assert list(found.best_cascade_.stages_) == ["linear"]
    assert found.leaderboard_["status"].value_counts()["scored"] == 1


def test_integer_labels_are_classes_and_the_guess_is_stated():
    inputs, labels = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="3 whole numbers, which are taken as classes"):
        found = counted(2).fit(inputs, labels)
    assert found.score(inputs, labels) > 0.95
    np.testing.assert_allclose(found.predict_proba(inputs).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_budget": None}, "set time_budget or max_candidates"),
        ({"time_budget": 0}, "'time_budget' of CascadeSearch must be a number above 0"),
        ({"task": "ranking"}, "'regression' or 'classification'"),
        ({"stages": []}, "no learner to try"),
        ({"stages": [Ridge]}, r"Pass an instance: Ridge\(\)"),
        ({"metric": "log_loss", "task": "regression"}, "is for classification"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ParameterError, match=message):
        CascadeSearch(**settings).fit(X, y)


def test_a_single_group_is_refused():
    with pytest.raises(PlanError, match="all of one group"):
        CascadeSearch().fit(X, y, groups=np.zeros(80))


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_estimator_checks(task):
    why = "How certain a classifier may be depends on its number of rows, which repeats change."
    known = {"check_sample_weight_equivalence_on_dense_data": why}
    expected = known if task == "classification" else {}
    check_estimator(counted(1, task=task, cv=2), expected_failed_checks=expected, on_skip=None)


def test_without_a_refit_a_candidate_costs_one_fit_per_fold():
    fitted = []

    class Counted(DecisionTreeRegressor):
        def fit(self, X, y):
            fitted.append(len(X))
            return super().fit(X, y)

    CascadeSearch(None, 1, stages=[Candidate("tree", Counted(), refit=False)]).fit(X, y)
    assert fitted == [len(X) * 4 // 5] * 5


def test_a_generator_of_stages_is_refused():
    with pytest.raises(ParameterError, match="pass a list"):
        CascadeSearch(None, 1, stages=iter(["mrm"])).fit(X, y)

"""`auto()`, and through it the portfolio: kinds of columns, targets and metrics."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_friedman1
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from cascadekit import CascadeSearch, load, save
from cascadekit.search import Problem
from cascadekit.table.dataset import Dataset
from cascadekit_plugins import MRM, auto, load_gel
from cascadekit_plugins.portfolio import pool
from cascadekit_plugins.portfolio.candidates import candidates
from cascadekit_plugins.portfolio.shortlist import shortlist
from tests import spies
from tests.spies import Spy, numbered

X, y = make_friedman1(400, n_features=5, noise=0.5, random_state=0)


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def line_and_trees(**settings):
    """A search of the linear model and the main trees alone."""

    def stages(problem):
        return [one for one in candidates(problem) if one.name in ("blend", "linear", "boosting")]

    return CascadeSearch(None, 2, stages=stages, cv=3, **settings)


def test_it_repeats_exactly_saves_and_gives_intervals(tmp_path):
    model = auto().fit(X[:40], y[:40])
    expected = model.predict(X[40:])
    np.testing.assert_array_equal(auto(n_jobs=2).fit(X[:40], y[:40]).predict(X[40:]), expected)
    assert rmse(expected, y[40:]) < 0.8 * rmse(MRM().fit(X[:40], y[:40]).predict(X[40:]), y[40:])
    low, high = model.predict_interval(X[40:]).T
    assert np.mean((low <= y[40:]) & (y[40:] <= high)) > 0.8

    save(model, tmp_path / "auto.cascade")
    loaded = load(tmp_path / "auto.cascade")
    np.testing.assert_array_equal(loaded.predict(X[40:]), expected)
    np.testing.assert_array_equal(loaded.predict_interval(X[40:]).T, [low, high])


def test_its_choice_does_not_depend_on_what_is_compiled(monkeypatch):
    problem = Problem.of(Dataset.read(np.tile(X, (30, 1)), np.tile(y, 30), "regression"), None)
    chosen = []
    for seconds in (0.0, 100.0):
        monkeypatch.setattr(pool, "setup_seconds", lambda *_, seconds=seconds: seconds)
        chosen.append([(one.name, one.kind, one.params) for one in shortlist(problem)])
    assert chosen[0] == chosen[1]


@pytest.mark.slow
def test_on_the_papers_rows_it_is_as_good_as_a_line():
    gel = load_gel()
    inputs, target = gel.drop(columns="D"), gel["D"]
    ours, line = (
        rmse(cross_val_predict(model, inputs, target, cv=LeaveOneOut()), target)
        for model in (auto(task="regression"), MRM())
    )
    assert ours < 1.05 * line


def test_a_designed_experiment_gets_its_quadratic_surface():
    def surface(a, b, c):
        return 50 + 4 * a - 3 * b + 2 * c - 5 * a * a + 3 * a * b - 2 * c * c

    runs = np.array(np.meshgrid(*[[-1.0, 0, 1]] * 3)).reshape(3, -1)
    model = auto().fit(runs.T, surface(*runs) + np.random.default_rng(0).normal(0, 0.05, 27))
    assert model.leaderboard_.loc["quadratic", "status"] == "scored"
    new = np.random.default_rng(1).uniform(-1, 1, (3, 50))
    assert rmse(model.predict(new.T), surface(*new)) < 0.06


@pytest.mark.parametrize("rows", [40, 200])
def test_no_unit_or_offset_changes_the_result(rows):
    target, units = np.exp(y / 5), np.array([1e-9, 1, 1e6, 3, 1e-3])
    model = auto(cv=3) if rows == 40 else line_and_trees()
    plain = model.fit(X[:rows], target[:rows]).predict(X[300:])
    moved = (X + 100) * units
    found = model.fit(moved[:rows], 1e-10 * (target[:rows] - 500)).predict(moved[300:])
    np.testing.assert_allclose(found * 1e10 + 500, plain, atol=0.01 * target.std())


def test_one_stray_score_and_one_far_out_row_do_little_harm():
    scores = 80 + y / 5
    clean = rmse(auto().fit(X[:70], scores[:70]).predict(X[70:]), scores[70:])
    model = auto().fit(X[:70], np.r_[0, scores[1:70]])
    assert rmse(model.predict(X[70:]), scores[70:]) < clean + 0.6 * scores.std()
    assert 70 < model.predict([[0.5, 0.5, 0.5, 1e6, 0.5]])[0] < 95


def test_a_line_is_followed_far_beyond_a_few_heavy_tailed_rows():
    rng = np.random.default_rng(0)
    inputs = rng.lognormal(size=(20, 2))
    model = auto().fit(inputs, inputs @ [3, 1] + rng.normal(0, 0.1, 20))
    far = 5 * inputs.max(axis=0)
    assert model.predict([far])[0] == pytest.approx(far @ [3, 1], rel=0.1)


def test_several_targets_may_each_have_gaps():
    targets = pd.DataFrame({"a": y, "b": 1000 * X[:, 3]})
    known = targets[:50].mask(np.random.default_rng(0).random((50, 2)) < 0.2)
    predicted = auto(cv=3).fit(X[:50], known).predict(X[50:])
    assert (np.sqrt(((predicted - targets[50:]) ** 2).mean()) < 0.6 * targets.std()).all()


def test_classes_keep_their_labels():
    inputs, codes = load_iris(return_X_y=True)
    labels = np.array(["setosa", "versicolor", "virginica"])[codes]
    model = auto().fit(inputs[::3], labels[::3])
    assert model.score(inputs, labels) > 0.93
    assert model.predict_proba(inputs).shape == (150, 3)


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    lot = np.arange(60) // 5
    table = pd.DataFrame(rng.normal(size=(12, 3))[lot] + rng.normal(0, 1e-3, (60, 3)))
    target = rng.normal(size=12)[lot]
    model = auto(groups="lot", cv=3).fit(table.add_prefix("x").assign(lot=lot), target)
    assert model.leaderboard_["selection_score"].min() > 0.6 * target.std()


def test_short_messages_are_learned():
    rng = np.random.default_rng(0)
    labels = rng.choice(["leak", "fine"], 300)
    words = {"leak": ["drips", "wet", "puddle"], "fine": ["dry", "tight", "sealed"]}
    messages = [f"pump {rng.integers(500)} {rng.choice(words[label])}" for label in labels]
    table = pd.DataFrame({"message": messages})
    assert line_and_trees().fit(table[:200], labels[:200]).score(table[200:], labels[200:]) > 0.95


def test_kinds_reach_the_chosen_cascade():
    rng = np.random.default_rng(0)
    codes = rng.integers(8, size=200)
    table, target = pd.DataFrame({"zip": codes}), rng.normal(size=8)[codes]
    model = CascadeSearch(None, 1, kinds={"zip": "category"}).fit(table, target)
    assert model.schema_.loc["zip", "kind"] == "category"
    assert model.score(table, target) > 0.99


def test_a_constant_column_costs_no_second_round_of_fits():
    spies.forget()
    table = pd.DataFrame(numbered(X[:50])).add_prefix("x").assign(constant=1.0)
    CascadeSearch(None, 2, stages=[Spy(), "mrm"]).fit(table, y[:50])
    row_sets = [tuple(fit["rows"]) for fit in spies.FITS["spy"]]
    assert len(row_sets) == len(set(row_sets))


def test_a_sparse_table_is_learned():
    inputs = sparse.random(200, 40, density=0.2, format="csr", random_state=0)
    target = inputs @ np.arange(40.0)
    assert line_and_trees().fit(inputs[:150], target[:150]).score(inputs[150:], target[150:]) > 0.8


def test_a_quantile_metric_is_fitted_where_the_noise_varies():
    rng = np.random.default_rng(0)
    inputs = rng.random((6000, 2))
    target = inputs[:, 0] + (0.2 + 3 * inputs[:, 1]) * rng.normal(size=6000)
    model = line_and_trees(metric="pinball:0.9").fit(inputs[:2000], target[:2000])
    covered = target[2000:] <= model.predict(inputs[2000:])
    for half in (inputs[2000:, 1] < 0.5, inputs[2000:, 1] >= 0.5):
        assert 0.85 < covered[half].mean() < 0.95


@pytest.mark.parametrize("rows", [50, 300])
def test_a_count_metric_gives_positive_predictions_and_no_failure(rows):
    rate = np.exp(4 * X[:, 0] - 2)
    counts = np.random.default_rng(0).poisson(rate)
    model = auto(metric="neg_mean_poisson_deviance", cv=3).fit(X[:rows], counts[:rows])
    assert set(model.leaderboard_["status"]) == {"scored"}
    assert model.predict(X[300:]).min() > 0
    assert rmse(model.predict(X[300:]), rate[300:]) < 0.5 * rate.std()


def test_trees_come_second_and_need_no_compiling_on_a_short_budget(monkeypatch):
    monkeypatch.setattr(pool, "setup_seconds", lambda *_: 1e6)
    tried = []
    with pytest.warns(UserWarning, match="may not repeat exactly"):
        CascadeSearch(1000, 2, cv=2, progress=tried.append).fit(X, y)
    assert [trial.status for trial in tried] == ["scored", "scored"]
    assert "HistGradientBoosting" in repr(tried[1].nodes[-1].stage)

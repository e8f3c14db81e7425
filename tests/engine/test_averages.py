"""`refit=False` and `seeds=` predict with a mean of fits, which a plain loop can repeat."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from cascadekit import (
    Cache,
    Cascade,
    CascadeSearch,
    GraphError,
    PlanError,
    TrainingRowsWarning,
    evaluate,
    load,
    save,
)
from cascadekit.plots.cards import cards_of
from cascadekit.saving.spec_reader import SpecReader
from cascadekit.saving.spec_writer import write_model
from cascadekit.search import Candidate
from cascadekit.topology.edit import remove_stage, replace_stage, rewire
from cascadekit_plugins import Mean, auto
from tests.spies import FITS, Spy, forget, linear_data, numbered

X, y = linear_data(60)
NEW = linear_data(15, seed=1)[0]
FOLDS = list(KFold(5, shuffle=True, random_state=0).split(X))


def fold_mean(estimator, X, y, new, method="predict"):
    fits = [clone(estimator).fit(X[train], y[train]) for train, _ in FOLDS]
    return np.mean([getattr(fit, method)(new) for fit in fits], axis=0)


def test_a_stack_keeps_the_fold_models_that_fed_it():
    model = Cascade(cv=FOLDS).add("base", Spy("base"), refit=False)
    model = model.add("top", Ridge(), "base", "only")
    forget()
    model.fit(numbered(X), y)
    assert model.plan(numbered(X), y).fits_by_stage == {"base": 5, "top": 1}
    assert [len(fit["rows"]) for fit in FITS["base"]] == [48] * 5
    assert len(model.stages_["base"]) == 5
    held_out = cross_val_predict(Spy(), numbered(X), y, cv=FOLDS)
    base = fold_mean(Spy(), numbered(X), y, numbered(NEW))
    expected = Ridge().fit(held_out[:, None], y).predict(base[:, None])
    assert model.predict(numbered(NEW)) == pytest.approx(expected)
    assert model.held_out_stages()["base"].to_numpy() == pytest.approx(held_out)


def test_each_fold_model_keeps_the_basis_that_it_was_trained_on():
    model = Cascade(cv=FOLDS).add("axes", PCA(2)).add("top", Ridge(), "axes", "only", refit=False)
    expected = fold_mean(make_pipeline(PCA(2), Ridge()), X, y, NEW)
    assert model.fit(X, y).predict(NEW) == pytest.approx(expected)


def test_flat_fold_models_read_the_mean_of_their_parents():
    model = Cascade(cv=FOLDS, feeding="flat").add("base", Ridge(9), refit=False)
    model = model.add("top", Ridge(), "base", "only", refit=False)
    assert model.plan(X, y).fits == 10
    held_out = cross_val_predict(Ridge(9), X, y, cv=FOLDS)[:, None]
    expected = fold_mean(Ridge(), held_out, y, fold_mean(Ridge(9), X, y, NEW)[:, None])
    assert model.fit(X, y).predict(NEW) == pytest.approx(expected)


def test_classes_come_from_the_mean_probabilities():
    labels = np.array(["low", "mid", "top"])[np.digitize(y, [-2, 2])]
    model = Cascade(cv=FOLDS).add("a", LogisticRegression(), refit=False).fit(X, labels)
    expected = fold_mean(LogisticRegression(), X, labels, NEW, "predict_proba")
    assert model.predict_proba(NEW) == pytest.approx(expected, abs=1e-6)
    assert list(model.predict(NEW)) == list(model.classes_[expected.argmax(axis=1)])


def test_a_seed_of_the_users_counts_upwards():
    model = Cascade().add("tree", ExtraTreeRegressor(random_state=7), seeds=3).fit(X, y)
    trees = [ExtraTreeRegressor(random_state=seed).fit(X, y) for seed in (7, 8, 9)]
    expected = np.mean([tree.predict(NEW) for tree in trees], axis=0)
    assert model.predict(NEW) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("library", "name", "seed"),
    [("lightgbm", "LGBMRegressor", "seed"), ("catboost", "CatBoostRegressor", "random_seed")],
)
def test_a_seed_under_another_name_counts_upwards(library, name, seed):
    booster = getattr(pytest.importorskip(library), name)(n_estimators=2, **{seed: 4})
    fits = Cascade().add("trees", booster, seeds=3).fit(X, y).stages_["trees"]
    assert [fit.get_params()[seed] for fit in fits] == [4, 5, 6]


def test_seeds_differ_and_the_first_is_the_usual_one():
    model = Cascade().add("tree", ExtraTreeClassifier(), seeds=3).fit(X, y > 0)
    alone = Cascade().add("tree", ExtraTreeClassifier()).fit(X, y > 0)
    seeds = [tree.random_state for tree in model.stages_["tree"]]
    assert len(set(seeds)) == 3
    assert seeds[0] == alone.stages_["tree"].random_state


def test_the_cache_shares_fits_but_never_outputs_between_the_options():
    plain = Cascade(cv=FOLDS).add("a", ExtraTreeRegressor()).add("b", Spy("b"), "a")
    memory = Cache()
    for options in [{}, {"a__seeds": 2}, {"a__seeds": 3}, {"a__refit": False}, {"b__refit": False}]:
        model = clone(plain).set_params(**options)
        expected = model.fit(numbered(X), y).predict(numbered(NEW))
        found = model.set_params(memory=memory).fit(numbered(X), y).predict(numbered(NEW))
        np.testing.assert_array_equal(found, expected)
    forget()
    model.set_params(a__refit=False).fit(numbered(X), y)
    assert not FITS


@pytest.mark.parametrize("feeding", ["nested", "flat"])
def test_the_plan_counts_the_fits_that_are_made(feeding):
    model = Cascade(feeding=feeding).add("a", Spy("a"), seeds=2, refit=False)
    model = model.add("b", Spy("b"), "a", refit=False).add("c", Spy("c"), "b", seeds=3, refit=False)
    forget()
    model.fit(numbered(X), y)
    assert model.plan(numbered(X), y).fits_by_stage == {name: len(FITS[name]) for name in "abc"}


def test_a_mean_costs_no_cross_fitting_unless_it_is_to_score():
    parents = Cascade().add("a", Ridge()).add("b", Ridge(50))
    model = parents.add("mean", "mean", ["a", "b"])
    assert model.plan(X, y).fits_by_stage == {"a": 1, "b": 1, "mean": 1}
    expected = (Ridge().fit(X, y).predict(NEW) + Ridge(50).fit(X, y).predict(NEW)) / 2
    assert model.fit(X, y).predict(NEW) == pytest.approx(expected)
    scores = parents.add("mean", Mean("rmse"), ["a", "b"]).fit(X, y).stages_["mean"].scores_
    assert scores["a"] < scores["b"]


def graph():
    model = Cascade(cv=3).add("axes", "pca").add("tree", "tree", "axes", refit=False, seeds=2)
    return model.add("line", "ridge", refit=False).add("top", "mrm", ["tree", "line"], seeds=2)


def options_of(model):
    return {node.name: (node.refit, node.seeds) for node in model.stages}


def test_every_description_of_a_graph_keeps_the_options():
    model = graph()
    copies = [
        clone(model),
        Cascade.from_graph(model.graph),
        SpecReader("spec").read(write_model(model)),
        replace_stage(model, "tree", "knn"),
        rewire(model, "line", "axes"),
    ]
    assert all(options_of(copy) == options_of(model) for copy in copies)
    assert options_of(remove_stage(model, "axes"))["tree"] == (False, 2)
    assert "refit=False, seeds=2)" in repr(model)
    assert "refit=True" not in repr(model)
    assert model.get_params()["tree__seeds"] == 2
    assert cards_of(model, False)[1].lines[-2:] == ["mean of fold models", "mean of 2 seeds"]


@pytest.mark.parametrize("keep_data", [False, True])
def test_a_file_holds_every_fit(tmp_path, keep_data):
    targets = pd.DataFrame({"u": y, "v": np.where(X[:, 0] > 1, np.nan, X[:, 1])})
    model = graph().fit(X, targets)
    save(model, tmp_path / "model.cascade", keep_data=keep_data)
    loaded = load(tmp_path / "model.cascade")
    pd.testing.assert_frame_equal(loaded.predict_stages(NEW), model.predict_stages(NEW))
    np.testing.assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    assert options_of(loaded) == options_of(model)


def test_saving_says_that_fold_models_hold_rows(tmp_path):
    model = Cascade(cv=3).add("axes", "pca").add("near", "knn", "axes", refit=False).fit(X, y)
    with pytest.warns(TrainingRowsWarning, match="near"):
        save(model, tmp_path / "model.cascade")


def test_a_stage_with_a_scarce_target_of_its_own():
    table = pd.DataFrame(X, columns=list("abc")).assign(size=np.where(y > 0, 2 * X[:, 0], np.nan))
    model = Cascade(cv=FOLDS).add("size", Ridge(), learns="size", refit=False, seeds=2)
    model = model.add("top", Ridge(), "size").fit(table, y)
    known = [train[y[train] > 0] for train, _ in FOLDS]
    expected = np.mean([Ridge().fit(X[k], 2 * X[k, 0]).predict(X) for k in known], axis=0)
    assert model.predict_stages(table)["size"].to_numpy() == pytest.approx(expected)


def test_evaluate_scores_the_mean_and_not_a_refit():
    model = Cascade(cv=KFold(3)).add("tree", ExtraTreeRegressor(random_state=0), refit=False)
    errors = [clone(model).fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in FOLDS]
    table = evaluate({"mean": model}, X, y, cv=FOLDS, metrics=["mae"]).table
    assert table["mae"].item() == pytest.approx(abs(np.concatenate(errors)).mean())


def test_a_candidate_is_not_fitted_again_after_it_is_scored():
    stages = [Candidate("spy", Spy("spy"), seconds=0.0, refit=False, seeds=2)]
    forget()
    search = CascadeSearch(time_budget=None, max_candidates=1, stages=stages).fit(numbered(X), y)
    assert options_of(search.best_cascade_)["spy"] == (False, 2)
    assert max(len(fit["rows"]) for fit in FITS["spy"]) < len(X)


@pytest.mark.parametrize(
    ("stage", "options", "message"),
    [
        ("ridge", {"refit": "no"}, "`refit` of stage 'a' must be True or False: got 'no'"),
        ("ridge", {"seeds": 0}, "`seeds` of stage 'a' counts the fits .* got 0"),
        ("ridge", {"seeds": [1, 2]}, r"a whole number of at least 1 .* got \[1, 2\]"),
        ("ridge", {"seeds": True}, "got True"),
        ("pca", {"refit": False}, "Stage 'a' cannot be used: refit=False averages fold models"),
        ("pca", {"seeds": 2}, "Stage 'a' cannot be used: seeds=2 averages the predictions"),
    ],
)
def test_wrong_options_are_refused(stage, options, message):
    with pytest.raises(GraphError, match=message):
        Cascade().add("a", stage, **options)


def test_forward_splits_are_refused_before_any_fit():
    model = Cascade(cv=TimeSeriesSplit(3)).add("a", Spy()).add("b", Spy(), "a", refit=False)
    forget()
    with pytest.raises(PlanError, match="Stage 'b' has refit=False, and the splits go forward"):
        model.fit(numbered(X), y)
    assert not FITS


IS_HIGH = y > np.median(y)


@pytest.mark.parametrize("fed", [False, True])
def test_fits_with_a_threshold_of_their_own_vote(fed):
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)
    model = Cascade(cv=FOLDS).add("pca", PCA()) if fed else Cascade(cv=FOLDS)
    feeding = {"after": "pca", "feeder": "only"} if fed else {}
    model = model.add("strict", strict, refit=False, **feeding).fit(X, IS_HIGH)
    votes = fold_mean(make_pipeline(PCA(), strict) if fed else strict, X, IS_HIGH, X)
    assert (model.predict(X) == (votes > 0.5)).all()
    assert model.predict(X).sum() < (model.predict_proba(X)[:, 1] > 0.5).sum()


def test_decision_values_are_averaged_as_they_are():
    machine = LinearSVC(C=100, random_state=0)
    model = Cascade(cv=FOLDS).add("svm", machine, refit=False).fit(X, IS_HIGH)
    expected = fold_mean(machine, X, IS_HIGH, 100 * NEW, "decision_function")
    assert model.decision_function(100 * NEW) == pytest.approx(expected)
    assert (model.predict(100 * NEW) == (expected > 0)).all()


@pytest.mark.parametrize("options", [{}, {"seeds": 2}, {"columns": [0, 1]}])
def test_the_threshold_of_a_nested_model_is_shown_and_used(options):
    is_rare = y + np.random.default_rng(0).normal(0, y.std(), len(y)) > np.quantile(y, 0.9)
    inner = auto(task="classification", metric="balanced_accuracy")
    model = Cascade().add("inner", inner, **options).fit(X, is_rare)
    assert model.threshold_ < 0.5
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] > model.threshold_)).all()


def test_a_frozen_cascade_shows_the_threshold_that_it_was_given():
    inner = Cascade().add("line", LogisticRegression()).fit(X, IS_HIGH)
    inner.threshold_ = 0.2
    model = Cascade().add("inner", FrozenEstimator(inner)).fit(X, IS_HIGH)
    assert model.threshold_ == pytest.approx(0.2)


@pytest.mark.parametrize("inner_cv", [3, TimeSeriesSplit(2)])
@pytest.mark.parametrize("wrap", [clone, make_pipeline])
def test_nested_fold_models_under_forward_splits_are_refused_before_any_fit(wrap, inner_cv):
    inner = wrap(Cascade(cv=inner_cv).add("line", Ridge(), refit=False))
    model = Cascade(cv=TimeSeriesSplit(3)).add("first", Spy("first")).add("inner", inner, "first")
    forget()
    with pytest.raises(PlanError, match="'line' has refit=False"):
        model.fit(numbered(X), y)
    assert not FITS


def test_the_seeds_of_a_study_share_none_of_a_stages_own():
    model = Cascade().add("tree", ExtraTreeRegressor(random_state=0), seeds=3)
    found = evaluate(model, X, y, cv=FOLDS, seeds=[1]).predictions["Cascade"]
    trees = [ExtraTreeRegressor(random_state=seed) for seed in (3, 4, 5)]
    expected = np.mean([cross_val_predict(tree, X, y, cv=FOLDS) for tree in trees], axis=0)
    assert found == pytest.approx(expected)

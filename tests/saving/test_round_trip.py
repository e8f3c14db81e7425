"""A loaded model is the saved one, whole."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, metrics, model_selection
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from cascadekit import (
    Cache,
    Cascade,
    CascadeSearch,
    find_metric,
    fitted_cascade,
    from_spec,
    potency,
    save,
    to_spec,
)
from cascadekit.graph.node import resolve
from cascadekit.search.gathering import gather
from cascadekit.search.problem import Problem
from cascadekit.table.dataset import Dataset
from cascadekit_plugins import BestOf
from cascadekit_plugins.release import ReleaseCascade
from cascadekit_registry import active_registry
from tests.saving.helpers import built_in, cascade_around, quick, release_table, special_case, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same_outputs(first, second, X):
    assert type(first) is type(second)
    if isinstance(X, pd.DataFrame):  # On rows that it has seen, a tree would hide a fault.
        X = X.assign(a=X.a + 0.05)
    assert_array_equal(first.predict(X), second.predict(X), strict=True)
    pd.testing.assert_frame_equal(
        first.predict_stages(X), second.predict_stages(X), check_exact=True
    )


@pytest.mark.parametrize("name", built_in("stage"))
def test_every_registered_stage_round_trips_exactly(name, reopened):
    model, X, y = cascade_around(name)
    assert_same_outputs(model.fit(X, y), reopened(model), X)
    assert repr(from_spec(to_spec(model))) == repr(model)


@pytest.mark.parametrize("name", built_in("recipe"))
def test_every_recipe_round_trips_exactly(name, reopened):
    model = active_registry().load("recipe", name)(cv=2)
    model.set_params(**{key: 3 for key in model.get_params() if key.endswith("n_estimators")})
    model, X, y = special_case(model) or (model, *table())
    if name == "chain":
        y = pd.concat([y, X.a * X.b], axis=1)
    if name == "hurdle":
        y = y.where(X.b > 1.4, 0.0)
    assert_same_outputs(model.fit(X, y), reopened(model), X)
    graph = fitted_cascade(model)
    assert repr(from_spec(to_spec(graph))) == repr(graph)


@pytest.mark.parametrize("name", ["mrm", "knn", "gaussian_process", "forest", "svr"])
def test_a_lone_learner_round_trips(name, reopened):
    X, y = table()
    model = quick(name).fit(X := X.drop(columns="kind"), y)
    assert_array_equal(reopened(model).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "learner",
    [
        HistGradientBoostingRegressor(max_iter=3, loss="quantile", quantile=0.7),
        HistGradientBoostingRegressor(max_iter=3, loss="poisson", early_stopping=True),
        HistGradientBoostingRegressor(max_iter=3, loss="gamma"),
        HistGradientBoostingRegressor(max_iter=3, loss="absolute_error"),
        HistGradientBoostingClassifier(max_iter=3),
        MLPRegressor(max_iter=3, solver="sgd", random_state=np.random.RandomState(0)),
        make_pipeline(StandardScaler(), SelectKBest(f_regression, k=2), Ridge()),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_other_settings_of_registered_learners_need_no_trust(learner, reopened):
    X, y = table()
    y = y > y.median() if isinstance(learner, HistGradientBoostingClassifier) else y
    model = Cascade().add("it", learner).fit(X, y)
    assert_same_outputs(model, reopened(model), X)


@pytest.mark.parametrize("name", ["boosting", "lightgbm"])
def test_a_learner_that_reads_categories_itself_needs_no_trust(name, reopened):
    X, y = table()
    model = quick(name).fit(X := X.astype({"kind": "category"}), y)
    assert_array_equal(reopened(model).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "metric",
    [
        find_metric("mae", "regression"),
        metrics.mean_absolute_error,
        metrics.get_scorer("r2"),
        partial(metrics.mean_pinball_loss, alpha=0.8),
    ],
)
def test_a_metric_of_ours_or_of_scikit_learn_needs_no_trust(metric, reopened):
    X, y = table()
    model = Cascade(cv=2).add("a", "ridge").add("pick", BestOf(metric=metric), "a").fit(X, y)
    assert reopened(model).fit(X, y).stages_["pick"].scores_ == model.stages_["pick"].scores_


def test_requests_for_metadata_are_kept(reopened):
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="weight")
        assert reopened(model).get_metadata_routing().fit.requests == {"sample_weight": "weight"}


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_all_that_a_search_may_try_can_be_saved_and_written_as_a_spec(task, reopened):
    problem = Problem.of(Dataset.read(*table(task, rows=500), task), None)
    gathered = gather(None, problem)
    for candidate in [*gathered.learners, gathered.selector]:
        stage = resolve(candidate.stage)
        assert repr(from_spec(to_spec(reopened(stage)))) == repr(stage)


@pytest.mark.parametrize("folds_first", [False, True])
def test_intervals_potency_stages_and_refitting_work_as_before(folds_first, reopened):
    X, y = table()
    X["batch"] = np.arange(len(X)) // 5
    inner = Cascade(cv=2).add("line", "ridge").add("tree", "tree", "line", "residual")
    model = (
        Cascade(cv=3, groups="batch", random_state=4)
        .add("inner", inner)
        .add("log", "ridge", columns=["a", "kind"], target="log")
        .add("pick", BestOf(metric="mae"), after=["inner", "log"])
        .fit(X, y, sample_weight=X.c)
    )
    if folds_first:
        model.predict_interval(X)
    loaded = reopened(model, keep_data=True)
    pd.testing.assert_frame_equal(loaded.held_out_stages(), model.held_out_stages())
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    pd.testing.assert_frame_equal(potency(loaded), potency(model), check_exact=True)
    assert loaded.stages_["pick"].scores_ == model.stages_["pick"].scores_
    assert loaded.stages_["pick"] is loaded.predictor_.stages["pick"]
    assert_same_outputs(clone(loaded).fit(X[:40], y[:40]), clone(model).fit(X[:40], y[:40]), X)
    assert_same_outputs(loaded.fit(X[10:], y[10:]), model.fit(X[10:], y[10:]), X)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_search_keeps_its_leaderboard_and_every_graph_that_it_tried(task, reopened):
    X, y = table(task)
    search = CascadeSearch(None, max_candidates=5, cv=2, progress=lambda trial: None).fit(X, y)
    loaded = reopened(search)
    assert_same_outputs(search, loaded, X)
    pd.testing.assert_frame_equal(loaded.leaderboard_, search.leaderboard_, check_exact=True)
    for name in [trial.name for trial in search.trials_ if trial.nodes]:
        assert repr(from_spec(to_spec(loaded.cascade(name)))) == repr(search.cascade(name))


def test_stages_with_targets_of_their_own_and_targets_with_gaps(reopened):
    X, y = table()
    Y = pd.concat([y.mask(X.c > 1.7), (X.a * X.b).mask(X.c < 1.3)], axis=1)
    model = (
        Cascade(cv=2)
        .add("kind", "logistic", learns="kind")
        .add("line", "ridge", after="kind")
        .add("tree", "tree", after="line", feeder="residual")
        .fit(X, Y)
    )
    planned = X.drop(columns="kind")
    for keep_data in (False, True):
        loaded = reopened(model, keep_data)
        assert_same_outputs(model, loaded, planned)
        assert_array_equal(loaded.predict_interval(planned), model.predict_interval(planned))
    pd.testing.assert_frame_equal(loaded.held_out_stages(), model.held_out_stages())
    assert repr(from_spec(to_spec(model))) == repr(model)


class Labelled(Cascade):
    def __init__(self, stages=(), label="none"):
        super().__init__(stages, cv=2)
        self.label = label


def test_a_subclass_of_cascade_keeps_its_class_and_its_attributes(reopened):
    X, y = table()
    model = Labelled(label="trial 7").add("line", "ridge").fit(X, y)
    model.checked_by_ = "QA"
    loaded = reopened(model, trusted=[Labelled])
    assert_same_outputs(model, loaded, X)
    assert (loaded.label, loaded.checked_by_) == ("trial 7", "QA")


def test_a_release_cascade_keeps_its_curves_and_bands(reopened):
    X, y = release_table()
    model = ReleaseCascade(scale="fraction", cv=2).fit(X, y)
    loaded, new = reopened(model), X.assign(a=X.a + 0.1)
    assert_array_equal(loaded.predict_interval(new), model.predict_interval(new))
    curves = [m.predict_curves(new[["a", "b"]][:2], [0, 3, 30]) for m in (loaded, model)]
    assert_array_equal(*curves)
    assert_array_equal(loaded.fit(X[5:], y[5:]).predict(new), model.fit(X[5:], y[5:]).predict(new))


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.TimeSeriesSplit(3, gap=1),
        model_selection.PredefinedSplit(np.arange(60) % 3),
        [(np.arange(30), np.arange(30, 60)), (list(range(30, 60)), list(range(30)))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters_and_lists_of_splits_survive_files_and_specs(cv, reopened):
    X, y = table()
    model = Cascade(cv=cv).add("a", "tree").add("b", "ridge", after="a").fit(X, y)
    for copy in (reopened(model, keep_data=True), from_spec(to_spec(model))):
        assert_same_outputs(copy.fit(X, y), model, X)


def test_sparse_rows_and_two_targets(reopened):
    X = sparse.random_array((40, 6), density=0.5, rng=0, format="csr")
    y = np.column_stack([X.sum(axis=1), X.toarray()[:, 0]])
    model = Cascade(cv=2).add("svr", SVR()).add("ridge", Ridge(), after="svr").fit(X, y)
    assert_same_outputs(model, reopened(model), X)


def test_an_unfitted_cascade_can_be_fitted_after_loading(reopened):
    X, y = table()
    model = Cascade(cv=3).add("a", "tree").add("b", "ridge", after="a")
    assert_same_outputs(reopened(model).fit(X, y), model.fit(X, y), X)


@pytest.mark.parametrize("kind", [str, Cache, lambda folder: folder])
def test_memory_is_not_saved(kind, reopened, path, tmp_path):
    folder = tmp_path / "private-cache"
    pipeline = make_pipeline(StandardScaler(), Ridge(), memory=str(folder))
    model = Cascade(memory=kind(folder)).add("it", pipeline).fit(*table())
    loaded = reopened(model)
    assert (loaded.memory, loaded.stages_["it"].memory) == (None, None)
    assert b"private-cache" not in path.read_bytes()
    assert model.memory is not None


def test_equal_models_give_equal_files(tmp_path):
    for name in "ab":
        save(Cascade().add("trees", quick("forest")).fit(*table()), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()

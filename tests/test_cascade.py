import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from cascadekit import Cascade, DataError, GraphError, ParameterError, StageError
from cascadekit_plugins import KNN, MRM, BestOf
from cascadekit_registry import RegistryError
from tests.spies import FITS, Spy, linear_data


def small(**settings):
    model = Cascade(**settings).add("mrm", MRM()).add("knn", KNN())
    return model.add("pick", BestOf(), after=["mrm", "knn"]).add("top", Ridge(), after="pick")


@parametrize_with_checks(
    [small(cv=3), Cascade(cv=2).add("tree", "tree_classifier").add("top", "logistic", "tree")],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_add_shares_nothing_and_changes_nothing():
    ridge = Ridge()
    first = Cascade().add("a", ridge)
    second = first.add("b", "ridge", "a")
    assert len({id(ridge), id(first.stages[0].stage), id(second.stages[0].stage)}) == 3
    second.set_params(a__alpha=9).fit(*linear_data())
    assert (len(first.stages), first.get_params()["a__alpha"], ridge.alpha) == (1, 1, 1)
    assert not hasattr(second.stages[0].stage, "coef_")


def test_the_graph_round_trips_with_its_parent_order():
    model = (
        Cascade(groups="lab", cv=3)
        .add("a", "ridge")
        .add("b", "svr", columns=[0, 2], target="log1p")
    )
    model = model.add("c", "tree", ["b", "a"], "only")
    graph = model.graph
    assert isinstance(graph, nx.DiGraph)
    assert repr(Cascade.from_graph(graph.copy())) == repr(model)
    graph.nodes["a"]["stage"].alpha = 5
    assert model.get_params()["a__alpha"] == 1


def test_grid_search_tunes_and_swaps_stages():
    X, y = linear_data()
    grid = {"top": [Ridge(), "lasso"], "top__alpha": [0.1, 1e3], "knn__k": [2]}
    best = GridSearchCV(small(), grid, cv=2, error_score="raise").fit(X, y).best_estimator_
    assert (best.stages_["top"].alpha, best.stages_["knn"].k) == (0.1, 2)
    with pytest.raises(ParameterError, match="Did you mean 'knn'"):
        small().set_params(kn__k=1)


def test_the_output_stage_decides_the_task():
    votes = Cascade().add("a", "logistic").add("b", "svc").add("pick", "best_of", ["a", "b"])
    assert is_classifier(votes)
    assert is_regressor(small())
    assert not hasattr(small(), "predict_proba")
    assert not hasattr(Cascade().add("a", "svc"), "predict_proba")


def test_one_row_equals_that_row_in_a_batch_also_after_pickling():
    X, y = linear_data()
    model = pickle.loads(pickle.dumps(small().fit(X, y)))
    np.testing.assert_allclose([model.predict([row])[0] for row in X], model.predict(X), rtol=1e-12)


def test_predict_stages_has_every_output_under_the_callers_index():
    X, y = linear_data()
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(60) * 2)
    model = small().fit(frame, y)
    outputs = model.predict_stages(frame)
    assert list(outputs) == ["mrm", "knn", "pick", "top"]
    assert outputs.index.equals(frame.index)
    np.testing.assert_array_equal(outputs["pick"], outputs[model.stages_["pick"].choice_])
    np.testing.assert_array_equal(outputs["top"], model.predict(frame))


BASE = Cascade().add("a", Spy()).add("b", Spy()).add("pca", "pca")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", Ridge()), "Two stages are named 'a'"),
        (("cv", Ridge()), "clashes with a parameter"),
        (("x__y", Ridge()), "without '__'"),
        (("c", Ridge), r"Pass an instance: Ridge\(\)"),
        (("c", 3), "needs `fit`"),
        (("c", "only"), "is a feeder"),
        (("c", Ridge(), "pc"), "Did you mean 'pca'"),
        (("c", Ridge(), "c"), "cycle"),
        (("c", Ridge(), ["a", "a"]), "twice"),
        (("c", Ridge(), None, "only"), "nothing to feed"),
        (("c", Ridge(), "a", "ridge"), "not a feeder"),
        (("c", Ridge(), ["a", "b"], "residual"), "selector such as BestOf"),
        (("c", Ridge(), "pca", "ratio"), "'pca' is a transformer"),
        (("c", "logistic", "a", "residual"), "for regression"),
        (("c", BestOf()), "needs stages to choose from"),
        (("c", BestOf(), ["a", "pca"]), "'pca' is a transformer"),
        (("c", BestOf(), ["a", "b"], "only"), "takes no feeder"),
        (("c", "gate", "a"), r"\[cheap, costly\]"),
    ],
)
def test_senseless_wiring_is_refused_as_it_is_made(arguments, message):
    with pytest.raises(GraphError, match=message):
        BASE.add(*arguments)


def test_an_unknown_name_gets_its_near_matches():
    with pytest.raises(RegistryError, match="Did you mean 'ridge'"):
        Cascade().add("a", "rigde")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Cascade(), "no stages"),
        (BASE, "3 outputs, 'a', 'b', 'pca'"),
        (Cascade().add("a", Spy()).add("pca", "pca", "a"), "is a transformer"),
        (Cascade().add("a", "logistic").add("b", Spy(), "a"), "Stage 'a'.*classifier"),
        (small().set_params(knn__k=0), "Stage 'knn'.*'k' of KNN must be.*got 0"),
    ],
)
def test_an_unusable_graph_fails_before_any_fit(model, message):
    with pytest.raises(GraphError, match=message):
        model.fit(*linear_data())
    assert not FITS


def test_a_cycle_is_spelt_out():
    graph = small().graph
    graph.add_edge("top", "knn")
    with pytest.raises(GraphError, match=r"cycle: 'pick' -> 'top' -> 'knn' -> 'pick'"):
        Cascade.from_graph(graph)


X, Y = linear_data(10)


@pytest.mark.parametrize(
    ("X", "y", "extras", "message"),
    [
        (X[:0], Y[:0], {}, "no rows"),
        (X[:1], Y[:1], {}, "only one row"),
        (X, Y[:9], {}, "10 rows but y has 9"),
        (X, np.full(10, np.nan), {}, "missing.*every row"),
        (X, np.where(np.arange(10) == 4, np.inf, Y), {}, "infinite.*row 4"),
        (X, list("abcdefghij"), {}, "must hold numbers"),
        (np.where(X[2, 1] == X, np.inf, X), Y, {}, "'x1' holds an infinite value in row 2"),
        (X, Y, {"sample_weight": -np.ones(10)}, "negative"),
        (X, Y, {"groups": [1, 2]}, "groups has 2"),
        (X, Y, {"groups": [1, None] * 5}, "group is missing.*row 1"),
    ],
)
def test_bad_data_gets_an_error_that_names_the_cause(X, y, extras, message):
    with pytest.raises(DataError, match=message):
        small().fit(X, y, **extras)


class Fragile(Spy):
    def fit(self, X, y):
        if y.max() > 1e6:
            raise RuntimeError("too large")
        return super().fit(X, y)

    def predict(self, X):
        return np.where(X[:, 0] > 1e6, np.nan, super().predict(X))


def test_a_failed_fit_names_the_stage_and_leaves_no_half_fitted_model():
    model = Cascade().add("a", "ridge").add("fragile", Fragile(), "a")
    with pytest.raises(StageError, match=r"'fragile' failed.*RuntimeError: too large"):
        model.fit(X, Y + 1e7)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, Y).predict(X)
    with pytest.raises(StageError):
        model.fit(X, Y + 1e7)
    np.testing.assert_array_equal(model.predict(X), before)
    assert not hasattr(clone(model), "stages_")


def test_a_failed_prediction_names_the_first_stage_that_failed():
    model = Cascade().add("fragile", Fragile()).add("b", "tree")
    model = model.add("pick", "local_best", ["fragile", "b"]).fit(*linear_data())
    with pytest.raises(StageError, match=r"^Stage 'fragile' failed while predicting: .*NaN"):
        model.predict(np.r_[X, X + np.array([1e7, 0, 0])])


class Labelled(Cascade):
    def __init__(self, stages=(), *, label="", cv=5):
        super().__init__(stages, cv=cv)
        self.label = label


def test_add_keeps_a_subclass_and_its_parameters():
    model = clone(Labelled(label="gel", cv=3).add("line", "ridge"))
    assert (type(model), model.label, model.cv, len(model.stages)) == (Labelled, "gel", 3, 1)


def test_a_grid_search_tunes_a_stages_feeder_and_columns():
    X, y = linear_data()
    model = Cascade(cv=2).add("first", "ridge", columns=[0]).add("last", "ridge", "first")
    grid = {"first__columns": [[0], [0, 1, 2]], "last__feeder": ["only"]}
    search = GridSearchCV(model, grid, cv=2).fit(X, y)
    assert search.best_params_["first__columns"] == [0, 1, 2]
    assert type(search.best_estimator_.get_params()["last__feeder"]).__name__ == "Only"


@pytest.mark.parametrize("wrapping", ["plain", "columns", "nested"])
def test_a_frozen_model_of_two_targets_takes_gaps_in_y(wrapping):
    X, y = linear_data()
    targets = np.column_stack([y, X[:, 0]])
    frozen = Ridge().fit(X, targets)
    columns = [0, 1, 2] if wrapping == "columns" else None
    model = Cascade().add("old", FrozenEstimator(frozen), columns=columns)
    if wrapping == "nested":
        model = Cascade().add("all", model)
    targets[:9, 1] = np.nan
    assert model.fit(X, targets).predict(X) == pytest.approx(frozen.predict(X))


@pytest.mark.parametrize("scale", ["log", "log1p", "sqrt"])
def test_a_residual_has_no_logarithm_or_root(scale):
    with pytest.raises(GraphError, match="differences of either sign"):
        Cascade().add("line", "mrm").add("fix", "knn", "line", "residual", target=scale)


def test_records_are_a_table():
    values, y = linear_data()
    X = pd.DataFrame(values, columns=["a", "b", "c"]).assign(batch=np.arange(len(y)) % 6)
    model = Cascade(groups="batch").add("line", "mrm")
    expected = model.fit(X, y).predict(X.assign(a=[np.nan, *X.a[1:]]))
    records = X.to_dict("records")
    model.fit(records, y)
    del records[0]["a"]
    assert model.predict(records) == pytest.approx(expected)


def test_a_stage_keeps_its_name_beside_a_column_of_that_name():
    X, y = linear_data()
    model = Cascade().add("axes", "pca").add("axes_0", "mrm")
    model = model.add("last", "ridge", ["axes", "axes_0"]).fit(X, y)
    assert list(model.predict_stages(X)) == ["axes_0_", "axes_1", "axes_2", "axes_0", "last"]
    assert list(model.held_out_stages()) == ["axes_0", "last"]

"""The engine against independent implementations, and what it must not compute."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor

from cascadekit import Cache, Cascade, PlanError, Regressor, Stage, evaluate
from cascadekit_plugins import BestOf, Mean
from tests.spies import FITS, PREDICTIONS, Spy, linear_data, numbered


def test_one_layer_equals_stacking_regressor():
    X, y = load_diabetes(return_X_y=True)
    bases = [("ridge", Ridge()), ("knn", KNeighborsRegressor())]
    for feeder in ("only", "append"):
        model = Cascade(cv=KFold(5)).add(*bases[0]).add(*bases[1])
        model = model.add("top", Ridge(), ["ridge", "knn"], feeder)
        peer = StackingRegressor(bases, Ridge(), cv=KFold(5), passthrough=feeder == "append")
        np.testing.assert_allclose(
            model.fit(X, y).predict(X), peer.fit(X, y).predict(X), atol=1e-9, rtol=0
        )


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three classes", "two"])
def test_one_layer_equals_stacking_classifier(rows):
    X, y = (part[rows] for part in load_iris(return_X_y=True))
    bases, cv = [("bayes", GaussianNB()), ("knn", KNeighborsClassifier())], StratifiedKFold(4)
    model = Cascade(cv=cv).add(*bases[0]).add(*bases[1])
    model = model.add("top", LogisticRegression(), ["bayes", "knn"], "only")
    peer = StackingClassifier(bases, LogisticRegression(), cv=cv)
    np.testing.assert_allclose(
        model.fit(X, y).predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-9
    )


class Naive:
    """The rule as plain loops, with no cache. A graph maps a name to (stage, parents, feeder)."""

    def __init__(self, graph, X, y, splits):
        self.graph, self.X, self.y, self.splits = graph, X, y, splits

    def fed(self, name, rows):
        stage, parents, _ = self.graph[name]
        if stage is None:
            return min(
                (self.fed(parent, rows) for parent in parents),
                key=lambda fed: np.mean((fed - self.y[rows]) ** 2),
            )
        column = np.full(len(self.y), np.nan)
        for train, test in self.splits:
            train, test = np.intersect1d(train, rows), np.intersect1d(test, rows)
            if len(test):
                column[test] = self.predict(name, train, self.X[test])
        return column[rows]

    def predict(self, name, rows, X):
        stage, parents, feeder = self.graph[name]
        fed = [self.fed(parent, rows) for parent in parents]
        y = self.y[rows]
        if stage is None:
            best = np.argmin([np.mean((column - y) ** 2) for column in fed])
            return self.predict(parents[best], rows, X)
        new = [self.predict(parent, rows, X) for parent in parents]
        if feeder == "residual":
            return clone(stage).fit(self.X[rows], y - fed[0]).predict(X) + new[0]
        if feeder != "only":
            fed, new = [self.X[rows], *fed], [X, *new]
        return clone(stage).fit(np.column_stack(fed), y).predict(np.column_stack(new))


@st.composite
def graphs(draw):
    graph = {}
    for place in range(size := draw(st.integers(2, 4))):
        parents = draw(st.lists(st.sampled_from(list(graph)), unique=True)) if graph else []
        if place == size - 1:
            followed = {parent for _, after, _ in graph.values() for parent in after}
            parents += [name for name in graph if name not in followed and name not in parents]
        stages = [Spy(alpha=place + 1.0), KNeighborsRegressor(2)] + [None] * (len(parents) > 1)
        stage = draw(st.sampled_from(stages))
        feeders = ["append", "only"] + ["residual"] * (len(parents) == 1)
        feeder = draw(st.sampled_from(feeders)) if parents and stage is not None else None
        graph[f"s{place}"] = (stage, parents, feeder)
    return graph


@settings(max_examples=25)
@given(graphs(), st.integers(0, 99))
def test_random_graphs_equal_a_naive_nested_loop(graph, seed):
    X, y = linear_data(32, seed=seed)
    splits = list(KFold(4, shuffle=True, random_state=seed).split(X))
    model = Cascade(cv=splits)
    for name, (stage, parents, feeder) in graph.items():
        model = model.add(name, BestOf() if stage is None else stage, parents, feeder)
    new = linear_data(5, seed=100)[0]
    expected = Naive(graph, X, y, splits).predict(name, np.arange(32), new)
    np.testing.assert_allclose(model.fit(X, y).predict(new), expected, atol=1e-9)


def chain(depth, **settings):
    model = Cascade(**settings).add("s0", Spy("s0"))
    for level in range(1, depth):
        model = model.add(f"s{level}", Spy(f"s{level}"), f"s{level - 1}")
    return model


def test_flat_feeding_is_classic_stacking():
    X, y = linear_data()
    first = cross_val_predict(Spy(), X, y, cv=KFold(5))
    second = cross_val_predict(Spy(), np.c_[X, first], y, cv=KFold(5))
    chain(3, cv=KFold(5), feeding="flat").fit(X, y)
    np.testing.assert_allclose(FITS["s2"][0]["X"], np.c_[X, second])
    assert [len(FITS[name]) for name in ("s0", "s1", "s2")] == [6, 6, 1]


@pytest.mark.parametrize("feeding", ["nested", "flat"])
def test_plan_counts_the_fits_that_happen(feeding):
    X, y = linear_data(100)
    model = chain(4, feeding=feeding)
    plan = model.plan(X, y)
    assert not FITS
    model.fit(X, y)
    assert plan.fits_by_stage == {name: len(fits) for name, fits in FITS.items()}
    assert plan.smallest_training_set == min(len(fit["y"]) for fit in FITS["s0"])
    if feeding == "nested":
        assert plan.fits_by_stage["s0"] == 1 + 5 + 10 + 10


def test_a_plan_that_runs_out_of_rows_is_refused_before_any_fit():
    with pytest.raises(PlanError, match=r"runs out of rows at stage 's\d+'.*\"flat\""):
        chain(12).fit(*linear_data(10))
    assert not FITS


def test_a_plan_past_the_limit_is_refused_before_any_fit():
    with pytest.raises(PlanError, match=r"over 10,000 fits.*stage 's0'.*\"flat\""):
        chain(6, cv=30).fit(*linear_data(120))
    assert not FITS


def test_a_neighbour_that_memorises_its_rows_is_not_trusted():
    X, y = linear_data(300, noise=1.0)
    model = Cascade().add("nn", KNeighborsRegressor(1)).add("ridge", Ridge())
    model = model.add("top", LinearRegression(), ["nn", "ridge"], "only").fit(X, y)
    neighbour, ridge = model.stages_["top"].coef_
    assert abs(neighbour) < 0.15
    assert ridge > 0.85


def test_settings_of_the_last_stage_share_the_fits_of_the_bases():
    X, y = linear_data()
    bases = Cascade()
    for name in "abc":
        bases = bases.add(name, Spy(name))
    models = {str(a): bases.add("top", Ridge(a), ["a", "b", "c"]) for a in range(1, 11)}
    evaluate(models, numbered(X), y, cv=5)
    for name in "abc":
        assert len(FITS[name]) == len({tuple(fit["rows"]) for fit in FITS[name]}) == 5 * 6


def test_renamed_graphs_share_their_fits_and_their_seeds():
    X, y = linear_data()
    cache = Cache()

    def fitted(first, second, **settings):
        model = Cascade(**settings).add(first, ExtraTreeRegressor())
        return model.add(second, ExtraTreeRegressor(), first).fit(X, y)

    assert (
        fitted("a", "b", memory=cache).stages_["b"] is fitted("c", "d", memory=cache).stages_["d"]
    )
    np.testing.assert_array_equal(fitted("a", "b").predict(X + 1), fitted("c", "d").predict(X + 1))


def test_identical_siblings_differ_and_an_own_seed_is_kept():
    X, y = linear_data()
    model = Cascade().add("own", ExtraTreeRegressor(random_state=7))
    for name in "abcde":
        model = model.add(name, ExtraTreeRegressor())
    model = model.add("mean", Mean(), ["own", *"abcde"]).fit(X, y)
    assert len(model.predict_stages(X + 1)[list("abcde")].T.drop_duplicates()) == 5
    assert model.stages_["own"].random_state == 7


def test_a_transformer_is_fitted_as_in_a_pipeline():
    X, y = linear_data(columns=5)
    ours = Cascade().add("pca", PCA(2)).add("knn", KNeighborsRegressor(), "pca", "only")
    piped = Cascade().add("knn", make_pipeline(PCA(2), KNeighborsRegressor()))
    ours, piped = (model.add("top", Ridge(), "knn").fit(X, y) for model in (ours, piped))
    np.testing.assert_allclose(ours.predict(X), piped.predict(X))


def test_a_dropped_branch_is_not_run_at_prediction():
    X, y = linear_data()
    model = Cascade().add("good", Spy("good")).add("bad", Spy("bad", alpha=1e6))
    model = model.add("pick", BestOf(), ["good", "bad"]).fit(numbered(X), y)
    PREDICTIONS.clear()
    model.predict(numbered(X))
    assert set(PREDICTIONS) == {"good"}


def test_thirty_diamonds_visit_each_stage_once():
    X, y = linear_data()
    model, tip = Cascade(feeding="flat").add("root", Spy("root")), "root"
    for i in range(30):
        model = model.add(f"l{i}", Spy(f"l{i}"), tip).add(f"r{i}", Spy(f"r{i}"), tip)
        model, tip = model.add(f"m{i}", Mean("rmse"), [f"l{i}", f"r{i}"]), f"m{i}"
    assert len(Cascade.from_graph(model.graph).stages) == 91
    model.set_params(memory=Cache()).fit(X, y)
    assert {len(fits) for fits in FITS.values()} == {6}
    PREDICTIONS.clear()
    model.predict(X)
    assert [len(calls) for calls in PREDICTIONS.values()] == [1] * 61
    with pytest.raises(PlanError, match="flat"):
        model.set_params(feeding="nested").fit(X, y)


def test_a_chain_deeper_than_the_call_stack_fits_and_predicts():
    X, y = linear_data(20)
    nodes = Cascade().add("s0", Spy()).add("s1", Spy(), "s0").stages
    links = (type(nodes[1])(f"s{i}", Spy(), (f"s{i - 1}",), nodes[1].feeder) for i in range(1, 600))
    assert Cascade((nodes[0], *links), feeding="flat", cv=2).fit(X, y).score(X, y) > 0.5


class Average(Regressor):
    trained = 0

    def learn(self, X, y, rows):
        Average.trained += 1
        self.mean_ = y.mean(axis=0)

    def infer(self, X):
        return np.tile(self.mean_, (len(X), 1))


class QuickAverage(Average):
    def held_out(self, rows):
        return [np.tile(rows.y[a].mean(axis=0), (len(b), 1)) for a, b in rows.splits()]


def test_a_shortcut_replaces_the_refits():
    X, y = linear_data()
    slow = Cascade().add("mean", Average()).add("top", Ridge(), "mean").fit(X, y)
    Average.trained = 0
    quick = Cascade().add("mean", QuickAverage()).add("top", Ridge(), "mean").fit(X, y)
    assert Average.trained == 1
    np.testing.assert_allclose(quick.predict(X), slow.predict(X))


def test_a_stage_of_the_bare_contract_needs_only_two_methods():
    class Median(Stage):
        kind = "selector"

        def train(self, rows):
            pass

        def output(self, query):
            return np.median([query.parent(name) for name in query.parents], axis=0)

    X, y = linear_data()
    model = Cascade().add("a", "ridge").add("b", "tree").add("c", "svr")
    outputs = model.add("median", Median(), ["a", "b", "c"]).fit(X, y).predict_stages(X)
    np.testing.assert_allclose(outputs["median"], outputs[["a", "b", "c"]].median(axis=1))

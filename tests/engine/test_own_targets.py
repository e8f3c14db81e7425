"""Stages that learn a measured column, or a part of the target, and targets with gaps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from cascadekit import (
    Cascade,
    CascadeSearch,
    DataError,
    GraphError,
    from_spec,
    remove_stage,
    to_spec,
)
from cascadekit.search import Candidate
from cascadekit_plugins import chain, hurdle


def formulations(rows=120, gaps=0.3, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    size = X.a + X.b**2 + random.normal(0, 0.1, rows)
    y = (2 * size + X.c + random.normal(0, 0.1, rows)).rename("release")
    X["size"] = size.mask(random.random(rows) < gaps)
    X["phase"] = pd.Series(np.where(X.a > 0, "gel", "sol")).mask(random.random(rows) < gaps)
    has_another = X[["size", "phase"]].notna().any(axis=1)
    return X, y.mask((random.random(rows) < gaps) & has_another)


def test_a_measured_column_is_learned_and_fed_as_a_naive_loop_would():
    X, y = formulations()
    folds = KFold(4, shuffle=True, random_state=0)
    model = Cascade(cv=folds, measured="phase").add("size", Ridge(), learns="size")
    model = model.add("release", Ridge(), "size").fit(X, y)

    features, size = X[["a", "b", "c"]].to_numpy(), X["size"].to_numpy()

    def sizes(train, test):
        train = train[~np.isnan(size[train])]
        return Ridge().fit(features[train], size[train]).predict(features[test])

    fed, every = np.empty(len(X)), np.arange(len(X))
    for train, test in folds.split(X):
        fed[test] = sizes(train, test)
    last = Ridge().fit(np.c_[features, fed][y.notna()], y.dropna())
    expected = last.predict(np.c_[features, sizes(every, every)])
    np.testing.assert_allclose(model.predict(X[["a", "b", "c"]]), expected)
    np.testing.assert_allclose(model.predict(X.assign(size=1e6)), expected)
    np.testing.assert_allclose(model.held_out_stages()["size"], fed)


def deep(**options):
    return (
        Cascade(**options)
        .add("size", KNeighborsRegressor(1), learns="size")
        .add("phase", "tree_classifier", "size", learns="phase")
        .add("first", KNeighborsRegressor(1), ["size", "phase"])
        .add("last", "tree", "first", "residual")
    )


def changes_with_own_targets(model, rows, seed, **extras):
    """Tell whether the held-out outputs of `rows` change when all of their targets do."""
    X, y = formulations(seed=seed)
    y = pd.concat([y, formulations(seed=seed + 1)[1].rename("other")], axis=1)
    before = model.fit(X, y, **extras).held_out_stages().iloc[rows]
    y.iloc[rows] += 50
    X.loc[rows, "size"] += 50
    X.loc[rows, "phase"] = X.loc[rows, "phase"].map({"gel": "sol", "sol": "gel"})
    after = model.fit(X, y, **extras).held_out_stages().iloc[rows]
    assert before.notna().all(axis=None)
    return not before.equals(after)


@settings(max_examples=9)
@given(st.integers(0, 1000), st.sampled_from(["plain", "groups", "time"]), st.integers(100, 115))
def test_no_output_depends_on_any_target_of_its_row(seed, kind, row):
    if kind == "plain":
        folds = KFold(3, shuffle=True, random_state=seed)
        assert not changes_with_own_targets(deep(cv=folds), [row], seed)
    elif kind == "groups":
        groups = np.arange(120) // 4
        rows = list(np.flatnonzero(groups == groups[row]))
        assert not changes_with_own_targets(deep(cv=3), rows, seed, groups=groups)
    else:
        model = deep(cv=TimeSeriesSplit(3, test_size=5)).with_stages(deep().stages[:3])
        assert not changes_with_own_targets(model, list(range(115, 120)), seed)


def test_the_check_of_the_promise_finds_a_group_that_is_not_declared():
    assert changes_with_own_targets(deep(cv=3), list(range(60, 120)), 0)


def test_what_a_later_stage_trains_on_holds_none_of_the_rows_own_measurements():
    X, y = formulations(gaps=0)
    model = Cascade(measured="phase").add("size", KNeighborsRegressor(1), learns="size")
    fitted = model.add("last", KNeighborsRegressor(1), "size", "only").fit(X, y)
    fed = fitted.stages_["last"]._fit_X[:, 0]
    assert not np.isclose(fed, X["size"]).any()


def test_several_targets_each_train_on_their_own_rows():
    X, first = formulations()
    X = X[["a", "b", "c"]]
    y = pd.concat([first, formulations(seed=1)[1].rename("other")], axis=1)
    predicted = Cascade().add("line", LinearRegression()).fit(X, y).predict(X)
    for column, name in enumerate(y):
        known = y[name].notna()
        expected = LinearRegression().fit(X[known], y[name][known]).predict(X)
        np.testing.assert_allclose(predicted[:, column], expected)


def test_a_selector_chooses_among_stages_of_one_measured_column():
    X, y = formulations()
    model = Cascade(measured="phase").add("line", "mrm", learns="size")
    model = model.add("curve", "gaussian_process", learns="size")
    model = model.add("size", "best_of", ["line", "curve"]).add("last", "mrm", "size").fit(X, y)
    assert model.stages_["size"].choice_ == "curve"
    assert model.score(*formulations(seed=5)) > 0.95


def test_a_regressor_feeds_a_classifier():
    X, y = formulations()
    labels = pd.Series(np.where(y > 2, "fast", "slow")).mask(y.isna())
    model = Cascade(measured="phase").add("size", "gaussian_process", learns="size")
    model = model.add("class", "logistic", "size").fit(X, labels)
    assert list(model.predict_stages(X)) == ["size", "class_fast", "class_slow"]
    assert model.score(X, labels) > 0.85


def test_held_out_stages_equal_cross_val_predict_and_keep_the_index():
    X, y = formulations(gaps=0)
    X = X[["a", "b"]].set_axis([f"run {n}" for n in range(len(X))])
    held_out = Cascade(cv=KFold(4)).add("line", Ridge()).fit(X, y).held_out_stages()
    assert held_out.index.equals(X.index)
    np.testing.assert_allclose(held_out["line"], cross_val_predict(Ridge(), X, y, cv=KFold(4)))
    forward = Cascade(cv=TimeSeriesSplit(3)).add("line", Ridge()).fit(X, y).held_out_stages()
    assert forward["line"].isna().tolist() == [True] * 30 + [False] * 90


def test_a_hurdle_is_the_chance_times_the_amount():
    X, y = formulations(gaps=0)
    X, y = X[["a", "b", "c"]], y.abs().where(X.c > 0, 0.0)
    chance = LogisticRegression().fit(X, y != 0).predict_proba(X)[:, 1]
    amount = LinearRegression().fit(X[y != 0], y[y != 0]).predict(X)
    model = hurdle(LogisticRegression(), LinearRegression()).fit(X, y)
    np.testing.assert_allclose(model.predict(X), chance * amount, rtol=1e-3, atol=1e-4)


def test_a_chain_learns_the_plentiful_target_first():
    X, y = formulations(200, gaps=0)
    targets = pd.DataFrame({"release": y.where(y.index < 12), "size": X["size"]})
    new, truth = formulations(seed=1, gaps=0)
    fitted = chain().fit(X[["a", "b", "c"]], targets)
    alone = Cascade().add("one", "gaussian_process").fit(X[["a", "b", "c"]], targets)
    assert [node.learns for node in fitted.best_cascade_.stages] == ["size", "release", None]
    errors = [np.std(model.predict(new)[:, 0] - truth) for model in (fitted, alone)]
    assert errors[0] < 0.9 * errors[1]


def test_specs_graphs_and_edits_keep_measured_columns_out_of_the_features():
    X, y = formulations()
    model = Cascade(measured=["phase"]).add("size", "mrm", learns="size").add("last", "mrm", "size")
    for copy in (
        from_spec(to_spec(model)),
        Cascade.from_graph(model.graph),
        remove_stage(model, "size"),
    ):
        assert list(copy.fit(X, y).feature_names_in_) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("last", "error", "words"),
    [
        (("last", "mrm", "size", "teacher"), GraphError, "'size' learns another target"),
        (("last", "mean", "size"), GraphError, "has a target of its own"),
    ],
)
def test_a_graph_that_mixes_targets_is_refused(last, error, words):
    with pytest.raises(error, match=words):
        Cascade().add("size", "mrm", learns="size").add(*last).fit(*formulations())


@pytest.mark.parametrize(
    ("column", "words"), [("Size", "Did you mean 'size'"), ("phase", "'phase' cannot be learned")]
)
def test_a_column_that_cannot_be_learned_is_named(column, words):
    with pytest.raises(DataError, match=words):
        Cascade().add("first", "mrm", learns=column).add("last", "mrm", "first").fit(
            *formulations()
        )


@pytest.mark.parametrize("target", [None, "log1p"])
def test_a_nested_cascade_learns_its_measured_column_from_the_rows_without_y(target):
    X, y = formulations()
    X, y = X.drop(columns="phase"), y.abs()
    inner = Cascade(cv=KFold(3)).add("size", Ridge(), learns="size").add("y", Ridge(), "size")
    nested = Cascade().add("inner", inner, target=target).fit(X, y)
    if target is None:
        expected = inner.fit(X, y).predict(X)
    else:
        expected = np.expm1(inner.fit(X, np.log1p(y)).predict(X))
    np.testing.assert_allclose(nested.predict(X), expected)


@pytest.mark.parametrize("labels", [("low", "high"), (0, 1), (False, True)])
def test_a_nested_classifier_learns_its_measured_column_from_the_rows_without_y(labels):
    X, y = formulations()
    X, y = (
        X.drop(columns="phase"),
        (y > 1).map(dict(zip((False, True), labels, strict=True))).astype(object).where(y.notna()),
    )
    inner = Cascade(cv=KFold(3)).add("size", Ridge(), learns="size")
    inner = inner.add("y", LogisticRegression(), "size")
    nested = Cascade().add("inner", inner).fit(X, y)
    np.testing.assert_allclose(nested.predict_proba(X), inner.fit(X, y).predict_proba(X))
    assert list(nested.predict(X)) == list(inner.predict(X))


def test_a_nested_chain_gets_all_targets_with_their_names_and_gaps():
    X, y = formulations()
    X, targets = X[["a", "b", "c"]], pd.concat([y, X["size"]], axis=1)
    inner = chain(Ridge(), ["size", "release"], cv=KFold(3))
    nested = Cascade().add("inner", inner).fit(X, targets)
    np.testing.assert_allclose(nested.predict(X), inner.fit(X, targets).predict(X))


def test_a_measured_column_of_numbers_as_text_is_a_quantity():
    X, y = formulations()
    X = X.drop(columns="phase").round(3)
    as_text = X.assign(size=[("n/a" if np.isnan(size) else str(size)) for size in X["size"]])
    model = Cascade().add("size", Ridge(), learns="size").add("y", Ridge(), "size")
    np.testing.assert_allclose(model.fit(as_text, y).predict(X), model.fit(X, y).predict(X))

    as_text.loc[7, "size"] = "<0.1"
    with pytest.raises(DataError, match=r"Row 7 of column 'size' holds '<0\.1'"):
        model.fit(as_text, y)


def test_the_search_learns_a_measured_column_as_its_kind_and_leaves_out_free_text():
    X, y = formulations(60)
    X = X[["a", "b"]].assign(grade=(X.a > 0) + 2 * (X.b > 0), sample=[f"s{i}" for i in X.index])
    seen = {}

    def stages(problem):
        seen.update({name: one.task for name, one in problem.measured.items()})
        yield Candidate("line", "mrm")

    settings = {"measured": ["grade", "sample"], "kinds": {"grade": "category"}}
    CascadeSearch(None, 1, stages=stages, **settings).fit(X, y)
    assert seen == {"grade": "classification"}


def test_a_missing_duration_is_a_gap():
    X, _ = formulations()
    X, days = X[["a", "b", "c"]], pd.to_timedelta(X["size"], unit="D")
    model, known = Cascade().add("line", Ridge()), days.notna()
    expected = model.fit(X[known], days[known]).predict(X)
    np.testing.assert_allclose(model.fit(X, days).predict(X), expected)


def test_a_table_that_cannot_hold_the_measured_column_is_refused():
    X, y = formulations(gaps=0)
    model = Cascade(measured="size").add("line", Ridge())
    with pytest.raises(DataError, match="X must be a DataFrame"):
        model.fit(X[["a", "size"]].to_numpy(), y)
    with pytest.raises(DataError, match="Every column of the table is measured"):
        model.fit(X[["size"]], y)
    with pytest.raises(DataError, match="both measured and the groups"):
        model.fit(X, y, groups="size")


def test_a_chain_takes_measured_columns_and_kinds():
    X, y = formulations()
    targets = pd.concat([y, X["size"]], axis=1)
    model = chain(Ridge(), measured="phase", kinds={"c": "category"})
    schema = model.fit(X.assign(c=X.c.round()), targets).schema_
    assert (schema.loc["c", "kind"], schema.loc["phase", "reason"]) == ("category", "measured")


def test_one_of_several_targets_that_is_empty_or_has_a_namesake_is_named():
    X, y = formulations()
    with pytest.raises(DataError, match="different columns named 'size'"):
        chain(Ridge()).fit(X, pd.concat([y, 2 * X["size"]], axis=1))
    with pytest.raises(DataError, match="The target 'burst' is missing"):
        chain(Ridge()).fit(X, y.to_frame().assign(burst=np.nan))

"""Each built-in stage, with the options that change how it predicts, against Python."""

import numpy as np
import pandas as pd
import pytest
from cascadekit_onnx import ExportError, check_converter, to_onnx

import cascadekit_plugins as stages
from cascadekit import Cascade
from cascadekit_registry import active_registry


def make(name, **params):
    return active_registry().load("stage", name)(**params)


QUICK = {"rounds": 15, "early_stopping": False}
NETWORK = {"networks": 2, "hidden": 5, "max_epochs": 20}
PROCESS = {"steps": 4}
LEARNERS = [
    ("mrm", {}),
    ("mrm", {"degree": 2, "ridge": 0.1}),
    ("bayesian_ridge", {}),
    ("shrunk_discriminant", {}),
    ("sparse_linear", {}),
    ("sparse_linear_classifier", {}),
    ("knn", {}),
    ("knn", {"scale": False, "k": 3}),
    ("knn_classifier", {}),
    ("grnn", {}),
    ("grnn", {"scale": False, "bandwidth": 0.05}),
    ("ann", NETWORK),
    ("ann", {"solver": "paper", "max_epochs": 20}),
    ("ann_classifier", NETWORK),
    ("ann_classifier", {"solver": "paper", "max_epochs": 20}),
    ("ann_ensemble", NETWORK),
    ("averaged_process", {"steps": 8}),
    ("gaussian_process", PROCESS | {"kernel": "matern12", "rotate": True}),
    ("gaussian_process", PROCESS | {"kernel": "rbf", "detail": "matern32", "warp": True}),
    ("gaussian_process", PROCESS | {"max_exact": 50, "inducing": 30}),
    ("gaussian_process_classifier", PROCESS),
    ("leafwise_boosting", QUICK),
    ("leafwise_boosting", QUICK | {"loss": "poisson"}),
    ("leafwise_boosting", QUICK | {"loss": "quantile", "leaf_rows": 500}),
    ("leafwise_boosting_classifier", QUICK),
    ("symmetric_boosting", QUICK | {"depth": 3}),
    ("symmetric_boosting_classifier", QUICK | {"depth": 1}),
    ("quick_forest", {"trees": 5, "oblique": True}),
    ("quick_forest", {"trees": 2, "split_rows": 500}),
    ("quick_forest_classifier", {"trees": 5}),
    ("crosses", {"learner": make("leafwise_boosting", **QUICK)}),
    ("crosses", {"learner": make("leafwise_boosting_classifier", **QUICK)}),
    ("neighbours", {"learner": make("mrm")}),
    ("neighbours", {"learner": make("crosses", learner=make("shrunk_discriminant"))}),
    ("bounded", {"margin": 0.1}),
    ("bounded", {"log": True, "positive": True, "robust": True}),
    ("forecaster", {"time": "heat", "log": True, "stage": make("knn")}),
    ("forecaster", {"recent": 0.5, "stage": make("knn")}),
    ("forecaster", {"recent": 0.0}),
    ("collapse_replicates", {}),
    ("refeed", {"learner": make("ann", **NETWORK), "max_epochs": 5}),
]
OTHERS = "best_of top_k mean vote non_negative greedy cautious_blend gate local_best"
OTHERS += " append only teacher residual ratio"


@pytest.mark.parametrize(("name", "params"), LEARNERS, ids=[name for name, _ in LEARNERS])
def test_a_learner_predicts_as_in_python(name, params, table, new_rows, assert_same):
    X, y = table
    stage = make(name, **params)
    if stage.task == "classification":
        targets = [y > y.median(), pd.qcut(y, 3, labels=["a", "b", "c"])]
    else:
        targets = [y, pd.DataFrame({"y": y, "other": 100 / y})]
    for target in targets:
        assert_same(Cascade(cv=3).add("it", stage).fit(X, target), new_rows)


@pytest.mark.parametrize("name", OTHERS.split())
def test_selectors_and_feeders_conform(name):
    check_converter(name)


@pytest.mark.parametrize("scale", ["log", "log1p", "sqrt"])
def test_a_scaled_target_and_chosen_columns(scale, table, new_rows, assert_same):
    model = Cascade().add("it", "bayesian_ridge", target=scale, columns=["lab", "heat"])
    assert_same(model.fit(*table), new_rows)


@pytest.mark.parametrize("option", [{"seeds": 3}, {"refit": False}])
@pytest.mark.parametrize("suffix", ["", "_classifier"])
def test_means_of_fits(option, suffix, table, new_rows, assert_same):
    X, y = table
    model = Cascade(cv=3).add("pca", "pca").add("line", f"sparse_linear{suffix}")
    model = model.add("it", make(f"quick_forest{suffix}", trees=3), after=["pca", "line"], **option)
    assert_same(model.fit(X, y > y.median() if suffix else y), new_rows)


def test_fold_models_share_their_moved_thresholds(table, new_rows, assert_same):
    X, y = table
    inner = Cascade(cv=3).add("line", "shrunk_discriminant").add("near", "knn_classifier")
    inner = inner.add("blend", make("cautious_blend", metric="f1"), after=["line", "near"])
    model = Cascade(cv=3).add("it", inner, refit=False)
    assert_same(model.fit(X, y > y.quantile(0.85)), new_rows)


def test_a_measured_column_is_learned_and_no_input(table, new_rows, assert_same):
    X, y = table
    model = Cascade().add("size", "knn", learns="size").add("it", "mrm", after="size")
    model.fit(X.assign(size=y * 2 + X["dose"]), y)
    assert [one.name for one in to_onnx(model).graph.input] == list(X)
    assert_same(model, new_rows)


def test_targets_with_gaps_of_their_own(table, new_rows, assert_same):
    X, y = table
    targets = pd.DataFrame({"a": y.mask(X.index % 5 == 0), "b": (y**2).mask(X.index % 5 == 1)})
    model = Cascade().add("line", "mrm").add("it", "knn", after="line", feeder="residual")
    assert_same(model.fit(X, targets), new_rows)
    joined = Cascade().add("a", "mrm", learns="a").add("b", "knn", learns="b", after="a")
    assert_same(joined.add("both", "join", after=["b", "a"]).fit(X, targets), new_rows)


def test_a_hurdle(table, new_rows, assert_same):
    X, y = table
    model = Cascade().add("chance", "shrunk_discriminant", target="is_nonzero")
    model = model.add("amount", "mrm", target="nonzero")
    model = model.add("it", "product", after=["chance", "amount"])
    assert_same(model.fit(X, (y - y.median()).clip(0)), new_rows)


@pytest.mark.parametrize("selector", ["gate", "local_best"])
def test_a_choice_for_each_row(selector, table, new_rows, assert_same):
    X, y = table
    # Each parent knows what matters in only one part of the table.
    y = np.where(X["passes"] > 0, np.log(X["dose"]), X["grade"].cat.codes)
    model = Cascade().add("a", "knn", columns="dose").add("b", "mrm", columns="grade")
    model = model.add("it", selector, after=["a", "b"]).fit(X, y)
    assert min(model.stages_["it"].weights_.values()) > 0.05
    assert_same(model, new_rows)


@pytest.mark.parametrize("votes", [4, 5, 6])
def test_a_gate_whose_threshold_is_a_share_of_votes(votes, table, assert_same):
    X, y = table
    model = Cascade(cv=2).add("cheap", make("quick_forest_classifier", trees=10))
    model = model.add("costly", "shrunk_discriminant")
    gate = stages.Gate(threshold=(votes + 0.025) / 10.1)
    model = model.add("it", gate, after=["cheap", "costly"])
    assert_same(model.fit(X[:80], pd.qcut(y[:80], 4, labels=False)), X)


@pytest.mark.parametrize("selector", ["gate", "local_best"])
def test_a_given_column_is_needed_only_in_the_rows_that_reach_it(selector, run):
    x = np.linspace(0, 1, 200)
    y = np.sin(60 * x) * (x > 0.5)
    X = pd.DataFrame({"x": x, "simulated": y + 0.02 * np.cos(900 * x)})
    model = Cascade().add("near", "knn", columns="x").add("sim", stages.Given("simulated"))
    model = model.add("it", selector, after=["near", "sim"]).fit(X, y)
    rows = pd.DataFrame({"x": [0.1, 0.8], "simulated": np.nan})
    [found] = run(to_onnx(model), rows)
    np.testing.assert_allclose(found, [0.0, np.nan], atol=1e-12)


def test_a_difference_is_named_though_a_dropped_stage_refuses_rows(table):
    X, y = table
    model = Cascade().add("sim", stages.Given("dose")).add("svr", "svr")
    model = model.add("it", "best_of", after=["sim", "svr"]).fit(X, y)
    with pytest.raises(ExportError, match="Cannot export stage 'svr'"):
        to_onnx(model, tolerance=1e-12)


def test_the_blend_pulls_a_runaway_parent_back(table, new_rows, assert_same):
    model = Cascade().add("line", "mrm").add("ridge", "bayesian_ridge").add("near", "knn")
    model = model.add("it", "cautious_blend", after=["line", "ridge", "near"]).fit(*table)
    outputs = model.predict_stages(new_rows)
    plain = sum(outputs[name] * share for name, share in model.stages_["it"].weights_.items())
    assert abs(plain - outputs["it"]).max() > 10
    assert_same(model, new_rows)


@pytest.mark.parametrize(
    "law", [lambda x: 3 * x, lambda x: x**2, lambda x: x**1.5, lambda x: 1e4 / x, np.sqrt]
)
def test_a_law_that_explains_far_out_rows(law, assert_same):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 3, 100), "other": rng.normal(size=100)})
    X.loc[:1, "x"] = [0.01, 0.02] if law(2) > law(3) else [400, 500]
    y = law(X["x"]) * rng.normal(1, 0.002, 100)
    model = Cascade().add("it", make("bounded", stage=make("knn"), robust=True)).fit(X, y)
    assert model.stages_["it"].laws_
    assert_same(model, pd.concat([X, X * 7, -X, X.assign(x=np.nan)]))


def test_the_cells_of_crosses_are_found_for_any_number(assert_same):
    rng = np.random.default_rng(0)
    values = np.array([0, -0.0, 0.1, -2.5, 1, 2 - 2**-52, 4, 2**-30, 3e15, 5e-324, np.nan])
    picks = rng.integers(len(values), size=(600, 2))
    X = pd.DataFrame(values[picks], columns=["a", "b"])
    y = np.sin(picks[:, 0] * picks[:, 1]) + picks.sum(axis=1)
    model = Cascade().add("it", stages.Crosses(make("bayesian_ridge"), formulas=0)).fit(X, y)
    assert model.stages_["it"].cells_.members.size
    assert_same(model, pd.concat([X, X + 1]))


def test_knn_counts_ties_and_merged_copies(assert_same):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(45, size=(4200, 2)), columns=["a", "b"])
    model = Cascade().add("it", stages.KNN(k=7)).fit(X, rng.normal(size=len(X)))
    assert_same(model, pd.concat([X[:100], X[:100] + 0.5]))


@pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")
def test_a_code_for_a_gap_is_a_gap(table, new_rows, assert_same):
    X, y = table
    X.loc[::17, "dose"] = new_rows.loc[::5, "dose"] = -9999
    model = Cascade().add("it", "bayesian_ridge").fit(X, y)
    assert model.stages_["it"].encoder_.codes is not None
    assert_same(model, new_rows)


def test_given_predictions_and_rows_that_lack_them(table, run, assert_same):
    X, y = table
    X = X.assign(simulated=y + X["passes"])
    model = Cascade().add("sim", stages.Given("simulated"))
    model = model.add("it", make("quick_forest", trees=3), after="sim").fit(X, y)
    assert_same(model, X)
    [found] = run(to_onnx(model), X[:2].assign(simulated=[np.nan, 15]))
    assert np.isnan(found).tolist() == [True, False]


@pytest.mark.parametrize(
    "columns", ["q", {"no": "p"}, ["p", "q"], {"yes": "q", "maybe": "r", "no": "s"}]
)
def test_given_probabilities(columns, table, assert_same):
    X, y = table
    q = 1 / (1 + np.exp(y.median() - y))
    X = X.assign(p=1 - q, q=q, r=(1 - q) / 4, s=(1 - q) * 3 / 4)
    model = Cascade().add("it", stages.Given(columns, task="classification"))
    assert_same(model.fit(X, np.where(y > y.median(), "yes", "no")), X)

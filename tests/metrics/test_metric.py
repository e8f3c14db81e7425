"""Every way of giving a metric yields scikit-learn's value, in the right direction."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVC

from cascadekit import Cascade, CascadeError, ParameterError, evaluate, find_metric
from cascadekit.table.targets import read_target
from cascadekit_plugins import BestOf
from cascadekit_registry import Registry
from tests.spies import linear_data

X, TWO = make_classification(150, n_informative=4, weights=[0.7], flip_y=0.2, random_state=0)
THREE = TWO + (X[:, 0] > 0.5)
AMOUNT = np.exp(0.1 * X[:, 0] + 0.2 * TWO)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 150)
CV = KFold(3)


class Replay(BaseEstimator):
    """Answers a scorer with predictions that were made already."""

    def __init__(self, predicted, probabilities=None):
        self.predicted = predicted
        self.probabilities = probabilities

    def predict(self, X):
        return self.predicted


class ReplayRegressor(RegressorMixin, Replay):
    pass


class ReplayClassifier(ClassifierMixin, Replay):
    def predict_proba(self, X):
        return self.probabilities


def score(metric, y, model="logistic", **options):
    return evaluate(model, X, y, cv=CV, metrics=[metric], **options).table.iloc[0, 0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "y", "weights", "at_least"),
    [
        ("logistic", TWO, None, 35),
        ("logistic", TWO + 1, WEIGHTS, 25),
        ("logistic", np.array(["b", "c", "a"])[THREE], None, 28),
        ("ridge", AMOUNT, None, 13),
        ("ridge", np.column_stack([AMOUNT, AMOUNT**2]), WEIGHTS, 9),
    ],
    ids=["two classes", "classes 1 and 2", "three labels", "a quantity", "two quantities"],
)
def test_every_scorer_that_applies_gives_scikit_learns_value(model, y, weights, at_least):
    task = "regression" if model == "ridge" else "classification"
    result = evaluate(model, X, y, cv=CV, sample_weight=weights)
    replay = ReplayRegressor(result.predictions[model])
    if task == "classification":
        replay = ReplayClassifier(result.predictions[model], result.probabilities[model])
        replay.classes_ = np.unique(y)
        if len(replay.classes_) > 2:  # A multinomial model's decision values sum to 0.
            logs = np.log(result.probabilities[model])
            replay.decision_function = lambda X: logs - logs.mean(axis=1, keepdims=True)
            replay.decision_function.__name__ = "decision_function"
    extras = {} if weights is None else {"sample_weight": weights}
    given, expected = {}, {}
    for name in metrics.get_scorer_names():
        if find_metric(name, None).task != task:
            continue
        try:
            value = metrics.get_scorer(name)(replay, X, y, **extras)
        except (TypeError, ValueError):
            continue
        given |= {name: name, f"{name} object": metrics.get_scorer(name)}
        expected |= {name: value, f"{name} object": value}
    assert len(expected) >= 2 * at_least
    table = evaluate(model, X, y, cv=CV, sample_weight=weights, metrics=given).table
    assert table.iloc[0][list(expected)].to_dict() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("function", "takes_probabilities", "greater_is_better"),
    [
        (metrics.average_precision_score, True, True),
        (metrics.brier_score_loss, True, False),
        (metrics.log_loss, True, False),
        (metrics.cohen_kappa_score, False, True),
        (metrics.zero_one_loss, False, False),
        (partial(metrics.fbeta_score, beta=2), False, True),
        (lambda a, b: metrics.f1_score(a, b), False, True),
        (lambda a, b: np.mean(a != b), False, False),
        (lambda y_true, y_pred: metrics.zero_one_loss(y_true, y_pred), False, False),
        (lambda y_true, y_score: metrics.roc_auc_score(y_true, y_score), True, True),
    ],
)
def test_a_plain_function_gets_what_it_expects(function, takes_probabilities, greater_is_better):
    result = evaluate("logistic", X, TWO, cv=CV, metrics=function)
    labels, probabilities = result.predictions["logistic"], result.probabilities["logistic"]
    expected = function(TWO, probabilities[:, 1] if takes_probabilities else labels)
    assert result.table.iloc[0, 0] == pytest.approx(expected)
    assert next(iter(result.metrics.values())).greater_is_better == greater_is_better


@pytest.mark.parametrize("function", [metrics.log_loss, metrics.roc_auc_score])
def test_a_function_that_works_on_labels_and_on_probabilities_must_say_which(function):
    with pytest.raises(CascadeError, match="takes labels or probabilities"):
        score(lambda y_true, y_pred: function(y_true, y_pred), TWO)


@pytest.mark.parametrize("compare", [np.greater, np.greater_equal])
def test_a_share_of_rows_above_the_target_has_no_direction(compare):
    pick = BestOf(metric=lambda y, predicted: compare(predicted, y).mean())
    with pytest.raises(CascadeError, match="whether a greater"):
        Cascade().add("a", "ridge").add("pick", pick, "a").fit(X, AMOUNT)


def test_a_function_of_matrices_still_gets_them():
    def squared(y, predicted):
        return ((y - predicted) ** 2).sum(axis=1).mean()

    assert score(squared, THREE) == pytest.approx(score("brier", THREE))
    assert score(squared, AMOUNT, "ridge") == pytest.approx(score("rmse", AMOUNT, "ridge") ** 2)


def test_the_brier_score_of_two_classes_is_scikit_learns():
    assert score("brier", TWO) == pytest.approx(-score("neg_brier_score", TWO))


def test_the_positive_class_is_named_or_evident():
    words = np.array(["ok", "fraud"])[TWO]
    for name in ("f1", "average_precision"):
        assert score(f"{name}:fraud", words) == pytest.approx(score(name, TWO), rel=1e-3)
    scorer = metrics.make_scorer(metrics.f1_score, pos_label="fraud")
    assert score(scorer, words) == score("f1:fraud", words)
    assert score("f1", np.array(["No", "Yes"])[TWO]) == score("f1", TWO)
    assert score("roc_auc", words) == pytest.approx(score("roc_auc", TWO), rel=1e-3)


@pytest.mark.parametrize("function", [metrics.roc_auc_score, metrics.hinge_loss])
def test_a_decision_function_serves_where_probabilities_are_not_needed(function):
    model = LinearSVC(random_state=0)
    decisions = cross_val_predict(model, X, TWO, cv=CV, method="decision_function")
    assert score(function, TWO, model) == pytest.approx(function(TWO, decisions), rel=1e-3)
    assert np.isnan(score("neg_log_loss", TWO, model))


@pytest.mark.parametrize(
    ("metric", "y", "message"),
    [
        ("f1", np.array(["ok", "fraud"])[TWO], "which of 'fraud' and 'ok' is the positive"),
        ("f1:7", TWO, "no class '7'"),
        ("f1", THREE, "cannot score 3 classes"),
        ("roc_auc", THREE, "cannot score 3 classes"),
        ("f1_macro:1", TWO, "no positive class"),
        ("roc_au", TWO, "Did you mean 'roc_auc'"),
        ("mean_squared_error", TWO, "is for regression"),
        ("pinball:90", TWO, "between 0 and 1"),
        (lambda a, b: np.abs(a - b).mean(), TWO, "labels or probabilities.*make_scorer"),
        (lambda model, X, y: 0, TWO, r"takes \(model, X, y\)"),
        (3, TWO, "got 3"),
    ],
)
def test_an_unclear_or_unfit_metric_is_refused(metric, y, message):
    with pytest.raises(ParameterError, match=message):
        score(metric, y)


def test_a_metric_that_cannot_take_weights_says_so():
    with pytest.raises(ParameterError, match="max_error takes no sample_weight"):
        score("max_error", AMOUNT, "ridge", sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    "metric",
    [
        lambda a, b: np.corrcoef(a, b)[0, 1] ** 2,
        lambda a, b: np.mean(np.abs(a - b) < 0.5),
        lambda a, b: -np.median(np.abs(a - b)),
        lambda a, b: np.max(np.abs(a - b)),
        "neg_median_absolute_error",
        "median_absolute_error",
        metrics.explained_variance_score,
        metrics.make_scorer(metrics.max_error, greater_is_better=False),
    ],
)
def test_a_selector_follows_the_metrics_direction(metric):
    model = Cascade().add("bad", "ridge", columns=[0]).add("good", "ridge")
    model = model.add("pick", BestOf(metric=metric), ["bad", "good"]).fit(*linear_data())
    assert model.stages_["pick"].choice_ == "good"


def test_a_metric_without_a_direction_is_reported_but_ranks_nothing():
    def bias(y_true, y_pred):
        return np.mean(y_pred - y_true)

    assert abs(score(bias, AMOUNT, "ridge")) < 0.05
    with pytest.raises(CascadeError, match=r"whether a greater bias is better.*make_scorer"):
        Cascade().add("a", "ridge").add("pick", BestOf(metric=bias), "a").fit(X, AMOUNT)


@pytest.mark.parametrize(
    ("metric", "objective", "quantile"),
    [
        ("pinball:0.9", "quantile", 0.9),
        (partial(metrics.mean_pinball_loss, alpha=0.9), "quantile", 0.9),
        (metrics.make_scorer(metrics.d2_pinball_score, alpha=0.2), "quantile", 0.2),
        ("mae", "absolute_error", None),
        ("neg_mean_poisson_deviance", "poisson", None),
        (partial(metrics.d2_tweedie_score, power=1), "poisson", None),
        ("pme", None, None),
    ],
)
def test_a_metric_declares_the_loss_to_fit(metric, objective, quantile):
    found = find_metric(metric, "regression")
    assert (found.objective, found.quantile) == (objective, quantile)


def test_the_pinball_loss_is_scikit_learns():
    theirs = partial(metrics.mean_pinball_loss, alpha=0.9)
    assert score("pinball:0.9", AMOUNT, "ridge") == pytest.approx(score(theirs, AMOUNT, "ridge"))


def test_each_target_is_scored_on_its_own_rows():
    y = np.array([[1, np.nan], [2, 10], [np.nan, 20], [np.nan, np.nan]])
    predicted = np.array([[2.0, 0], [2, 13], [0, 25], [9, 9]])
    for name in ("mae", "mean_absolute_error"):
        assert find_metric(name, "regression")(y, predicted) == (0.5 + 4) / 2
    classes, target = read_target(pd.Series(["a", None, "b"]), "classification", 3, gaps=True)
    assert find_metric("accuracy", target)(classes, np.array([[1.0, 0]] * 3)) == 0.5


def test_a_prediction_outside_a_deviances_domain_is_undefined():
    poisson = find_metric("mean_poisson_deviance", "regression")
    assert poisson.loss(poisson(np.ones((2, 1)), -np.ones((2, 1)))) == np.inf


def test_the_core_needs_no_registered_metric(monkeypatch):
    monkeypatch.setattr("cascadekit.metrics.metric.active_registry", Registry)
    model = Cascade().add("a", Ridge()).add("pick", BestOf(), "a")
    assert evaluate(model, *linear_data()).table["r2"].iloc[0] > 0.9
    assert score("roc_auc", TWO) > 0.6

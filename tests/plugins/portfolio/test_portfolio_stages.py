from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import linear_model
from sklearn.datasets import load_wine, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, CascadeError, find_metric
from cascadekit_plugins.controllers.bounded import Bounded
from cascadekit_plugins.controllers.forecaster import Forecaster
from cascadekit_plugins.learners.discriminant import ShrunkDiscriminant
from cascadekit_plugins.learners.gaussian_process.averaged import AveragedProcess
from cascadekit_plugins.learners.gaussian_process.classifier import GaussianProcessClassifier
from cascadekit_plugins.learners.ridge import BayesianRidge
from cascadekit_plugins.selectors.cautious import averaging
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend

X, y = make_friedman1(600, n_features=6, noise=0.5, random_state=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [ShrunkDiscriminant(), GaussianProcessClassifier()])
def test_classifiers_give_good_probabilities(model, classes):
    inputs, labels = load_wine(return_X_y=True)
    a, b, seen, unseen = train_test_split(inputs, labels % classes, random_state=0)
    assert log_loss(unseen, model.fit(a, seen).predict_proba(b)) < 0.25


def test_a_bounded_stage_is_unchanged_within_the_range_and_clipped_beyond():
    inputs = np.linspace(0, 2, 20)[:, None]
    model = Cascade().add("log", Bounded(), target="log").fit(inputs, np.exp(inputs[:, 0]))
    np.testing.assert_allclose(model.predict([[-9.0], [1.0], [9.0]]), np.exp([0, 1, 2]))


def test_the_shifted_log_straightens_a_long_tail_at_any_offset():
    inputs = np.random.default_rng(0).normal(size=(2000, 1))
    target = np.exp(inputs[:, 0])
    for offset in (0.0, -50.0, 1e4):
        model = Cascade().add("log", Bounded(log=True)).fit(inputs, target + offset)
        found = model.predict([[-1.0], [0.0], [1.0]]) - offset
        np.testing.assert_allclose(found, np.exp([-1, 0, 1]), rtol=0.05)


def test_the_bayesian_ridge_is_close_to_scikit_learns():
    standard = scale(X)
    ours, theirs = (
        model.fit(standard[:100], y[:100]).predict(standard[100:])
        for model in (BayesianRidge(), linear_model.BayesianRidge())
    )
    np.testing.assert_allclose(ours, theirs, atol=0.02 * y.std())


def test_the_discriminant_decides_as_scikit_learns_does():
    inputs, labels = load_wine(return_X_y=True)
    ours, theirs = (
        model.fit(inputs[::2], labels[::2]).predict(inputs[1::2])
        for model in (ShrunkDiscriminant(1e-6), LinearDiscriminantAnalysis())
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("recent", [1.0, 0.3])
def test_a_forecasters_trend_is_the_line_through_the_recent_rows(recent):
    time = np.arange(101.0)
    target = np.abs(time - 50) + np.sin(time)
    stage = Forecaster(DummyRegressor(strategy="constant", constant=0), recent=recent)
    model = Cascade().add("forecast", stage).fit(time[:, None], target)
    kept = time >= 100 - 100 * recent
    expected = np.polyval(np.polyfit(time[kept], target[kept], 1), [120, 200])
    np.testing.assert_allclose(model.predict([[120], [200]]), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"log": True}, "needs a target above 0"), ({"seasonal": True}, "'x0' holds none")],
)
def test_a_forecaster_refuses_what_it_cannot_learn(settings, message):
    with pytest.raises(CascadeError, match=message):
        Cascade().add("forecast", Forecaster(**settings)).fit(X, y - y.mean())


def blended(stages, **settings):
    model = Cascade(cv=KFold(4))
    for number, stage in enumerate(stages):
        model = model.add(f"s{number}", stage)
    return model.add("blend", CautiousBlend(**settings), [node.name for node in model.stages])


def test_the_blend_solves_its_penalised_problem():
    stages = [Ridge(), KNeighborsRegressor(), DecisionTreeRegressor(random_state=0)]
    errors = np.column_stack([cross_val_predict(s, X, y, cv=KFold(4)) - y for s in stages])
    own = (errors**2).mean(axis=0)
    expected = minimize(
        lambda w: ((errors @ w) ** 2).mean() + 200 / len(y) * own @ w**2,
        np.ones(3) / 3,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    found = blended(stages, caution=200).fit(X, y).stages_["blend"].weights_
    np.testing.assert_allclose(list(found.values()), expected, atol=1e-5)


def test_a_preferred_parent_is_spared_the_penalty():
    stages = [Ridge(1.0), Ridge(1.01)]
    even, uneven = (
        blended(stages, cautions=own).fit(X, y).stages_["blend"].weights_
        for own in (None, {"s1": 0})
    )
    assert even == pytest.approx({"s0": 0.5, "s1": 0.5}, abs=0.01)
    assert uneven == {"s0": 0, "s1": 1}


@pytest.mark.parametrize("rows", [30, 600])
def test_a_parent_that_strays_on_a_far_out_row_is_pulled_back(rows):
    line = make_pipeline(FunctionTransformer(), Ridge())  # No encoder pulls its cells in.
    neighbours = [KNeighborsRegressor(count) for count in (3, 4, 5)]
    model = blended([line, *neighbours], caution=1e4).fit(X[:rows], y[:rows])
    stages = model.predict_stages([[0.5, 0.5, 0.5, 1e6, 0.5, 0.5]]).iloc[0]
    assert stages["s0"] > 1e6
    assert y.min() < stages["blend"] < 1.5 * y.max()


def test_one_far_out_row_does_not_decide_the_weights():
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(2, 500, 1)) * [[[1.0]], [[2.0]]]
    target, fit = np.zeros((500, 1)), partial(averaging.fit, caution=np.ones(2))
    metric = find_metric("rmse", "regression")
    clean = fit(outputs, target, np.ones(500), metric)[0]
    outputs[:, 0, 0], target[0] = (0, 40), 100
    np.testing.assert_allclose(fit(outputs, target, np.ones(500), metric)[0], clean, atol=0.06)


def test_the_blend_calibrates_an_overconfident_classifier():
    inputs, labels = np.tile(X, 6), y > np.median(y)
    alone, blend = (
        log_loss(labels[300:], model.fit(inputs[:300], labels[:300]).predict_proba(inputs[300:]))
        for model in (GaussianNB(), blended([GaussianNB(), DummyClassifier()]))
    )
    assert blend < 0.7 * alone


@pytest.mark.parametrize(
    "model",
    [
        AveragedProcess(8),
        BayesianRidge(),
        ShrunkDiscriminant(),
        GaussianProcessClassifier(steps=4),
    ],
)
def test_estimator_checks(model):
    why = "Random cuts and folds depend on the number of rows, which repeating a row changes."
    known = {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=known, on_skip=None)

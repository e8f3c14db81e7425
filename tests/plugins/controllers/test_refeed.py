import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import Perceptron, Ridge, SGDClassifier, SGDRegressor
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, GraphError
from cascadekit_plugins import BackpropANN, Refeed

X, y = make_friedman1(100, 5, random_state=0)


def test_it_equals_a_loop_of_partial_fit_that_stops_at_the_target():
    weights = np.linspace(0.5, 1.5, 100)
    model = Refeed(SGDRegressor(random_state=0), target_rms=3.2).fit(X, y, weights)
    plain, curve = SGDRegressor(random_state=0), [np.inf]
    while curve[-1] > 3.2:
        curve.append(rmse(y, plain.partial_fit(X, y, weights).predict(X), sample_weight=weights))
    assert model.converged_
    assert model.epochs_ == len(curve) - 1 > 3
    assert model.loss_curve_ == pytest.approx(curve[1:])
    assert model.learner_.coef_ == pytest.approx(plain.coef_)


@pytest.mark.parametrize("learner", [SGDRegressor(), BackpropANN(solver="paper")], ids=repr)
def test_it_stops_at_the_limit_and_takes_several_targets(learner):
    model = Refeed(learner, target_rms=1e-6, max_epochs=9).fit(X, np.column_stack([y, -y]))
    assert (model.epochs_, model.converged_, model.predict(X).shape) == (9, False, (100, 2))


def test_a_network_reaches_the_target_in_its_own_loop():
    model = Refeed(BackpropANN(9, solver="paper"), target_rms=1.5, max_epochs=10**5).fit(X, y)
    assert model.loss_curve_[-1] <= 1.5 < model.loss_curve_[:-1].min()
    assert model.learner.max_epochs is None


@pytest.mark.parametrize("feeder", ["append", "only", "residual", "teacher"])
def test_it_combines_with_any_feeder(feeder):
    learner = Refeed(make_pipeline(StandardScaler(), SGDRegressor()), max_epochs=30)
    model = Cascade().add("mrm", "mrm").add("last", learner, "mrm", feeder).fit(X, y)
    assert model.score(X, y) > 0.6


def test_it_is_a_classifier_around_a_classifier():
    flowers, kinds = load_iris(return_X_y=True)
    kinds = np.array(["x", "y", "z"])[kinds]
    learner = make_pipeline(StandardScaler(), SGDClassifier("log_loss"))
    model = Refeed(learner, max_epochs=20).fit(flowers, kinds)
    assert is_classifier(model)
    assert model.score(flowers, kinds) > 0.9
    assert model.predict_proba(flowers) == pytest.approx(model.learner_.predict_proba(flowers))
    assert not hasattr(Refeed(Perceptron()), "predict_proba")


@pytest.mark.parametrize(
    ("learner", "message"),
    [(Ridge(), "Ridge has no partial_fit"), (StandardScaler(), "wraps an instance of a regressor")],
)
def test_a_learner_that_cannot_be_refed_is_refused(learner, message):
    with pytest.raises(GraphError, match=message):
        Refeed(learner).fit(X, y)


def test_scikit_learns_checks():
    reason = "Repeating a row changes the order of the updates; weighting does not."
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    model = Refeed(BackpropANN(8, solver="paper"), max_epochs=200)
    check_estimator(model, expected_failed_checks=dict.fromkeys(checks, reason))


def test_the_learners_own_splits_are_kept():
    network = BackpropANN(cv=TimeSeriesSplit(3), max_epochs=1000)
    assert np.array_equal(Refeed(network).fit(X, y).predict(X), network.fit(X, y).predict(X))

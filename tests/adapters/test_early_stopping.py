"""An estimator that stops early is validated on rows from the split plan."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import Cascade

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
catboost = pytest.importorskip("catboost")

GROUPS = np.arange(600) // 10
MOST = 150
STOPPING = {
    "lightgbm": (
        lightgbm.LGBMRegressor(n_estimators=MOST, early_stopping_round=5, verbose=-1, n_jobs=1),
        lambda fitted: fitted.best_iteration_,
    ),
    "xgboost": (
        xgboost.XGBRegressor(n_estimators=MOST, early_stopping_rounds=5, n_jobs=1),
        lambda fitted: fitted.best_iteration,
    ),
    "catboost": (
        catboost.CatBoostRegressor(MOST, early_stopping_rounds=5, verbose=0, thread_count=1),
        lambda fitted: fitted.tree_count_,
    ),
    "histograms": (
        ensemble.HistGradientBoostingRegressor(max_iter=MOST, early_stopping=True),
        lambda fitted: fitted.n_iter_,
    ),
    "gradient boosting": (
        ensemble.GradientBoostingRegressor(n_estimators=MOST, n_iter_no_change=5),
        lambda fitted: fitted.n_estimators_,
    ),
    "network": (
        MLPRegressor(max_iter=MOST, early_stopping=True, learning_rate_init=0.01),
        lambda fitted: fitted.n_iter_,
    ),
}


def noise_by_group():
    """Rows that can be predicted from others of their group, and from nothing else."""
    random = np.random.default_rng(0)
    return random.normal(size=(60, 8))[GROUPS], random.normal(size=60)[GROUPS]


@pytest.mark.parametrize("rule", ["groups", "time"])
@pytest.mark.parametrize("name", STOPPING)
def test_memorising_groups_does_not_pass_for_progress(name, rule):
    estimator, length_of = STOPPING[name]
    model = Cascade(cv=TimeSeriesSplit(4) if rule == "time" else 5).add("it", estimator)
    model.fit(*noise_by_group(), groups=GROUPS if rule == "groups" else None)
    assert length_of(model.stages_["it"]) < 30


def test_this_test_sees_a_validation_set_drawn_at_random():
    estimator = ensemble.HistGradientBoostingRegressor(max_iter=MOST, early_stopping=True)
    assert estimator.fit(*noise_by_group()).n_iter_ > 100


@pytest.mark.parametrize("name", [*STOPPING, "sgd"])
def test_it_still_learns_at_the_end_of_a_pipeline_with_weights(name):
    X, _ = noise_by_group()
    estimator = SGDRegressor(early_stopping=True) if name == "sgd" else STOPPING[name][0]
    # Networks take weights from scikit-learn 1.7 on.
    weights = None if name == "network" else 1.0 + GROUPS % 2
    model = Cascade().add("it", make_pipeline(StandardScaler(), estimator))
    assert model.fit(100 * X, X[:, 0], weights, GROUPS).score(100 * X, X[:, 0]) > 0.8


def test_a_classifier_stops_early_although_a_class_has_one_row():
    X, _ = noise_by_group()
    y = np.where(X[:, 0] > 0, "high", "low")
    y[-1] = "odd"
    booster = xgboost.XGBClassifier(n_estimators=20, early_stopping_rounds=3, n_jobs=1)
    model = Cascade(cv=TimeSeriesSplit(3)).add("it", booster).fit(X, y)
    assert model.predict_proba(X).shape == (600, 3)
    assert model.score(X, y) > 0.9

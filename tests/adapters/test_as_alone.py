"""A wrapped estimator follows its library's rules: seeds, aliases, logs and decision values."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge, SGDClassifier
from sklearn.metrics import hinge_loss, make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cascadekit import Cascade, DataError, ParameterError, evaluate, from_spec, to_spec
from cascadekit.cli.main import main
from cascadekit_plugins import auto

LGBM = pytest.importorskip("lightgbm").LGBMRegressor
XGB = pytest.importorskip("xgboost").XGBRegressor
CatBoost = pytest.importorskip("catboost").CatBoostRegressor

HALVES = [(np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60))]
RANDOM = {
    LGBM: {"subsample": 0.7, "subsample_freq": 1, "n_jobs": 1},
    XGB: {"subsample": 0.7, "n_jobs": 1},
    CatBoost: {"thread_count": 1},
}
WRAPPERS = {
    "bare": lambda inner: inner,
    "pipeline": lambda inner: make_pipeline(StandardScaler(), inner),
    "vote": lambda inner: VotingRegressor([("inner", inner)]),
    "stack": lambda inner: StackingRegressor([("inner", inner)], cv=2),
    "target": lambda inner: TransformedTargetRegressor(inner),
    "grid": lambda inner: GridSearchCV(inner, {"max_depth": [2]}, cv=2),
    "candidate": lambda inner: GridSearchCV(Pipeline([("it", Ridge())]), {"it": [inner]}, cv=2),
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def booster(library, **params):
    return library(n_estimators=5, **RANDOM[library] | params)


def alone(estimator, **settings):
    return Cascade(**settings).add("it", estimator)


def numbers():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"dose": random.uniform(1, 9, 120), "heat": random.normal(size=120)})
    return X, X["dose"] + X["heat"] ** 2 + random.normal(0, 0.1, 120)


def dated():
    X, y = numbers()
    days = pd.date_range("2023-01-02", periods=len(X))
    X.insert(0, "made", days)
    return X, y + 6 * (days.day_of_week >= 5)


def predictions(estimator, X, y, **settings):
    return alone(estimator, **settings).fit(X, y).predict(X)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", RANDOM)
def test_a_booster_is_seeded_and_quiet_at_any_depth(library, wrapper, tmp_path, capfd):
    model = WRAPPERS[wrapper](booster(library))
    before = repr(model)
    first, again, other = (predictions(model, *numbers(), random_state=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    assert capfd.readouterr().out == ""
    assert list(tmp_path.iterdir()) == []
    assert repr(model) == before


def test_a_forest_that_a_grid_lists_is_seeded():
    model = WRAPPERS["candidate"](ExtraTreesRegressor(3, max_depth=2))
    np.testing.assert_array_equal(predictions(model, *numbers()), predictions(model, *numbers()))


@pytest.mark.parametrize(
    ("library", "alias"),
    [
        (LGBM, "seed"),
        (LGBM, "random_seed"),
        (XGB, "seed"),
        (CatBoost, "random_seed"),
        (CatBoost, "random_state"),
    ],
)
def test_a_seed_of_its_own_counts_under_any_name(library, alias):
    X, y = numbers()
    model = booster(library, **{alias: 3})
    got = predictions(model, X, y, random_state=1)
    np.testing.assert_allclose(got, model.fit(X, y).predict(X), rtol=1e-6)


@pytest.mark.parametrize(
    "grid", [{"random_seed": [1]}, {"random_state": [1]}, {"logging_level": ["Silent"]}]
)
def test_a_grid_may_set_what_catboost_would_get_by_default(grid):
    search = GridSearchCV(booster(CatBoost, silent=None), grid, cv=2, error_score="raise")
    assert alone(search).fit(*numbers()).stages_["it"].best_params_.keys() == grid.keys()


def test_a_frozen_booster_in_a_vote_is_left_as_it_is():
    X, y = numbers()
    fitted = booster(CatBoost, silent=True).fit(X, y)
    vote = VotingRegressor([("it", FrozenEstimator(fitted))])
    np.testing.assert_allclose(predictions(vote, X, y), fitted.predict(X))


@pytest.mark.filterwarnings("ignore:Found '")
@pytest.mark.parametrize("wrapper", ["bare", "vote"])
@pytest.mark.parametrize(
    ("library", "params"),
    [
        (XGB, {"alpha": 0.05}),
        (XGB, {"min_split_loss": 1e-4}),
        (LGBM, {"l1_regularization": 0.05}),
        (LGBM, {"max_leaf_output": 1e-3}),
        (LGBM, {"objective_type": "gamma"}),
        (LGBM, {"application": "poisson"}),
        (LGBM, {"reg_sqrt": True}),
        (CatBoost, {"objective": "Huber:delta=0.001"}),
    ],
)
def test_a_parameter_in_the_targets_unit_counts_under_any_name(library, params, wrapper):
    X, y = numbers()
    model = WRAPPERS[wrapper](booster(library, random_state=0, **params))
    got = predictions(model, X, y / 1000)
    np.testing.assert_allclose(got, model.fit(X, y / 1000).predict(X), rtol=1e-5)


@pytest.mark.parametrize("loss", ["l2", "mse", "rmse"])
def test_every_name_of_lightgbms_squared_loss_fits_a_tiny_target(loss):
    X, y = numbers()
    tiny = predictions(booster(LGBM, objective=loss, seed=0), X, y * 1e-30)
    np.testing.assert_allclose(tiny * 1e30, predictions(booster(LGBM, seed=0), X, y), rtol=1e-5)


@pytest.mark.parametrize("wrap", [lambda it: it, make_pipeline], ids=["bare", "pipeline"])
@pytest.mark.parametrize(
    ("library", "params"),
    [
        (CatBoost, {"ignored_features": [0]}),
        (CatBoost, {"ignored_features": ["made"]}),
        (CatBoost, {"first_feature_use_penalties": {"made": 1e9}}),
        (LGBM, {"feature_penalty": [0, 1, 1]}),
        (LGBM, {"fc": "0,1,1"}),
    ],
)
def test_what_is_said_of_a_date_holds_for_all_of_its_features(library, params, wrap):
    X, y = dated()
    model = alone(wrap(booster(library, **params))).fit(X, y)
    later = X.assign(made=X["made"] + pd.Timedelta(days=3))
    np.testing.assert_array_equal(model.predict(later), model.predict(X))


@pytest.mark.parametrize(
    ("library", "params"),
    [
        (LGBM, {"early_stopping_round": -1}),
        (LGBM, {"n_iter_no_change": 5, "boosting_type": "dart"}),
        (LGBM, {"early_stopping": 5, "boost": "dart"}),
        (XGB, {"early_stopping_rounds": 0}),
        (CatBoost, {"od_type": "IncToDec"}),
        (CatBoost, {"eval_fraction": 0.2, "early_stopping_rounds": 2}),
    ],
)
def test_a_booster_that_needs_no_validation_rows_gets_all_rows(library, params):
    X, y = numbers()
    model = booster(library, random_state=0, **params)
    got = predictions(model, X, y)
    if "dart" in params.values():  # Alone, it demands validation rows that it then ignores.
        model = booster(LGBM, random_state=0, boosting_type="dart")
    np.testing.assert_allclose(got, model.fit(X, y).predict(X), rtol=1e-6)


def test_a_spec_holds_catboosts_parameters_and_refuses_others():
    spec = to_spec(alone(CatBoost(depth=3)))
    assert from_spec(spec).get_params()["it__depth"] == 3
    with pytest.raises(ValueError, match="Did you mean 'depth'"):
        from_spec({"stage": "catboost", "params": {"deepth": 3}})


@pytest.mark.parametrize("stage", ["catboost", "lightgbm"])
def test_a_log_that_was_asked_for_stays_out_of_json(stage, tmp_path):
    X, y = numbers()
    X.assign(strength=y).to_csv("runs.csv", index=False)
    params = "params = {verbose = 1, n_estimators = 3}"
    (tmp_path / "graph.toml").write_text(f'cv = 2\n[[stages]]\nstage = "{stage}"\n{params}\n')
    line = "fit runs.csv --target strength --spec graph.toml --output m.cascade --json"
    result = CliRunner().invoke(main, line)
    assert isinstance(json.loads(result.stdout), dict)
    assert ("learn:" if stage == "catboost" else "[LightGBM]") in result.stderr


@pytest.mark.parametrize(
    ("metric", "classes"),
    [
        ("roc_auc", 2),
        ("average_precision", 2),
        (make_scorer(hinge_loss, response_method="decision_function"), 2),
        ("top_k_accuracy", 4),
    ],
)
@pytest.mark.parametrize(
    "learner",
    [
        Perceptron(random_state=0),
        SGDClassifier("modified_huber", random_state=0),
        make_pipeline(LogisticRegression(max_iter=1000)),
    ],
    ids=["no probabilities", "clipped probabilities", "pipeline"],
)
def test_a_metric_of_order_reads_decision_values(learner, metric, classes):
    random = np.random.default_rng(0)
    X = random.normal(0, 300, (120, 2))
    y = pd.qcut(X[:, 0] + random.normal(0, 300, 120), classes, labels=False)
    expected = cross_val_score(learner, X, y, cv=HALVES, scoring=metric)
    got = evaluate(alone(learner), X, y, cv=HALVES, metrics={"score": metric})
    np.testing.assert_allclose(got.folds["score"], expected)
    if not hasattr(learner, "predict_proba"):
        wrapped = cross_val_score(alone(learner), X, y, cv=HALVES, scoring=metric)
        np.testing.assert_allclose(wrapped, expected)


def test_a_nested_cascade_without_probabilities_feeds_its_classes():
    X, y = numbers()
    outputs = alone(alone(Perceptron())).fit(X, y > 6).predict_stages(X)
    assert set(outputs.to_numpy().ravel()) == {0, 1}


def test_a_scorer_may_weigh_its_targets_even_with_gaps():
    X, y = numbers()
    Y, shares = np.column_stack([y, 10 * X["heat"] ** 2]), [0.9, 0.1]
    metrics = {"score": make_scorer(mean_absolute_error, multioutput=shares)}
    expected = mean_absolute_error(
        Y, cross_val_predict(Ridge(), X, Y, cv=HALVES), multioutput=shares
    )
    assert evaluate(Ridge(), X, Y, cv=HALVES, metrics=metrics).table["score"].item() == (
        pytest.approx(expected)
    )
    with pytest.raises(ParameterError, match="cannot score quantities"):
        evaluate(Ridge(), X, y, metrics=metrics)
    Y[::7, 1] = np.nan
    study = evaluate(Ridge(), X, Y, cv=HALVES, metrics=metrics)
    errors = np.nanmean(np.abs(Y - study.predictions["Ridge"]), axis=0)
    assert study.table["score"].item() == pytest.approx(errors @ shares)


def test_auto_claims_a_task_only_once_it_has_one():
    X, y = numbers()
    model = auto(cv=2)
    assert not is_regressor(model)
    assert not is_classifier(model)
    assert is_regressor(auto(task="regression"))
    assert is_classifier(model.fit(X[:30], np.where(y[:30] > y.median(), "high", "low")))


def test_auto_refuses_an_empty_table():
    with pytest.raises(DataError, match=r"0 sample|no rows"):
        auto().fit(np.empty((0, 3)), [])

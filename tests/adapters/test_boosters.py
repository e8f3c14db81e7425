"""LightGBM, XGBoost, CatBoost and histogram boosting work in a cascade as they do outside."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from cascadekit import Cascade, ParameterError, StageError, load, save
from tests.spies import mixed_data

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
catboost = pytest.importorskip("catboost")

QUIET = {
    "lightgbm": {"n_estimators": 20, "verbose": -1, "n_jobs": 1, "random_state": 0},
    "xgboost": {"n_estimators": 20, "n_jobs": 1, "random_state": 0},
    "catboost": {"n_estimators": 20, "verbose": 0, "thread_count": 1, "random_seed": 0},
}
CLASSES = {
    "lightgbm": (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier),
    "xgboost": (xgboost.XGBRegressor, xgboost.XGBClassifier),
    "catboost": (catboost.CatBoostRegressor, catboost.CatBoostClassifier),
}


def booster(library, classes=False, **params):
    return CLASSES[library][classes](**QUIET[library] | params)


def alone(stage, **options):
    return Cascade(cv=2).add("it", stage, **options)


def sites(rows=600):
    random = np.random.default_rng(0)
    site, dose = random.integers(50, size=rows), random.uniform(0, 9, rows)
    X = pd.DataFrame({"site": pd.Categorical([f"s{j:02}" for j in site]), "dose": dose})
    return X, random.normal(0, 1, 50)[site] + np.sin(dose)


@pytest.mark.parametrize(
    ("inside", "only_outside"),
    [
        (booster("lightgbm"), {}),
        (booster("xgboost"), {"enable_categorical": True}),
        (booster("catboost"), {"cat_features": ["site"], "allow_writing_files": False}),
        (booster("catboost", cat_features=["site"], allow_writing_files=False), {}),
        (HistGradientBoostingRegressor(max_iter=20), {}),
    ],
    ids=["lightgbm", "xgboost", "catboost", "declared", "scikit-learn"],
)
def test_labels_are_split_on_natively_with_the_same_result_as_outside(inside, only_outside):
    X, y = sites()
    expected = deepcopy(inside).set_params(**only_outside).fit(X, y).predict(X)
    as_text = X.astype({"site": str})
    np.testing.assert_allclose(alone(inside).fit(as_text, y).predict(as_text), expected, rtol=1e-6)


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize(
    "stage",
    [
        booster("lightgbm", monotone_constraints=[0, 0, 1]),
        booster("lightgbm", monotone_constraints={"dose": 1}),
        booster("xgboost", monotone_constraints=(0, 0, 1)),
        booster("xgboost", monotone_constraints="(0,0,1)"),
        booster("xgboost", monotone_constraints={"dose": 1}),
        booster("catboost", monotone_constraints=[0, 0, 1]),
        booster("catboost", monotone_constraints={"dose": 1}),
        HistGradientBoostingRegressor(max_iter=20, monotonic_cst={"dose": 1}),
        RandomForestRegressor(5, monotonic_cst=[0, 0, 1]),
    ],
    ids=lambda stage: type(stage).__name__,
)
def test_a_monotone_constraint_stays_on_its_column(stage, fed):
    X, y = sites()
    X.insert(0, "day", pd.date_range("2020-01-01", periods=len(X)))
    model = Cascade(cv=2).add("line", "mrm", columns="site") if fed else Cascade()
    model = model.add("it", stage, "line" if fed else None).fit(X, y + X["dose"] / 4)
    steps = np.diff(model.predict(X.iloc[[0] * 50].assign(dose=np.linspace(0, 9, 50))))
    assert steps.min() > -1e-6
    assert steps.sum() > 0.1


def test_more_constraints_than_columns_are_refused():
    with pytest.raises((ParameterError, StageError), match="has 3 values, and the stage reads 2"):
        alone(booster("lightgbm", monotone_constraints=[0, 0, 1])).fit(*sites())


@pytest.mark.parametrize("labels", [["a", "b", "c"], [3, 7, 10], [True, False, True]], ids=str)
@pytest.mark.parametrize("library", CLASSES)
def test_any_labels_are_classes(library, labels):
    X, _ = sites()
    y = np.array(labels)[(X["dose"] // 3).astype(int)]
    model = alone(booster(library, classes=True)).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.95
    assert np.mean(model.classes_[model.predict_proba(X).argmax(axis=1)] == y) > 0.95


@pytest.mark.parametrize("library", CLASSES)
def test_every_kind_has_a_readable_name_and_survives_saving(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed_data(300)
    X = X.rename(columns={"dose": "dose [mg]: <9"})
    params = {f"it__{name}": value for name, value in QUIET[library].items()}
    model = alone(library).set_params(**params).fit(X, y)
    fitted = model.stages_["it"]
    names = list(fitted.feature_names_ if library == "catboost" else fitted.feature_names_in_)
    assert names[0].startswith("dose")
    assert {"form", "site", "day_weekday", "remark_has_cracked"} <= set(names)
    save(model, "m.cascade")
    new = X.assign(site="never seen")
    np.testing.assert_array_equal(load("m.cascade").predict(new), model.predict(new))
    assert [path.name for path in tmp_path.iterdir()] == ["m.cascade"]


def test_a_text_pipeline_gets_its_one_column():
    X, y = mixed_data(100)
    pipeline = make_pipeline(TfidfVectorizer(), Ridge())
    model = alone(pipeline, columns="remark").fit(X, y)
    texts = X["remark"].fillna("")
    np.testing.assert_allclose(model.predict(X[["remark"]]), pipeline.fit(texts, y).predict(texts))
    with pytest.raises(StageError, match="reads one column of text"):
        alone(pipeline).fit(X, y)


def test_an_estimator_of_counts_gets_the_terms_of_a_text():
    X, _ = mixed_data(200)
    X = X[["remark", "site"]].dropna()
    y = X["remark"].str.endswith("cracked")
    assert alone(MultinomialNB()).fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.8


def test_an_untouched_column_of_text_stays_text_when_all_its_cells_are_gaps():
    X, y = mixed_data(100)
    model = Cascade().add("means", "target_encoder", columns="remark").add("it", "mrm", "means")
    assert np.isfinite(model.fit(X, y).predict(X.assign(remark=np.nan))).all()


class SinglePrecision(RegressorMixin, BaseEstimator):
    """Refuses float64, as a network of PyTorch does."""

    def fit(self, X, y):
        assert y.dtype == np.float32
        self.predict(X)
        return self

    def predict(self, X):
        assert np.asarray(X).dtype == np.float32
        return np.asarray(X)[:, 0]


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("feeder", ["append", "only"])
def test_a_float32_table_stays_float32_when_it_is_fed(wrap, feeder):
    X = np.random.default_rng(0).normal(size=(30, 2)).astype(np.float32)
    model = Cascade(cv=2).add("a", SinglePrecision()).add("b", SinglePrecision(), "a", feeder)
    np.testing.assert_array_equal(model.fit(wrap(X), X[:, 0]).predict(wrap(X)), X[:, 0])


@pytest.mark.parametrize("labels", [[1, 2], ["clear", "cloudy"]])
@pytest.mark.parametrize("library", CLASSES)
def test_early_stopping_does_not_depend_on_the_labels(library, labels):
    X, _ = sites()
    high = (X["dose"] > 4).to_numpy(dtype=int)
    model = alone(booster(library, classes=True, early_stopping_rounds=3))
    expected = model.fit(X, high).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, np.array(labels)[high]).predict_proba(X), expected)


@pytest.mark.parametrize(
    "params",
    [
        {"class_weights": {"low": 1, "high": 2}},
        {"class_names": ["low", "high"], "class_weights": [1, 2]},
    ],
)
def test_catboost_may_be_given_its_classes_in_any_order(params, tmp_path):
    X, _ = sites()
    y = np.where(X["dose"] > 4, "high", "low")
    stage = booster("catboost", classes=True, allow_writing_files=False, **params)
    expected = deepcopy(stage).fit(X[["dose"]], y).predict_proba(X[["dose"]])[:, ::-1]
    model = alone(stage).fit(X[["dose"]], y)
    save(model, tmp_path / "model")
    for fitted in (model, load(tmp_path / "model")):
        np.testing.assert_allclose(fitted.predict_proba(X), expected)

"""scikit-learn's estimators, the three boosters and nested cascades, against Python."""

import numpy as np
import pandas as pd
import pytest
from cascadekit_onnx import ExportError, to_onnx
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, svm
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from cascadekit import Cascade, TrainingRowsWarning

CATBOOST = {"iterations": 8, "cat_features": []}
REGRESSORS = [
    *["linear", "ridge", "lasso", "svr", "adaboost", "tree", "mlp", "bagging"],
    ensemble.RandomForestRegressor(5),
    ensemble.ExtraTreesRegressor(5),
    ensemble.GradientBoostingRegressor(n_estimators=8),
    ensemble.HistGradientBoostingRegressor(max_iter=15, min_samples_leaf=5),
    ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"),
    make_pipeline(StandardScaler(), linear_model.HuberRegressor()),
    LGBMRegressor(n_estimators=8, n_jobs=1, min_child_samples=5, min_data_per_group=5),
    LGBMRegressor(n_estimators=8, n_jobs=1, objective="poisson"),
    XGBRegressor(n_estimators=8),
    XGBRegressor(early_stopping_rounds=2),
    CatBoostRegressor(**CATBOOST),
    GridSearchCV(ensemble.RandomForestRegressor(3), {"max_depth": [4, 6]}, cv=2),
]
CLASSIFIERS = [
    *["logistic", "naive_bayes", "tree_classifier", "svc", "lda"],
    svm.LinearSVC(),
    make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()),
    ensemble.RandomForestClassifier(7, min_samples_leaf=3),
    make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(6)),
    ensemble.HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5),
    LGBMClassifier(n_estimators=8, n_jobs=1, min_child_samples=5, min_data_per_group=5),
    XGBClassifier(n_estimators=8),
    XGBClassifier(early_stopping_rounds=2),
    CatBoostClassifier(**CATBOOST),
]


def name_of(stage):
    return stage if isinstance(stage, str) else type(stage).__name__


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("stage", REGRESSORS, ids=name_of)
def test_a_regressor(stage, table, new_rows, assert_same):
    X, y = table
    for target in (y, pd.DataFrame({"y": y, "other": 100 / y})):
        assert_same(Cascade().add("it", stage).fit(X, target), new_rows, tolerance=1e-5)


@pytest.mark.parametrize("classes", [["no", "yes"], [3, 5, 7]], ids=["two", "three"])
@pytest.mark.parametrize("stage", CLASSIFIERS, ids=name_of)
def test_a_classifier(stage, classes, table, new_rows, assert_same):
    X, y = table
    target = np.array(classes)[pd.qcut(y, len(classes), labels=False)]
    assert_same(Cascade().add("it", stage).fit(X, target), new_rows, tolerance=1e-5)


@pytest.mark.parametrize(
    "stage", ["boosting", LGBMRegressor(n_estimators=20, n_jobs=1)], ids=name_of
)
def test_a_value_on_a_cut_goes_the_same_way(stage, assert_same):
    X = pd.DataFrame({"x": np.arange(600) % 20 / 10})
    model = Cascade().add("it", stage).fit(X, np.sin(9 * X["x"]))
    assert_same(model, (X + 0.05).round(2), tolerance=1e-5)


@pytest.mark.parametrize("stage", [LGBMRegressor(n_jobs=1), XGBRegressor()], ids=name_of)
def test_a_booster_of_full_size_on_a_target_far_from_zero(stage, table, new_rows, assert_same):
    X, y = table
    assert_same(Cascade().add("it", stage).fit(X, y + 500), new_rows, tolerance=1e-5)


def test_truth_values_as_classes(table, new_rows, assert_same):
    X, y = table
    model = Cascade().add("it", "adaboost_classifier").fit(X, y > y.median())
    assert_same(model, new_rows, tolerance=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_independent_components(table, new_rows, assert_same):
    model = Cascade().add("parts", "ica").add("it", "knn", after="parts", feeder="only")
    assert_same(model.fit(*table), new_rows)


def test_a_classifier_that_transforms_is_refused(table):
    X, y = table
    steps = make_pipeline(LinearDiscriminantAnalysis(), linear_model.LogisticRegression())
    with pytest.raises(ExportError, match=r"stage 'it'.*no converter as a transformer"):
        to_onnx(Cascade().add("it", steps).fit(X, y > y.median()))


def test_trees_that_are_fed_a_forests_votes(table, new_rows, assert_same):
    X, y = table
    forest = ensemble.RandomForestClassifier(30)
    model = Cascade(cv=3).add("first", forest).add("second", forest, after="first")
    assert_same(model.fit(X, y > y.median()), new_rows)


def test_a_cascade_as_a_stage(table, new_rows, assert_same):
    X, y = table
    X.loc[5, "lab"] = "a lab that some folds lack"
    inner = Cascade(cv=3).add("line", "mrm").add("near", "knn", after="line")
    model = (
        Cascade(cv=3).add("first", "bayesian_ridge").add("it", inner, after="first", refit=False)
    )
    assert_same(model.fit(X, y), pd.concat([new_rows, X[:10]]))


def test_an_estimator_in_a_pipeline_that_holds_rows_is_named(table):
    X, y = table
    model = Cascade().add("near", make_pipeline(StandardScaler(), KNeighborsRegressor()))
    with pytest.warns(TrainingRowsWarning, match="'near'"):
        to_onnx(model.fit(X[["dose", "heat"]], y))


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (CatBoostRegressor(iterations=3), "statistics of 'solvent'.*cat_features"),
        (LGBMRegressor(n_estimators=3, n_jobs=1, linear_tree=True), "linear_tree"),
        (make_column_transformer((StandardScaler(), ["dose"])), "reads the cells of 'dose'"),
    ],
    ids=["categories", "lines", "cells"],
)
def test_what_the_libraries_cannot_convert_is_refused(stage, message, table):
    model = Cascade(cv=2).add("it", stage).add("last", "mrm", after="it").fit(*table)
    with pytest.raises(ExportError, match=f"stage 'it'.*{message}"):
        to_onnx(model)

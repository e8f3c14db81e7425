import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.svm import SVC

from cascadekit import Cascade, CascadeSearch, ParameterError, StageError, evaluate
from cascadekit.evaluation.statistics import holm, rank
from cascadekit_plugins import KNN, KNNClassifier
from cascadekit_plugins.release import ReleaseCascade
from tests.spies import FITS, PREDICTIONS, Spy, linear_data, numbered

CV = KFold(4, shuffle=True, random_state=0)


def test_predictions_equal_cross_val_predict_and_scores_equal_scikit_learns():
    X, y = linear_data()
    deep = Cascade(cv=3).add("a", "tree").add("b", "knn", "a").add("c", "tree", "b")
    flat = deep.with_stages(deep.stages).set_params(feeding="flat")
    tuned = GridSearchCV(Ridge(), {"alpha": [0.1, 9]})
    models = {"deep": deep, "flat": flat, "knn": KNN(), "tuned": tuned}
    result = evaluate(models, X, y, cv=CV)
    for name, model in models.items():
        expected = cross_val_predict(model, X, y, cv=CV)
        np.testing.assert_array_equal(result.predictions[name], expected)
        scores = [
            metrics.root_mean_squared_error(y, expected),
            metrics.mean_absolute_error(y, expected),
            metrics.r2_score(y, expected),
            100 * metrics.mean_absolute_percentage_error(y, expected),
        ]
        assert result.table.loc[name, ["rmse", "mae", "r2", "pme"]].tolist() == pytest.approx(
            scores
        )
    assert (result.table["fit_seconds"] > 0).all()
    assert len(result.held_out) == 4 * 60


@pytest.mark.filterwarnings("ignore:Number of classes")
def test_classifiers_too_even_where_a_fold_lacks_a_class():
    X, y = load_iris(return_X_y=True)
    labels = np.array(["b", "c", "d"])[y]
    labels[70] = "a"
    deep = Cascade().add("a", "tree_classifier").add("b", "naive_bayes", "a")
    models = {"deep": deep, "knn": KNNClassifier(), "svc": SVC()}
    result = evaluate(models, X, labels, cv=CV)
    for name, model in models.items():
        expected = cross_val_predict(model, X, labels, cv=CV)
        np.testing.assert_array_equal(result.predictions[name], expected)
        assert result.table.loc[name, "accuracy"] == pytest.approx(np.mean(expected == labels))
    chances = cross_val_predict(deep, X, labels, cv=CV, method="predict_proba")
    np.testing.assert_allclose(result.probabilities["deep"], chances)
    assert result.table.loc["deep", "log_loss"] == pytest.approx(metrics.log_loss(labels, chances))
    assert np.isnan(result.table.loc["svc", "log_loss"])


def test_pme_is_undefined_with_a_zero_target():
    X, y = linear_data()
    y[4] = 0
    result = evaluate("ridge", X, y)
    assert np.isnan(result.table.loc["ridge", "pme"])
    assert "Undefined: pme" in repr(result)


def test_a_models_groups_split_the_outer_folds_and_are_hidden_from_all():
    X, y = linear_data()
    frame = pd.DataFrame(numbered(X), columns=list("iabc")).assign(lab=np.arange(60) % 10)
    grouped = Cascade(groups="lab").add("a", Spy()).add("b", Spy(), "a")
    tuned = GridSearchCV(Spy(), {"alpha": [1, 2]}, cv=2)
    result = evaluate({"grouped": grouped, "plain": Spy(), "tuned": tuned}, frame, y)
    assert result.table["error"].isna().all()
    assert "whole groups" in result.table["split"].iloc[0]
    assert all("lab" not in fit["X"] for fit in FITS["spy"])
    assert all(not set(a % 10) & set(b % 10) for a, b in PREDICTIONS["spy"])


def test_shared_folds_take_fifteen_fits_and_equal_those_inner_folds():
    X, y = linear_data()
    model = Cascade().add("a", Spy("a")).add("b", Ridge(), "a")
    result = evaluate(model, X, y, cv=KFold(5), share_folds=True)
    assert len(FITS["a"]) == 15
    assert "shared" in result.table["split"].iloc[0]
    expected = cross_val_predict(model.set_params(cv=KFold(4)), X, y, cv=KFold(5))
    np.testing.assert_allclose(result.predictions["Cascade"], expected)


def test_untested_rows_have_no_prediction():
    result = evaluate("ridge", *linear_data(), cv=TimeSeriesSplit(3))
    assert np.isnan(result.predictions["ridge"]).tolist() == [True] * 15 + [False] * 45


def test_a_failure_is_a_row_that_says_why_and_ranks_last():
    X, y = linear_data()
    datasets = {"positive": (X, y + 20), "signed": (X, y), "other": (X, np.exp(y / 9))}
    models = {"log": Cascade().add("a", "ridge", target="log"), "tree": "tree", "ridge": "ridge"}
    calls = []
    result = evaluate(models, datasets=datasets, repeats=2, progress=lambda *a: calls.append(a))
    assert "needs values above 0" in result.table.loc[("signed", "log"), "error"]
    assert result.table["error"].notna().sum() == 1
    assert len(result.folds) == 8 * 10
    assert calls[-1] == (90, 90)
    ranks = result.table["rmse"].fillna(np.inf).unstack().rank(axis=1).mean()
    assert result.ranking().ranks.to_dict() == ranks.to_dict()
    assert len(result.differences("ridge")) == 6
    with pytest.raises(StageError, match="needs values above 0"):
        evaluate(models["log"], X, y)


def test_differences_follow_nadeau_and_bengio():
    result = evaluate(["ridge", "tree"], *linear_data(), repeats=3)
    by_model = result.folds.groupby("model")["rmse"].apply(np.array)
    paired = by_model["tree"] - by_model["ridge"]
    t = stats.ttest_1samp(paired, 0).statistic * np.sqrt((1 / 15) / (1 / 15 + 12 / 48))
    [row] = result.differences().itertuples()
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(t), 14))
    assert row.upper == pytest.approx(paired.mean() * (1 + stats.t.ppf(0.975, 14) / t))
    assert result.intervals()["mean"].tolist() == pytest.approx(by_model.map(np.mean).tolist())


def test_friedman_equals_scipy_and_the_critical_difference_the_published_table():
    losses = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (14, 4)), columns=list("abcd"))
    ranking, expected = rank(losses, 0.05), stats.friedmanchisquare(*losses.T.to_numpy())
    assert (ranking.statistic, ranking.p_value) == pytest.approx(tuple(expected))
    assert ranking.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), rel=1e-3)


def test_holm():
    np.testing.assert_allclose(
        holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 2, "cv": CV}, "RepeatedKFold"),
        ({"metrics": ["accuracy"]}, "is for classification"),
        ({"datasets": {}}, "either X and y"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ParameterError, match=message):
        evaluate("ridge", *linear_data(), **options)


def test_a_release_models_profiles_stay_whole_and_their_ids_hidden():
    profile, time = np.repeat(np.arange(12), 4), np.tile([1.0, 2, 4, 8], 12)
    frame = pd.DataFrame({"batch": profile, "id": profile, "t": time, "rate": profile % 5 + 1})
    y = 1 - np.exp(-0.05 * frame["rate"] * time)
    models = {"release": ReleaseCascade(time="t", by="id", scale="fraction"), "spy": Spy()}
    assert evaluate(models, frame, y, cv=2).table["error"].isna().all()
    assert all("id" not in fit["X"] for fit in FITS["spy"])
    assert all(not set(a) & set(b) for a, b in PREDICTIONS["spy"])


def test_a_search_without_a_task_is_scored_on_the_task_that_it_would_choose():
    X, y = linear_data()
    search = CascadeSearch(time_budget=None, max_candidates=1, stages=["logistic"])
    assert evaluate(search, X, (y > 0).astype(int), cv=2).table["accuracy"].iloc[0] > 0.8


def test_a_model_that_cannot_be_built_costs_only_its_own_row():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    table = evaluate({"bad": KNN(k=0), "line": "mrm"}, X, X["a"]).table
    assert "'k' of KNN" in table.loc["bad", "error"]
    assert table.loc["line", "r2"] == pytest.approx(1)

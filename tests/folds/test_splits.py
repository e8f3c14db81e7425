import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import StackingRegressor
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)

from cascadekit import Cascade, CascadeError, PlanError, evaluate
from cascadekit.folds.splits import split_plan
from cascadekit.table.dataset import Dataset
from tests.spies import FITS, PREDICTIONS, Spy, linear_data, numbered


def folds_of(X, y, cv=5, task="regression", groups=None):
    return split_plan(Dataset.read(X, y, task, groups=groups), cv, 0).splits()


def three_levels(**settings):
    tuned = GridSearchCV(Spy("tuned"), {"alpha": [1, 9]}, scoring="neg_mean_squared_error")
    inner = Cascade(cv=2).add("a", Spy("inner a")).add("b", Spy("inner b"), "a")
    model = Cascade(**settings).add("tuned", tuned).add("inner", inner)
    model = model.add("pick", "best_of", ["tuned", "inner"])
    return model.add("mid", Spy("mid"), "pick").add("top", Spy("top"), "mid")


def every_prediction():
    assert PREDICTIONS
    return [pair for calls in PREDICTIONS.values() for pair in calls]


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_no_fit_and_prediction_share_a_group(cv):
    X, y = linear_data(80)
    groups = np.arange(80) % 20
    model = three_levels(cv=cv).fit(numbered(X), y, groups=groups)
    model.fitted_folds()
    for trained, asked in every_prediction():
        assert not set(groups[trained]) & set(groups[asked])


def test_a_column_of_groups_is_no_feature_and_reaches_an_inner_cascade():
    X, y = linear_data(80)
    frame = pd.DataFrame(numbered(X), columns=list("iabc")).assign(lab=np.arange(80) % 20)
    inner = Cascade(groups="lab").add("a", Spy("a")).add("b", Spy("b"), "a")
    model = Cascade().add("inner", inner).add("top", Spy("top"), "inner").fit(frame, y)
    assert list(FITS["top"][0]["X"]) == ["i", "a", "b", "c", "inner"]
    for trained, asked in every_prediction():
        assert not set(trained % 20) & set(asked % 20)
    np.testing.assert_array_equal(model.predict(frame), model.predict(frame.drop(columns="lab")))


def test_a_target_that_is_constant_per_group_cannot_be_predicted():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 5)
    X = random.normal(size=(200, 3))[groups] + 0.01 * random.normal(size=(1000, 3))
    y = random.normal(size=200)[groups]
    model = Cascade().add("knn", "knn").add("tree", "tree").add("top", "mrm", ["knn", "tree"])
    assert evaluate(model, X, y).table["r2"].iloc[0] > 0.8
    assert evaluate(model, X, y, groups=groups).table["r2"].iloc[0] < 0.05
    assert max(model.fit(X, y, groups=groups).fitted_folds().stage_scores("r2").values()) < 0.05


@pytest.mark.parametrize("routing", [False, True])
def test_group_k_fold_inside_cross_validate(routing):
    X, y = linear_data()
    groups = np.arange(60) % 12
    model = Cascade(cv=GroupKFold(3)).add("a", Spy("a")).add("b", Spy("b"), "a")
    with config_context(enable_metadata_routing=routing):
        outer = {} if routing else {"groups": groups}
        cross_validate(
            model,
            numbered(X),
            y,
            cv=GroupKFold(3),
            params={"groups": groups},
            error_score="raise",
            **outer,
        )
    for trained, asked in every_prediction():
        assert not set(groups[trained]) & set(groups[asked])


def test_missing_groups_fail_before_any_fit():
    with pytest.raises(PlanError, match=r"GroupKFold cannot split.*fit\(groups="):
        three_levels(cv=GroupKFold(3)).fit(*linear_data())
    assert not FITS


@pytest.mark.parametrize("gap", [0, 2])
def test_stages_learn_from_the_past_only(gap):
    X, y = linear_data(120)
    model = three_levels(cv=TimeSeriesSplit(3, gap=gap)).fit(numbered(X), y)
    for trained, asked in every_prediction():
        assert trained.max() + gap < asked.min()
    np.testing.assert_array_equal(FITS["top"][0]["rows"], np.arange(30, 120))
    assert model.dropped_rows_ == {"tuned": 0, "inner": 0, "pick": 30, "mid": 30, "top": 30}


@pytest.mark.parametrize(
    "cv", [RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), ShuffleSplit(3, random_state=0)]
)
@pytest.mark.parametrize("as_generator", [False, True])
def test_repeats_are_averaged_and_untested_rows_left_out(cv, as_generator):
    X, y = linear_data()
    X = numbered(X)
    columns = np.full((cv.get_n_splits(), 60), np.nan)
    for column, (train, test) in zip(columns, cv.split(X), strict=True):
        column[test] = Spy().fit(X[train], y[train]).predict(X[test])
    tested = ~np.isnan(columns).all(axis=0)
    model = Cascade(cv=cv.split(X) if as_generator else cv).add("a", Spy()).add("b", Spy("b"), "a")
    model.fit(X, y)
    np.testing.assert_array_equal(FITS["b"][0]["rows"], np.flatnonzero(tested))
    np.testing.assert_allclose(FITS["b"][0]["X"][:, -1], np.nanmean(columns[:, tested], axis=0))


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        ([([0, 1, 2], [2, 3])], None, "row 2 in both train and test"),
        ([([0, 1], [99])], None, "does not fit a table of 60 rows"),
        ([([0, 1], [])], None, "empty"),
        ([], None, "no splits"),
        (1, None, "at least 2"),
        ("five", None, "cv must be"),
        (KFold(3), np.arange(60) % 6, "one group in both train and test"),
        (5, np.zeros(60), "in 1 group"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_unusable_splits_are_refused(cv, groups, message):
    with pytest.raises(CascadeError, match=message):
        Cascade(cv=cv).add("a", Spy()).add("b", Spy(), "a").fit(*linear_data(), groups=groups)


def test_replicates_stay_together_but_levels_of_a_factor_do_not():
    X, y = linear_data(20)
    for train, test in folds_of(np.tile(X, (3, 1)), np.tile(y, 3)):
        assert len(test) == 12
        assert not set(train % 20) & set(test % 20)
    levels = (np.arange(600) % 6)[:, None]
    assert all(len(set(train % 6)) == 6 for train, _ in folds_of(levels, np.arange(600)))


def test_classes_are_stratified():
    labels = np.repeat(["a", "b", "c"], [50, 10, 5])
    for _, test in folds_of(linear_data(65)[0], labels, task="classification"):
        assert np.unique(labels[test], return_counts=True)[1].tolist() == [10, 2, 1]


def test_a_tiny_table_gets_as_many_folds_as_fit():
    assert sorted(test.item() for _, test in folds_of(*linear_data(3))) == [0, 1, 2]


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), GroupShuffleSplit(2, random_state=0)])
def test_a_stage_that_must_test_every_row_works_under_splits_that_do_not(cv):
    X, y = linear_data()
    groups = None if isinstance(cv, TimeSeriesSplit) else np.arange(60) % 15
    model = Cascade(cv=cv).add("a", StackingRegressor([("spy", Spy())])).add("b", "ridge", "a")
    assert model.fit(numbered(X), y, groups=groups).score(numbered(X), y) > 0.8
    assert groups is None or all(not set(a % 15) & set(b % 15) for a, b in PREDICTIONS["spy"][:-1])


def test_rows_of_a_wide_table_are_replicates_only_if_every_column_is_equal():
    X = np.zeros((40, 40))
    X[:, 1] = np.arange(40) % 20
    assert Dataset.read(X, X[:, 1], "regression").units.tolist() == [*range(20)] * 2

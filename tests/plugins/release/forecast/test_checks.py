import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold
from sklearn.svm import SVR

from cascadekit import DataError, ParameterError
from cascadekit_plugins.release import ReleaseCascade

X = pd.DataFrame({"Time": np.tile([1, 2, 4, 8], 8), "size": np.repeat(np.arange(1.0, 9), 4)})
Y = 1 - np.exp(-X["Time"] / X["size"])
HOURS = X.assign(Time=pd.to_timedelta(X["Time"], unit="h"))


def model(**options):
    return ReleaseCascade(scale="fraction", **options)


@pytest.fixture(scope="module")
def fitted():
    return model().fit(X, Y)


def test_dates_and_durations_are_refused(fitted):
    for table in (HOURS, HOURS.assign(Time=HOURS["Time"] + pd.Timestamp("2020-01-01"))):
        with pytest.raises(DataError, match="'Time' holds dates or durations"):
            model().fit(table, Y)
    with pytest.raises(DataError, match="'Time' holds dates or durations"):
        fitted.predict(HOURS)
    with pytest.raises(DataError, match="times must be a list of numbers"):
        fitted.predict_curves(X[:1], HOURS["Time"])


@pytest.mark.parametrize("by", [None, "id"])
def test_groups_that_cut_through_profiles_are_refused(by):
    table = X.assign(id=X["size"]) if by else X
    with pytest.raises(DataError, match="groups change within 8 of 8 profiles"):
        model(by=by).fit(table, Y, groups=np.arange(len(X)) % 3)
    laboratories = np.repeat(["a", "b"], len(X))
    again = model(by=by).fit(pd.concat([table, table]), np.tile(Y, 2), groups=laboratories)
    np.testing.assert_allclose(again.predict(X), Y, atol=0.1)


def test_given_splits_count_the_rows_that_are_left_out():
    splits, gappy = list(GroupKFold(4).split(X, groups=X["size"])), Y.mask(X.index < 2)
    used = model(cv=splits).fit(X, gappy).fitted_folds().rows.splits()
    for (_, given), (_, test) in zip(splits, used, strict=True):
        np.testing.assert_array_equal(test + 2, given[given >= 2])


def test_formulations_may_be_an_array_without_the_time(fitted):
    np.testing.assert_array_equal(
        fitted.predict_curves(np.array([[2.0]]), [1, 4]), fitted.predict_curves({"size": 2}, [1, 4])
    )


def test_more_learners_need_names_of_their_own():
    with pytest.raises(ParameterError, match="dict of regressors by name"):
        model(learners=[SVR()]).fit(X, Y)
    with pytest.raises(ParameterError, match="built-in stage is called 'svr'"):
        model(learners={"svr": SVR()}).fit(X, Y)

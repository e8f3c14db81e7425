"""Groups and time reach the folds inside any wrapper."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cascadekit import Cascade, PlanError, evaluate
from tests.spies import FITS, PREDICTIONS, Spy, linear_data, numbered

X, Y = linear_data(120)
X = numbered(X)
TUNED = GridSearchCV(Spy(), {"alpha": [1, 2]})
INNER = Cascade(cv=2).add("a", Spy()).add("b", "ridge", "a")
WRAPPED = {
    "search in target transform": TransformedTargetRegressor(TUNED),
    "search in vote": VotingRegressor([("a", TUNED)]),
    "cascade in target transform": TransformedTargetRegressor(INNER),
    "cascade in search": GridSearchCV(INNER, {"b__alpha": [1]}),
    "search in search": GridSearchCV(TUNED, {"refit": [True]}),
}
WRAPPERS = pytest.mark.parametrize("stage", WRAPPED.values(), ids=WRAPPED)


@WRAPPERS
@pytest.mark.parametrize("weights", [None, np.ones(120)], ids=["plain", "weighted"])
def test_groups(stage, weights):
    model = Cascade(cv=3).add("it", stage).add("top", "ridge", "it")
    model.fit(X, Y, sample_weight=weights, groups=np.arange(120) % 20)
    assert len(PREDICTIONS["spy"]) > 3
    assert all(not set(a % 20) & set(b % 20) for a, b in PREDICTIONS["spy"])
    assert all((fit["weights"] is None) == (weights is None) for fit in FITS["spy"])


@WRAPPERS
def test_time(stage):
    Cascade(cv=TimeSeriesSplit(2)).add("it", stage).add("top", "ridge", "it").fit(X, Y)
    assert len(PREDICTIONS["spy"]) > 2
    assert all(a.max() < b.min() for a, b in PREDICTIONS["spy"])


def test_a_column_of_groups_named_inside_a_search_governs_every_fold():
    frame = pd.DataFrame(X, columns=list("iabc")).assign(lab=np.arange(120) % 20)
    grouped = INNER.with_stages(INNER.stages).set_params(groups="lab")
    evaluate(GridSearchCV(grouped, {"b__alpha": [1]}), frame, Y, cv=2)
    assert all(not set(a % 20) & set(b % 20) for a, b in PREDICTIONS["spy"])


def test_forward_splits_of_unsorted_rows_are_obeyed_but_never_imitated():
    splits = [(119 - train, 119 - test) for train, test in TimeSeriesSplit(3).split(X)]
    model = Cascade(cv=splits).add("a", Spy()).add("b", "knn", "a")
    model.fit(X, Y)
    assert all(a.min() > b.max() for a, b in PREDICTIONS["spy"])
    with pytest.raises(PlanError, match="Sort the rows oldest first"):
        model.add("c", "ridge", "b").fit(X, Y)


def test_evaluate_inherits_time():
    result = evaluate(Cascade(cv=TimeSeriesSplit(2)).add("a", Spy()), X, Y)
    assert "forward in time" in result.table["split"].iloc[0]
    assert all(a.max() < b.min() for a, b in PREDICTIONS["spy"])


def test_weights_reach_a_pipeline_inside_a_search():
    search = GridSearchCV(make_pipeline(FunctionTransformer(), Spy()), {"spy__alpha": [1]})
    Cascade().add("it", search).fit(X, Y, sample_weight=X[:, 0] + 1)
    assert all((fit["weights"] == fit["rows"] + 1).all() for fit in FITS["spy"])

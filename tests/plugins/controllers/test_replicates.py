import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade
from cascadekit_plugins import CollapseReplicates

X = np.array([0, 0, 0, 1, 1, 2, 3, 3, 3, 3, 3.0])[:, None]
y = np.array([5, 5, 9, 1, 2, 7, 4, 4, 6, 6, 100.0])


class Keeper(MultiOutputMixin, RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_ = X, y, sample_weight
        return self

    def predict(self, X):
        return np.zeros((len(X), *self.y_.shape[1:]))


def kept(*data, **extras):
    return CollapseReplicates(Keeper()).fit(*data, **extras).learner_


def test_the_most_frequent_target_wins_and_ties_give_their_mean():
    assert kept(X, y).X_[:, 0].tolist() == [0, 1, 2, 3]
    assert kept(X, y).y_.tolist() == [5, 1.5, 7, 5]
    assert kept(X, np.column_stack([y, X[:, 0]])).y_.T.tolist() == [[5, 1.5, 7, 5], [0, 1, 2, 3]]


def test_weights_count_as_frequencies():
    keeper = kept(X, y, sample_weight=[1, 1, 4, 1, 3, 1, 1, 1, 1, 1, 1])
    assert (keeper.y_.tolist(), keeper.weights_.tolist()) == ([9, 2, 7, 5], [2, 2, 1, 1])


def test_groups_stay_apart():
    assert kept(X, y, groups=[0, 0, 1, *[2] * 8]).y_.tolist() == [5, 9, 1.5, 7, 5]


def test_text_and_missing_cells_can_be_equal():
    table = pd.DataFrame({"a": ["u", "u", "v", "v"], "b": [np.nan, np.nan, 1, 2]})
    assert kept(table, [1.0, 3, 5, 6]).y_.tolist() == [2, 5, 6]


def test_a_teachers_column_is_collapsed_with_the_target():
    model = Cascade().add("mrm", "mrm").add("last", CollapseReplicates(Keeper()), "mrm", "teacher")
    keeper = model.fit(X, y).stages_["last"].learner_
    assert keeper.X_[:, 1].tolist() == keeper.y_.tolist() == [5, 1.5, 7, 5]


def test_in_time_order_the_last_replicate_stands_for_all():
    model = Cascade(cv=TimeSeriesSplit(2)).add("last", CollapseReplicates(Keeper()))
    model.fit(np.array([[0], [1], [2], [0]]), [1.0, 2, 3, 9])
    assert model.stages_["last"].learner_.y_.tolist() == [2, 3, 5]


def test_classes_collapse_to_the_most_frequent():
    model = CollapseReplicates(DecisionTreeClassifier()).fit(X, list("bbacbaccaab"))
    assert model.rows_ == 4
    assert model.predict([[0], [1], [2], [3]]).tolist() == ["b", "b", "a", "a"]


@pytest.mark.parametrize("learner", [None, "naive_bayes"])
def test_scikit_learns_checks(learner):
    reason = "Repeated rows are collapsed into one, which is the purpose of this stage."
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    model = CollapseReplicates(learner)
    check_estimator(model, expected_failed_checks=dict.fromkeys(checks, reason))

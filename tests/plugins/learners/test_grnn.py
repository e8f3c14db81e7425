import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from cascadekit import Cascade, ParameterError
from cascadekit_plugins import GRNN

X, y = make_friedman1(150, 5, noise=1.0, random_state=0)


def test_predictions_are_the_kernel_weighted_mean():
    weights, targets = np.arange(150.0) % 4, np.c_[y, y**2]
    scaled = StandardScaler().fit(X, sample_weight=weights).transform
    kernel = rbf_kernel(scaled(X + 0.1), scaled(X), gamma=1 / (2 * 0.6**2)) * weights
    predicted = GRNN(0.6).fit(X, targets, weights).predict(X + 0.1)
    np.testing.assert_allclose(predicted, kernel @ targets / kernel.sum(axis=1, keepdims=True))


def test_the_error_of_each_bandwidth_is_that_of_a_refit():
    model = GRNN(cv=KFold(3)).fit(X, y)
    errors = [
        np.sqrt(np.mean((cross_val_predict(GRNN(width), X, y, cv=KFold(3)) - y) ** 2))
        for width in model.bandwidths_
    ]
    np.testing.assert_allclose(model.errors_, errors, rtol=1e-7)
    assert model.bandwidths_[0] > model.bandwidth_ == model.bandwidths_[np.argmin(errors)]


def test_far_from_all_rows_the_nearest_decides():
    assert GRNN(0.01).fit([[0.0], [1.0]], [3, 8]).predict([[-1e6], [1e6]]) == pytest.approx([3, 8])


def test_a_row_gets_the_same_bits_in_any_batch():
    model = GRNN().fit(X, y)
    assert list(model.predict(X)[::10]) == [model.predict([row])[0] for row in X[::10]]


def test_a_fold_of_one_row_predicts_its_target():
    model = Cascade().add("grnn", GRNN()).fit(X[:2], [10.0, 20.0])
    assert model.fitted_folds().held_out()[1].ravel() == pytest.approx([20, 10])


def test_limits():
    assert GRNN(max_rows=40).fit(X, y).n_rows_ == 40
    with pytest.raises(ParameterError, match="'bandwidth' of GRNN must be a number above 0"):
        GRNN(0).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    check_estimator(GRNN())

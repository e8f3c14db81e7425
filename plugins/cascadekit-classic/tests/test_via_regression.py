import numpy as np
import pytest
from cascadekit_classic import ClassificationViaRegression
from sklearn.datasets import load_iris
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from cascadekit import ParameterError, load, save

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("labels", [y, y == 1])
def test_it_equals_clipped_regressions_of_the_classes(labels):
    indicators = labels[:, None] == np.unique(labels)
    expected = LinearRegression().fit(X, indicators).predict(X).clip(1e-3, 1)
    model = ClassificationViaRegression(LinearRegression()).fit(X, labels)
    np.testing.assert_allclose(model.predict_proba(X), expected / expected.sum(1, keepdims=True))


def test_the_regressor_can_be_tuned_read_and_saved(tmp_path):
    model = ClassificationViaRegression(Ridge()).set_params(regressor__alpha=5).fit(X, y)
    assert [regressor.alpha for regressor in model.regressors_] == [5, 5, 5]
    assert not hasattr(model.regressor, "coef_")
    save(model, tmp_path / "model.cascade")
    assert (load(tmp_path / "model.cascade").predict_proba(X) == model.predict_proba(X)).all()


def test_model_trees_separate_the_class_that_a_line_masks():
    assert ClassificationViaRegression().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.93


@pytest.mark.parametrize("wrong", [LogisticRegression(), "ridge"])
def test_anything_but_a_regressor_is_refused(wrong):
    with pytest.raises(ParameterError, match=r"'regressor' .* must be a regressor: got"):
        ClassificationViaRegression(wrong).fit(X, y)

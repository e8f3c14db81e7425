"""scikit-learn's linear maps that skl2onnx lacks or gets wrong."""

from typing import Any

from cascadekit_onnx.graph import Tensor


def ica(estimator: Any, X: Tensor) -> Tensor:
    centred = X - estimator.mean_ if estimator.whiten else X
    return centred @ estimator.components_.T


def lda(estimator: Any, X: Tensor) -> Tensor:
    scores = X @ estimator.coef_.T + estimator.intercept_
    if len(estimator.classes_) == 2:
        # The one score is the log-odds of the second class.
        scores = scores * [0.0, 1.0]
    return scores.softmax()

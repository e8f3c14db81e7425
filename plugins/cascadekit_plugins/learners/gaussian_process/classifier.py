"""Classification by a Gaussian process on the labels."""

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    Index,
    Saved,
    Training,
    component,
    number,
    param,
)
from cascadekit_plugins.learners.calibration import sharpness, softmax
from cascadekit_plugins.learners.gaussian_process.regressor import Process, ProcessLearner

_CALIBRATION_ROWS = 1000
_UNCALIBRATED_SHARPNESS = 4.0


@component
class GaussianProcessClassifier(ProcessLearner, Classifier):
    """Regresses the classes' 0/1 columns, and calibrates the result on held-out rows.

    It takes the parameters of `GaussianProcess`, by keyword. Its `spread` is smaller, since labels
    say less than quantities about each column.

    Attributes:
        sharpness_: The factor on the regression's output, before the softmax.
    """

    spread: float = param(0.3, number(0))

    saved_fields = Saved(
        process_=Saved.part(Process, "features"),
        sharpness_=Saved.number(),
        binary_=Saved.flag(),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        self.binary_ = y.shape[1] == 2
        labels = y[:, 1:] if self.binary_ else y  # The other column would count each row twice.
        weights = np.ones(len(X)) if rows.weights is None else rows.weights
        self.process_ = self.tuned(X, labels, weights, rows.seed)

        def held_out_scores(train: Index, test: Index) -> Array:
            self.condition(self.process_, X[train], labels[train], weights[train], rows.seed)
            return self._scores(X[test])

        tested, scores = rows.cross_predict(held_out_scores, _CALIBRATION_ROWS)
        self.sharpness_ = _UNCALIBRATED_SHARPNESS
        if len(tested):
            self.sharpness_ = sharpness(scores, y[tested], weights[tested], 0.1, 30)
        self.condition(self.process_, X, labels, weights, rows.seed)

    def _scores(self, X: Array) -> Array:
        scores = self.process_.predict(X)
        return np.hstack([1 - scores, scores]) if self.binary_ else scores

    def infer(self, X: Array) -> Array:
        return softmax(self.sharpness_ * self._scores(X))

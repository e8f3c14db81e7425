"""Linear discriminant analysis for many classes or many columns, where rows are few for each."""

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    Saved,
    Training,
    component,
    number,
    param,
)
from cascadekit_plugins.learners.calibration import sharpness, softmax
from cascadekit_plugins.learners.ridge import principal_axes

_CALIBRATION_ROWS = 500
_UNSEEN_SHARE = 1e-5
_SHRINKAGES = (0.001, 0.01, 0.1, 0.5)


@component
class ShrunkDiscriminant(Classifier):
    """Linear discriminant analysis with a shrunk covariance, calibrated on held-out rows.

    Args:
        shrinkage: How far the covariance is drawn towards a multiple of the identity. By default
            it is chosen on held-out rows.

    Attributes:
        slopes_: A row per class, for the standardised columns.
        offset_: Each class's score at 0.
    """

    shrinkage: float | None = param(None, number(0, 1, above=True))

    standardize = True
    uses_names = False

    saved_fields = Saved(
        slopes_=Saved.array("outputs", "features"),
        offset_=Saved.array("outputs"),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        weights = np.ones(len(X)) if rows.weights is None else rows.weights
        options = _SHRINKAGES if self.shrinkage is None else (self.shrinkage,)
        scores = []
        tested = np.arange(0)
        for train, test in rows.splits():
            if len(tested) < _CALIBRATION_ROWS and weights[train].any() and weights[test].any():
                classes = _Classes(X[train], y[train], weights[train])
                lines = (classes.lines(shrinkage) for shrinkage in options)
                scores.append([X[test] @ slopes.T + offset for slopes, offset in lines])
                tested = np.r_[tested, test]
        shrinkage = options[len(options) // 2]
        factor = 1.0
        if scores:
            held_out = np.concatenate(scores, axis=1)
            tried = [_calibrated(own, y[tested], weights[tested]) for own in held_out]
            best = tried.index(min(tried))
            shrinkage = options[best]
            _, factor = tried[best]
        slopes, offset = _Classes(X, y, weights).lines(shrinkage)
        self.slopes_ = factor * slopes
        self.offset_ = factor * offset

    def infer(self, X: Array) -> Array:
        return softmax(np.vecdot(X[:, None], self.slopes_) + self.offset_)


class _Classes:
    """The classes' means, and the principal axes of the rows around them."""

    def __init__(self, X: Array, y: Array, weights: Array) -> None:
        shares = weights / weights.sum()
        self.centre = shares @ X
        X = X - self.centre
        masses = shares @ y
        self.means = (y * shares[:, None]).T @ X / np.where(masses > 0, masses, 1)[:, None]
        self.log_prior = np.log(masses + _UNSEEN_SHARE)
        self.variances, self.axes = principal_axes((X - y @ self.means) * np.sqrt(shares)[:, None])

    def lines(self, shrinkage: float) -> tuple[Array, Array]:
        """Return each class's slopes and offset."""
        mean_variance = self.variances.sum() / max(len(self.centre), 1)
        floor = shrinkage * max(mean_variance, 1e-3)
        # The inverse covariance is 1 / floor in all directions, corrected along the axes.
        along_axes = 1 / ((1 - shrinkage) * self.variances + floor) - 1 / floor
        slopes = self.means / floor + (self.means @ self.axes * along_axes) @ self.axes.T
        offset = self.log_prior - (slopes * (self.centre + self.means / 2)).sum(axis=1)
        return slopes, offset


def _calibrated(scores: Array, y: Array, weights: Array) -> tuple[float, float]:
    """Return the least log loss that a factor on the scores gives, and that factor."""
    factor = sharpness(scores, y, weights, 1e-4, 3)
    given = (softmax(factor * scores) * y).sum(axis=1)
    return float(-weights @ np.log(given + 1e-6)), factor

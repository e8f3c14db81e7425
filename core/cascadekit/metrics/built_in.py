"""The built-in scores. With several targets, each gives the mean of the targets' scores."""

import numpy as np

from cascadekit.arrays import Array


def _mean(values: Array, weights: Array | None) -> Array:
    return values.mean(axis=0) if weights is None else weights @ values / weights.sum()


def rmse(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """Root mean squared error."""
    return np.sqrt(_mean((y - predicted) ** 2, sample_weight)).mean()


def mae(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """Mean absolute error."""
    return _mean(np.abs(y - predicted), sample_weight).mean()


def r2(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The share of variance explained. Undefined for a constant target."""
    variance = _mean((y - _mean(y, sample_weight)) ** 2, sample_weight)
    if not (np.ptp(y, axis=0).all() and variance.all()):
        return np.nan
    return 1 - (_mean((y - predicted) ** 2, sample_weight) / variance).mean()


def pme(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The mean of |error / target| in percent. Undefined if any target is zero."""
    if not y.all():
        return np.nan
    return 100 * _mean(np.abs(1 - predicted / y), sample_weight).mean()


def pinball(
    y: Array, predicted: Array, sample_weight: Array | None = None, *, quantile: float
) -> float:
    """The loss that is least for the true quantile of this level."""
    error = y - predicted
    return _mean(np.maximum(quantile * error, (quantile - 1) * error), sample_weight).mean()


def log_loss(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The mean of -log(the probability given to the true class)."""
    given = np.clip((y * predicted).sum(axis=1), np.finfo(float).eps, 1)
    return -float(_mean(np.log(given), sample_weight))


def accuracy(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The share of rows whose most probable class is the true one."""
    return float(_mean(y.argmax(axis=1) == predicted.argmax(axis=1), sample_weight))


def brier(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The squared error of the probabilities: of one of two classes, or summed over more."""
    total = _mean((y - predicted) ** 2, sample_weight).sum()
    return total / 2 if y.shape[1] == 2 else total

"""The built-in metrics. With several targets, each gives the mean of the targets' scores."""

from functools import partial

import numpy as np

from cascadekit import Array, Metric


def _mean(values: Array, weights: Array | None) -> Array:
    return values.mean(axis=0) if weights is None else weights @ values / weights.sum()


@partial(Metric, task="regression")
def rmse(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """Root mean squared error."""
    return np.sqrt(_mean((y - predicted) ** 2, sample_weight)).mean()


@partial(Metric, task="regression")
def mae(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """Mean absolute error."""
    return _mean(np.abs(y - predicted), sample_weight).mean()


@partial(Metric, task="regression", greater_is_better=True)
def r2(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The share of variance explained. Undefined for a constant target."""
    variance = _mean((y - _mean(y, sample_weight)) ** 2, sample_weight)
    if not (np.ptp(y, axis=0).all() and variance.all()):
        return np.nan
    return 1 - (_mean((y - predicted) ** 2, sample_weight) / variance).mean()


@partial(Metric, task="regression")
def pme(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The mean of |error / target| in percent. Undefined if any target is zero."""
    return 100 * _mean(np.abs(1 - predicted / y), sample_weight).mean() if y.all() else np.nan


@partial(Metric, task="classification")
def log_loss(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The mean of -log(the probability given to the true class)."""
    given = np.clip((y * predicted).sum(axis=1), np.finfo(float).eps, 1)
    return -float(_mean(np.log(given), sample_weight))


@partial(Metric, task="classification", greater_is_better=True, needs_probabilities=False)
def accuracy(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The share of rows whose most probable class is the true one."""
    return float(_mean(y.argmax(axis=1) == predicted.argmax(axis=1), sample_weight))


@partial(Metric, task="classification")
def brier(y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """The squared error of the probabilities, summed over the classes."""
    return _mean((y - predicted) ** 2, sample_weight).sum()

"""Blends classifiers by a weighted sum of their log-probabilities.

`logs` has the shape (parents, rows, classes), and `shares` holds a weight per parent.
"""

import numpy as np
from scipy.optimize import minimize

from cascadekit import Array, Metric
from cascadekit_plugins.learners.calibration import softmax
from cascadekit_plugins.selectors.cautious.averaging import LEAST_SHARE

_LARGEST_SHARE = 10
# A shift of the classes must lower the metric's loss by this share, or it is taken for luck.
_LEAST_GAIN = 0.01


def pool(logs: Array, shares: Array, shifts: Array) -> Array:
    """Return the blended probabilities."""
    return softmax((shares[:, None, None] * logs).sum(axis=0) + shifts)


def fit(logs: Array, y: Array, weights: Array, caution: float) -> Array:
    """Return the shares with the least penalised log loss. Their sum is free."""
    flat = logs.reshape(len(logs), -1)
    total = weights.sum()

    def loss_and_slope(shares: Array) -> tuple[float, Array]:
        pooled = softmax((shares @ flat).reshape(y.shape))
        loss = -weights @ np.log((pooled * y).sum(axis=1) + 1e-300) + caution / 2 * shares @ shares
        slope = flat @ ((pooled - y) * weights[:, None]).ravel() + caution * shares
        return loss / total, slope / total

    start = np.full(len(logs), 1 / len(logs))
    bounds = [(0, _LARGEST_SHARE)] * len(logs)
    shares = minimize(loss_and_slope, start, jac=True, bounds=bounds).x
    if not shares.any():  # No parent knows anything, and one must still be named.
        likelihoods = flat @ (y * weights[:, None]).ravel()
        shares[likelihoods.argmax()] = 1e-9
    return np.where(shares > LEAST_SHARE * shares.sum(), shares, 0.0)


def shifts_for(metric: Metric, scores: Array, y: Array, weights: Array) -> Array:
    """Return the shift of each class's score that serves a metric of labels best.

    Only one number is chosen: the power of each class's frequency that its probability is divided
    by. A power of 0 suits accuracy, and 1 balanced accuracy.
    """
    log_rarity = -np.log(weights @ y + 1)
    log_rarity -= log_rarity.min()
    log_rarity[weights @ y == 0] = 0.0
    powers = np.linspace(0, 1.25, 11)
    losses = np.array(
        [metric.loss(metric(y, softmax(scores + power * log_rarity), weights)) for power in powers]
    )
    gains = losses.min() < losses[0] - _LEAST_GAIN * abs(losses[0]) or np.isinf(losses[0])
    best = losses.argmin() if gains else 0
    return powers[best] * log_rarity

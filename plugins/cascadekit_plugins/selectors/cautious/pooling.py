"""Blends classifiers by a weighted sum of their log-probabilities.

`logs` has the shape (parents, rows, classes), and `shares` holds a weight per parent.
"""

import numpy as np
from scipy.optimize import minimize

from cascadekit import Array
from cascadekit_plugins.learners.calibration import softmax
from cascadekit_plugins.selectors.cautious.averaging import LEAST_SHARE

_LARGEST_SHARE = 10
# Without it, classes that the held-out rows part cleanly would be predicted with certainty.
_CAUTION_OF_THE_SUM = 1.0


def pool(logs: Array, shares: Array, shifts: Array) -> Array:
    """Return the blended probabilities."""
    return softmax((shares[:, None, None] * logs).sum(axis=0) + shifts)


def fit(logs: Array, y: Array, weights: Array, caution: float) -> Array:
    """Return the shares with the least penalised log loss.

    `caution` draws them towards each other. Their sum, which calibrates, is nearly free.
    """
    flat = logs.reshape(len(logs), -1)
    total = weights.sum()

    def loss_and_slope(shares: Array) -> tuple[float, Array]:
        pooled = softmax((shares @ flat).reshape(y.shape))
        pull = caution * (shares - shares.mean()) + _CAUTION_OF_THE_SUM * shares
        loss = -weights @ np.log((pooled * y).sum(axis=1) + 1e-300) + pull @ shares / 2
        slope = flat @ ((pooled - y) * weights[:, None]).ravel() + pull
        return loss / total, slope / total

    start = np.full(len(logs), 1 / len(logs))
    bounds = [(0, _LARGEST_SHARE)] * len(logs)
    shares = minimize(loss_and_slope, start, jac=True, bounds=bounds).x
    if not shares.any():  # No parent knows anything, and one must still be named.
        likelihoods = flat @ (y * weights[:, None]).ravel()
        shares[likelihoods.argmax()] = 1e-9
    return np.where(shares > LEAST_SHARE * shares.sum(), shares, 0.0)

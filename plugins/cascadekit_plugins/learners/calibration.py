"""Turns scores into probabilities by the one factor that suits held-out rows best."""

import numpy as np
from scipy.optimize import minimize_scalar

from cascadekit import Array


def softmax(scores: Array) -> Array:
    """Return the shares of exp(scores) in each row."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True, initial=-np.inf))
    return odds / odds.sum(axis=1, keepdims=True)


def sharpness(scores: Array, y: Array, weights: Array | None, low: float, high: float) -> float:
    """Return the factor on `scores`, from `low` to `high`, with the least log loss.

    As in Platt's method the labels are blurred a little, so that a few rows without a mistake
    do not lead to certainty.
    """
    blur = 0.5 / (len(y) + 1)
    wanted = (1 - blur) * y + blur / y.shape[1]
    scores = scores - scores.max(axis=1, keepdims=True)
    agreement = (wanted * scores).sum(axis=1)

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        losses = np.log(np.exp(factor * scores).sum(axis=1)) - factor * agreement
        return float(np.average(losses, weights=weights))

    found = minimize_scalar(loss, bounds=np.log([low, high]), options={"xatol": 1e-3})
    return float(np.exp(found.x))

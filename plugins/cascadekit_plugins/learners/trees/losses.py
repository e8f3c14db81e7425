"""The losses of boosting.

Targets and scores have a row per output. A gradient here is the negative one: it points towards
the target.
"""

from typing import NamedTuple

import numpy as np

from cascadekit import Array

_HUBER_SHARE = 0.9
_LONGEST_LOG_STEP = 4.0
_LARGEST_LOG = 30.0


class LeafSums(NamedTuple):
    """The sums of a tree's rows, by output and leaf."""

    gradients: Array
    hessians: Array


class Loss:
    """The squared error, and the base of the other losses.

    Attributes:
        longest_step: The limit of a leaf's step.
        leaf_factor: How many times as many rows a leaf needs as it does for a mean.
    """

    longest_step = np.inf
    leaf_factor = 1.0

    def start(self, y: Array, weights: Array) -> Array:
        """Return the best constant score for each output."""
        return y @ weights / weights.sum()

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        """Return new arrays of the gradients and the hessians."""
        return y - scores, np.ones(y.shape, dtype=np.float32)

    def errors(self, y: Array, scores: Array) -> Array:
        """Return the losses, by which boosting is stopped."""
        return (y - scores) ** 2

    def predictions(self, scores: Array) -> Array:
        """Turn scores into predictions."""
        return scores

    def correction(self, y: Array, scores: Array, weights: Array) -> Array:
        """Return what to add to each output's scores, judged by held-out rows."""
        return np.zeros(len(y))

    def steps(
        self, leaves: Array, sums: LeafSums, l2: float, y: Array, scores: Array, weights: Array
    ) -> Array:
        """Return each leaf's step, given the `sums` of its gradients and hessians."""
        steps = sums.gradients / (sums.hessians + l2)
        if self.longest_step < np.inf:
            return np.minimum(np.maximum(steps, -self.longest_step), self.longest_step)
        return steps


class Quantile(Loss):
    """The pinball loss. Splits follow the signs of the residuals, and leaves their quantile."""

    def __init__(self, level: float) -> None:
        self.level = level
        self.leaf_factor = 0.5 / min(level, 1 - level)

    def start(self, y: Array, weights: Array) -> Array:
        one_leaf = np.zeros(len(weights), dtype=np.int16)
        return _leaf_quantiles(y, weights, one_leaf, 1, self.level)[:, 0]

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        # An exact fit gets a gradient of 0, or a target of mostly zeros would never be learned.
        signs = np.sign(y - scores)
        gradients = 0.5 * signs + (self.level - 0.5) * np.abs(signs)
        return gradients, np.ones(y.shape, dtype=np.float32)

    def errors(self, y: Array, scores: Array) -> Array:
        return (y - scores) * (self.level - (y < scores))

    def correction(self, y: Array, scores: Array, weights: Array) -> Array:
        # Fitting the training rows draws a quantile towards the median. Push it back out.
        outwards = np.sign(self.level - 0.5)
        return outwards * np.maximum(outwards * self.start(y - scores, weights), 0)

    def steps(
        self, leaves: Array, sums: LeafSums, l2: float, y: Array, scores: Array, weights: Array
    ) -> Array:
        count = sums.hessians.shape[1]
        quantiles = _leaf_quantiles(y - scores, weights, leaves, count, self.level)
        return quantiles * sums.hessians / (sums.hessians + l2)


class Huber(Loss):
    """Squared for the smaller nine tenths of the residuals, and absolute for the rest."""

    def start(self, y: Array, weights: Array) -> Array:
        return Quantile(0.5).start(y, weights)

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        residuals = y - scores
        sizes = np.abs(residuals)
        place = int(_HUBER_SHARE * sizes.shape[1])
        limit = np.partition(sizes, place)[:, [place]]
        limit = np.where(limit > 0, limit, sizes.mean(axis=1, keepdims=True) + 1e-30)
        hessians = limit / np.maximum(sizes, limit)
        return residuals * hessians, hessians

    def errors(self, y: Array, scores: Array) -> Array:
        return np.abs(y - scores)  # The limit shrinks as trees are added, so it cannot judge them.


class Poisson(Loss):
    """The Poisson deviance. A score is the logarithm of the mean."""

    longest_step = _LONGEST_LOG_STEP

    def start(self, y: Array, weights: Array) -> Array:
        return np.log(np.maximum(super().start(y, weights), np.exp(-_LARGEST_LOG)))

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        means = self.predictions(scores)
        return y - means, means

    def errors(self, y: Array, scores: Array) -> Array:
        return self.predictions(scores) - y * scores

    def predictions(self, scores: Array) -> Array:
        return np.exp(np.minimum(scores, _LARGEST_LOG))


class BinaryLogLoss(Loss):
    """The log loss of two classes, with one score: the log-odds of the second."""

    longest_step = _LONGEST_LOG_STEP

    def start(self, y: Array, weights: Array) -> Array:
        return np.log((y @ weights + 0.5) / ((1 - y) @ weights + 0.5))

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        chances = 0.5 + 0.5 * np.tanh(0.5 * scores)
        return y - chances, chances * (1 - chances)

    def errors(self, y: Array, scores: Array) -> Array:
        return np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))) - y * scores

    def predictions(self, scores: Array) -> Array:
        half = 0.5 * np.tanh(0.5 * scores)
        return np.vstack([0.5 - half, 0.5 + half])


class MulticlassLogLoss(Loss):
    """The log loss of any number of classes, with a score for each."""

    longest_step = _LONGEST_LOG_STEP

    def start(self, y: Array, weights: Array) -> Array:
        return np.log(y @ weights + 0.5)

    def derivatives(self, y: Array, scores: Array) -> tuple[Array, Array]:
        chances = self.predictions(scores)
        return y - chances, chances * (1 - chances)

    def errors(self, y: Array, scores: Array) -> Array:
        return -y * np.log(self.predictions(scores) + 1e-15)

    def predictions(self, scores: Array) -> Array:
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)


def _leaf_quantiles(
    residuals: Array, weights: Array, leaves: Array, count: int, level: float
) -> Array:
    """Return the weighted quantile of each output's residuals in each of `count` leaves."""
    masses = np.bincount(leaves, weights, minlength=count)
    # With the rows sorted by leaf and then by value, one running weight serves all leaves.
    wanted = masses.cumsum() - (1 - level) * masses
    quantiles = np.empty((len(residuals), count))
    for output, values in enumerate(residuals):
        order = values.argsort()
        order = order[leaves[order].argsort(kind="stable")]
        places = weights[order].cumsum(dtype=np.float64).searchsorted(wanted)
        quantiles[output] = values[order[np.minimum(places, len(order) - 1)]]
    return quantiles

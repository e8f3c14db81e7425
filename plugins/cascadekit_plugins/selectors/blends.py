"""Selectors that learn a weight for each parent. The weights are at least 0 and sum to 1."""

from collections.abc import Callable

import numpy as np

from cascadekit import Array, Selector, Training, component, integer, param
from cascadekit_plugins.selectors.simplex import ShareSolver


class NonNegative(Selector):
    """The weighted mean of the parents with the least held-out error."""

    def weigh(self, losses: Array, rows: Training) -> Array:
        outputs, loss = _blending(self, rows)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        solver = ShareSolver(caution=np.zeros(len(outputs)))
        shares = solver.least_squares(outputs, rows.y, weights)
        is_exact = self.metric_for(rows).objective == "squared_error" and rows.y.shape[1] == 1
        if is_exact or not np.isfinite(losses.min()):
            return shares
        return solver.least_loss(outputs, loss, shares)


@component
class Greedy(Selector):
    """Greedy ensemble selection: adds the parent that helps most, with replacement.

    Attributes:
        rounds: How many additions are tried. The best ensemble along the way is kept.
    """

    rounds: int = param(25, integer(1))

    def weigh(self, losses: Array, rows: Training) -> Array:
        outputs, loss = _blending(self, rows)
        counts = np.zeros(len(outputs))
        total = np.zeros(rows.y.shape)
        path = []
        for size in range(1, self.rounds + 1):
            trials = [loss((total + output) / size) for output in outputs]
            added = int(np.argmin(trials))
            counts[added] += 1
            total += outputs[added]
            path.append((trials[added], counts / size))
        _, shares = min(path, key=lambda step: step[0])
        return shares


def _blending(selector: Selector, rows: Training) -> tuple[Array, Callable[[Array], float]]:
    """Return the parents' outputs along a first axis, and the loss of a blend of them."""
    metric = selector.metric_for(rows)
    outputs = np.array([rows.parent(name) for name in rows.parents])
    return outputs, lambda blend: metric.loss(metric(rows.y, blend, rows.weights))

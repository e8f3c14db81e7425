"""A weighted average of regressors that one far-out row neither decides nor wrecks.

`outputs` has the shape (parents, rows, targets), `shares` holds a weight per parent, and
`caution` the strength of the penalty on each.
"""

import numpy as np

from cascadekit import Array, Metric
from cascadekit_plugins.selectors.simplex import ShareSolver

LEAST_SHARE = 0.015
# A parent may lie this many times as far from the others as all but the furthest rows show.
_REACH = 2.0
_USUAL_ROWS = 0.99
# No row counts for more than this many times the error that all but the worst rows stay under.
_ERROR_CAP = 2.0
_ENOUGH_ROWS = 50


def average(outputs: Array, shares: Array, reach: Array) -> Array:
    """Return the weighted sum of the parents, each kept within `reach` of their median."""
    if len(shares) > 1 and (np.ptp(outputs, axis=0) > reach).any():
        outputs = _pulled_back(outputs, _weighted_median(outputs, shares), reach)
    return (shares[:, None, None] * outputs).sum(axis=0)


def shifts_for(metric: Metric, outputs: Array, y: Array, weights: Array) -> Array:
    """Return, for each parent and target, the shift to the quantile that the metric asks for."""
    level = 0.5 if metric.objective == "absolute_error" else metric.quantile
    if level is None:
        return np.zeros((len(outputs), y.shape[1]))
    return np.array([_quantile(y - output, level, weights) for output in outputs])


def fit(
    outputs: Array, y: Array, weights: Array, metric: Metric, caution: Array
) -> tuple[Array, Array]:
    """Return the parents' shares, which sum to 1, and the reach for each target."""
    solver = ShareSolver(caution, LEAST_SHARE, tolerance=1e-4, most_steps=25)
    shares = solver.least_squares(outputs, y, weights)
    centre = _weighted_median(outputs, shares)
    if metric.objective == "squared_error":
        # One parent that alone follows a far-out row would be the centre, so ask the majority too.
        errors = np.maximum(np.abs(y - centre), np.abs(y - np.median(outputs, axis=0)))
        capped = weights * _row_influence(errors, weights)
        shares = solver.least_squares(outputs, y, capped)
    else:
        shares = solver.least_loss(
            outputs, lambda blend: metric.loss(metric(y, blend, weights)), shares
        )
    return shares, _reach(outputs[shares > 0], shares[shares > 0], weights)


def _reach(outputs: Array, shares: Array, weights: Array) -> Array:
    """Return, for each target, how far a parent may lie from the parents' weighted median."""
    apart = np.abs(outputs - _weighted_median(outputs, shares)).max(axis=0)
    # A few rows do not show how far apart the parents can be, so they get more room.
    room = _REACH * max(_ENOUGH_ROWS / len(apart), 1)
    reach = room * _quantile(apart, _USUAL_ROWS, weights)
    return np.where(reach > 0, reach, np.inf)


def _quantile(values: Array, level: float, weights: Array) -> Array:
    return np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf")


def _weighted_median(outputs: Array, shares: Array) -> Array:
    order = outputs.argsort(axis=0)
    middle = (shares[order].cumsum(axis=0) >= shares.sum() / 2).argmax(axis=0)
    return np.take_along_axis(outputs, np.take_along_axis(order, middle[None], 0), 0)[0]


def _pulled_back(outputs: Array, centre: Array, reach: Array) -> Array:
    return outputs.clip(centre - reach, centre + reach)


def _row_influence(errors: Array, weights: Array) -> Array:
    """Return a factor on each row's weight, under 1 where the parents together err far more."""
    level = min(_USUAL_ROWS, 1 - 1.5 / max(len(errors), 3))
    cap = _ERROR_CAP * _quantile(errors, level, weights)
    excess = np.divide(errors, cap, out=np.zeros_like(errors), where=cap > 0).max(axis=1)
    return 1 / np.maximum(excess, 1) ** 2

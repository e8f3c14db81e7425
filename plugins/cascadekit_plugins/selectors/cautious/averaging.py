"""A weighted average of regressors that one far-out row neither decides nor wrecks.

`outputs` has the shape (parents, rows, targets), `shares` holds a weight per parent, and
`caution` the strength of the penalty on each.
"""

import numpy as np
from scipy.optimize import minimize, nnls

from cascadekit import Array, Metric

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
    shares = _least_squares(outputs, y, weights, caution)
    centre = _weighted_median(outputs, shares)
    if metric.objective == "squared_error":
        capped = weights * _row_influence(np.abs(y - centre), weights)
        shares = _least_squares(outputs, y, capped, caution)
    else:
        shares = _least_loss(outputs, y, weights, metric, caution, shares)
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


def _least_squares(outputs: Array, y: Array, weights: Array, caution: Array) -> Array:
    errors = ((outputs - y) * np.sqrt(weights)[:, None]).reshape(len(outputs), -1).T
    sizes = np.sqrt((errors**2).mean(axis=0))
    if not sizes.all():
        return np.eye(len(sizes))[sizes.argmin()]
    # The ridge penalty: for each parent, `caution` imagined rows on which it alone errs.
    penalty = np.diag(np.sqrt(caution * y.shape[1]))
    # A blend's error is the blend of the errors. Asking softly for a sum of 1 only shrinks the
    # constrained optimum, so rescaling recovers it exactly.
    system = np.vstack([errors / sizes.min(), penalty, np.ones(len(sizes))])
    wanted = np.r_[np.zeros(len(system) - 1), 1.0]
    return _without_traces(nnls(system, wanted)[0])


def _least_loss(
    outputs: Array, y: Array, weights: Array, metric: Metric, caution: Array, start: Array
) -> Array:
    """Minimise any metric, with a penalty of about the size that least squares has."""

    def loss(shares: Array) -> float:
        return metric.loss(metric(y, np.tensordot(shares, outputs, 1), weights))

    alone = np.eye(len(start))
    losses = np.array([loss(shares) for shares in alone])
    if len(start) == 1 or not np.isfinite(losses.min()):
        return alone[losses.argmin()]
    size = abs(losses.min()) or 1.0
    strength = caution / (2 * len(y))

    def penalised(shares: Array) -> float:
        return min(loss(shares) / size, 1e9) + float(strength @ shares**2)

    found = minimize(
        penalised,
        0.9 * start + 0.1 / len(start),
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        options={"maxiter": 25, "ftol": 1e-4},
    ).x
    return min([alone[losses.argmin()], start, _without_traces(found)], key=penalised)


def _without_traces(shares: Array) -> Array:
    """Rescale to a sum of 1, without the small shares that would keep a useless parent running."""
    shares = shares / shares.sum()
    shares = np.where(shares >= min(LEAST_SHARE, shares.max()), shares, 0.0)
    return shares / shares.sum()

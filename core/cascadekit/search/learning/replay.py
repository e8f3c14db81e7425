"""Finds from stored predictions what a blend of any candidates would have scored, with no fit."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import nnls
from scipy.special import log_softmax, softmax

from cascadekit.arrays import Array
from cascadekit.search.learning.recording import Record

WORST_REGRET = 2.0
# Where all candidates are within this share of the best, their differences are mostly noise.
_LEAST_SPREAD = 0.02
_CAUTION = 30.0
_NEWTON_STEPS = 6
_TINY = 1e-12


class Replay:
    """Weighs candidates on a draw's held-out rows, and scores their blend on its test rows.

    Quantities are averaged, and classes pooled by their log-probabilities. The held-out loss is
    kept as a quadratic in the weights, so that weighing one more blend takes no pass over the rows.

    Args:
        record: The stored predictions.
        caution: The penalty on uneven weights, in rows.
    """

    def __init__(self, record: Record, caution: float = _CAUTION) -> None:
        self.record = record
        self.positions = {name: i for i, name in enumerate(record.cells)}
        self.regress = record.problem.task == "regression"
        self.caution = caution
        self.held_out = np.array([cell.held_out for cell in record.cells.values()])
        self.test = np.array([cell.test for cell in record.cells.values()])
        self._constant = np.nanmean(record.problem.y, axis=0)
        if self.regress:
            self._expand_squared_error()
        else:
            floor = 1 / (len(record.held_out_y) + 1000)
            self.held_out = np.log(self.held_out.clip(0) + floor)
            self.test = np.log(self.test.clip(0) + floor)
            self._constant = np.log(self._constant + floor)
            self._expand_log_loss()
        self._losses: dict[tuple[int, ...], float] = {}
        alone = np.log([self.loss([name]) for name in record.cells])
        self._best = alone.min()
        self._spread = max(np.median(alone) - self._best, _LEAST_SPREAD)

    def loss(self, names: Iterable[str]) -> float:
        """Return the test RMSE or log loss of the blend of those that have a cell.

        With none, it is that of a constant, so that no candidate gains by merely being first.
        """
        members = self._members(names)
        if members not in self._losses:
            mean = self._row_losses(members, self.test, self.record.test_y).mean()
            self._losses[members] = float(np.sqrt(mean) if self.regress else mean) + _TINY
        return self._losses[members]

    def held_out_losses(self, names: Iterable[str]) -> Array:
        """Return the blend's squared error or log loss on each row that chose its weights."""
        return self._row_losses(self._members(names), self.held_out, self.record.held_out_y)

    def regret(self, names: Iterable[str]) -> float:
        """Return 0 for the loss of the best single candidate, and 1 for that of the median one.

        On this scale a noisy table counts as much as one where candidates differ tenfold.
        """
        return min((np.log(self.loss(names)) - self._best) / self._spread, WORST_REGRET)

    def _members(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted(self.positions[name] for name in names if name in self.positions))

    def _row_losses(self, members: tuple[int, ...], outputs: Array, y: Array) -> Array:
        if members:
            blend = np.tensordot(self._weights(list(members)), outputs[list(members)], 1)
        else:
            blend = np.broadcast_to(self._constant, y.shape)
        losses = (blend - y) ** 2 if self.regress else -log_softmax(blend, axis=1) * y
        return np.nansum(losses, axis=1)  # One of several targets may have gaps.

    def _weights(self, members: list[int]) -> Array:
        curvature = self._curvature[np.ix_(members, members)]
        if self.regress:
            penalty = np.diag(self.caution / len(self.record.held_out_y) * curvature.diagonal())
        else:
            identity = np.eye(len(members))
            penalty = self.caution * (identity - 1 / len(members)) + identity
        weights = _minimum(curvature + penalty, self._slope[members])
        return weights / weights.sum() if self.regress else weights

    def _expand_squared_error(self) -> None:
        """Find the quadratic whose minimum, scaled to a sum of 1, has the least squared error."""
        y = self.record.held_out_y
        errors = np.nan_to_num(self.held_out - y).reshape(len(self.held_out), -1)
        errors /= np.nanmax(np.abs(y)) or 1.0
        # The last term keeps a candidate without any error from making the matrix singular.
        self._curvature = errors @ errors.T + _TINY**2 * np.eye(len(errors))
        self._slope = np.ones(len(errors))

    def _expand_log_loss(self) -> None:
        """Find the quadratic that matches the log loss around the best blend of all."""
        logs = self.held_out
        count = len(logs)
        weights = np.full(count, 1 / count)
        for _ in range(_NEWTON_STEPS):
            pooled = softmax(np.tensordot(weights, logs, 1), axis=1)
            centred = logs - (logs * pooled).sum(axis=2, keepdims=True)
            scaled = (centred * np.sqrt(pooled)).reshape(count, -1)
            self._curvature = scaled @ scaled.T
            descent = centred.reshape(count, -1) @ self.record.held_out_y.ravel()
            self._slope = self._curvature @ weights + descent
            weights = self._weights(list(range(count)))


def _minimum(curvature: Array, slope: Array) -> Array:
    """Return the non-negative `w` with the least `w @ curvature @ w / 2 - slope @ w`."""
    # Candidates that all err hugely on one row leave the matrix singular but for rounding.
    factor = np.linalg.cholesky(curvature + 1e-10 * np.diag(curvature.diagonal()))
    return nnls(factor.T, np.linalg.solve(factor, slope))[0]

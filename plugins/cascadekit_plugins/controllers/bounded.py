"""Keeps a regressor within the targets that it has seen."""

import numpy as np
from attrs import asdict, evolve

from cascadekit import (
    Array,
    Law,
    Query,
    Saved,
    SavedState,
    State,
    Table,
    Training,
    clip_strays,
    component,
    far_rows,
    number,
    one_of,
    param,
)
from cascadekit_plugins.controllers.wrapper import Wrapper

# With `positive`, the least prediction as a share of the mean target.
_LEAST_SHARE_OF_MEAN = 0.01
# With `log`: the quantiles that are made symmetric, and how far below the first of them the
# logarithm's origin may lie, in units of their span.
_QUANTILES = (0.05, 0.5, 0.95)
_NEAREST_ORIGIN, _FURTHEST_ORIGIN = 0.003, 10.0


@component
class Bounded(Wrapper):
    """Clips a regressor's predictions to the range of its training targets.

    On a log scale a modest extrapolation becomes a huge one, and held-out rows seldom lie far
    enough out to show it.

    Args:
        stage: The regressor. By default `MRM()`.
        margin: How far a prediction may leave the range, as a share of it.
        log: Whether the regressor learns a shifted logarithm, which makes a long upper tail
            symmetric. Unlike `target="log"`, this takes any target, does not depend on its offset,
            and scales the predictions so that their mean is the target's.
        positive: Whether predictions stay above 0, as a Poisson or gamma deviance needs.
        robust: Whether far-out rows are judged by the others. If a line or a simple curve explains
            them, the regressor learns what that leaves. A stray target is drawn in.
    """

    margin: float = param(0.0, number(0))
    log: bool = param(False, one_of(True, False))
    positive: bool = param(False, one_of(True, False))
    robust: bool = param(False, one_of(True, False))

    saved_fields = Saved(
        low_=Saved.array("outputs"),
        high_=Saved.array("outputs"),
        offset_=Saved.array("outputs"),
        factor_=Saved.array("outputs"),
    )

    def train(self, rows: Training) -> None:
        self.laws_: list[Law | None] = []
        self.lift_ = np.zeros(rows.y.shape[1])
        if self.robust:
            rows = self._without_laws(rows)
        y = clip_strays(rows.X, rows.y, rows.weights) if self.robust else rows.y
        counted = y if rows.weights is None else y[rows.weights > 0]
        self.low_, self.high_ = counted.min(axis=0), counted.max(axis=0)
        self.offset_, self.factor_ = np.zeros(y.shape[1]), np.ones(y.shape[1])
        margin = self.margin * (self.high_ - self.low_)
        self.low_, self.high_ = self.low_ - margin, self.high_ + margin
        if self.positive:
            self.low_ = np.maximum(self.low_, _least_prediction(counted))
            self.high_ = np.maximum(self.high_, self.low_)

        if self.log:
            self._train_on_logs(rows, y, counted)
        else:
            self.train_inner(evolve(rows, y=y))

    def _without_laws(self, rows: Training) -> Training:
        """Take out of the targets what explains their far-out rows, which few learners follow."""
        laws = [far_rows(rows.X, column, rows.weights).law for column in rows.y.T]
        if not any(laws):
            return rows
        self.laws_ = laws
        left = rows.y - self._by_laws(rows.X)
        # What is left starts where the target does, so that a loss for counts can still take it.
        self.lift_ = rows.y.min(axis=0) - left.min(axis=0)
        return evolve(rows, X=evolve(rows.X, fed=0), y=(left + self.lift_).clip(rows.y.min(axis=0)))

    def _by_laws(self, X: Table) -> Array:
        values = X.dense()
        parts = [law(values, margin=1) if law else np.zeros(len(X)) for law in self.laws_]
        return np.column_stack(parts)

    def _train_on_logs(self, rows: Training, y: Array, counted: Array) -> None:
        self.offset_, least = _log_offsets(counted)
        shifted = np.maximum(y + self.offset_, least)
        self.train_inner(evolve(rows, X=evolve(rows.X, fed=0), y=np.log(shifted)))
        fitted = self._unclipped(Query(rows.X)) + self.offset_
        means = [np.average(values, axis=0, weights=rows.weights) for values in (shifted, fitted)]
        self.factor_ = means[0] / means[1]

    def _unclipped(self, query: Query) -> Array:
        output = self.stage_.output(query)
        if not self.log:
            return output
        highest = np.log(self.high_ + self.offset_)
        return self.factor_ * np.exp(np.minimum(output, highest)) - self.offset_

    def output(self, query: Query) -> Array:
        output = self._unclipped(query).clip(self.low_, self.high_)
        if not self.laws_:
            return output
        output += self._by_laws(query.X) - self.lift_
        return output.clip(self.low_) if self.positive else output

    def write_state(self) -> State:
        laws = [law and asdict(law) for law in self.laws_]
        return super().write_state() | {"laws": laws, "lift": self.lift_}

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.laws_ = [law and Law.from_state(SavedState(law)) for law in state.value("laws", [])]
        self.lift_ = state.array("lift", len(self.low_)) if self.laws_ else np.zeros(len(self.low_))


def _least_prediction(y: Array) -> Array:
    least_positive = np.where(y > 0, y, np.inf).min(axis=0)
    least = np.minimum(_LEAST_SHARE_OF_MEAN * y.mean(axis=0), least_positive)
    return np.maximum(least, np.finfo(float).tiny)


def _log_offsets(y: Array) -> tuple[Array, Array]:
    """Return what is added to each target before its logarithm, and a floor for the sum.

    This is the quantile estimate of a three-parameter log-normal distribution.
    """
    low, middle, high = np.quantile(y, _QUANTILES, axis=0)
    span = np.where(high > low, high - low, np.ptp(y, axis=0))
    span[span == 0] = 1.0
    below, above = (middle - low) / span, (high - middle) / span
    distance = below**2 / np.maximum(above - below, 1e-9)
    distance = span * distance.clip(_NEAREST_ORIGIN, _FURTHEST_ORIGIN)
    return distance - low, distance / 10

"""The stage that turns any regressor into a learner of possible release curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    Columns,
    Query,
    Rule,
    Stage,
    Table,
    Training,
    Wiring,
    as_stage,
    component,
    number,
    one_of,
    param,
)
from cascadekit_plugins.release.forecast import grid
from cascadekit_plugins.release.forecast.early import Early
from cascadekit_plugins.release.forecast.formulations import (
    distinct,
    profiles_of,
    split_time,
    time_column,
)
from cascadekit_plugins.release.forecast.kernel import RankKernel
from cascadekit_plugins.release.scale import WHOLE_DOSE, find_scale

EARLY = Rule(
    "a dict from columns to times above 0",
    lambda value: (
        isinstance(value, Mapping) and all(map(number(0, above=True).test, value.values()))
    ),
)
# Formulations predicted together: each becomes a row per knot.
BATCH = 4096


@component
class CurveLearner(Stage):
    """Predicts a formulation's release at fixed times, then takes the nearest possible curve.

    A weighted mean of such stages is a possible curve too, so selectors can blend them.

    Attributes:
        learner: Any regressor. By default a `RankKernel`.
        layout: With `"profiles"` it learns a row per profile and a target per fixed time. With
            `"rows"` it learns the measurements themselves, with time as one more column.
        time: The column of times. By default, the one that is called time.
        scale: `"percent"` or `"fraction"`.
        early: The columns that hold early measurements, with their times. By default they are
            recognised by their values.
    """

    learner: Any = None
    layout: str = param("profiles", one_of("profiles", "rows"))
    time: str | None = None
    scale: str | None = param(None, one_of(*WHOLE_DOSE))
    early: Mapping[str, float] | None = param(None, EARLY)

    task = "regression"
    takes_feeder = True

    def _inner(self) -> Stage:
        return as_stage(RankKernel() if self.learner is None else self.learner)

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        self._inner().check(wiring)

    def train(self, rows: Training) -> None:
        self.time_ = time_column(rows.X.columns.names, self.time)
        self.whole_ = WHOLE_DOSE[self.scale or find_scale(rows.y, None)]
        X, times = split_time(rows.X, self.time_)
        counts = times > 0
        if rows.weights is not None and rows.weights[counts].any():
            counts &= rows.weights > 0
        knots = grid.knots_for(times[counts])
        used = np.flatnonzero(counts)
        rows, X, times = rows.take(used), X.take(used), times[used]
        fraction = rows.y[:, 0] / self.whole_
        profile, first = profiles_of(X, rows.groups)
        measured = grid.Measured(profile, times, fraction)
        self.early_ = Early(X.take(first), measured, knots, self.early)
        self.knots_ = np.union1d(knots, list(self.early_.times.values()))
        if self.layout == "rows":
            rows = evolve(rows, X=self._timed(X, times), y=fraction[:, None])
        else:
            weights = rows.weights
            if weights is not None:
                weights = np.bincount(profile, weights) / np.bincount(profile)
            curves = measured.at(self.knots_)
            rows = evolve(rows.take(first), X=X.take(first), y=curves, weights=weights)
        self.learner_ = self._inner().unfitted()
        self.learner_.train(rows)

    def output(self, query: Query) -> Array:
        X, times = split_time(query.X, self.time_)
        X, which = distinct(X)
        parts = np.array_split(np.arange(len(X)), 1 + len(X) // BATCH)
        curves = np.concatenate([self._curves(X.take(part)) for part in parts])
        return self.whole_ * grid.read(curves, self.knots_, which, times)[:, None]

    def _curves(self, X: Table) -> Array:
        asked = X
        if self.layout == "rows":
            repeated = X.take(np.repeat(np.arange(len(X)), len(self.knots_)))
            asked = self._timed(repeated, np.tile(self.knots_, len(X)))
        raw = self.learner_.output(Query(asked)).reshape(len(X), -1)
        return self.early_.bend(grid.possible(raw), self.knots_, X)

    def _timed(self, X: Table, times: Array) -> Table:
        # Rounded, so that a change of unit moves no time across a tree's threshold.
        place = grid.position(self.knots_, times).round(6)
        return X.join(Table(place[:, None], Columns((f"{self.time_} in knots",))))

"""The base of stages that predict possible release curves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    Index,
    Query,
    Rule,
    Saved,
    SavedState,
    Stage,
    State,
    Training,
    component,
    number,
    one_of,
    param,
    seed_of,
)
from cascadekit_plugins.release.forecast import grid
from cascadekit_plugins.release.forecast.early import Early
from cascadekit_plugins.release.forecast.formulations import (
    distinct_formulations,
    numbers_in,
    profiles_of,
    split_time,
    time_column,
)
from cascadekit_plugins.release.forecast.scaling import Scaling
from cascadekit_plugins.release.scale import WHOLE_DOSE, share_scale

_TIME = number(0, above=True)
EARLY = Rule(
    "a dict from columns to times above 0",
    lambda value: isinstance(value, Mapping) and all(map(_TIME.test, value.values())),
)
# Formulations predicted together: each may become a row per knot.
BATCH = 4096


class CurveData(NamedTuple):
    """The measurements after time zero, and the profiles that they belong to.

    Attributes:
        rows: A row per measurement, as are `profile`, `times`, `fraction` and `weights`.
        first: The first row of each profile.
        X: A scaled row per profile.
        group_sizes: For each profile, how many its group has. Those of a large group say much the
            same, and so count for less.
    """

    rows: Training
    profile: Index
    times: Array
    fraction: Array
    weights: Array
    first: Index
    X: Array
    group_sizes: Array
    measured: grid.Measured

    @property
    def profile_weights(self) -> Array:
        """Each profile's mean weight."""
        return np.bincount(self.profile, self.weights) / np.bincount(self.profile)


@component
class CurveStage(Stage):
    """Predicts a formulation's release at fixed times, then takes the nearest possible curve.

    A weighted mean of such stages is a possible curve too, so selectors can blend them.
    Write `learn` and `infer`, and add what they keep to the saved state.

    Args:
        time: The column of times. By default, the one that is called time.
        scale: `"percent"` or `"fraction"`.
        early: The columns that hold early measurements, with their times. By default they are
            recognised by their values.
        random_state: Seeds the random choices. None takes the seed that the cascade draws.

    Attributes:
        by_rank: Whether the columns are scaled by their ranks.
    """

    time: str | None = None
    scale: str | None = param(None, one_of(*WHOLE_DOSE))
    early: Mapping[str, float] | None = param(None, EARLY)
    random_state: Any = None

    task = "regression"
    takes_feeder = True
    by_rank = False

    saved_fields = Saved(
        time_=Saved.instance(str),
        whole_=Saved.number(),
        knots_=Saved.array("knots"),
        scaling_=Saved.part(Scaling),
    )

    def learn(self, data: CurveData) -> None:
        """Learn from the measurements."""
        raise NotImplementedError

    def infer(self, X: Array) -> Array:
        """Return each scaled formulation's release at `knots_`. It need not be a possible curve."""
        raise NotImplementedError

    def train(self, rows: Training) -> None:
        self.time_ = time_column(rows.X.columns.names, self.time)
        self.whole_ = WHOLE_DOSE[self.scale or share_scale(rows.y, None)]
        X, times = split_time(rows.X, self.time_)
        rows = evolve(rows, seed=seed_of(self.random_state, rows.seed))
        weights = np.ones(len(rows))
        if rows.weights is not None and rows.weights[times > 0].any():
            weights = rows.weights
        used = np.flatnonzero((times > 0) & (weights > 0))
        knots = grid.knots_for(times[used])
        rows, X, times, weights = rows.take(used), X.take(used), times[used], weights[used]
        # Rounded, so that the last digit of a release breaks no tie in a tree.
        fraction = (rows.y[:, 0] / self.whole_).round(10)
        profile, first = profiles_of(X, rows.groups)
        measured = grid.Measured(profile, times, fraction, weights)
        X = X.take(first)  # From here on, a row for each profile.
        self.early_ = Early.of(X, measured, knots, self.early)
        X = self.early_.features(X)
        self.scaling_ = Scaling.of(X, self.by_rank)
        self.knots_ = np.union1d(knots, list(self.early_.times.values()))
        groups = profile[first] if rows.groups is None else rows.groups[first]
        data = CurveData(
            rows=rows,
            profile=profile,
            times=times,
            fraction=fraction.clip(0, 1),
            weights=weights / weights.mean(),
            first=first,
            X=self.scaling_(X),
            group_sizes=np.bincount(groups)[groups],
            measured=measured,
        )
        self.learn(data)

    def output(self, query: Query) -> Array:
        times = numbers_in(query.X, self.time_).clip(0)
        X, which = distinct_formulations(query.X, self.time_)
        scaled = np.array_split(self.scaling_(self.early_.features(X)), 1 + len(X) // BATCH)
        curves = grid.possible(np.concatenate([self.infer(part) for part in scaled]))
        curves = self.early_.bend(curves, self.knots_, X)
        return self.whole_ * grid.read(curves, self.knots_, which, times)[:, None]

    def write_state(self) -> State:
        return super().write_state() | {"early": self.early_.write_state()}

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.early_ = Early.from_state(state.part("early"), grid.read_knots(state))


class DualCurves(CurveStage):
    """A curve stage that predicts by a kernel to the formulations that it has kept.

    Attributes:
        known_: Those formulations, scaled.
        dual_: What each adds at each knot, per unit of the kernel.
        mean_: The value at each knot without them.
    """

    holds_rows = True

    known_: Array
    dual_: Array
    mean_: Array

    saved_fields = Saved(
        known_=Saved.array("rows", None),
        dual_=Saved.array("rows", "knots"),
        mean_=Saved.array("knots"),
    )

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        state.require(self.known_.shape[1] == self.scaling_.width, "known", "does not fit")

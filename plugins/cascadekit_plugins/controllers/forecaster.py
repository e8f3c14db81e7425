"""Carries a regressor past the end of its training period, by a trend and by last year's season."""

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    Columns,
    DataError,
    Encoder,
    Query,
    SavedState,
    State,
    Table,
    Training,
    component,
    number,
    one_of,
    param,
)
from cascadekit_plugins.controllers.wrapper import Wrapper
from cascadekit_plugins.learners.trend import Trend

YEAR = 365.2425 * 86_400
"""In seconds, as a table holds its dates."""
FEWEST_YEARS = 2
"""The seasons would decide the slope of a shorter trend."""


@component
class Forecaster(Wrapper):
    """Takes a trend out of the target, and lets a regressor learn the rest.

    Trees predict every later date as they do the last one that they saw. The trend carries the
    level onward, and `seasonal` brings back what happened at that time of the year.

    Args:
        stage: The regressor. By default `MRM()`.
        time: The column that holds the time, as a date or a number.
        recent: The trend is fitted to this last share of the period, and to at least two years of
            dates. With 0 there is no trend.
        log: Whether the trend is growth by a steady factor. The target must be above 0.
        seasonal: Whether the regressor is asked about a later date as if it fell in the last year
            of training. The date keeps its weekday and its other calendar parts.

    Attributes:
        trend_: The fitted `Trend`, or None.
        period_: The first and the last time of training.
    """

    time: str | int = 0
    recent: float = param(1.0, number(0, 1))
    log: bool = param(False, one_of(True, False))
    seasonal: bool = param(False, one_of(True, False))

    def train(self, rows: Training) -> None:
        clock = rows.X.select([self.time])
        times = clock.dense()[:, 0]
        if np.isnan(times).all():
            raise DataError(f"The time column {self.time!r} is empty.")
        self.period_ = np.array([np.nanmin(times), np.nanmax(times)])
        self.trend_: Trend | None = None
        if self.recent:
            self.trend_ = self._fitted_trend(evolve(rows, X=clock), times)
        self.calendar_: Encoder | None = None
        self.grows_ = np.zeros(0)
        if self.seasonal:
            self._learn_calendar(clock, times)
        level = self._level(rows.X)
        rest = rows.y / level if self.log else rows.y - level
        self.train_inner(evolve(rows, X=self._inputs(rows.X), y=rest))

    def _fitted_trend(self, rows: Training, times: Array) -> Trend:
        if self.log and rows.y.min() <= 0:
            raise DataError(f"log=True needs a target above 0: got {rows.y.min():g}.")
        first, last = self.period_
        window = self.recent * (last - first)
        if rows.X.columns.dates:
            window = max(window, FEWEST_YEARS * YEAR)
        recent = rows.take(np.flatnonzero(last - times <= window))
        if self.log:
            recent = evolve(recent, y=np.log(recent.y))
        trend = Trend()
        trend.train(recent)
        return trend

    def _learn_calendar(self, clock: Table, times: Array) -> None:
        """Set `calendar_`, and in `grows_` a 1 for each of its features that only ever rises."""
        [name] = clock.columns.names
        if clock.columns.kind(name) != "date":
            raise DataError(f"seasonal=True needs dates, and {name!r} holds none.")
        self.calendar_ = Encoder(clock, form="native")
        steps = np.diff(self.calendar_(clock)[np.argsort(times)], axis=0)
        self.grows_ = np.where((steps < 0).any(axis=0), 0.0, 1.0)

    def _level(self, X: Table) -> Array | float:
        line: Array | float = 0.0
        if self.trend_ is not None:
            line = self.trend_.output(Query(X.select([self.time])))
        return np.exp(line) if self.log else line

    def _inputs(self, X: Table) -> Table:
        """Return the regressor's table: with `seasonal`, the date is replaced by its features."""
        if self.calendar_ is None:
            return evolve(X, fed=0)
        clock = X.select([self.time])
        first, last = self.period_
        years_ahead = np.ceil((clock.values - last).clip(0) / YEAR)
        moved_back = clock.values - YEAR * years_ahead
        earlier = evolve(clock, values=np.where(moved_back >= first, moved_back, clock.values))
        # Only the features that would leave their range are moved back. The weekday stays.
        features = np.where(self.grows_, self.calendar_(earlier), self.calendar_(clock))
        # With the brackets, no name is that of a column such as "date_month" of the table itself.
        names = tuple(f"[{name}]" for name in self.calendar_.names)
        others = [name for name in X.columns.names if name not in clock.columns.names]
        return X.select(others).join(Table(features, Columns(names), clock.complete))

    def output(self, query: Query) -> Array:
        rest = self.stage_.output(Query(self._inputs(query.X)))
        level = self._level(query.X)
        return rest * level if self.log else rest + level

    def write_state(self) -> State:
        own = {"trend": self.trend_, "calendar": self.calendar_}
        return super().write_state() | own | {"period": self.period_, "grows": self.grows_}

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.period_ = state.array("period", 2)
        self.trend_ = state.instance("trend", Trend) if self.recent else None
        self.calendar_ = state.instance("calendar", Encoder) if self.seasonal else None
        self.grows_ = state.array("grows", len(self.calendar_.names) if self.calendar_ else 0)

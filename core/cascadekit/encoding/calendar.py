"""Features of a date: elapsed time, calendar parts and cycles."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from attrs import define

from cascadekit.arrays import Array
from cascadekit.encoding.block import Form, read_column
from cascadekit.state import SavedState, State
from cascadekit.table.columns import read_names
from cascadekit.table.table import Table

DAY = 86_400.0
YEAR = 365.2425
MIN_ROWS = 30
"""On fewer rows, a line or a kernel cannot tell a cycle from noise, and gets elapsed time alone."""
_MIN_DATES = 12
"""A cycle cannot be estimated from fewer distinct dates, however many rows have them."""

_MANY_ROWS = 1000
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_THURSDAY = 3  # The weekday of 1 January 1970.


def _floor(days: Array, unit: str) -> Array:
    return np.floor(days).astype("datetime64[D]").astype(f"datetime64[{unit}]")


def _day_of(unit: str, days: Array) -> Array:
    return np.floor(days) - _floor(days, unit).astype("datetime64[D]").view(np.int64) + 1


def _month(days: Array) -> Array:
    return _floor(days, "M").view(np.int64) % 12 + 1


def _weekday(days: Array) -> Array:
    return (np.floor(days) + _THURSDAY) % 7


def _hour(days: Array) -> Array:
    return np.round(days % 1 * 24, 6)


def _one_hot(part: Callable[[Array], Array], values: Array, days: Array) -> Array:
    return np.floor(part(days))[:, None] == values


def _cycle(period: float, days: Array) -> Array:
    """Return the sine and cosine of the period, and of its half."""
    return np.sin(days[:, None] * (_HARMONICS / period) + _PHASES)


_HARMONICS = 2 * np.pi * np.array([1, 1, 2, 2])
_PHASES = np.pi / 2 * np.array([0, 1, 0, 1])
_WAVES = ("_sin", "_cos", "_sin2", "_cos2")

# For each part: how it follows from days since 1970, and the names of its features.
_PARTS: dict[str, tuple[Callable[[Array], Array], tuple[str, ...]]] = {
    "year": (lambda days: _floor(days, "Y").view(np.int64) + 1970, ("year",)),
    "month": (_month, ("month",)),
    "day": (partial(_day_of, "M"), ("day_of_month",)),
    "day of year": (partial(_day_of, "Y"), ("day_of_year",)),
    "weekday": (_weekday, ("weekday",)),
    "hour": (_hour, ("hour",)),
    "yearly cycle": (partial(_cycle, YEAR), tuple(f"year{wave}" for wave in _WAVES)),
    "daily cycle": (partial(_cycle, 1.0), tuple(f"day{wave}" for wave in _WAVES)),
    "each weekday": (
        partial(_one_hot, _weekday, np.arange(7)),
        tuple(f"weekday={day}" for day in _WEEKDAYS),
    ),
    "each month": (
        partial(_one_hot, _month, np.arange(1, 13)),
        tuple(f"month={month}" for month in _MONTHS),
    ),
    "each hour": (
        partial(_one_hot, _hour, np.arange(24)),
        tuple(f"hour={hour}" for hour in range(24)),
    ),
}


@define(eq=False)
class Calendar:
    """The years from `start` (in days since 1970) to a column's date, followed by its `parts`."""

    column: int
    start: float
    parts: tuple[str, ...]

    @classmethod
    def learn(cls, column: int, seconds: Array, form: Form) -> Self:
        """Choose the parts that these training dates can teach: no season from a single month."""
        days = seconds[~np.isnan(seconds)] / DAY
        if not len(days):
            return cls(column, 0.0, ())
        span = days.max() - days.min()
        sample = days[:: 1 + len(days) // 1000]
        seasons = span >= 0.9 * YEAR
        weeks = span >= 7 and np.ptp(_weekday(sample)) > 0
        hours = span >= 1 and np.ptp(_hour(sample)) > 0
        if form in ("trees", "native"):
            wanted = {"year": span > YEAR, "month": seasons, "day": span >= 45}
            wanted |= {"day of year": seasons, "weekday": weeks, "hour": hours}
        elif form == "sparse":
            wanted = {"yearly cycle": seasons, "each month": seasons}
            wanted |= {"each weekday": weeks, "each hour": hours}
        elif len(days) >= MIN_ROWS and len(np.unique(sample)) >= _MIN_DATES:
            wanted = {"yearly cycle": seasons, "each weekday": weeks, "daily cycle": hours}
        else:
            wanted = {}
        parts = tuple(part for part, is_wanted in wanted.items() if is_wanted)
        return cls(column, float(np.floor(days.min())), parts)

    @property
    def labels(self) -> list[str]:
        """What follows the column's name in the name of each feature."""
        return ["years", *(label for part in self.parts for label in _PARTS[part][1])]

    @property
    def width(self) -> int:
        return len(self.labels)

    def __call__(self, table: Table) -> Array:
        seconds = table.values[:, self.column]
        if len(seconds) < _MANY_ROWS:
            return self._features(seconds, table.complete)
        positions, distinct = pd.factorize(seconds, use_na_sentinel=False)
        return self._features(distinct, table.complete).take(positions, axis=0)

    def _features(self, seconds: Array, complete: bool) -> Array:
        days = seconds / DAY
        gaps = None if complete else np.isnan(days)
        known = days if gaps is None else np.where(gaps, 0.0, days)
        parts = [_PARTS[part][0](known) for part in self.parts]
        features = np.column_stack([(known - self.start) / YEAR, *parts])
        if gaps is not None:
            features[gaps] = np.nan
        return features

    def write_state(self) -> State:
        return {"column": self.column, "start": self.start, "parts": list(self.parts)}

    @classmethod
    def from_state(cls, state: SavedState, columns: int) -> Self:
        parts = read_names(state, "parts")
        state.require(set(parts) <= _PARTS.keys(), "parts", "names an unknown part of a date")
        return cls(read_column(state, columns), state.number("start"), parts)

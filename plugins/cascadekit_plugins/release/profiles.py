"""From long and wide tables to profiles."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, Index, hint
from cascadekit_plugins.release.scale import WHOLE_DOSE, find_scale

Names = Hashable | Sequence[Hashable]

# "30", "t = 0,5 h", "T30", "Day 7", "% released at 30 min", "2 h (%)": a time, and its unit.
TIME_HEADER = re.compile(
    r"(?:t|time|(?P<before>day|week|hour)|(?:% ?)?(?:released?|dissolved)(?:[ _](?:at|after))?)?"
    r"[\s_=(]*(?P<number>\d*[.,]?\d+)[\s_(]*(?P<unit>[a-z]*)\.?\)?(?: ?[(\[]%[)\]])?\**",
    re.IGNORECASE,
)
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "wk", "week", "weeks"), 604800),
}


class Profiles(NamedTuple):
    """A table's complete points, sorted by profile and time.

    `keys` has a row for each profile, in the order of the table, even one without any point.
    `rows` gives each point's position in the table.
    """

    keys: pd.DataFrame
    owner: Index
    t: Array
    release: Array
    rows: Index
    scale: str

    @property
    def fraction(self) -> Array:
        return self.release / WHOLE_DOSE[self.scale]

    def total(self, per_point: Array) -> Array:
        return np.bincount(self.owner, per_point, len(self.keys))

    def labels(self) -> list[str]:
        return [", ".join(map(str, key)) for key in self.keys.astype(object).to_numpy()]


def read_profiles(
    table: Any, time: Hashable, release: Hashable, by: Names, scale: str | None
) -> Profiles:
    """Check a long table, and leave out the points that lack a time or a release."""
    table = as_frame(table)
    names = as_names(by)
    if len({time, release, *names}) < len(names) + 2:
        raise DataError(
            f"Time, release and `by` must be different columns: got {[time, release, *names]}."
        )
    t, y = numbers(table, time), numbers(table, release)
    complete = ~np.isnan(t + y)
    if not complete.any():
        raise DataError(f"No row has both a time in {time!r} and a release in {release!r}.")
    for name in names:
        if (unnamed := column(table, name).isna().to_numpy() & complete).any():
            raise DataError(
                f"Column {name!r} names the profile, but is empty in row "
                f"{table.index[unnamed.argmax()]}. Fill it in on every row."
            )
    # Reading points off a graph leaves times a little below zero.
    if (early := complete & (t < -0.02 * t[complete].max())).any():
        raise DataError(
            f"Column {time!r} has the time {t[early][0]:g} in row {table.index[early][0]}. "
            "Times count from the start of release, and cannot be negative."
        )
    keys, owner = pd.DataFrame(index=[0]), np.zeros(len(table), np.intp)
    if names:
        owner = (
            table.groupby(names, sort=False, observed=True).ngroup().fillna(-1).to_numpy(np.intp)
        )
        codes, first = np.unique(owner, return_index=True)
        keys = table[names].iloc[first[codes >= 0]].reset_index(drop=True)
    rows = np.flatnonzero(complete)
    rows = rows[np.lexsort((y[rows], t[rows], owner[rows]))]
    found = find_scale(y[rows], scale, f"Column {release!r}")
    return Profiles(keys, owner[rows], t[rows].clip(0), y[rows], rows, found)


def wide_to_long(table: Any, time: Hashable | None = None, by: Names = None) -> pd.DataFrame:
    """Return a wide table as a long one, which ends in the columns `time` and `release`.

    With `time`, that column holds the times, and each other column but those in `by` is a
    profile, named in the new column `profile`. Without, each row is a profile and the headers
    are times ("30", "30 min", "t=0.5"); the other columns are kept, and `profile` numbers the
    rows. Headers in several units are converted to the smallest.
    """
    table = as_frame(table)
    kept = as_names(by)
    for name in kept:
        column(table, name)
    if time is None:
        times = header_times([name for name in table.columns if name not in kept])
        if len(times) < 2:
            raise DataError(
                "A table with a row for each profile needs times as headers, such as '30' or "
                f"'30 min': got {', '.join(map(repr, table.columns[:8]))}. "
                "If the times are in a column, name it."
            )
        kept = [name for name in table.columns if name not in times]
        values = np.column_stack([numbers(table, name) for name in times])
        rows = np.arange(len(table)).repeat(len(times))
        profile, t = rows + 1, np.tile(list(times.values()), len(table))
    else:
        t = numbers(table, time)
        sources = [name for name in table.columns if name != time and name not in kept]
        if not sources:
            raise DataError(f"The table has no column of release beside {time!r}.")
        values = np.array([numbers(table, name) for name in sources])
        rows = np.tile(np.arange(len(table)), len(sources))
        profile, t = np.array(sources, dtype=object).repeat(len(table)), t[rows]
    for name in {"time", "release", *(() if time is None else ["profile"])}.intersection(kept):
        raise DataError(f"The long table needs the name {name!r}: rename that column.")
    long = table[kept].iloc[rows].reset_index(drop=True)
    if "profile" not in kept:
        long["profile"] = profile
    return long.assign(time=t, release=values.ravel())


def header_times(headers: Sequence[Hashable]) -> dict[Hashable, float]:
    """Return the headers that are times, with their values in one unit."""
    found: dict[Hashable, tuple[float, int]] = {}
    for header in headers:
        if match := TIME_HEADER.fullmatch(str(header).strip()):
            unit = (match["unit"] or match["before"] or "").lower()
            if unit and unit not in SECONDS:
                raise DataError(
                    f"The header {header!r} has an unknown unit. Use s, min, h, d or w."
                )
            found[header] = float(match["number"].replace(",", ".")), SECONDS.get(unit, 0)
    units = {unit for value, unit in found.values() if value}
    if 0 in units and len(units) > 1:
        raise DataError("Some times in the header have a unit and some have none. Give each one.")
    smallest = min(units, default=0) or 1
    return {header: value * (unit or 1) / smallest for header, (value, unit) in found.items()}


def as_frame(table: Any) -> pd.DataFrame:
    if hasattr(table, "to_pandas"):
        return table.to_pandas()
    if not isinstance(table, pd.DataFrame | dict):
        raise DataError(f"Expected a DataFrame of release profiles: got {type(table).__name__}.")
    return pd.DataFrame(table)


def as_names(by: Names) -> list[Hashable]:
    return [] if by is None else list(by) if isinstance(by, list | tuple) else [by]


def column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    if name not in table.columns:
        raise DataError(f"The table has no column {name!r}. {hint(name, table.columns)}")
    if table[name].ndim > 1:
        raise DataError(f"The table has several columns named {name!r}. Rename all but one.")
    return table[name]


def numbers(table: pd.DataFrame, name: Hashable) -> Array:
    """Return a column as floats, with NaN for its missing cells."""
    cells = column(table, name)
    if cells.dtype.kind in "mMb":
        raise DataError(
            f"Column {name!r} holds {cells.dtype} values. Convert them to numbers, such as hours."
        )
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (wrong := ~np.isfinite(values) & cells.notna().to_numpy()).any():
        raise DataError(
            f"Column {name!r} has {str(cells.iloc[wrong.argmax()])!r} in row "
            f"{table.index[wrong.argmax()]}, which is not a finite number. Correct or empty it."
        )
    return values

"""From a wide table to a long one, and which of its cells can be a profile."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, DataError
from cascadekit_plugins.release.profiles import (
    HEADER_UNIT,
    Names,
    as_names,
    column,
    numbers,
    profile_table,
)
from cascadekit_plugins.release.units import STATISTIC, header_series, header_times, time_unit_of

RISES = "rises"
COMPLETE = "stays near the whole dose"
PROFILE = (RISES, COMPLETE)
LEVEL = ("falls", "does not rise", "is set in steps")


def wide_to_long(table: Any, time: Hashable | None = None, by: Names = None) -> pd.DataFrame:
    """Return a wide table as a long one, with a row for each profile and time.

    Args:
        table: A column for each profile, or a row for each profile under headers that are times
            ("30", "30 min", "t=0.5"). Headers in several units are converted to the smallest.
            Numbered columns that are no curve, such as factors X1 to X3, are kept as they are.
            With two levels of headers, the upper names a batch and the lower its vessels, of
            which those headed Mean, SD or the like are left out.
        time: The column of times, if the profiles are columns.
        by: Columns to keep beside those profiles. Where the profiles are rows, all are kept.

    Returns:
        The kept columns, then `profile` (a column's name, a batch, or a row's number), `unit` for
        vessels, `time` and `release`. `fit_profiles` and `compare_profiles` know its unit of
        time, if the headers gave one.

    Raises:
        DataError: If no times are found, a header can be read in two ways, or a cell is no number.
    """
    table = profile_table(table)
    if time is None:
        long, unit = _from_rows(table, as_names(by))
    else:
        long, unit = _from_columns(table, time, as_names(by))
    if unit:
        long.attrs[HEADER_UNIT] = unit, tuple(long["time"].dropna().unique().tolist())
    return long


def shape_of(values: Array, cumulative: bool = True) -> str:
    """Say how values in order of time run: `RISES` as a profile does, `COMPLETE`, or why neither.

    `COMPLETE` is open: a product that has dissolved by the first sample, or a tablet's weight.
    """
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return "under two values"
    first, peak = values[0], values.max()
    near_dose = any((abs(values / whole - 1) <= 0.15).all() for whole in (1, 100))
    levels = len(np.unique(values))
    if first == values[1] > 0 and 1 < levels <= len(values) / 2 and not near_dose:
        return "is set in steps"  # As the pH is, between the stages of a test.
    if first <= max(peak / 2, 0):
        return RISES
    if not cumulative and np.ptp(values) > 0.1 * peak:
        return RISES  # Sampling dilutes a receptor, so its concentration may fall.
    gain = np.median(values[len(values) // 2 :]) - first
    scatter = -np.diff(values).min()
    if gain > max(scatter, (0.03 if near_dose else 0.1) * peak):
        return RISES
    if gain < -0.03 * peak:
        return "falls"
    return COMPLETE if near_dose and np.ptp(values) > 0 else "does not rise"


def curve_headers(table: pd.DataFrame) -> list[Hashable]:
    """Return the headers that are the times of a curve in each row, if there are any."""
    series = {key: names for key, names in header_series(list(table)).items() if len(names) > 1}
    if "" in series:
        return [name for name in table if name in series[""]]
    curves = []
    for names in series.values():
        cells = table.loc[:, table.columns.isin(names)].apply(pd.to_numeric, errors="coerce")
        rows = cells.dropna(thresh=2).to_numpy(float)
        # Factors coded from -1 to 1 start low too, but no release is that far below zero.
        is_coded = cells.min().min() < -0.2 * cells.max().max()
        if not is_coded and 2 * sum(shape_of(row) in PROFILE for row in rows) > len(rows):
            curves.append(names)
    if len(curves) > 1:
        spans = " or ".join(f"{names[0]!r} to {names[-1]!r}" for names in curves)
        raise DataError(
            f"The release could be under {spans}. Write the times with their unit, as in '30 min', "
            "or list its columns (--release on the command line)."
        )
    return curves[0] if curves else []


def stack_rows(values: pd.DataFrame, times: Sequence[float]) -> pd.DataFrame:
    """Return `time` and `release` of a profile in each row, indexed by that row."""
    points = {"time": np.tile(times, len(values)), "release": values.to_numpy().ravel()}
    return pd.DataFrame(points, values.index.repeat(len(times)))


def stack_columns(values: pd.DataFrame, times: Array) -> pd.DataFrame:
    """Return `profile`, `time` and `release` of a profile in each column, indexed by the row."""
    rows = np.tile(np.arange(len(values)), values.shape[1])
    points = {
        "profile": values.columns.to_numpy(object).repeat(len(values)),
        "time": times[rows],
        "release": values.to_numpy().T.ravel(),
    }
    return pd.DataFrame(points, values.index[rows])


def _from_rows(table: pd.DataFrame, by: list[Hashable]) -> tuple[pd.DataFrame, str | None]:
    for name in by:
        column(table, name)
    times, unit = header_times(curve_headers(table.drop(columns=by)))
    if len(times) < 2:
        raise DataError(
            "A table with a row for each profile needs times as headers, such as '30' or "
            f"'30 min', above a rising release: got {', '.join(map(repr, table.columns[:8]))}. "
            "If the times are in a column, name it."
        )
    values = pd.DataFrame({name: numbers(table, name) for name in times})
    points = stack_rows(values, list(times.values()))
    kept = table.drop(columns=list(times))
    if "profile" not in kept:
        points.insert(0, "profile", points.index + 1)
    return _beside(kept, points), unit


def _from_columns(
    table: pd.DataFrame, time: Hashable, by: list[Hashable]
) -> tuple[pd.DataFrame, str | None]:
    nested = table.columns.nlevels == 2
    if nested:
        table = _with_batches_filled(table)
    time_key, *kept_keys = (_key(table, name) if nested else name for name in (time, *by))
    sources = [name for name in table.columns if name != time_key and name not in kept_keys]
    if nested:
        sources = [name for name in sources if not STATISTIC.fullmatch(str(name[1]).strip())]
    t = numbers(table, time_key)
    if not sources:
        raise DataError(f"The table has no column of release beside {time!r}.")
    points = stack_columns(pd.DataFrame({name: numbers(table, name) for name in sources}), t)
    if nested:
        points.insert(1, "unit", [vessel for _, vessel in points["profile"]])
        points["profile"] = [batch for batch, _ in points["profile"]]
    cells = {name: column(table, key) for name, key in zip(by, kept_keys, strict=True)}
    return _beside(pd.DataFrame(cells, index=table.index), points), time_unit_of(time)


def _with_batches_filled(table: pd.DataFrame) -> pd.DataFrame:
    """Carry a batch's name over the empty headers after it, which pandas calls `Unnamed: 2...`."""
    batches: list[Hashable] = []
    for name in table.columns.get_level_values(0):
        is_empty = str(name).startswith("Unnamed: ")
        batches.append(batches[-1] if is_empty and batches else name)
    headers = pd.MultiIndex.from_arrays([batches, table.columns.get_level_values(1)])
    return table.set_axis(headers, axis=1)


def _key(table: pd.DataFrame, name: Hashable) -> Hashable:
    """Find a column under two levels of headers, by its name on either."""
    found = [key for key in table.columns if name == key or name in key]
    if len(found) != 1:
        raise DataError(f"{len(found) or 'No'} columns have the header {name!r}, and one must.")
    return found[0]


def _beside(kept: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    for name in set(points) & set(kept):
        raise DataError(f"The long table needs the name {name!r}: rename that column.")
    return kept.iloc[points.index].reset_index(drop=True).join(points.reset_index(drop=True))

"""Finds the time column of a long table, and the rows that belong to one formulation."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from cascadekit import Array, Columns, DataError, Index, Table, hint
from cascadekit_plugins.release.profiles import first_rows

# Numbers are equal if they differ by less than this share of their size and their column's range.
ROUNDING = 1e-6
# The binary digits of a number that are not taken for rounding noise.
DIGITS = 42


def time_column(names: Iterable[Any], time: Any) -> Any:
    """Return the column `time` or, for None, the one that is called time, as in `Time (h)`."""
    names = list(names)
    if time is not None:
        if time not in names:
            raise DataError(f"The table has no column {time!r} of times. {hint(time, names)}")
        return time
    found = [name for name in names if re.match(r"\s*time(?![a-z])", str(name), re.IGNORECASE)]
    if len(found) != 1:
        raise DataError(
            f"{len(found) or 'No'} columns are called time. Name the column of times with "
            f"time= (--time on the command line). {hint('time', names)}"
        )
    return found[0]


def numbers_in(X: Table, name: str) -> Array:
    """Return a column that an equation needs: numbers, with no gap."""
    values = X.dense()[:, X.columns.position(name)]
    if (kind := X.columns.kind(name)) != "number":
        raise DataError(f"Column {name!r} must hold numbers, and its kind is {kind}.")
    if (gaps := np.isnan(values)).any():
        raise DataError(f"Column {name!r} is empty in {gaps.sum()} row(s). Each row needs a value.")
    return values


def split_time(X: Table, time: str) -> tuple[Table, Array]:
    """Return the other columns, and the times, in which one below zero counts as zero.

    Numbers are rounded to twelve digits. A last-digit difference between the rows of a
    profile could otherwise fall on both sides of a tree's threshold, and break its curve.
    """
    times = numbers_in(X, time).clip(0)
    names = [name for name in X.columns.names if name != time]
    if not names:
        return Table(np.zeros((len(X), 1)), Columns(("constant",))), times
    others = X.select(names)
    digits, exponent = np.frexp(others.dense())
    rounded = np.ldexp(np.rint(digits * 2**DIGITS), exponent - DIGITS)
    is_number = [others.columns.kind(name) == "number" for name in names]
    return evolve(others, values=np.where(is_number, rounded, others.dense()), memo=None), times


def same_rows(frame: pd.DataFrame) -> Index:
    """Number the rows in order of appearance: rows that are equal to rounding get one number."""
    codes = np.zeros(len(frame), dtype=np.intp)
    for _, column in frame.items():
        own = _same_cells(column)
        codes = pd.factorize(codes * (own.max() + 1) + own)[0]
    return codes


def _same_cells(column: pd.Series) -> Index:
    if column.dtype.kind != "f":
        return pd.factorize(column)[0] + 1
    codes, values = pd.factorize(column.to_numpy(float, na_value=np.nan), sort=True)
    if not len(values):
        return np.zeros(len(column), dtype=np.intp)
    with np.errstate(invalid="ignore"):
        size = np.maximum(abs(values[1:]), abs(values[:-1]))
        tolerance = np.maximum(ROUNDING * np.minimum(size, np.ptp(values)), 1e-12 * size)
        apart = ~(np.diff(values) < tolerance)
    # A missing cell has the code -1, and so gets the last entry.
    return np.r_[1, 1 + np.cumsum(apart), 0][codes]


def profiles_of(formulations: Table, groups: Index | None) -> tuple[Index, Index]:
    """Return each training row's profile, and the first row of each profile."""
    frame = pd.DataFrame(formulations.dense())
    profile = same_rows(frame if groups is None else frame.assign(group=groups))
    return profile, first_rows(profile)


def distinct(formulations: Table) -> tuple[Table, Index]:
    """Return the rows that differ at all, and each row's position among them."""
    values = np.ascontiguousarray(formulations.dense())
    # Each row as one string of bytes, which sorts far faster than `unique(axis=0)` does.
    keys = values.view(f"V{values.itemsize * values.shape[1]}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return formulations.take(first), which


def distinct_formulations(X: Table, time: str) -> tuple[Table, Index]:
    """Return the different formulations of a long table, and each row's position among them."""
    # A profile's rows mostly stand together, and only the first of each run needs more work.
    bits = np.asarray(X.dense(), dtype=float).view(np.int64)
    changed = bits[1:] != bits[:-1]
    changed[:, X.columns.position(time)] = False
    starts_run = np.r_[True, changed.any(axis=1)]
    formulations, which = distinct(split_time(X.take(np.flatnonzero(starts_run)), time)[0])
    return formulations, which[starts_run.cumsum() - 1]

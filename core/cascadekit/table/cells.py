"""Converts one column's cells to the floats that a `Table` holds."""

from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table import dates
from cascadekit.table.amounts import Amounts, read_amounts
from cascadekit.table.distinct import Distinct
from cascadekit.table.gaps import is_gap_mark
from cascadekit.table.numbers import Marks, as_text, cell_at

DURATIONS = ("duration", "clock")
"""The families of durations: as such, and written as times such as 13:30."""


def family_of(dtype: Any) -> str:
    """Name the family of a dtype. Within one, cells mean the same."""
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if isinstance(dtype, pd.PeriodDtype):
        return "date"
    families = {"f": "float", "i": "integer", "u": "integer", "b": "bool"}
    return (families | {"M": "date", "m": "duration"}).get(dtype.kind, "object")


def read_numbers(
    column: pd.Series, name: str, marks: Marks, *, durations: bool = False, unit: str = ""
) -> Amounts:
    """Read a column that held numbers in training or, in seconds, durations.

    Raises:
        DataError: If a cell is something else, or is in another unit.
    """
    if column.dtype.kind == "m" and durations:
        return Amounts(column.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan))
    if column.dtype.kind in "fiub" and not durations:
        return Amounts(column.to_numpy(dtype=np.float64, na_value=np.nan))
    return read_amounts(Distinct.of(column, name), name, marks, unit, durations)


def read_plain_numbers(column: pd.Series, name: str) -> Array:
    """Return numbers, taking dates and durations for their seconds, as a plain schema does."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if dates.holds_dates(column):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    return read_numbers(column, name, Marks(), durations=column.dtype.kind == "m").values


def read_dates(
    column: pd.Series, name: str, style: dates.DateStyle, distinct: Distinct | None = None
) -> Array:
    """Return a column of dates, as objects or as text, in seconds since 1970.

    Raises:
        DataError: If a cell is no date.
    """
    if dates.holds_dates(column):
        return dates.seconds_of_dates(column, style, name)
    distinct = distinct or Distinct.of(column, name)
    filled = np.flatnonzero([not is_gap_mark(cell) for cell in distinct.cells])
    seconds = np.full(len(distinct.cells), np.nan)
    texts = [as_text(distinct.cells[j]) for j in filled]
    seconds[filled] = dates.seconds_of_text(texts, style, name)
    if len(unread := filled[np.isnan(seconds[filled])]):
        written = "" if style.format in (None, dates.ISO) else f" written as {style.format}"
        raise DataError(
            f"{cell_at(distinct, name, int(unread[0]))}, which is no date{written}. "
            "Correct the cell, or leave it empty if it is unknown."
        )
    return distinct.spread(seconds)

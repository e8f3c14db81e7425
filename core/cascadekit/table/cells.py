"""Converts one column's cells to the floats that a `Table` holds."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table import dates, quantities
from cascadekit.table.kinds import Distinct, date_text, is_gap_mark, number_in
from cascadekit.table.labels import TRUTH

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
    column: pd.Series, name: str, *, durations: bool = False, unit: str | None = None
) -> Array:
    """Return a column of numbers or, in seconds, of durations.

    Given a `unit`, even an empty one, a cell may carry that unit and separators of thousands.

    Raises:
        DataError: If a cell is something else.
    """
    if column.dtype.kind == "m" and durations:
        return column.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype.kind in "fiub" and not durations:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    distinct = Distinct.of(column, name)
    numbers = [
        _seconds_in(cell) if durations else _number_in(cell, unit) for cell in distinct.cells
    ]
    if None in numbers:
        wanted = "durations" if durations else f"numbers in {unit}" if unit else "numbers"
        raise _wrong_cell(name, wanted, distinct, numbers.index(None))
    return distinct.spread(numbers)


def _number_in(cell: Any, unit: str | None) -> float | None:
    if is_gap_mark(cell):
        return np.nan
    if isinstance(cell, str):
        number = TRUTH.get(cell.strip().lower(), number_in(cell))
        if number is None and unit is not None and (quantity := quantities.quantity_in(cell)):
            return quantity[0] if quantity[1] in ("", unit) else None
        return number
    try:
        return float(cell)
    except (TypeError, ValueError):
        return None


def _seconds_in(cell: Any) -> float | None:
    if is_gap_mark(cell):
        return np.nan
    if isinstance(cell, datetime.time):
        cell = cell.isoformat()
    if isinstance(cell, str) and (seconds := quantities.clock_seconds(cell)) is not None:
        return seconds
    if isinstance(cell, str) and number_in(cell) is None:
        cell = pd.to_timedelta(cell, errors="coerce")
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else None


def read_plain_numbers(column: pd.Series, name: str) -> Array:
    """Return numbers, taking dates and durations for their seconds, as a plain schema does."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if dates.holds_dates(column):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    return read_numbers(column, name, durations=column.dtype.kind == "m")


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
    texts = [date_text(distinct.cells[j]) for j in filled]
    seconds[filled] = dates.seconds_of_text(texts, style, name)
    if len(unread := filled[np.isnan(seconds[filled])]):
        written = "" if style.format in (None, dates.ISO) else f" written as {style.format}"
        raise _wrong_cell(name, f"dates{written}", distinct, int(unread[0]))
    return distinct.spread(seconds)


def _wrong_cell(name: str, wanted: str, distinct: Distinct, position: int) -> DataError:
    return DataError(
        f"Column {name!r} should hold {wanted}, but row {distinct.first_row(position)} holds "
        f"{distinct.cells[position]!r}. Correct the cell, or leave it empty if it is unknown."
    )

"""Converts a few rows to predict cell by cell, which spares pandas' overhead for each column."""

import datetime
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.table.columns import Columns
from cascadekit.table.corpus import key_of
from cascadekit.table.dates import ISO, ISO_SHAPE, DateStyle
from cascadekit.table.labels import LevelCodes, trimmed
from cascadekit.table.numbers import shape_of

FEW_CELLS = 1024
_EPOCH = datetime.datetime(1970, 1, 1)
_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}


def cells_of(frame: pd.DataFrame) -> list[list[Any]]:
    """Return the cells of each row, each of its column's own type."""
    # `iloc` is three times as quick, but gives a row of numbers alone one common type.
    if len(frame) == 1 and (row := frame.iloc[0]).dtype == object:
        return [row.tolist()]
    return frame.to_numpy(dtype=object).tolist()


def read_cells(rows: list[list[Any]], positions: dict[str, int], columns: Columns) -> Array | None:
    """Convert rows whose cells are all of the usual types.

    Return None if some cell needs `Columns.encode` to decide.
    """
    codes = columns.codes
    values = []
    for row in rows:
        for name in columns.names:
            if name not in positions:
                values.append(nan)
                continue
            cell = row[positions[name]]
            value: float | None = None
            if cell is None or cell is pd.NA or cell is pd.NaT or cell != cell:
                value = nan
            elif name in codes:
                value = _code(cell, codes[name])
            elif name in columns.dates:
                value = _seconds(cell, columns.dates[name])
            elif name in columns.text:
                value = key_of(cell) if type(cell) is str and trimmed(cell) == cell else None
            elif type(cell) in _NUMBERS and not columns.is_duration(name):
                value = cell
            elif type(cell) is str:
                value = _amount(cell, name, columns)
            if value is None:
                return None
            values.append(value)
    return np.array(values, dtype=np.float64).reshape(len(rows), -1)


def _code(cell: Any, codes: LevelCodes) -> float | None:
    if type(cell) is str:
        return codes.code_of(cell)
    return codes.get(cell) if type(cell) in _NUMBERS else None


def _amount(text: str, name: str, columns: Columns) -> float | None:
    """Read a number that is written just as its column was in training."""
    shape = shape_of(text)
    mark = "," if name in columns.decimal_commas else "."
    family = columns.dtypes.get(name)
    if family not in ("quantity", "object") or mark not in shape.marks:
        return None
    unit = shape.unit_in(text)
    if unit != columns.units.get(name, ""):
        return None
    # A percentage is checked against fractions, and a comma needs the training table's word.
    if unit == "%" or (family == "object" and "," in text):
        return None
    return shape.value_in(text, mark)


def _seconds(cell: Any, style: DateStyle) -> float | None:
    if type(cell) is str:
        cell = _date_in(cell, style)
    if not isinstance(cell, datetime.datetime) or cell.tzinfo is not None or style.zone is not None:
        return None
    microseconds = (cell - _EPOCH) // datetime.timedelta(microseconds=1)
    return microseconds / 1e6


def _date_in(text: str, style: DateStyle) -> datetime.datetime | None:
    try:
        if style.format is None or style.format == ISO:
            return datetime.datetime.fromisoformat(text) if ISO_SHAPE.fullmatch(text) else None
        date = datetime.datetime.strptime(text, style.format)
        if "%y" in style.format:
            centuries = (style.last_year - date.year) // 100
            date = date.replace(year=date.year + 100 * centuries)
    except ValueError:
        return None
    return date

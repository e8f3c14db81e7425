"""Writes a table as xlsx. A value that a spreadsheet would change is stored as text."""

import io
import math
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from cascadekit.errors import DataError
from cascadekit.io.grid import LONG_INTEGER
from cascadekit.io.times import FIRST_SAFE_DAY, duration_text, serial_of

MAX_ROWS = 2**20 - 1
MAX_COLUMNS = 2**14
MAX_CHARACTERS = 2**15 - 1

Stored = tuple[str | float, str]
"""What a cell stores, and the format that shows it, if it needs one."""


def as_workbook(table: pd.DataFrame) -> bytes:
    """Return the bytes of a workbook with one sheet, or raise a `DataError` if it is too large."""
    if len(table) > MAX_ROWS or table.shape[1] > MAX_COLUMNS:
        raise DataError(
            f"A workbook holds {MAX_ROWS:,} rows by {MAX_COLUMNS:,} columns, and the table has "
            f"{len(table):,} by {table.shape[1]:,}. Write it as .csv or .parquet."
        )
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        style_of = cache(lambda shown: book.add_format({"num_format": shown}))
        for j, (name, column) in enumerate(table.items()):
            _write_string(sheet, 0, j, str(name), bold)
            width = 0
            for i, cell in enumerate(column.tolist(), 1):
                if pd.isna(cell) is True:
                    continue
                value, shown = _stored(cell)
                width = max(width, len(shown))
                if isinstance(value, str):
                    _write_string(sheet, i, j, value)
                else:
                    sheet.write(i, j, value, style_of(shown) if shown else None)
            if width:  # Fitted to the stored number, the column would show a date as ####.
                sheet.set_column(j, j, width + 1)
        sheet.autofit()
    return content.getvalue()


def _stored(cell: Any) -> Stored:
    if isinstance(cell, date):
        return _date(pd.Timestamp(cell))
    if isinstance(cell, timedelta):
        return _duration(cell, "[h]:mm:ss")
    if isinstance(cell, time) and cell.tzinfo is None:
        return _duration(pd.Timedelta(cell.isoformat()), "hh:mm:ss")
    if isinstance(cell, Integral | Decimal) and LONG_INTEGER.fullmatch(str(cell)):
        return str(cell), ""
    if isinstance(cell, bool):
        return cell, ""
    if isinstance(cell, Real | Decimal) and math.isfinite(cell):
        return float(cell), ""
    return str(cell), ""


def _date(moment: pd.Timestamp) -> Stored:
    # A workbook's dates have no zone, and count milliseconds.
    if moment.tz is not None or moment.microsecond % 1000 or moment.nanosecond:
        return str(moment), ""
    is_midnight = moment.time() == time.min
    if moment < FIRST_SAFE_DAY:
        return str(moment.date() if is_midnight else moment), ""
    shown = "yyyy-mm-dd" if is_midnight else "yyyy-mm-dd hh:mm:ss"
    if moment.microsecond:
        shown += ".000"
    return serial_of(moment.to_pydatetime()), shown


def _duration(span: timedelta, shown: str) -> Stored:
    if span < timedelta(0):  # Excel shows a negative time as ####.
        return duration_text(span), ""
    if span.microseconds:
        shown += ".000"
    return span / timedelta(days=1), shown


def _write_string(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > MAX_CHARACTERS:
        raise DataError(
            f"Row {row + 1} has a cell of {len(text):,} characters, and a workbook's holds "
            f"{MAX_CHARACTERS:,}. Write the table as .csv or .parquet."
        )
    if text.startswith("<r>"):  # XlsxWriter would copy this into the file as markup.
        sheet.write_rich_string(row, column, "<", "r", text[2:], *style)
    elif text:
        sheet.write_string(row, column, text, *style)

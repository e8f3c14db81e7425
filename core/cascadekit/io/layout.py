"""Finds the table in a file's cells. A row is left out only on evidence that it is no data."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.io.grid import HEAD_ROWS, Dialect, Grid, matching, take
from cascadekit.io.header import Head, distinct_names, headers_of
from cascadekit.io.sheet import Sheet
from cascadekit.table.gaps import MISSING
from cascadekit.table.numbers import Marks, looks_numeric, shown_mark
from cascadekit.text import counted, listed

TAIL_ROWS = 30
_SD = partial(np.std, ddof=1)
_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "(?:grand |sub)?totals?|sum": np.sum,
    "mean|average|avg": np.mean,
    "median": np.median,
    "min(?:imum)?": np.min,
    "max(?:imum)?": np.max,
    "n|count": len,
    "sd|std|st?d? ?dev|standard deviation": _SD,
    "sem?": lambda values: _SD(values) / np.sqrt(len(values)),
    "rsd|cv": lambda values: 100 * _SD(values) / (np.mean(values) or np.nan),
}


def find_table(
    grid: Grid,
    header: int | None,
    decimal: str | None,
    notify: Callable[[str], None],
    may_be_empty: bool = False,
) -> Sheet:
    """Drop what surrounds the table. `header` is the number of the row of names, if known."""
    rows = _filled_rows(grid)
    if not rows.size:
        raise DataError("It is empty.")
    first = rows[: max(_few(grid, HEAD_ROWS), (header or 0) + 20)]
    head = Head(grid.rows(first), first)
    upper, lower = head.find(header, notify)
    units = head.units_below(lower, notify)
    start = lower + 1 if units is None else lower + 2
    _check_one_table(grid, rows[start:], head.rows[lower])
    data = _without_notes(grid, head.rows[lower], rows[start:], notify)
    if grid.lengths is not None:
        data = _whole_rows(grid, int(rows[lower]), head.rows[lower], data, notify)
    if not data.size and not may_be_empty:
        raise DataError(f"It has no rows of data below its header, row {head.number(lower)}.")

    columns = [take(cells, data) for cells in grid.columns]
    upper_row = None if upper is None else head.rows[upper]
    headers = headers_of(head.rows[lower], upper_row, units)
    used = {
        j: own for j, own in enumerate(headers) if own.text or matching(columns[j], r"\S").any()
    }
    names = dict(zip(distinct_names(used), used, strict=True))
    marks = _marks(head.rows[start:], grid.delimiter, decimal)
    sheet = Sheet(
        {name: columns[j] for name, j in names.items()},
        {name: headers[j] for name, j in names.items()},
        data + 1,
        marks,
        notify,
    )
    if grid.delimiter is not None:
        # Spreadsheets separate by semicolons where the comma is the decimal mark.
        mark = marks.usual or ("," if grid.delimiter == ";" else ".")
        sheet.dialect = Dialect(grid.delimiter, mark, grid.encoding)
    sheet.units.update({name: units[j] for name, j in names.items() if units and units[j]})
    return _without_summaries(sheet, grid, notify) if data.size else sheet


def is_statistic(label: str, values: Array, above: Array) -> bool:
    """Tell whether a row's numbers are the statistic, such as a mean, that its label names.

    Most of `values` must equal that statistic of the rows `above`, to the digits that they have.
    """
    statistic = _statistic(label)
    if statistic is None:
        return False
    agree = []
    for value, column in zip(np.asarray(values, float), np.asarray(above, float).T, strict=True):
        column = column[~np.isnan(column)]
        # In a constant column, any row equals the mean.
        if not np.isnan(value) and len(column) > 1 and np.ptp(column) > 0:
            decimals = len(np.format_float_positional(value).partition(".")[2])
            rounding = 0.51 * 10.0**-decimals + 1e-9 * abs(value)
            agree.append(abs(statistic(column) - value) <= rounding)
    return 2 * sum(agree) > len(agree)


def _statistic(label: str) -> Callable[[Array], float] | None:
    word = re.sub(r"\(.*\)|[%.:±]", "", label.lower()).strip()
    return next((found for name, found in _STATISTICS.items() if re.fullmatch(name, word)), None)


def _few(grid: Grid, rows: int) -> int:
    """Return a number of rows to look at one by one: fewer if they are very wide."""
    return min(rows, 8 + 10_000 // len(grid.columns))


def _filled_rows(grid: Grid) -> Index:
    empty = np.ones(len(grid.columns[0]) if grid.columns else 0, bool)
    for cells in grid.columns:
        if not empty.any():
            break
        empty &= np.asarray(pc.utf8_is_space(cells).fill_null(True))
    return np.flatnonzero(~empty)


def _marks(rows: list[list[str]], delimiter: str | None, decimal: str | None) -> Marks:
    if decimal is not None:
        return Marks.named(decimal)
    if delimiter is None:  # A workbook's stored numbers have been written with a point.
        return Marks(".", stored=True)
    shown = shown_mark(cell for row in rows for cell in row)
    return Marks(shown or ("." if delimiter == "," else None), proven=shown is not None)


def _check_one_table(grid: Grid, rows: Index, names: list[str]) -> None:
    """Refuse a header that comes again after an empty row, at once or below a title."""
    after_gap = np.flatnonzero(np.diff(rows) > 1)[: _few(grid, HEAD_ROWS)] + 1
    openings = np.union1d(after_gap, after_gap + 1)
    openings = rows[openings[openings < len(rows) - 1]]
    if not openings.size:
        return
    for position, row in zip(openings, grid.rows(openings), strict=True):
        repeated = set(filter(None, row)).intersection(names)
        if len(repeated) > 1 and not any(map(looks_numeric, row)):
            raise _second_table(position)


def _second_table(position: int) -> DataError:
    return DataError(
        f"Row {position + 1} seems to start a second table. Put all rows under one header, with "
        "a column that tells them apart, or move the rest to a sheet or file of its own."
    )


def _without_notes(
    grid: Grid, names: list[str], rows: Index, notify: Callable[[str], None]
) -> Index:
    """Drop a closing block that is set apart by an empty row, and is no part of the table."""
    tail = rows[-_few(grid, TAIL_ROWS) :]
    for start in np.flatnonzero(np.diff(tail) > 1) + 1:
        last, opening, *rest = grid.rows(tail[start - 1 :])
        words = [j for j, cell in enumerate(opening) if cell and cell not in MISSING]
        # A lone title, or a word below a number.
        out_of_place = len(words) == 1 or any(looks_numeric(last[j]) for j in words)
        # Rows of results fill the table's columns. Notes leave some empty.
        wanted = [j for j, cell in enumerate(last) if cell]
        complete = any(all(row[j] for j in wanted) for row in (opening, *rest))
        if complete or not out_of_place or any(map(looks_numeric, opening)):
            continue
        # Captions of its own over one row of numbers are a summary, such as Lowest and Highest.
        has_captions = len(words) > 1 and not any(opening[j] in names for j in words)
        is_summary = has_captions and len(rest) == 1
        is_summary |= bool(words) and all(_statistic(opening[j]) for j in words)
        if not is_summary and any(_holds_results(row, last) for row in rest):
            raise _second_table(tail[start])
        notify(f"Left out the notes below the table, from row {tail[start] + 1}.")
        return rows[rows < tail[start]]
    return rows


def _holds_results(row: list[str], last: list[str]) -> bool:
    """Tell whether a row has several numbers, or one where the table's `last` row has one."""
    if _statistic(next(filter(None, row))):
        return False
    numbers = [j for j, cell in enumerate(row) if looks_numeric(cell)]
    return len(numbers) > 1 or any(looks_numeric(last[j]) for j in numbers)


def _whole_rows(
    grid: Grid, top: int, names: list[str], rows: Index, notify: Callable[[str], None]
) -> Index:
    """Drop comments, and refuse a row with cells too many or too few: its values may be shifted."""
    assert grid.lengths is not None
    expected = grid.lengths[top]
    # A row may lack cells that have no name, and may have empty cells to spare.
    named = np.flatnonzero(names)[-1] + 1
    ragged = grid.lengths < named
    for cells in grid.columns[expected:]:
        ragged |= matching(cells, r"\S")
    odd = rows[ragged[rows]]
    if not odd.size:
        return rows
    whole = rows[~ragged[rows]]
    marked = matching(grid.columns[0], "^#")
    # Where whole rows start with "#" too, it is part of a label such as "#3".
    faulty = odd if marked[whole].any() else odd[~marked[odd]]
    if faulty.size:
        raise DataError(
            f"Row {faulty[0] + 1} has {counted(grid.lengths[faulty[0]], 'cell')} and the header, "
            f"row {top + 1}, has {expected}, split at {grid.delimiter!r}. Give each row one cell "
            "per column, quoting any that holds that character, or pass --delimiter or --header."
        )
    notify(f"Left out the comments that start with #: row {listed(odd + 1, 5)}.")
    return whole


def _without_summaries(sheet: Sheet, grid: Grid, notify: Callable[[str], None]) -> Sheet:
    """Drop closing rows such as `Total` or `Mean`, from the first whose numbers bear that out."""
    tail = sheet.rows[2:][-_few(grid, TAIL_ROWS) :]
    labels: dict[int, str] = {}
    for row in reversed(tail):
        cells = ((column[row - 1].as_py() or "").strip() for column in grid.columns)
        label = next(filter(None, cells))
        if _statistic(label) is None or label in labels.values():
            break
        labels = {row: label} | labels
    for row, label in labels.items():
        part = sheet.take(sheet.rows[sheet.rows <= row])
        table = pd.DataFrame({name: part.peek(name) for name in part.names})
        numbers = table.select_dtypes("number").to_numpy(float)
        if is_statistic(label, numbers[-1], numbers[:-1]):
            summaries = listed(tail[tail >= row])
            notify(f"Left out the totals or means below the table: row {summaries}.")
            return sheet.take(sheet.rows[sheet.rows < row])
    if not labels and _ends_with_sums(sheet):
        notify(f"Left out row {sheet.rows[-1]}: its numbers are the sums of the rows above.")
        return sheet.take(sheet.rows[:-1])
    for row, label in labels.items():
        notify(f"Kept row {row} as data: its numbers are not the {label!r} of the rows above.")
    return sheet


def _ends_with_sums(sheet: Sheet) -> bool:
    """Tell whether the last row is a total, whatever its label: two or more sums, and no other."""
    sums = 0
    for column in map(sheet.peek, sheet.names):
        if column.dtype.kind in "iuf" and not np.isnan(last := column.iloc[-1]):
            above = column.iloc[:-1]
            # The centre of a coded design is a sum too, but exceeds none of its parts.
            if above.count() < 3 or last <= above.max() or not np.isclose(last, above.sum()):
                return False
            sums += 1
    return sums > 1

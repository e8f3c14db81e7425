"""Finds the table among a file's rows: its header, and the rows that are data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.files.grid import Cells, Grid
from cascadekit.files.numbers import MISSING, looks_numeric
from cascadekit.files.text import counted, listed

HEAD_ROWS = 200
TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
STATISTICS = TOTALS | {"sd", "std", "stdev", "sem", "rsd", "cv", "min", "max", "median", "n"}


class Layout(NamedTuple):
    """Names, their columns, and each row's number in the file."""

    names: list[str]
    columns: list[Cells]
    rows: Index
    unnamed: set[str]


def find_table(grid: Grid, header: int | None, notify: Callable[[str], None]) -> Layout:
    """Drop what surrounds the table. `header` is the number of the row of names, if known."""
    filled = np.array([pc.not_equal(cells.values, "").to_numpy() for cells in grid.columns])
    rows = np.flatnonzero(filled.any(axis=0))
    if not rows.size:
        raise DataError("It is empty.")
    if header is None:
        top = rows[_header(_cells(grid, rows[:HEAD_ROWS]), rows)]
        if top > rows[0]:
            notify(f"Took row {top + 1} as the header, and left out what stands above it.")
    elif (top := header - 1) not in rows:
        raise DataError(f"Row {header} is empty, so it cannot be the header.")
    [names], rows = _cells(grid, np.array([top])), rows[rows > top]
    if grid.lengths is not None:
        rows = _whole_rows(grid, filled, top, rows)
    rows = _without_summaries(grid, _without_units(grid, rows, notify), notify)
    if not rows.size:
        raise DataError(f"It has no rows of data below its header, row {top + 1}.")
    mask = np.zeros(filled.shape[1], dtype=bool)
    mask[rows] = True
    wanted: Any = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else mask
    used = [j for j, name in enumerate(names) if name or filled[j, wanted].any()]
    unnamed = {j: f"column {j + 1}" for j in used if not names[j]}
    return Layout(
        [unnamed.get(j, names[j]) for j in used],
        [grid.columns[j].keep(wanted) for j in used],
        rows + 1,
        set(unnamed.values()),
    )


def _cells(grid: Grid, rows: Index) -> list[tuple[str, ...]]:
    """Return a few rows, in rising order, that lie close together."""
    first, last = rows[0], rows[-1] + 1
    taken = (cells.values[first:last].take(rows - first).to_pylist() for cells in grid.columns)
    return list(zip(*taken, strict=True))


def _header(head: list[tuple[str, ...]], rows: Index) -> int:
    """Return the place of the first row that spans the columns which the data fill."""
    filled = np.array([[cell != "" for cell in row] for row in head])
    regular = np.flatnonzero(2 * filled[len(head) // 2 :].mean(axis=0) > 1)
    # The first name may be absent, as it is above an index.
    spanned = filled[:, regular[1:]].sum(axis=1)
    place = int(np.argmax(spanned))

    def has_numbers(place: int) -> bool:
        return any(map(looks_numeric, head[place]))

    if has_numbers(place):
        # Either that row is data and the header has gaps, or the names are times or doses.
        above = [i for i in range(place) if 2 * (spanned[i] + 1) > len(regular)]
        place = next((i for i in above[::-1] if filled[i].sum() > 1 and not has_numbers(i)), place)
    if all(looks_numeric(cell) for cell in head[place] if cell):
        raise DataError(
            f"Row {rows[place] + 1} holds only numbers, so the table seems to have no header. Add "
            f"a row of column names or, if these are the names, pass --header {rows[place] + 1}. "
            "If one column of decimal commas was split in two, pass --delimiter tab."
        )
    return place


def _whole_rows(grid: Grid, filled: Array, top: int, rows: Index) -> Index:
    """Drop comments, and refuse a row with cells too many or too few: its values may be shifted."""
    expected, named = grid.lengths[top], np.flatnonzero(filled[:, top])[-1] + 1
    lengths = grid.lengths[rows]
    ragged = rows[(lengths < named) | filled[expected:, rows].any(axis=0)]
    comments = pc.starts_with(grid.columns[0].values.take(ragged), "#").to_numpy()
    if not comments.all():
        row = ragged[~comments][0]
        raise DataError(
            f"Row {row + 1} has {counted(grid.lengths[row], 'cell')} and the header, row "
            f"{top + 1}, has {expected}, split at {grid.delimiter!r}. Give each row one cell per "
            "column, quoting any that holds that character, or pass --delimiter or --header."
        )
    return rows[~np.isin(rows, ragged)] if ragged.size else rows


def _without_units(grid: Grid, rows: Index, notify: Callable[[str], None]) -> Index:
    if len(rows) < 3:
        return rows
    first, *below = _cells(grid, rows[:20])
    above_numbers = [
        cell
        for cell, *column in zip(first, *below, strict=True)
        if any(column) and all(looks_numeric(other) for other in column if other)
    ]
    words = {cell for cell in above_numbers if cell not in MISSING}
    # The same word throughout, such as "n.d.", is a sample's result unless it has no label.
    labelled = sum(map(bool, first)) > sum(map(bool, above_numbers))
    is_units = len(words) > 1 or (len(words) == 1 and not labelled)
    if len(above_numbers) < 2 or not is_units or any(map(looks_numeric, first)):
        return rows
    notify(f"Left out row {rows[0] + 1}, which holds units: {listed(filter(None, first), 5)}.")
    return rows[1:]


def _without_summaries(grid: Grid, rows: Index, notify: Callable[[str], None]) -> Index:
    """Drop a closing block of totals or means, whose first label stands nowhere else."""
    if len(rows) < 3:
        return rows
    tail = rows[2:][-len(STATISTICS) :]
    kept = len(rows)
    for back, row in enumerate(reversed(_cells(grid, tail)), 1):
        j, label = next((j, cell) for j, cell in enumerate(row) if cell)
        word = label.lower().strip(":. ")
        if word not in STATISTICS:
            break
        if word in TOTALS and pc.sum(pc.equal(grid.columns[j].values, label)).as_py() == 1:
            kept = len(rows) - back
    if kept < len(rows):
        notify(f"Left out the totals or means below the table: row {listed(rows[kept:] + 1)}.")
    return rows[:kept]

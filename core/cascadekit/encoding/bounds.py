"""Finds the columns that never vary, the range past which a cell is far out, and codes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from attrs import evolve

from cascadekit.arrays import Array, Index
from cascadekit.table.extent import ALL, MIN_ROWS, extent, extremes, find_codes, is_code
from cascadekit.table.table import Table

MARGIN = 1.0
"""A new cell may lie this many training ranges beyond that range."""
FAR_MARGIN = 0.5
"""The same at an end where a training cell is pulled in."""
_FEW_ROWS = 16
_ROUNDING = 1e-13

Explained = Callable[[], Array]
"""Marks the rows that are data however far out, among those that have weight."""


class Bounds(NamedTuple):
    """The least and the greatest value of each column, and whether a training cell is beyond."""

    low: Array
    high: Array
    any_beyond: bool


def constant_columns(matrix: Array) -> tuple[Index, Array]:
    """Return the columns whose cells are all equal apart from gaps, and their values.

    The value of a column of gaps alone is NaN.
    """
    # A few rows rule out most columns.
    candidates = (~_varies(matrix[:: 1 + len(matrix) // _FEW_ROWS])).nonzero()[0]
    if not len(candidates):
        return candidates, np.empty(0)
    cells = matrix.take(candidates, axis=1)
    constant = ~_varies(cells)
    return candidates[constant], np.fmax.reduce(cells[:, constant], axis=0)


def _varies(cells: Array) -> Array:
    low, high = extremes(cells)
    return high - low > _ROUNDING * np.abs(high)


def usual_range(
    matrix: Array, explained: Explained | None = None, columns: Index | slice = ALL
) -> Bounds:
    """Return the bounds to which the cells of these `columns` are pulled in.

    `explained` is asked only if a cell is far out, since it fits lines and curves.
    """
    if len(matrix) < MIN_ROWS:
        unbounded = np.full(matrix.shape[1], np.inf)[columns]
        return Bounds(-unbounded, unbounded, False)
    low, high, bottom, top = extent(matrix, columns=columns)
    is_beyond = (low < bottom) | (high > top)
    if is_beyond.any() and explained is not None:
        bottom, top = extremes(np.vstack([bottom, top, matrix[explained()][:, columns]]))
        is_beyond = (low < bottom) | (high > top)
    lower = bottom - np.where(low < bottom, FAR_MARGIN, MARGIN) * (top - bottom)
    upper = top + np.where(high > top, FAR_MARGIN, MARGIN) * (top - bottom)
    return Bounds(lower, upper, bool(is_beyond.any()))


def unexplained_codes(
    table: Table, weights: Array | None, explained: Explained | None
) -> Array | None:
    """Return the codes in a table's own numbers, as `find_codes` does, unless most are data."""
    values = table.values if weights is None else table.values[weights > 0]
    codes = find_codes(values)
    if codes is None:
        return None
    columns = table.columns
    is_left = np.array([columns.kind(name) != "number" for name in columns.names])
    is_left[len(is_left) - table.fed :] = True
    coded = is_code(values, codes) & ~is_left
    if coded.any() and explained is not None:
        is_left |= 2 * coded[explained()].sum(axis=0) > coded.sum(axis=0)
    codes[:, is_left] = [[-np.inf], [np.inf]]
    return codes if np.isfinite(codes).any() else None


def without_codes(table: Table, codes: Array | None) -> Table:
    """Return the table with a gap for each code."""
    if codes is None:
        return table
    values = table.dense()
    return evolve(table, values=np.where(is_code(values, codes), np.nan, values), complete=False)

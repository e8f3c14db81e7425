"""Finds the columns that never vary, and the range past which a cell is far out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.table.strays import extent, extremes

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


def usual_range(matrix: Array, explained: Explained | None = None) -> Bounds:
    """Return the bounds to which each column's cells are pulled in.

    `explained` is asked only if a cell is far out, since it fits lines and curves.
    """
    low, high, bottom, top = extent(matrix)
    is_beyond = (low < bottom) | (high > top)
    if is_beyond.any() and explained is not None:
        bottom, top = extremes(np.vstack([bottom, top, matrix[explained()]]))
        is_beyond = (low < bottom) | (high > top)
    lower = bottom - np.where(low < bottom, FAR_MARGIN, MARGIN) * (top - bottom)
    upper = top + np.where(high > top, FAR_MARGIN, MARGIN) * (top - bottom)
    return Bounds(lower, upper, bool(is_beyond.any()))

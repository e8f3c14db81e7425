"""Finds the columns that never vary, and the range past which a cell is far out."""

from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index

MIN_ROWS = 10
"""Fewer rows do not show what is usual."""
FAR_SHARE = 0.02
FAR_GAP = 3.0
"""A few cells are far out if this many times the range of the others lies between them."""
MARGIN = 1.0
"""A new cell may lie this many training ranges beyond that range."""
FAR_MARGIN = 0.5
_SAMPLE = 1000
_FEW_ROWS = 16
_ROUNDING = 1e-13
_FOLD = 64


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
    low, high = _extremes(cells)
    return high - low > _ROUNDING * np.abs(high)


def _extremes(matrix: Array) -> tuple[Array, Array]:
    """Return each column's least and greatest cell."""
    rows, width = matrix.shape
    if rows <= _SAMPLE or not width:
        return np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    # numpy goes row by row, so a few long rows are several times as quick as many short ones.
    whole = rows - rows % _FOLD
    folded, rest = matrix[:whole].reshape(-1, _FOLD * width), matrix[whole:]
    low = np.vstack([np.fmin.reduce(folded).reshape(_FOLD, width), rest])
    high = np.vstack([np.fmax.reduce(folded).reshape(_FOLD, width), rest])
    return np.fmin.reduce(low), np.fmax.reduce(high)


def usual_range(matrix: Array) -> Bounds:
    """Return the bounds to which each column's cells are pulled in.

    Only a few cells that lie far from all the others are pulled in, so a long tail stays as it is.
    """
    sample = np.sort(matrix[:: 1 + len(matrix) // _SAMPLE], axis=0)
    low, high = sample[0], sample[-1]
    has_gaps = np.isnan(high).any()  # They are sorted last.
    if has_gaps or len(sample) < len(matrix):
        low, high = _extremes(matrix)
    known = len(sample) - (np.isnan(sample).sum(axis=0) if has_gaps else 0)
    if not has_gaps and known >= MIN_ROWS:
        trimmed = max(int(known * FAR_SHARE), 1)
        bulk_low, bulk_high = sample[trimmed], sample[-1 - trimmed]
    else:
        bulk_low, bulk_high = _bulk_of_known(sample, known)
        low, high = np.where(known < MIN_ROWS, [[-np.inf], [np.inf]], [low, high])

    reach = FAR_GAP * (bulk_high - bulk_low)
    margin = MARGIN * (high - low)
    lower, upper, any_beyond = low - margin, high + margin, False
    for j in (np.maximum(high - bulk_high, bulk_low - low) > reach).nonzero()[0]:
        if reach[j] > 0:
            top = _last_usual(matrix[:, j], bulk_low[j], bulk_high[j])
            bottom = -_last_usual(-matrix[:, j], -bulk_high[j], -bulk_low[j])
            upper[j] = top + (FAR_MARGIN if top < high[j] else MARGIN) * (top - bottom)
            lower[j] = bottom - (FAR_MARGIN if bottom > low[j] else MARGIN) * (top - bottom)
            any_beyond |= top < high[j] or bottom > low[j]
    return Bounds(lower, upper, bool(any_beyond))


def _bulk_of_known(sample: Array, known: Array | int) -> tuple[Array, Array]:
    """Return the range of all but the outermost `known` cells, and NaN where they are too few."""
    trimmed = np.maximum(known * FAR_SHARE, 1).astype(np.intp).clip(max=len(sample) - 1)
    columns = np.arange(sample.shape[1])
    bulk = sample[trimmed, columns], sample[known - 1 - trimmed, columns]
    low, high = np.where(known < MIN_ROWS, np.nan, bulk)
    return low, high


def _last_usual(cells: Array, bulk_low: float, bulk_high: float) -> float:
    """Return the largest cell before the first wide gap above the bulk."""
    tail = np.append(bulk_high, np.sort(cells[cells > bulk_high]))
    wide = np.diff(tail) > FAR_GAP * (tail[:-1] - bulk_low)
    return float(tail[np.argmax(wide)] if wide.any() else tail[-1])

"""Finds the cells that lie far from the rest of their column: a few of any kind, and codes."""

from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index

MIN_ROWS = 10
"""Fewer rows, or fewer different values, do not show what is usual."""
FEW = 3
FAR_GAP = 3.0
"""A few cells are far out if this many times the range of the others lies between them."""
CLEAR_GAP = 2.0
"""The gap that puts a cell beyond doubt, if the others are many and even."""
SAMPLE = 1000
ALL = slice(None)

# At each end of a column, `FEW` cells or this share of them can be far out without being a code.
_FAR_SHARE = 0.02
_LEAST_ROWS = 7
_FOLD = 64
_MOST_SKEW = 15.0
# The gap, in ranges of the others, before a column's only negative value, before another value of
# 0 or less at its low end, and before a number of nines.
_NEGATIVE_GAP, _LOW_GAP, _NINES_GAP = 0.1, 0.5, 1.0
_NINES = {10.0**digits - 1 for digits in range(2, 10)}
_MOST_ZEROS = 0.25


class Extent(NamedTuple):
    """Each column's least and greatest cell, and the same without those that are far out."""

    low: Array
    high: Array
    usual_low: Array
    usual_high: Array

    def far(self, matrix: Array) -> Array:
        """Mark the cells that are far out."""
        return (matrix < self.usual_low) | (matrix > self.usual_high)


def extremes(matrix: Array) -> tuple[Array, Array]:
    """Return each column's least and greatest cell."""
    rows, width = matrix.shape
    if rows <= SAMPLE or not width:
        return np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    # numpy goes row by row, so a few long rows are several times as quick as many short ones.
    whole = rows - rows % _FOLD
    folded, rest = matrix[:whole].reshape(-1, _FOLD * width), matrix[whole:]
    low = np.vstack([np.fmin.reduce(folded).reshape(_FOLD, width), rest])
    high = np.vstack([np.fmax.reduce(folded).reshape(_FOLD, width), rest])
    return np.fmin.reduce(low), np.fmax.reduce(high)


def extent(matrix: Array, gap: float = FAR_GAP, columns: Index | slice = ALL) -> Extent:
    """Find the few cells past a wide gap. A long tail has none, and a short column no limits."""
    positions = np.arange(matrix.shape[1])[columns]
    if len(matrix) < _LEAST_ROWS:
        return Extent(*np.full((4, len(positions)), np.inf) * [[-1], [1], [-1], [1]])
    sample = np.sort(matrix[:: 1 + len(matrix) // SAMPLE, columns], axis=0)  # Gaps are sorted last.
    known = len(sample) - np.isnan(sample).sum(axis=0)
    few = np.minimum(np.maximum(known // MIN_ROWS, 1), FEW)
    trimmed = np.maximum(known * _FAR_SHARE, few).astype(np.intp)
    each = np.arange(len(positions))
    bulk_low, bulk_high = sample[trimmed, each], sample[known - 1 - trimmed, each]

    low, high = (ends[columns] for ends in extremes(matrix))
    is_short = known < _LEAST_ROWS
    reach = np.where(is_short | (bulk_high == bulk_low), np.inf, gap * (bulk_high - bulk_low))
    usual_low, usual_high = low.copy(), high.copy()
    for j in (high - bulk_high > reach).nonzero()[0]:
        usual_high[j] = _last_usual(matrix[:, positions[j]], bulk_low[j], bulk_high[j], gap)
    for j in (bulk_low - low > reach).nonzero()[0]:
        usual_low[j] = -_last_usual(-matrix[:, positions[j]], -bulk_high[j], -bulk_low[j], gap)
    if is_short.any():
        low[is_short] = usual_low[is_short] = -np.inf
        high[is_short] = usual_high[is_short] = np.inf
    return Extent(low, high, usual_low, usual_high)


def _last_usual(cells: Array, bulk_low: float, bulk_high: float, gap: float) -> float:
    """Return the largest cell before the first wide gap above the bulk."""
    cells = np.ascontiguousarray(cells)
    tail = np.append(bulk_high, np.sort(cells[cells > bulk_high]))
    # The bulk leaves out the lowest cells, which count as far as they are within its own range.
    bottom = cells[cells >= 2 * bulk_low - bulk_high].min()
    wide = np.diff(tail) > gap * (tail[:-1] - bottom)
    return float(tail[np.argmax(wide)] if wide.any() else tail[-1])


def find_codes(matrix: Array) -> Array | None:
    """Find the whole numbers that repeat past a gap, as codes for a missing reading do.

    Returns:
        Two rows: the code below and the code above each column's values, infinite where there is
        none. None if no column has one.
    """
    if len(matrix) < MIN_ROWS:
        return None
    sample = np.sort(matrix[:: 1 + len(matrix) // SAMPLE], axis=0)
    steps = np.fmax(sample[1:] - sample[:-1], 0)
    if steps.all():  # No cell repeats.
        return None
    # Rule out most columns at once: in a step beside a whole number that repeats, a code stands
    # further off than evenly spaced levels, and by a good share of the column's range.
    least = np.maximum(1.5 / (steps > 0).sum(axis=0).clip(1), _NEGATIVE_GAP / 4)
    is_wide = steps > least * steps.sum(axis=0)
    repeats = sample[1:] == np.rint(sample[:-1])
    beside_a_repeat = is_wide[1:] & repeats[:-1] | is_wide[:-1] & repeats[1:]
    codes = np.full((2, matrix.shape[1]), np.inf) * [[-1], [1]]
    for j in np.flatnonzero(beside_a_repeat.any(axis=0)):
        values, counts = np.unique(sample[~np.isnan(sample[:, j]), j], return_counts=True)
        codes[0, j] = _code_at_start(values, counts, -np.inf)
        codes[1, j] = _code_at_start(values[::-1], counts[::-1], np.inf)
    return codes if np.isfinite(codes).any() else None


def _code_at_start(values: Array, counts: Array, none: float) -> float:
    """Return the innermost of up to three codes among the first of a column's sorted values."""
    count = 1 + int(np.abs(np.diff(values[: FEW + 1])).argmax())
    code, others = values[count - 1], values[count:]
    if len(others) < 2 or counts[count - 1] < 2 or (values[:count] % 1).any():
        return none
    cells = counts[:count].sum()
    if code == 0 and cells > _MOST_ZEROS * counts.sum():  # The amount of something often absent.
        return none
    is_familiar = code in _NINES or code <= 0 < others[0] - code
    gap = FAR_GAP
    if len(others) < MIN_ROWS:  # The levels of a design are far apart too, but equally common.
        if not is_familiar or 2 * cells > np.median(counts[count:]):
            return none
    elif is_familiar and cells >= FEW:
        gap = _NINES_GAP if code > 0 else _LOW_GAP
        if code < 0 <= others[0]:
            gap = _NEGATIVE_GAP
    span = abs(others[-1 - len(others) // 20] - others[0])  # The other end may be far out as well.
    return float(code) if abs(others[0] - code) > max(gap * span, code < 0) else none


def is_code(matrix: Array, codes: Array) -> Array:
    """Mark the cells at or beyond what `find_codes` found."""
    return (matrix <= codes[0]) | (matrix >= codes[1])


def far_cells(matrix: Array, gap: float = FAR_GAP, beyond_doubt: bool = False) -> Array:
    """Mark the codes, and the few cells past a wide gap among the rest.

    With `beyond_doubt`, spare the cells that a long tail or a few levels would account for.
    """
    codes = find_codes(matrix)
    rest = matrix if codes is None else np.where(is_code(matrix, codes), np.nan, matrix)
    far = extent(rest, gap).far(rest)
    if beyond_doubt:
        for j in np.flatnonzero(far.any(axis=0)):
            far[:, j] = _beyond_any_tail(rest[:, j], far[:, j])
    return far if codes is None else far | is_code(matrix, codes)


def _beyond_any_tail(cells: Array, far: Array) -> Array:
    """Narrow down the far cells. A long tail goes on in wide steps, as do levels like 1, 2, 10."""
    usual = cells[~far & ~np.isnan(cells)]
    low, middle, high = np.quantile(usual, [0, 0.5, 1])
    share_above = np.clip((high - middle) / (high - low), 1e-9, 1 - 1e-9)
    skew = share_above / (1 - share_above)
    least = max(MIN_ROWS / len(np.unique(usual)), 1)
    below, above = CLEAR_GAP * (high - low) * np.clip([1 / skew, skew], least, _MOST_SKEW)
    left = (cells < low - below) | (cells > high + above)
    # The cells that were spared lengthen the tail, which may then reach the others.
    return _beyond_any_tail(cells, left) if 0 < left.sum() < far.sum() else left

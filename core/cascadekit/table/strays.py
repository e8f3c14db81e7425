"""Finds the rows that lie far from all others, and tells data from strays by the other rows."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.table.laws import FORMS, Law
from cascadekit.table.table import Table

MIN_ROWS = 10
"""Fewer rows do not show what is usual."""
FEW = 3
FAR_SHARE = 0.02
"""At each end of a column, this many cells or this share of them can be far out."""
FAR_GAP = 3.0
"""They are if this many times the range of the others lies between them."""
TARGET_GAP = 1.0
"""The same for a target, where one cell does more harm."""

Follows = Literal["curves", "lines", "labels"]
"""What may explain a far-out row. Each includes those after it."""

_FORMS_OF = {"curves": FORMS, "lines": FORMS[:1], "labels": ()}
_SAMPLE = 1000
_FOLD = 64
_MOST_SPARSE_CELLS = 100_000
_ROWS_PER_COLUMN, _MOST_COLUMNS = 6, 8
# A law explains a row that lies this many of its errors out, if it is right within this factor.
_CLEAR, _FACTOR = 4.0, 1.5
_BY_CHANCE = 0.05


class Extent(NamedTuple):
    """Each column's least and greatest cell, and the same without those that are far out."""

    low: Array
    high: Array
    usual_low: Array
    usual_high: Array

    def far(self, matrix: Array) -> Array:
        """Mark the cells that are far out."""
        return (matrix < self.usual_low) | (matrix > self.usual_high)


class FarRows(NamedTuple):
    """What a table's other rows say of those that are far out, for one target.

    Attributes:
        explained: Marks the far-out rows that they explain. These are data.
        strays: Marks the rows with a far-out target that they do not explain.
        law: The line or curve through the usual and the explained rows, if one explains any.
    """

    explained: Array
    strays: Array
    law: Law | None


def far_rows(
    X: Table, y: Array, weights: Array | None = None, follows: Follows = "curves"
) -> FarRows:
    """Judge the rows that are far out in a number or in the target.

    Args:
        X: The training rows.
        y: One quantity for each, or NaN.
        weights: A weight per row, or None. Rows of weight 0 are left out.
        follows: What the learner can follow: see `Tags.follows`.

    Returns:
        Which of them the other rows explain, and by what.
    """
    if weights is not None and not weights.all():
        y = np.where(weights > 0, y, np.nan)
    _, cells = numbers_of(X)
    far_cells = extent(cells[~np.isnan(y)]).far(cells).sum(axis=1) > 0
    return judge(X, y, far_cells, extent(y[:, None], TARGET_GAP).far(y[:, None])[:, 0], follows)


def clip_strays(
    X: Table, y: Array, weights: Array | None = None, follows: Follows = "curves"
) -> Array:
    """Draw in the few far-out targets that the other rows do not explain.

    They would dominate a squared error. The further out a stray was, the less it is believed, and
    the closer to the others it ends. More than three may be a rare event, and are left alone.

    Args:
        X: The training rows.
        y: A matrix with a column per target.
        weights: A weight per row, or None. Rows of weight 0 are left out.
        follows: What the learner can follow: see `Tags.follows`.

    Returns:
        A matrix like `y`.
    """
    counted = y if weights is None else y[weights > 0]
    if len(counted) < 2 * MIN_ROWS:  # Among so few, an honest long tail has wide gaps too.
        return y
    low, high, usual_low, usual_high = extent(counted, TARGET_GAP)
    for j in np.flatnonzero((low < usual_low) | (high > usual_high)):
        strays = far_rows(X, y[:, j], weights, follows).strays
        if strays.sum() <= FEW:
            y = y.copy()
            nearest = y[strays, j].clip(usual_low[j], usual_high[j])
            beyond = y[strays, j] - nearest
            span = usual_high[j] - usual_low[j]
            y[strays, j] = nearest + beyond / np.maximum(np.abs(beyond) / span, 1) ** 2
    return y


def numbers_of(X: Table) -> tuple[Index, Array]:
    """Return the positions and cells of the used numbers. A large sparse table has none."""
    columns = X.columns
    if sparse.issparse(X.values) and math.prod(X.values.shape) > _MOST_SPARSE_CELLS:
        return np.empty(0, dtype=np.intp), np.empty((len(X), 0))
    if columns.all_numbers and not columns.unused:
        return np.arange(len(columns.names)), X.dense()
    names = [name for name in columns.used if columns.kind(name) == "number"]
    numbers = np.array([columns.position(name) for name in names], dtype=np.intp)
    return numbers, X.dense().take(numbers, axis=1)


def extremes(matrix: Array) -> tuple[Array, Array]:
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


def extent(matrix: Array, gap: float = FAR_GAP) -> Extent:
    """Find the few cells past a wide gap. A long tail has none, and a short column no limits."""
    if len(matrix) < MIN_ROWS:
        return Extent(*np.full((4, matrix.shape[1]), np.inf) * [[-1], [1], [-1], [1]])
    sample = np.sort(matrix[:: 1 + len(matrix) // _SAMPLE], axis=0)  # Gaps are sorted last.
    known = len(sample) - np.isnan(sample).sum(axis=0)
    trimmed = np.maximum(known * FAR_SHARE, np.minimum(known // MIN_ROWS, FEW)).astype(np.intp)
    columns = np.arange(sample.shape[1])
    bulk_low, bulk_high = sample[trimmed, columns], sample[known - 1 - trimmed, columns]

    low, high = extremes(matrix)
    reach = gap * (bulk_high - bulk_low)
    beyond = np.maximum(high - bulk_high, bulk_low - low)
    is_short = known < MIN_ROWS
    low[is_short], high[is_short] = -np.inf, np.inf
    usual_low, usual_high = low.copy(), high.copy()
    for j in ((beyond > reach) & (reach > 0) & ~is_short).nonzero()[0]:
        usual_high[j] = _last_usual(matrix[:, j], bulk_low[j], bulk_high[j], gap)
        usual_low[j] = -_last_usual(-matrix[:, j], -bulk_high[j], -bulk_low[j], gap)
    return Extent(low, high, usual_low, usual_high)


def _last_usual(cells: Array, bulk_low: float, bulk_high: float, gap: float) -> float:
    """Return the largest cell before the first wide gap above the bulk."""
    tail = np.append(bulk_high, np.sort(cells[cells > bulk_high]))
    # The bulk leaves out the lowest cells, which count as far as they are within its own range.
    bottom = cells[cells >= 2 * bulk_low - bulk_high].min()
    wide = np.diff(tail) > gap * (tail[:-1] - bottom)
    return float(tail[np.argmax(wide)] if wide.any() else tail[-1])


def judge(
    X: Table, y: Array, far_cells: Array, far_target: Array, follows: Follows = "curves"
) -> FarRows:
    """Ask the other rows about those marked as far out in a feature, or in the target."""
    known = ~np.isnan(y)
    far = (far_cells | far_target) & known
    usual = known & ~far
    explained = np.zeros(len(y), dtype=bool)
    law = None
    is_large_and_sparse = sparse.issparse(X.values) and not len(numbers_of(X)[0])
    if far.any() and usual.sum() >= _ROWS_PER_COLUMN and not is_large_and_sparse:
        explained, law = _on_a_law(X, y, np.flatnonzero(usual), np.flatnonzero(far), follows)
        middle = np.median(y[usual])
        for alike in (far_target & (y < middle), far_target & (y > middle)):
            if _are_set_apart(X, y, alike, usual):
                explained |= alike
    return FarRows(explained, far_target & ~explained, law)


def _on_a_law(
    X: Table, y: Array, usual: Index, far: Index, follows: Follows
) -> tuple[Array, Law | None]:
    """Mark the far rows that a law of the usual rows predicts, and fit the best law to both."""
    values = X.dense()
    is_positive = min(y[usual].min(), y[far].min()) > 0
    usual = usual[:: 1 + len(usual) // _SAMPLE]
    columns = _telling_columns(X, y, usual)
    explained = np.zeros(len(y), dtype=bool)
    if not len(columns):
        return explained, None

    def error(law: Law) -> float:
        """The error on the usual rows, with the penalty of the Bayesian information criterion."""
        penalty = len(usual) ** (len(law.slopes) / len(usual))
        return math.sqrt(penalty * np.mean((law(values[usual]) - y[usual]) ** 2))

    forms = []
    line_error = error(Law.fit(values[usual], y[usual], columns, *FORMS[0]))
    for powers, target_power in _FORMS_OF[follows]:
        if target_power < 1 and not is_positive:
            continue
        law = Law.fit(values[usual], y[usual], columns, powers, target_power)
        if error(law) > line_error:  # The usual rows show no such curve.
            continue
        overruled = law(values[far], margin=0)
        actual, expected = y[far] - overruled, law(values[far]) - overruled
        is_clear = np.abs(actual) > _CLEAR * error(law)
        ratio = np.divide(expected, actual, out=np.zeros(len(far)), where=is_clear)
        agrees = (ratio > 1 / _FACTOR) & (ratio < _FACTOR)
        if agrees.any():
            explained[far[agrees]] = True
            forms.append((powers, target_power))
    rows = np.append(usual, np.flatnonzero(explained))
    laws = (Law.fit(values[rows], y[rows], columns, *form) for form in forms)
    return explained, min(laws, key=error, default=None)


def _telling_columns(X: Table, y: Array, usual: Index) -> Index:
    """Choose, one by one, the numbers that go best with what is left of the target."""
    numbers, cells = numbers_of(X)
    cells = cells[usual]
    low, high = extremes(cells)
    numbers, cells = numbers[high > low], cells[:, high > low]
    cells = np.nan_to_num((cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0))
    left = y[usual] - y[usual].mean()
    chosen = []
    for _ in range(min(len(usual) // _ROWS_PER_COLUMN, _MOST_COLUMNS, len(numbers))):
        sizes = (cells**2).sum(axis=0).clip(1e-9)
        gains = (left @ cells) ** 2 / sizes
        best = gains.argmax()
        if gains[best] <= math.log(len(usual)) * np.mean(left**2):  # Chance gives as much.
            break
        chosen.append(numbers[best])
        axis = cells[:, best] / math.sqrt(sizes[best])
        left = left - axis * (axis @ left)
        cells = cells - np.outer(axis, axis @ cells)
    return np.array(chosen, dtype=np.intp)


def _are_set_apart(X: Table, y: Array, alike: Array, usual: Array) -> bool:
    """Tell whether rows with like targets also share a label, or an end of a column, alone."""
    count = min(alike.sum(), FEW)
    used = [X.columns.position(name) for name in X.columns.used]
    if count < 2 or 2 * len(used) > _BY_CHANCE * math.comb(usual.sum() + count, count):
        return False
    own, others = X.dense()[alike][:, used], X.dense()[usual][:, used]
    low, high = extremes(others)
    at_an_end = (own < low).all(axis=0) | (own > high).all(axis=0)
    share_a_value = (own == own[0]).all(axis=0) & (others != own[0]).all(axis=0)
    # A code for a missing reading stands in a feature and in the target alike.
    is_code = (own == y[alike, None]).all(axis=0) & y[alike].any()
    return bool(((at_an_end | share_a_value) & ~is_code).any())

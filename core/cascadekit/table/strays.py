"""Asks the other rows about those that are far out, to tell data from strays."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.table.extent import FEW, MIN_ROWS, SAMPLE, extremes, far_cells
from cascadekit.table.laws import FORMS, Inputs, Law
from cascadekit.table.table import Table

TARGET_GAP = 1.0
"""A target is far out past a gap of this many ranges, since one cell of it does more harm."""

Follows = Literal["curves", "lines", "labels"]
"""What may explain a far-out row. Each includes those after it."""

_FORMS_OF = {"curves": FORMS, "lines": FORMS[:1], "labels": ()}
_MOST_SPARSE_CELLS = 100_000
_ROWS_PER_COLUMN, _MOST_COLUMNS, _MOST_LEVELS = 6, 12, 32
# A law explains a row that lies this many of its errors out, if it is right within this factor.
_CLEAR, _FACTOR = 4.0, 1.5
_BY_CHANCE = 0.05
_MOST_STRAYS = 1 / 6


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
    known = ~np.isnan(y)
    in_features, in_target = np.zeros((2, len(y)), dtype=bool)
    in_features[known] = far_cells(quantities_of(X)[1][known]).any(axis=1)
    in_target[known] = far_cells(y[known, None], TARGET_GAP)[:, 0]
    return judge(X, y, in_features, in_target, follows)


def clip_strays(
    X: Table, y: Array, weights: Array | None = None, follows: Follows = "curves"
) -> Array:
    """Draw in the few far-out targets that the other rows do not explain.

    They would dominate a squared error. The further out a stray was, the less it is believed, and
    the closer to the others it ends. Ten or more, or over a sixth of the rows, may be a real
    outcome, and are left alone.

    Args:
        X: The training rows.
        y: A matrix with a column per target.
        weights: A weight per row, or None. Rows of weight 0 are left out.
        follows: What the learner can follow: see `Tags.follows`.

    Returns:
        A matrix like `y`.
    """
    counted = np.ones(len(y), dtype=bool) if weights is None else weights > 0
    far = np.zeros(y.shape, dtype=bool)
    # Among few rows, an honest long tail has wide gaps too.
    far[counted] = far_cells(y[counted], TARGET_GAP, beyond_doubt=counted.sum() < 2 * MIN_ROWS)
    for j in np.flatnonzero(far.any(axis=0)):
        strays = far[:, j] & far_rows(X, y[:, j], weights, follows).strays
        if 0 < strays.sum() < MIN_ROWS and strays.sum() <= _MOST_STRAYS * counted.sum():
            usual = y[counted & ~far[:, j], j]
            nearest = y[strays, j].clip(np.nanmin(usual), np.nanmax(usual))
            beyond = y[strays, j] - nearest
            span = np.nanmax(usual) - np.nanmin(usual)
            y = y.copy()
            y[strays, j] = nearest + beyond / np.maximum(np.abs(beyond) / span, 1) ** 2
    return y


def quantities_of(X: Table) -> tuple[Index, Array]:
    """Return the positions and cells of the used numbers and dates: none of a large sparse X."""
    columns = X.columns
    if sparse.issparse(X.values) and math.prod(X.values.shape) > _MOST_SPARSE_CELLS:
        return np.empty(0, dtype=np.intp), np.empty((len(X), 0))
    if columns.all_numbers and not columns.unused:
        return np.arange(len(columns.names)), X.dense()
    names = [name for name in columns.used if columns.kind(name) in ("number", "date")]
    positions = np.array([columns.position(name) for name in names], dtype=np.intp)
    return positions, X.dense().take(positions, axis=1)


def judge(
    X: Table, y: Array, far_feature: Array, far_target: Array, follows: Follows = "curves"
) -> FarRows:
    """Ask the other rows about those marked as far out in a feature, or in the target."""
    known = ~np.isnan(y)
    far = (far_feature | far_target) & known
    usual = known & ~far
    explained = np.zeros(len(y), dtype=bool)
    law = None
    is_large_and_sparse = sparse.issparse(X.values) and not len(quantities_of(X)[0])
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
    usual = usual[:: 1 + len(usual) // SAMPLE]
    inputs = _telling_inputs(X, y, usual)
    explained = np.zeros(len(y), dtype=bool)
    if not len(inputs.columns):
        return explained, None

    def error(law: Law) -> float:
        """The error on the usual rows, with the penalty of the Bayesian information criterion."""
        penalty = len(usual) ** (len(law.slopes) / len(usual))
        return math.sqrt(penalty * np.mean((law(values[usual]) - y[usual]) ** 2))

    forms = []
    line_error = error(Law.fit(values[usual], y[usual], inputs, FORMS[0]))
    for form in _FORMS_OF[follows]:
        if form.target_power < 1 and not is_positive:
            continue
        law = Law.fit(values[usual], y[usual], inputs, form)
        if error(law) > line_error:  # The usual rows show no such curve.
            continue
        overruled = law(values[far], margin=0)
        actual, expected = y[far] - overruled, law(values[far]) - overruled
        is_clear = np.abs(actual) > _CLEAR * error(law)
        ratio = np.divide(expected, actual, out=np.zeros(len(far)), where=is_clear)
        agrees = (ratio > 1 / _FACTOR) & (ratio < _FACTOR)
        if agrees.any():
            explained[far[agrees]] = True
            forms.append(form)
    rows = np.append(usual, np.flatnonzero(explained))
    laws = (Law.fit(values[rows], y[rows], inputs, form) for form in forms)
    return explained, min(laws, key=error, default=None)


def _telling_inputs(X: Table, y: Array, usual: Index) -> Inputs:
    """Choose, one by one, the quantities and labels that go best with what is left of `y`."""
    values = X.dense()[usual]
    pairs = [(j, np.nan) for j in quantities_of(X)[0]]
    for j in (X.columns.position(name) for name in X.columns.used if name in X.columns.levels):
        levels, counts = np.unique(values[:, j], return_counts=True)
        is_common = (counts >= max(FEW, len(usual) / _MOST_LEVELS)) & ~np.isnan(levels)
        pairs += [(j, level) for level in levels[is_common]]
    columns, levels = np.reshape(pairs, (-1, 2)).T
    candidates = Inputs(columns.astype(np.intp), levels)
    cells = candidates.cells(values)
    low, high = extremes(cells)
    numbers, cells = np.flatnonzero(high > low), cells[:, high > low]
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
    return Inputs(candidates.columns[chosen], candidates.levels[chosen])


def _are_set_apart(X: Table, y: Array, alike: Array, usual: Array) -> bool:
    """Tell whether rows with like targets crowd at a label or an end of a column, beyond chance."""
    count = int(alike.sum())
    used = [X.columns.position(name) for name in X.columns.used]
    if count < 2 or not used:
        return False
    own, others = X.dense()[alike][:, used], X.dense()[usual][:, used]
    # How many other rows lie among them, by the reading that leaves fewest.
    among = np.minimum(np.sum(~(others > own.max(0)), 0), np.sum(~(others < own.min(0)), 0))
    share_a_value = (own == own[0]).all(axis=0)
    among[share_a_value] = (others == own[0]).sum(axis=0)[share_a_value]
    # A code for a missing reading stands in a feature and in the target alike.
    among[(own == y[alike, None]).all(axis=0) & y[alike].any()] = len(others)
    fewest = among.min()
    ranks = np.arange(1, count + 1)
    chance = 2 * len(used) * np.prod((fewest + ranks) / (len(others) + ranks))
    return bool(fewest <= FEW * count and chance <= _BY_CHANCE)

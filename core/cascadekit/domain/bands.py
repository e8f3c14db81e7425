"""Finds sums that are not constant, but that all rows keep within narrow limits.

The assays of a mixture add up to between 95 and 99%, and the ingredients of a concrete, each over
its density, fill about a cubic metre. A corner of the columns' ranges is far from either.
"""

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.domain.rules import EXACT, ConstantSum, complete_part

MAX_COLUMNS = 30
# The others must explain all but this share of a column's variance: a variance inflation of 5.
UNEXPLAINED = 0.2
# A term stays in a sum if the sum's variance grows by this factor without it.
NEEDED = 1.2
# Keeps the correlations invertible where a relation is exact.
RIDGE = 1e-10


def bands(sample: Array, values: Array, numeric: Index) -> list[ConstantSum]:
    """Find such sums of the `numeric` columns, in a `sample` of distinct rows of `values`."""
    sample, numeric = complete_part(sample, numeric)
    if not len(sample):
        return []
    numeric = numeric[np.ptp(sample[:, numeric], axis=0) > 0]
    width = len(numeric)
    if not 2 <= width <= MAX_COLUMNS:
        return []
    spread = sample[:, numeric].std(axis=0)
    correlation = np.corrcoef(sample[:, numeric].T) + RIDGE * np.eye(width)
    found = []
    left = list(range(width))
    while len(left) > 1:
        # Take out the column that the others explain best, until none is explained well.
        inflation = np.diag(np.linalg.inv(correlation[np.ix_(left, left)]))
        if inflation.max() < 1 / UNEXPLAINED:
            break
        explained = left.pop(int(np.argmax(inflation)))
        members, weights, unexplained = _regress(correlation, explained, left)
        cells = sample[:, numeric[members]]
        if _is_beyond_chance(unexplained, len(np.unique(cells, axis=0)), width):
            weights = _readable(cells, weights / spread[members])
            found.append(_band(values, numeric[members], weights))
    return found


def _regress(correlation: Array, explained: int, others: list[int]) -> tuple[Index, Array, float]:
    """Regress a standardised column on those of `others` that it needs, by backward elimination.

    Returns:
        The columns of the residual, `explained` among them, their weights in it, and its variance.
    """
    members = [explained, *others]
    while True:
        precision = np.linalg.inv(correlation[np.ix_(members, members)])
        # The squared partial correlation of each other member with the explained column.
        partial = precision[0, 1:] ** 2 / (precision[0, 0] * np.diag(precision)[1:])
        if len(members) == 2 or partial.min() > 1 - 1 / NEEDED:
            order = np.argsort(members)
            return np.array(members)[order], precision[0, order], 1 / precision[0, 0]
        del members[1 + int(np.argmin(partial))]


def _is_beyond_chance(unexplained: float, runs: int, width: int) -> bool:
    """Compare with the thinnest direction that independent columns have (Marchenko and Pastur)."""
    by_chance = (1 - np.sqrt(width / runs)) ** 2
    return runs >= 2 * width + 4 and unexplained < min(UNEXPLAINED, by_chance / 4)


def _readable(cells: Array, weights: Array) -> Array:
    """Return the weights' signs if those make as steady a sum, and otherwise round them."""
    weights = weights / np.abs(weights).max() * np.sign(weights[0])
    signs = np.sign(weights)
    if (cells @ signs).std() * np.abs(weights).mean() <= 1.5 * (cells @ weights).std():
        return signs
    return np.array([float(f"{weight:.3g}") for weight in weights])


def _band(values: Array, columns: Index, weights: Array) -> ConstantSum:
    sums = values[:, columns] @ weights
    low = np.nanmin(sums)
    high = np.nanmax(sums)
    exact = EXACT * np.nanmax(np.abs(values[:, columns] * weights))
    return ConstantSum(columns, weights, float(low + high) / 2, float((high - low) / 2 + exact))

"""Target statistics of cells: the sets of rows that agree in each of several discrete columns."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cascadekit import Array, Index, Training, weighted_moments
from cascadekit_plugins.features.enriched import weights_of

_PRIOR_ROWS = 3.0
"""The rows that the overall mean counts for, in the mean of a cell."""
_EVIDENCE = 2.0
"""A cross is kept from this many standard errors."""


class Cells(NamedTuple):
    """The cells of some crosses.

    Attributes:
        columns: The table's columns that are crossed.
        members: A row for each of those and a column per cross, with 1 where it takes part.
        keys: The hash of each cell that training had, ascending.
        statistics: For each key, the share of the rows and the mean of each standardised target.
    """

    columns: Index
    members: Array
    keys: Array
    statistics: Array

    @classmethod
    def learn(cls, rows: Training, y: Array, columns: Index, members: Array) -> tuple[Self, Array]:
        """Return the cells, and the new columns of the training rows, held out."""
        cells, keys = _number_cells(rows, columns, members)
        statistics = _statistics(cells, len(keys), y, weights_of(rows))
        order = np.argsort(keys)
        held_out = _held_out(rows, cells, len(keys), y).reshape(len(rows), -1)
        return cls(columns, members, keys[order], statistics[order]), held_out

    def __call__(self, values: Array) -> Array:
        """Return the statistics of each row's cell in each cross: 0 for a cell that is new."""
        keys = _keys(values, self.columns, self.members)
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        is_known = self.keys[places] == keys
        return (self.statistics[places] * is_known[:, :, None]).reshape(len(values), -1)


def choose_crosses(rows: Training, residuals: Array, columns: Index, most: int) -> Array:
    """Return the `members` of the crosses in whose cells the residuals of other folds repeat."""
    count = len(columns)
    # All columns together find the rows that repeat.
    sizes = sorted({1, 2, 3, count} - {0})
    offers = [cross for size in sizes for cross in combinations(range(count), size)]
    members = np.zeros((count, len(offers)), dtype=np.uint64)
    for j, cross in enumerate(offers):
        members[cross, j] = 1
    if not offers or not most:
        return members[:, :0]
    cells, keys = _number_cells(rows, columns, members)
    expected = np.nan_to_num(_held_out(rows, cells, len(keys), residuals)[:, :, 1:])
    weights = weights_of(rows)
    agreement = np.einsum("ijk,ik->ij", expected, _standardised(residuals, weights))
    # Each pair of rows in a cell is counted from both sides, which doubles the variance.
    standard_error = np.sqrt(2 * weights**2 @ agreement**2)
    evidence = weights @ agreement / np.where(standard_error > 0, standard_error, 1)
    ranked = np.argsort(-evidence, kind="stable")[:most]
    return members[:, ranked[evidence[ranked] > _EVIDENCE]]


def _keys(values: Array, columns: Index, members: Array) -> Array:
    """Hash each row's cell in each cross. A gap is a value like any other."""
    cells = values.take(columns, axis=1) + 0.0  # Turns -0 into 0.
    cells[np.isnan(cells)] = np.inf
    bits = cells.view(np.uint64) + (columns + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):  # Mix well, or the sums of different cells would often be equal.
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0xD6E8FEB86659FD93)
    return (bits ^ bits >> np.uint64(32)) @ members


def _number_cells(rows: Training, columns: Index, members: Array) -> tuple[Index, Array]:
    """Return the number of each row's cell in each cross, and each number's key."""
    keys = _keys(rows.X.dense(), columns, members)
    cells, distinct = pd.factorize(keys.T.ravel())
    return cells.reshape(keys.T.shape).T.copy(), distinct


def _standardised(y: Array, weights: Array) -> Array:
    mean, spread = weighted_moments(y, weights)
    return (y - mean) / spread


def _statistics(cells: Index, count: int, y: Array, weights: Array) -> Array:
    """Return for each of `count` cells its share of the rows and its shrunk mean targets."""
    starts = np.arange(len(cells) + 1) * cells.shape[1]
    holds = sparse.csc_array((np.ones(cells.size), cells.ravel(), starts), (count, len(cells)))
    sums = holds @ np.column_stack([weights, _standardised(y, weights) * weights[:, None]])
    sums[:, 1:] /= sums[:, :1] + _PRIOR_ROWS
    sums[:, 0] /= weights.sum()
    return sums


def _held_out(rows: Training, cells: Index, count: int, y: Array) -> Array:
    """Return `_statistics` by row and cross, each from the training part of the row's split."""
    weights = weights_of(rows)
    held_out = np.full((*cells.shape, 1 + y.shape[1]), np.nan)
    for train, test in rows.covering_splits():
        statistics = _statistics(cells[train], count, y[train], weights[train])
        held_out[test] = statistics.take(cells[test], axis=0)
    return held_out

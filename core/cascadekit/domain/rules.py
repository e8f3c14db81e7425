"""Finds what all the rows of a table obey: constant sums, and columns that belong to a label.

Few rows obey many rules by chance, so each rule needs evidence. The functions take the matrix of
a `Table`, and name columns by their position in it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from cascadekit.arrays import Array, Index

EXACT = 1e-9
# Thirds that are written as whole percentages add up to 99.
ROUNDING = 0.011
MIN_RUNS = 4
# How likely a tie may be to arise by chance. Numbers are tried in far more pairs than labels.
LABEL_CHANCE = 0.05
NUMBER_CHANCE = 1e-6
MAX_LABELS = 1000
MAX_KEY_NUMBERS = 100
# With more different labels than this share of the rows, too few repeat to show a tie.
MAX_DISTINCT = 0.75


class ConstantSum(NamedTuple):
    """Columns that, each times its weight, add up to `total` in every row, give or take `slack`."""

    columns: Index
    weights: Array
    total: float
    slack: float

    def broken(self, values: Array) -> Array:
        """Mark the rows that have another sum."""
        return np.abs(values[:, self.columns] @ self.weights - self.total) > self.slack


class Tie(NamedTuple):
    """A key column that decides others, as a drug's name decides its molecular weight.

    Attributes:
        columns: The key, and then the columns that belong to it.
        values: Their cells, in a row for each value of the key, in ascending order. None if the
            model's file left them out: they are parts of training rows.
    """

    columns: Index
    values: Array | None

    def broken(self, values: Array) -> Array:
        """Mark, in a column per owned column, the cells that do not go with their row's key."""
        cells = values[:, self.columns]
        if self.values is None:
            return np.zeros_like(cells[:, 1:], dtype=bool)
        place = np.searchsorted(self.values[:, 0], cells[:, 0]).clip(max=len(self.values) - 1)
        expected = self.values[place]
        differs = np.abs(cells - expected) > EXACT * np.abs(expected)
        known_key = cells[:, 0] == expected[:, 0]
        return differs[:, 1:] & known_key[:, None]


def complete_part(sample: Array, numeric: Index) -> tuple[Array, Index]:
    """Return rows of `sample`, and those of the `numeric` columns that have no gap in them."""
    gaps = np.isnan(sample[:, numeric])
    # Give up a few rows to keep a column with few gaps, unless that costs most of the rows.
    usable = gaps.mean(axis=0) <= 0.1
    if gaps[:, usable].any(axis=1).mean() > 0.5:
        usable = ~gaps.any(axis=0)
    return sample[~gaps[:, usable].any(axis=1)], numeric[usable]


def constant_sums(sample: Array, values: Array, numeric: Index) -> list[ConstantSum]:
    """Find the sums among the `numeric` columns in a `sample` of distinct rows of `values`.

    Each weight is 1 or -1.
    """
    sample, numeric = complete_part(sample, numeric)
    if len(sample) < MIN_RUNS:
        return []
    spread = sample[:, numeric].std(axis=0)
    # Smallest spread first, or a mixture's sum would be accepted without its trace components.
    numeric = numeric[np.argsort(spread, kind="stable")][np.sort(spread) > 0]
    found = []
    for among, signs in _signed_combinations(sample[:, numeric]):
        order = np.argsort(numeric[among])
        rule = _checked_sum(values, numeric[among][order], signs[order], len(sample))
        if rule is not None:
            found.append(rule)
    return found


def _signed_combinations(values: Array) -> Iterator[tuple[Index, Array]]:
    """Yield columns and signs whose sum may be constant, by regressing each on those before it."""
    spread = values.std(axis=0)
    standard = (values - values.mean(axis=0)) / spread
    correlation = standard.T @ standard / len(values)
    # The factor of the correlations among `basis`, the independent columns so far. It grows by a
    # row for each, so every regression is two triangular solves.
    cholesky = np.zeros(correlation.shape)
    basis: list[int] = []
    for j in range(len(spread)):
        size = len(basis)
        factor = cholesky[:size, :size]
        shared = np.empty(0)
        if basis:
            shared = solve_triangular(factor, correlation[basis, j], lower=True, check_finite=False)
        unexplained = 1 - shared @ shared
        if unexplained < 0.01:
            slopes = solve_triangular(factor.T, shared, check_finite=False)
            weights = np.round(slopes * spread[j] / spread[basis])
            terms = np.abs(weights) == 1
            if terms.any():
                yield _without_idle_terms(values, np.array(basis)[terms], -weights[terms], j)
        if unexplained > 1e-10:
            cholesky[size, :size] = shared
            cholesky[size, size] = np.sqrt(unexplained)
            basis.append(j)


def _without_idle_terms(
    values: Array, columns: Index, signs: Array, last: int
) -> tuple[Index, Array]:
    """Drop the terms that do not steady the sum: rounding errors give tiny columns any slope."""
    terms = values[:, columns] * signs
    total = terms.sum(axis=1) + values[:, last]
    needed = (total[:, None] - terms).std(axis=0) > 1.5 * total.std()
    return np.append(columns[needed], last), np.append(signs[needed], 1.0)


def _checked_sum(values: Array, columns: Index, signs: Array, runs: int) -> ConstantSum | None:
    is_mixture = bool((signs > 0).all())
    # A sum with differences has many more forms to arise by chance in, so it needs more runs.
    spare_runs = 1 if is_mixture else 5
    if len(columns) < 2 or runs < len(columns) + spare_runs:
        return None
    # Of the two ways to write it, take the one with more terms added than taken away.
    if np.sum(signs) < 0 or (np.sum(signs) == 0 and signs[0] < 0):
        signs = -signs
    cells = values[:, columns]
    cells = cells[~np.isnan(cells).any(axis=1)]
    sums = cells @ signs
    exact = EXACT * np.abs(cells).max()
    total = float(f"{np.median(sums):.12g}")
    if abs(total) <= exact:
        total = 0.0
    deviation = np.abs(sums - total).max()
    # Parts of a mixture are rounded. Two columns that nearly cancel are merely correlated.
    rounding = 0.0
    if is_mixture:
        rounding = min(ROUNDING * abs(total), 0.05 * np.ptp(cells, axis=0).max())
    if deviation > max(exact, rounding):
        return None
    return ConstantSum(columns, signs, total, float(deviation + 10 * exact))


def ties(sample: Array, values: Array, is_label: Array, keys: Index, has_groups: bool) -> list[Tie]:
    """Find the columns that each of `keys` decides, in a `sample` of distinct rows of `values`."""
    codes = np.column_stack([pd.factorize(column)[0] for column in sample.T])
    runs = _one_row_per_run(codes) if has_groups else codes
    varies = codes.max(axis=0) > 0
    found = []
    for key in keys[varies[keys]]:
        others = np.flatnonzero(varies & (np.arange(len(varies)) != key))
        if is_label[key]:
            owned = _owned_by_label(codes, key, others, is_label)
        else:
            owned = _owned_by_number(runs, key, others)
        tie = _checked_tie(values, key, owned) if len(owned) else None
        if tie is not None:
            found.append(tie)
    return found


def _one_row_per_run(codes: Array) -> Array:
    """Merge rows that differ in one column only: a profile is one run, however many its times."""
    factors = np.random.default_rng(0).integers(1, 2**62, codes.shape[1])
    hashes = codes * factors
    without_each = hashes.sum(axis=1, keepdims=True) - hashes
    fewest = min(without_each.T, key=lambda column: len(pd.unique(column)))
    return codes[np.unique(fewest, return_index=True)[1]]


def _owned_by_label(codes: Array, key: int, others: Index, is_label: Array) -> Index:
    levels = codes[:, key].max() + 1
    if levels > MAX_LABELS:
        return others[:0]
    owned, log_chance = _constant_within(codes, key, others)
    repeated = levels <= MAX_DISTINCT * len(codes)
    # Two names for one thing, such as a drug and its structure, need no repeats.
    synonym = is_label[owned] & (codes[:, owned].max(axis=0) + 1 == levels) & (levels > 2)
    return owned[synonym | (repeated & (log_chance < np.log(LABEL_CHANCE)))]


def _owned_by_number(runs: Array, key: int, others: Index) -> Index:
    levels = len(pd.unique(runs[:, key]))
    if levels > min(MAX_KEY_NUMBERS, len(runs) / 2):
        return others[:0]
    owned, log_chance = _constant_within(runs, key, others)
    return owned[log_chance < np.log(NUMBER_CHANCE)]


def _constant_within(codes: Array, key: int, others: Index) -> tuple[Index, Array]:
    """Return the columns that are constant for each key, and the log of the chance of that.

    It is the chance that every further row of a key, drawn at random, repeats the one before it.
    """
    rows = np.flatnonzero(codes[:, key] >= 0)
    rows = rows[np.argsort(codes[rows, key], kind="stable")]
    repeats = np.flatnonzero(np.diff(codes[rows, key]) == 0)
    # A few pairs of rows rule out nearly all columns, which keeps a wide table quick.
    for pairs in (repeats[:: 1 + len(repeats) // 32], repeats):
        earlier = codes[np.ix_(rows[pairs], others)]
        later = codes[np.ix_(rows[pairs + 1], others)]
        agrees = ((earlier == later) | (earlier < 0) | (later < 0)).all(axis=0)
        others = others[agrees]
        earlier = earlier[:, agrees]
        later = later[:, agrees]
    log_chance = np.zeros(len(others))
    for k, column in enumerate(others):
        known = codes[rows, column]
        shares = np.bincount(known[known >= 0]) / max(np.sum(known >= 0), 1)
        repeated = later[(later[:, k] >= 0) & (earlier[:, k] >= 0), k]
        log_chance[k] = np.log(shares[repeated]).sum()
    return others, log_chance


def _checked_tie(values: Array, key: int, owned: Index) -> Tie | None:
    by_key = pd.DataFrame(values[:, owned]).groupby(values[:, key])
    low = by_key.min()
    high = by_key.max()
    holds = ~(high > low).any().to_numpy()
    if not holds.any() or len(low) > MAX_LABELS:
        return None
    table = np.column_stack([low.index.to_numpy(float), low.to_numpy()[:, holds]])
    return Tie(np.append(key, owned[holds]), table)

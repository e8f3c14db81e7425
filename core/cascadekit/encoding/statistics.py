"""Target statistics of levels and of texts, held out by the split plan."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.digest import digest
from cascadekit.folds.splits import Rows, Split
from cascadekit.table.targets import Target

MAX_OUTPUTS = 4
"""Statistics are made for at most this many targets, or of the most common classes."""
MAX_FOLDS = 10
_WARM_UP_ROUNDS = 4
_PRIOR_ROWS = (0.1, 100.0)
"""The least and the most rows that the overall mean counts for, in the mean of a level."""
_TEXT_PENALTY = 1.0
_TEXT_STEPS = 15
_TEXT_ROWS = 50_000
_EVIDENCE = 2.0
"""A held-out correlation counts from this many standard errors above 0."""


class TermEffects(NamedTuple):
    """A regression of the standardised targets on terms, and its held-out predictions."""

    slopes: Array
    intercepts: Array
    held_out: Array


def disjoint_splits(rows: Rows) -> list[Split]:
    """Return at most `MAX_FOLDS` splits, as safe as those of the plan, that test no row twice."""
    tested = np.zeros(len(rows), dtype=bool)
    splits = []
    for train, test in rows.splits():
        if len(fresh := test[~tested[test]]):
            tested[fresh] = True
            splits.append((train, fresh))
    if len(splits) <= MAX_FOLDS:
        return splits
    numbers = np.arange(len(splits))
    bundles = numbers * MAX_FOLDS // len(splits) if rows.rules.forward else numbers % MAX_FOLDS
    merged = []
    for bundle in range(MAX_FOLDS):
        trains, tests = zip(*(splits[j] for j in np.flatnonzero(bundles == bundle)), strict=True)
        in_every_train = np.bincount(np.concatenate(trains), minlength=len(rows)) == len(trains)
        merged.append((np.flatnonzero(in_every_train), np.sort(np.concatenate(tests))))
    return [(train, test) for train, test in merged if len(train)]


def covering_splits(rows: Rows) -> list[Split]:
    """Return `disjoint_splits`, and further splits among the rows that those leave untested."""
    splits: list[Split] = []
    positions = np.arange(len(rows))
    for _ in range(_WARM_UP_ROUNDS):
        found = disjoint_splits(rows)
        untested = np.ones(len(rows), dtype=bool)
        for train, test in found:
            splits.append((positions[train], positions[test]))
            untested[test] = False
        if not found or untested.sum() < 2:
            break
        rows, positions = rows.take(np.flatnonzero(untested)), positions[untested]
    return splits


class Supervision:
    """What target statistics are learned from.

    A training row's statistic comes from the training part of the split that tests it, and so from
    no target of that row, its group or later rows. It is 0 if no split tests the row.
    """

    def __init__(self, y: Array, target: Target, rows: Rows) -> None:
        self.all_y = y
        self.target = target
        self.rows = rows
        self.parts: list[tuple[Index | slice, Array, Array]] = []

    @cached_property
    def key(self) -> str:
        """Names the targets and the splits."""
        return digest(self.all_y, self.target.names, self.rows.key)

    @cached_property
    def outputs(self) -> Index:
        """The columns of `y` that get a statistic."""
        count = self.all_y.shape[1]
        if self.target.classes is None:
            return np.arange(min(count, MAX_OUTPUTS))
        if count == 2:
            return np.array([1])
        return np.sort(np.argsort(-self.all_y.sum(axis=0), kind="stable")[:MAX_OUTPUTS])

    @property
    def labels(self) -> list[str]:
        """What follows a column's name in the name of each of its statistics."""
        if len(self.outputs) == 1:
            return ["effect"]
        return [f"effect_{self.target.names[j]}" for j in self.outputs]

    @cached_property
    def splits(self) -> list[Split]:
        """The splits that hold the statistics out."""
        return covering_splits(self.rows)

    def _standardised(self, train: Index | slice, weights: Array) -> tuple[Array, Array]:
        """Return the targets of some rows with mean 0 and variance 1, and weights with mean 1."""
        y, weights = self.all_y[train][:, self.outputs], weights[train]
        if not weights.any():
            return np.zeros(y.shape), weights
        y = np.where(np.isnan(y), np.nanmean(y, axis=0), y) if np.isnan(y).any() else y
        weights = weights * (np.count_nonzero(weights) / weights.sum())
        mean = weights @ y / weights.sum()
        spread = np.sqrt(weights @ (y - mean) ** 2 / weights.sum())
        return (y - mean) / np.where(spread > 1e-13 * np.abs(mean), spread, np.inf), weights

    def prepared(self, weights: Array) -> Self:
        """Return a copy with the targets of each split, and of all rows, standardised.

        They serve all columns, and are freed with the copy before the matrix is assembled.
        """
        own = copy(self)
        trains: list[Index | slice] = [train for train, _ in own.splits]
        own.parts = [
            (train, *own._standardised(train, weights)) for train in (*trains, slice(None))
        ]
        return own

    def level_effects(self, slots: Index, size: int) -> tuple[Array, Array]:
        """Return how far each level's mean target lies from that of all rows, in SDs.

        The effects of each of `size` slots come first, and then the held-out ones of each row.
        """
        *by_split, overall = [_shrunk_means(slots[t], size, y, w) for t, y, w in self.parts]
        held_out = np.zeros((len(slots), len(self.outputs)))
        for (_, test), effects in zip(self.splits, by_split, strict=True):
            held_out[test] = effects[slots[test]]
        return overall, held_out

    def term_effects(self, terms: sparse.csr_matrix) -> TermEffects:
        """Fit a ridge regression of the standardised target on the weights of terms."""
        count, outputs = terms.shape[0], len(self.outputs)
        # All fits are solved at once. A row has weight 0 in those that must not see it.
        y = np.zeros((count, len(self.parts), outputs))
        weights = np.zeros(y.shape)
        for j, (train, own_y, own_weights) in enumerate(self.parts):
            y[train, j], weights[train, j] = own_y, own_weights[:, None]
        sample = slice(None, None, 1 + count // _TEXT_ROWS)
        flat = (count, -1)
        slopes, intercepts = _ridge(
            terms[sample], y.reshape(flat)[sample], weights.reshape(flat)[sample]
        )
        held_out = np.zeros((count, outputs))
        for j, (_, test) in enumerate(self.splits):
            own = slice(j * outputs, (j + 1) * outputs)
            held_out[test] = terms[test] @ slopes[:, own] + intercepts[own]
        return TermEffects(slopes[:, -outputs:], intercepts[-outputs:], held_out)

    def is_informative(self, held_out: Array) -> bool:
        """Tell whether held-out statistics go with some target more than chance would have it."""
        _, y, weights = self.parts[-1]
        agreement = (weights[:, None] * y) * held_out
        standard_error = np.sqrt((agreement**2).sum(axis=0))
        return not self.splits or bool((agreement.sum(axis=0) > _EVIDENCE * standard_error).any())


def _shrunk_means(slots: Index, size: int, y: Array, weights: Array) -> Array:
    """Return each slot's mean of standardised targets, shrunk to 0 by empirical Bayes."""
    counts = np.bincount(slots, weights, size)
    sums = np.column_stack([np.bincount(slots, weights * column, size) for column in y.T])
    total, levels = counts.sum(), np.count_nonzero(counts)
    if levels < 2 or total < levels + 0.5:
        return np.zeros(sums.shape)
    # The variances within and between levels, as a one-way analysis of variance gives them.
    explained = (sums**2 / np.maximum(counts, 1e-300)[:, None]).sum(axis=0)
    within = np.maximum(total - explained, 0) / (total - levels)
    between = (explained - (levels - 1) * within) / max(total - counts @ counts / total, 1e-12)
    prior_rows = np.clip(within / np.maximum(between, 1e-12), *_PRIOR_ROWS)
    return sums / (counts[:, None] + prior_rows)


def _ridge(X: sparse.csr_matrix, y: Array, weights: Array) -> tuple[Array, Array]:
    """Solve a ridge regression for each column of `y` and `weights`, by conjugate gradients."""
    tiny = np.finfo(float).tiny
    shares = weights / np.maximum(weights.sum(axis=0), tiny)

    def centred(fitted: Array) -> Array:
        return fitted - np.einsum("ij,ij->j", shares, fitted)

    transposed = X.T.tocsr()
    residual = transposed @ (weights * centred(y))
    slopes, direction = np.zeros(residual.shape), residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    for _ in range(_TEXT_STEPS):
        product = transposed @ (weights * centred(X @ direction)) + _TEXT_PENALTY * direction
        step = size / np.maximum(np.einsum("ij,ij->j", direction, product), tiny)
        slopes += step * direction
        residual -= step * product
        size, previous = np.einsum("ij,ij->j", residual, residual), size
        direction = residual + size / np.maximum(previous, tiny) * direction
    return slopes, -np.einsum("ij,ij->j", shares, X @ slopes)

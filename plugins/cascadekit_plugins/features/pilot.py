"""A short run of boosting, which tells which columns are useful and what they leave unexplained."""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, Index, Training
from cascadekit_plugins.learners.trees.boosting import LeafwiseBoosting, LeafwiseBoostingClassifier
from cascadekit_plugins.learners.trees.ensemble import Trees

PILOT_ROWS = 2**13


class Pilot(NamedTuple):
    """Each column's share of the trees' gain, and their errors on their own training rows."""

    importance: Array
    residuals: Array

    def best(self, among: Array, count: int) -> Index:
        """Return the most useful of the columns that `among` flags, the best first."""
        ranked = np.argsort(-self.importance, kind="stable")
        return ranked[among[ranked] & (self.importance[ranked] > 0)][:count]


def sample_of(rows: Training, count: int = PILOT_ROWS) -> Training:
    """Return at most `count` of the rows, drawn at random."""
    if len(rows) <= count:
        return rows
    drawn = np.random.default_rng(rows.seed).choice(len(rows), count, replace=False)
    return rows.take(np.sort(drawn))


def run_pilot(rows: Training) -> Pilot:
    """Boost a few trees on these rows."""
    kind = LeafwiseBoosting if rows.target.classes is None else LeafwiseBoostingClassifier
    booster = kind(rounds=40, learning_rate=0.2, leaves=12, early_stopping=False)
    booster.encoder_, X = booster.learn_encoder(rows)
    booster.learn(X, rows.y, rows)
    gains = _split_gains(booster.trees_, booster.bins_.encode(X))
    columns = booster.encoder_.origin[booster.trees_.columns]
    importance = np.bincount(columns.ravel(), gains.ravel(), len(rows.X.columns.names))
    return Pilot(importance / (importance.sum() or 1), rows.y - booster.infer(X))


def _split_gains(trees: Trees, codes: Array) -> Array:
    """Return the sum of squares between the two sides of each split of leaf-wise trees."""
    count, splits = trees.columns.shape
    sizes = np.empty((count, splits + 1))
    leaves = np.empty(codes.shape[1], dtype=np.int16)
    for tree in range(count):
        trees.find_leaves(tree, codes, leaves)
        sizes[tree] = np.bincount(leaves, minlength=splits + 1)
    sums = trees.values.transpose(0, 2, 1) * sizes[:, :, None]

    def squares(leaf: tuple[Index, Index | int]) -> Array:
        return (sums[leaf] ** 2).sum(axis=1) / np.maximum(sizes[leaf], 1)

    # Undo the splits from the last to the first, by merging each new leaf into its parent.
    gains = np.empty((count, splits))
    every_tree = np.arange(count)
    for split in reversed(range(splits)):
        parent = every_tree, trees.parents[:, split]
        child = every_tree, split + 1
        apart = squares(parent) + squares(child)
        sums[parent] += sums[child]
        sizes[parent] += sizes[child]
        gains[:, split] = apart - squares(parent)
    return gains.clip(0)

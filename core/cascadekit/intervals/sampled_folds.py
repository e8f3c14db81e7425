"""Parts of a large table's folds, from which intervals are learned in less time than one fit."""

import numpy as np

from cascadekit.arrays import Index
from cascadekit.folds.splits import Rows
from cascadekit.table.dataset import Dataset

MANY_ROWS = 20_000
"""Past this many rows, intervals come from `sample_folds`."""

# Small enough that `save`, which also writes the model and loads it, takes less than one fit.
_TRAINED_SHARE = 1 / 3
_LEAST_TRAINED = 4_000
_TESTED = 4_000
_LEAST_VOTERS = 100


def sample_folds(data: Dataset, folds: list[tuple[Rows, Rows]]) -> list[tuple[Rows, Index]]:
    """Return samples of the training rows and the test rows of one fold or, if need be, of more."""
    chosen = _enough_folds(data, folds)
    trained = max(_TRAINED_SHARE * len(data) / len(chosen), _LEAST_TRAINED)
    random = np.random.default_rng(chosen[0][0].rules.seed)
    return [
        (
            train.take(_sample(data, train.index, trained, random)),
            test.index[_sample(data, test.index, _TESTED / len(chosen), random)],
        )
        for train, test in chosen
    ]


def _enough_folds(data: Dataset, folds: list[tuple[Rows, Rows]]) -> list[tuple[Rows, Rows]]:
    """Take the folds that train on most, until they test enough rows or groups of each target."""
    voters = np.arange(len(data)) if data.groups is None else data.groups
    tested = np.zeros(len(data), dtype=bool)
    chosen = []
    for train, test in sorted(folds, key=lambda fold: -len(fold[0])):
        chosen.append((train, test))
        tested[test.index] = True
        counts = [np.count_nonzero(np.bincount(voters[tested & ~np.isnan(y)])) for y in data.y.T]
        if min(counts) >= _LEAST_VOTERS:
            break
    return chosen


def _sample(data: Dataset, index: Index, size: float, random: np.random.Generator) -> Index:
    """Return about `size` ascending positions in `index`, and more for a rare target."""
    known = ~np.isnan(data.y[index])
    chance = (known * size / known.sum(axis=0).clip(1)).max(axis=1)
    chance = np.maximum(chance, size / len(index))
    return np.flatnonzero(random.random(len(index)) < chance)

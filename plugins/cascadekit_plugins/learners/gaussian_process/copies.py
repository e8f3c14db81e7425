"""Merges rows that were entered twice, which would seem to prove that there is no noise."""

import numpy as np
import pandas as pd

from cascadekit import Array


def distinct_rows(X: Array, y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return the first copy of each row that has any weight, and the weight of all its copies."""
    if weights is None:
        weights = np.ones(len(X))
    elif not weights.all():
        counted = weights > 0
        X, y, weights = X[counted], y[counted], weights[counted]
    cells = np.hstack([X, y])
    cells *= np.random.default_rng(0).uniform(1, 2, cells.shape[1])  # Sums then act as hashes.
    copy_of, _ = pd.factorize(cells.sum(axis=1))
    # Rows are numbered as they first appear, so a first copy raises the running maximum.
    first = np.flatnonzero(np.diff(np.maximum.accumulate(copy_of), prepend=-1))
    return X[first], y[first], np.bincount(copy_of, weights)

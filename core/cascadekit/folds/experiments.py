"""Folds for a small designed experiment, in which hardly a run can be spared.

Only the settings of the factors are read here, never the responses.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.table.table import Table

MAX_RUNS = 100
MAX_FACTORS = 10
MAX_SETTINGS = 7


def is_small_design(X: Table, equal: Index) -> bool:
    """Tell whether a table is a few runs at a few settings per factor."""
    values = X.values
    if len(X) > MAX_RUNS or not isinstance(values, np.ndarray) or not X.complete:
        return False
    points = equal.max() + 1
    if not 2 <= values.shape[1] <= MAX_FACTORS:
        return False
    most = min(MAX_SETTINGS, points - 1)
    return all(len(set(column)) <= most for column in values.T.tolist())


def independent_runs(equal: Index) -> Index:
    """Part the repeats where only a few points have any, as the centre of a design does.

    Such runs are the design's only view of its curvature, so some must stay in training.
    """
    sizes = np.bincount(equal)
    return np.arange(len(equal)) if np.mean(sizes > 1) < 0.5 else equal


def hidden_settings(X: Table, fold: Index) -> int:
    """Count the settings of factors that one fold holds all runs of, and its model never sees."""
    hidden = 0
    for column in X.values.T:
        folds_by_setting = Counter(setting for setting, _ in set(zip(column, fold, strict=True)))
        hidden += list(folds_by_setting.values()).count(1)
    return hidden


def most_estimable(X: Table, candidates: Sequence[Index]) -> Index:
    """Return the dealing whose training parts best determine a quadratic surface.

    With `H` the hat matrix of all runs, the held-out errors of a fold have the covariance
    `inv(I - H[fold, fold])`, in units of the noise. Its trace is summed over the folds.
    """
    terms = _quadratic_terms(X.values)
    hat = terms @ np.linalg.pinv(terms, rcond=1e-9)
    folds = np.array(candidates)
    same_fold = folds[:, :, None] == folds[:, None, :]
    eigenvalues = np.linalg.eigvalsh(np.eye(len(hat)) - hat * same_fold)
    variance = (1 / eigenvalues.clip(1e-6)).sum(axis=1)
    # Symmetric designs tie often, and rounding must not choose among the ties.
    return folds[np.argmax(variance <= variance.min() * (1 + 1e-6))]


def _quadratic_terms(values: Array) -> Array:
    spread = np.ptp(values, axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    linear = np.column_stack([np.ones(len(values)), scaled])
    first, second = np.triu_indices(linear.shape[1])
    return linear[:, first] * linear[:, second]

"""A blend for data with few groups, where freely tuned weights mostly follow noise."""

from itertools import combinations

import numpy as np

from cascadekit import Array, Selector, Training

# Subsets are formed of this many of the best parents.
SHORTLIST = 5
# A subset with this much less error is taken even where the groups disagree.
CLEAR_GAIN = 0.05


class AgreedBlend(Selector):
    """The mean of all parents, or of a subset whose held-out absolute error is clearly lower.

    A single parent is such a subset, so the blend is never clearly worse than one of them.
    """

    def weigh(self, losses: Array, rows: Training) -> Array:
        outputs = np.stack([rows.parent(name) for name in rows.parents], axis=-1)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        group = group_numbers(rows)
        # A group's rows are correlated, so its total weight is the square root of its size.
        weights = weights / np.sqrt(np.bincount(group))[group]

        def errors(subset: list[int]) -> Array:
            by_row = abs(outputs[..., subset].mean(axis=-1) - rows.y).mean(axis=1)
            return np.bincount(group, weights * by_row)

        chosen = list(range(len(losses)))
        of_all = errors(chosen)
        least = of_all.sum()
        # Rounded, so that the last digit of a loss decides no tie.
        shortlist = np.argsort(losses.round(12), kind="stable")[:SHORTLIST].tolist()
        for size in range(1, len(shortlist) + 1):
            for subset in map(list, combinations(shortlist, size)):
                own = errors(subset)
                is_clear = own.sum() < (1 - CLEAR_GAIN) * of_all.sum()
                if own.sum() < (1 - 1e-9) * least and (is_clear or is_sure(of_all - own)):
                    chosen, least = subset, own.sum()
        return np.isin(np.arange(len(losses)), chosen) / len(chosen)


def group_numbers(rows: Training) -> Array:
    """Number the groups from 0. Without groups, each row is one."""
    if rows.groups is None:
        return np.arange(len(rows))
    return np.unique(rows.groups, return_inverse=True)[1]


def is_sure(gains: Array) -> bool:
    """Tell whether the mean of the groups' gains is two standard errors above zero."""
    if len(gains) < 2:
        return False
    return bool(gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains)))

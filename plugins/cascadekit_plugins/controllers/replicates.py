"""The controller that gives a learner one row for each set of replicates."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from cascadekit import (
    Array,
    Controller,
    Index,
    Saved,
    Stage,
    Training,
    component,
)


@component
class CollapseReplicates(Controller):
    """Collapses rows with equal features to their most frequent target, then trains a learner.

    Targets that tie give their mean, and classes that tie the first of them. Frequencies count
    weights, and a collapsed row has its replicates' mean weight. Rows of different groups
    stay apart.

    Args:
        learner: An estimator or a registered name. By default `MRM()`.

    Attributes:
        learner_: The fitted learner.
        rows_: How many rows were left.
    """

    learner: Any = None

    saved_fields = Saved(
        stage_=Saved.instance(Stage),
        rows_=Saved.integer(),
    )

    def train(self, rows: Training) -> None:
        collapsed = collapse(rows)
        self.adopt(self.inner(), collapsed)
        self.rows_ = len(collapsed)


def collapse(rows: Training) -> Training:
    """Return one row for each set of replicates."""
    values = rows.X.dense()
    # Upstream predictions differ between replicates, and a teacher's are the target itself.
    own = values.shape[1] - rows.X.fed
    if own == 0:  # They are all there is to tell rows apart by.
        own = values.shape[1]
    groups = () if rows.groups is None else (rows.groups,)
    sets = _number(*values[:, :own].T, *groups)
    if sets.max() + 1 == len(rows):
        return rows
    # The last replicate stands for all, so that in time order no row holds a later target.
    last = np.flatnonzero(~pd.Index(sets).duplicated(keep="last"))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights

    def over_sets(columns: Array, how: str) -> Array:
        """Give each row the `how` of its set, such as its mean."""
        return pd.DataFrame(columns).groupby(sets).transform(how).to_numpy()

    def winners(target: Array) -> Array:
        """Flag the rows whose target is the most frequent of their set."""
        pairs = _number(sets, target)
        votes = np.bincount(pairs, weights)[pairs, None]
        return np.isclose(votes, over_sets(votes, "max"), rtol=1e-12, atol=0)

    def mean_of(columns: Array, chosen: Array) -> Array:
        return over_sets(np.where(chosen, columns, np.nan), "mean")[last]

    classes = rows.target.classes is not None
    targets = [rows.y.argmax(axis=1)] if classes else rows.y.T
    chosen = np.hstack([winners(target) for target in targets])
    if classes:  # Classes cannot be averaged, so the first of those that tie wins.
        labels = targets[0][:, None]
        chosen = labels == over_sets(np.where(chosen, labels, np.inf), "min")
    kept = rows.take(last)
    X = kept.X
    if own < values.shape[1]:
        fed = mean_of(values[:, own:], np.tile(chosen, X.fed // chosen.shape[1]))
        X = evolve(X, values=np.hstack([values[last, :own], fed]))
    means = None if rows.weights is None else over_sets(weights, "mean")[last, 0]
    return evolve(kept, X=X, y=np.ascontiguousarray(mean_of(rows.y, chosen)), weights=means)


def _number(*columns: Array) -> Index:
    """Give equal rows equal numbers. Missing cells equal each other."""
    table = pd.DataFrame(dict(enumerate(columns)))
    return table.groupby(list(table), dropna=False, sort=False).ngroup().to_numpy()

"""The base of controllers that give their learner new columns, made with the help of the target."""

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    Cascade,
    Columns,
    ColumnsRead,
    Controller,
    Index,
    Query,
    Table,
    Target,
    Training,
)

MOST_OUTPUTS = 4


class Enriched(Controller):
    """Write `learn_columns` and `new_columns`.

    A transformer could not do this. Cross-fitted, it would choose other columns in each fold, and
    its child would read a mixture. Fitted once, it would choose them with the targets of the rows
    that it feeds. Here the choice and the learner are one fit, which the engine holds out whole.
    """

    default = "leafwise_boosting"

    def learn_columns(self, rows: Training) -> Array:
        """Learn the new columns, and return them for these rows, with any statistics held out."""
        raise NotImplementedError

    def new_columns(self, values: Array) -> Array:
        """Return the new columns for the cells of new rows."""
        raise NotImplementedError

    def train(self, rows: Training) -> None:
        if rows.weights is not None:
            rows = rows.take(np.flatnonzero(rows.weights))
        self.adopt(self.inner(), evolve(rows, X=widened(rows.X, self.learn_columns(rows))))
        self.describe(rows)

    def output(self, query: Query) -> Array:
        return self.stage_.output(self._widened(query))

    def decide(self, query: Query) -> Array:
        return self.stage_.decide(self._widened(query))

    def reading(self, columns: Columns) -> ColumnsRead:
        return Cascade().add("inner", self.given()).reading(columns)

    def _widened(self, query: Query) -> Query:
        return Query(widened(query.X, self.new_columns(query.X.dense())))


def widened(X: Table, new: Array) -> Table:
    """Return the table with these columns after its own, under names that it does not have."""
    prefix = "made_"
    while any(name.startswith(prefix) for name in X.columns.names):
        prefix += "_"
    names = tuple([f"{prefix}{j}" for j in range(new.shape[1])])
    return X.join(Table(new, Columns(names), complete=not np.isnan(new).any()))


def count_outputs(target: Target) -> int:
    """Count the columns of `y` that get statistics. Of two classes, one says it all."""
    is_binary = target.classes is not None and len(target.classes) == 2
    return 1 if is_binary else min(len(target.names), MOST_OUTPUTS)


def outputs_of(rows: Training) -> Index:
    """Choose the columns of `y` that get statistics: the first targets or commonest classes."""
    count = count_outputs(rows.target)
    if rows.target.classes is None:
        return np.arange(count)
    return np.argsort(-rows.y.sum(axis=0), kind="stable")[:count]


def weights_of(rows: Training) -> Array:
    """Return a weight per row, with a mean of 1."""
    return np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()

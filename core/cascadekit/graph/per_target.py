"""Fits a stage once per target, where several targets each have gaps of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.stages.context import Query, Training
from cascadekit.stages.stage import Stage
from cascadekit.table.targets import Target


class PerTarget(Stage):
    """A copy of `stage` for each target, trained on the rows that have it.

    Of the parents in `same_target`, which have a column per target, each copy is fed its own
    column. It gets all outputs of the others.
    """

    def __init__(self, stage: Stage, same_target: Sequence[str]) -> None:
        self.stage = stage
        self.same_target = same_target
        self.kind = stage.kind
        self.task = stage.task
        self.lazy = stage.tags.lazy

    def train(self, rows: Training) -> None:
        self.copies_ = [self._trained_copy(rows, column) for column in range(rows.y.shape[1])]

    def _trained_copy(self, rows: Training, column: int) -> Stage:
        name = rows.target.names[column]
        known = np.flatnonzero(~np.isnan(rows.y[:, column]))
        if not len(known):
            raise DataError(
                f"None of these rows has the target {name!r}. Use fewer folds or levels."
            )
        rows = rows.take(known)
        fed = {parent: self._part(parent, output, column) for parent, output in rows.fed.items()}
        copy = self.stage.unfitted()
        copy.train(evolve(rows, y=rows.y[:, [column]], target=Target((name,)), fed=fed))
        return copy

    def output(self, query: Query) -> Array:
        return np.column_stack([self._output(query, column) for column in range(len(self.copies_))])

    def _output(self, query: Query, column: int) -> Array:
        def ask(parent: str, rows: Index | None) -> Array:
            return self._part(parent, query.parent(parent, rows), column)

        return self.copies_[column].output(Query(query.X, query.parents, ask, query.own_rows))

    def _part(self, parent: str, output: Array, column: int) -> Array:
        return output[:, [column]] if parent in self.same_target else output

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        read = {parent for copy in self.copies_ for parent in copy.reads(parents)}
        return [parent for parent in parents if parent in read]

    def exposed(self) -> Any:
        return [copy.exposed() for copy in self.copies_]

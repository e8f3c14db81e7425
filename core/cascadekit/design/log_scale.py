"""Lets any learner see some inputs as their logarithms, while the cascade keeps their own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    Cascade,
    CascadeBuilder,
    Columns,
    ColumnsRead,
    Controller,
    DataError,
    Query,
    Saved,
    Stage,
    Table,
    Training,
    UncertainStage,
    Uncertainty,
    component,
)


@component
class LogScale(Controller):
    """Trains `learner` on the logarithms of `columns`."""

    learner: Any = None
    columns: Sequence[str] = ()

    saved_fields = Saved(stage_=Saved.instance(Stage), floors_=Saved.array(None))

    def train(self, rows: Training) -> None:
        values = rows.X.select(self.columns).dense()
        for name, cells in zip(self.columns, values.T, strict=True):
            if (cells < 0).any():
                raise DataError(f"{name!r} has negative values, and so has no log scale.")
        # A control without any of an input counts as a tenth of the least amount that was tried.
        self.floors_ = np.min(values, axis=0, where=values > 0, initial=1e300) / 10
        self.adopt(self.inner(), evolve(rows, X=self._logged(rows.X)))

    def reading(self, columns: Columns) -> ColumnsRead:
        # As for any learner, a counter or a constant column is no input.
        return ColumnsRead(encoded=columns.names)

    def output(self, query: Query) -> Array:
        return self.stage_.output(Query(self._logged(query.X)))

    def decide(self, query: Query) -> Array:
        return self.stage_.decide(Query(self._logged(query.X)))

    def margins(self, query: Query) -> Array | None:
        return self.stage_.margins(Query(self._logged(query.X)))

    def _logged(self, X: Table) -> Table:
        places = [X.columns.position(name) for name in self.columns]
        values = X.dense().copy()
        amounts = values[:, places]
        values[:, places] = np.log10(np.where(amounts <= 0, self.floors_, amounts))
        # The caller's own cells, and the encodings of them, are those of the other scale.
        return evolve(X, values=values, source=None, memo=None)


@component
class UncertainLogScale(LogScale):
    """The same, around a learner that knows its own uncertainty."""

    def uncertainty(self, query: Query) -> Uncertainty:
        """Say how uncertain `output(query)` is."""
        assert isinstance(self.stage_, UncertainStage)
        return self.stage_.uncertainty(Query(self._logged(query.X)))


def on_log_scale(learner: Any, columns: Sequence[str]) -> Any:
    """Return a stage, or its registered name, as one that reads `columns` on a log scale."""
    if not columns:
        return learner
    plain = LogScale(learner, tuple(columns))
    if isinstance(plain.inner(), UncertainStage):
        return UncertainLogScale(learner, tuple(columns))
    return plain


def model_on_log_scale(model: Any, columns: Sequence[str]) -> Any:
    """Return a cascade, a stage or a name as a cascade that reads `columns` on a log scale."""
    if isinstance(model, Cascade | CascadeBuilder) and not columns:
        return model
    if isinstance(model, Cascade) and len(model.stages) == 1 and not model.stages[0].columns:
        # Nested as a whole, it would hide its only stage's uncertainty.
        [node] = model.stages
        return model.with_stages([evolve(node, stage=on_log_scale(node.stage, columns))])
    return Cascade().add("model", on_log_scale(model, columns))

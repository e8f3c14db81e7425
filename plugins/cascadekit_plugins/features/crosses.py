"""A controller that crosses the most useful columns for its learner."""

from typing import Any

import numpy as np
import pandas as pd

from cascadekit import (
    Array,
    SavedState,
    Stage,
    State,
    Table,
    Training,
    component,
    integer,
    param,
)
from cascadekit_plugins.features.cells import Cells, choose_crosses
from cascadekit_plugins.features.enriched import Enriched, count_outputs, outputs_of
from cascadekit_plugins.features.formulas import OPERATIONS, Formulas
from cascadekit_plugins.features.pilot import run_pilot, sample_of


@component
class Crosses(Enriched):
    """Gives a learner statistics of crossed discrete columns, and formulas of two numbers.

    A short run of boosting ranks the columns. Of the best discrete ones, each single, pair and
    triple, and all together, is a cross. One is kept if that run's errors repeat within its cells,
    and gives each row its cell's share of the rows and mean target, held out by the split plan.
    Of the best numbers, the ratios, differences, sums and products that help a second run most
    are kept.

    Args:
        learner: A regressor or a classifier, or its registered name. By default
            `"leafwise_boosting"`.
        discrete: How many columns are crossed: categories, and numbers whose values repeat.
        numbers: How many columns the formulas are made of.
        crosses: The most crosses that are kept.
        formulas: The most formulas that are kept.

    Attributes:
        learner_: The fitted learner. Its new columns are called `made_0`, `made_1` and so on.
    """

    learner: Any = None
    discrete: int = param(8, integer(0, 16))
    numbers: int = param(12, integer(0, 32))
    crosses: int = param(16, integer(0))
    formulas: int = param(24, integer(0))

    @property
    def holds_rows(self) -> bool:  # type: ignore[override]
        """Whether any cross was kept: a cell may be one row, with its target."""
        return len(self.cells_.keys) > 0

    def learn_columns(self, rows: Training) -> Array:
        sample = sample_of(rows)
        pilot = run_pilot(sample)
        is_discrete, is_number = _kinds(rows.X)
        numbers = pilot.best(is_number, self.numbers)
        self.formulas_ = Formulas.choose(sample, numbers, self.formulas)
        outputs = outputs_of(rows)
        discrete = pilot.best(is_discrete, self.discrete)
        members = choose_crosses(sample, pilot.residuals[:, outputs], discrete, self.crosses)
        self.cells_, held_out = Cells.learn(rows, rows.y[:, outputs], discrete, members)
        return np.hstack([self.formulas_(rows.X.dense()), held_out])

    def new_columns(self, values: Array) -> Array:
        return np.hstack([self.formulas_(values), self.cells_(values)])

    def write_state(self) -> State:
        return {"stage": self.stage_, **self.formulas_._asdict(), **self.cells_._asdict()}

    def read_state(self, state: SavedState) -> None:
        width = len(self.columns_.names)
        self.stage_ = state.instance("stage", Stage)
        left = state.indices("left", None, below=width)
        self.formulas_ = Formulas(
            left,
            state.indices("right", len(left), below=width),
            state.indices("operation", len(left), below=len(OPERATIONS)),
        )
        columns = state.indices("columns", None, below=width)
        members = state.array("members", len(columns), None, dtype=np.uint64)
        keys = state.array("keys", None, dtype=np.uint64)
        state.require(len(keys) >= members.shape[1], "keys", "lacks the cells of some cross")
        statistics = state.array("statistics", len(keys), 1 + count_outputs(self.target_))
        self.cells_ = Cells(columns, members, keys, statistics)


def _kinds(X: Table) -> tuple[Array, Array]:
    """Flag the columns that can be crossed, and those that can be in a formula."""
    kinds = np.array([X.columns.kind(name) for name in X.columns.names])
    distinct = np.array([len(pd.unique(column)) for column in X.dense().T])
    repeats = (kinds != "text") & (2 * distinct <= len(X))
    return (kinds == "category") | repeats, (kinds == "number") & (distinct > 2)

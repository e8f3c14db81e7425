"""The base class of all stages, and the only interface that the engine uses."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.parameters import check_params, clone
from cascadekit.stages.tags import TAG_NAMES, Tags, declared_tags
from cascadekit.state import Saveable
from cascadekit.table.table import Table
from cascadekit.table.targets import Target, Task

UNSEEN_MARGIN = -1e30
"""The margin of a class that a fit never saw. Metrics refuse an infinite one."""


def against_thresholds(output: Array, thresholds: Array | None) -> Array:
    """Return a matrix that is largest in the column of each row's predicted class."""
    return output if thresholds is None else output / thresholds


def as_margins(decision_values: Array) -> Array:
    """Give the result of a `decision_function` a column per class."""
    if decision_values.ndim == 1:
        return np.column_stack([-decision_values, decision_values])
    return decision_values


class Stage(Saveable, BaseEstimator):
    """A node of a cascade. Write `train` and `output`; the rest has safe defaults.

    Attributes:
        kind: `"learner"`, `"transformer"` or `"selector"`. The output of any but a transformer
            has the shape of `Training.y`.
        task: The task that the stage is for, or None if it follows its parents.
        cross_fitted: Whether the stage feeds held-out outputs downstream. If not, it is fitted
            once on its consumer's training rows. Keep it on where a row's output could reveal
            that row's target.
        takes_feeder: Whether the stage reads `X` alone, and leaves its parents to a feeder.
    """

    kind = "learner"
    task: Task | None = None
    cross_fitted = True
    takes_feeder = False

    @property
    def tags(self) -> Tags:
        """The stage's finer traits: those that it declares, and the defaults of the others."""
        return declared_tags(self)

    def train(self, rows: Training) -> None:
        """Learn from `rows`, keeping what is learned in attributes that end in `_`."""
        raise NotImplementedError

    def output(self, query: Query) -> Array:
        """Return a matrix with a row for each row of the query.

        It has a column per target or class or, from a transformer, per new feature.
        """
        raise NotImplementedError

    def check(self, wiring: Wiring) -> None:
        """Raise a `ValueError` if the stage cannot work in this place. Runs before any fit."""
        check_params(self)
        require_declared(self, "kind", ("learner", "transformer", "selector"))
        require_declared(self, "task", ("regression", "classification", None))

    def check_table(self, X: Table, target: Target) -> None:
        """Raise a `ValueError` if the stage cannot work on this table. Runs before any fit.

        Args:
            X: All rows. Learn nothing from them.
            target: What the stage is to predict.
        """

    def trains_on(self, parents: Sequence[str]) -> Sequence[str]:
        """Name the parents whose held-out outputs `train` reads. By default all."""
        return parents

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        """Name the parents that `output` may ask, once trained. By default all."""
        return parents

    def held_out(self, rows: Training) -> Sequence[Array] | None:
        """Offer a shortcut: the output for the test part of each of `rows.splits()`.

        It must equal, to rounding, that of a refit on the training part. It is asked only of an
        unfitted stage without parents. Return None to have the engine refit.
        """
        return None

    def decide(self, query: Query) -> Array:
        """Return the position of each row's class among the classes."""
        return against_thresholds(self.output(query), self.thresholds()).argmax(axis=1)

    def thresholds(self) -> Array | None:
        """Return what `decide` divides each class's probability by, or None. They sum to 1."""
        return None

    def margins(self, query: Query) -> Array | None:
        """Return a classifier's decision values, a column per class, or None if it has none.

        Metrics of order use them, since large ones all round to a probability of 1.
        """
        return None

    def stands_for(self, parents: Sequence[str]) -> str | None:
        """Name the parent whose output this stage only passes on, which then decides the class."""
        return None

    def unfitted(self) -> Self:
        """Return a copy to train."""
        return clone(self)

    def exposed(self) -> Any:
        """Return what `Cascade.stages_` shows for this stage."""
        return self


# A tag is declared as an attribute, so it can be read as one even where it is not.
for _tag in TAG_NAMES:
    setattr(Stage, _tag, getattr(Tags(), _tag))


def require_declared(stage: Stage, name: str, accepted: Sequence[str | None]) -> None:
    """Refuse a misspelt class attribute, which would be taken for one of the other values."""
    value = getattr(stage, name)
    if value not in accepted:
        options = " or ".join(map(repr, accepted))
        raise ParameterError(f"{type(stage).__name__}.{name} must be {options}: got {value!r}.")

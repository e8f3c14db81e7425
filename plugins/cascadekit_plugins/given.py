"""A stage whose predictions were made elsewhere, and are columns of the table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cascadekit import (
    Array,
    Columns,
    ColumnsRead,
    DataError,
    GraphError,
    Query,
    Stage,
    Table,
    Target,
    Training,
    Wiring,
    component,
    one_of,
    param,
)

# Probabilities that were written with two decimals each miss a sum of 1 by up to this much.
_ROUNDING = 0.005


@component
class Given(Stage):
    """Passes on columns of X that are predictions already: a simulator's, or out-of-fold values.

    The value in a training row must not have been made from that row's target. Rows to predict need
    the columns too. They remain features of any stage whose `columns=` does not leave them out.

        Cascade().add("sim", Given("cheap")).add("fix", "knn", after="sim", feeder="residual")

    Attributes:
        columns: A column's name or position. For several targets or classes, a list in the order of
            `y` or of `classes_`, or a dict from each to its column. For two classes, the
            probability of the second is enough.
        task: `"classification"` makes a cascade a classifier where no other stage does.
    """

    columns: Any = None
    task: Any = param(None, one_of("regression", "classification"))

    cross_fitted = False
    lazy = False
    uses_splits = False
    takes_target_gaps = True

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if wiring.parents:
            raise GraphError("Given reads its predictions from the table, so it takes no `after`.")
        keys = self._keys()
        if not keys or not all(isinstance(key, str | int | np.integer) for key in keys):
            raise GraphError(
                'Given takes the name of the column that holds the predictions, as in Given("oof"),'
                f" or several names: got {self.columns!r:.60}."
            )

    def check_table(self, X: Table, target: Target) -> None:
        self._predictions(X, target)

    def reading(self, columns: Columns) -> ColumnsRead:
        names = columns.chosen(self._keys())
        is_by_name = all(isinstance(key, str) for key in self._keys())
        return ColumnsRead(
            untouched=names, chosen=names, placed=() if is_by_name else columns.names
        )

    def train(self, rows: Training) -> None:
        self.target_ = rows.target

    def output(self, query: Query) -> Array:
        return self._predictions(query.X, self.target_)

    def _keys(self) -> list[Any]:
        if isinstance(self.columns, Mapping):
            return list(self.columns.values())
        return list(self.columns) if np.ndim(self.columns) == 1 else [self.columns]

    def _predictions(self, X: Table, target: Target) -> Array:
        given = X.select(X.columns.chosen(self._keys()))
        _check_numbers(given)
        values = given.dense()
        if target.classes is None:
            return values[:, self._order(target, values.shape[1])]
        _check_probabilities(given)
        if values.shape[1] == 1 and len(target.classes) == 2:
            first, second = target.names
            if self._labels(target) == [first]:
                return np.hstack([values, 1 - values])
            if self._labels(target) in (None, [second]):
                return np.hstack([1 - values, values])
        values = values[:, self._order(target, values.shape[1])]
        # A dict may name a class that these training rows lack, and a row may be sure of that one.
        values[~values.any(axis=1)] = 1
        return values / values.sum(axis=1, keepdims=True)

    def _labels(self, target: Target) -> list[str] | None:
        """Return a dict's keys as the target names them: 1, 1.0 and True are one class."""
        if not isinstance(self.columns, Mapping):
            return None
        classes = () if target.classes is None else target.classes.tolist()
        names = dict(zip(classes, target.names, strict=False))
        return [names.get(key, str(key)) for key in self.columns]

    def _order(self, target: Target, count: int) -> list[int]:
        """Return, for each target or class, its position among the `count` columns given."""
        labels = self._labels(target)
        if labels is not None:
            if count != len(labels):
                raise DataError("In a dict for Given, each column must hold numbers, not vectors.")
            if missing := [name for name in target.names if name not in labels]:
                raise DataError(f"Given has no column for {missing[0]!r}, only for {labels}.")
            return [labels.index(name) for name in target.names]
        if count == len(target.names):
            return list(range(count))
        if target.classes is not None:
            raise DataError(
                f"Given has {count} column(s), and needs one for each class: {list(target.names)}. "
                "If a fold may lack a rare class, give a dict from each class to its column."
            )
        raise DataError(
            f"Given has {count} column(s), and needs one for each target: {list(target.names)}. "
            "Give each model's predictions a stage of their own. "
            'For probabilities of classes, pass task="classification".'
        )


def _check_numbers(given: Table) -> None:
    for name, values in zip(given.columns.names, given.dense().T, strict=True):
        kind = given.columns.kind(name)
        if kind != "number":
            raise DataError(
                f"Column {name!r} is of the kind {kind!r}, and Given needs numbers: predicted "
                "quantities, or probabilities of classes."
            )
        _refuse(np.isnan(values), f"Column {name!r} has no prediction", "Fill or drop such rows.")


def _check_probabilities(given: Table) -> None:
    names = ", ".join(map(repr, given.columns.names))
    values = given.dense()
    remedy = "For classes, Given needs probabilities, and not scores or labels."
    is_outside = (values.min(axis=1) < 0) | (values.max(axis=1) > 1)
    _refuse(is_outside, f"{names} is not within 0 to 1", remedy)
    count = values.shape[1]
    if count > 1:
        is_off = abs(values.sum(axis=1) - 1) > count * _ROUNDING
        _refuse(is_off, f"{names} do not add up to 1", "Give one model's column for each class.")


def _refuse(is_bad: Array, fault: str, remedy: str) -> None:
    if is_bad.any():
        raise DataError(
            f"{fault} in {is_bad.sum()} row(s), first in row {is_bad.argmax()}. {remedy}"
        )

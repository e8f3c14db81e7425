"""What one stage learns, where that is not the cascade's own target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError, hint
from cascadekit.table.kinds import check_declared, examine, kind_of
from cascadekit.table.notes import announce
from cascadekit.table.numbers import Marks
from cascadekit.table.targets import Target, Task, guess_task, read_target, read_target_cells

IS_NONZERO = "is_nonzero"
NONZERO = "nonzero"
PARTS = (IS_NONZERO, NONZERO)


class Aim(NamedTuple):
    """A stage's own target. `Aim()` is the cascade's.

    Attributes:
        column: A measured column of X, or one column of `y`. None for all of `y`.
        task: Whether that column is read as quantities or as classes. None follows its values.
        part: `"is_nonzero"` for the classes False and True, `"nonzero"` for the values other
            than 0 alone, or None for the values as they are.
    """

    column: str | None = None
    task: Task | None = None
    part: str | None = None

    def read(self, y: Array, target: Target, measured: pd.DataFrame | None) -> tuple[Array, Target]:
        """Return this aim's matrix, with NaN where a row lacks it, and its description."""
        if self.column is not None:
            y, target = self._read_column(self.column, y, target, measured)
        if self.part is None:
            return y, target
        if target.classes is not None or y.shape[1] > 1:
            raise DataError(f"target={self.part!r} needs a single quantity to split at 0.")
        if self.part == NONZERO:
            return np.where(y == 0, np.nan, y), target
        classes = np.where(np.isnan(y), np.nan, np.hstack([y == 0, y != 0]))
        return classes, Target(("zero", "nonzero"), np.array([False, True]))

    def _read_column(
        self, name: str, y: Array, target: Target, measured: pd.DataFrame | None
    ) -> tuple[Array, Target]:
        if measured is not None and name in measured:
            column = measured[name]
        elif target.classes is None and name in target.names:
            column = pd.Series(y[:, target.names.index(name)], name=name)
        else:
            known = hint(name, [*target.names, *(() if measured is None else measured)])
            raise DataError(f"There is no measured column or target {name!r} to learn. {known}")
        task = "regression" if self.part else self.task or guess_task(column)
        if self.task is None and task == "classification" and kind_of(column) == "text":
            raise DataError(f"Column {name!r} cannot be learned: it holds text, not classes.")
        try:
            return read_target(read_target_cells(column, task)[0], task, len(y), gaps=True)
        except DataError as error:
            raise DataError(f"Column {name!r} cannot be learned. {error}") from None


MAIN = Aim()


def read_measured(column: pd.Series, declared: str | None, marks: Callable[[], Marks]) -> pd.Series:
    """Give a measured column the type of its kind, which is decided as a feature's is.

    Numbers in text become floats, and a declared category pandas' own. Others stay as they are.
    """
    name = str(column.name)
    if declared is not None:
        check_declared(declared, name)
    if declared == "category":
        return column.astype("category")
    holds = pd.api.types.infer_dtype(column, skipna=True)
    if holds.startswith("timedelta") or (holds == "boolean" and declared is None):
        return column
    if column.dtype.kind == "b":
        return column.astype(float)
    finding = examine(column, name, declared, marks)
    announce(finding.notes)
    if finding.amounts is None or (finding.amounts.family == "bool" and declared is None):
        return column
    return pd.Series(finding.amounts.values, column.index, name=column.name)

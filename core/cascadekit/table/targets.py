"""Reads what is to be predicted into a matrix, and turns predictions back."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import define
from sklearn.exceptions import DataConversionWarning

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.table import labels
from cascadekit.table.amounts import find_amounts, read_amounts
from cascadekit.table.checks import check_length, refuse_rows
from cascadekit.table.distinct import Distinct
from cascadekit.table.frames import as_frame
from cascadekit.table.gaps import ABSENT, MISSING, gap_notes
from cascadekit.table.notes import Note
from cascadekit.table.numbers import Marks, meant_as_numbers

Task = Literal["regression", "classification"]

MAX_CLASSES = 1000
"""Each class takes a column of numbers in every stage's output."""

_WITH_TEXT = ("string", "mixed", "mixed-integer")
"""What pandas calls a column in which some cells may be text."""


@define(slots=False, eq=False)
class Target:
    """How the caller's `y` maps to the matrix that stages see.

    That matrix has a column per target or, in classification, a 0/1 column per class.

    Attributes:
        names: The name of each of those columns.
        classes: The label of each, or None in regression.
        flat: Whether the caller's `y` had one dimension.
    """

    names: tuple[str, ...]
    classes: Array | None = None
    flat: bool = True

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def decode(self, output: Array) -> Array:
        """Turn a matrix of predictions or probabilities into the form of the caller's `y`.

        Args:
            output: A column per target or class.

        Returns:
            The quantities, or each row's most probable class.
        """
        if self.classes is not None:
            return self.classes[output.argmax(axis=1)]
        return output[:, 0] if self.flat else output


def guess_task(y: Any) -> Task:
    """Take labels, categories and truth values as classes, and numbers as quantities.

    Raises:
        DataError: If the target mixes measurements and text.
    """
    y = as_frame(y)
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    if _categorical(column) is not None:
        return "classification"
    if not isinstance(column, pd.Series):
        column = np.asarray(column).ravel()
    held = pd.api.types.infer_dtype(column, skipna=True)
    if held in ("boolean", "interval"):
        return "classification"
    if held not in _WITH_TEXT:
        return "regression"
    column = pd.Series(column)
    name = _name_of(column)
    amounts = find_amounts(Distinct.of(column, name), name, any_mark)[0]
    return "classification" if amounts is None or amounts.family == "bool" else "regression"


def any_mark() -> Marks:
    """Stand in for a table's marks where the size of the numbers does not matter."""
    return Marks(proven=True)


def read_target_cells(
    y: Any, task: Task, marks: Callable[[], Marks] = Marks, kinds: Mapping[Any, str] | None = None
) -> tuple[Any, list[Note]]:
    """Read the text in a target as a feature's cells are read, and return the notes too."""
    y = as_frame(y)
    if isinstance(y, pd.DataFrame):
        read = [read_target_cells(column, task, marks, kinds) for _, column in y.items()]
        notes = [note for _, own in read for note in own]
        if any(dtype.kind == "O" for dtype in y.dtypes):
            y = pd.concat([column for column, _ in read], axis=1).set_axis(y.columns, axis=1)
        return y, notes
    cells = y if isinstance(y, pd.Series) or _categorical(y) is not None else np.asarray(y)
    if cells.ndim != 1 or pd.api.types.infer_dtype(cells, skipna=True) not in _WITH_TEXT:
        return y, []
    column = pd.Series(cells)
    name = _name_of(column)
    distinct = Distinct.of(column, name)
    values: Array | None
    if task == "classification":
        values, notes = _classes(distinct, name)
    else:
        mark = (kinds or {}).get(name, "").partition("number:")[2]
        values, notes = _quantities(distinct, name, Marks.named(mark) if mark else marks())
    if values is None:
        return y, notes
    return pd.Series(values, column.index, name=column.name), notes


def _name_of(column: pd.Series) -> str:
    return "y" if column.name is None else str(column.name)


def _quantities(distinct: Distinct, name: str, marks: Marks) -> tuple[Array, list[Note]]:
    try:
        amounts = read_amounts(distinct, name, marks)
    except DataError as error:
        raise DataError(
            f"The target of a regressor must hold numbers. {error} "
            "To predict classes, end with a classifier."
        ) from None
    return amounts.values, list(amounts.notes)


def _classes(distinct: Distinct, name: str) -> tuple[Array | None, list[Note]]:
    """Return each row's class, or None if the cells are that already."""
    gaps = class_gaps(distinct)
    tidy, notes = labels.unify(labels.trim(distinct, gaps), name, strict=True)
    if tidy is distinct:
        return None, notes
    marked = [j for j, cell in enumerate(distinct.cells) if str(cell).strip() in gaps]
    marks = [distinct.cells[j].strip() for j in marked]
    for said in gap_notes(name, marks, distinct.rows_of(marked)):
        option = 'astype("category")'
        text = f"{said} If it is a class, make the target categorical with {option}."
        notes.append(Note(text, name, said.rows, option, doubt=True))
    return tidy.by_row(), notes


def class_gaps(distinct: Distinct) -> frozenset[str]:
    """Return the marks that stand for a missing class among these labels."""
    if meant_as_numbers(distinct):
        return MISSING
    # Beside EU and AS, NA is one more code.
    are_codes = all(re.fullmatch("[A-Z]{2}", str(cell).strip()) for cell in distinct.cells)
    return frozenset() if are_codes else ABSENT


def _categorical(y: Any) -> pd.Categorical | None:
    """Return a single column of pandas' categorical type as such, and None for anything else."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series | pd.Index):
        y = y.array
    return y if isinstance(y, pd.Categorical) else None


def read_target(y: Any, task: Task, rows: int, gaps: bool = False) -> tuple[Array, Target]:
    """Return `y` as the matrix that stages see, and how to map it back. `gaps` allows NaN."""
    y = as_frame(y)
    values = np.asarray(y)
    check_length(values, "y", rows)
    if values.ndim > 2 or not values.size:
        raise DataError(f"y must have one or two dimensions, not the shape {values.shape}.")
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported: the target.")
    missing = pd.isna(values)
    if not gaps:
        refuse_rows(missing, "The target is missing (NaN)", "Leave those rows out.")
    elif missing.all(axis=0).any():
        empty = f" {y.columns[missing.all(axis=0)][0]!r}" if isinstance(y, pd.DataFrame) else ""
        raise DataError(
            f"The target{empty} is missing (NaN) in every row, so there is nothing to learn."
        )
    if values.dtype.kind == "f":
        refuse_rows(np.isinf(values), "The target is infinite", "Correct or leave out those rows.")
    if task == "classification":
        return _read_classes(values, missing, _categorical(y))
    if values.dtype.kind == "O":
        values = np.where(missing, np.nan, values)
    try:
        matrix = np.array(values, dtype=np.float64, order="C").reshape(rows, -1)
    except ValueError as error:
        raise DataError(
            f"The target of a regressor must hold numbers ({error}). "
            "To predict classes, end with a classifier."
        ) from None
    if values.dtype.kind != "f":
        matrix[missing.reshape(matrix.shape)] = np.nan  # NaT is cast to a huge negative number.
        not_finite = ~np.isfinite(matrix) & ~missing.reshape(matrix.shape)
        refuse_rows(not_finite, "The target is not finite", "Leave those rows out.")
    if isinstance(y, pd.DataFrame):
        names = tuple(map(str, y.columns))
    elif values.ndim == 1:
        names = (str(y.name) if isinstance(y, pd.Series) and y.name is not None else "y",)
    else:
        names = tuple(f"y{j}" for j in range(matrix.shape[1]))
    return matrix, Target(names, flat=values.ndim == 1)


def _read_classes(
    values: Array, missing: Array, categorical: pd.Categorical | None
) -> tuple[Array, Target]:
    if values.ndim == 2:
        if values.shape[1] > 1:
            raise DataError(
                "A classifier takes one column of labels. For several, wrap it in "
                "scikit-learn's MultiOutputClassifier."
            )
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        values = values[:, 0]
        missing = missing[:, 0]
    if categorical is None:
        classes, codes = _code_labels(values[~missing])
    else:
        classes, codes = _code_categories(categorical[~missing])
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones or, if it holds quantities, predict it by regression."
        )
    matrix = np.zeros((len(missing), len(classes)))
    matrix[np.flatnonzero(~missing), codes] = 1.0
    matrix[missing] = np.nan
    return matrix, Target(tuple(map(str, classes)), classes)


def _code_labels(cells: Array) -> tuple[Array, Index]:
    """Return the sorted classes, and each label's position among them."""
    if cells.dtype.kind == "O":
        cells = pd.Series(cells).infer_objects().to_numpy()
    if cells.dtype.kind == "f" and (cells != np.round(cells)).any():
        raise DataError(
            "Unknown label type: the target is continuous, and a classifier needs classes. "
            "To predict quantities, end with a regressor. If they are classes, use "
            'astype("category").'
        )
    try:
        return np.unique(cells, return_inverse=True)
    except TypeError:
        raise DataError(
            "The labels mix text and numbers. Make them all one or the other."
        ) from None


def _code_categories(cells: pd.Categorical) -> tuple[Array, Index]:
    """As `_code_labels`, for categories of any type. Those without a row are no classes."""
    cells = cells.remove_unused_categories()
    classes = cells.categories.to_numpy()
    try:
        order = np.argsort(classes)
    except TypeError:  # Text beside numbers has no order but that of the categories.
        order = np.arange(len(classes))
    return classes[order], np.argsort(order)[cells.codes]

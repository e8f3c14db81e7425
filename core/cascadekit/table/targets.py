"""Reads what is to be predicted into a matrix, and turns predictions back."""

import warnings
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import define
from sklearn.exceptions import DataConversionWarning

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.table.checks import check_length, refuse_rows
from cascadekit.table.validation import as_frame

Task = Literal["regression", "classification"]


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
    """Take text, categorical and boolean targets as classes, and numbers as quantities."""
    y = as_frame(y)
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    if _categorical(column) is not None:
        return "classification"
    if not isinstance(column, pd.Series):
        column = np.asarray(column).ravel()
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return "classification" if kind in ("string", "boolean", "interval") else "regression"


def _categorical(y: Any) -> pd.Categorical | None:
    """Return a single column of pandas' categorical type as such, and None for anything else."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series | pd.Index):
        y = y.array
    return y if isinstance(y, pd.Categorical) else None


def read_target(y: Any, task: Task, rows: int, gaps: bool = False) -> tuple[Array, Target]:
    """Check and convert a caller's `y`.

    Args:
        y: One or several columns of quantities, or one of labels.
        task: Which of those it is.
        rows: How many rows it must have.
        gaps: Whether some rows may lack a target. They are NaN in the matrix.

    Returns:
        The matrix that stages see, and how it maps to `y`.
    """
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
        values, missing = values[:, 0], missing[:, 0]
    if categorical is None:
        classes, codes = _code_labels(values[~missing])
    else:
        classes, codes = _code_categories(categorical[~missing])
    matrix = np.zeros((len(missing), len(classes)))
    matrix[np.flatnonzero(~missing), codes] = 1.0
    matrix[missing] = np.nan
    return matrix, Target(tuple(map(str, classes)), classes)


def _code_labels(labels: Array) -> tuple[Array, Index]:
    """Return the sorted classes, and each label's position among them."""
    if labels.dtype.kind == "O":
        labels = pd.Series(labels).infer_objects().to_numpy()
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        raise DataError(
            "Unknown label type: the target is continuous, and a classifier needs classes. "
            "To predict quantities, end with a regressor. If they are classes, use "
            'astype("category").'
        )
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise DataError(
            "The labels mix text and numbers. Make them all one or the other."
        ) from None


def _code_categories(labels: pd.Categorical) -> tuple[Array, Index]:
    """As `_code_labels`, for categories of any type. Those without a row are no classes."""
    labels = labels.remove_unused_categories()
    classes = labels.categories.to_numpy()
    try:
        order = np.argsort(classes)
    except TypeError:  # Text beside numbers has no order but that of the categories.
        order = np.arange(len(classes))
    return classes[order], np.argsort(order)[labels.codes]

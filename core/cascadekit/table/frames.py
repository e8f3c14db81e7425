"""Checks whatever a caller passes as X, and makes a DataFrame or a matrix of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from cascadekit.errors import DataError
from cascadekit.table.numbers import Marks, as_text, shown_mark
from cascadekit.table.table import Table

FROM_ARRAY = "cascadekit.unnamed"
"""The key in `attrs` of a frame that was made of an array, and so has no names of its own."""
_MARK_CELLS = 5000


def as_frame(X: Any) -> Any:
    """Convert a table of another library to pandas.

    Args:
        X: Anything.

    Returns:
        A polars or Arrow table or column as a pandas one, a list of records (dicts, as JSON gives
        them) as a DataFrame, and anything else as it is.
    """
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame([dict(row) for row in X])
    return X.to_pandas() if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas") else X


def count_rows(X: Any) -> int:
    """Return the number of rows of anything that `training_table` takes."""
    return matrix_or_frame(X).shape[0]


def marks_of(X: Any) -> Marks:
    """Find the decimal mark that a table's first rows show, as is done for a file."""
    frame = matrix_or_frame(X)
    if not isinstance(frame, pd.DataFrame):
        return Marks()
    head = frame.head(1 + _MARK_CELLS // frame.shape[1]).to_numpy(dtype=object).ravel().tolist()
    # A reader that converted some columns may have been told of a decimal comma.
    shown = shown_mark(cell for cell in head if isinstance(cell, str))
    shown = shown or shown_mark(as_text(cell) for cell in head if isinstance(cell, float))
    return Marks(shown or ".", proven=shown is not None)


def matrix_or_frame(X: Any) -> Any:
    """Return a DataFrame, or a dense or sparse matrix of floats."""
    if type(X) is dict and X and not any(map(pd.api.types.is_list_like, X.values())):
        raise DataError("X is a dict of single cells. Give each column as a list.")
    X = pd.DataFrame(X) if type(X) is dict else as_frame(X)
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise DataError(f"The table has no {'columns' if len(X) else 'rows'}.")
        return X
    floats = [np.float64, np.float32]
    if sparse.issparse(X):
        return check_array(X, accept_sparse="csr", dtype=floats, ensure_all_finite=False)
    array = np.asarray(X)
    if array.ndim == 2 and array.size and array.dtype.kind in "OUS":
        # From X again: numpy turns the numbers in a mixed list into text.
        return unnamed(pd.DataFrame(np.asarray(X, dtype=object)).infer_objects())
    if array.ndim == 2 and array.size and array.dtype.kind in "Mm":
        return unnamed(pd.DataFrame(array))
    if array.ndim == 2 and array.size and array.dtype.kind in "fiub":
        return array if array.dtype in floats else array.astype(np.float64)
    if array.ndim and not len(array):
        raise DataError(f"The table has no rows: 0 samples, shape {array.shape}.")
    if array.ndim == 1:
        raise DataError(
            "X must have two dimensions, rows and columns, and has one. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
        )
    return check_array(array, dtype=np.float64, ensure_all_finite=False)


def unnamed(frame: pd.DataFrame) -> pd.DataFrame:
    frame.attrs[FROM_ARRAY] = True
    return frame


def refuse_repeats(names: tuple[str, ...]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"The table has two columns named {twice!r}. Rename one of them.")


def checked(table: Table, frame: pd.DataFrame | None = None) -> Table:
    """Set `complete`, and refuse an infinite cell."""
    values = table.values
    cells = values if isinstance(values, np.ndarray) else values.data
    table.complete = bool(np.isfinite(cells).all())
    if not table.complete and np.isinf(cells).any():
        found = sparse.coo_array(values)
        first = np.argmax(np.isinf(found.data))
        row = found.row[first] if frame is None else frame.index[found.row[first]]
        raise DataError(
            f"Column {table.columns.names[found.col[first]]!r} holds an infinite value in row "
            f"{row}. Correct it, or leave the cell empty (NaN) if it is unknown."
        )
    return table

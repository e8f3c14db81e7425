"""A column of vectors, such as embeddings: `emb` is read as the columns `emb[0]`, `emb[1]`, ..."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.errors import DataError

_PART = re.compile(r"(.*)\[\d+\]", re.DOTALL)
_VECTORS = (list, np.ndarray)  # A tuple can be a label.


def parts_by_vector(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the names that are parts of a vector, by the vector's name."""
    parts: dict[str, list[str]] = {}
    for name in names:
        if name.endswith("]") and (match := _PART.fullmatch(name)):
            parts.setdefault(match[1], []).append(name)
    return parts


def first_cell(column: pd.Series) -> Any:
    """Return the first cell that is no gap, or None."""
    return next((cell for cell in column.array if not is_gap(cell)), None)


def is_gap(cell: Any) -> bool:
    """Tell whether a cell of any type is missing."""
    return pd.isna(cell) is True


def holds_vectors(column: pd.Series) -> bool:
    """Tell whether a column's cells are lists or arrays."""
    return column.dtype.kind == "O" and isinstance(first_cell(column), _VECTORS)


def read_vectors(column: pd.Series, name: str, length: int | None = None) -> Array:
    """Return a row of numbers for each cell. A gap gives a row of NaN.

    `length` is that of the vectors in training, or by default that of the first one.
    """
    standard = "those in training have"
    vectors = {}
    for position, (row, cell) in enumerate(zip(column.index, column.tolist(), strict=True)):
        if is_gap(cell):
            continue
        vector = vectors[position] = _numbers_in(cell, name, row)
        if length is None:
            length = len(vector)
            standard = f"the one in row {row} has"
        if len(vector) != length:
            raise DataError(
                f"Column {name!r} holds a vector of length {len(vector)} in row {row}, and "
                f"{standard} length {length}. Give all one length, or sum them up with Featurize."
            )
    matrix = np.full((len(column), length or 0), np.nan)
    for position, vector in vectors.items():
        matrix[position] = vector
    return matrix


def _numbers_in(cell: Any, name: str, row: Any) -> Array:
    try:
        vector = np.asarray(cell)
        if vector.ndim == 1 and vector.size and vector.dtype.kind in "fiubO":
            return vector.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise DataError(
        f"Column {name!r} holds vectors, but its cell in row {row} is no flat list of numbers: "
        f"{cell!r:.60}. Correct the cell, or turn the column into numbers with Featurize."
    )


def spread(
    frame: pd.DataFrame, matrices: Mapping[str, Array], kept: Iterable[str] = ()
) -> pd.DataFrame:
    """Put the columns of each matrix in the place of the column of its name, or after it."""
    blocks = []
    start = 0
    for place, name in enumerate(map(str, frame.columns)):
        if name in matrices:
            end = place + 1 if name in kept else place
            parts = [f"{name}[{j}]" for j in range(matrices[name].shape[1])]
            blocks.append(frame.iloc[:, start:end])
            blocks.append(pd.DataFrame(matrices[name], frame.index, parts))
            start = place + 1
    wide = pd.concat([*blocks, frame.iloc[:, start:]], axis=1)
    wide.attrs = frame.attrs
    return wide


def spread_as_trained(frame: pd.DataFrame, parts: Mapping[str, list[str]]) -> pd.DataFrame:
    """Add the parts of each of these vectors to rows to predict, unless they come as its parts."""
    names = list(map(str, frame.columns))
    matrices = {
        name: read_vectors(frame.iloc[:, names.index(name)], name, len(own))
        for name, own in parts.items()
        if name in names and own[0] not in names
    }
    return spread(frame, matrices, kept=matrices) if matrices else frame

"""Checks of what comes with a table, a value per row: targets, weights and groups."""

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import DataError


def check_length(values: Array, what: str, rows: int) -> None:
    """Refuse `values`, called `what`, unless there is one for each of `rows` rows."""
    if values.ndim == 0 or len(values) != rows:
        raise DataError(
            f"X has {rows} rows but {what} has {len(values) if values.ndim else 'none'}: "
            "inconsistent numbers of samples."
        )


def refuse_rows(bad: Array, what: str, remedy: str) -> None:
    """Raise a `DataError` that names the first row in which `bad` is true, if there is one."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        raise DataError(f"{what} in {len(rows)} row(s), first in row {rows[0]}. {remedy}")

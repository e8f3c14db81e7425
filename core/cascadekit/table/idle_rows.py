"""Leaves out the rows that have no target and no measured value, from which no stage can learn."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.frames import as_frame


def rows_with_outcomes(y: Any, measured: pd.DataFrame | None) -> Array | None:
    """Mark the rows to keep. None if that is all of them, or too few: reading then says so."""
    gaps = np.asarray(pd.isna(y if hasattr(y, "shape") else np.array(y, dtype=object)))
    if not gaps.ndim or not gaps.any():
        return None
    kept = np.asarray(~gaps.reshape(len(gaps), -1).all(axis=1))
    if measured is not None and len(measured) == len(kept):
        kept |= measured.notna().to_numpy().any(axis=1)
    return kept if 1 < kept.sum() < len(kept) else None


def take_rows(cells: Any, kept: Array, name: str) -> Any:
    """Return the marked rows of one of the arguments of `fit`, in the form in which it came."""
    cells = pd.DataFrame(cells) if isinstance(cells, dict) else as_frame(cells)
    if cells is None or np.isscalar(cells):
        return cells
    if sparse.issparse(cells):
        cells = cells.tocsr()
    elif not isinstance(cells, pd.DataFrame | pd.Series | list | tuple):
        cells = np.asarray(cells)
    is_list = isinstance(cells, list | tuple)
    count = len(cells) if is_list else (*cells.shape, 0)[0]
    if count != len(kept):
        raise DataError(
            f"{name} has {count} rows but y has {len(kept)}: inconsistent numbers of samples."
        )
    return list(compress(cells, kept)) if is_list else cells[kept]

"""A column's different cells. Whatever is decided of a cell is decided once for all its rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index

SAMPLE = 200
"""About this many cells show what a column holds."""


class Distinct(NamedTuple):
    """A column's different cells, and each row's position among them: -1 for a gap."""

    cells: list[Any]
    codes: Array
    row_labels: pd.Index

    @classmethod
    def of(cls, column: pd.Series, name: str) -> "Distinct":
        """Find the different cells of the column `name`."""
        try:
            codes, cells = column.array.factorize()
        except TypeError as error:
            raise TypeError(
                f"Column {name!r} cannot be read ({error}): each argument must be a string, a "
                "number or a date."
            ) from None
        return cls(cells.tolist(), codes, column.index)

    def counts(self) -> Array:
        """Return how many rows hold each cell."""
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    def lone_share(self) -> float:
        """Return the share of the filled rows whose cell no other row holds."""
        counts = self.counts()
        return float(np.sum(counts == 1) / counts.sum())

    def spread(self, values: Any) -> Array:
        """Give each row the value of its cell, and NaN for a gap."""
        return np.append(np.asarray(values, dtype=np.float64), np.nan)[self.codes]

    def by_row(self) -> Array:
        """Return each row's cell, and None for a gap."""
        return pd.Series([*self.cells, None], dtype=object).to_numpy()[self.codes]

    def first_row(self, position: int) -> Any:
        """Return the index label of the first row that holds the cell at `position`."""
        return self.row_labels[np.argmax(self.codes == position)]

    def rows_of(self, positions: Sequence[int] | Index) -> pd.Index:
        """Return the index labels of the rows that hold the cells at these positions."""
        return self.row_labels[np.isin(self.codes, positions)]

    def replaced(self, cells: list[Any]) -> "Distinct":
        """Put these in place of the cells. Equal ones become one, and None becomes a gap."""
        if cells == self.cells:
            return self
        positions, different = pd.factorize(pd.Series(cells, dtype=object))
        codes = np.append(positions, -1)[self.codes]
        return Distinct(different.tolist(), codes, self.row_labels)


def sample_of(items: Sequence[Any] | Array) -> Any:
    """Return up to `SAMPLE` items, evenly spaced."""
    return items[:: 1 + len(items) // SAMPLE]

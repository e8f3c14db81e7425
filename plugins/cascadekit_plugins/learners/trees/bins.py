"""Turns each column into one-byte codes, which is all that boosted trees read."""

from typing import Self

import numpy as np
from attrs import define

from cascadekit import Array, DataError, SavedState, State, kernel

MAX_CODES = 256
MAX_LEVELS = 64
"""A split keeps a set of a category's levels in the bits of one integer."""

_SAMPLE_ROWS = 2**14
_COUNTED_ROWS = 1024
_BLOCK = 256
# Just off the middle, so that a value half way between two others has one code in every unit.
_BETWEEN = 0.5000123


@define(eq=False)
class Bins:
    """The borders between the codes of each column.

    A value's code is the number of borders below it. Where training had gaps, the first border is
    minus infinity, which leaves code 0 to the gaps. Elsewhere a gap gets the code of the median.

    Attributes:
        borders: A row of ascending borders per column, padded with infinity.
        gap_codes: The code of a gap in each column.
    """

    borders: Array
    gap_codes: Array

    @classmethod
    def learn(cls, X: Array, is_category: Array, most_codes: int, rng: np.random.Generator) -> Self:
        """Give each distinct value a code, or each quantile where there are too many values."""
        sample = X if len(X) <= _SAMPLE_ROWS else X[rng.integers(len(X), size=_SAMPLE_ROWS)]
        ordered = np.sort(np.ascontiguousarray(sample.T))  # Gaps go last.
        present = len(sample) - np.isnan(ordered).sum(axis=1)
        has_gaps = (present > 0) & (present < len(sample))

        columns, places = _border_places(ordered, present, most_codes - 2)
        below = ordered[columns, places]
        above = ordered[columns, places + 1]
        rank_in_column = np.arange(len(columns)) - columns.searchsorted(columns)
        slots = rank_in_column + has_gaps[columns]
        borders = np.full((len(ordered), MAX_CODES - 1), np.inf)
        borders[has_gaps, 0] = -np.inf
        between = below * (1 - _BETWEEN) + above * _BETWEEN
        # Between neighbouring floats, rounding could put the border on the wrong side of one.
        borders[columns, slots] = np.where(between < above, np.maximum(between, below), below)

        for column in np.flatnonzero(is_category & (ordered[:, 0] < ordered[:, -1])):
            # Levels are numbered from 0. One more code takes the rare and the unseen ones.
            levels = int(ordered[column][ordered[column] < MAX_LEVELS - 1].max()) + 1
            borders[column] = np.inf
            borders[column, :levels] = np.arange(levels) + 0.5

        medians = ordered[np.arange(len(ordered)), present // 2]
        median_codes = (borders < medians[:, None]).sum(axis=1)
        return cls(borders, np.where(has_gaps, 0, median_codes).astype(np.uint8))

    @property
    def sizes(self) -> Array:
        """The number of codes of each column."""
        return 1 + (self.borders < np.inf).sum(axis=1)

    @property
    def has_gaps(self) -> Array:
        """Whether code 0 of each column stands for a gap."""
        return self.borders[:, 0] == -np.inf

    def encode(self, X: Array) -> Array:
        """Return the codes of `X`, with a row for each of its columns."""
        if X.shape[1] != len(self.borders):  # The kernel would read outside its arrays.
            raise DataError(f"The trees read {len(self.borders)} columns: got {X.shape[1]}.")
        codes = np.zeros(X.shape[::-1], dtype=np.uint8)
        _search_codes(np.require(X, np.float64, ["C", "W"]), self.borders, self.gap_codes, codes)
        return codes

    def write_state(self) -> State:
        """Return the arrays to save."""
        return {"borders": self.borders, "gap_codes": self.gap_codes}

    @classmethod
    def read_state(cls, state: SavedState, width: int) -> Self:
        """Check and take back the arrays of a table with `width` columns."""
        return cls(
            state.array("borders", width, MAX_CODES - 1),
            state.array("gap_codes", width, dtype=np.uint8),
        )


def count_codes(codes: Array) -> Array:
    """Count how often each column has each code, among about a thousand evenly spaced rows."""
    sample = codes[:, :: codes.shape[1] // _COUNTED_ROWS + 1]
    cells = sample + MAX_CODES * np.arange(len(codes))[:, None]
    return np.bincount(cells.ravel(), minlength=MAX_CODES * len(codes)).reshape(-1, MAX_CODES)


def _border_places(ordered: Array, present: Array, most: int) -> tuple[Array, Array]:
    """Return the column of each border, and the position of the sorted value just below it."""
    rises = ordered[:, 1:] > ordered[:, :-1]
    columns, places = np.divmod(np.flatnonzero(rises), max(rises.shape[1], 1))
    few_values = np.bincount(columns, minlength=len(ordered)) <= max(most, MAX_LEVELS)
    quantiles = places * most // present[columns]
    is_new = (np.diff(quantiles, prepend=-1) != 0) | (np.diff(columns, prepend=-1) != 0)
    kept = is_new | few_values[columns]
    return columns[kept], places[kept]


@kernel(allocates=False)
def _search_codes(X: Array, borders: Array, gap_codes: Array, codes: Array) -> None:
    """Fill `codes`, which are 0, by binary searches that advance in step and so never branch."""
    for start in range(0, X.shape[0], _BLOCK):
        rows = min(_BLOCK, X.shape[0] - start)
        for j in range(X.shape[1]):
            for power in range(7, -1, -1):
                step = 1 << power
                if borders[j, step - 1] == np.inf:  # The column has fewer borders.
                    continue
                for offset in range(rows):
                    i = np.uint64(start + offset)
                    code = codes[j, i]
                    is_above = X[i, j] > borders[j, np.uint64(code + step - 1)]
                    codes[j, i] = code + step * is_above
            for offset in range(rows):
                i = np.uint64(start + offset)
                if np.isnan(X[i, j]):
                    codes[j, i] = gap_codes[j]

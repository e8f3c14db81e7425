"""Puts the columns of formulations on one footing, and says how alike two formulations are."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from cascadekit import Array, Encoder, SavedState, State, Table

# A column with more skewness than this is taken by a logarithm.
SKEWED = 1.0
# How far below a column's lowest value that logarithm may start, as shares of its range.
MARGINS = np.geomspace(1, 1e-4, 9)
# How many of an encoder's columns are kept: elapsed time, and the first components of a text.
# More would outweigh the formulation's other columns in a distance.
KEPT_OF_KIND = {"number": 1, "date": 1, "text": 4}


class ColumnMap(NamedTuple):
    """Takes one encoded column to its scores, by interpolating between the values of training.

    Attributes:
        column: Its position among the encoder's columns.
        origin: If not None, `values` are the logarithms of the distances from it.
    """

    column: int
    origin: float | None
    values: Array
    scores: Array

    @classmethod
    def of(cls, column: int, cells: Array, by_rank: bool) -> Self:
        """Learn from a column that varies."""
        origin = None if by_rank else _origin_of_logarithm(cells)
        cells = cells if origin is None else np.log(cells - origin)
        values, counts = np.unique(cells, return_counts=True)
        if by_rank:
            return cls(column, None, values, (np.cumsum(counts) - counts / 2) / len(cells))
        # Numbers that are spread evenly over 0..1 have the variance 1/12.
        scores = 0.5 + (values - cells.mean()) / (cells.std() * np.sqrt(12))
        return cls(column, origin, values, scores)

    def __call__(self, matrix: Array) -> Array:
        cells = matrix[:, self.column]
        if self.origin is not None:
            cells = np.log((cells - self.origin).clip(1e-300))
        return np.interp(cells, self.values, self.scores)


def _origin_of_logarithm(cells: Array) -> float | None:
    """Return the origin that evens out a skewed column. It follows the column's unit and offset."""
    shares = (cells - cells.min()) / np.ptp(cells)
    if len(np.unique(cells)) < 3 or _skewness(shares) <= SKEWED:
        return None
    skewness = [abs(_skewness(np.log(shares + margin))) for margin in MARGINS]
    return float(cells.min() - MARGINS[np.argmin(np.round(skewness, 6))] * np.ptp(cells))


def _skewness(cells: Array) -> float:
    return float(np.mean(((cells - cells.mean()) / cells.std()) ** 3))


class Scaling(NamedTuple):
    """Gives each varied column about the spread of 0..1, by its ranks or by its own values.

    A value beyond those of training counts as the nearest of them.
    """

    encoder: Encoder
    maps: list[ColumnMap]

    @classmethod
    def of(cls, X: Table, by_rank: bool) -> Self:
        """Learn from a row for each profile."""
        encoder = Encoder(X)
        maps = []
        for j, cells in enumerate(encoder(X).T):
            kind = X.columns.kind(X.columns.names[encoder.origin[j]])
            place_in_kind = j - np.searchsorted(encoder.origin, encoder.origin[j])
            # The mean that fills a constant column's gaps differs from it by rounding.
            varies = np.ptp(cells) > 1e-13 * abs(cells).max()
            if varies and place_in_kind < KEPT_OF_KIND.get(kind, np.inf):
                maps.append(ColumnMap.of(j, cells, by_rank))
        return cls(encoder, maps)

    @property
    def width(self) -> int:
        """The number of scaled columns. Where none varies there is one, of zeros."""
        return len(self.maps) or 1

    def __call__(self, X: Table) -> Array:
        matrix = self.encoder(X)
        return np.column_stack([scaled(matrix) for scaled in self.maps] or [np.zeros(len(X))])

    def write_state(self) -> State:
        """Return what a model file keeps."""
        return {"encoder": self.encoder, "maps": [scaled._asdict() for scaled in self.maps]}

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Read what `write_state` returned."""
        encoder, maps = state.instance("encoder", Encoder), []
        for part in state.parts("maps"):
            column, values = part.number("column"), part.array("values", None)
            part.require(column in range(len(encoder.names)), "column", "does not exist")
            part.require(len(values), "values", "is empty")
            origin = None if part.value("origin") is None else part.number("origin")
            maps.append(ColumnMap(int(column), origin, values, part.array("scores", len(values))))
        return cls(encoder, maps)


def likeness(a: Array, b: Array, reach: float, power: int = 1) -> Array:
    """A kernel on scaled rows. The longer its `reach`, the less the columns interact."""
    # Two random numbers in 0..1 differ by 1/3 on average, and their squared difference is 1/6.
    typical = a.shape[1] / (3 * power)
    distance = cdist(a, b, "cityblock" if power == 1 else "sqeuclidean") / typical
    return reach * np.exp(-distance / reach)

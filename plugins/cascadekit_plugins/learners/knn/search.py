"""Exact nearest neighbours: a scan by matrix products or, for few columns and many rows, a tree."""

import math
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cascadekit import Array, SavedState, State
from cascadekit_plugins.learners.knn import kernels

TREE_COLUMNS = 5
MANY_ROWS = 4000
SCAN_CELLS = 2**16
TREE_CELLS = 2**20

# The k-d tree rounds distances differently from the final ranking, so ties get some slack.
_NEARLY_TIED = 1 + 1e-6
# Beyond this a squared distance would overflow.
_FARTHEST = 1e150


class Neighbours:
    """Training rows, arranged for search. The distance is that of the columns times `stretch`.

    Both searches only propose candidates. The distances that decide are then worked out by one
    routine, a row at a time, so a result depends neither on the search nor on the batch.
    `points` are the distinct rows, each with its `kernels.tally`.
    """

    def __init__(self, points: Array, tallies: Array, centre: Array, stretch: Array) -> None:
        self.points = points
        self.tallies = tallies
        self.centre = centre
        self.stretch = stretch
        self.tree: KDTree | None = None
        if len(points) > MANY_ROWS and points.shape[1] <= TREE_COLUMNS:
            self.tree = KDTree((points - centre) * stretch, balanced_tree=False)
        else:
            self.screen, self.shrink = kernels.screen_points(points, centre, stretch)

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array, centre: Array, stretch: Array) -> Self:
        """Arrange rows with their targets and weights."""
        tallies = kernels.tally(y, weights)
        if len(X) > MANY_ROWS:
            X, tallies = _merge_copies(X, tallies, stretch)
        return cls(X, tallies, centre, stretch)

    def means(self, X: Array, low: int, high: int) -> Array:
        """Return the mean of the K nearest, as rows by targets by each K from `low` to `high`."""
        if self.tree is None:
            return self._scan(X, low, high)
        return self._search_tree(self.tree, X, low, high, high + 1)

    def _scan(self, X: Array, low: int, high: int) -> Array:
        means = np.empty((len(X), self.tallies.shape[1] - kernels.TARGETS, high - low + 1))
        points = kernels.Points(self.points, self.stretch, self.tallies)
        count = len(self.points)
        # This many lanes balance the cost of ranking them with that of reading the best ones.
        lanes = min(count, 64 * math.ceil(math.sqrt(count * high) / 64))
        step = max(SCAN_CELLS // count, 16, min(X.shape[1], 128))
        for start in range(0, len(X), step):
            part = slice(start, start + step)
            probes, norms = kernels.screen_queries(X[part], self.centre, self.shrink)
            rough = probes @ self.screen
            kernels.scan(X[part], rough, norms, lanes, points, low, high, means[part])
        return means

    def _search_tree(self, tree: KDTree, X: Array, low: int, high: int, asked: int) -> Array:
        """Ask the tree for `asked` points, and for more where the last still ties with the K-th."""
        means = np.empty((len(X), self.tallies.shape[1] - kernels.TARGETS, high - low + 1))
        points = kernels.Points(self.points, self.stretch, self.tallies)
        asked = min(asked, len(self.points))
        step = max(TREE_CELLS // asked, 1)
        for start in range(0, len(X), step):
            queries = X[start : start + step]
            out = means[start : start + step]
            scaled = ((queries - self.centre) * self.stretch).clip(-_FARTHEST, _FARTHEST)
            distances, candidates = tree.query(scaled, asked)
            kernels.settle_all(queries, candidates, points, low, high, out)
            if asked == len(self.points):
                continue
            tied = distances[:, -1] <= distances[:, high - 1] * _NEARLY_TIED
            if tied.any():
                out[tied] = self._search_tree(tree, queries[tied], low, high, 2 * asked)
        return means

    def write_state(self) -> State:
        """Return the arrays from which the search is built again."""
        return {
            "points": self.points,
            "tallies": self.tallies,
            "centre": self.centre,
            "stretch": self.stretch,
        }

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Check what `write_state` returned, for rows of `width` columns."""
        points = state.array("points", None, width)
        tallies = state.array("tallies", len(points), None)
        state.require(tallies.shape[1] > 2, "tallies", "holds no target")
        centre, stretch = state.array("centre", width), state.array("stretch", width)
        # The compiled search counts on finding a neighbour, at a distance that is a number.
        state.require(len(points) and (tallies[:, 0] >= 1).all(), "tallies", "counts no rows")
        with np.errstate(all="ignore"):
            farthest = np.abs((points - centre) * stretch).max()
        state.require(farthest < _FARTHEST, "points", "is not finite")
        return cls(points, tallies, centre, stretch)


def _merge_copies(points: Array, tallies: Array, stretch: Array) -> tuple[Array, Array]:
    """Keep equal rows as one point, or a table of few distinct rows would be all ties."""
    mix = np.sqrt(np.arange(len(stretch)) + np.pi) * stretch
    codes, distinct = pd.factorize(points @ mix)
    if len(distinct) == len(codes):
        return points, tallies
    source = np.empty(len(distinct), dtype=np.intp)
    source[codes] = np.arange(len(codes))
    # Different rows may have the same hash. Keep those apart.
    apart = np.flatnonzero((points[source[codes]] != points).any(axis=1))
    codes[apart] = len(distinct) + np.arange(len(apart))
    merged = np.column_stack([np.bincount(codes, column) for column in tallies.T])
    return points[np.r_[source, apart]], merged

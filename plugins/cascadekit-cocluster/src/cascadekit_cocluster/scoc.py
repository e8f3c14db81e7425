"""Score-based co-clustering of a whole matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from cascadekit import component, integer, one_of, param
from cascadekit_cocluster.base import CoClusterer
from cascadekit_cocluster.peeling import Found, Goal, Lines, mine


@component
class SCoC(CoClusterer):
    """Drops the row or column with the lowest score until the rest meets the threshold.

    Args:
        threshold: The share of a co-cluster's cells that must hold `value`.
        binarize: Cells above this count as ones.
        value: 1 to seek blocks of ones, 0 for blocks of zeros.
        symmetric: Read an adjacency matrix: a row goes with its column, and the diagonal is
            not scored.
        n_clusters: The most co-clusters to find. The cells of each are hidden before the next
            is sought, though it may grow back over them.
        min_rows: The fewest rows of a co-cluster.
        min_columns: The fewest columns.
        grow: Take back dropped lines that meet the threshold, so that the result is maximal.
    """

    value: int = param(1, one_of(0, 1))
    symmetric: bool = param(False, one_of(False, True))
    n_clusters: int = param(1, integer(1))
    min_rows: int = param(2, integer(1))
    min_columns: int = param(2, integer(1))
    grow: bool = param(True, one_of(False, True))

    def is_symmetric(self) -> bool:
        return bool(self.symmetric)

    def _search(self, ones: Any, lines: Lines) -> list[Found]:
        least = (self.min_rows, self.min_columns)
        least = (max(*least, 2), 0) if self.symmetric else least
        goal = Goal(int(self.value), float(self.threshold), *least, lines.size, bool(self.grow))
        found: list[Found] = []
        visible = lines
        while new := mine(visible, [np.arange(lines.size)], goal, lines):
            if any(np.array_equal(new[0].lines, old.lines) for old in found):
                break
            found += new
            if len(found) == self.n_clusters:
                break
            ones = self._hide(ones, new[0])
            visible = Lines.of(ones, self.symmetric)
        return found

    def _hide(self, ones: Any, found: Found) -> Any:
        rows, columns = (
            side.ravel() for side in np.meshgrid(*self._sides(found.lines, ones.shape[0]))
        )
        scored = (rows != columns) | (not self.symmetric)
        block = sparse.csr_array((scored, (rows, columns)), shape=ones.shape)
        return ones > block if self.value else ones + block

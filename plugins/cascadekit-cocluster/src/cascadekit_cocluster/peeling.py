"""The search itself: drop the worst line until the score is reached, then take back what fits.

A line is a row or a column. The matrix is held as a graph in which a one links its row to its
column, so that dropping a line costs as much as it has ones. Rows are on side 0 and columns on
side 1. A symmetric matrix has side 0 only: a line is then a row and its column together.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cascadekit import Array, Index, kernel

GONE = 2**62


class Lines(NamedTuple):
    """The links of each line. The first `n_rows` lines are rows, and the rest columns."""

    starts: Index
    links: Index
    n_rows: int

    @classmethod
    def of(cls, ones: Any, symmetric: bool) -> "Lines":
        """Build the graph of a CSR matrix that stores its ones only."""
        starts, links = ones.indptr.astype(np.intp), ones.indices.astype(np.intp)
        if not symmetric:
            columns = sparse.csc_array(ones)
            starts = np.concatenate([starts, columns.indptr[1:] + starts[-1]])
            links = np.concatenate([links + ones.shape[0], columns.indices])
        return cls(starts, links, ones.shape[0])

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def linked(self, line: int) -> Index:
        return self.links[self.starts[line] : self.starts[line + 1]]


class Goal(NamedTuple):
    """A co-cluster has a share `threshold` of `value`, and a size within these limits."""

    value: int
    threshold: float
    min_rows: int
    min_columns: int
    max_lines: int
    grow: bool


class Found(NamedTuple):
    """A co-cluster's lines, in ascending order, and its share of the value sought."""

    lines: Index
    score: float


def mine(
    lines: Lines, seeds: Iterable[Index], goal: Goal, whole: Lines | None = None
) -> list[Found]:
    """Peel each seed, a set of lines, to a co-cluster. It grows in `whole`, by default `lines`."""
    whole = lines if whole is None else whole
    # Shared by the seeds, so that a small seed costs nothing in proportion to the matrix.
    place, tally = np.full(lines.size, -1), np.zeros(lines.size, dtype=np.intp)
    limits = goal.value, goal.threshold, goal.max_lines
    found = []
    for seed in seeds:
        kept = _peel(*lines, seed, place, *limits, goal.min_rows, goal.min_columns)
        if len(kept):
            grown, score = _grow(*whole, kept, place, tally, *limits, goal.grow)
            found.append(Found(np.sort(grown), score))
    return found


@kernel()
def _score(ones: int, rows: int, columns: int, symmetric: bool, value: int) -> float:
    cells = rows * (rows - 1) if symmetric else rows * columns
    return (ones if value else cells - ones) / cells


@kernel()
def _rank(tree: Array, leaf: int, key: int) -> None:
    """Set a leaf of a tournament tree, whose entry 1 is the least of all its leaves."""
    node = len(tree) // 2 + leaf
    tree[node] = key
    while node > 1:
        least = min(tree[node], tree[node ^ 1])
        node //= 2
        if tree[node] == least:
            break
        tree[node] = least


@kernel()
def _peel(
    starts: Index,
    links: Index,
    n_rows: int,
    seed: Index,
    place: Index,
    value: int,
    threshold: float,
    max_lines: int,
    min_rows: int,
    min_columns: int,
) -> Index:
    """Return what is left of `seed`, or nothing if the score is out of reach at the least size."""
    symmetric, size, sign = n_rows == len(place), len(seed), 2 * value - 1
    degree, left = np.zeros(size, np.intp), np.zeros(2, np.intp)
    trees = np.full((2, 2 * size), GONE)
    for i in range(size):
        place[seed[i]] = i
    ones = 0
    for i in range(size):
        side = int(seed[i] >= n_rows)
        for link in range(starts[seed[i]], starts[seed[i] + 1]):
            degree[i] += place[links[link]] >= 0
        # The key orders lines by their hits, and then by position.
        _rank(trees[side], i, sign * degree[i] * size + i)
        left[side] += 1
        ones += degree[i] * (1 - side)
    reached = False
    while left[0] >= min_rows and left[1] >= min_columns:
        score = _score(ones, left[0], left[1], symmetric, value)
        reached = score >= threshold and left[0] + left[1] <= max_lines
        if reached:
            break
        side = int(left[0] == min_rows)
        if left[0] > min_rows and left[1] > min_columns:
            # Compares the shares of the worst row and the worst column, without dividing.
            side = int(trees[1, 1] // size * left[1] < trees[0, 1] // size * left[0])
        if left[side] == (min_columns if side else min_rows):
            break
        worst = trees[side, 1] % size
        _rank(trees[side], worst, GONE)
        place[seed[worst]] = -1
        left[side] -= 1
        ones -= degree[worst] * (1 + symmetric)
        opposite = trees[0 if symmetric else 1 - side]
        for link in range(starts[seed[worst]], starts[seed[worst] + 1]):
            i = place[links[link]]
            if i >= 0:
                degree[i] -= 1
                _rank(opposite, i, sign * degree[i] * size + i)
    kept, count = np.empty(size, np.intp), 0
    for line in seed:
        if reached and place[line] >= 0:
            kept[count] = line
            count += 1
        place[line] = -1
    return kept[:count]


@kernel()
def _grow(
    starts: Index,
    links: Index,
    n_rows: int,
    kept: Index,
    place: Index,
    tally: Index,
    value: int,
    threshold: float,
    max_lines: int,
    grow: bool,
) -> tuple[Index, float]:
    """Add lines whose own share meets the threshold. Return all lines, and their score."""
    symmetric = n_rows == len(place)
    members, size = np.empty(len(place), np.intp), np.zeros(2, np.intp)
    # Only a line with a link to the members can join ones. Any line can join zeros.
    near = np.empty(len(place), np.intp) if value else np.arange(len(place))
    n_near, count, ones, turn = 0 if value else len(place), 0, 0, 0
    while count < max_lines:
        joiner = kept[count] if count < len(kept) else -1
        # Goes on from the last line taken: starting afresh each time would be quadratic.
        for _ in range(n_near if grow and joiner < 0 else 0):
            line, turn = near[turn], (turn + 1) % n_near
            across = size[0] if symmetric or line >= n_rows else size[1]
            share = (tally[line] if value else across - tally[line]) / across
            if place[line] < 0 and share >= threshold:
                joiner = line
                break
        if joiner < 0:
            break
        members[count], place[joiner] = joiner, count
        count += 1
        size[int(joiner >= n_rows)] += 1
        ones += tally[joiner] * (1 + symmetric)
        for link in range(starts[joiner], starts[joiner + 1]):
            if value and tally[links[link]] == 0:
                near[n_near] = links[link]
                n_near += 1
            tally[links[link]] += 1
    for i in range(n_near):
        tally[near[i]] = 0
    for i in range(count):
        place[members[i]] = -1
    return members[:count], _score(ones, size[0], size[1], symmetric, value)

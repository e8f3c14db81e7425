"""Grows and applies extremely randomised trees.

A node's links are its column and its two children. A leaf's column is `LEAF`, and its first link
is the row of its values.
"""

from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, kernel
from cascadekit_plugins.learners.compiled import subroutine

LEAF = -1
_COLUMN, _LOW_CHILD, _HIGH_CHILD = range(3)
_VALUES = _LOW_CHILD
_LANES = 16
# Under every gain, and under the score of every column that is outside the sample.
_CANNOT_SPLIT = np.float32(-2)


class ForestRows(NamedTuple):
    """What trees learn from, in single precision. `y` has a column per direction."""

    X: Array
    y: Array
    weights: Array


class SplitRules(NamedTuple):
    """The share of the columns on offer, the fewest rows to split, and a leaf's least weight."""

    column_share: np.float32
    split_rows: int
    leaf_mass: np.float32


class Nodes(NamedTuple):
    """Room for a tree.

    Attributes:
        links: Each node's column and children.
        cuts: Rows above a node's cut go to its second child.
        starts: Where each node's part of the sorted rows begins.
        stops: Where it ends.
        pending: A stack of the nodes that have yet to be tried.
        leaf_starts: The `starts` of the leaves alone, which ascend.
    """

    links: Array
    cuts: Array
    starts: Array
    stops: Array
    pending: Array
    leaf_starts: Array

    @classmethod
    def empty(cls, rows: int) -> Self:
        """Return room for as many leaves as rows."""
        return cls(
            links=np.empty((2 * rows, 3), dtype=np.int32),
            cuts=np.empty(2 * rows),
            starts=np.empty(2 * rows, dtype=np.intp),
            stops=np.empty(2 * rows, dtype=np.intp),
            pending=np.empty(rows + 1, dtype=np.intp),
            leaf_starts=np.empty(rows, dtype=np.intp),
        )


class ColumnTrials(NamedTuple):
    """For each column, the cut that is tried at the current node.

    Attributes:
        lows: The least value in the node.
        highs: The greatest.
        cuts: A value that is drawn between them.
        residuals: The weighted sum of the residuals above the cut, in one direction.
        masses: The weight above the cut.
        gains: The squares of `residuals` over all directions, and in the end the cut's score.
    """

    lows: Array
    highs: Array
    cuts: Array
    residuals: Array
    masses: Array
    gains: Array

    @classmethod
    def empty(cls, width: int) -> Self:
        """Return room for `width` columns."""
        return cls(*np.empty((len(cls._fields), width), dtype=np.float32))


@kernel(allocates=False, fastmath=True)
def grow_tree(
    data: ForestRows,
    rows: Array,
    rules: SplitRules,
    uniforms: Array,
    offsets: Array,
    nodes: Nodes,
    trials: ColumnTrials,
) -> tuple[int, int]:
    """Fill in `nodes`, sort `rows` by leaf, and return the numbers of nodes and of leaves.

    A node draws a cut for every column and sums all of them in one pass over its rows, which
    vectorises. It reads its random numbers from `uniforms`, beginning at its entry in `offsets`.
    """
    links, cuts, starts, stops, pending, leaf_starts = nodes
    pending[0] = starts[0] = 0
    stops[0] = len(rows)
    node_count = waiting = 1
    leaf_count = 0
    while waiting:
        waiting -= 1
        node = pending[waiting]
        start = starts[node]
        stop = stops[node]

        column = LEAF
        mass, varies = _weigh(data, rows, start, stop)
        if varies and stop - start >= rules.split_rows and mass >= 2 * rules.leaf_mass:
            _draw_cuts(data.X, rows, start, stop, uniforms, offsets[node], trials)
            _sum_above_cuts(data, rows, start, stop, mass, trials)
            column = _best_column(mass, rules, uniforms, offsets[node] + data.X.shape[1], trials)
        links[node, _COLUMN] = column
        if column == LEAF:
            links[node, _VALUES] = links[node, _HIGH_CHILD] = leaf_count
            cuts[node] = 0
            leaf_starts[leaf_count] = start
            leaf_count += 1
            continue

        cuts[node] = cut = trials.cuts[column]
        middle = start
        for place in range(start, stop):  # Always swapping is quicker than a branch.
            i = rows[place]
            rows[place] = rows[middle]
            rows[middle] = i
            middle += data.X[i, column] <= cut
        links[node, _LOW_CHILD] = low = node_count
        links[node, _HIGH_CHILD] = high = node_count + 1
        node_count += 2
        starts[low] = start
        stops[low] = starts[high] = middle
        stops[high] = stop
        # The low child is tried first, so that leaves are numbered in the order of their rows.
        pending[waiting] = high
        pending[waiting + 1] = low
        waiting += 2
    return node_count, leaf_count


@subroutine
def _weigh(data: ForestRows, rows: Array, start: int, stop: int) -> tuple[np.float32, bool]:
    """Return the weight of a node's rows, and whether their targets differ."""
    _, y, weights = data
    mass = np.float32(0)
    varies = False
    for place in range(start, stop):
        varies |= y[rows[place], 0] != y[rows[start], 0]
        mass += weights[rows[place]]
    for direction in range(1, y.shape[1]):
        for place in range(start, stop):
            varies |= y[rows[place], direction] != y[rows[start], direction]
    return mass, varies


@subroutine
def _draw_cuts(
    X: Array, rows: Array, start: int, stop: int, uniforms: Array, offset: int, trials: ColumnTrials
) -> None:
    """Fill in `lows`, `highs` and `cuts`."""
    lows = trials.lows
    highs = trials.highs
    width = X.shape[1]
    for j in range(width):
        lows[j] = highs[j] = X[rows[start], j]
    for place in range(start + 1, stop):
        i = rows[place]
        for j in range(width):
            # Unlike `min` and `max`, these forms vectorise.
            cell, low, high = X[i, j], lows[j], highs[j]
            lows[j] = cell if cell < low else low
            highs[j] = cell if cell > high else high
    for j in range(width):
        cut = lows[j] + uniforms[np.uint64(offset + j)] * (highs[j] - lows[j])
        trials.cuts[j] = cut if cut < highs[j] else lows[j]  # Rounding must not empty a side.


@subroutine
def _sum_above_cuts(
    data: ForestRows, rows: Array, start: int, stop: int, mass: np.float32, trials: ColumnTrials
) -> None:
    """Fill in `masses`, and the squares in `gains`."""
    X, y, weights = data
    width = X.shape[1]
    for j in range(width):
        trials.gains[j] = 0
    for direction in range(y.shape[1]):
        total = 0.0
        for place in range(start, stop):
            total += np.float64(weights[rows[place]]) * y[rows[place], direction]
        mean = np.float32(total / mass)
        for j in range(width):
            trials.residuals[j] = trials.masses[j] = 0
        for place in range(start, stop):
            i = rows[place]
            weight = weights[i]
            residual = weight * (y[i, direction] - mean)
            for j in range(width):
                above = np.float32(X[i, j] > trials.cuts[j])
                trials.residuals[j] += above * residual
                trials.masses[j] += above * weight
        for j in range(width):
            trials.gains[j] += trials.residuals[j] * trials.residuals[j]


@subroutine
def _best_column(
    mass: np.float32, rules: SplitRules, uniforms: Array, offset: int, trials: ColumnTrials
) -> int:
    """Return the column whose cut gains most, or `LEAF` if none can split the node."""
    gains = trials.gains
    for j in range(len(gains)):
        chance = uniforms[np.uint64(offset + j)]
        above = trials.masses[j]
        below = mass - above
        gain = gains[j] / max(above * below, np.float32(1e-12))
        gain *= np.float32(1) + np.float32(1e-3) * chance  # Ties are broken at random.
        # A column outside the sample is used only if none in it can split.
        score = gain if chance < rules.column_share else -chance
        can_split = (trials.lows[j] < trials.highs[j]) & (min(above, below) >= rules.leaf_mass)
        gains[j] = score if can_split else _CANNOT_SPLIT
    best = LEAF
    best_gain = _CANNOT_SPLIT
    for j in range(len(gains)):
        if gains[j] > best_gain:
            best = j
            best_gain = gains[j]
    return best


@kernel()
def add_leaves(
    X: Array, roots: Array, links: Array, cuts: Array, values: Array, total: Array
) -> None:
    """Add the values of each row's leaf in each tree to `total`.

    A walk mostly waits for memory, so several advance in step.
    """
    nodes = np.empty(_LANES, dtype=np.uint32)
    rows = np.empty(_LANES, dtype=np.uint32)
    walks = len(roots) * len(X)
    tree = row = 0
    for first in range(0, walks, _LANES):
        lanes = min(_LANES, walks - first)
        for lane in range(lanes):
            nodes[lane] = roots[tree]
            rows[lane] = row
            row += 1
            if row == len(X):
                tree += 1
                row = 0
        walking = True
        while walking:
            walking = False
            for lane in range(lanes):
                node = nodes[lane]
                column = links[node, _COLUMN]
                # A walk that has ended reads column 0 and stays put, which needs no branch.
                is_above = X[rows[lane], np.uint32(max(column, 0))] > cuts[node]
                child = np.uint32(links[node, np.uint32(_LOW_CHILD + is_above)])
                nodes[lane] = node if column == LEAF else child
                walking |= column != LEAF
        for lane in range(lanes):
            leaf = np.uint32(links[nodes[lane], _VALUES])
            for output in range(total.shape[1]):
                total[rows[lane], output] += values[leaf, output]

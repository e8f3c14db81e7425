"""Grows oblivious trees: each level applies one split to all of its leaves."""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, kernel
from cascadekit_plugins.learners.compiled import subroutine
from cascadekit_plugins.learners.trees.bins import MAX_CODES, MAX_LEVELS
from cascadekit_plugins.learners.trees.ensemble import NO_CUT, Trees, passes
from cascadekit_plugins.learners.trees.histograms import (
    CLEARLY_MORE,
    MOST_DIRECTIONS,
    SLIDE,
    Layout,
    Offer,
    Packed,
    leaf_gain,
    next_random,
    pack,
    rank_levels,
)

_SPARSE_SHARE = 0.4
_ONE = 2**16  # In the fixed-point numbers of a grid of bins.


class ColumnRows(NamedTuple):
    """The codes of a block. A column that is mostly one code, as a term's is, also has a list.

    Attributes:
        codes: A row of codes per column.
        listed_rows: For each such column in turn, the rows that have another code.
        list_starts: Where each column's list begins. That of any other column is empty.
    """

    codes: Array
    listed_rows: Array
    list_starts: Array


class GrowingLevel(NamedTuple):
    """The working space of a level. Level `n` has `2**n` leaves, which is called its width.

    Attributes:
        leaves: The leaf of each row.
        totals: The packed sums by direction and leaf, flattened.
        bin_of: For each code of the column being tried, its bin.
        histogram: That column's packed sums in one direction, by bin and leaf, flattened.
        bin_sums: The sum of each bin over all leaves.
        low_sums: For each leaf, the sum of the bins up to a cut.
        gains: For the cut above each bin, the sum of `leaf_gain` over all new leaves.
        order: A category's levels, as `rank_levels` sorts them.
        keys: What it sorts them by.
    """

    leaves: Array
    totals: Array
    bin_of: Array
    histogram: Array
    bin_sums: Array
    low_sums: Array
    gains: Array
    order: Array
    keys: Array


class ObliviousGrower:
    """Chooses splits on one block of rows, which get fresh random weights for each tree."""

    def __init__(
        self,
        codes: Array,
        layout: Layout,
        offer: Offer,
        rng: np.random.Generator,
        *,
        depth: int,
        l2: float,
    ) -> None:
        rows = codes.shape[1]
        self.layout = layout
        self.offer = offer
        self.l2 = l2
        self.random_weights = rng.standard_exponential(rows + SLIDE, dtype=np.float32)
        self.column_rows = _list_rows(codes, layout)
        most_bins = max(offer.cuts + 2, MAX_LEVELS)
        self.growing = GrowingLevel(
            leaves=np.empty(rows, dtype=np.uint16),
            totals=np.empty(MOST_DIRECTIONS << depth, dtype=np.int64),
            bin_of=np.empty(MAX_CODES, dtype=np.int64),
            histogram=np.empty(most_bins << depth, dtype=np.int64),
            bin_sums=np.empty(most_bins, dtype=np.int64),
            low_sums=np.empty(1 << depth, dtype=np.int64),
            gains=np.empty(most_bins),
            order=np.empty(MAX_LEVELS, dtype=np.int64),
            keys=np.empty(MAX_LEVELS, dtype=np.int64),
        )

    def grow(self, gradients: Array, hessians: Array, seed: int, trees: Trees, tree: int) -> None:
        """Fill in the splits of `trees` at the position `tree`."""
        packed = pack(gradients, hessians, self.random_weights[seed % SLIDE :], self.l2)
        _grow(trees, tree, self.column_rows, self.layout, self.offer, packed, seed, self.growing)


def _list_rows(codes: Array, layout: Layout) -> ColumnRows:
    rows = codes.shape[1]
    is_listed = codes != layout.commonest[:, None]
    counts = np.count_nonzero(is_listed, axis=1)
    is_dense = counts > _SPARSE_SHARE * rows
    is_listed[is_dense] = False
    counts[is_dense] = 0
    listed_rows = (np.flatnonzero(is_listed) % rows).astype(np.uint32)
    return ColumnRows(codes, listed_rows, np.r_[0, counts.cumsum()])


@kernel(allocates=False, fastmath=True)
def _grow(
    trees: Trees,
    tree: int,
    column_rows: ColumnRows,
    layout: Layout,
    offer: Offer,
    packed: Packed,
    random: int,
    growing: GrowingLevel,
) -> None:
    """Choose the split of each level."""
    leaves = growing.leaves
    usable = offer.usable
    for i in range(len(leaves)):
        leaves[i] = 0
    for level in range(trees.columns.shape[1]):
        _sum_leaves(level, packed, growing)
        best_gain = -1e300
        for place in range(offer.columns):
            # One step of a shuffle draws a column that has not been tried.
            random = next_random(random)
            other = place + (random >> 32) % (len(usable) - place)
            usable[place], usable[other] = usable[other], usable[place]
            column = usable[place]

            random = next_random(random)
            bins = _merge_codes(column, layout, offer.cuts, random, growing.bin_of)
            cost = _score_cuts(column, bins, level, column_rows, layout, packed, growing)
            best = -1
            for last_bin in range(bins - 1):
                if growing.gains[last_bin] > CLEARLY_MORE * (best_gain + cost):
                    best = last_bin
                    best_gain = growing.gains[last_bin] - cost
            if best >= 0:
                cut, mask = _as_split(column, best, layout, growing)
                trees.columns[tree, level] = column
                trees.cuts[tree, level] = cut
                trees.masks[tree, level] = mask

        chosen = trees.columns[tree, level]
        chosen_cut = trees.cuts[tree, level]
        chosen_mask = trees.masks[tree, level]
        for i in range(len(leaves)):
            leaves[i] += passes(column_rows.codes[chosen, i], chosen_cut, chosen_mask) << level


@subroutine
def _sum_leaves(level: int, packed: Packed, growing: GrowingLevel) -> None:
    """Fill in `totals`."""
    for direction in range(len(packed.rows)):
        totals = growing.totals[direction << level :]
        for leaf in range(1 << level):
            totals[leaf] = 0
        for i in range(len(growing.leaves)):
            totals[growing.leaves[i]] += packed.rows[direction, i]


@subroutine
def _merge_codes(column: int, layout: Layout, cuts: int, random: int, bin_of: Array) -> int:
    """Merge neighbouring codes into bins, on an even grid with a random shift. Count the bins."""
    size = layout.sizes[column]
    bins_per_code = _ONE
    if not layout.is_category[column]:
        bins_per_code = min(_ONE, cuts * _ONE // (size - 1))
    shift = (random >> 32) % _ONE
    # Gaps keep a bin to themselves: where the grid would merge them, the values move up by one.
    moves_up = layout.has_gaps[column] and bins_per_code + shift < _ONE
    for code in range(size):
        bin_of[code] = ((code * bins_per_code + shift) >> 16) + (moves_up & (code > 0))
    return bin_of[size - 1] + 1


@subroutine
def _score_cuts(
    column: int,
    bins: int,
    level: int,
    column_rows: ColumnRows,
    layout: Layout,
    packed: Packed,
    growing: GrowingLevel,
) -> float:
    """Fill in a column's `gains`, and return the part of them that is due to chance."""
    width = 1 << level
    histogram = growing.histogram
    low_sums = growing.low_sums
    is_category = layout.is_category[column]
    cost = 0.0
    for j in range(bins):
        growing.gains[j] = 0.0
    for direction in range(len(packed.rows)):
        totals = growing.totals[direction * width :]
        values = packed.rows[direction]
        _sum_bins(column, bins, level, column_rows, layout.commonest, values, totals, growing)
        if is_category and direction == 0:
            for j in range(bins):
                bin_sum = 0
                for leaf in range(width):
                    bin_sum += histogram[np.uint64(j * width + leaf)]
                growing.bin_sums[j] = bin_sum
            cost = rank_levels(growing.bin_sums[:bins], packed, growing.order, growing.keys)

        for leaf in range(width):
            low_sums[leaf] = 0
        for j in range(bins - 1):
            next_bin = growing.order[j] if is_category else j
            gain = 0.0
            for leaf in range(width):
                low = low_sums[leaf] + histogram[np.uint64(next_bin * width + leaf)]
                low_sums[leaf] = low
                gain += leaf_gain(low, packed.l2)
                gain += leaf_gain(totals[leaf] - low, packed.l2)
            growing.gains[j] += gain
    return cost


@subroutine
def _sum_bins(
    column: int,
    bins: int,
    level: int,
    column_rows: ColumnRows,
    commonest: Array,
    values: Array,
    totals: Array,
    growing: GrowingLevel,
) -> None:
    """Fill in `histogram`, from the rows' packed `values` and the leaves' `totals` of them."""
    width = 1 << level
    histogram = growing.histogram
    bin_of = growing.bin_of
    leaves = growing.leaves
    codes = column_rows.codes[column]
    listed = column_rows.listed_rows[
        column_rows.list_starts[column] : column_rows.list_starts[column + 1]
    ]
    for cell in range(bins * width):
        histogram[cell] = 0
    if len(listed) == 0:
        for i in range(len(leaves)):
            histogram[np.uint64((bin_of[codes[i]] << level) + leaves[i])] += values[i]
        return
    for place in range(len(listed)):
        i = listed[place]
        histogram[np.uint64((bin_of[codes[i]] << level) + leaves[i])] += values[i]
    # The commonest code has what the listed rows leave of each total.
    common_bin = bin_of[commonest[column]]
    for leaf in range(width):
        rest = totals[leaf]
        for j in range(bins):
            rest -= histogram[np.uint64(j * width + leaf)]
        histogram[common_bin * width + leaf] += rest


@subroutine
def _as_split(column: int, last_bin: int, layout: Layout, growing: GrowingLevel) -> tuple[int, int]:
    """Return the cut and the mask that keep the bins up to `last_bin` on the lower side."""
    cut = NO_CUT
    mask = 0
    if layout.is_category[column]:
        for rank in range(last_bin + 1, layout.sizes[column]):
            mask |= 1 << growing.order[rank]
    else:
        for code in range(layout.sizes[column]):
            if growing.bin_of[code] <= last_bin:
                cut = code
    return cut, mask

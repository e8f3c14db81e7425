"""Grows trees leaf by leaf, always splitting the leaf that gains most."""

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
    hessian_of,
    leaf_gain,
    next_random,
    pack,
    rank_levels,
)

# A leaf of exactly the fewest rows must not be refused because its hessians were rounded.
_SLACK = 0.999
# `start` to `stop` are the leaf's part of the sorted rows, `slot` is the position of its
# histogram, and the rest is its best split.
_LEAF = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "slot", "column", "cut", "mask")]
    + [("gain", np.float64)],
    align=True,
)


class RowCells(NamedTuple):
    """Each row as the list of its histogram cells, without those of the commonest codes.

    A wide table of terms or flags so costs only what its nonzero cells do.

    Attributes:
        cells: The lists of all rows, end to end.
        row_starts: Where each row's list begins.
        first_cells: The cell of each column's code 0.
    """

    cells: Array
    row_starts: Array
    first_cells: Array


class GrowingTree(NamedTuple):
    """The working space of a tree.

    Attributes:
        leaves: A `_LEAF` record for each leaf.
        histograms: Packed sums by slot, direction and cell. The last cell is the leaf's total.
        moved_rows: The rows that pass a split, while the others are sorted to the front.
        gains: For each cut that is tried, the sum of `leaf_gain` on its two sides.
        low_masses: For each cut that is tried, the hessians on its lower side.
        order: A category's levels, as `rank_levels` sorts them.
        keys: What it sorts them by.
    """

    leaves: Array
    histograms: Array
    moved_rows: Array
    gains: Array
    low_masses: Array
    order: Array
    keys: Array


class Candidates(NamedTuple):
    """The cuts that are tried in one column: every `stride`-th from `first_cut` on.

    Attributes:
        first_cell: The cell of the column's code 0.
        size: The number of its codes.
        is_category: Whether the cuts are those of the ranking of its levels.
    """

    first_cell: int
    size: int
    is_category: bool
    first_cut: int
    stride: int


class LeafwiseGrower:
    """Chooses splits on a sample of one block of rows, which favours large gradients."""

    def __init__(
        self,
        codes: Array,
        layout: Layout,
        offer: Offer,
        rng: np.random.Generator,
        *,
        outputs: int,
        leaves: int,
        leaf_rows: float,
        row_share: float,
        l2: float,
    ) -> None:
        rows = codes.shape[1]
        self.codes = codes
        self.layout = layout
        self.offer = offer
        self.l2 = l2
        self.row_share = row_share
        self.least_share = leaf_rows / rows
        self.uniforms = rng.random(rows + SLIDE, dtype=np.float32)
        self.rows = np.arange(rows, dtype=np.uint32)
        self.row_cells = _list_cells(codes, layout)
        directions = min(outputs, MOST_DIRECTIONS)
        self.growing = GrowingTree(
            leaves=np.zeros(leaves, dtype=_LEAF),
            histograms=np.empty((leaves, directions, layout.sizes.sum() + 1), dtype=np.int64),
            moved_rows=np.empty(rows, dtype=np.uint32),
            gains=np.empty(MAX_CODES),
            low_masses=np.empty(MAX_CODES),
            order=np.empty(MAX_LEVELS, dtype=np.int64),
            keys=np.empty(MAX_LEVELS, dtype=np.int64),
        )

    def grow(self, gradients: Array, hessians: Array, seed: int, trees: Trees, tree: int) -> None:
        """Fill in the splits of `trees` at the position `tree`."""
        emphasis = self._sample(gradients, seed)
        _grow(
            trees,
            tree,
            self.codes,
            self.row_cells,
            self.layout,
            self.offer,
            pack(gradients, hessians, emphasis, self.l2),
            self.rows.compress(emphasis > 0),
            self.least_share,
            seed,
            self.growing,
        )

    def _sample(self, gradients: Array, seed: int) -> Array:
        """Return 0 for a row that is left out, and 1 over its chance for one that is drawn."""
        if self.row_share == 1:
            return np.ones(gradients.shape[1], dtype=np.float32)
        sizes = np.abs(gradients).sum(axis=0)
        mean = float(sizes.sum()) / len(sizes) + 1e-30
        # Half of the sample is drawn evenly, and half by the size of the gradient.
        chances = np.minimum((sizes / mean + 1) * (self.row_share / 2), 1)
        uniforms = self.uniforms[seed % SLIDE :][: len(chances)]
        return (uniforms < chances) / chances


def _list_cells(codes: Array, layout: Layout) -> RowCells:
    first_cells = layout.sizes.cumsum() - layout.sizes
    by_row = np.ascontiguousarray(codes.T)
    is_listed = by_row != layout.commonest
    cells = (by_row + first_cells.astype(np.uint32))[is_listed]
    row_starts = np.r_[0, np.count_nonzero(is_listed, axis=1).cumsum()]
    return RowCells(cells, row_starts, first_cells)


@kernel(allocates=False, fastmath=True)
def _grow(
    trees: Trees,
    tree: int,
    codes: Array,
    row_cells: RowCells,
    layout: Layout,
    offer: Offer,
    packed: Packed,
    rows: Array,
    least_share: float,
    random: int,
    growing: GrowingTree,
) -> None:
    """Choose a tree's splits from the sampled `rows`, which end up sorted by leaf."""
    leaves = growing.leaves
    histograms = growing.histograms
    root = leaves[0]
    root["start"] = root["slot"] = 0
    root["stop"] = len(rows)
    small = large = 0  # The two halves of the last split. At first, both are the root.
    least_mass = 0.0
    for split in range(trees.columns.shape[1]):
        # Sum the smaller of the two new leaves. The larger has what is left of their parent.
        summed = histograms[leaves[small]["slot"]]
        _sum_rows(rows[leaves[small]["start"] : leaves[small]["stop"]], row_cells, packed, summed)
        if split == 0:
            least_mass = _SLACK * least_share * _mass(summed)
        else:
            _subtract(histograms[leaves[large]["slot"]], summed)

        for leaf in (small, large):
            random = _find_split(
                leaf, row_cells, layout, offer, packed, least_mass, random, growing
            )
            if split == 0:
                break

        best = 0
        for leaf in range(split + 1):
            if leaves[leaf]["gain"] > leaves[best]["gain"]:
                best = leaf
        if leaves[best]["gain"] <= 0:
            return
        trees.columns[tree, split] = leaves[best]["column"]
        trees.cuts[tree, split] = leaves[best]["cut"]
        trees.masks[tree, split] = leaves[best]["mask"]
        trees.parents[tree, split] = best
        small, large = _split_leaf(best, split + 1, codes, rows, growing)


@subroutine
def _sum_rows(rows: Array, row_cells: RowCells, packed: Packed, histogram: Array) -> None:
    """Fill a leaf's histogram, but for the cells of the commonest codes."""
    cells, row_starts, _ = row_cells
    for direction in range(len(histogram)):
        sums = histogram[direction]
        for cell in range(len(sums)):
            sums[cell] = 0
        total = 0
        for place in range(len(rows)):
            i = rows[place]
            value = packed.rows[direction, i]
            total += value
            for entry in range(row_starts[i], row_starts[np.uint64(i + 1)]):
                sums[cells[np.uint64(entry)]] += value
        sums[-1] = total


@subroutine
def _subtract(histogram: Array, part: Array) -> None:
    for direction in range(len(histogram)):
        for cell in range(histogram.shape[1]):
            histogram[direction, cell] -= part[direction, cell]


@subroutine
def _mass(histogram: Array) -> float:
    """Return the sum of a leaf's hessians, by which its rows are counted."""
    mass = 0.0
    for direction in range(len(histogram)):
        mass += hessian_of(histogram[direction, -1])
    return mass


@subroutine
def _find_split(
    number: int,
    row_cells: RowCells,
    layout: Layout,
    offer: Offer,
    packed: Packed,
    least_mass: float,
    random: int,
    growing: GrowingTree,
) -> int:
    """Note a leaf's best split, with a gain of 0 if it has none. Return the random state."""
    leaf = growing.leaves[number]
    leaf["gain"] = 0.0
    histogram = growing.histograms[leaf["slot"]]
    mass = _mass(histogram)
    if mass < 2 * least_mass:
        return random
    unsplit_gain = 0.0
    for direction in range(len(histogram)):
        unsplit_gain += leaf_gain(histogram[direction, -1], packed.l2)

    usable = offer.usable
    for place in range(offer.columns):
        # One step of a shuffle draws a column that has not been tried.
        random = next_random(random)
        other = place + _below(len(usable) - place, random)
        usable[place], usable[other] = usable[other], usable[place]
        column = usable[place]
        first = row_cells.first_cells[column]
        size = layout.sizes[column]
        _fill_commonest(histogram, first, size, layout.commonest[column])

        random = next_random(random)
        cost = unsplit_gain
        first_cut = 0
        stride = 1
        is_category = layout.is_category[column]
        if is_category:
            direction = (random >> 32) % len(histogram)
            cost += rank_levels(
                histogram[direction][first : first + size], packed, growing.order, growing.keys
            )
        elif size - 1 > offer.cuts:
            stride = (size - 2) // offer.cuts + 1
            first_cut = _below(stride, random)
        candidates = Candidates(first, size, is_category, first_cut, stride)

        # With gaps, try them on the lower side and then on the upper one.
        for gaps_go_up in range(1 + layout.has_gaps[column]):
            tried = _score_cuts(histogram, candidates, gaps_go_up, packed.l2, growing)
            best = -1
            best_gain = leaf["gain"] + cost
            for j in range(tried):
                is_better = growing.gains[j] > CLEARLY_MORE * best_gain
                if is_better and least_mass < growing.low_masses[j] < mass - least_mass:
                    best = j
                    best_gain = growing.gains[j]
            if best < 0:
                continue
            leaf["gain"] = best_gain - cost
            leaf["column"] = column
            leaf["cut"] = min(first_cut + best * stride, size - 1)
            leaf["mask"] = gaps_go_up  # Gaps have code 0, and so the lowest bit.
            if is_category:
                for rank in range(leaf["cut"] + 1, size):
                    leaf["mask"] |= 1 << growing.order[rank]
                leaf["cut"] = NO_CUT
    return random


@subroutine
def _below(limit: int, random: int) -> int:
    """Turn a random state into a whole number under `limit`, without a slow division."""
    return ((random >> 32) * limit) >> 31


@subroutine
def _fill_commonest(histogram: Array, first: int, size: int, commonest: int) -> None:
    """Give a column's commonest code what its cells lack of the leaf's total."""
    for direction in range(len(histogram)):
        rest = histogram[direction, -1]
        for code in range(size):
            rest -= histogram[direction, np.uint64(first + code)]
        histogram[direction, first + commonest] += rest


@subroutine
def _score_cuts(
    histogram: Array,
    candidates: Candidates,
    gaps_go_up: int,
    l2: float,
    growing: GrowingTree,
) -> int:
    """Fill in the `gains` and `low_masses` of the candidates, and return their number."""
    gains = growing.gains
    low_masses = growing.low_masses
    last_code = candidates.size - 1
    tried = 0
    for direction in range(len(histogram)):
        total = histogram[direction, -1]
        low = tried = 0
        next_cut = candidates.first_cut
        # Where gaps go up, a cut at the last code is of use too: it parts them from all values.
        for cut in range(last_code + gaps_go_up):
            code = growing.order[cut] if candidates.is_category else cut
            if cut >= gaps_go_up:
                low += histogram[direction, np.uint64(candidates.first_cell + code)]
            if cut != next_cut and cut != last_code:
                continue
            gain = leaf_gain(low, l2) + leaf_gain(total - low, l2)
            low_mass = float(hessian_of(low))
            if direction > 0:
                gain += gains[tried]
                low_mass += low_masses[tried]
            gains[tried] = gain
            low_masses[tried] = low_mass
            tried += 1
            next_cut += candidates.stride
    return tried


@subroutine
def _split_leaf(
    old: int, new: int, codes: Array, rows: Array, growing: GrowingTree
) -> tuple[int, int]:
    """Move the rows that pass a leaf's split to a new leaf. Return the two, the smaller first."""
    leaves = growing.leaves
    start = leaves[old]["start"]
    stop = leaves[old]["stop"]
    column = codes[leaves[old]["column"]]
    cut = leaves[old]["cut"]
    mask = leaves[old]["mask"]
    middle = start
    moved = 0
    for place in range(start, stop):
        # Write the row to both sides and advance only one, since a branch could not be predicted.
        i = rows[np.uint64(place)]
        moves = passes(column[i], cut, mask)
        rows[np.uint64(middle)] = i
        growing.moved_rows[np.uint64(moved)] = i
        middle += 1 - moves
        moved += moves
    for place in range(moved):
        rows[np.uint64(middle + place)] = growing.moved_rows[place]
    leaves[old]["stop"] = leaves[new]["start"] = middle
    leaves[new]["stop"] = stop

    small, large = (new, old) if moved < middle - start else (old, new)
    # The larger takes over the parent's histogram, from which the smaller's will be subtracted.
    leaves[large]["slot"] = leaves[old]["slot"]
    leaves[small]["slot"] = new
    return small, large

"""Boosted trees as flat arrays, and the loops that apply them.

A tree is a list of splits, applied in order to rows that all start in leaf 0. A row passes a
split if its code is above the cut, or if the code's bit is set in the mask. Masks hold sets of a
category's levels, and send gaps to the upper side.

- In a leaf-wise tree, split `s` moves the rows of leaf `parents[s]` that pass it to leaf `s + 1`.
- In an oblivious tree, split `s` applies to all leaves and sets bit `s` of the leaf's number.

Either way a split is one pass over a column with no branch, which vectorises. Matrices have a row
per column of the table, or per output. Unsigned indices spare numba its test for negative ones.
"""

from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, SavedState, State, kernel
from cascadekit_plugins.learners.compiled import subroutine

NO_CUT = 255
ALL_LEAVES = -1
_BLOCK = 4096
_FEW_ROWS = 4


class Trees(NamedTuple):
    """Each array has a row per tree.

    Attributes:
        columns: The column of each split.
        cuts: The highest code that does not pass. An unused split has `NO_CUT` and no mask.
        masks: The bits of the codes that pass whatever the cut.
        parents: The leaf that is split, or `ALL_LEAVES`.
        values: For each output, the value of each leaf.
    """

    columns: Array
    cuts: Array
    masks: Array
    parents: Array
    values: Array

    @classmethod
    def blank(cls, count: int, splits: int, outputs: int, *, oblivious: bool) -> Self:
        """Return trees whose splits are all unused."""
        shape = (count, splits)
        leaves = 2**splits if oblivious else splits + 1
        return cls(
            columns=np.zeros(shape, dtype=np.int32),
            cuts=np.full(shape, NO_CUT, dtype=np.uint8),
            masks=np.zeros(shape, dtype=np.int64),
            parents=np.full(shape, ALL_LEAVES if oblivious else 0, dtype=np.int16),
            values=np.zeros((count, outputs, leaves), dtype=np.float32),
        )

    def find_leaves(self, tree: int, codes: Array, leaves: Array) -> None:
        """Write each row's leaf in one tree to `leaves`."""
        _find_leaves(self, tree, codes, 0, leaves)

    def add_to(self, scores: Array, codes: Array) -> None:
        """Add the values of all trees to `scores`."""
        rows = codes.shape[1]
        if rows > _FEW_ROWS:
            _add_trees(self, codes, scores, np.empty(_BLOCK, dtype=np.int16))
        elif rows:  # A final fit has no test rows, and must compile no kernel for them.
            _add_trees_by_row(self, codes, scores)

    def write_state(self) -> State:
        """Return the arrays to save."""
        return self._asdict()

    @classmethod
    def read_state(cls, state: SavedState, width: int, outputs: int) -> Self:
        """Check and take back trees, so that no split or leaf lies outside an array."""
        columns = state.indices("columns", None, None, below=width, dtype=np.int32)
        count, splits = columns.shape
        parents = state.array("parents", count, splits, dtype=np.int16)
        oblivious = (parents == ALL_LEAVES).all()
        state.require(splits < (15 if oblivious else 2**15), "columns", "has too many splits")
        exists = (parents >= 0) & (parents <= np.arange(splits))
        state.require(oblivious or exists.all(), "parents", "names a leaf that does not exist")
        leaves = 2**splits if oblivious else splits + 1
        return cls(
            columns,
            state.array("cuts", count, splits, dtype=np.uint8),
            state.array("masks", count, splits, dtype=np.int64),
            parents,
            state.array("values", count, outputs, leaves, dtype=np.float32),
        )


@subroutine
def passes(code: int, cut: int, mask: int) -> bool:
    """Tell whether a code passes a split. It has no `and` or `or`, which would branch."""
    is_in_mask = (code < 64) & ((mask >> (code & 63)) & 1 != 0)
    return (code > cut) | is_in_mask


@subroutine
def _leaf_step(split: int, parent: int) -> int:
    """Return what passing a split adds to the number of a row's leaf."""
    if parent == ALL_LEAVES:
        return 1 << split
    return split + 1 - parent


@kernel(allocates=False)
def _find_leaves(trees: Trees, tree: int, codes: Array, start: int, leaves: Array) -> None:
    """Fill `leaves` for the rows from `start` on."""
    for i in range(len(leaves)):
        leaves[i] = 0
    for split in range(trees.columns.shape[1]):
        column = trees.columns[tree, split]
        cut = trees.cuts[tree, split]
        mask = trees.masks[tree, split]
        parent = trees.parents[tree, split]
        everywhere = parent == ALL_LEAVES
        step = np.int16(_leaf_step(split, parent))
        if mask != 0:
            for i in range(len(leaves)):
                moves = passes(codes[column, np.uint64(start + i)], cut, mask)
                leaves[i] += step * (moves & (everywhere | (leaves[i] == parent)))
        elif cut != NO_CUT:  # The usual split: a comparison of bytes fits more rows in a vector.
            for i in range(len(leaves)):
                moves = codes[column, np.uint64(start + i)] > cut
                leaves[i] += step * (moves & (everywhere | (leaves[i] == parent)))


@kernel(allocates=False)
def _add_trees(trees: Trees, codes: Array, scores: Array, space: Array) -> None:
    """Apply all trees to one block of rows at a time, which so stays in the cache."""
    for start in range(0, codes.shape[1], len(space)):
        leaves = space[: codes.shape[1] - start]
        for tree in range(len(trees.columns)):
            _find_leaves(trees, tree, codes, start, leaves)
            for output in range(len(scores)):
                for i in range(len(leaves)):
                    leaf = np.uint16(leaves[i])
                    scores[output, np.uint64(start + i)] += trees.values[tree, output, leaf]


@kernel(allocates=False)
def _add_trees_by_row(trees: Trees, codes: Array, scores: Array) -> None:
    """Do what `_add_trees` does, without its cost of setting up a loop for every split."""
    for i in range(codes.shape[1]):
        for tree in range(len(trees.columns)):
            leaf = 0
            for split in range(trees.columns.shape[1]):
                parent = trees.parents[tree, split]
                is_reached = (parent == ALL_LEAVES) | (parent == leaf)
                if is_reached:
                    code = codes[np.uint32(trees.columns[tree, split]), i]
                    moves = passes(code, trees.cuts[tree, split], trees.masks[tree, split])
                    leaf += moves * _leaf_step(split, parent)
            for output in range(len(scores)):
                scores[output, i] += trees.values[tree, output, np.uint64(leaf)]


@kernel(allocates=False)
def add_leaves(leaves: Array, values: Array, scores: Array) -> None:
    """Add the `values` of one tree to the `scores` of rows whose `leaves` are known."""
    for output in range(len(scores)):
        for i in range(len(leaves)):
            scores[output, i] += values[output, np.uint16(leaves[i])]


@kernel(allocates=False)
def sum_by_leaf(
    leaves: Array, gradients: Array, hessians: Array, gradient_sums: Array, hessian_sums: Array
) -> None:
    """Add each row's gradients and hessians to the sums of its leaf."""
    for output in range(len(gradients)):
        for i in range(len(leaves)):
            leaf = np.uint16(leaves[i])
            gradient_sums[output, leaf] += gradients[output, i]
            hessian_sums[output, leaf] += hessians[output, i]

"""The built-in boosters and forests."""

from typing import Any

import numpy as np

from cascadekit import Array, Index
from cascadekit_onnx.ensembles import Splits, sum_of_trees, with_set_splits
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows

# In a booster: the cut that no code passes, the parent of an oblivious split, a mask's codes.
_NO_CUT = 255
_ALL_LEAVES = -1
_MASK_BITS = 64
_LARGEST_LOG = 30.0
# In a forest: the column of a leaf, the bound on a scaled cell, the votes that all classes share.
_LEAF = -1
_LARGEST_CELL = 1e30
_PRIOR_VOTES = 0.1


def boosting(stage: Any, rows: Rows) -> Tensor:
    scores = _boosted(stage, rows.encoded(stage.encoder_)) + stage.base_[:, 0]
    if stage.task == "classification":
        if len(stage.classes_) != 2:
            return scores.softmax()
        return (scores * 0.5).op("Tanh") * [-0.5, 0.5] + 0.5
    if stage.loss == "poisson":
        scores = scores.clip(high=_LARGEST_LOG).op("Exp")
    elif stage.loss not in ("squared", "absolute", "huber", "quantile"):
        raise ExportError(f"loss={stage.loss!r} has no converter.")
    return scores * stage.scale_ + stage.offset_


def _boosted(stage: Any, X: Tensor) -> Tensor:
    trees = stage.trees_
    bins = stage.bins_
    count, outputs, width = trees.values.shape
    if not count:
        return X.isnan().part(0, 1).astype(float) @ np.zeros((1, outputs))
    link = _oblivious_links if (trees.parents == _ALL_LEAVES).all() else _leafwise_links
    tree, split, low, high, roots = link(trees)
    columns = trees.columns[tree, split].astype(np.intp)
    cuts = trees.cuts[tree, split]
    masks = trees.masks[tree, split]

    # A code is above a cut if the cell is above that border, so the cells need no binning.
    borders = np.pad(bins.borders, [(0, 0), (0, 1)], constant_values=np.inf)
    gaps_go_low = ~_passes(bins.gap_codes[columns], cuts, masks)
    splits = Splits(tree, columns, borders[columns, cuts], gaps_go_low, low, high)
    is_category = stage.encoder_.is_code[columns]
    if (masks & ~bins.has_gaps[columns].astype(np.int64))[~is_category].any():
        raise ExportError("A tree splits a column of numbers into sets.")
    on_sets = np.flatnonzero(is_category & (masks != 0))
    codes = bins.encode(np.tile(np.arange(float(_MASK_BITS))[:, None], len(borders)))
    goes_high = _passes(codes[columns[on_sets]], cuts[on_sets, None], masks[on_sets, None])
    X, splits = with_set_splits(X, len(borders), splits, on_sets, goes_high)
    leaves = trees.values.transpose(0, 2, 1).reshape(count * width, outputs).astype(float)
    return sum_of_trees(X, splits, roots, leaves)


def _passes(codes: Array, cuts: Array, masks: Array) -> Array:
    is_in_mask = (codes < _MASK_BITS) & (masks >> (codes % _MASK_BITS) & 1 == 1)
    return (codes > cuts) | is_in_mask


def _leafwise_links(trees: Any) -> tuple[Index, ...]:
    """Return each node's tree, split and two children, and then the roots."""
    count, _, width = trees.values.shape
    is_used = (trees.cuts != _NO_CUT) | (trees.masks != 0)
    nodes = is_used.cumsum().reshape(is_used.shape) - 1
    low = np.zeros_like(nodes)
    high = np.zeros_like(nodes)
    # A split moves rows from its parent leaf to a new one. Going backwards, each leaf stands for
    # the next split of it, if there is one.
    onward = ~np.arange(count * width).reshape(count, width)
    for split in reversed(range(width - 1)):
        own = np.flatnonzero(is_used[:, split])
        parents = trees.parents[own, split]
        low[own, split] = onward[own, parents]
        high[own, split] = onward[own, split + 1]
        onward[own, parents] = nodes[own, split]
    return (*np.nonzero(is_used), low[is_used], high[is_used], onward[:, 0])


def _oblivious_links(trees: Any) -> tuple[Index, ...]:
    """Do as `_leafwise_links` for trees whose split `d` sets the bit `d` of the leaf's number."""
    count, _, width = trees.values.shape
    # Within a tree, the node 2**d - 1 + k is at depth d, and the bits so far make k.
    depths = np.repeat(np.arange(trees.cuts.shape[1]), 2 ** np.arange(trees.cuts.shape[1]))
    low = np.arange(width - 1) + 2**depths
    tree = np.arange(count)[:, None]
    children = [
        np.where(child < width - 1, tree * (width - 1) + child, ~(tree * width + child - width + 1))
        for child in (low, low + 2**depths)
    ]
    roots = np.arange(count) * (width - 1)
    return (tree.repeat(width - 1), np.tile(depths, count), *map(np.ravel, children), roots)


def forest(stage: Any, rows: Rows) -> Tensor:
    cells = (rows.encoded(stage.encoder_) - stage.center_) / stage.scale_
    cells = cells.clip(-_LARGEST_CELL, _LARGEST_CELL)
    if stage.axes_.size:
        cells = rows.graph.concat([cells, cells @ stage.axes_])
    columns, low, high = stage.links_.astype(np.intp).T
    is_split = columns != _LEAF
    # A leaf's first link is its row of values.
    numbers = np.where(is_split, is_split.cumsum() - 1, ~low)
    splits = Splits(
        trees=stage.roots_.searchsorted(np.flatnonzero(is_split), side="right") - 1,
        columns=columns[is_split],
        cuts=stage.cuts_[is_split],
        gaps_go_low=np.ones(is_split.sum(), dtype=bool),
        low=numbers[low[is_split]],
        high=numbers[high[is_split]],
    )
    total = sum_of_trees(cells.astype(np.float32), splits, numbers[stage.roots_], stage.values_)
    if stage.task == "regression":
        return total / len(stage.roots_)
    return (total.clip(0) + _PRIOR_VOTES / stage.values_.shape[1]).shares()

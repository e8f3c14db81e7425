"""Trees of any origin as one `TreeEnsemble` node, in double precision."""

from typing import Any, NamedTuple

import numpy as np

from cascadekit import Array, Index
from cascadekit_onnx.graph import ML, Tensor


class Splits(NamedTuple):
    """The splits of all trees, with an entry for each. A child `~k` is the leaf `k`.

    A row goes to `low` if its cell is at most the cut, or by another of ONNX's `modes`.
    """

    trees: Index
    columns: Index
    cuts: Array
    gaps_go_low: Array
    low: Index
    high: Index
    modes: Array | None = None

    @classmethod
    def of(cls, splits: list[tuple[Any, ...]]) -> "Splits":
        """Gather a tuple of the first six fields for each split."""
        trees, columns, cuts, gaps_go_low, low, high = np.reshape(splits, (-1, 6)).T
        return cls(
            trees=trees.astype(np.intp),
            columns=columns.astype(np.intp),
            cuts=cuts,
            gaps_go_low=gaps_go_low.astype(bool),
            low=low.astype(np.intp),
            high=high.astype(np.intp),
        )


def numbered(is_split: Array) -> Index:
    """Number a list of nodes as `Splits` names its children: splits and leaves apart."""
    return np.where(is_split, is_split.cumsum() - 1, ~((~is_split).cumsum() - 1))


def sum_of_trees(X: Tensor, splits: Splits, roots: Index, leaves: Array) -> Tensor:
    """Add up the rows of `leaves` that the trees lead to, in their type. A root may be a leaf."""
    # Runtimes want every tree to have a split, so one is made for each that is a leaf.
    bare = np.flatnonzero(roots < 0)
    zeros = np.zeros(len(bare), dtype=np.intp)
    modes = np.zeros(len(splits.cuts)) if splits.modes is None else splits.modes
    trees, columns, cuts, gaps_go_low, low, high, modes = (
        np.concatenate(parts)
        for parts in zip(
            (*splits[:-1], modes),
            (bare, zeros, zeros, zeros, roots[bare], roots[bare], zeros),
            strict=True,
        )
    )
    roots = roots.copy()
    roots[bare] = len(splits.cuts) + np.arange(len(bare))

    children = np.stack([low, high]).astype(np.int64)
    is_leaf = children < 0
    reached = ~children[is_leaf]
    children[is_leaf] = np.arange(len(reached))
    # In ONNX a leaf adds to one output only. With several, each tree gives its leaf's number.
    has_one_output = leaves.shape[1] == 1 and leaves.dtype == float
    weights = leaves[reached, 0] if has_one_output else reached
    targets = np.zeros_like(reached) if has_one_output else np.stack([trees, trees])[is_leaf]
    attributes = {
        "n_targets": 1 if has_one_output else len(roots),
        "tree_roots": roots.tolist(),
        "nodes_featureids": columns.astype(int).tolist(),
        "nodes_splits": cuts.astype(float),
        "nodes_modes": modes.astype(np.uint8),
        "nodes_missing_value_tracks_true": gaps_go_low.astype(int).tolist(),
        "nodes_truenodeids": children[0].tolist(),
        "nodes_falsenodeids": children[1].tolist(),
        "nodes_trueleafs": is_leaf[0].astype(int).tolist(),
        "nodes_falseleafs": is_leaf[1].astype(int).tolist(),
        "leaf_targetids": targets.tolist(),
        "leaf_weights": weights.astype(float),
    }
    [found] = X.graph.node("TreeEnsemble", [X.astype(float)], [float], attributes, ML)
    if has_one_output:
        return found
    by_tree = X.graph.constant(leaves, leaves.dtype).take(found.astype(np.int64), axis=0)
    # In single precision the order matters, and only a running sum has a fixed one.
    return by_tree.reduce("Sum") if leaves.dtype == float else by_tree.cumsum(1).take(-1)


def with_set_splits(
    X: Tensor, width: int, splits: Splits, on_sets: Index, goes_high: Array
) -> tuple[Tensor, Splits]:
    """Give each split on a set of codes a 0/1 column of its own to split on.

    ONNX has such splits, but ONNX Runtime copies the subtree for each member of the set.
    `goes_high` has a row for each of the splits `on_sets`, and a column for each code in `X`.
    """
    parts = [X]
    columns = splits.columns.copy()
    for column in np.unique(splits.columns[on_sets]):
        own = splits.columns[on_sets] == column
        sets, number = np.unique(goes_high[own], axis=0, return_inverse=True)
        columns[on_sets[own]] = width + number.ravel()
        width += len(sets)
        codes = X.take(column).astype(np.int64)
        parts.append(X.graph.constant(sets.T, np.uint8).take(codes, axis=0).astype(float))
    cuts = splits.cuts.copy()
    cuts[on_sets] = 0.5
    return X.graph.concat(parts), splits._replace(columns=columns, cuts=cuts)


def with_level_sets(
    X: Tensor, width: int, splits: Splits, sets: dict[int, list[int]]
) -> tuple[Tensor, Splits]:
    """Do as `with_set_splits`, given the codes that go low at some splits. A code may be a gap."""
    if not sets:
        return X, splits
    on_sets = np.array(list(sets))
    other = max(max(codes, default=0) for codes in sets.values()) + 1
    gap = other + 1
    goes_high = np.ones((len(sets), gap + 1), dtype=bool)
    for row, codes in enumerate(sets.values()):
        goes_high[row, codes] = False
    goes_high[:, gap] = splits.gaps_go_low[on_sets] == 0
    is_category = X.graph.constant(np.isin(range(width), splits.columns[on_sets]), bool)
    X = is_category.where(X.isnan().where(gap, X.clip(high=other)), X)
    return with_set_splits(X, width, splits, on_sets, goes_high)

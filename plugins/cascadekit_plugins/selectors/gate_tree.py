"""The small regression tree by which a gate judges where its cheap stage errs."""

from typing import Self

import numpy as np
from attrs import asdict, frozen
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from cascadekit import Array, Index, SavedState, State

_LEAF_SHARE = 0.1
# Just short of halfway between two values. A new row often lies exactly halfway, and rounding
# would then send it left in one unit and right in another.
_CUT = 0.4999


@frozen(eq=False)
class GateTree:
    """A tree as arrays with an entry per node.

    Attributes:
        feature: The column that a node splits on, and 0 for a leaf.
        threshold: Rows up to this value go left.
        children: The left and the right child. A leaf is its own.
        value: The prediction.
    """

    feature: Index
    threshold: Array
    children: Index
    value: Array

    @classmethod
    def fit(cls, X: Array, y: Array, weights: Array | None, seed: int) -> Self:
        """Grow a tree that does not depend on the unit or offset of any column, or of `y`."""
        # scikit-learn's trees round to float32 and have absolute tolerances, so they get ranks.
        ranks = rankdata(X, method="dense", axis=0)
        scale = y.std() or 1.0
        grower = DecisionTreeRegressor(min_samples_leaf=_LEAF_SHARE, random_state=seed)
        tree = grower.fit(ranks, y / scale, sample_weight=weights).tree_
        nodes = np.arange(tree.node_count)
        is_leaf = tree.children_left < 0
        threshold = np.zeros(len(nodes))
        for node in nodes[~is_leaf]:
            column = tree.feature[node]
            goes_left = ranks[:, column] <= tree.threshold[node]
            below = X[goes_left, column].max()
            above = X[~goes_left, column].min()
            threshold[node] = below + _CUT * (above - below)
        children = np.where(is_leaf, nodes, [tree.children_left, tree.children_right]).T
        return cls(tree.feature.clip(0), threshold, children, tree.value[:, 0, 0] * scale)

    def predict(self, X: Array) -> Array:
        """Return the value of each row's leaf."""
        rows = np.arange(len(X))
        node = np.zeros(len(X), dtype=np.intp)
        while True:
            goes_right = X[rows, self.feature[node]] > self.threshold[node]
            following = self.children[node, goes_right.astype(np.intp)]
            if np.array_equal(following, node):
                return self.value[node]
            node = following

    def write_state(self) -> State:
        """Return the arrays by name."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Return the tree that `write_state` described, for a matrix of `width` columns."""
        value = state.array("value", None)
        count = len(value)
        children = state.indices("children", count, 2, below=count)
        descends = count and (children >= np.arange(count)[:, None]).all()
        state.require(descends, "children", "is no tree")
        feature = state.indices("feature", count, below=width)
        return cls(feature, state.array("threshold", count), children, value)

"""Extremely randomised trees, kept as flat arrays so that one row takes microseconds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    Learner,
    Regressor,
    Saved,
    SavedState,
    Training,
    clip_strays,
    component,
    integer,
    number,
    one_of,
    param,
    weighted_moments,
)
from cascadekit_plugins.learners.trees.forest_kernels import (
    LEAF,
    ColumnTrials,
    ForestRows,
    Nodes,
    SplitRules,
    add_leaves,
    grow_tree,
)

ROWS_PER_TREE = 20_000
_MAX_AXES = 16
_MOST_DIRECTIONS = 4
_RANDOM_POOL = 2**16
_LARGEST_CELL = 1e30


@component
class Forest(Learner):
    """What the regressor and the classifier share. See `QuickForest`."""

    trees: int = param(100, integer(1))
    column_share: float = param(0.7, number(0, 1, above=True))
    split_rows: int = param(2, integer(2))
    oblique: bool = param(False, one_of(True, False))
    random_state: Any = None
    leaf_rows: int = param(1, integer(1))

    form = "trees"
    uses_names = False

    saved_fields = Saved(
        center_=Saved.array("features"),
        scale_=Saved.array("features"),
        axes_=Saved.array("features", None),
        links_=Saved.array("nodes", 3, dtype=np.int32),
        roots_=Saved.indices(None, below="nodes"),
        cuts_=Saved.array("nodes"),
        values_=Saved.array(None, "targets"),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        if self.task == "regression":
            y = clip_strays(rows.X, y, rows.weights)
        weights = np.ones(len(X))
        if rows.weights is not None:
            counted = rows.weights > 0
            X, y, weights = X[counted], y[counted], rows.weights[counted]
            weights = weights / weights.mean()
        self._learn_cells(X, weights)
        rng = np.random.default_rng(rows.seed)
        self._join(self._grow(self._cells(X), y, weights, rng), y.shape[1])

    def _join(self, trees: Iterator[tuple[Array, Array, Array]], outputs: int) -> None:
        """Put all trees into one set of arrays.

        Leaves of a single class share a row of values, or many classes would fill the memory.
        """
        classify = self.task == "classification"
        all_links = []
        all_cuts = []
        all_values = [np.eye(outputs)] if classify else []
        value_rows = outputs if classify else 0
        roots = [0]
        for links, cuts, values in trees:
            is_own = np.ones(len(values), bool)
            if classify:
                is_own = np.count_nonzero(values, axis=1) > 1
            places = np.where(is_own, value_rows + is_own.cumsum() - 1, values.argmax(axis=1))
            is_leaf = links[:, :1] == LEAF
            leaf_places = places.take(links[:, 1:], mode="clip")
            links[:, 1:] = np.where(is_leaf, leaf_places, links[:, 1:] + roots[-1])
            all_links.append(links)
            all_cuts.append(cuts)
            all_values.append(values[is_own])
            roots.append(roots[-1] + len(links))
            value_rows += len(all_values[-1])
        self.roots_ = np.array(roots[:-1], dtype=np.intp)
        self.links_ = np.concatenate(all_links)
        self.cuts_ = np.concatenate(all_cuts)
        self.values_ = np.concatenate(all_values)

    def _learn_cells(self, X: Array, weights: Array) -> None:
        """Learn to centre and scale, since trees work in single precision."""
        low, self.center_, high = np.sort(X, axis=0)[[0, len(X) // 2, -1]]
        self.scale_ = np.where(high > low, high - low, 1.0)
        self.axes_ = np.empty((X.shape[1], 0))
        if self.oblique:
            cells = self._scaled(X)
            mean, spread = weighted_moments(cells, weights)
            standard = (cells - mean) / spread
            variances, axes = np.linalg.eigh(standard.T @ standard)
            axes = axes[:, variances > 1e-9 * variances.max(initial=0)][:, -_MAX_AXES:]
            # An eigenvector's sign is arbitrary, and rounding could flip it.
            axes *= np.where(np.sqrt(np.arange(2, len(axes) + 2)) @ axes < 0, -1, 1)
            self.axes_ = axes * (standard.any(axis=0) / spread)[:, None]

    def _scaled(self, X: Array) -> Array:
        cells = (X - self.center_) / self.scale_
        return np.minimum(np.maximum(cells, -_LARGEST_CELL), _LARGEST_CELL)

    def _cells(self, X: Array) -> Array:
        cells = self._scaled(X)
        if self.axes_.size:
            cells = np.hstack([cells, cells @ self.axes_])
        return cells.astype(np.float32, "C")

    def _grow(
        self, cells: Array, y: Array, weights: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield the links, cuts and leaf values of each tree."""
        size = min(len(cells), ROWS_PER_TREE)
        width = cells.shape[1]
        targets = self._split_targets(y, weights)
        weighted_y = y * weights[:, None]
        short_weights = weights.astype(np.float32)
        # Half a row of slack allows for rounding. With leaves of one row, any weight will do.
        leaf_mass = self.leaf_rows - 0.5 if self.leaf_rows > 1 else -1
        rules = SplitRules(
            np.float32(self.column_share), int(self.split_rows), np.float32(leaf_mass)
        )
        uniforms = rng.random(_RANDOM_POOL + 2 * width, dtype=np.float32)
        nodes = Nodes.empty(size)
        trials = ColumnTrials.empty(width)
        for _ in range(self.trees):
            rows = np.arange(size, dtype=np.uint32)
            if size < len(cells):
                rows = rng.choice(len(cells), size, replace=False).astype(np.uint32)
            directions = targets
            if targets.shape[1] > _MOST_DIRECTIONS:
                directions = targets @ rng.standard_normal((targets.shape[1], _MOST_DIRECTIONS))
            data = ForestRows(cells, directions.astype(np.float32, "C"), short_weights)
            offsets = rng.integers(_RANDOM_POOL, size=2 * size)
            node_count, leaf_count = grow_tree(data, rows, rules, uniforms, offsets, nodes, trials)
            starts = nodes.leaf_starts[:leaf_count]
            masses = np.add.reduceat(weights[rows], starts)
            values = np.add.reduceat(weighted_y[rows], starts) / masses[:, None]
            yield nodes.links[:node_count].copy(), nodes.cuts[:node_count].copy(), values

    def _split_targets(self, y: Array, weights: Array) -> Array:
        """Return the columns whose variance the splits reduce."""
        if self.task == "regression":
            mean, spread = weighted_moments(y, weights)
            return (y - mean) / spread
        # Of two classes, either tells all.
        return y[:, 1:] if y.shape[1] == 2 else y

    def infer(self, X: Array) -> Array:
        total = np.zeros((len(X), self.values_.shape[1]))
        add_leaves(self._cells(X), self.roots_, self.links_, self.cuts_, self.values_, total)
        if self.task == "regression":
            return total / len(self.roots_)
        # Smooth the votes, so that no class gets a probability of 0.
        total = np.maximum(total, 0) + 0.1 / total.shape[1]
        return total / total.sum(axis=1, keepdims=True)

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        state.require(len(self.roots_), "roots", "is empty")
        nodes = len(self.links_)
        columns, targets = self.links_[:, :1], self.links_[:, 1:]
        known = (columns >= LEAF) & (columns < len(self.center_) + self.axes_.shape[1])
        state.require(known.all(), "links", "names a column that does not exist")
        # A child comes after its parent, so that every walk ends.
        is_child = (targets > np.arange(nodes)[:, None]) & (targets < nodes)
        is_value = (targets >= 0) & (targets < len(self.values_))
        valid = np.where(columns == LEAF, is_value, is_child)
        state.require(valid.all(), "links", "leads outside its tree")


@component
class QuickForest(Forest, Regressor):
    """Extremely randomised trees that fit and predict quickly. A tree reads at most 20,000 rows.

    Args:
        trees: The number of trees.
        column_share: The share of the columns on offer at each split.
        split_rows: The fewest rows that a node may split.
        oblique: Whether trees may also split along the principal axes.
        random_state: Seeds the random choices. None takes the cascade's seed.
        leaf_rows: The fewest rows of a leaf, counted by their weights.
    """


@component
class QuickForestClassifier(Forest, Classifier):
    """`QuickForest` of class shares.

    Args:
        trees: The number of trees.
        column_share: The share of the columns on offer at each split.
        split_rows: The fewest rows that a node may split.
        oblique: Whether trees may also split along the principal axes.
        random_state: Seeds the random choices. None takes the cascade's seed.
        leaf_rows: The fewest rows of a leaf, counted by their weights.
    """

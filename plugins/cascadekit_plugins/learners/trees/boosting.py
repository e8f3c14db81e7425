"""The stages of gradient boosting: oblivious or leaf-wise trees, for quantities or classes."""

from typing import Any

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    DataError,
    Learner,
    Regressor,
    Rule,
    SavedState,
    State,
    Table,
    Training,
    clip_strays,
    component,
    integer,
    number,
    one_of,
    param,
    weighted_moments,
)
from cascadekit_plugins.learners.trees import losses
from cascadekit_plugins.learners.trees.bins import MAX_CODES, MAX_LEVELS, Bins, count_codes
from cascadekit_plugins.learners.trees.booster import BoostingTask, Grower, boost
from cascadekit_plugins.learners.trees.ensemble import Trees
from cascadekit_plugins.learners.trees.histograms import Layout, Offer
from cascadekit_plugins.learners.trees.leafwise import LeafwiseGrower
from cascadekit_plugins.learners.trees.oblivious import ObliviousGrower

_CUTS = one_of(1, 2, 4, 8, 16, 32, 64, 128, 256)
_SHARE = number(0, 1, above=True)
_LEVEL = Rule("a number between 0 and 1", lambda value: _SHARE.test(value) and value < 1)
_HISTOGRAM_CELLS = 2**13
_FEWEST_LEAVES = 8
_MOST_LEAVES = 48
_LEAVES_PER_ROOT_ROW = 0.18


class Boosting(Learner):
    """What all boosting stages share. Subclasses choose the shape of the trees and the loss."""

    rounds: int
    learning_rate: float
    l2: float
    early_stopping: bool

    form = "native"
    uses_names = False

    def _blank_trees(self, count: int) -> Trees:
        raise NotImplementedError

    def _grower(self, codes: Array, layout: Layout, rng: np.random.Generator) -> Grower:
        raise NotImplementedError

    def _most_codes(self, width: int) -> int:
        return MAX_CODES

    def _loss(self) -> losses.Loss:
        return losses.BinaryLogLoss() if len(self.scale_) == 2 else losses.MulticlassLogLoss()

    def _targets(self, X: Table, y: Array, weights: Array) -> Array:
        """Return what the scores are fitted to, and set `scale_` and `offset_`."""
        self.offset_ = np.zeros(y.shape[1])
        self.scale_ = np.ones(y.shape[1])
        # Two classes need one score: that of the second.
        return y[:, 1:] if y.shape[1] == 2 else y

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        rng = np.random.default_rng(rows.seed)
        weights = np.ones(len(X))
        if rows.weights is not None:
            weights = rows.weights / rows.weights[rows.weights > 0].mean()
        counted = X if weights.all() else X[weights > 0]
        is_category = self.encoder_.is_code
        self.bins_ = Bins.learn(counted, is_category, self._most_codes(X.shape[1]), rng)
        codes = self.bins_.encode(X)
        commonest = count_codes(codes).argmax(axis=1).astype(np.uint8)
        layout = Layout(self.bins_.sizes, commonest, self.bins_.has_gaps, is_category)
        targets = self._targets(rows.X, y, weights).T
        self.outputs_ = len(targets)
        task = BoostingTask(
            codes=codes,
            y=targets,
            weights=weights,
            loss=self._loss(),
            learning_rate=float(self.learning_rate),
            l2=float(self.l2),
            blank_trees=self._blank_trees,
            grower=lambda block: self._grower(block, layout, rng),
            rng=rng,
        )
        splits = rows.splits() if self.early_stopping else []
        self.base_, self.trees_ = boost(task, int(self.rounds), splits)

    def infer(self, X: Array) -> Array:
        scores = self.base_.repeat(len(X), axis=1)
        self.trees_.add_to(scores, self.bins_.encode(X))
        return self._loss().predictions(scores).T * self.scale_ + self.offset_

    def write_state(self) -> State:
        return {
            **self.bins_.write_state(),
            **self.trees_.write_state(),
            "base": self.base_,
            "scale": self.scale_,
            "offset": self.offset_,
        }

    def read_state(self, state: SavedState) -> None:
        width = len(self.encoder_.names)
        self.scale_ = state.array("scale", len(self.target_.names))
        self.offset_ = state.array("offset", len(self.scale_))
        is_binary = self.task == "classification" and len(self.scale_) == 2
        self.outputs_ = 1 if is_binary else len(self.scale_)
        self.base_ = state.array("base", self.outputs_, 1)
        self.bins_ = Bins.read_state(state, width)
        self.trees_ = Trees.read_state(state, width, self.outputs_)


@component
class _Oblivious(Boosting):
    rounds: int = param(1000, integer(1))
    learning_rate: float = param(0.05, _SHARE)
    depth: int = param(6, integer(1, 12))
    cuts: int = param(8, _CUTS)
    column_share: float = param(0.5, _SHARE)
    l2: float = param(3.0, number(0, above=True))
    early_stopping: bool = param(True, one_of(True, False))
    random_state: Any = None

    def _blank_trees(self, count: int) -> Trees:
        return Trees.blank(count, int(self.depth), self.outputs_, oblivious=True)

    def _grower(self, codes: Array, layout: Layout, rng: np.random.Generator) -> Grower:
        offer = Offer.of(layout, self.column_share, int(self.cuts))
        return ObliviousGrower(codes, layout, offer, rng, depth=int(self.depth), l2=float(self.l2))


@component
class _Leafwise(Boosting):
    rounds: int = param(2000, integer(1))
    learning_rate: float = param(0.06, _SHARE)
    leaves: int | None = param(None, integer(2, 1024), one_of(None))
    leaf_rows: int = param(5, integer(1))
    cuts: int = param(32, _CUTS)
    column_share: float = param(0.5, _SHARE)
    row_share: float = param(0.5, _SHARE)
    l2: float = param(1.0, number(0, above=True))
    early_stopping: bool = param(True, one_of(True, False))
    random_state: Any = None

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        by_size = np.clip(_LEAVES_PER_ROOT_ROW * np.sqrt(len(X)), _FEWEST_LEAVES, _MOST_LEAVES)
        self.leaves_ = int(self.leaves or by_size)
        super().learn(X, y, rows)

    def _most_codes(self, width: int) -> int:
        # Every leaf has a histogram of all columns, so a wide table gets coarser ones.
        return int(np.clip(_HISTOGRAM_CELLS // max(width, 1), MAX_LEVELS, MAX_CODES))

    def _blank_trees(self, count: int) -> Trees:
        return Trees.blank(count, self.leaves_ - 1, self.outputs_, oblivious=False)

    def _fewest_rows(self, rows: int) -> float:
        # An outer quantile needs larger leaves, but a small table must still be able to split.
        wanted = min(self.leaf_rows * self._loss().leaf_factor, rows / _FEWEST_LEAVES)
        return float(max(self.leaf_rows, wanted))

    def _grower(self, codes: Array, layout: Layout, rng: np.random.Generator) -> Grower:
        return LeafwiseGrower(
            codes,
            layout,
            Offer.of(layout, float(self.column_share), int(self.cuts)),
            rng,
            outputs=self.outputs_,
            leaves=self.leaves_,
            leaf_rows=self._fewest_rows(codes.shape[1]),
            row_share=float(self.row_share),
            l2=float(self.l2),
        )


@component
class _OfQuantities(Boosting):
    loss: str = param("squared", one_of("squared", "absolute", "huber", "quantile", "poisson"))
    quantile: float = param(0.5, _LEVEL)

    def _loss(self) -> losses.Loss:
        return {
            "squared": losses.Loss(),
            "absolute": losses.Quantile(0.5),
            "huber": losses.Huber(),
            "quantile": losses.Quantile(float(self.quantile)),
            "poisson": losses.Poisson(),
        }[self.loss]

    def _targets(self, X: Table, y: Array, weights: Array) -> Array:
        is_poisson = self.loss == "poisson"
        if is_poisson and (lowest := y[weights > 0].min()) < 0:
            raise DataError(
                f"loss='poisson' needs a target that is never negative: got {lowest:g}. "
                "Choose another loss."
            )
        # A leaf holds many rows, which one far-out row would drag along.
        y = clip_strays(X, y, weights, follows="labels")
        self.offset_, self.scale_ = weighted_moments(y, weights)
        if is_poisson:
            self.scale_ = np.where(self.offset_ > 0, self.offset_, 1.0)
            self.offset_ = np.zeros(y.shape[1])
        return (y - self.offset_) / self.scale_


@component
class SymmetricBoosting(_OfQuantities, _Oblivious, Regressor):
    """Gradient boosting of oblivious trees, which apply one split across each level.

    With their randomly placed cuts they are smoother than ordinary trees, which suits small tables
    and measurements. `LeafwiseBoosting` suits large tables with many interactions.

    Args:
        rounds: The most trees.
        learning_rate: The share of each tree that is added.
        depth: The levels of a tree.
        cuts: How many evenly spaced cuts of a column are on offer, shifted at random.
        column_share: The share of the columns on offer at each level.
        l2: The weight, in rows, that draws each leaf towards 0.
        early_stopping: Whether held-out rows choose the number of trees.
        random_state: Seeds the random choices. None takes the cascade's seed.
        loss: `"squared"`, `"absolute"`, `"huber"`, `"quantile"` or `"poisson"`.
        quantile: The level that `loss="quantile"` predicts.
    """


@component
class SymmetricBoostingClassifier(_Oblivious, Classifier):
    """`SymmetricBoosting` of the log loss. One tree serves all classes.

    Args:
        rounds: The most trees.
        learning_rate: The share of each tree that is added.
        depth: The levels of a tree.
        cuts: How many evenly spaced cuts of a column are on offer, shifted at random.
        column_share: The share of the columns on offer at each level.
        l2: The hessian that draws each leaf towards 0.
        early_stopping: Whether held-out rows choose the number of trees.
        random_state: Seeds the random choices. None takes the cascade's seed.
    """


@component
class LeafwiseBoosting(_OfQuantities, _Leafwise, Regressor):
    """Gradient boosting of trees that always split the leaf that gains most.

    Args:
        rounds: The most trees.
        learning_rate: The share of each tree that is added.
        leaves: The most leaves of a tree. None gives from 8 to 48, more for more rows.
        leaf_rows: The fewest rows of a leaf.
        cuts: How many evenly spaced cuts of a column are on offer, shifted at random.
        column_share: The share of the columns on offer at each leaf.
        row_share: About the share of the rows that choose a tree's splits. All set its values.
        l2: The weight, in rows, that draws each leaf towards 0.
        early_stopping: Whether held-out rows choose the number of trees.
        random_state: Seeds the random choices. None takes the cascade's seed.
        loss: `"squared"`, `"absolute"`, `"huber"`, `"quantile"` or `"poisson"`.
        quantile: The level that `loss="quantile"` predicts.
    """


@component
class LeafwiseBoostingClassifier(_Leafwise, Classifier):
    """`LeafwiseBoosting` of the log loss. One tree serves all classes.

    Args:
        rounds: The most trees.
        learning_rate: The share of each tree that is added.
        leaves: The most leaves of a tree. None gives from 8 to 48, more for more rows.
        leaf_rows: The fewest rows of a leaf, counted by their share of the hessians.
        cuts: How many evenly spaced cuts of a column are on offer, shifted at random.
        column_share: The share of the columns on offer at each leaf.
        row_share: About the share of the rows that choose a tree's splits. All set its values.
        l2: The hessian that draws each leaf towards 0.
        early_stopping: Whether held-out rows choose the number of trees.
        random_state: Seeds the random choices. None takes the cascade's seed.
    """

"""The boosting loop, and its early stopping."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.trees.ensemble import Trees, add_leaves, sum_by_leaf
from cascadekit_plugins.learners.trees.histograms import project
from cascadekit_plugins.learners.trees.losses import LeafSums, Loss
from cascadekit_plugins.learners.trials import Split, trial_splits

ROWS_PER_TREE = 2**16
_CHUNK_STEP = 0.75
"""The test loss is found whenever the learning rates of new trees add up to this."""
_CHUNK_TREES = (3, 25)
_MOST_TEST_ROWS = 2**14
_MOST_HASTE = 3.0
# A trial ends at `_PATIENCE` times its best number of trees, plus a few more.
_PATIENCE = 1.3
_GRACE_STEP = 4  # What the learning rates of those few add up to.
_FASTEST_TRIAL_RATE = 0.3
_MORE_ROUNDS = 1.3  # With all rows and a lower rate, the final fit can use more trees.


class Grower(Protocol):
    """Chooses the splits of trees on one block of rows."""

    def grow(self, gradients: Array, hessians: Array, seed: int, trees: Trees, tree: int) -> None:
        """Fill in the splits of `trees` at the position `tree`."""


class BoostingTask(NamedTuple):
    """All that boosting needs.

    Attributes:
        codes: A row of codes per column.
        y: A row per output.
        weights: A weight per row. The positive ones have a mean of 1.
        loss: What is minimised.
        learning_rate: The share of each tree that is added.
        l2: The hessian that draws each leaf towards 0.
        blank_trees: Returns that many trees to fill in.
        grower: Returns a grower for the codes of a block of rows.
        rng: The source of all random choices.
    """

    codes: Array
    y: Array
    weights: Array
    loss: Loss
    learning_rate: float
    l2: float
    blank_trees: Callable[[int], Trees]
    grower: Callable[[Array], Grower]
    rng: np.random.Generator


def boost(task: BoostingTask, most_rounds: int, splits: list[Split]) -> tuple[Array, Trees]:
    """Return the starting scores and the trees. Without `splits`, there are `most_rounds`."""
    counted = task.weights > 0
    splits = trial_splits(splits, counted)
    rounds = most_rounds
    shifts = np.zeros(len(task.y))
    if splits:
        rounds, shifts = _stop_early(task, most_rounds, splits)
    run = _BoostingRun(task, train=np.flatnonzero(counted), test=np.arange(0))
    return run.base + shifts[:, None], run.grow(rounds)


def _stop_early(task: BoostingTask, most_rounds: int, splits: list[Split]) -> tuple[int, Array]:
    """Boost on each split, in step, until the test loss has not fallen for a while.

    The best number of trees is about inversely proportional to the learning rate. So where one
    split is large enough to judge by, its trial takes longer steps and needs fewer trees.

    Return the number of trees for all rows, and what to add to each output's scores.
    """
    haste = 1.0
    if len(splits) == 1:
        haste = float(np.clip(_FASTEST_TRIAL_RATE / task.learning_rate, 1, _MOST_HASTE))
    rate = haste * task.learning_rate
    chunk = int(np.clip(_CHUNK_STEP / rate, *_CHUNK_TREES))
    trials = [_BoostingRun(task._replace(learning_rate=rate), *split) for split in splits]
    y = np.hstack([trial.test.y for trial in trials])
    weights = np.hstack([trial.test.weights for trial in trials])

    lowest = np.inf
    best_scores = y
    done = best = rounds = 0
    while rounds < most_rounds and done < most_rounds / haste:
        for trial in trials:
            trial.grow(chunk)
        done += chunk
        scores = np.hstack([trial.test.scores for trial in trials])
        loss = task.loss.errors(y, scores).sum(axis=0, dtype=np.float64) @ weights
        if loss < lowest:
            lowest = loss
            best = done
            best_scores = scores
            rounds = int(_MORE_ROUNDS * haste * done)
        if done >= _PATIENCE * best + _GRACE_STEP / rate:
            break
    return min(rounds, most_rounds), task.loss.correction(y, best_scores, weights)


class _Block:
    """Rows that are kept together, with their scores so far."""

    def __init__(self, task: BoostingTask, rows: Index, base: Array) -> None:
        self.codes = task.codes.take(rows, axis=1)
        self.y = task.y.take(rows, axis=1).astype(np.float32)
        self.weights = task.weights[rows].astype(np.float32)
        self.is_weighted = bool((self.weights != 1).any())
        self.scores = base.astype(np.float32).repeat(len(rows), axis=1)
        self.leaves = np.empty(len(rows), dtype=np.int16)
        self.grower: Grower | None = None


class _BoostingRun:
    """The trees grown so far on the rows `train`. Past a size, blocks of them take turns."""

    def __init__(self, task: BoostingTask, train: Index, test: Index) -> None:
        self.task = task
        self.base = task.loss.start(task.y[:, train], task.weights[train])[:, None]
        count = math.ceil(len(train) / ROWS_PER_TREE)
        block_of = task.rng.integers(count, size=len(train))
        self.blocks = [_Block(task, train[block_of == j], self.base) for j in range(count)]
        self.test = _Block(task, test[:: len(test) // _MOST_TEST_ROWS + 1], self.base)
        self.rounds = 0

    def grow(self, count: int) -> Trees:
        """Add `count` trees to the scores, and return them."""
        trees = self.task.blank_trees(count)
        seeds = self.task.rng.integers(2**62, size=count).tolist()
        for tree, seed in enumerate(seeds):
            self._add_tree(trees, tree, seed)
        trees.add_to(self.test.scores, self.test.codes)
        return trees

    def _add_tree(self, trees: Trees, tree: int, seed: int) -> None:
        """Learn one tree from the block whose turn it is, and add it to the scores of all."""
        task = self.task
        block = self.blocks[self.rounds % len(self.blocks)]
        gradients, hessians = task.loss.derivatives(block.y, block.scores)
        if block.is_weighted:
            gradients *= block.weights
            hessians *= block.weights
        if block.grower is None:
            block.grower = task.grower(block.codes)
        block.grower.grow(*project(gradients, hessians, task.rng), seed, trees, tree)
        for scored in self.blocks:
            trees.find_leaves(tree, scored.codes, scored.leaves)

        # The splits came from rounded or sampled gradients. The values come from the true ones.
        values = trees.values[tree]
        sums = LeafSums(np.zeros(values.shape), np.zeros(values.shape))
        sum_by_leaf(block.leaves, gradients, hessians, sums.gradients, sums.hessians)
        steps = task.loss.steps(block.leaves, sums, task.l2, block.y, block.scores, block.weights)
        values[:] = task.learning_rate * steps
        for scored in self.blocks:
            add_leaves(scored.leaves, values, scored.scores)
        self.rounds += 1

"""K nearest neighbours, with K chosen by held-out error."""

from typing import Any

import numpy as np

from cascadekit import (
    Array,
    Classifier,
    Learner,
    Regressor,
    Training,
    component,
    integer,
    one_of,
    param,
)
from cascadekit_plugins.learners.knn_search import TREE_COLUMNS, Neighbours
from cascadekit_plugins.learners.knn_tuning import Sample

MAX_ROWS = 30_000
MAX_TREE_ROWS = 1_000_000
UNTUNED_K = 5


@component
class NeighbourLearner(Learner):
    """The mean over the K nearest rows, by Euclidean distance. Rows tied at the K-th all count.

    Sample weights weight that mean, and a row of weight 0 is no neighbour.

    Attributes:
        k: The number of neighbours. By default, that with the least held-out RMS error.
        max_k: The largest K to try.
        scale: Whether numeric columns are divided by their standard deviation.
        cv: The splits on which K is chosen outside a cascade. By default 5 shuffled folds.
        max_rows: A larger table is subsampled to this many rows. By default 30,000, or a
            million where there are at most 5 columns.
        random_state: Seeds the subsample, and the folds outside a cascade.
        k_: The K in use.
        errors_: The held-out RMS error of K = 1, 2, ... Empty if K was not chosen.
        n_rows_: How many training rows are kept.
    """

    k: int | None = param(None, integer(1), one_of(None))
    max_k: int = param(30, integer(1))
    scale: bool = param(True, one_of(True, False))
    cv: Any = None
    max_rows: int | None = param(None, integer(1), one_of(None))
    random_state: Any = None

    @property
    def uses_splits(self) -> bool:  # type: ignore[override]
        return self.k is None

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        limit = self.max_rows or (MAX_TREE_ROWS if X.shape[1] <= TREE_COLUMNS else MAX_ROWS)
        sample = Sample(X, y, rows, ~self.encoder_.one_hot & bool(self.scale), limit)
        self.n_rows_ = len(sample.X)
        self.errors_ = np.empty(0)
        if self.k is None:
            most = int(min(self.max_k, self.n_rows_))
            self.errors_ = sample.held_out_errors(
                Neighbours, lambda neighbours, X: neighbours.means(X, 1, most), most
            )
        best = self.errors_.argmin() + 1 if len(self.errors_) else min(UNTUNED_K, self.max_k)
        self.k_ = int(min(self.k or best, self.n_rows_))
        self.neighbours_ = sample.build(Neighbours)

    def infer(self, X: Array) -> Array:
        return self.neighbours_.means(X, self.k_, self.k_)[:, :, 0]


@component
class KNN(NeighbourLearner, Regressor):
    """Predicts the mean target of the nearest rows. `NeighbourLearner` has the parameters."""


@component
class KNNClassifier(NeighbourLearner, Classifier):
    """Gives each class its share of the nearest rows. `NeighbourLearner` has the parameters.

    K is chosen by the RMS error of those shares, which is the root of the Brier score.
    """

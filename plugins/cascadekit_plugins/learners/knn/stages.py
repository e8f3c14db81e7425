"""K nearest neighbours, with K chosen by held-out error."""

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
    component,
    integer,
    number,
    one_of,
    param,
)
from cascadekit_plugins.learners.knn.search import TREE_COLUMNS, Neighbours
from cascadekit_plugins.learners.knn.tuning import Sample

MAX_ROWS = 30_000
MAX_TREE_ROWS = 1_000_000
UNTUNED_K = 5


@component
class NeighbourLearner(Learner):
    """What the regressor and the classifier share. See `KNN`."""

    k: int | None = param(None, integer(1), one_of(None))
    max_k: int = param(30, integer(1))
    scale: bool = param(True, one_of(True, False))
    cv: Any = None
    max_rows: int | None = param(None, integer(1), one_of(None))
    random_state: Any = None

    holds_rows = True

    saved_fields = Saved(
        k_=Saved.integer(),
        errors_=Saved.array(None),
        n_rows_=Saved.integer(),
        neighbours_=Saved.part(Neighbours, "features"),
    )

    @property
    def uses_splits(self) -> bool:
        return self.k is None

    follows = "labels"  # A far-out cell would squeeze its column out of the distances.

    @property
    def clips(self) -> bool:  # type: ignore[override]
        """Unscaled distances are those of the table as it is."""
        return bool(self.scale)

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        usual_limit = MAX_TREE_ROWS if X.shape[1] <= TREE_COLUMNS else MAX_ROWS
        is_scaled = ~self.encoder_.one_hot & bool(self.scale)
        sample = Sample(X, y, rows, is_scaled, self.max_rows or usual_limit)
        self.n_rows_ = len(sample.X)
        self._tune(sample)
        self.neighbours_ = sample.build(Neighbours.of)

    def _tune(self, sample: Sample) -> None:
        """Settle K."""
        self.errors_ = np.empty(0)
        if self.k is None:
            most = int(min(self.max_k, self.n_rows_))
            squares = sample.held_out_loss(
                Neighbours.of, lambda near, X: near.means(X, 1, most), most
            )
            self.errors_ = np.sqrt(squares)
        k = self.k or min(UNTUNED_K, self.max_k)
        if len(self.errors_):  # There are none if no rows could be held out.
            k = int(self.errors_.argmin()) + 1
        self.k_ = int(min(k, self.n_rows_))

    def infer(self, X: Array) -> Array:
        return self.neighbours_.means(X, self.k_, self.k_)[:, :, 0]

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        state.require(1 <= self.k_ <= self.n_rows_, "k", "is no number of its rows")


@component
class KNN(NeighbourLearner, Regressor):
    """Predicts the mean target of the K nearest rows, by Euclidean distance.

    Rows tied at the K-th distance all count. Sample weights weight the mean, and a row of weight 0
    is no neighbour.

    Args:
        k: The number of neighbours. By default, that with the least held-out RMS error.
        max_k: The largest K to try.
        scale: Whether numeric columns are divided by their standard deviation.
        cv: The splits on which K is chosen outside a cascade. By default 5 shuffled folds.
        max_rows: A larger table is subsampled to this many rows. By default 30,000, or a
            million where there are at most 5 columns.
        random_state: Seeds the subsample, and the folds outside a cascade.

    Attributes:
        k_: The K in use.
        errors_: The held-out RMS error of K = 1, 2, ... Empty if K was not chosen.
        n_rows_: How many training rows are kept.
    """


@component
class KNNClassifier(NeighbourLearner, Classifier):
    """Gives each class its share of the nearest rows.

    K is chosen by the RMS error of those shares, which ranks as the Brier score does.

    Args:
        k: The number of neighbours. By default, that with the least held-out RMS error.
        max_k: The largest K to try.
        scale: Whether numeric columns are divided by their standard deviation.
        cv: The splits on which K is chosen outside a cascade. By default 5 shuffled folds.
        max_rows: A larger table is subsampled to this many rows. By default 30,000, or a
            million where there are at most 5 columns.
        random_state: Seeds the subsample, and the folds outside a cascade.
        smoothing: The part of the probability that is spread evenly over the classes, so that
            none is 0. It changes no predicted class. By default it is chosen along with K, by
            held-out log loss, and is 0 where `k` is given.

    Attributes:
        k_: The K in use.
        smoothing_: The part in use.
    """

    smoothing: float | None = param(None, number(0, 0.99), one_of(None))

    saved_fields = Saved(smoothing_=Saved.number())

    def _tune(self, sample: Sample) -> None:
        super()._tune(sample)
        self.smoothing_ = float(self.smoothing or 0)
        if self.smoothing is None and self.k is None:
            parts = np.geomspace(1 / (self.n_rows_ + 1), 0.8, 20)
            losses = sample.held_out_loss(
                Neighbours.of,
                lambda near, X: _smoothed(near.means(X, self.k_, self.k_), parts),
                len(parts),
                lambda y, probabilities: -y * np.log(probabilities),
            )
            self.smoothing_ = 1 / (self.k_ + 1)
            if len(losses):
                self.smoothing_ = float(parts[losses.argmin()])

    def infer(self, X: Array) -> Array:
        return _smoothed(super().infer(X), self.smoothing_)


def _smoothed(shares: Array, part: Array | float) -> Array:
    return shares * (1 - part) + part / shares.shape[1]

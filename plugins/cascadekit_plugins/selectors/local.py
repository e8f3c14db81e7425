"""A selector that chooses anew for each row."""

import numpy as np
from scipy.spatial import KDTree

from cascadekit import (
    Array,
    Columns,
    ColumnsRead,
    Encoder,
    Query,
    SavedState,
    Selector,
    State,
    Training,
    component,
    integer,
    one_of,
    param,
)

MAX_ANCHORS = 2000


@component
class LocalBest(Selector):
    """Trusts, for each row, the parent with the best held-out score nearby.

    Up to 2,000 training rows serve as anchors. Each has the parent that scores best on its `k`
    nearest rows, by standardised distance. A new row goes to its nearest anchor's parent alone.

    Attributes:
        k: The size of a neighbourhood. By default twice the square root of the number of rows.
        local_scores_: Each parent's score around each anchor.
        choices_: Each anchor's parent.
        weights_: The share of anchors that chose each parent.
    """

    k: int | None = param(None, integer(1), one_of(None))

    cross_fitted = True
    lazy = True
    holds_rows = True

    def reading(self, columns: Columns) -> ColumnsRead:
        return ColumnsRead(encoded=columns.names)

    def train(self, rows: Training) -> None:
        metric = self.metric_for(rows)
        overall = np.argsort(self.score_parents(rows), kind="stable")
        self.encoder_ = Encoder(rows.X, rows.weights, standardize=True, clip=True)
        points = self.encoder_(rows.X)
        shuffled = np.random.default_rng(rows.seed).permutation(len(rows))
        self.anchors_ = points[shuffled[:MAX_ANCHORS]]
        self._nearest = KDTree(self.anchors_)
        k = min(self.k or round(2 * np.sqrt(len(rows))), len(rows))
        _, nearby = KDTree(points).query(self.anchors_, k)
        nearby = nearby.reshape(-1, k)  # With k=1, the query drops that axis.
        weights = [None if rows.weights is None else rows.weights[near] for near in nearby]
        self.local_scores_ = {}
        for name in rows.parents:
            output = rows.parent(name)
            scores = [
                metric(rows.y[near], output[near], weight)
                for near, weight in zip(nearby, weights, strict=True)
            ]
            self.local_scores_[name] = np.array(scores)
        losses = np.vectorize(metric.loss)(list(self.local_scores_.values()))
        # A tie goes to the parent that is better on the whole table.
        winners = overall[losses[overall].argmin(axis=0)]
        self.choices_ = np.array(rows.parents)[winners]
        self.weights_ = {name: float(np.mean(self.choices_ == name)) for name in rows.parents}
        self.choice_ = max(self.weights_, key=self.weights_.__getitem__)
        self.width_ = rows.y.shape[1]

    def output(self, query: Query) -> Array:
        _, anchors = self._nearest.query(self.encoder_(query.X))
        chosen = self.choices_[anchors]
        output = np.empty((len(query), self.width_))
        for name in query.parents:
            rows = np.flatnonzero(chosen == name)
            if len(rows):
                output[rows] = query.parent(name, rows)
        return output

    def write_state(self) -> State:
        parents = list(self.weights_)
        return super().write_state() | {
            "anchors": self.anchors_,
            "choices": np.array([parents.index(name) for name in self.choices_], dtype=np.intp),
            "local_scores": np.array([self.local_scores_[name] for name in parents]),
            "width": self.width_,
        }

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        parents = list(state.part("weights_").values)
        self.anchors_ = state.array("anchors", None, len(self.encoder_.names))
        count = len(self.anchors_)
        state.require(count and np.isfinite(self.anchors_).all(), "anchors", "are no points")
        self._nearest = KDTree(self.anchors_)
        self.choices_ = np.array(parents)[state.indices("choices", count, below=len(parents))]
        scores = state.array("local_scores", len(parents), count)
        self.local_scores_ = dict(zip(parents, scores, strict=True))
        self.width_ = state.instance("width", int)

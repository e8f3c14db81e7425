"""An early exit: only the rows that a cheap stage is unsure of reach the costly one."""

from collections.abc import Sequence

import numpy as np

from cascadekit import (
    Array,
    Columns,
    ColumnsRead,
    Encoder,
    GraphError,
    Metric,
    Query,
    Saved,
    Selector,
    Table,
    Training,
    Wiring,
    component,
    find_metric,
    number,
    one_of,
    param,
)
from cascadekit_plugins.selectors.gate_tree import GateTree


@component
class Gate(Selector):
    """Takes `after=[cheap, costly]`, and keeps the cheap output wherever it is confident.

    A classifier's confidence is its largest probability. For a regressor a small tree learns
    where the cheap stage errs more than the costly one, and confidence is minus that excess.

    Attributes:
        threshold: The confidence at which a row exits. By default, the lowest at which the
            held-out score stays within `tolerance` of the costly stage's.
        tolerance: The share of the costly stage's score that may be lost.
        metric: By default accuracy, or RMSE for a regressor.
        threshold_: The threshold in use.
        weights_: The share of held-out rows that each parent answered.
    """

    threshold: float | None = param(None, number(), one_of(None))
    tolerance: float = param(0.001, number(0))

    cross_fitted = True
    lazy = True

    saved_fields = Saved(
        threshold_=Saved.number(),
        judge_=Saved.optional(Saved.part(GateTree, "features")),
    )

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if len(wiring.parents) != 2:
            raise GraphError(
                f"A gate takes after=[cheap, costly], not {len(wiring.parents)} stage(s)."
            )

    def metric_for(self, rows: Training) -> Metric:
        default = None if rows.target.classes is None else "accuracy"
        return find_metric(self.metric or default, rows.target)

    def reading(self, columns: Columns) -> ColumnsRead:
        return ColumnsRead(encoded=columns.names)

    def train(self, rows: Training) -> None:
        cheap, costly = (rows.parent(name) for name in rows.parents)
        _, costly_loss = self.score_parents(rows)
        self.judge_: GateTree | None = None
        if rows.target.classes is None:
            self.encoder_ = Encoder(rows.X, rows.weights, standardize="extreme", form="trees")
            excess = ((cheap - rows.y) ** 2 - (costly - rows.y) ** 2).sum(axis=1)
            self.judge_ = GateTree.fit(self.encoder_(rows.X), excess, rows.weights, rows.seed)
        confidence = self._confidence(rows.X, cheap)
        if self.threshold is None:
            self.threshold_ = self._lowest_threshold(rows, confidence, costly_loss)
        else:
            self.threshold_ = self.threshold
        exits = float(np.mean(confidence >= self.threshold_))
        self.weights_ = dict(zip(rows.parents, (exits, 1 - exits), strict=True))
        self.choice_ = rows.parents[0 if exits >= 0.5 else 1]

    def _lowest_threshold(self, rows: Training, confidence: Array, costly_loss: float) -> float:
        """Return the lowest confidence at which rows can exit within the tolerance."""
        metric = self.metric_for(rows)
        tolerance = self.tolerance
        cheap, costly = (rows.parent(name) for name in rows.parents)
        if rows.target.classes is not None:
            # The threshold ends just above a training error, which is optimistic by about one
            # error on new rows. Take that one out of the tolerance.
            tolerance = max(tolerance - 1 / len(rows), 0)
            # Where only the cheap stage is right, give it no credit: errors are few, and such
            # luck would cancel its real ones.
            truth = rows.y.argmax(axis=1)
            lucky = (cheap.argmax(axis=1) == truth) & (costly.argmax(axis=1) != truth)
            cheap = np.where(lucky[:, None], costly, cheap)
        allowed = costly_loss + tolerance * abs(costly_loss)
        steps = np.unique(np.quantile(confidence, np.linspace(0, 1, 101), method="lower"))
        threshold = np.inf
        # Lower the threshold until the loss is too high. A lower one that passed would be luck.
        for step in steps[::-1]:
            mixed = np.where(confidence[:, None] >= step, cheap, costly)
            if metric.loss(metric(rows.y, mixed, rows.weights)) > allowed:
                break
            threshold = float(step)
        return threshold

    def _confidence(self, X: Table, cheap: Array) -> Array:
        if self.judge_ is None:
            return cheap.max(axis=1)
        return -self.judge_.predict(self.encoder_(X))

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        return parents

    def output(self, query: Query) -> Array:
        cheap, costly = query.parents
        output = query.parent(cheap).copy()
        unsure = np.flatnonzero(self._confidence(query.X, output) < self.threshold_)
        if len(unsure):
            output[unsure] = query.parent(costly, unsure)
        return output

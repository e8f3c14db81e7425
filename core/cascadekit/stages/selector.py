"""The base of selectors that give each parent one weight for the whole table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import GraphError, StageError
from cascadekit.metrics.metric import Metric, find_metric, task_of_metric
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.guards import as_shares
from cascadekit.stages.parameters import component
from cascadekit.stages.stage import Stage
from cascadekit.state import Saved, SavedState, State


@component
class Selector(Stage):
    """Write `weigh`. The output is the weighted mean of the parents; a weight of 0 drops one.

    Attributes:
        metric: A name, a scorer or a function. By default RMSE, or for classes log loss;
            but accuracy if a parent has no probabilities.
        scores_: Each parent's held-out score.
        weights_: Each parent's weight.
        choice_: The parent with the largest weight.
    """

    metric: Any = None

    kind = "selector"
    cross_fitted = False
    lazy = False
    saved_fields = Saved()  # A subclass may add to what `write_state` lists.

    def weigh(self, losses: Array, rows: Training) -> Any:
        """Weigh the parents.

        Args:
            losses: Each parent's held-out error: lower is better.
            rows: The training rows, with the parents' held-out outputs.

        Returns:
            A weight of at least 0 per parent, not all 0. They are scaled to sum to 1.
        """
        raise NotImplementedError

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if not wiring.parents:
            raise GraphError("A selector needs stages to choose from: name them in `after`.")
        wiring.require_predictions("A selector compares predictions", "Put a learner between them.")
        # A plain function cannot be judged before the task and the classes are known.
        if task_of_metric(self.metric) or wiring.task == "regression":
            find_metric(self.metric, wiring.task)

    def metric_for(self, rows: Training) -> Metric:
        """Resolve `metric`, or choose the default."""
        by_labels = rows.target.classes is not None and not rows.fed_probabilities
        return find_metric(self.metric or ("accuracy" if by_labels else None), rows.target)

    def score_parents(self, rows: Training) -> Array:
        """Score the parents' held-out outputs, set `scores_`, and return each one's loss.

        Raises:
            StageError: If a chosen metric is undefined for every parent.
        """
        metric = self.metric_for(rows)
        self.scores_ = {
            name: metric(rows.y, rows.parent(name), rows.weights) for name in rows.parents
        }
        if self.metric is not None and all(np.isnan(score) for score in self.scores_.values()):
            raise StageError(f"The metric {self.metric!r} is undefined on these rows.")
        return np.array([metric.loss(score) for score in self.scores_.values()])

    def train(self, rows: Training) -> None:
        losses = self.score_parents(rows)
        weights = as_shares(self.weigh(losses, rows), len(rows.parents))
        self.weights_ = dict(zip(rows.parents, weights.tolist(), strict=True))
        self.choice_ = rows.parents[weights.argmax()]

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        return [name for name in parents if self.weights_[name]]

    def stands_for(self, parents: Sequence[str]) -> str | None:
        if type(self).output is not Selector.output:
            return None  # A subclass may change even a single parent's output.
        return self.choice_ if len(self.reads(parents)) == 1 else None

    def output(self, query: Query) -> Array:
        weighted = self.weights_.items()
        first, *rest = [weight * query.parent(name) for name, weight in weighted if weight]
        return sum(rest, first)

    def write_state(self) -> State:
        # A subclass with a `train` of its own need not set all three.
        own = {name: vars(self).get(name) for name in ("scores_", "weights_", "choice_")}
        return own | super().write_state()

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        if state.value("scores_") is not None:
            self.scores_ = _numbers_by_parent(state.part("scores_"))
        if state.value("weights_") is not None:
            self.weights_ = _numbers_by_parent(state.part("weights_"))
            weights = np.array(list(self.weights_.values()), dtype=float)
            usable = np.isfinite(weights).all() and weights.any()
            state.require(usable, "weights_", "are all 0, or not finite")
        if state.value("choice_") is not None:
            self.choice_ = state.instance("choice_", str)


def _numbers_by_parent(state: SavedState) -> dict[str, float]:
    return {name: state.number(name) for name in state.values}

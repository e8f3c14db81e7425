"""Selectors that give equal weight to the best parents, or to all."""

from collections.abc import Sequence

import numpy as np

from cascadekit import (
    Array,
    GraphError,
    Query,
    Selector,
    Training,
    Wiring,
    component,
    integer,
    param,
)


class BestOf(Selector):
    """Passes on the parent with the best held-out score. The first wins a tie."""

    def weigh(self, losses: Array, rows: Training) -> Array:
        return np.arange(len(losses)) == losses.argmin()


@component
class TopK(Selector):
    """Averages the `k` parents with the best held-out scores.

    Attributes:
        k: How many parents to keep.
    """

    k: int = param(2, integer(1))

    def weigh(self, losses: Array, rows: Training) -> Array:
        ranks = losses.argsort(kind="stable").argsort()
        chosen = ranks < self.k
        return chosen / chosen.sum()


class Mean(Selector):
    """Averages the predictions, or the probabilities, of all parents.

    It learns nothing, so its parents are cross-fitted and scored only if `metric` is given.
    """

    def trains_on(self, parents: Sequence[str]) -> Sequence[str]:
        learns_nothing = self.metric is None and type(self).weigh is Mean.weigh
        return () if learns_nothing else parents

    def score_parents(self, rows: Training) -> Array:
        if self.trains_on(rows.parents):
            return super().score_parents(rows)
        self.scores_ = {}
        return np.zeros(len(rows.parents))

    def weigh(self, losses: Array, rows: Training) -> Array:
        return np.full(len(losses), 1 / len(losses))


class Vote(Mean):
    """Gives each class its share of the parents' votes. The first class wins a tie."""

    reads_table = False

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        if wiring.task == "regression":
            raise GraphError("A vote is between classifiers. Use Mean for regressors.")

    def output(self, query: Query) -> Array:
        outputs = [query.parent(name) for name in query.parents]
        ballots = np.eye(outputs[0].shape[1])
        return np.mean([ballots[output.argmax(axis=1)] for output in outputs], axis=0)

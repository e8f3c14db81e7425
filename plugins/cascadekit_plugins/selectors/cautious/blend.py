"""The search's selector. With many parents and few rows, the best weights in hindsight overfit."""

from collections.abc import Mapping

import numpy as np

from cascadekit import (
    Array,
    Query,
    Saved,
    SavedState,
    Selector,
    State,
    Training,
    component,
    integer,
    number,
    param,
)
from cascadekit_plugins.selectors.cautious import averaging, pooling
from cascadekit_plugins.selectors.cautious.thresholds import thresholds_for

_EARLIEST_WEIGHT = 0.15
_CAUTION = 30.0


@component
class CautiousBlend(Selector):
    """Non-negative weights, with a penalty on their squares that spreads them over good parents.

    Quantities are averaged. No single row decides the weights, and a parent that strays from the
    others much further than it did on held-out rows is pulled back. For a quantile or an absolute
    `metric`, each parent is first shifted to that quantile.

    Classes are blended by their log-probabilities, with weights of any sum, which calibrates the
    result as well. A `metric` of labels, such as F1, moves the threshold at which a class is
    predicted, and leaves the probabilities alone. Under forward folds, later rows count for more.

    Args:
        metric: What the blend should be good at. By default RMSE, or log loss for classes.
        caution: The strength of the penalty, in rows. By default 30.
        trains_on_folds: Learn from only this many of the folds, to save fitting the parents for
            the others. By default, from all.
        cautions: Another strength for some regressors, by name. With 0 for one that is known to
            suit the table, the others get only as much weight as the rows prove them to deserve.

    Attributes:
        weights_: Each parent's weight.
        shifts_: What is added to each parent's prediction. For classes, only older files have any.
        sharpness_: The factor on the weighted log-probabilities, which calibrates them.
        thresholds_: What each class's probability is divided by before the largest is taken.
        reach_: For each target, how far a parent may lie from the parents' weighted median.
        floor_: What is added to probabilities before their logarithm, or 0 if they are averaged.
    """

    caution: float | None = param(None, number(0))
    trains_on_folds: int | None = param(None, integer(1))
    cautions: Mapping[str, float] | None = None

    reads_table = False

    saved_fields = Saved(
        floor_=Saved.number(),
        shifts_=Saved.array(None, "outputs"),
        reach_=Saved.array("outputs"),
    )

    def weigh(self, losses: Array, rows: Training) -> Array:
        outputs = np.array([rows.parent(name) for name in rows.parents])
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        if rows.forward:
            # The models of the later folds had a longer past, as the final ones will.
            weights = weights * np.linspace(_EARLIEST_WEIGHT, 1, len(rows))
        weights = weights / weights[weights > 0].mean()
        metric = self.metric_for(rows)
        usual = _CAUTION if self.caution is None else self.caution
        self.floor_ = 0.0
        self.sharpness_ = 1.0
        self.thresholds_: Array | None = None
        self.reach_ = np.full(rows.y.shape[1], np.inf)
        if rows.target.task == "regression":
            own = self.cautions or {}
            caution = np.array([own.get(name, usual) for name in rows.parents], dtype=float)
            shifts = averaging.shifts_for(metric, outputs, rows.y, weights)
            shifted = outputs + shifts[:, None]
            shares, self.reach_ = averaging.fit(shifted, rows.y, weights, metric, caution)
            self.shifts_ = shifts[shares > 0]
            return shares

        # No parent may veto a class with more certainty than these rows could have shown.
        self.floor_ = 1 / (len(rows) + 1000)
        logs = np.log(outputs.clip(0) + self.floor_)
        shares = pooling.fit(logs, rows.y, weights, usual)
        self.sharpness_ = float(shares.sum())  # `weights_` will sum to 1.
        self.shifts_ = np.zeros((1, rows.y.shape[1]))
        if self.metric is not None and not metric.needs_probabilities:
            chances = pooling.pool(logs, shares, self.shifts_)
            self.thresholds_ = thresholds_for(metric, chances, rows.y, weights)
        return shares

    def thresholds(self) -> Array | None:
        return self.thresholds_

    def output(self, query: Query) -> Array:
        kept = self.reads(query.parents)
        outputs = np.array([query.parent(name) for name in kept])
        shares = np.array([self.weights_[name] for name in kept])
        if self.floor_:
            logs = np.log(outputs.clip(0) + self.floor_)
            return pooling.pool(logs, self.sharpness_ * shares, self.shifts_)
        return averaging.average(outputs + self.shifts_[:, None], shares, self.reach_)

    def write_state(self) -> State:
        own = {"sharpness": self.sharpness_, "thresholds": self.thresholds_}
        return super().write_state() | own

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.sharpness_ = state.number("sharpness") if "sharpness" in state.values else 1.0
        self.thresholds_ = None
        if state.value("thresholds", None) is not None:
            self.thresholds_ = state.array("thresholds", len(self.reach_))
            state.require((self.thresholds_ > 0).all(), "thresholds", "are not all above 0")
        kept = sum(weight != 0 for weight in self.weights_.values())
        rows = 1 if self.floor_ else kept
        state.require(len(self.shifts_) == rows, "shifts", "does not fit the parents")

"""The trained stages that `seeds=` and `refit=False` give: a mean of several fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.engine.predictor import Predictor
from cascadekit.stages.context import Query
from cascadekit.stages.stage import UNSEEN_MARGIN, Stage


class MeanOfFits(Stage):
    """Fits of one stage, on other seeds or other folds, whose outputs are averaged."""

    def __init__(self, fits: Sequence[Stage]) -> None:
        self.fits = list(fits)
        self.kind = fits[0].kind
        self.task = fits[0].task
        self.lazy = any(fit.tags.lazy for fit in fits)
        self.has_probabilities = fits[0].tags.has_probabilities

    def output(self, query: Query) -> Array:
        outputs = [fit.output(query) for fit in self.fits]
        first, *rest = [_as_matrix(output) for output in outputs]
        return sum(rest, first) / len(outputs)

    def decide(self, query: Query) -> Array:
        if self.thresholds() is not None:
            return super().decide(query)
        outputs = np.array([fit.output(query) for fit in self.fits])
        decisions = np.array([fit.decide(query) for fit in self.fits])
        margins = self.margins(query)
        scores = outputs.mean(axis=0) if margins is None else margins
        # A wrapped estimator may have a rule of its own, such as a tuned threshold. Where that
        # overrules its output, the fits vote, and their mean only settles ties.
        is_overruled = (decisions != outputs.argmax(axis=2)).any(axis=0)
        votes = np.eye(scores.shape[1])[decisions].sum(axis=0)
        is_outvoted = votes < votes.max(axis=1, keepdims=True)
        return np.where(is_overruled[:, None] & is_outvoted, -np.inf, scores).argmax(axis=1)

    def thresholds(self) -> Array | None:
        own = [fit.thresholds() for fit in self.fits]
        moved = [thresholds for thresholds in own if thresholds is not None]
        if not moved:
            return None
        unmoved = (len(own) - len(moved)) / len(moved[0])
        return (np.sum(moved, axis=0) + unmoved) / len(own)

    def margins(self, query: Query) -> Array | None:
        if self.has_probabilities:  # Their mean is the prediction, and may be in another order.
            return None
        margins = [fit.margins(query) for fit in self.fits]
        if any(own is None for own in margins):
            return None
        seen = np.ma.masked_array(margins, np.array(margins) == UNSEEN_MARGIN)
        return seen.mean(axis=0).filled(UNSEEN_MARGIN)

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        read = {parent for fit in self.fits for parent in fit.reads(parents)}
        return [parent for parent in parents if parent in read]

    def exposed(self) -> list[Any]:
        return [fit.exposed() for fit in self.fits]


class WithUpstream(Stage):
    """A fold model with its own fits of the stages upstream.

    It cannot read those that were fitted on all rows: their PCA would have another basis than the
    one that it was trained on, and their selector might pass on another parent.
    """

    lazy = False

    def __init__(self, graph: Predictor) -> None:
        self.graph = graph
        self.kind = graph.stages[graph.last].kind
        self.task = graph.stages[graph.last].task
        self.has_probabilities = graph.stages[graph.last].tags.has_probabilities

    def output(self, query: Query) -> Array:
        return self.graph.output(query.X)

    def decide(self, query: Query) -> Array:
        return self.graph.decide(query.X)

    def thresholds(self) -> Array | None:
        return self.graph.thresholds()

    def margins(self, query: Query) -> Array | None:
        return self.graph.margins(query.X)

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        return ()

    def exposed(self) -> Any:
        return self.graph.stages[self.graph.last].exposed()


def _as_matrix(output: Array) -> Array:
    """A stage with one target may give a vector."""
    return np.reshape(output, (-1, 1)) if np.ndim(output) == 1 else output

"""The trained stages that `seeds=` and `refit=False` give: a mean of several fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.engine.predictor import Predictor
from cascadekit.stages.context import Query
from cascadekit.stages.stage import Stage


class MeanOfFits(Stage):
    """Fits of one stage, on other seeds or other folds, whose outputs are averaged."""

    def __init__(self, fits: Sequence[Stage]) -> None:
        self.fits = list(fits)
        self.kind = fits[0].kind
        self.task = fits[0].task
        self.lazy = any(fit.tags.lazy for fit in fits)

    def output(self, query: Query) -> Array:
        outputs = [fit.output(query) for fit in self.fits]
        first, *rest = [_as_matrix(output) for output in outputs]
        return sum(rest, first) / len(outputs)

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

    def output(self, query: Query) -> Array:
        return self.graph.output(query.X)

    def reads(self, parents: Sequence[str]) -> Sequence[str]:
        return ()

    def exposed(self) -> Any:
        return self.graph.stages[self.graph.last].exposed()


def _as_matrix(output: Array) -> Array:
    """A stage with one target may give a vector."""
    return np.reshape(output, (-1, 1)) if np.ndim(output) == 1 else output

"""Puts a stage of any kind in a place where it can work, with data and made-up parents."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from attrs import define, evolve
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from cascadekit.arrays import Array, Index
from cascadekit.cascade import Cascade
from cascadekit.engine.featurizer import Featurizer
from cascadekit.engine.work import checked
from cascadekit.folds.splits import split_plan
from cascadekit.graph.node import Node
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.guards import UnusedWeightsError
from cascadekit.stages.stage import Stage
from cascadekit.table.dataset import Dataset
from cascadekit.table.targets import Task
from cascadekit.table.verbatim import Featurized
from cascadekit.threads import one_blas_thread

ROWS = 60


def example(task: Task, rows: int = ROWS) -> tuple[pd.DataFrame, Array]:
    """Return positive features on unequal scales, and a positive target or three classes."""
    rng = np.random.default_rng(0)
    unit = rng.uniform(0.1, 1, (4, rows))
    a, b, c, _ = unit
    y = 3 + 2 * a + np.sin(4 * b) + a * c + rng.normal(0, 0.1, rows)
    if task == "classification":
        ranks = y.argsort().argsort()
        y = np.array(["low", "middle", "high"])[3 * ranks // rows]
    return pd.DataFrame(unit.T * [1, 10, 0.5, 3], columns=list("abcd")), y


@define(eq=False)
class Subject:
    """A stage under test, with one task's data.

    Attributes:
        given: The stage, estimator or feeder as its author made it.
        own_data: Whether the author gave X and y, so that other tables may not suit the stage.
        random: Whether another seed must give another result.
    """

    given: Any
    task: Task
    parents: tuple[str, ...]
    X: Any
    y: Any
    own_data: bool
    random: bool
    tolerance: float
    trusted: Iterable[Any]
    _first: Stage | None = None
    _takes_weights: bool | None = None

    def node(self, given: Any = None) -> Node:
        """Return the stage in its place. A feeder is put before a linear model."""
        given = self.given if given is None else given
        if isinstance(given, Feeder):
            return Node.of("subject", self._linear(), self.parents, given)
        return Node.of("subject", given, self.parents)

    def stage(self, given: Any = None) -> Stage:
        """Return an unfitted copy, as the engine would train it."""
        return self.node(given).build(["learner"] * len(self.parents)).unfitted()

    def refusal(self, weighted: bool = False) -> ValueError | None:
        """Return the error with which the stage declines this place, if it does."""
        try:
            self.stage().check(Wiring(dict.fromkeys(self.parents, "learner"), self.task, weighted))
        except ValueError as error:
            return error
        return None

    def weights(self) -> Array:
        """Return uneven weights for the rows."""
        return np.random.default_rng(0).uniform(0.5, 2, len(self.y))

    def takes_weights(self) -> bool:
        """Tell whether a fit with weights goes through. A refusal gives no wrong result."""
        if self._takes_weights is None:
            self._takes_weights = self.refusal(weighted=True) is None
            try:
                if self._takes_weights:
                    self.train(self.rows(sample_weight=self.weights()))
            except UnusedWeightsError:
                self._takes_weights = False
        return self._takes_weights

    def rows(self, seed: int = 1, cv: Any = 3, **changes: Any) -> Training:
        """Return fresh training rows. `changes` replace X, y, sample_weight or groups."""
        reader = self.given.reading if isinstance(self.given, Featurizer) else None
        data = Dataset.read(**{"X": self.X, "y": self.y, **changes}, task=self.task, reader=reader)
        rows = Training.of(data, split_plan(data, cv, 0), seed)
        rng = np.random.default_rng(0)
        for name in self.parents:
            # Each parent is best on other rows, so that a selector has something to choose.
            noise = rng.normal(size=data.y.shape) * rng.uniform(0, 1, (len(data), 1))
            if self.task == "regression":
                rows.fed[name] = data.y * np.exp(0.1 * noise)
            else:
                rows.fed[name] = softmax(data.y + 2 * noise, axis=1)
        rows.parents = self.parents
        return rows

    def train(self, rows: Training, given: Any = None) -> Stage:
        """Return a copy of the stage, trained on these rows."""
        stage = self.stage(given)
        with one_blas_thread():
            stage.train(rows)
        return stage

    def fitted(self, seed: int = 1, given: Any = None, left_out: int = 3) -> Stage:
        """Train without every fourth row: on rows that it knows, a tree hides any fault."""
        rows = self.rows(seed)
        return self.train(rows.take(np.flatnonzero(np.arange(len(rows)) % 4 != left_out)), given)

    def first(self) -> Stage:
        """Return `fitted()`, which is trained once for the checks that only read it."""
        if self._first is None:
            self._first = self.fitted()
        return self._first

    def output(self, stage: Stage, rows: Training | None = None, at: Index | None = None) -> Array:
        """Return a stage's output for the rows, or for those at some positions."""
        if rows is None:
            rows = self.rows()
        X = rows.X
        fed = rows.fed
        if at is not None:
            X = X.take(at)
            fed = {name: whole[at] for name, whole in fed.items()}
        X = evolve(X, featurized=Featurized())  # Remembered features would hide a fault.

        def ask(name: str, some: Index | None) -> Array:
            return fed[name] if some is None else fed[name][some]

        query = Query(X, self.parents, ask)
        output = checked(stage.output(query), stage, len(X), rows.y.shape[1])
        return output.toarray() if sparse.issparse(output) else deepcopy(output)  # type: ignore[attr-defined]

    def cascade(self) -> Cascade:
        """Return a cascade in which the stage has real parents, and a stage that it feeds."""
        above = [Node.of(name, self._linear(10.0**n)) for n, name in enumerate(self.parents)]
        below = Node.of("below", self._linear(), "subject")
        return Cascade((*above, self.node(), below), cv=2)

    def _linear(self, strength: float = 1.0) -> Any:
        if self.task == "regression":
            return Ridge(strength)
        return LogisticRegression(C=strength, solver="newton-cholesky")

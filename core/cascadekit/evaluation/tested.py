"""A model's output for one outer fold, and how to get it through the model's own `fit`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from cascadekit.adapters import traits
from cascadekit.adapters.roles import roles_of
from cascadekit.arrays import Array, Index
from cascadekit.builder import CascadeBuilder
from cascadekit.engine.predictor import Predictor
from cascadekit.engine.workers import Bulk
from cascadekit.folds.splits import Split
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import aims_of
from cascadekit.stages.parameters import clone
from cascadekit.stages.stage import UNSEEN_MARGIN, Stage, as_margins
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import unannounced
from cascadekit.table.table import Table
from cascadekit.table.targets import Task


class Tested(NamedTuple):
    """A model's output for one fold's test rows.

    Attributes:
        output: A column per target or class.
        decisions: The column of each row's predicted class. None for a regressor.
        has_probabilities: Whether a classifier's output holds probabilities.
        margins: A classifier's decision values, if it has any.
        stages: The output of each of its `rivals`.
    """

    output: Array
    decisions: Index | None = None
    has_probabilities: bool = True
    margins: Array | None = None
    stages: Mapping[str, Array] = {}

    @classmethod
    def of(cls, predictor: Predictor, nodes: Sequence[Node], X: Table) -> "Tested":
        """Ask a trained graph."""
        outputs = predictor.outputs(X)
        stages = {name: outputs[name] for name in rivals(nodes, predictor.stages)}
        output = outputs[predictor.last]
        if predictor.targets[predictor.last].classes is None:
            return cls(output, stages=stages)
        return cls(output, predictor.decide(X), True, predictor.margins(X), stages)

    def decided(self) -> Array:
        """Return the output of a regressor, or a 1 in the column of each predicted class."""
        if self.decisions is None:
            return self.output
        return np.eye(self.output.shape[1])[self.decisions]

    def widened(self, classes: Index, width: int) -> "Tested":
        """Return a column for each of the data set's `width` classes, of which it has `classes`."""

        def widen(matrix: Array, unseen: float = 0.0) -> Array:
            wide = np.full((len(matrix), width), unseen)
            wide[:, classes] = matrix
            return wide

        return Tested(
            output=widen(self.output),
            decisions=classes[self.decisions],
            has_probabilities=self.has_probabilities,
            margins=None if self.margins is None else widen(self.margins, UNSEEN_MARGIN),
            stages={name: widen(output) for name, output in self.stages.items()},
        )


def rivals(nodes: Sequence[Node], stages: Mapping[str, Stage]) -> list[str]:
    """Name the stages that predict what the output stage does, if there are several."""
    aims = aims_of(nodes)
    predicting = [name for name, stage in stages.items() if stage.kind != "transformer"]
    names = [name for name in predicting if aims[name] == aims[nodes[-1].name]]
    return names if len(names) > 1 else []


def declared_task(model: Any) -> Task | None:
    """Return the task that a model is for, or None if it follows the target."""
    if isinstance(model, CascadeBuilder) and model.get_params(deep=False).get("task", "") is None:
        return None
    return traits.task_of(model)


@unannounced()
def fit_and_test(
    shares_cores: bool,
    model: Any,
    settings: dict[str, Any],
    X: Bulk,
    y: Bulk,
    data: Dataset,
    split: Split,
) -> Tested:
    """Fit a copy of one of our own estimators on the caller's rows, and predict the test rows.

    `settings` are changed in the copy, and `data` gives the weights, the groups and the classes.
    """
    train, test = split
    roles = roles_of(model)
    settings = dict(settings)
    if declared_task(model) is None:
        settings["task"] = data.target.task
    if shares_cores and model.get_params(deep=False).get("n_jobs"):
        settings["n_jobs"] = 1
    model = clone(model).set_params(**settings)

    extras = {}
    if data.weights is not None:
        extras["sample_weight"] = data.weights[train]
    if data.groups is not None and roles.group_column is None:
        extras |= dict.fromkeys(traits.fit_keywords(model, "groups").names, data.groups[train])
    table = X.value.tocsr() if sparse.issparse(X.value) else X.value
    rows = _safe_indexing(table, test)
    if isinstance(rows, pd.DataFrame):
        rows = rows.drop(columns=[c for c in rows.columns if str(c) in roles.measured_columns])
    with data.X.featurized.shared():
        model.fit(_safe_indexing(table, train), _safe_indexing(y.value, train), **extras)
        if vars(model).get("interrupted_"):  # What Ctrl-C cut short is no result to keep.
            raise KeyboardInterrupt
        tested = _predicted(model, rows)._replace(stages=_stage_outputs(model, rows))
    if data.target.classes is None:
        return tested
    return tested.widened(_positions(model.classes_, data.target.classes), data.y.shape[1])


def _predicted(model: Any, rows: Any) -> Tested:
    predicted = np.asarray(model.predict(rows))
    if traits.task_of(model) != "classification":
        return Tested(predicted.reshape(len(predicted), -1))
    decisions = _positions(predicted, model.classes_)
    # Having these methods is scikit-learn's way to declare what a classifier gives.
    margins = None
    if hasattr(model, "decision_function"):
        margins = as_margins(model.decision_function(rows))
    if hasattr(model, "predict_proba"):
        return Tested(model.predict_proba(rows), decisions, True, margins)
    return Tested(np.eye(len(model.classes_))[decisions], decisions, False, margins)


def _stage_outputs(model: Any, rows: Any) -> dict[str, Array]:
    """Ask the cascade that a builder chose, unless the builder predicts in a way of its own."""
    if type(model).predict is not CascadeBuilder.predict:
        return {}
    cascade = model.best_cascade_
    outputs = cascade.predictor_.outputs(cascade.table(rows))
    return {name: outputs[name] for name in rivals(cascade.stages, cascade.predictor_.stages)}


def _positions(labels: Array, classes: Array) -> Index:
    position = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([position[label] for label in labels.tolist()])

"""A model's output for one outer fold, and how to get it through the model's own `fit`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from cascadekit.adapters import traits
from cascadekit.adapters.roles import roles_of
from cascadekit.arrays import Array, Index
from cascadekit.builder import CascadeBuilder
from cascadekit.engine.workers import Bulk
from cascadekit.folds.splits import Split
from cascadekit.stages.parameters import clone
from cascadekit.stages.stage import UNSEEN_MARGIN
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import unannounced
from cascadekit.table.targets import Task


class Tested(NamedTuple):
    """A model's output for one fold's test rows.

    Attributes:
        output: A column per target or class.
        decisions: The column of each row's predicted class. None for a regressor.
        has_probabilities: Whether a classifier's output holds probabilities.
        margins: A classifier's decision values, if it has any.
    """

    output: Array
    decisions: Index | None = None
    has_probabilities: bool = True
    margins: Array | None = None

    def widened(self, classes: Index, width: int) -> "Tested":
        """Return a column for each of the data set's `width` classes, of which it has `classes`."""
        output = np.zeros((len(self.output), width))
        output[:, classes] = self.output
        margins = None
        if self.margins is not None:
            margins = np.full(output.shape, UNSEEN_MARGIN)
            margins[:, classes] = self.margins
        return Tested(output, classes[self.decisions], self.has_probabilities, margins)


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

    Args:
        shares_cores: Whether other fits run beside this one.
        model: A learner, a cascade or a builder.
        settings: The parameters to change in the copy.
        X: The caller's table, with the columns that the model may see in training.
        y: The caller's target.
        data: The checked data set, for its weights, groups and classes.
        split: The training rows and the test rows.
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
        extras |= dict.fromkeys(traits.fit_keywords(model, "groups")[0], data.groups[train])
    table = X.value.tocsr() if sparse.issparse(X.value) else X.value
    rows = _safe_indexing(table, test)
    if isinstance(rows, pd.DataFrame):
        rows = rows.drop(columns=[c for c in rows.columns if str(c) in roles.measured_columns])
    with data.X.featurized.shared():
        model.fit(_safe_indexing(table, train), _safe_indexing(y.value, train), **extras)
        return _tested(model, rows, len(test), data)


def _tested(model: Any, rows: Any, count: int, data: Dataset) -> Tested:
    predicted = np.asarray(model.predict(rows))
    if data.target.classes is None:
        return Tested(predicted.reshape(count, -1))
    decisions = _positions(predicted, model.classes_)
    has_probabilities = hasattr(model, "predict_proba")  # scikit-learn's way to declare that.
    if has_probabilities:
        output = model.predict_proba(rows)
    else:
        output = np.eye(len(model.classes_))[decisions]
    classes = _positions(model.classes_, data.target.classes)
    return Tested(output, decisions, has_probabilities).widened(classes, data.y.shape[1])


def _positions(labels: Array, classes: Array) -> Index:
    position = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([position[label] for label in labels.tolist()])

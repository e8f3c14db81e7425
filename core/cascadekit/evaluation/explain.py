"""What drives a fitted cascade's predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index
from cascadekit.builder import fitted_cascade
from cascadekit.encoding.calendar import DAY
from cascadekit.engine.predictor import Predictor
from cascadekit.errors import DataError, ParameterError, hint
from cascadekit.metrics.metric import Metric, find_metric
from cascadekit.stages.learner import seed_of
from cascadekit.table.queries import query_table
from cascadekit.table.table import UNSEEN, Table


def potency(
    model: Any,
    *,
    metric: Any = None,
    repeats: int = 5,
    max_rows: int = 2000,
    random_state: Any = None,
) -> pd.DataFrame:
    """Measure how much the held-out score worsens when each column is shuffled.

    This is permutation importance. Correlated columns share their potency.

    Args:
        model: A fitted cascade, search or recipe.
        metric: A name, a scikit-learn scorer or a function. By default that of the task.
        repeats: How often each column is shuffled in each fold.
        max_rows: The most rows to score, in all folds together.
        random_state: Seeds the shuffles.

    Returns:
        A row per column, most potent first: the mean `potency`, and its standard deviation over
        folds and repeats as `spread`. Both are 0 for a column that is not used.

    Raises:
        ParameterError: If `repeats` is less than 1.
    """
    if repeats < 1:
        raise ParameterError(f"repeats must be at least 1: got {repeats!r}.")
    folded = fitted_cascade(model).fitted_folds()
    data = folded.data
    score = find_metric(metric, data.target)
    random = np.random.default_rng(seed_of(random_state))
    names = data.X.columns.names
    worsening = np.zeros((len(names), len(folded.tests), repeats))
    for k, (predictor, test) in enumerate(zip(folded.models, folded.tests, strict=True)):
        test = _at_most(test, max(max_rows // len(folded.tests), 2), random)
        y = data.y[test]
        weights = None if data.weights is None else data.weights[test]
        base = score.loss(score(y, _scored(predictor, data.X.take(test), score), weights))
        tiled = data.X.take(np.tile(test, repeats))
        # Cells come from all rows: within a fold of few groups, a column may be constant.
        drawn = [random.choice(len(data), len(test), replace=False) for _ in range(repeats)]
        donors = data.X.take(np.concatenate(drawn))
        for j in map(data.X.columns.position, data.X.columns.used):
            shuffled = tiled.with_column(donors.select([j]))
            outputs = np.split(_scored(predictor, shuffled, score), repeats)
            worsening[j, k] = [score.loss(score(y, output, weights)) - base for output in outputs]
    columns = {"potency": worsening.mean(axis=(1, 2)), "spread": worsening.std(axis=(1, 2))}
    table = pd.DataFrame(columns, index=pd.Index(names, name="column"))
    return table.sort_values("potency", ascending=False, kind="stable")


def _scored(predictor: Predictor, X: Table, metric: Metric) -> Array:
    """Return what a metric reads: the model's output, or a 1 for the class that it predicts."""
    classes = predictor.targets[predictor.last].classes
    if classes is None or metric.needs_probabilities:
        return predictor.output(X)
    return np.eye(len(classes))[predictor.decide(X)]


def partial_dependence(
    model: Any,
    column: str | int,
    *,
    values: Sequence[Any] | None = None,
    points: int = 20,
    max_rows: int = 500,
    random_state: Any = None,
) -> pd.DataFrame:
    """Average the prediction over training rows, as one column is set to each value in turn.

    Args:
        model: A fitted cascade, search or recipe.
        column: The column's name or position.
        values: The numbers, dates, labels or texts to try. By default, steps from the 5th to the
            95th percentile of a number or a date, the levels of a category, and the most frequent
            cells of a text or of a category with many levels.
        points: The most values to choose by default, unless they are a few levels.
        max_rows: The most rows to average over.
        random_state: Seeds the choice of those rows.

    Returns:
        A column per target or class, indexed by the values as the table spells them. It has no
        rows for a column that the model does not read.

    Raises:
        DataError: If the table has no such column, or a value does not fit it.
    """
    cascade = fitted_cascade(model)
    X = cascade.folded_.data.X
    one = X.select([column])
    [name] = one.columns.names
    if name not in X.columns.readable:
        return pd.DataFrame([], pd.Index([], name=name), list(cascade.target_.names), dtype=float)
    index = pd.Index(_default_values(one, points) if values is None else values, name=name)
    settings = query_table(index.to_frame(index=False), one.columns, "Cascade")
    if name in X.columns.levels and (unseen := settings.values[:, 0] == UNSEEN).any():
        label = index[unseen.argmax()]
        known = hint(label, list(map(str, X.columns.levels[name])))
        raise DataError(f"Column {name!r} has no level {label!r}. {known}")

    random = np.random.default_rng(seed_of(random_state))
    rows = X.take(_at_most(np.arange(len(X)), max_rows, random))
    means = []
    for position in range(len(index)):
        changed = rows.with_column(settings.take(np.full(len(rows), position)))
        means.append(cascade.predictor_.output(changed).mean(axis=0))
    return pd.DataFrame(means, index, list(cascade.target_.names))


def _default_values(one: Table, points: int) -> Any:
    """Choose the values to try for a table of one column."""
    columns = one.columns
    cells = one.dense()[:, 0]
    [name] = columns.names
    cells = cells[~np.isnan(cells)]
    if name in columns.text:
        return [one.texts[name].text_of(key) for key in _most_frequent(cells, points)]
    if columns.has_many_levels(name):
        return columns.decode(name, np.sort(_most_frequent(cells[cells != UNSEEN], points)))
    if name in columns.levels:
        return list(columns.levels[name])
    grid = np.unique(cells)
    if len(grid) > points and name in columns.dates:
        grid = _date_grid(cells, points)
    elif len(grid) > points:
        low, high = np.percentile(cells, [5, 95])
        grid = np.unique(np.linspace(low, high, points))
    return columns.decode(name, grid)


def _date_grid(seconds: Array, points: int) -> Array:
    """Step by whole weeks or days if they fit, so that a short cycle does not pass for noise."""
    low, high = np.percentile(seconds, [5, 95], method="nearest")
    step = (high - low) / max(points - 1, 1)
    unit = 1.0
    if step >= 7 * DAY:
        unit = 7 * DAY
    elif step >= DAY or not (seconds % DAY).any():
        unit = DAY
    return np.unique(low + np.floor(np.linspace(0, high - low, points) / unit) * unit)


def _most_frequent(cells: Array, count: int) -> Array:
    distinct, counts = np.unique(cells, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:count]]


def _at_most(rows: Index, count: int, random: np.random.Generator) -> Index:
    return rows if len(rows) <= count else np.sort(random.choice(rows, count, replace=False))

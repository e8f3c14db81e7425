"""What a metric is, and how a name, a scorer or a function becomes one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError, hint
from cascadekit.metrics import built_in, functions, scorers
from cascadekit.metrics.forms import Adapted, name_of
from cascadekit.metrics.scorers import Objective, Scorer
from cascadekit.table.targets import Target, Task
from cascadekit_registry import active_registry

DEFAULT_METRICS: dict[Task, tuple[str, ...]] = {
    "regression": ("rmse", "mae", "r2", "pme"),
    "classification": ("log_loss", "accuracy", "brier"),
}


@frozen
class Metric:
    """A score of predictions, with what is known about it.

    Attributes:
        function: `function(y, predicted, sample_weight=...)` gets two matrices with a column per
            target, or per class. It returns NaN where the score is undefined.
        greater_is_better: The direction. None if it is unknown: the metric then ranks nothing.
        task: The task that it is for, or None for either.
        needs_probabilities: If false, a classifier's matrix may hold just a 1 for its class.
        takes_scores: Whether only the order of the probabilities counts, so that a classifier's
            decision function can stand in for them.
        objective: The training loss that is best for this metric, for a search to fit:
            `"squared_error"`, `"absolute_error"`, `"quantile"`, `"poisson"`, `"gamma"`,
            `"tweedie"` or None.
        quantile: The level, if `objective` is `"quantile"`.
        power: The Tweedie power, if `objective` is `"tweedie"`.
    """

    function: Callable[..., Any]
    greater_is_better: bool | None = False
    task: Task | None = None
    needs_probabilities: bool = True
    takes_scores: bool = False
    objective: Objective | None = None
    quantile: float | None = None
    power: float | None = None

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        """Score predictions, ignoring the cells of `y` that are NaN.

        Args:
            y: The true values: a column per target, or a 0/1 column per class.
            predicted: A matrix of the same shape.
            weights: A weight per row.

        Returns:
            The score. Where the targets' gaps differ, the mean of each target's own score.
        """
        gaps = np.isnan(y)
        if not gaps.any():
            return self._score(y, predicted, weights)
        # A row of classes is known or unknown as a whole, and its columns must stay together.
        if (gaps == gaps[:, :1]).all():
            return self._score_known(y, predicted, weights)
        metric = self
        shares = np.ones(y.shape[1])
        if isinstance(self.function, Adapted) and (by_target := self.function.by_target()):
            function, shares = by_target
            metric = evolve(self, function=function)
        known = np.flatnonzero(~gaps.all(axis=0))
        scores = [metric._score_known(y[:, [j]], predicted[:, [j]], weights) for j in known]
        return float(np.dot(scores, shares[known]) / shares[known].sum())

    def _score_known(self, y: Array, predicted: Array, weights: Array | None) -> float:
        known = ~np.isnan(y[:, 0])
        if not known.any():
            return np.nan
        return self._score(y[known], predicted[known], None if weights is None else weights[known])

    def _score(self, y: Array, predicted: Array, weights: Array | None) -> float:
        if weights is None or not weights.any():
            return float(self.function(y, predicted))
        return float(self.function(y, predicted, sample_weight=weights))

    def loss(self, score: float) -> float:
        """Turn a score into a number that is lower when better, and infinite when undefined."""
        if self.greater_is_better is None:
            raise _no_direction(self)
        if np.isnan(score):
            return np.inf
        return -score if self.greater_is_better else score


BUILT_IN = {
    "rmse": Metric(built_in.rmse, task="regression", objective="squared_error"),
    "mae": Metric(built_in.mae, task="regression", objective="absolute_error"),
    "r2": Metric(built_in.r2, greater_is_better=True, task="regression", objective="squared_error"),
    "pme": Metric(built_in.pme, task="regression"),
    "log_loss": Metric(built_in.log_loss, task="classification"),
    "accuracy": Metric(
        built_in.accuracy, greater_is_better=True, task="classification", needs_probabilities=False
    ),
    "brier": Metric(built_in.brier, task="classification"),
}


def find_metric(metric: Any, target: Target | Task | None, *, ranks: bool = True) -> Metric:
    """Turn any way of giving a metric into a `Metric`.

    Args:
        metric: A built-in, registered or scikit-learn name, `"pinball:0.9"`, `"f1:LABEL"`, a
            scorer object, a function of true and predicted values, or a `Metric`. None gives the
            task's default.
        target: What is scored. Give the `Target` where there is one: with only its task, the
            classes are taken to be 0, 1 and so on.
        ranks: Whether models will be ranked by the metric, so that it needs a direction.

    Returns:
        A metric of two matrices.

    Raises:
        ParameterError: If the metric is unknown or does not apply to the target, or if its
            direction or its input is unclear.
    """
    task = target.task if isinstance(target, Target) else target
    if metric is None:
        return BUILT_IN[DEFAULT_METRICS[task or "regression"][0]]
    given = _look_up(metric)
    own_task = _task_of(given)
    if task and own_task not in (None, task):
        raise ParameterError(
            f"The metric {metric_name(metric)!r} is for {own_task}, not for {task}."
        )
    if isinstance(given, Metric):
        found = given
    elif callable(given):
        found = _from_function(given, target)
        if isinstance(metric, str) and found.greater_is_better is None:
            found = evolve(found, greater_is_better=False)  # A plugin registers it as a loss.
    else:
        found = _from_scorer(given, target)
    if ranks and found.greater_is_better is None:
        raise _no_direction(found)
    return found


def for_margins(metric: Metric, has_probabilities: bool) -> Metric | None:
    """Return a metric for a model's decision values, or None if it is not to get those."""
    if not isinstance(metric.function, Adapted):
        return None
    function = metric.function.for_margins(has_probabilities)
    return None if function is None else evolve(metric, function=function)


def task_of_metric(metric: Any) -> Task | None:
    """Return the task that a metric is for, or None if it may be for either."""
    return None if metric is None else _task_of(_look_up(metric))


def metric_name(metric: Any) -> str:
    """Name a metric as it was given, for a column of scores."""
    if isinstance(metric, str):
        return metric
    function = metric.function if isinstance(metric, Metric) else metric
    if isinstance(function, Adapted):
        function = function.function
    scorer = scorers.as_scorer(function)
    if scorer is None:
        return name_of(function)
    name = name_of(scorer.function)
    if scorer.sign < 0:
        name = f"neg_{name}"
    if scorer.keywords:
        settings = ", ".join(f"{key}={value}" for key, value in scorer.keywords.items())
        name += f"({settings})"
    return name


def _look_up(metric: Any) -> Metric | Scorer | Callable[..., Any]:
    given = _by_name(metric) if isinstance(metric, str) else metric
    if isinstance(given, Metric | Scorer):
        return given
    if not callable(given):
        raise ParameterError(f"A metric is a name, a scorer or a function: got {metric!r}.")
    return scorers.as_scorer(given) or given


def _task_of(given: Metric | Scorer | Callable[..., Any]) -> Task | None:
    return given.task if isinstance(given, Metric | Scorer) else None


def _by_name(name: str) -> Any:
    if name in BUILT_IN:
        return BUILT_IN[name]
    registry = active_registry()
    registered = [entry.name for entry in registry.entries("metric")]
    if name in registered:
        return registry.load("metric", name)
    base, colon, argument = name.partition(":")
    if base == "pinball":
        return _pinball(argument)
    names = scorers.scorer_names()
    if base not in names:
        known = dict.fromkeys([*BUILT_IN, *registered, "pinball:0.9", *names])
        faults = "".join(
            f" Plugin {fault.distribution} has a fault: {fault.message}."
            for fault in registry.problems
        )
        raise ParameterError(f"Unknown metric {name!r}. {hint(name, known)}{faults}")
    scorer = scorers.scorer_by_name(base)
    return scorer.with_positive(argument) if colon else scorer


def _pinball(level: str) -> Metric:
    try:
        quantile = float(level)
    except ValueError:
        quantile = np.nan
    if not 0 < quantile < 1:
        raise ParameterError(
            f'The pinball loss needs a level between 0 and 1, as in "pinball:0.9": got {level!r}.'
        )
    function = partial(built_in.pinball, quantile=quantile)
    return Metric(function, task="regression", objective="quantile", quantile=quantile)


def _from_scorer(scorer: Scorer, target: Target | Task | None) -> Metric:
    return Metric(
        scorer.adapt(target),
        scorer.greater_is_better,
        scorer.task,
        needs_probabilities=scorer.form != "labels",
        takes_scores=scorer.form in ("scores", "margins", "log_odds"),
        objective=scorer.objective,
        quantile=scorer.quantile,
        power=scorer.keywords["power"] if scorer.objective == "tweedie" else None,
    )


def _from_function(function: Callable[..., Any], target: Target | Task | None) -> Metric:
    if isinstance(target, Target):
        classes = target.classes
        columns = len(target.names)
    elif target == "classification":
        classes = np.arange(2)
        columns = 2
    else:
        classes = None
        columns = 1
    if classes is None:
        adapted = functions.adapt_regression(function, columns)
    else:
        adapted = functions.adapt_classification(function, classes)
    return Metric(
        adapted,
        functions.rises_when_better(adapted, columns, classify=classes is not None),
        needs_probabilities=adapted.form != "labels",
        takes_scores=adapted.form == "scores",
    )


def _no_direction(metric: Metric) -> ParameterError:
    return ParameterError(
        f"It is not clear whether a greater {metric_name(metric)} is better. Say so with "
        "scikit-learn's make_scorer(function, greater_is_better=...)."
    )

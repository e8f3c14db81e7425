"""Reads scikit-learn's scorer names, scorer objects and metric functions."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from sklearn import metrics

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError, hint
from cascadekit.metrics.forms import (
    Adapted,
    Form,
    name_of,
    parameters_of,
    sample_predictions,
)
from cascadekit.table.targets import Target, Task

Objective = Literal["squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"]

_SCORER = type(metrics.make_scorer(metrics.r2_score))
_POSITIVE_WORDS = {"1", "true", "y", "yes", "pos", "positive"}
_BY_TWEEDIE_POWER: dict[float, Objective] = {0: "squared_error", 1: "poisson", 2: "gamma"}

# scikit-learn's regression metrics, each with the training loss that is best for it.
_REGRESSION: dict[Callable[..., Any], Objective | None] = {
    metrics.d2_absolute_error_score: "absolute_error",
    metrics.d2_pinball_score: "quantile",
    metrics.d2_tweedie_score: "tweedie",
    metrics.explained_variance_score: None,
    metrics.max_error: None,
    metrics.mean_absolute_error: "absolute_error",
    metrics.mean_absolute_percentage_error: None,
    metrics.mean_gamma_deviance: "gamma",
    metrics.mean_pinball_loss: "quantile",
    metrics.mean_poisson_deviance: "poisson",
    metrics.mean_squared_error: "squared_error",
    metrics.mean_squared_log_error: None,
    metrics.mean_tweedie_deviance: "tweedie",
    metrics.median_absolute_error: "absolute_error",
    metrics.r2_score: "squared_error",
    metrics.root_mean_squared_error: "squared_error",
    metrics.root_mean_squared_log_error: None,
}

# The metric functions that no scorer name stands for: their form, and whether greater is better.
_UNNAMED: dict[Callable[..., Any], tuple[Form, bool]] = {
    metrics.cohen_kappa_score: ("labels", True),
    metrics.d2_log_loss_score: ("probabilities", True),
    metrics.d2_pinball_score: ("labels", True),
    metrics.d2_tweedie_score: ("labels", True),
    metrics.fbeta_score: ("labels", True),
    metrics.hamming_loss: ("labels", False),
    metrics.hinge_loss: ("log_odds", False),
    metrics.mean_pinball_loss: ("labels", False),
    metrics.mean_tweedie_deviance: ("labels", False),
    metrics.zero_one_loss: ("labels", False),
}


@frozen(eq=False)
class Scorer:
    """What scikit-learn knows of a metric.

    Attributes:
        function: The metric function.
        keywords: More arguments for it.
        form: What it takes of a classifier. `"labels"` stands for any output of `predict`.
        sign: -1 if the scorer negates the function's value.
        greater_is_better: The direction, after that sign.
    """

    function: Callable[..., Any]
    keywords: dict[str, Any]
    form: Form
    sign: int = 1
    greater_is_better: bool = True

    @property
    def task(self) -> Task | None:
        """The task that the metric is for, or None if it may be for either."""
        if self.function in _REGRESSION:
            return "regression"
        return "classification" if self.form != "labels" or self._is_scikit_learns else None

    @property
    def objective(self) -> Objective | None:
        """The training loss that is best for the metric."""
        objective = _REGRESSION.get(self.function)
        if objective == "tweedie":
            return _BY_TWEEDIE_POWER.get(self.keywords.get("power", 0), "tweedie")
        return objective

    @property
    def quantile(self) -> float | None:
        """The level of a quantile loss."""
        return self.keywords.get("alpha", 0.5) if self.objective == "quantile" else None

    @property
    def _is_scikit_learns(self) -> bool:
        return self.function in _UNNAMED or self.function in _NAMED

    def with_positive(self, label: str) -> "Scorer":
        """Return the scorer for the class that is written as `label`."""
        if "pos_label" not in parameters_of(self.function) or not self._scores_one_class():
            raise ParameterError(
                f"The metric {name_of(self.function)} has no positive class here, so it takes "
                f"no {':' + label!r}."
            )
        return evolve(self, keywords=self.keywords | {"pos_label": label})

    def adapt(self, target: Target | Task | None) -> Adapted:
        """Return the metric as a function of our matrices, if it applies to this target."""
        task = target.task if isinstance(target, Target) else target
        adapted = Adapted(self.function, self.form, keywords=self.keywords, sign=self.sign)
        if (task or self.task) != "classification":
            adapted = evolve(adapted, form="quantities")
            if isinstance(target, Target):
                self._try(adapted, len(target.names), classify=False)
        elif isinstance(target, Target) and target.classes is not None:
            adapted = self._for_classes(adapted, target.classes)
            self._try(adapted, len(target.classes), classify=True)
        # It applies, so an error on real rows means a value outside its domain: a deviance of a
        # negative prediction, say. A caller's own function keeps its errors.
        return evolve(adapted, undefined=(ValueError,)) if self._is_scikit_learns else adapted

    def _for_classes(self, adapted: Adapted, classes: Array) -> Adapted:
        keywords = dict(self.keywords)
        parameters = parameters_of(self.function)
        positive = self._positive(classes) if len(classes) == 2 else 1
        labels = classes
        if self._is_scikit_learns and not _are_usual_labels(classes):
            labels = np.arange(len(classes))
        if len(classes) == 2 and "pos_label" in parameters and self._scores_one_class():
            keywords["pos_label"] = labels.tolist()[positive]
        if self._is_scikit_learns and self.form != "labels" and "labels" in parameters:
            keywords.setdefault("labels", labels)  # A fold may lack a class.
        return evolve(adapted, classes=labels, positive=positive, keywords=keywords)

    def _scores_one_class(self) -> bool:
        return self.form != "labels" or self.keywords.get("average", "binary") == "binary"

    def _positive(self, classes: Array) -> int:
        """Return the position of the positive one of two classes."""
        labels = classes.tolist()
        parameter = parameters_of(self.function).get("pos_label")
        if parameter is None or not self._scores_one_class():
            return 1
        wanted = self.keywords.get("pos_label", parameter.default)
        if wanted is None:
            return 1
        for position, label in enumerate(labels):
            if wanted in (label, str(label)):
                return position
        if "pos_label" in self.keywords:
            raise ParameterError(f"The target has no class {wanted!r}. {hint(wanted, labels)}")
        says_so = [str(label).lower() in _POSITIVE_WORDS for label in labels]
        if sum(says_so) == 1:
            return says_so.index(True)
        raise ParameterError(
            f"The metric {name_of(self.function)} depends on which of {labels[0]!r} and "
            f"{labels[1]!r} is the positive class. Name it after a colon, as in "
            f'"f1:{labels[1]}", or with make_scorer(..., pos_label=...).'
        )

    def _try(self, adapted: Adapted, columns: int, classify: bool) -> None:
        if not self._is_scikit_learns or (classify and columns < 2):
            return
        y, best, _ = sample_predictions(columns, classify)
        if classify:
            best[0] = best[1]  # Some ratios are undefined without a mistake of each kind.
            best[-1] = best[-2]
        try:
            adapted(y, best)
        except (TypeError, ValueError) as error:
            target = f"{columns} classes" if classify else "quantities"
            raise ParameterError(
                f"The metric {name_of(self.function)} cannot score {target}: {error}"
            ) from None


def scorer_names() -> list[str]:
    """List scikit-learn's scorer names, and those of its losses without `neg_`."""
    names = metrics.get_scorer_names()
    return sorted({*names, *(name.removeprefix("neg_") for name in names)})


def scorer_by_name(name: str) -> Scorer:
    """Return the scorer of one of `scorer_names`."""
    if name in metrics.get_scorer_names():
        return _read(metrics.get_scorer(name))
    return evolve(_read(metrics.get_scorer(f"neg_{name}")), sign=1, greater_is_better=False)


def as_scorer(metric: Any) -> Scorer | None:
    """Read a scorer object, or one of scikit-learn's functions or a `partial` of one."""
    if isinstance(metric, _SCORER):
        return _read(metric)
    function, keywords = _unwrapped(metric)
    for known, (form, greater_is_better) in (_NAMED | _UNNAMED).items():
        if function is known:
            return Scorer(function, keywords, form, greater_is_better=greater_is_better)
    return None


def _read(scorer: Any) -> Scorer:
    # A scorer has no public view of its parts, and it can only be called with a fitted model.
    function, keywords = _unwrapped(scorer._score_func)
    methods = scorer._response_method
    methods = [methods] if isinstance(methods, str) else list(methods)
    return Scorer(function, keywords | scorer._kwargs, _form_of(methods), scorer._sign)


def _form_of(response_methods: list[str]) -> Form:
    if response_methods[0] == "predict":
        return "labels"
    if "decision_function" not in response_methods:
        return "probabilities"
    if "predict_proba" not in response_methods:
        return "log_odds"
    return "margins" if response_methods[0] == "decision_function" else "scores"


def _unwrapped(function: Any) -> tuple[Any, dict[str, Any]]:
    if isinstance(function, partial) and not function.args:
        return function.func, dict(function.keywords)
    return function, {}


def _are_usual_labels(classes: Array) -> bool:
    """Tell whether scikit-learn takes these for classes, which it does not 1.5 or an interval."""
    if classes.dtype.kind == "f":
        return bool((classes % 1 == 0).all())
    return classes.dtype.kind in "biu" or pd.api.types.infer_dtype(classes) == "string"


def _named_functions() -> dict[Callable[..., Any], tuple[Form, bool]]:
    """Describe each function by its first scorer name, which is its plainest."""
    functions: dict[Callable[..., Any], tuple[Form, bool]] = {}
    for name in metrics.get_scorer_names():
        scorer = _read(metrics.get_scorer(name))
        functions.setdefault(scorer.function, (scorer.form, scorer.sign > 0))
    return functions


_NAMED = _named_functions()

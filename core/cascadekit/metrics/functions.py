"""Finds out what a caller's plain function expects, and whether it is a score or a loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError
from cascadekit.metrics.forms import (
    Adapted,
    Form,
    name_of,
    parameters_of,
    sample_predictions,
)

# What the name of the second parameter declares: scikit-learn's names, and that of `Metric`.
# `y_pred` declares nothing: scikit-learn's accuracy_score and log_loss have both used it.
_FORM_BY_NAME: dict[str, Form] = {
    "y_score": "scores",
    "y_prob": "probabilities",
    "y_proba": "probabilities",
    "proba": "probabilities",
    "probabilities": "probabilities",
    "predicted": "matrices",
}


def adapt_regression(function: Callable[..., Any], targets: int) -> Adapted:
    """Return a function of quantities. It gets vectors for one target, unless it needs matrices."""
    _check_signature(function)
    vectors = Adapted(function, "quantities")
    if _responds(vectors, targets, classify=False):
        return vectors
    matrices = Adapted(function, "matrices")
    return matrices if _responds(matrices, targets, classify=False) else vectors


def adapt_classification(function: Callable[..., Any], classes: Array) -> Adapted:
    """Return a function of classes, with the form that it declares or the only one it works on.

    Raises:
        ParameterError: If it might want either labels or probabilities.
    """
    _check_signature(function)

    def works(form: Form) -> bool:
        return _responds(Adapted(function, form, classes), len(classes), classify=True)

    names = list(parameters_of(function))
    declared = _FORM_BY_NAME.get(names[1]) if len(names) > 1 else None
    if declared is not None and works(declared):
        return Adapted(function, declared, classes)
    of_probabilities: tuple[Form, ...] = ("probabilities", "matrices")
    soft_form = next(filter(works, of_probabilities), None)
    takes_probabilities = soft_form is not None
    takes_labels = works("labels")
    if takes_labels == takes_probabilities:
        raise ParameterError(
            f"It is not clear whether the metric {name_of(function)} takes labels or "
            "probabilities. Say so with scikit-learn's make_scorer(function, "
            'response_method="predict" or "predict_proba", greater_is_better=...).'
        )
    return Adapted(function, soft_form or "labels", classes)


def rises_when_better(function: Adapted, columns: int, classify: bool) -> bool | None:
    """Tell a score from a loss: the best prediction must be at one end of all that are tried."""
    best, *worse = _trials(function, columns, classify)
    differs = ~np.isclose(worse, best, rtol=1e-9, atol=1e-8) & ~np.isnan(worse)
    lower = np.less(worse, best)[differs]
    if np.isnan(best) or len(set(lower)) != 1:
        return None  # The trials disagree, or show nothing.
    return bool(lower[0])


def _responds(function: Adapted, columns: int, classify: bool) -> bool:
    """Tell whether the function gives numbers, and different ones for different predictions."""
    values = _trials(function, columns, classify)
    return len(np.unique(values[~np.isnan(values)])) > 1


def _trials(function: Adapted, columns: int, classify: bool) -> Array:
    """Score the best prediction of made-up rows and then the worse ones. A failure is NaN."""
    y, best, worse = sample_predictions(columns, classify)
    values = np.full(1 + len(worse), np.nan)
    for place, predicted in enumerate([best, *worse]):
        try:
            with np.errstate(all="ignore"):
                values[place] = function(y, predicted)
        except Exception:  # Any error is an answer here: the function does not take this input.
            continue
    return values


def _check_signature(function: Callable[..., Any]) -> None:
    required = [
        name
        for name, one in parameters_of(function).items()
        if one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD
    ]
    if len(required) > 2 and required[2] != "sample_weight":
        raise ParameterError(
            f"The metric {name_of(function)} takes ({', '.join(required)}), and a metric gets only "
            "the true values and held-out predictions. Write it as function(y_true, y_pred)."
        )

"""Turns the matrices that stages exchange into the form that a score function expects."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from attrs import evolve, field, frozen

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError

Form = Literal["matrices", "quantities", "labels", "probabilities", "scores", "margins", "log_odds"]
"""The last three may be decision values. `"scores"` and `"margins"` are read only for their order,
and the former are probabilities where a model has both. `"log_odds"` are made of probabilities
where it has no decision values."""

_SAMPLE_ROWS = 24


@frozen(eq=False)
class Adapted:
    """A function with scikit-learn's conventions, to be called with our two matrices.

    Attributes:
        function: Takes the true values and the predicted ones.
        form: What it expects of the predicted ones.
        classes: The label of each column of the matrices. By default, its position.
        positive: Of two classes, the column whose probability the function gets.
        keywords: More arguments for the function.
        sign: -1 for a scorer that negates a loss.
        undefined: The errors by which the function says that the score is undefined.
    """

    function: Callable[..., Any]
    form: Form
    classes: Array | None = None
    positive: int = 1
    keywords: dict[str, Any] = field(factory=dict)
    sign: int = 1
    undefined: tuple[type[Exception], ...] = ()

    def __call__(self, y: Array, predicted: Array, sample_weight: Array | None = None) -> float:
        keywords = self.keywords
        if sample_weight is not None:
            self._check_takes_weights()
            keywords = keywords | {"sample_weight": sample_weight}
        try:
            with warnings.catch_warnings():
                # scikit-learn warns of each fold or neighbourhood that lacks a class.
                warnings.filterwarnings("ignore", category=UserWarning, module="sklearn.metrics")
                score = self.function(*self._arguments(y, predicted), **keywords)
        except self.undefined:
            return np.nan
        return self.sign * float(score)

    def for_margins(self, has_probabilities: bool) -> "Adapted | None":
        """Return the function for a matrix of decision values, unless it should not get those."""
        wants_them = self.form in ("margins", "log_odds")
        makes_do = self.form == "scores" and not has_probabilities
        # Over more than two classes, the area under the ROC curve takes only probabilities.
        if (wants_them or makes_do) and "multi_class" not in self.keywords:
            return evolve(self, form="margins")
        return None

    def by_target(self) -> "tuple[Adapted, Array] | None":
        """If the function weighs its targets, return it for one target, and their weights."""
        keywords = dict(self.keywords)
        shares = keywords.pop("multioutput", None)
        if np.ndim(shares) != 1:
            return None
        return evolve(self, keywords=keywords), np.asarray(shares, dtype=float)

    def _arguments(self, y: Array, predicted: Array) -> tuple[Array, Array]:
        if self.form == "matrices":
            return y, predicted
        if self.form == "quantities":
            return (y[:, 0], predicted[:, 0]) if y.shape[1] == 1 else (y, predicted)
        classes = np.arange(y.shape[1]) if self.classes is None else self.classes
        labels = classes[y.argmax(axis=1)]
        if self.form == "labels":
            return labels, classes[predicted.argmax(axis=1)]
        if self.form == "log_odds":
            logs = np.log(predicted.clip(np.finfo(float).tiny))
            if len(classes) == 2:
                return labels, logs[:, self.positive] - logs[:, 1 - self.positive]
            return labels, logs
        if len(classes) == 2:
            return labels, predicted[:, self.positive]
        return labels, predicted

    def _check_takes_weights(self) -> None:
        parameters = parameters_of(self.function)
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        if "sample_weight" not in parameters and not takes_any:
            raise ParameterError(
                f"The metric {name_of(self.function)} takes no sample_weight. "
                "Use one that does, or leave the weights out."
            )


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return a function's parameters by name. A compiled function may show none."""
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:
        return {}


def name_of(function: Any) -> str:
    """Return a function's name, for a message or a column of scores."""
    return getattr(function, "__name__", None) or repr(function)


def sample_predictions(columns: int, classify: bool) -> tuple[Array, Array, list[Array]]:
    """Make up true values, their best prediction and worse ones, to try a score function on."""
    random = np.random.default_rng(0)
    rows = max(_SAMPLE_ROWS, 2 * columns)
    if classify:
        y = np.eye(columns)[np.arange(rows) % columns]
        best = 0.98 * y + 0.02 / columns
        guesses = [random.dirichlet(np.ones(columns), rows) for _ in range(3)]
        always_wrong = np.roll(best, 1, axis=1)
        one_class = [np.tile(best[row], (rows, 1)) for row in (0, 1)]
        return y, best, [*guesses, always_wrong, *one_class]
    y = np.exp(random.normal(2, 2, (rows, columns)))
    worse = [y * np.exp(random.normal(0, spread, y.shape)) for spread in (0.1, 1, 3)]
    worse += [y * 3, y / 3, random.permutation(y)]
    # Not exactly y: a share such as mean(predicted > y) would then lie at one end by its ties.
    best = y * (1 + 1e-12 * random.normal(size=y.shape))
    return y, best, worse

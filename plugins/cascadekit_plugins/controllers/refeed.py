"""The controller that feeds a learner the same rows again until it is good enough."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from cascadekit import (
    Array,
    Controller,
    GraphError,
    Learner,
    Saved,
    SavedState,
    Stage,
    StageError,
    Training,
    Wiring,
    component,
    integer,
    number,
    param,
)


@component
class Refeed(Controller):
    """Feeds a learner its training rows until their RMS error is low enough, or epochs run out.

    Args:
        learner: An estimator with `partial_fit`, a pipeline that ends in one, or a stage with
            the parameters `target_rms` and `max_epochs`. By default `BackpropANN()`.
        target_rms: The error at which to stop, in the target's units. For classes it is the
            error of the probabilities.
        max_epochs: The most passes over the rows.

    Attributes:
        learner_: The fitted learner.
        loss_curve_: The RMS error on the training rows after each epoch.
        epochs_: How many epochs ran.
        converged_: Whether `target_rms` was reached.
    """

    learner: Any = None
    target_rms: float = param(0.0, number(0))
    max_epochs: int = param(1000, integer(1))

    default = "ann"

    saved_fields = Saved(stage_=Saved.instance(Stage))

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        learner = self.given()
        last = _last_step(learner)
        if not _counts_epochs(learner) and not hasattr(last, "partial_fit"):
            raise GraphError(
                f"Refeed needs a learner that improves with every pass, and {type(last).__name__} "
                "has no partial_fit. Use it without Refeed, or wrap BackpropANN or SGDRegressor."
            )

    def train(self, rows: Training) -> None:
        learner = self.given()
        limits = {"target_rms": self.target_rms, "max_epochs": self.max_epochs}
        if _counts_epochs(learner):  # Its own loop is compiled, and an epoch may take microseconds.
            stage = learner.unfitted().set_params(**limits)
        else:
            stage = PartialFits(learner, self.target_rms, self.max_epochs)
        self.adopt(stage, rows)
        self._describe_training()

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self._describe_training()

    def _describe_training(self) -> None:
        self.loss_curve_ = self.stage_.loss_curve_
        self.epochs_ = self.stage_.epochs_
        self.converged_ = bool(self.epochs_ and self.loss_curve_[-1] <= self.target_rms)


@component
class PartialFits(Learner):
    """Calls an estimator's `partial_fit` once an epoch."""

    estimator: Any
    target_rms: float
    max_epochs: int

    saved_fields = Saved(
        head_=Saved.instance(object),
        last_=Saved.instance(object),
        loss_curve_=Saved.array(None),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        model = _seeded(self.estimator, rows.seed)
        self.labels_ = rows.target.classes
        labels = y[:, 0] if y.shape[1] == 1 else y
        if self.labels_ is not None:
            labels = rows.target.decode(y)
        weights = rows.weights
        extras: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        # The steps before the last are fitted once, and not in every epoch.
        self.head_ = model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None
        if self.head_ is not None:
            weighed = {
                f"{name}__sample_weight": weights
                for name, step in self.head_.steps
                if weights is not None and has_fit_parameter(step, "sample_weight")
            }
            X = self.head_.fit_transform(X.copy(), labels, **weighed)
        self.last_ = _last_step(model)
        if self.labels_ is not None:
            extras["classes"] = self.labels_
        elif y.shape[1] > 1 and not get_tags(self.last_).target_tags.multi_output:
            self.last_ = MultiOutputRegressor(self.last_)
        curve: list[float] = []
        for _ in range(self.max_epochs):
            self.last_.partial_fit(X, labels, **extras)
            errors = ((self._answer(X) - y) ** 2).mean(axis=1)
            curve.append(np.sqrt(np.average(errors, weights=weights)))
            if not np.isfinite(curve[-1]):
                raise StageError(
                    f"{type(self.last_).__name__} diverged in epoch {len(curve)}. "
                    "Scale its inputs, or lower its learning rate."
                )
            if curve[-1] <= self.target_rms:
                break
        self.loss_curve_ = np.array(curve)
        self.epochs_ = len(curve)

    def infer(self, X: Array) -> Array:
        return self._answer(X if self.head_ is None else self.head_.transform(X.copy()))

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.labels_ = self.target_.classes
        self.epochs_ = len(self.loss_curve_)

    def exposed(self) -> Any:
        if self.head_ is None:
            return self.last_
        return Pipeline([*self.head_.steps, (self.estimator.steps[-1][0], self.last_)])

    def _answer(self, X: Array) -> Array:
        if self.labels_ is None:
            return self.last_.predict(X).reshape(X.shape[0], -1)
        if hasattr(self.last_, "predict_proba"):
            return self.last_.predict_proba(X)
        return (self.last_.predict(X)[:, None] == self.labels_).astype(float)


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a copy in which every `random_state` that was left open has the seed."""
    model = clone(estimator)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: seed % 2**31})
    return model


def _counts_epochs(learner: Any) -> bool:
    return isinstance(learner, Stage) and {"target_rms", "max_epochs"} <= vars(learner).keys()


def _last_step(learner: Any) -> Any:
    return learner[-1] if isinstance(learner, Pipeline) else learner

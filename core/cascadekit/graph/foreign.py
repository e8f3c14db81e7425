"""The stage that stands for a plain scikit-learn estimator."""

import zlib
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from cascadekit.arrays import Array
from cascadekit.contract.context import Query, Training, Wiring
from cascadekit.contract.parameters import check_params, fresh
from cascadekit.contract.stage import Stage
from cascadekit.engine.folds import FRESH_FOLDS, split_plan
from cascadekit.errors import GraphError, StageError
from cascadekit.graph import traits
from cascadekit.tables.encoder import Encoder
from cascadekit.tables.table import Table

_TEST_EVERY_ROW = ("StackingRegressor", "StackingClassifier", "TargetEncoder")


def as_stage(estimator: Any) -> Stage:
    """Return a stage as it is, and a scikit-learn estimator as a stage."""
    return estimator if isinstance(estimator, Stage) else Foreign(estimator)


class Foreign(Stage):
    """Fits an estimator through its own `fit`, with our seeds, weights, groups and splits.

    An estimator that may look at names or text gets the table as it came. Any other gets an
    array in which text is one-hot encoded, and gaps are filled unless it takes them.
    """

    takes_feeder = True

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.frozen = traits.is_a(estimator, "FrozenEstimator")
        params = {} if self.frozen else traits.deep_params(estimator)
        parts = traits.parts_of(estimator, params)
        self.task = traits.task_of(estimator)
        self.kind = "transformer" if self.task is None else "learner"
        self.cross_fitted = not self.frozen and (
            self.task is not None
            or any(
                traits.is_a(part, "TargetEncoder") or getattr(part, "cross_fitted", False)
                for part in parts
            )
        )
        self.has_probabilities = hasattr(estimator, "predict_proba")
        self.uses_names = self.frozen or traits.reads_cells(parts, params)
        self.takes_sparse = traits.takes(parts, "sparse")
        self.takes_gaps = traits.takes(parts, "allow_nan") or any(
            type(part).__module__.startswith("sklearn.impute") for part in parts
        )
        leaf = {key: key.rpartition("__")[2] for key in params}
        self.unseeded = [k for k in params if leaf[k] == "random_state" and params[k] is None]
        # scikit-learn reads n_jobs=None as one thread, and LightGBM as all of them.
        serial = (1, None) if type(parts[-1]).__module__.startswith("sklearn.") else (1,)
        self.threaded = {k: v for k, v in params.items() if leaf[k] == "n_jobs" and v not in serial}
        self.splitters = [
            key for prefix, _ in traits.steps_of(estimator) if (key := f"{prefix}cv") in params
        ]
        self.group_column = params.get("groups") if isinstance(params.get("groups"), str) else None
        self.own_groups = "groups" in params
        self.uses_splits = bool(self.splitters)

    def check(self, wiring: Wiring) -> None:
        check_params(self.estimator)
        needs_weights = wiring.weighted and self.kind == "learner" and not self.frozen
        if needs_weights and not traits.fit_keywords(self.estimator, "sample_weight")[1]:
            raise GraphError(
                f"{type(self.estimator).__name__} cannot take sample_weight. "
                "Fit without weights, or use a learner that takes them."
            )

    def unfitted(self) -> Self:
        other = copy(self)
        other.estimator = fresh(self.estimator)
        return other

    def exposed(self) -> Any:
        return self.estimator

    def train(self, rows: Training) -> None:
        self.classes_, self.width_ = rows.target.classes, rows.y.shape[1]
        self.encoder_: Encoder | None = None
        self.only_class_: int | None = None
        self.per_target_: list[Any] = []
        if self.frozen:
            return
        stays_sparse = self.takes_sparse and sparse.issparse(rows.X.values)
        if not self.uses_names and not stays_sparse:
            self.encoder_ = Encoder(rows.X, rows.weights, fill=not self.takes_gaps)
        if self.task == "classification" and np.count_nonzero(rows.y.any(axis=0)) == 1:
            self.only_class_ = int(rows.y[0].argmax())  # Most classifiers refuse a single class.
            return
        self._configure(rows)
        self._fit(rows)
        if rows.shares_cores and self.threaded:
            self.estimator.set_params(**self.threaded)

    def _configure(self, rows: Training) -> None:
        settings: dict[str, Any] = {
            key: (rows.seed + zlib.crc32(key.encode())) % 2**31 for key in self.unseeded
        }
        if rows.shares_cores:
            settings |= dict.fromkeys(self.threaded, 1)
        if rows.groups is not None and self.group_column not in (None, *rows.X.columns.names):
            settings["groups"] = None  # The column is hidden by now; its groups go to `fit`.
        if self.splitters and (rows.forward or (rows.groups is not None and not self.own_groups)):
            steps = dict(traits.steps_of(self.estimator))
            settings |= {key: _safe_splits(steps[key[:-2]], rows) for key in self.splitters}
        if settings:
            self.estimator.set_params(**settings)

    def _fit(self, rows: Training) -> None:
        extras = {
            keyword: values.copy()
            for argument, values in (("sample_weight", rows.weights), ("groups", rows.groups))
            if values is not None
            for keyword in traits.fit_keywords(self.estimator, argument)[0]
        }
        y = rows.y
        if self.classes_ is not None and self.task != "regression":
            y = rows.target.decode(y)
        elif self.width_ == 1:
            y = y[:, 0]
        elif self.task == "regression" and not _takes_several_targets(self.estimator):
            self.per_target_ = [fresh(self.estimator) for _ in range(self.width_)]
            for estimator, column in zip(self.per_target_, y.T, strict=True):
                estimator.fit(self._given(rows.X), column.copy(), **extras)
            return
        self.estimator.fit(self._given(rows.X), y.copy(), **extras)

    def _given(self, X: Table) -> Any:
        # Always a copy: estimators with copy=False write to their input.
        if self.encoder_ is not None:
            return self.encoder_(X).copy()
        if (
            self.frozen
            and not X.columns.levels
            and not hasattr(self.estimator, "feature_names_in_")
        ):
            return X.values.copy()
        if self.frozen and X.columns.named:
            names = getattr(self.estimator, "feature_names_in_", X.columns.names)
            return X.select(list(names)).native()
        return X.native()

    def output(self, query: Query) -> Array:
        if self.task == "classification":
            return self._probabilities(query)
        if self.per_target_:
            return np.column_stack([e.predict(self._given(query.X)) for e in self.per_target_])
        method = self.estimator.transform if self.task is None else self.estimator.predict
        output = method(self._given(query.X))
        if sparse.issparse(output):
            return sparse.csr_array(output, dtype=np.float64)
        return np.ascontiguousarray(output, dtype=np.float64).reshape(len(query), -1)

    def decide(self, query: Query) -> Array:
        if self.only_class_ is not None:
            return np.full(len(query), self.only_class_)
        return self._positions(self.estimator.predict(self._given(query.X)))

    def _probabilities(self, query: Query) -> Array:
        output = np.zeros((len(query), self.width_))
        if self.only_class_ is None and self.has_probabilities:
            scores = self.estimator.predict_proba(self._given(query.X))
        elif self.only_class_ is None and hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(self._given(query.X))
            if scores.ndim == 1:
                scores = np.column_stack([np.zeros(len(scores)), scores])
            scores = softmax(scores, axis=1)
        else:
            output[np.arange(len(query)), self.decide(query)] = 1.0
            return output
        output[:, self._positions(self.estimator.classes_)] = scores
        return output

    def _positions(self, labels: Array) -> Array:
        assert self.classes_ is not None
        positions = np.searchsorted(self.classes_, labels).clip(max=self.width_ - 1)
        if (unknown := self.classes_[positions] != labels).any():
            raise StageError(
                f"It predicts the class {labels[unknown][0]!r}, which y does not hold."
            )
        return positions


def _takes_several_targets(estimator: Any) -> bool:
    *_, (_, last) = traits.steps_of(estimator)
    tags = traits.tags_of(last)
    return tags is not None and tags.target_tags.multi_output


def _safe_splits(step: Any, rows: Training) -> Any:
    """Return folds that respect groups and time, in place of an estimator's own."""
    cv = step.cv
    if cv is None or isinstance(cv, Integral):
        splits = rows.splits()
        tested = sum(len(test) for _, test in splits)
        if not traits.is_a(step, *_TEST_EVERY_ROW) or tested == len(rows):
            return splits or cv
        # Its own folds stay within this fit's rows, so what it feeds is honest all the same.
        return cv if rows.groups is None else split_plan(rows.data(), FRESH_FOLDS, 0).splits() or cv
    if rows.groups is not None and "Group" in type(cv).__name__:
        return list(cv.split(rows.X.values, rows.target.decode(rows.y), rows.groups))
    return cv

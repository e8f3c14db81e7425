"""The stage that wraps a plain scikit-learn estimator."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from cascadekit.adapters import boosters, early_stopping, inner_folds, seeding, traits
from cascadekit.adapters.boosters import FitRows
from cascadekit.adapters.inputs import Inputs, Needs, given_to_frozen
from cascadekit.adapters.roles import has_own_targets, roles_of
from cascadekit.adapters.target_coding import TargetCoding
from cascadekit.arrays import Array, Index
from cascadekit.encoding.moments import weighted_moments
from cascadekit.errors import GraphError
from cascadekit.stages.context import Query, Training, Wiring
from cascadekit.stages.learner import ReadsColumns
from cascadekit.stages.parameters import check_params, clone
from cascadekit.stages.roles import HasRoles
from cascadekit.stages.stage import UNSEEN_MARGIN, Stage, as_margins
from cascadekit.stages.standardized import Standardized
from cascadekit.state import SavedState, State
from cascadekit.table.columns import Columns, read_names
from cascadekit.table.notes import unannounced
from cascadekit.table.table import Table, side_by_side
from cascadekit.table.validation import ColumnsRead

_PCA = "sklearn.decomposition.PCA"
_ICA = "sklearn.decomposition.FastICA"
_BUILDER = "cascadekit.builder.CascadeBuilder"


def as_stage(estimator: Any) -> Stage:
    """Give any estimator the interface of a stage.

    A scikit-learn estimator gets the dense form with its numbers unscaled, except that:

    - Trees get the form `trees`, rescaled only where values would defeat their fixed tolerances.
    - Penalised linear models and `MultinomialNB` get the sparse form if there is text or a category
      of over 32 levels. Its numbers are standardised, except for `MultinomialNB`.
    - A text vectoriser gets the texts of one column: `add(..., columns="remark")`.
    - One that holds a `ColumnTransformer`, a `FunctionTransformer` or an encoder of categories, or
      comes from another library, gets the table untouched, followed by its parents' outputs. All
      columns that it may read count as used.
    - The three boosters and histogram boosting get native categories. A constrained date is only
      its elapsed time, and CatBoost's `ignored_features` ignores all features of a column.

    A sparse matrix stays sparse for an estimator that takes one.

    A booster that stops early trains on one split of the plan and is validated on its test rows,
    also at the end of a pipeline or a grid search. scikit-learn's own early stopping draws rows at
    random, so with groups or a time order it gets that split too. If its `fit` takes no validation
    set, the split finds the number of iterations, and it then trains on all rows.
    """
    return estimator if isinstance(estimator, Stage) else SklearnAdapter(estimator)


class SklearnAdapter(Stage):
    """Fits an estimator through its own `fit`, with our seeds, weights, groups and splits.

    `Inputs` decides what it is given of the table, and `TargetCoding` of the target.
    """

    takes_feeder = True

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.frozen = traits.instance_of(estimator, traits.FROZEN)
        params = {} if self.frozen else traits.deep_params(estimator)
        parts = traits.parts_of(estimator, params)
        self.needs = Needs(estimator, params, parts)
        self.task = traits.task_of(estimator)
        self.kind = "transformer" if self.task is None else "learner"
        self.encodes_target = traits.instance_of(estimator, traits.TARGET_ENCODER)
        self.cross_fitted = not self.frozen and bool(self.task or _hides_targets(estimator))
        # A composite transformer with a target encoder is leak-free only in `fit_transform`, so
        # that output is what it feeds. Cross-fitting the whole transformer would not do: a PCA
        # beside the encoder would get a different basis in each fold.
        self.feeds_own_output = not self.cross_fitted and any(map(_hides_targets, parts[1:]))
        self.has_own_targets = has_own_targets(estimator)
        self.takes_target_gaps = self.has_own_targets or self.frozen
        self.has_probabilities = hasattr(estimator, "predict_proba")
        self.uses_names = self.needs.route != "matrix" or bool(self.needs.column_parameters)
        self.stops_early = not self.frozen and early_stopping.may_stop_early(self.needs.last)
        self.uses_splits = self.stops_early or any(_leaf(key) == "cv" for key in params)

    def check(self, wiring: Wiring) -> None:
        check_params(self.estimator)
        needs_weights = wiring.weighted and self.kind == "learner" and not self.frozen
        if needs_weights and not traits.fit_keywords(self.estimator, "sample_weight").reach_last:
            raise GraphError(
                f"{type(self.estimator).__name__} cannot take sample_weight. "
                "Fit without weights, or use a learner that takes them."
            )

    def unfitted(self) -> Self:
        other = copy(self)
        other.estimator = clone(self.estimator)
        return other

    def exposed(self) -> Any:
        return self.per_target_ or self.estimator

    def reading(self, columns: Columns) -> ColumnsRead:
        """Say which of these columns the estimator reads, and how."""
        if isinstance(self.estimator, ReadsColumns):
            return self.estimator.reading(columns)
        if self.needs.route in ("matrix", "frame") and not self.needs.names_columns("_features"):
            placed = columns.names if self.needs.goes_by_places else ()
            return ColumnsRead(encoded=columns.names, placed=placed)
        named = traits.columns_named(self.estimator)
        if named is None:
            return ColumnsRead(untouched=columns.names)
        return ColumnsRead(untouched=[name for name in columns.names if name in named])

    def train(self, rows: Training) -> None:
        self.classes_ = rows.target.classes
        self.width_ = rows.y.shape[1]
        self.only_class_: int | None = None
        self.per_target_: list[Any] = []
        self.own_output_: Any = None
        self.measured_: tuple[str, ...] = ()
        self.inputs_ = Inputs("untouched")
        self.coding_ = TargetCoding.unchanged(rows.y)
        if self.frozen:
            self.inputs_ = Inputs("documents" if self.needs.route == "documents" else "frozen")
        elif self.task == "classification" and len(self.coding_.present) == 1:
            self.only_class_ = int(self.coding_.present[0])  # Most classifiers refuse one class.
        elif self.stops_early and early_stopping.needs_validation(self.needs.last, rows):
            self._train_with_validation(rows)
        else:
            self._train(rows)

    def _train_with_validation(self, rows: Training) -> None:
        split = early_stopping.validation_split(self.needs.last, rows)
        if split is None:
            self._set_on_last(self.estimator, early_stopping.turned_off(self.needs.last))
            self._train(rows)
            return
        train, test = map(rows.take, split)
        if early_stopping.takes_validation(self.needs.last):
            self._train(train, validation=test)
        else:
            self._train(rows, trial=(train, test))

    def _set_on_last(self, estimator: Any, params: dict[str, Any]) -> None:
        estimator.set_params(**{self.needs.prefix + name: value for name, value in params.items()})

    def _train(
        self,
        rows: Training,
        validation: Training | None = None,
        trial: tuple[Training, Training] | None = None,
    ) -> None:
        """Fit the estimator, stopping early on `validation` if it takes such rows.

        If it takes none, the training and test rows of `trial` find its number of iterations first.
        """
        self.inputs_, X, settings = Inputs.learn(self.needs, rows, self)
        self.coding_ = TargetCoding.learn(self.needs, rows, self.task)
        if self.inputs_.route == "untouched" and rows.measured is not None:
            declared = roles_of(self.estimator).measured_columns
            self.measured_ = tuple(name for name in declared if name in rows.measured)
            for name in self.measured_:
                X[name] = rows.measured[name].array
        originals = self._configure(rows, X, settings)
        with self._routing(rows) as keywords:
            for estimator, column in self._estimators_by_target():
                own_X = X.copy() if self.per_target_ else X  # A fit may write to its input.
                own = FitRows(own_X, self._y(rows, column), rows.weights)
                extras = {}
                if validation is not None:
                    held_out = self._fit_rows(validation, column)
                    extras = early_stopping.validation_keywords(estimator, own, held_out)
                if trial is not None:
                    parts = (self._fit_rows(part, column) for part in trial)
                    self._set_on_last(estimator, early_stopping.best_length(estimator, *parts))
                self._fit(estimator, own, keywords | extras, stops_short=trial is not None)
                if originals:
                    traits.set_params(estimator, originals)
        self._absorb_scaling()

    def _estimators_by_target(self) -> list[tuple[Any, int | None]]:
        """Return each estimator to fit with its column of `y`, or None if it learns them all."""
        if self._fits_at_once():
            return [(self.estimator, None)]
        self.per_target_ = [clone(self.estimator) for _ in range(self.width_)]
        return list(zip(self.per_target_, range(self.width_), strict=True))

    def _fit(
        self, estimator: Any, own: FitRows, keywords: dict[str, Any], stops_short: bool
    ) -> None:
        if self.feeds_own_output:
            self.own_output_ = estimator.fit_transform(own.X, own.y, **keywords)
        elif stops_short:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                estimator.fit(own.X, own.y, **keywords)
        else:
            estimator.fit(own.X, own.y, **keywords)

    def _fit_rows(self, rows: Training, column: int | None) -> FitRows:
        return FitRows(self.given(rows.X), self._y(rows, column), rows.weights)

    @contextmanager
    def _routing(self, rows: Training) -> Iterator[dict[str, Any]]:
        """Make the estimator's own folds safe, and yield the keywords for weights and groups."""
        has_rules = rows.groups is not None or rows.forward
        routed = has_rules and inner_folds.make_safe(self.estimator, rows)
        if routed or (rows.weights is not None and inner_folds.hides_pipeline(self.estimator)):
            with config_context(enable_metadata_routing=True):
                inner_folds.request_weights(self.estimator)
                keywords = self._keywords(rows)
                if routed:
                    keywords.setdefault("groups", rows.groups)
                yield keywords
        else:
            yield self._keywords(rows)

    def _keywords(self, rows: Training) -> dict[str, Any]:
        keywords = {}
        for argument, values in {"sample_weight": rows.weights, "groups": rows.groups}.items():
            if values is not None:
                for keyword in traits.fit_keywords(self.estimator, argument).names:
                    keywords[keyword] = values.copy()
        return keywords

    @cached_property
    def _threaded(self) -> list[str]:
        """The parameters that ask for more than one thread."""
        params = self.needs.params
        given = boosters.find_parameters(self.estimator, params, ["n_jobs"])
        threaded = [one.key for one in given if one.value != 1]
        for key, value in params.items():
            if value is None and _leaf(key) == "n_jobs":
                owner = params.get(key.rpartition("__")[0], self.estimator)
                # scikit-learn reads None as one thread, and LightGBM as all of them.
                if traits.library_of(owner) != "sklearn":
                    threaded.append(key)
        return threaded

    def _configure(self, rows: Training, X: Any, settings: dict[str, Any]) -> dict[str, Any]:
        """Set the estimator's parameters, and return the values to put back after the fit."""
        params = self.needs.params
        seeding.prepare(self.estimator, rows)
        if self.coding_.numbered and rows.target.classes is not None:
            settings |= self.coding_.class_parameters(params, rows.target.classes)
        temporary = self._for_this_fit(rows, X)
        if settings or temporary:
            traits.set_params(self.estimator, settings | temporary)
        return {key: params[key] for key in temporary}

    def _for_this_fit(self, rows: Training, X: Any) -> dict[str, Any]:
        """Return the parameters that suit only these rows."""
        params = self.needs.params
        columns = rows.X.columns
        temporary: dict[str, Any] = {}
        if rows.shares_cores:
            temporary |= dict.fromkeys(self._threaded, 1)
        if isinstance(self.estimator, HasRoles) and "kinds" in params and columns.named:
            # Pass the kinds down: inferred from a fold alone, they could come out differently.
            temporary["kinds"] = columns.declared() | dict(params["kinds"] or {})
        # By default, TargetEncoder and f_classif would treat a numeric target as classes.
        if self.encodes_target:
            temporary["target_type"] = "continuous"
        if "score_func" in params and rows.target.classes is None:
            from sklearn.feature_selection import f_classif, f_regression

            if params["score_func"] is f_classif:
                temporary["score_func"] = f_regression
        if self._needs_full_rank() and isinstance(X, np.ndarray):
            rank = _rank(X)
            temporary["n_components"] = min(params["n_components"] or rank, rank)
        return temporary

    def _needs_full_rank(self) -> bool:
        """Tell whether directions without variance, as one-hot columns have, must be left out.

        They hold rounding noise, which whitening or the next stage's scaling would blow up.
        """
        estimator = self.estimator
        if isinstance(estimator, Standardized) and traits.instance_of(estimator, _PCA):
            return self.needs.params["n_components"] is None
        return traits.instance_of(estimator, _ICA)

    def _fits_at_once(self) -> bool:
        """Tell whether one fit serves all targets."""
        if not self._takes_numbers() or self.width_ == 1 or self._encodes_two_classes():
            return True
        *_, (_, last) = traits.steps_of(self.estimator)
        tags = traits.tags_of(last)
        return tags is not None and tags.target_tags.multi_output

    def _takes_numbers(self) -> bool:
        return self.task == "regression" or self.encodes_target

    def _encodes_two_classes(self) -> bool:
        """The share of the second class then says it all."""
        return self.encodes_target and self.classes_ is not None and self.width_ == 2

    def _y(self, rows: Training, column: int | None) -> Any:
        """Return the target in the form that the estimator takes, as a copy."""
        if self.classes_ is not None and not self._takes_numbers():
            return self.coding_.labels(rows.y, self.classes_)
        is_float32 = self.inputs_.route == "untouched" and rows.X.columns.float32
        y = self.coding_.scaled(rows.y).astype(np.float32 if is_float32 else np.float64)
        if self._reads_target_names(rows, column):
            return pd.DataFrame(y, columns=list(rows.target.names))
        if column is not None:
            return y[:, column].copy()
        if self._encodes_two_classes():
            return y[:, 1].copy()
        # skorch needs y in the shape that the user gave: a column must not become a vector.
        keeps_shape = not rows.target.flat and traits.library_of(self.needs.last) == "skorch"
        if self.width_ == 1 and not keeps_shape:
            return y[:, 0].copy()
        return y

    def _reads_target_names(self, rows: Training, column: int | None) -> bool:
        """Tell whether a stage inside the estimator picks its own target by name."""
        if self.has_own_targets and column is None and self.width_ > 1:
            return True
        if self.inputs_.route != "untouched":
            return False
        return not set(rows.target.names).isdisjoint(roles_of(self.estimator).measured_columns)

    def _absorb_scaling(self) -> None:
        """Fold the standardisation into a linear model's coefficients, giving them real units."""
        encoder = self.inputs_.encoder
        coding = self.coding_
        if not isinstance(self.estimator, Standardized) or encoder is None or self.per_target_:
            return
        y_centre = np.zeros(1) if coding.centre is None else coding.centre
        y_scale = np.ones(1) if coding.scale is None else coding.scale
        if self.estimator.absorb_scaling(encoder.centre, encoder.scale, y_centre, y_scale):
            encoder.stop_scaling()
            coding.centre = coding.scale = None

    def given(self, X: Table) -> Any:
        """Return what the fitted estimator reads for these rows."""
        if self.inputs_.route == "frozen":
            return given_to_frozen(self.estimator, X)
        given = self.inputs_(X)
        for name in self.measured_:
            given[name] = np.nan
        return given

    def output(self, query: Query) -> Array:
        # The estimator may hold a featurizer, or be a cascade that reads the cells once more.
        with query.X.featurized.shared(), unannounced():
            return self._output(query)

    def _output(self, query: Query) -> Array:
        if self.task == "classification":
            return self._probabilities(query)
        if query.own_rows and self.own_output_ is not None:
            return _matrix(self.own_output_, len(query))
        method = "transform" if self.task is None else "predict"
        estimators = self.per_target_ or [self.estimator]
        outputs = [getattr(estimator, method)(self.given(query.X)) for estimator in estimators]
        return self.coding_.restored(side_by_side([_matrix(one, len(query)) for one in outputs]))

    def decide(self, query: Query) -> Array:
        if self.only_class_ is not None:
            return np.full(len(query), self.only_class_)
        assert self.classes_ is not None
        with query.X.featurized.shared():
            predicted = self.estimator.predict(self.given(query.X))
        return self.coding_.positions(predicted, self.classes_)

    def thresholds(self) -> Array | None:
        model = self.estimator.estimator if self.frozen else self.estimator
        is_ours = traits.instance_of(model, traits.CASCADE, _BUILDER)
        if not is_ours or not self.has_probabilities or self.only_class_ is not None:
            return None
        own = model.threshold_
        if np.ndim(own) == 0:
            own = [1 - own, own]
        if np.ptp(own) == 0:
            return None
        thresholds = np.full(self.width_, 1 / self.width_)
        thresholds[self._class_columns()] = own
        return thresholds / thresholds.sum()

    def margins(self, query: Query) -> Array | None:
        if self.only_class_ is not None or not _scores_classes(self.estimator):
            return None
        scores = as_margins(self.estimator.decision_function(self.given(query.X)))
        margins = np.full((len(query), self.width_), UNSEEN_MARGIN)
        margins[:, self._class_columns()] = scores
        return margins

    def _probabilities(self, query: Query) -> Array:
        output = np.zeros((len(query), self.width_))
        if self.only_class_ is None and self.has_probabilities:
            scores = self.estimator.predict_proba(self.given(query.X))
        elif self.only_class_ is None and self._feeds_scores():
            scores = self.estimator.decision_function(self.given(query.X))
            if scores.ndim == 1:
                scores = np.column_stack([np.zeros(len(scores)), scores])
            scores = softmax(scores, axis=1)
        else:
            output[np.arange(len(query)), self.decide(query)] = 1.0
            return output
        output[:, self._class_columns()] = scores
        return output

    def _feeds_scores(self) -> bool:
        # A cascade without probabilities feeds its classes: stored children learned from those.
        holds_cascade = any(traits.instance_of(part, traits.CASCADE) for part in self.needs.parts)
        return _scores_classes(self.estimator) and not holds_cascade

    def _class_columns(self) -> Index:
        """Return the class of each column of the estimator's scores."""
        assert self.classes_ is not None
        # CatBoost orders its columns as its class names or weights were given.
        known = getattr(self.estimator, "classes_", None)
        if known is None:
            return self.coding_.present
        return self.coding_.positions(known, self.classes_)

    def write_state(self) -> State:
        return {
            "width": self.width_,
            "only_class": self.only_class_,
            "per_target": self.per_target_,
            "measured": list(self.measured_),
            "inputs": self.inputs_.write_state(),
            "coding": self.coding_.write_state(),
        }

    def read_state(self, state: SavedState) -> None:
        self.width_ = state.number("width")
        self.only_class_ = state.value("only_class")
        in_range = self.only_class_ is None or self.only_class_ in range(self.width_)
        state.require(in_range, "only_class", "is no class")
        self.per_target_ = state.instance("per_target", list)
        self.measured_ = read_names(state, "measured")
        self.inputs_ = Inputs.from_state(state.part("inputs"))
        self.coding_ = TargetCoding.from_state(state.part("coding"), self.width_)
        self.own_output_ = None


def _rank(X: Array) -> int:
    """Count the independent directions in which the rows vary, whatever the columns' units."""
    mean, scale = weighted_moments(X)
    sizes = np.linalg.svd((X - mean) / scale, compute_uv=False)
    return max(int(np.sum(sizes > 1e-6 * sizes[0])), 1)


def _leaf(key: str) -> str:
    return key.rpartition("__")[2]


def _hides_targets(part: Any) -> bool:
    """Tell whether a transformer's output for a training row must be held out."""
    is_marked = bool(getattr(part, "cross_fitted", False))
    return is_marked or traits.instance_of(part, traits.TARGET_ENCODER)


def _scores_classes(estimator: Any) -> bool:
    """Tell whether there is a decision function with a column per class, not per pair."""
    *_, (_, last) = traits.steps_of(getattr(estimator, "best_estimator_", estimator))
    by_pairs = getattr(last, "decision_function_shape", None) == "ovo" and len(last.classes_) > 2
    return hasattr(estimator, "decision_function") and not by_pairs


def _matrix(output: Any, rows: int) -> Array:
    if sparse.issparse(output):
        return sparse.csr_matrix(output, dtype=np.float64)
    return np.ascontiguousarray(output, dtype=np.float64).reshape(rows, -1)

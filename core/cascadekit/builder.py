"""The base of estimators that choose their own graph while they are fitted."""

from typing import Any, ClassVar

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from cascadekit.adapters.roles import roles_of
from cascadekit.adapters.traits import children
from cascadekit.arrays import Array
from cascadekit.cascade import Cascade, tag_for_task
from cascadekit.errors import ParameterError
from cascadekit.stages.learner import describe_inputs, not_fitted
from cascadekit.stages.roles import Roles
from cascadekit.state import Saveable
from cascadekit.table.notes import Note


class CascadeBuilder(Saveable, BaseEstimator):
    """Write a `fit` that ends with `adopt`; predictions then come from `best_cascade_`.

    A parameter `task` is `"regression"`, `"classification"`, or None to decide from `y`.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def declared_roles(self) -> Roles:
        """Return what the parameters `groups`, `measured`, `kinds` and `cv` declare, if any.

        Estimators among the parameters add their own. Override this to declare more.
        """
        params = self.get_params(deep=False)
        own = Roles(
            group_column=params.get("groups"),
            measured_columns=params.get("measured"),
            splitters=(params.get("cv"),),
            kinds=params.get("kinds"),
        )
        return own | roles_of(*children(self))

    def learns_own_targets(self) -> bool:
        """Tell whether a stage may learn something other than all of `y`: a measured column."""
        return bool(self.declared_roles().measured_columns)

    def adopt(self, cascade: Cascade) -> None:
        """Keep a fitted cascade as `best_cascade_`, the result of `fit`."""
        self.best_cascade_ = cascade
        describe_inputs(self, cascade.columns_, cascade.target_)

    @property
    def schema_(self) -> pd.DataFrame:
        """A row per column of the training table: see `Cascade.schema_`."""
        return fitted_cascade(self).schema_

    @property
    def notes_(self) -> list[Note]:
        """What `fit` left out, converted or doubts: see `Cascade.notes_`."""
        return fitted_cascade(self).notes_

    @property
    def threshold_(self) -> Any:
        """The probability at which a class is predicted, to read or set: see `Cascade`."""
        return fitted_cascade(self).threshold_

    @threshold_.setter
    def threshold_(self, value: Any) -> None:
        fitted_cascade(self).threshold_ = value

    def outside_range(self, X: Any) -> pd.Series:
        """Name the columns in which each row lies outside the training data: see `Cascade`."""
        return fitted_cascade(self).outside_range(X)

    def predict(self, X: Any) -> Array:
        """Predict the target, or the class, of each row."""
        return fitted_cascade(self).predict(X)

    def _task(self) -> str | None:
        adopted = vars(self).get("best_cascade_")
        return getattr(self, "task", "regression") if adopted is None else adopted.task

    @available_if(lambda self: self._task() == "classification")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of `classes_`."""
        return fitted_cascade(self).predict_proba(X)

    def predict_stages(self, X: Any) -> pd.DataFrame:
        """Return every stage's output: see `Cascade.predict_stages`."""
        return fitted_cascade(self).predict_stages(X)

    def held_out_stages(self) -> pd.DataFrame:
        """See `Cascade.held_out_stages`."""
        return fitted_cascade(self).held_out_stages()

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Return conformal prediction intervals: see `Cascade.predict_interval`."""
        return fitted_cascade(self).predict_interval(X, level)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return r2 or, for a classifier, accuracy."""
        return fitted_cascade(self).score(X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "best_cascade_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        return tag_for_task(super().__sklearn_tags__(), self._task())


def fitted_cascade(model: Any) -> Cascade:
    """Return a fitted cascade itself, or the one that a `CascadeBuilder` chose."""
    if not isinstance(model, Cascade | CascadeBuilder):
        raise ParameterError(
            f"This needs a cascade, not a {type(model).__name__}. "
            'Wrap it: Cascade().add("model", model).fit(X, y).'
        )
    if not model.__sklearn_is_fitted__():
        raise not_fitted(model)
    return model if isinstance(model, Cascade) else model.best_cascade_

"""A diffusion model as a stage, whose mechanistic prediction a learner can correct."""

from typing import Any

import numpy as np
from attrs import evolve

from cascadekit import (
    Array,
    DataError,
    Query,
    Regressor,
    SavedState,
    Stage,
    State,
    Table,
    Training,
    Wiring,
    as_stage,
    component,
    one_of,
    param,
)
from cascadekit_plugins.release.fitting.batch import fit_curves
from cascadekit_plugins.release.forecast.formulations import profiles_of, split_time, time_column
from cascadekit_plugins.release.models.lookup import find_model
from cascadekit_plugins.release.scale import WHOLE_DOSE, share_scale


@component
class DiffusionStage(Regressor):
    """Predicts the release at each row's time from an equation, kept within the whole dose.

    Args:
        model: A registered name, such as `"weibull+burst"`, or a `DiffusionModel`.
        time: The column of times. By default, the one that is called time.
        scale: `"percent"` or `"fraction"`.
        learner: A regressor that predicts the equation's parameters from the other columns,
            having seen them fitted to each profile. Without it, one curve serves all rows.

    Attributes:
        parameters_: The parameters of that one curve, for release as a fraction.
    """

    model: Any = "weibull"
    time: str | None = None
    scale: str | None = param(None, one_of(*WHOLE_DOSE))
    learner: Any = None

    def check(self, wiring: Wiring) -> None:
        super().check(wiring)
        find_model(self.model)

    def train(self, rows: Training) -> None:
        if rows.y.shape[1] != 1:
            raise DataError(
                f"A diffusion model predicts one release, not {rows.y.shape[1]} targets."
            )
        self.time_ = time_column(rows.X.columns.names, self.time)
        self.whole_ = WHOLE_DOSE[share_scale(rows.y, self.scale)]
        X, times = split_time(rows.X, self.time_)
        model = find_model(self.model)
        fraction = rows.y[:, 0] / self.whole_
        pooled = fit_curves(model, times, fraction, weights=rows.weights)
        if pooled.errors[0]:
            raise DataError(f"{model!r} cannot be fitted. {pooled.errors[0]}")
        self.parameters_ = dict(zip(model.parameters, pooled.parameters[0].tolist(), strict=True))
        if self.learner is not None:
            profile, first = profiles_of(X, rows.groups)
            fits = fit_curves(model, times, fraction, profile, weights=rows.weights).parameters
            fitted = ~np.isnan(fits).any(axis=1)
            if not fitted.any():
                raise DataError(f"No profile has enough times to fit {model!r} to it alone.")
            self._learn_parameters(evolve(rows, X=X).take(first[fitted]), fits[fitted])
        self.describe(rows)

    def _learn_parameters(self, rows: Training, fits: Array) -> None:
        self.logged_ = (fits > 0).all(axis=0)  # Rates span decades.
        fits = np.log(fits, out=fits.copy(), where=self.logged_)
        # A profile that barely determines a parameter gives it a wild value.
        low, high = np.quantile(fits, [0.25, 0.75], axis=0)
        fits = fits.clip(low - 3 * (high - low), high + 3 * (high - low))
        self.limits_ = fits.min(axis=0), fits.max(axis=0)
        self.learner_ = as_stage(self.learner).unfitted()
        self.learner_.train(evolve(rows, y=fits))

    def output(self, query: Query) -> Array:
        X, times = split_time(query.X, self.time_)
        values = self.parameters_.values() if self.learner is None else self._parameters(X).T
        return self.whole_ * find_model(self.model).curve(times, *values).clip(0, 1)[:, None]

    def _parameters(self, X: Table) -> Array:
        values = self.learner_.output(Query(X)).clip(*self.limits_)
        return np.exp(values, out=values, where=self.logged_)

    def write_state(self) -> State:
        state = {
            "time": self.time_,
            "whole": self.whole_,
            "parameters": np.array(list(self.parameters_.values())),
        }
        if self.learner is None:
            return state
        limits = np.array(self.limits_)
        return state | {"logged": self.logged_, "limits": limits, "learner": self.learner_}

    def read_state(self, state: SavedState) -> None:
        self.time_ = state.instance("time", str)
        self.whole_ = state.number("whole")
        names = find_model(self.model).parameters
        values = state.array("parameters", len(names))
        self.parameters_ = dict(zip(names, values.tolist(), strict=True))
        if self.learner is not None:
            self.logged_ = state.array("logged", len(names), dtype=bool)
            low, high = state.array("limits", 2, len(names))
            self.limits_ = low, high
            self.learner_ = state.instance("learner", Stage)

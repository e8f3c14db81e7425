"""The stage inside a `QuadraticSurface`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cascadekit import (
    Array,
    Columns,
    DataError,
    Query,
    Regressor,
    SavedState,
    State,
    Training,
    Uncertainty,
    component,
)
from cascadekit.design.cells import is_label
from cascadekit.design.surface.least_squares import LeastSquares
from cascadekit.design.surface.terms import Terms


@component
class SurfaceStage(Regressor):
    """Fits a second-order polynomial to each target, on the rows that have it.

    Attributes:
        components: The inputs that make up a mixture.
        total: What they add up to.
        terms_: The polynomial's terms.
        fits_: Each target's fit.
        correlation_: That between the targets' residuals.
    """

    components: Sequence[str] = ()
    total: float = 1.0

    uses_splits = False
    takes_target_gaps = True

    def train(self, rows: Training) -> None:
        X = rows.X.dense()
        weights = np.ones(len(X)) if rows.weights is None else rows.weights
        components = np.array([rows.X.columns.position(name) for name in self.components])
        self.terms_ = Terms.of(X[weights > 0], components, self.total)
        terms = self.terms_.matrix(X)
        setting = np.unique(X, axis=0, return_inverse=True)[1].ravel()  # Equal for replicates.
        self.fits_ = []
        for name, y in zip(rows.target.names, rows.y.T, strict=True):
            used = ~np.isnan(y) & (weights > 0)
            if not used.any():
                raise DataError(f"None of these rows has the target {name!r}.")
            self.fits_.append(LeastSquares.fit(terms[used], y[used], weights[used], setting[used]))
        residuals = (rows.y - self._predict(terms)) * np.sqrt(weights)[:, None]
        correlation = np.nan_to_num(pd.DataFrame(residuals[weights > 0]).corr().to_numpy())
        np.fill_diagonal(correlation, 1)
        self.correlation_ = correlation
        self.describe(rows)

    def output(self, query: Query) -> Array:
        return self._predict(self._terms(query))

    def uncertainty(self, query: Query) -> Uncertainty:
        """Return the standard errors of least squares."""
        terms = self._terms(query)
        variance = np.column_stack([fit.mean_variance(terms) for fit in self.fits_])
        noise = np.array([fit.noise_variance / fit.mean_weight for fit in self.fits_])
        freedom = np.array([fit.residual_df for fit in self.fits_], dtype=float)
        return Uncertainty(np.sqrt(variance), np.sqrt(variance + noise), freedom, self.correlation_)

    def _terms(self, query: Query) -> Array:
        X = query.X.dense()
        refuse_gaps(X, query.X.columns)
        return self.terms_.matrix(X)

    def _predict(self, terms: Array) -> Array:
        # Row by row: the rounding of a matrix product would depend on the size of the batch.
        return np.column_stack([np.vecdot(terms, fit.coefficients) for fit in self.fits_])

    def write_state(self) -> State:
        return {
            "terms": self.terms_._asdict(),
            "fits": [fit._asdict() for fit in self.fits_],
            "correlation": self.correlation_,
        }

    def read_state(self, state: SavedState) -> None:
        self.terms_ = Terms.read_state(state.part("terms"), len(self.columns_.names))
        count = self.terms_.pairs.shape[1]
        targets = len(self.target_.names)
        self.fits_ = [LeastSquares.read_state(part, count) for part in state.parts("fits")]
        state.require(len(self.fits_) == targets, "fits", "do not match the targets")
        self.correlation_ = state.array("correlation", targets, targets)


def refuse_gaps(X: Array, columns: Columns) -> None:
    """Refuse a column that holds anything but a number in some row."""
    for name, gaps in zip(columns.names, np.isnan(X).T, strict=True):
        if is_label(columns, name):
            raise DataError(
                f"A quadratic surface needs a number in each row of {name!r}, which holds labels. "
                "Code two labels as -1 and 1, or fit a surface for each label."
            )
        if gaps.any():
            raise DataError(f"A quadratic surface needs a number in each row of {name!r}.")

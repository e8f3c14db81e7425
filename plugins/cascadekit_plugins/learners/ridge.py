"""Ridge regression that chooses its own penalty, at the cost of one fit."""

import numpy as np

from cascadekit import (
    Array,
    Regressor,
    Saved,
    Training,
    clip_strays,
    component,
    number,
    param,
)

# The penalties on offer, as shares of the largest eigenvalue.
_PENALTIES = np.logspace(-11, 2, 53)


@component
class BayesianRidge(Regressor):
    """A linear model, averaged over the ridge penalties in proportion to their evidence.

    It needs no splits, and suits tables with more columns than rows, such as spectra.

    Args:
        caution: A factor on the penalties that the evidence favours.

    Attributes:
        slopes_: A row per target, for the standardised columns.
        offset_: The prediction at the columns' means.
    """

    caution: float = param(1.0, number(0, above=True))

    standardize = True
    follows = "lines"
    uses_names = uses_splits = False

    saved_fields = Saved(
        slopes_=Saved.array("outputs", "features"),
        offset_=Saved.array("outputs"),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        weights = np.ones(len(X)) if rows.weights is None else rows.weights
        weights = weights / weights[weights > 0].min().clip(max=1)
        y = clip_strays(rows.X, y, rows.weights, self.tags.follows)
        mean_x, mean_y = weights @ X / weights.sum(), weights @ y / weights.sum()
        roots = np.sqrt(weights)[:, None]
        X, y = (X - mean_x) * roots, (y - mean_y) * roots
        variances, axes = principal_axes(X)
        covariances = axes.T @ (X.T @ y)

        self.slopes_ = np.zeros((y.shape[1], X.shape[1]))
        for target, column in enumerate(y.T):
            if len(variances) and column.any():
                factors = self._shrinkage(variances, covariances[:, target], column, weights.sum())
                self.slopes_[target] = axes @ (factors * covariances[:, target])
        self.offset_ = mean_y - self.slopes_ @ mean_x

    def _shrinkage(self, variances: Array, covariances: Array, y: Array, rows: float) -> Array:
        """Return the posterior mean of 1 / (variance + penalty) along each axis."""
        penalties = variances.max() * _PENALTIES[:, None]
        explained = (covariances**2 / (variances + penalties)).sum(axis=1)
        misfit = np.maximum(1 - explained / (y @ y), 1e-12)
        evidence = -np.log1p(variances / penalties).sum(axis=1) - (rows - 1) * np.log(misfit)
        odds = np.exp((evidence - evidence.max()) / 2)
        return odds @ (1 / (variances + self.caution * penalties)) / odds.sum()

    def infer(self, X: Array) -> Array:
        # Row by row: the rounding of a matrix product would depend on the size of the batch.
        return np.vecdot(X[:, None], self.slopes_) + self.offset_


def principal_axes(X: Array) -> tuple[Array, Array]:
    """Return the eigenvalues of X'X that are not 0, and their vectors, by the smaller product."""
    is_wide = X.shape[1] > len(X)
    variances, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    kept = variances > 1e-13 * variances.max(initial=0.0)
    variances, vectors = variances[kept], vectors[:, kept]
    return variances, X.T @ vectors / np.sqrt(variances) if is_wide else vectors

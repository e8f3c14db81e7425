"""Multiple regression: least squares on linear or second-order terms."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from cascadekit import (
    Array,
    DataError,
    Regressor,
    Saved,
    SavedState,
    Training,
    component,
    integer,
    number,
    param,
)

if TYPE_CHECKING:
    from cascadekit_plugins.learners.mrm.summary import Summary

MAX_TERMS = 2000
BLOCK_ROWS = 4096
WELL_POSED = 1e-3
"""The least reciprocal condition number at which the normal equations keep ten digits."""
ALIASED = 1e-9
"""A direction in which the terms vary less than this, relative to the widest, is left out."""


@component
class MRM(Regressor):
    """The multiple regression model: least squares with an intercept.

    Collinear terms share their effect (the solution of least norm, on standardised columns), so
    predictions stay stable where the coefficients are not determined. `summary` names such terms.

    Args:
        degree: 1 for a linear model. 2 adds squares and products, up to 2,000 terms in all.
        ridge: The penalty on the squared coefficients of the standardised columns.

    Attributes:
        terms_: The name of each term.
        coef_: Each term's coefficient, in the table's own units. A row per target, if several.
        intercept_: The prediction where every column is 0.
        rank_: How many independent terms there are, apart from the intercept.
    """

    degree: int = param(1, integer(1, 2))
    ridge: float = param(0.0, number(0))

    standardize = True
    clips = False
    uses_splits = False

    saved_fields = Saved(
        pairs_=Saved.indices(2, None, below="features"),
        offset_=Saved.array("outputs"),
        slopes_=Saved.array("outputs", None),
        triangle_=Saved.array(None, None),
        rank_=Saved.integer(),
        n_rows_=Saved.integer(),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        self.pairs_ = self._pairs() if self.degree == 2 else np.empty((2, 0), dtype=np.intp)
        weights = rows.weights
        self.n_rows_ = len(X) if weights is None else int(np.count_nonzero(weights))
        self.triangle_ = triangle = self._triangle(X, y, weights)
        # The first row holds the means, and the rest is the problem with centred terms.
        end = self._size()
        slopes, self.rank_ = self._solve(triangle[1:end, 1:end], triangle[1:end, end:])
        self.offset_ = (triangle[0, end:] - triangle[0, 1:end] @ slopes) / triangle[0, 0]
        self.slopes_ = np.ascontiguousarray(slopes.T)

    def _solve(self, centred: Array, targets: Array) -> tuple[Array, int]:
        """Return the slopes, a column per target, and the rank of the centred terms."""
        if not self.ridge and self._is_well_posed(centred):  # Several times quicker than an SVD.
            return lapack.dtrtrs(centred, targets)[0], len(centred)
        left, sizes, right = self.directions()
        shrunk = right.T * (sizes / (sizes * sizes + self.ridge))
        return shrunk @ (left.T @ targets), len(sizes)

    def _is_well_posed(self, centred: Array) -> bool:
        """Tell whether every term is far from being aliased with the intercept or other terms."""
        if not 0 < len(centred) == centred.shape[1]:
            return False
        varies = abs(centred[0, 0]) > WELL_POSED * abs(self.triangle_[0, 0])
        return bool(varies and lapack.dtrcon(centred)[0] > WELL_POSED)

    def infer(self, X: Array) -> Array:
        if len(X) > BLOCK_ROWS:
            starts = range(0, len(X), BLOCK_ROWS)
            return np.concatenate([self.infer(X[at : at + BLOCK_ROWS]) for at in starts])
        # Row by row: the rounding of a matrix product would depend on the size of the batch.
        return np.vecdot(self._terms(X)[:, None], self.slopes_) + self.offset_

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        terms, outputs = self._size(), len(self.offset_)
        state.require(self.slopes_.shape[1] == terms - 1, "slopes", "does not fit the terms")
        state.require(self.triangle_.shape[1] == terms + outputs, "triangle", "does not fit")

    def summary(self) -> "Summary":
        """Return the coefficients with their standard errors, aliased terms and the equation."""
        from cascadekit_plugins.learners.mrm.summary import summarise

        return summarise(self)

    @property
    def terms_(self) -> list[str]:
        names = self.encoder_.names
        products = (
            f"{names[i]}^2" if i == j else f"{names[i]}*{names[j]}" for i, j in self.pairs_.T
        )
        return [*names, *products]

    @property
    def coef_(self) -> Array:
        coefficients = self.coefficients()[1:].T
        return coefficients[0] if self.target_.flat else coefficients

    @property
    def intercept_(self) -> Array:
        intercepts = self.coefficients()[0]
        return intercepts[0] if self.target_.flat else intercepts

    def coefficients(self) -> Array:
        """Return a column per target: the intercept, then the coefficient of each term."""
        return self.in_own_units(np.vstack([self.offset_, self.slopes_.T]))

    def in_own_units(self, standard: Array) -> Array:
        """Convert columns of coefficients, intercept first, from standardised terms."""
        mean = self.encoder_.mean[:, None]
        scale = self.encoder_.scale[:, None]
        i, j = self.pairs_
        linear = standard[1 : len(mean) + 1] / scale
        products = standard[len(mean) + 1 :] / (scale[i] * scale[j])
        intercept = standard[0] - (linear * mean).sum(0) + (products * mean[i] * mean[j]).sum(0)
        # Multiplied out, a product of two centred columns adds to the linear term of each.
        np.subtract.at(linear, i, products * mean[j])
        np.subtract.at(linear, j, products * mean[i])
        return np.vstack([intercept, linear, products])

    def directions(self) -> tuple[Array, Array, Array]:
        """Return the singular value decomposition of the centred terms, less what is aliased."""
        end = self._size()
        centred = self.triangle_[1:end, 1:end]
        left, sizes, right = np.linalg.svd(centred, full_matrices=False)
        floor = ALIASED * sizes.max(initial=abs(self.triangle_[0, 0]))
        if len(sizes) == end - 1 and sizes[-1] > floor:
            return left, sizes, right
        kept = sizes > floor
        varies = np.linalg.norm(centred, axis=0) > floor  # A constant term gets exactly 0.
        return left[:, kept], sizes[kept], right[kept] * varies

    def _pairs(self) -> Array:
        origin, one_hot = self.encoder_.origin, self.encoder_.one_hot
        # Within one category, a square repeats its level and a product is always 0.
        levels = np.bincount(origin[one_hot])
        redundant = int((levels * (levels + 1) // 2).sum())
        count = len(origin) * (len(origin) + 3) // 2 - redundant
        if count > MAX_TERMS:
            raise DataError(
                f"MRM(degree=2) on {len(origin):,} columns has {count:,} terms, and the limit is "
                f"{MAX_TERMS:,}. Use degree=1, choose columns, or put PCA before it."
            )
        i, j = np.triu_indices(len(origin))
        is_within_category = one_hot[i] & (origin[i] == origin[j])
        return np.array([i, j])[:, ~is_within_category]

    def _terms(self, X: Array) -> Array:
        if not self.pairs_.size:
            return X
        products = X.take(self.pairs_[0], axis=1) * X.take(self.pairs_[1], axis=1)
        return np.concatenate([X, products], axis=1)

    def _size(self) -> int:
        """Count the terms, with the intercept."""
        return 1 + len(self.encoder_.names) + self.pairs_.shape[1]

    def _triangle(self, X: Array, y: Array, weights: Array | None) -> Array:
        """Return R of the QR factorisation of [1, terms, y]."""
        if len(X) > 2 * self._size() and not self.encoder_.one_hot.any():
            # Cholesky is several times quicker, but loses twice the digits to collinearity.
            gram = sum(block.T @ block for block in self._blocks(X, y, weights))
            triangle, failed = lapack.dpotrf(gram)
            if not failed and lapack.dtrcon(triangle / np.sqrt(np.diagonal(gram)))[0] > WELL_POSED:
                return triangle
        triangle = np.empty((0, self._size() + y.shape[1]))
        for block in self._blocks(X, y, weights):
            stacked = block
            if len(triangle):  # Joined as transposes, to keep the column order that LAPACK needs.
                stacked = np.concatenate([triangle.T, block.T], axis=1).T
            factored = lapack.dgeqrt(min(32, *stacked.shape), stacked, overwrite_a=True)[0]
            triangle = np.triu(factored[: triangle.shape[1]])
        return triangle

    def _blocks(self, X: Array, y: Array, weights: Array | None) -> Iterator[Array]:
        """Yield the weighted rows of [1, terms, y], a few at a time to bound the memory."""
        end = self._size()
        step = max(BLOCK_ROWS, 4 * end)
        for at in range(0, len(X), step):
            part = slice(at, at + step)
            block = np.empty((len(y[part]), end + y.shape[1]), order="F")
            block[:, 0] = 1.0
            block[:, 1:end] = self._terms(X[part])
            block[:, end:] = y[part]
            if weights is not None:
                block *= np.sqrt(weights[part, None])
            yield block

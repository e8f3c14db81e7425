"""A Gaussian process given its training rows: exactly, or through inducing points."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from attrs import define
from scipy.linalg import blas, cho_solve, cholesky, solve_triangular

from cascadekit import Array, Index, SavedState, State
from cascadekit_plugins.learners.gaussian_process.kernels import Term, covariance

_CHUNK_CELLS = 2**17


@define(slots=False, eq=False)
class Posterior:
    """The sum of the terms, given some rows.

    Attributes:
        terms: The kernels.
        points: The placed training rows, or the inducing ones among them.
        noise: The variance of the noise at each point.
        alpha: The weight of each point in the mean.
        explained: What turns a row's covariances into the variance that the points explain. An
            exact one is as large as the kernel matrix, so it is made only when it is asked for.
        exact: False for the FITC approximation, whose memory does not grow with the rows.
    """

    terms: list[Term]
    points: Array
    noise: Array
    alpha: Array
    explained: Array | None = None
    exact: bool = True

    @classmethod
    def given(
        cls, terms: list[Term], Z: Array, y: Array, noise: Array, inducing: Index | None = None
    ) -> Self:
        """Condition on `y` at the placed rows `Z`: exactly, or through the rows at `inducing`."""
        unknown = np.empty(0)
        if inducing is None:
            posterior = cls(terms, Z, noise, unknown)
            posterior.alpha = cho_solve((posterior._factor(), True), y, check_finite=False)
        else:
            posterior = cls(terms, Z[inducing], unknown, unknown, exact=False)
            posterior.noise = np.full(len(inducing), 1e-8 * posterior.prior)
            posterior._approximate(Z, y, noise)
        return posterior

    @property
    def prior(self) -> float:
        """The variance far from all rows."""
        return sum(term.share for term in self.terms)

    def write_state(self) -> State:
        """Return all but the terms, and what can be worked out again."""
        explained = None if self.exact else self.explained
        return {
            "points": self.points,
            "noise": self.noise,
            "alpha": self.alpha,
            "explained": explained,
        }

    @classmethod
    def from_state(cls, state: SavedState, terms: list[Term], width: int) -> Self:
        """Check what `write_state` returned, for rows of `width` columns."""
        points = state.array("points", None, len(terms), width)
        count = len(points)
        exact = state.value("explained") is None
        explained = None if exact else state.array("explained", count, count)
        noise, alpha = state.array("noise", count), state.array("alpha", count, None)
        return cls(terms, points, noise, alpha, explained, exact)

    def _factor(self) -> Array:
        matrix = np.empty((len(self.points), len(self.points)))
        for part, block in self._chunks(self.points):
            matrix[part] = block
        matrix.flat[:: len(matrix) + 1] += self.noise
        return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    def _inverse_factor(self) -> Array:
        return solve_triangular(self._factor(), np.eye(len(self.points)), lower=True)

    def _approximate(self, Z: Array, y: Array, noise: Array) -> None:
        """Fit a linear model on the whitened covariances with the inducing points (FITC)."""
        whiten = np.asfortranarray(self._inverse_factor())
        gram = np.zeros(whiten.shape, order="F")
        pulled = np.zeros((len(whiten), y.shape[1]))
        for part, block in self._chunks(Z):
            features = blas.dtrmm(1.0, whiten, block.T, lower=True, overwrite_b=True)
            # What the inducing points leave of a row's variance counts as noise of its own.
            unexplained = np.maximum(self.prior - np.einsum("ij,ij->j", features, features), 0)
            root = np.sqrt(noise[part] + unexplained)
            features /= root
            gram = blas.dsyrk(1.0, features, 1.0, gram, lower=True, overwrite_c=True)
            pulled += features @ (y[part] / root[:, None])
        values, vectors = np.linalg.eigh(gram)
        values = np.maximum(values, 0)[:, None]
        basis = vectors.T @ whiten
        self.alpha = basis.T @ (vectors.T @ pulled / (1 + values))
        self.explained = basis * np.sqrt(values / (1 + values))

    def _chunks(self, Z: Array) -> Iterator[tuple[slice, Array]]:
        size = max(_CHUNK_CELLS // len(self.points), 64)
        for start in range(0, len(Z), size):
            part = slice(start, start + size)
            yield part, covariance(self.terms, Z[part], self.points)

    def mean(self, Z: Array) -> Array:
        """Return the mean at each row."""
        return np.concatenate([block @ self.alpha for _, block in self._chunks(Z)])

    def variance(self, Z: Array) -> Array:
        """Return the variance, without noise, at each row."""
        if self.explained is None:
            self.explained = self._inverse_factor()
        known = [((block @ self.explained.T) ** 2).sum(axis=1) for _, block in self._chunks(Z)]
        return np.maximum(self.prior - np.concatenate(known), 0)

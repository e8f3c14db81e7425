"""A Gaussian process for a few dozen rows, which averages over kernels instead of choosing one."""

from typing import Any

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
    param,
)
from cascadekit_plugins.learners.calibration import softmax
from cascadekit_plugins.learners.gaussian_process.copies import distinct_rows

MAX_CELLS = 2**22
"""The limit on rows x rows x columns."""

# A kernel is a vector of standard normal numbers: these, then one per column for its relevance.
_AMPLITUDES = slice(0, 4)
_NOISE = 4
_LENGTH = 5
_SPREAD = 6
_SHARED = 7
# The prior's log amplitudes of the linear, the quadratic, the smooth and the additive part.
_MEAN_AMPLITUDES = np.array([0.0, -1.0, 0.0, -1.0])
_CHAINS = 4
_DRAWS_PER_CHAIN = 4
_STARTS = 32
_CHANGED_SHARE = 0.25
# A row further outside the training range than this share of it is taken to lie there.
_MARGIN = 0.5


@component
class AveragedProcess(Regressor):
    """Gaussian process regression, averaged over the posterior of its kernel.

    The kernel is the sum of a linear part, a quadratic surface, a smooth part and a rough curve
    for each column. A few rows cannot tell how large each part is, which columns matter or how
    much noise there is, so Metropolis chains draw likely kernels and their predictions are
    averaged. It is meant for up to about 150 rows.

    Args:
        steps: The length of each of four chains.
        random_state: Seeds the chains.
    """

    steps: int = param(120, integer(8))
    random_state: Any = None

    standardize = True
    uses_names = uses_splits = False
    holds_rows = True

    saved_fields = Saved(
        points_=Saved.array("rows", "features"),
        mean_=Saved.array("outputs"),
        kernels_=Saved.array("outputs", "kernels", None),
        coefficients_=Saved.array("outputs", "kernels", "rows"),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        X, y, weights = distinct_rows(X, y, rows.weights)
        weights = weights / np.median(weights)
        if len(X) * X.size > MAX_CELLS:
            raise DataError(
                f"AveragedProcess is for small tables: {len(X):,} rows squared times "
                f"{X.shape[1]:,} columns is over {MAX_CELLS:,}. Use GaussianProcess."
            )
        self.points_ = X
        self.mean_ = np.average(y, axis=0, weights=weights)
        spread = y.std(axis=0)
        spread[spread == 0] = 1.0
        pairs = _Pairs(X, X)
        rng = np.random.default_rng(rows.seed)
        drawn = [
            _draw(pairs, target, weights, self.steps, rng)
            for target in ((y - self.mean_) / spread).T
        ]
        self.kernels_ = np.array([kernels for kernels, _ in drawn])
        self.coefficients_ = np.array([solved for _, solved in drawn]) * spread[:, None, None]

    def infer(self, X: Array) -> Array:
        low, high = self.points_.min(axis=0), self.points_.max(axis=0)
        X = X.clip(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
        predicted = np.empty((len(X), len(self.mean_)))
        cells_per_row = 8 * max(self.points_.size, self.coefficients_[0].size)
        block = max(MAX_CELLS // cells_per_row, 1)
        for start in range(0, len(X), block):
            part = slice(start, start + block)
            pairs = _Pairs(X[part], self.points_)
            for target, kernels in enumerate(self.kernels_):
                terms = pairs.covariances(kernels) * self.coefficients_[target][:, None]
                predicted[part, target] = terms.sum(axis=2).mean(axis=0)
        return predicted + self.mean_

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        fits = self.kernels_.shape[2] == _SHARED + self.points_.shape[1]
        state.require(fits, "kernels", "does not fit the features")


class _Pairs:
    """What each column adds to the kernel, for every pair of a row of `A` and a row of `B`."""

    def __init__(self, A: Array, B: Array) -> None:
        self.shape = len(A), len(B)
        self.width = A.shape[1]
        distances = np.abs(A.T[:, :, None] - B.T[:, None])
        products = A.T[:, :, None] * B.T[:, None]
        by_column = np.stack([products, distances**2, np.exp(-distances / 2)], axis=1)
        self._by_column = by_column.reshape(self.width, 3 * len(A) * len(B))

    def covariances(self, kernels: Array) -> Array:
        """Return a matrix for each of `kernels`, without the noise."""
        spread = 1.5 * np.exp(0.4 * kernels[:, [_SPREAD]])
        relevance = softmax(spread * kernels[:, _SHARED:])
        amplitudes = softmax(_MEAN_AMPLITUDES + 3 * kernels[:, _AMPLITUDES])
        linear, quadratic, smooth, additive = amplitudes.T[:, :, None]
        sums = (relevance @ self._by_column).reshape(len(kernels), 3, -1)
        products, squared_distances, closeness = sums.transpose(1, 0, 2)
        decay = np.exp(kernels[:, [_LENGTH]] - 1) / 2

        total = products * (linear + quadratic / 2 * products)
        total += 2 * smooth * np.exp(-decay * squared_distances)
        total += additive * closeness + 1
        return total.reshape(len(kernels), *self.shape)


def _evidence(pairs: _Pairs, kernels: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Return each kernel's log likelihood, with the scale integrated out, and its coefficients."""
    likelihoods = np.full(len(kernels), -1e12)
    coefficients = np.zeros((len(kernels), len(y)))
    noises = np.exp(3.5 * kernels[:, _NOISE] - 3) + 1e-7
    for j, matrix in enumerate(pairs.covariances(kernels)):
        matrix.flat[:: len(y) + 1] += noises[j] / weights
        factor, solved, failed = lapack.dposv(matrix.T, y, lower=True, overwrite_a=True)
        if not failed:
            misfit = max(solved @ y, 1e-9)
            likelihoods[j] = -np.log(factor.diagonal()).sum() - len(y) / 2 * np.log(misfit)
            coefficients[j] = solved
    return likelihoods, coefficients


def _draw(
    pairs: _Pairs, y: Array, weights: Array, steps: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return kernels drawn from the posterior, and the coefficients of each."""
    kernels = rng.normal(size=(_STARTS, _SHARED + pairs.width))
    likelihoods, solved = _evidence(pairs, kernels, y, weights)
    # Adding Gumbel noise picks the starts in proportion to their likelihood.
    starts = np.argsort(-likelihoods - rng.gumbel(size=_STARTS))[:_CHAINS]
    kernels, likelihoods, solved = kernels[starts], likelihoods[starts], solved[starts]

    kept_steps = set(np.linspace(0.6 * steps, steps - 1, _DRAWS_PER_CHAIN).astype(int).tolist())
    kept_kernels, kept_coefficients = [], []
    for step in range(steps):
        # A Crank-Nicolson step leaves the prior as it is, so the likelihood alone decides.
        sizes = rng.uniform(0.2, 1, (_CHAINS, 1)) * (rng.random(kernels.shape) < _CHANGED_SHARE)
        moved = np.sqrt(1 - sizes**2) * kernels + sizes * rng.normal(size=kernels.shape)
        moved_likelihoods, moved_solved = _evidence(pairs, moved, y, weights)
        accepted = moved_likelihoods - likelihoods > -rng.exponential(size=_CHAINS)
        kernels = np.where(accepted[:, None], moved, kernels)
        solved = np.where(accepted[:, None], moved_solved, solved)
        likelihoods = np.where(accepted, moved_likelihoods, likelihoods)
        if step in kept_steps:
            kept_kernels.append(kernels)
            kept_coefficients.append(solved)
    return np.vstack(kept_kernels), np.vstack(kept_coefficients)

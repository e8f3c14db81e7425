"""Finds the most probable length scales and noise of a Gaussian process."""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from cascadekit import Array, Index
from cascadekit_plugins.learners.gaussian_process_kernels import Space, covariance_and_slope

MAX_BLOCKS = 4
MIN_NOISE = 1e-10
_ROUGH_ROWS = 200
_BEND_SPREAD, _MIXING_SPREAD = 0.5, 0.3


class Evidence:
    """The negative log posterior of the hyperparameters, with the amplitude solved for.

    The prior draws the length scales towards their common mean, by `spread`. With about as many
    columns as rows, the likelihood alone would pick columns that fit by chance.

    Attributes:
        ratio: The noise over the amplitude.
    """

    def __init__(self, kernel: str, space: Space, ratio: float, spread: float) -> None:
        self.kernel, self.space, self.ratio, self.spread = kernel, space, ratio, spread
        self.amplitude = 1.0
        self._lowest = (np.inf, np.empty(0), 1.0)
        # The optimiser's steps are in units that the prior does not make much steeper.
        self.unit = min(spread, 1.0)
        self.centre = float(space.logs.mean())

    def tune(
        self, X: Array, y: Array, weights: Array, block: int, steps: int, rng: np.random.Generator
    ) -> None:
        """Start on a few rows, where a step is cheap, and finish on blocks of nearby rows."""
        order = rng.permutation(len(X))[: MAX_BLOCKS * block]
        X, y, weights = X[order], y[order], weights[order]
        if len(X) > 2 * _ROUGH_ROWS:
            self._descend(X, y, weights, [np.arange(min(_ROUGH_ROWS, block))], steps // 2, 1e-3)
            # A few rows may miss a column that matters: leave every one within reach.
            self.space.logs = self.space.logs.clip(self.centre - 2.5, self.centre + 3)
            self.ratio = max(self.ratio, 1e-6)
        blocks = _nearby(self.space(X), np.arange(len(X)), -(-len(X) // block))
        self._descend(X, y, weights, blocks, steps, 1e-4)

    def _descend(
        self, X: Array, y: Array, weights: Array, blocks: list[Index], steps: int, tolerance: float
    ) -> None:
        space, rows = self.space, np.concatenate(blocks)
        ends = np.cumsum([len(block) for block in blocks])
        parts = [slice(end - len(block), end) for end, block in zip(ends, blocks, strict=True)]
        mean = space.logs.mean()
        own = (space.logs - mean) / (self.unit or 1.0)
        start = np.r_[np.log(self.ratio), mean, own, space.bends.ravel(), space.mixing.ravel()]
        bounds = [(np.log(MIN_NOISE), 8.0), (-8.0, 5.0)] + [(-8.0, 8.0)] * (len(start) - 2)
        data = (X[rows], space.steps(X[rows]), y[rows], weights[rows], parts)
        options = {"maxfun": steps, "maxiter": steps, "ftol": tolerance, "maxcor": 20, "maxls": 8}
        self._lowest = (np.inf, start, self.amplitude)
        minimize(self.loss, start, data, "L-BFGS-B", jac=True, bounds=bounds, options=options)
        _, best, self.amplitude = self._lowest
        self._unpack(best)

    def _unpack(self, theta: Array) -> Array:
        space = self.space
        own, bends, mixing = np.split(theta[2:], np.cumsum([space.logs.size, space.bends.size]))
        self.ratio, space.logs = float(np.exp(theta[0])), theta[1] + self.unit * own
        space.bends = bends.reshape(space.bends.shape)
        space.mixing = mixing.reshape(space.mixing.shape)
        return own

    def loss(
        self, theta: Array, X: Array, steps: Array, y: Array, weights: Array, parts: list[slice]
    ) -> tuple[float, Array]:
        """Return the loss per row and its gradient. The `parts` count as independent."""
        space, theta = self.space, theta.copy()
        self._unpack(theta)
        scaled = space.scaled(X, steps)
        noise = np.maximum(self.ratio / weights, MIN_NOISE)
        found = _likelihood(self.kernel, space.mixed(scaled), y, noise, parts)
        if found is None:
            return 1e3, np.zeros(len(theta))
        loss, amplitude, by_noise, by_position = found
        by_logs, by_bends, by_mixing = space.gradients(steps, scaled, by_position)
        gradient = np.r_[
            by_noise, by_logs.sum(), self.unit * by_logs, by_bends.ravel(), by_mixing.ravel()
        ]
        spreads = np.repeat(
            [6.0, 2.0, max(self.spread, 1.0), _BEND_SPREAD, _MIXING_SPREAD],
            [1, 1, by_logs.size, by_bends.size, by_mixing.size],
        )
        off = theta.copy()
        off[:2] -= [-3.0, self.centre]
        off /= spreads
        loss += off @ off / 2
        if loss < self._lowest[0]:
            self._lowest = (loss, theta, amplitude)
        return loss / y.size, (gradient + off / spreads) / y.size


def _likelihood(
    kernel: str, Z: Array, y: Array, noise: Array, parts: list[slice]
) -> tuple[float, float, float, Array] | None:
    """Return the loss, the amplitude, and the gradients by the log of the noise and by `Z`."""
    solved, log_root, misfit, targets = [], 0.0, 0.0, y.shape[1]
    for part in parts:
        matrix, slope = covariance_and_slope(kernel, Z[part])
        matrix.flat[:: len(matrix) + 1] += noise[part]
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            return None
        alpha = lapack.dpotrs(factor, y[part], lower=True)[0]
        log_root += np.log(factor.diagonal()).sum()
        misfit += (alpha * y[part]).sum()
        solved.append((part, lapack.dpotri(factor, lower=True, overwrite_c=True)[0], alpha, slope))
    # One imagined observation keeps the amplitude of a tiny or constant table away from 0.
    amplitude = (misfit + 0.1) / (y.size + 1)
    by_noise, by_position = 0.0, np.empty_like(Z)
    for part, inverse, alpha, slope in solved:
        # The lower triangle of twice the gradient by the kernel matrix.
        pull = blas.dsyrk(-1 / amplitude, alpha, targets, inverse, lower=True, overwrite_c=True)
        by_noise += pull.diagonal() @ noise[part] / 2
        pull *= slope.T
        sums = blas.dsymm(1.0, pull, np.column_stack([Z[part], np.ones(len(pull))]), lower=True)
        by_position[part] = sums[:, :-1] - sums[:, -1:] * Z[part]
    loss = (y.size + 1) / 2 * np.log(amplitude) + targets * log_root
    return loss, amplitude, by_noise, by_position


def _nearby(Z: Array, rows: Index, count: int) -> list[Index]:
    """Cut the rows into `count` blocks of equal size, each time across their longest extent."""
    if count == 1:
        return [rows]
    rows = rows[np.argsort(Z[rows, Z[rows].var(axis=0).argmax()], kind="stable")]
    cut = len(rows) * (count // 2) // count
    return _nearby(Z, rows[:cut], count // 2) + _nearby(Z, rows[cut:], count - count // 2)

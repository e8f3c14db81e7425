"""Finds the most probable length scales and noise of a Gaussian process."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from cascadekit import Array, Index
from cascadekit_plugins.learners.gaussian_process.kernels import Term, evaluate

MAX_BLOCKS = 4
MIN_NOISE = 1e-10
_ROUGH_ROWS = 200
_BEND_SPREAD = 0.5
_MIXING_SPREAD = 0.3


class _Best(NamedTuple):
    """The best point that a descent has met, which need not be its last."""

    loss: float
    theta: Array
    amplitude: float


class _Likelihood(NamedTuple):
    """The loss at the best amplitude, and its gradients by log noise, log shares and positions."""

    loss: float
    amplitude: float
    by_noise: float
    by_share: Array
    by_position: Array


class Evidence:
    """The negative log posterior of the hyperparameters, with the amplitude solved for.

    The prior draws the length scales towards their common mean, by `spread`. With about as many
    columns as rows, the likelihood alone would pick columns that fit by chance.

    Attributes:
        ratio: The noise over the first term's amplitude.
    """

    def __init__(self, terms: list[Term], ratio: float, spread: float) -> None:
        self.terms = terms
        self.ratio = ratio
        self.amplitude = 1.0
        # The optimiser's steps are in units that the prior does not make much steeper.
        self.unit = min(spread, 1.0)
        self.centres = [float(term.logs.mean()) for term in terms]
        # The vector holds the noise, then for each term its share, the mean of its `logs`, their
        # own parts, its bends and its mixing. The first share stays 1.
        means = [np.array([-3.0])]
        spreads = [np.array([6.0])]
        self.bounds = [(np.log(MIN_NOISE), 8.0)]
        for term, centre in zip(terms, self.centres, strict=True):
            sizes = [1, 1, term.logs.size, term.bends.size, term.mixing.size]
            means.append(np.repeat([np.log(term.share), centre, 0, 0, 0], sizes))
            widths = [3.0, 2.0, max(spread, 1.0), _BEND_SPREAD, _MIXING_SPREAD]
            spreads.append(np.repeat(widths, sizes))
            share_bounds = (0, 0) if term is terms[0] else (-18, 4)
            self.bounds += [share_bounds, (-8, 5)]
            self.bounds += [(-8, 8)] * sum(sizes[2:])
        self.means = np.concatenate(means)
        self.spreads = np.concatenate(spreads)
        self._best = _Best(np.inf, self.means, 1.0)

    def tune(self, X: Array, y: Array, weights: Array, block: int, steps: int, seed: int) -> float:
        """Start on a few rows, finish on blocks of nearby rows, and return the loss per row."""
        order = np.random.default_rng(seed).permutation(len(X))[: MAX_BLOCKS * block]
        first = self.terms[0]
        X, y, weights = X[order], y[order], weights[order]
        # A few rows are too far apart to show the detail that a second term is for.
        if len(X) > 2 * _ROUGH_ROWS and len(self.terms) == 1:
            self._descend(X, y, weights, [np.arange(min(_ROUGH_ROWS, block))], steps // 2, 1e-3)
            # They may also miss a column that matters: leave every one within reach.
            first.logs = first.logs.clip(self.centres[0] - 2.5, self.centres[0] + 3)
            self.ratio = max(self.ratio, 1e-6)
        blocks = _nearby(first(X), np.arange(len(X)), math.ceil(len(X) / block))
        self._descend(X, y, weights, blocks, steps, 2e-5)
        return self._best.loss / y.size

    def _descend(
        self, X: Array, y: Array, weights: Array, blocks: list[Index], steps: int, tolerance: float
    ) -> None:
        rows = np.concatenate(blocks)
        ends = np.cumsum([len(block) for block in blocks])
        parts = [slice(end - len(block), end) for end, block in zip(ends, blocks, strict=True)]
        start = self._pack()
        data = (X[rows], self.terms[0].steps(X[rows]), y[rows], weights[rows], parts)
        options = {"maxfun": steps, "maxiter": steps, "ftol": tolerance, "maxcor": 20, "maxls": 8}
        self._best = _Best(np.inf, start, self.amplitude)
        minimize(self.loss, start, data, "L-BFGS-B", jac=True, bounds=self.bounds, options=options)
        self.amplitude = self._best.amplitude
        self._unpack(self._best.theta)

    def _pack(self) -> Array:
        """Return the hyperparameters as the optimiser's vector."""
        pieces: list[Any] = [np.log([self.ratio])]
        for term in self.terms:
            mean = term.logs.mean()
            own = (term.logs - mean) / (self.unit or 1.0)
            pieces += [[np.log(term.share), mean], own, term.bends.ravel(), term.mixing.ravel()]
        return np.concatenate(pieces)

    def _unpack(self, theta: Array) -> None:
        self.ratio = float(np.exp(theta[0]))
        rest = theta[1:]
        for term in self.terms:
            ends = np.cumsum([2, term.logs.size, term.bends.size, term.mixing.size])
            (share, mean), own, bends, mixing, rest = np.split(rest, ends)
            term.share = float(np.exp(share))
            term.logs = mean + self.unit * own
            term.bends = bends.reshape(term.bends.shape)
            term.mixing = mixing.reshape(term.mixing.shape)

    def loss(
        self, theta: Array, X: Array, steps: Array, y: Array, weights: Array, parts: list[slice]
    ) -> tuple[float, Array]:
        """Return the loss per row and its gradient. The `parts` count as independent."""
        terms = self.terms
        theta = theta.copy()  # It may be kept, and the optimiser reuses its own.
        self._unpack(theta)
        scaled = [term.scaled(X, steps) for term in terms]
        Z = np.array([term.mixed(own) for term, own in zip(terms, scaled, strict=True)])
        found = _likelihood(terms, Z, y, np.maximum(self.ratio / weights, MIN_NOISE), parts)
        if found is None:  # A high loss makes the optimiser step back.
            return 1e3, np.zeros(len(theta))
        loss, amplitude, by_noise, by_share, by_position = found
        pieces: list[Any] = [[by_noise]]
        for j, term in enumerate(terms):
            logs, bends, mixing = term.gradients(steps, scaled[j], by_position[j])
            pieces += [[by_share[j], logs.sum()], self.unit * logs, bends.ravel(), mixing.ravel()]
        off = (theta - self.means) / self.spreads
        loss += off @ off / 2
        if loss < self._best.loss:
            self._best = _Best(loss, theta, amplitude)
        return loss / y.size, (np.concatenate(pieces) + off / self.spreads) / y.size


def _likelihood(
    terms: list[Term], Z: Array, y: Array, noise: Array, parts: list[slice]
) -> _Likelihood | None:
    """Return the likelihood of rows at the positions `Z`, or None if a matrix is singular."""
    targets = y.shape[1]
    solved = []
    log_root = misfit = 0.0
    for part in parts:
        kernels = [evaluate(t.kernel, z, z, True) for t, z in zip(terms, Z[:, part], strict=True)]
        matrix = kernels[0][0]
        for term, (values, _) in zip(terms[1:], kernels[1:], strict=True):
            values *= term.share
            matrix += values
        matrix.flat[:: len(matrix) + 1] += noise[part]
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            return None
        alpha = lapack.dpotrs(factor, y[part], lower=True)[0]
        log_root += np.log(factor.diagonal()).sum()
        misfit += (alpha * y[part]).sum()
        inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        solved.append((part, inverse, alpha, kernels))
    # One pseudo-observation keeps the amplitude of a tiny or constant table away from 0.
    amplitude = (misfit + 0.1) / (y.size + 1)
    by_noise = 0.0
    by_share = np.zeros(len(terms))
    by_position = np.empty_like(Z)
    for part, inverse, alpha, kernels in solved:
        # The lower triangle of twice the gradient by the kernel matrix.
        pull = blas.dsyrk(-1 / amplitude, alpha, targets, inverse, lower=True, overwrite_c=True)
        by_noise += pull.diagonal() @ noise[part] / 2
        for j, (term, (values, slope)) in enumerate(zip(terms, kernels, strict=True)):
            if j > 0:  # The first share is fixed.
                by_share[j] += np.vdot(pull.T, values) - term.share * pull.trace() / 2
            slope *= pull.T
            # With a column of ones, one product gives the weighted positions and the weights.
            with_ones = np.column_stack([Z[j, part], np.ones(len(pull))])
            sums = blas.dsymm(term.share, slope.T, with_ones, lower=True)
            by_position[j, part] = sums[:, :-1] - sums[:, -1:] * Z[j, part]
    loss = (y.size + 1) / 2 * np.log(amplitude) + targets * log_root
    return _Likelihood(loss, amplitude, by_noise, by_share, by_position)


def _nearby(Z: Array, rows: Index, count: int) -> list[Index]:
    """Cut the rows into `count` blocks of equal size, each time across their longest extent."""
    if count == 1:
        return [rows]
    widest = Z[rows].var(axis=0).argmax()
    rows = rows[np.argsort(Z[rows, widest], kind="stable")]
    cut = len(rows) * (count // 2) // count
    return _nearby(Z, rows[:cut], count // 2) + _nearby(Z, rows[cut:], count - count // 2)

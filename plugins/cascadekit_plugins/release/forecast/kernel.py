"""A kernel smoother for few formulations, with skewed columns and some odd profiles."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from cascadekit import Array, Regressor, Training, component, integer, param
from cascadekit_plugins.release.forecast.blend import evidence


class Setting(NamedTuple):
    """A long `reach` makes the columns' effects add up; a short one lets them interact."""

    reach: float
    noise: float
    power: int = 1


# The first suits profiles gathered from many sources, the last a designed experiment.
SETTINGS = (
    Setting(30, 0.3),
    Setting(3, 1.5),
    Setting(3, 0.03),
    Setting(3, 0.03, 2),
    Setting(3, 0.003, 2),
)
TUNING_ROWS = 400


@component
class RankKernel(Regressor):
    """Kernel ridge regression on the ranks of the columns, for many targets at once.

    Rows that fit badly lose weight, and so do the rows of a large group, which say much the same.

    Attributes:
        max_rows: A larger table is sampled.
        setting_: How smooth the fit is, as chosen on the stage's own folds.
    """

    max_rows: int = param(1500, integer(2))

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        self.varied_ = np.flatnonzero(np.ptp(X, axis=0) > 0)
        self.ranks_ = [_ranks(column) for column in X.T[self.varied_]]
        groups = np.arange(len(X)) if rows.groups is None else rows.groups
        weights = 1 / np.sqrt(np.bincount(groups)[groups])
        if rows.weights is not None and rows.weights.any():
            weights *= np.maximum(rows.weights / rows.weights.mean(), 1e-9)
        ranked, order = self._ranked(X), np.random.default_rng(rows.seed).permutation(len(X))
        few = np.sort(order[:TUNING_ROWS])
        self.setting_ = tuple(_choose(ranked[few], y[few], weights[few], rows.take(few)))
        kept = np.sort(order[: self.max_rows])
        self.rows_ = ranked[kept]
        gram = _kernel(self.rows_, self.rows_, Setting(*self.setting_))
        self.mean_, self.dual_ = _solve(gram, y[kept], weights[kept], self.setting_[1])

    def infer(self, X: Array) -> Array:
        similar = _kernel(self._ranked(X), self.rows_, Setting(*self.setting_))
        return self.mean_ + similar @ self.dual_

    def _ranked(self, X: Array) -> Array:
        pairs = zip(X.T[self.varied_], self.ranks_, strict=True)
        columns = [np.interp(column, *ranks) for column, ranks in pairs]
        return np.column_stack(columns or [np.zeros(len(X))])


def _ranks(column: Array) -> tuple[Array, Array]:
    values, counts = np.unique(column, return_counts=True)
    return values, (np.cumsum(counts) - counts / 2) / len(column)


def _kernel(a: Array, b: Array, setting: Setting) -> Array:
    # Two random ranks differ by 1/3 on average, and their squared difference is 1/6.
    typical = a.shape[1] / (3 * setting.power)
    distance = cdist(a, b, "cityblock" if setting.power == 1 else "sqeuclidean") / typical
    return setting.reach * np.exp(-distance / setting.reach)


def _solve(gram: Array, y: Array, weights: Array, noise: float) -> tuple[Array, Array]:
    """Return the mean and the dual weights, reweighted towards the least absolute error."""
    mean, trust = np.average(y, axis=0, weights=weights), weights
    for _ in range(4):
        factor = cho_factor(gram + np.diag(noise / trust), check_finite=False)
        dual = cho_solve(factor, y - mean, check_finite=False)
        misfit = np.linalg.norm(dual, axis=1) / trust + 1e-12
        trust = weights / np.maximum(misfit / misfit.mean(), 0.3)
    return mean, dual


def _choose(ranked: Array, y: Array, weights: Array, rows: Training) -> Setting:
    """Leave the first setting only for one that beats it by two standard errors over groups."""
    errors, splits = np.zeros((len(SETTINGS), len(y))), rows.splits()
    if not splits:
        return SETTINGS[0]
    for error, setting in zip(errors, SETTINGS, strict=True):
        gram = _kernel(ranked, ranked, setting)
        for train, test in splits:
            mean, dual = _solve(gram[train][:, train], y[train], weights[train], setting.noise)
            error[test] += abs((mean + gram[test][:, train] @ dual).clip(0, 1) - y[test]).mean(
                axis=1
            )
    gains = weights * (errors[0] - errors)
    sure = [evidence(gain, rows) > 0 for gain in gains]
    return SETTINGS[np.argmax(sure * gains.sum(axis=1))]

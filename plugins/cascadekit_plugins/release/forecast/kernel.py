"""Whole curves from those of similar formulations, by robust kernel ridge regression."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cascadekit import Array, SavedState, State, Training
from cascadekit_plugins.release.forecast.blend import group_numbers, is_sure
from cascadekit_plugins.release.forecast.curves import CurveData, DualCurves
from cascadekit_plugins.release.forecast.grid import angle, unangle
from cascadekit_plugins.release.forecast.scaling import likeness


class Setting(NamedTuple):
    """The arguments of `likeness`, and the ridge penalty."""

    reach: float
    power: int
    noise: float


# The first suits profiles gathered from many sources, the last a designed experiment.
SETTINGS = (
    Setting(30, 1, 0.3),
    Setting(3, 1, 1.5),
    Setting(3, 1, 0.03),
    Setting(3, 2, 0.03),
    Setting(10, 2, 0.003),
)
# Larger tables are sampled.
MAX_PROFILES = 1500
TUNING_PROFILES = 400


class KernelCurves(DualCurves):
    """Kernel ridge regression from a formulation to its release at every knot.

    Attributes:
        setting_: How smooth the fit is, as chosen on the stage's own folds.
    """

    def learn(self, data: CurveData) -> None:
        y = angle(data.measured.at(self.knots_))
        weights = data.profile_weights / np.sqrt(data.group_sizes)
        order = np.random.default_rng(data.rows.seed).permutation(len(y))
        few = np.sort(order[:TUNING_PROFILES])
        self.setting_ = _choose(data.X[few], y[few], weights[few], data.rows.take(data.first[few]))
        kept = np.sort(order[:MAX_PROFILES])
        self.known_ = data.X[kept]
        gram = likeness(self.known_, self.known_, self.setting_.reach, self.setting_.power)
        self.mean_, self.dual_ = _solve(gram, y[kept], weights[kept], self.setting_.noise)

    def infer(self, X: Array) -> Array:
        alike = likeness(X, self.known_, self.setting_.reach, self.setting_.power)
        return unangle(self.mean_ + alike @ self.dual_)

    def write_state(self) -> State:
        return super().write_state() | self.setting_._asdict()

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        self.setting_ = Setting(*map(state.number, Setting._fields))


def _solve(gram: Array, y: Array, weights: Array, noise: float) -> tuple[Array, Array]:
    """Return the mean and the dual weights, reweighted towards the least absolute error."""
    mean = np.average(y, axis=0, weights=weights)
    trust = weights
    for _ in range(4):
        factor = cho_factor(gram + np.diag(noise / trust), check_finite=False)
        dual = cho_solve(factor, y - mean, check_finite=False)
        # A ridge's residuals are its dual weights times the noise, so they need no prediction.
        misfit = np.linalg.norm(dual, axis=1) / trust + 1e-12
        trust = weights / np.maximum(misfit / misfit.mean(), 0.3)
    return mean, dual


def _choose(X: Array, y: Array, weights: Array, rows: Training) -> Setting:
    """Leave the first setting only for one that clearly beats it."""
    errors = np.zeros((len(SETTINGS), len(y)))
    splits = rows.splits()
    for error, setting in zip(errors, SETTINGS, strict=True):
        gram = likeness(X, X, setting.reach, setting.power)
        for train, test in splits:
            mean, dual = _solve(gram[train][:, train], y[train], weights[train], setting.noise)
            predicted = unangle(mean + gram[test][:, train] @ dual)
            error[test] += abs(predicted - unangle(y[test])).mean(axis=1)
    gains = weights * (errors[0] - errors)
    sure = [is_sure(np.bincount(group_numbers(rows), gain)) for gain in gains]
    return SETTINGS[np.argmax(sure * gains.sum(axis=1))]

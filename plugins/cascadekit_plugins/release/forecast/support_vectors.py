"""A smooth surface over formulation and time, in which any columns may interact."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVR

from cascadekit import Array
from cascadekit_plugins.release.forecast.curves import CurveData, DualCurves

GAMMA = 0.4
# SVR's cost grows with the square of the points, so it reads a sample, at some of the knots.
MAX_POINTS = 3000
TIMES = 16
# A profile is trusted for this multiple of its last measured time.
BEYOND = 1.5


class SupportVectorCurves(DualCurves):
    """Support vector regression on the profiles' values at the knots."""

    def learn(self, data: CurveData) -> None:
        X = self._stretched(data.X)
        place = np.linspace(0, 3, len(self.knots_))[:, None]
        ends = np.array([times[-1] for times, _ in data.measured.points])
        slots = np.unique(np.linspace(1, len(self.knots_) - 1, TIMES).round().astype(int))
        profile, slot = np.nonzero((self.knots_[slots] <= BEYOND * ends[:, None]) | (slots == 1))
        kept = np.sort(np.random.default_rng(data.rows.seed).permutation(len(slot))[:MAX_POINTS])
        profile, slot = profile[kept], slots[slot[kept]]
        weights = (data.profile_weights / data.group_sizes)[profile]
        released = data.measured.at(self.knots_)[profile, slot].round(9)
        points = np.column_stack([X[profile], place[slot]])
        svr = SVR(C=0.3, gamma=GAMMA, epsilon=0.05).fit(points, released, weights / weights.mean())
        # The kernel is one of formulations times one of times, so time is summed out beforehand.
        used, owner = np.unique(profile[svr.support_], return_inverse=True)
        dual = np.zeros((len(used), len(place)))
        dual[owner, slot[svr.support_]] = svr.dual_coef_[0]
        self.known_ = X[used]
        self.dual_ = dual @ _gaussian(place, place)
        self.mean_ = np.full(len(place), svr.intercept_[0])

    def infer(self, X: Array) -> Array:
        return self.mean_ + _gaussian(self._stretched(X), self.known_) @ self.dual_

    def _stretched(self, X: Array) -> Array:
        """Give the formulation the same say against time, however many columns it has."""
        return X * np.sqrt(13 / X.shape[1])


def _gaussian(a: Array, b: Array) -> Array:
    return np.exp(-GAMMA * cdist(a, b, "sqeuclidean"))

"""S-shaped curves whose pace and shape follow from the formulation."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cascadekit import Array
from cascadekit_plugins.release.forecast.curves import CurveData, DualCurves
from cascadekit_plugins.release.forecast.scaling import likeness

REACH = 30
PENALTY = 0.03
# The kernel is approximated from this many formulations (Nystrom's method).
LANDMARKS = 400
# Errors under this count by their square, and larger ones by their size.
SMALL_ERROR = 0.05


class SigmoidCurves(DualCurves):
    """A log-logistic curve, fitted to all measurements at once by their absolute error.

    Each column shifts, tilts and bends the curve, and these effects add up. So factors of a rate
    multiply, as they do in diffusion and erosion.
    """

    by_rank = True

    def learn(self, data: CurveData) -> None:
        chosen = np.random.default_rng(data.rows.seed).permutation(len(data.X))[:LANDMARKS]
        self.known_ = data.X[np.sort(chosen)]
        strengths, axes = np.linalg.eigh(likeness(self.known_, self.known_, REACH))
        strong = strengths > 1e-3
        # Scaled so that the loss curves alike along every axis, which takes far fewer steps.
        ease = 1 / np.sqrt(PENALTY + 0.3 * strengths[strong])
        axes = axes[:, strong] * ease / np.sqrt(strengths[strong])
        penalty = PENALTY * ease[:, None] ** 2
        features = likeness(data.X, self.known_, REACH) @ axes
        logs = np.log(data.times)
        centre = logs.mean()
        spread = max(logs.std(), 1e-3)
        own, shared = _shapes((logs - centre) / spread)
        profile = data.profile
        weights = data.weights / (np.sqrt(data.group_sizes) * np.bincount(profile))[profile]
        weights *= len(features) / weights.sum()

        def unpacked(x: Array) -> tuple[Array, Array]:
            """Return the weights of the shared shapes, and each feature's effects on the others."""
            return x[: shared.shape[1]], x[shared.shape[1] :].reshape(len(ease), -1)

        def loss(x: Array) -> tuple[float, Array]:
            common, effects = unpacked(x)
            predicted = expit(((features @ effects)[profile] * own).sum(axis=1) + shared @ common)
            errors = predicted - data.fraction
            sizes = np.hypot(errors, SMALL_ERROR)
            by_logit = weights * errors / sizes * predicted * (1 - predicted)
            by_shape = np.column_stack([np.bincount(profile, by_logit * shape) for shape in own.T])
            by_effect = features.T @ by_shape + penalty * effects
            gradient = np.r_[by_logit @ shared, by_effect.ravel()]
            return weights @ sizes + (penalty * effects**2).sum() / 2, gradient

        start = np.zeros(shared.shape[1] + len(ease) * own.shape[1])
        start[1] = 10  # One rising curve for all formulations.
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40})
        common, effects = unpacked(found.x)
        own, shared = _shapes((np.log(self.knots_.clip(self.knots_[1])) - centre) / spread)
        self.mean_ = shared @ common
        self.dual_ = axes @ effects @ own.T

    def infer(self, X: Array) -> Array:
        return expit(self.mean_ + likeness(X, self.known_, REACH) @ self.dual_)


def _shapes(z: Array) -> tuple[Array, Array]:
    """Return functions of log time: those that formulations vary in, and those that all share."""
    z = z.round(9)  # The same steps then follow in any unit of time.
    level, late = np.ones(len(z)), np.maximum(z, 0)
    own = np.column_stack([level, 0.5 * z, 0.3 * (late - 0.4)])
    return own, np.column_stack([level, z, late, np.maximum(z - 1, 0), np.minimum(z + 1, 0)]) / 7

"""Finds the shares of parents in a weighted mean: they are at least 0 and sum to 1.

`outputs` has the shape (parents, rows, targets).
"""

from collections.abc import Callable

import numpy as np
from attrs import frozen
from scipy.optimize import minimize, nnls

from cascadekit import Array

# SLSQP cannot step back from an infinite loss.
_LARGEST_LOSS = 1e9


@frozen(eq=False)
class ShareSolver:
    """How the shares are found.

    Attributes:
        caution: For each parent, the penalty on the square of its share, counted in rows.
        least_share: A smaller share becomes 0, so that its parent need not run.
        tolerance: The relative gain in loss at which `least_loss` stops.
        most_steps: The most steps of `least_loss`.
    """

    caution: Array
    least_share: float = 1e-6
    tolerance: float = 1e-6
    most_steps: int = 100

    def least_squares(self, outputs: Array, y: Array, weights: Array) -> Array:
        """Return the shares with the least penalised squared error, which are exact."""
        errors = (outputs - y) * np.sqrt(weights)[:, None]
        errors = errors.reshape(len(outputs), -1).T
        sizes = np.sqrt((errors**2).mean(axis=0))
        if not sizes.all():
            return np.eye(len(sizes))[sizes.argmin()]
        # The ridge penalty: for each parent, `caution` imagined rows on which it alone errs, by
        # as much as it usually does. So many poor parents together draw no weight from a good one.
        penalty = np.diag(np.sqrt(self.caution * y.shape[1]) * sizes / sizes.min())
        # A blend's error is the blend of the errors. `nnls` takes no equality, so a last row asks
        # softly for a sum of 1. That only shrinks the optimum, and rescaling recovers it exactly.
        system = np.vstack([errors / sizes.min(), penalty, np.ones(len(sizes))])
        wanted = np.r_[np.zeros(len(system) - 1), 1.0]
        shares, _ = nnls(system, wanted)
        return self._without_traces(shares)

    def least_loss(self, outputs: Array, loss_of: Callable[[Array], float], start: Array) -> Array:
        """Minimise any loss of the blend, with a penalty of about the size of least squares'."""

        def loss(shares: Array) -> float:
            return loss_of(np.tensordot(shares, outputs, 1))

        alone = np.eye(len(start))
        losses = np.array([loss(shares) for shares in alone])
        best_alone = alone[losses.argmin()]
        if len(start) == 1 or not np.isfinite(losses.min()):
            return best_alone
        size = abs(losses.min()) or 1.0
        strength = self.caution / (2 * outputs.shape[1])

        def penalised(shares: Array) -> float:
            return min(loss(shares) / size, _LARGEST_LOSS) + float(strength @ shares**2)

        off_the_bounds = 0.9 * start + 0.1 / len(start)
        found = minimize(
            penalised,
            off_the_bounds,
            method="SLSQP",
            bounds=[(0, 1)] * len(start),
            constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
            options={"maxiter": self.most_steps, "ftol": self.tolerance},
        ).x
        # On a loss with kinks or steps, the search may end at a worse place than it began.
        return min([best_alone, start, self._without_traces(found)], key=penalised)

    def _without_traces(self, shares: Array) -> Array:
        shares = shares / shares.sum()
        is_kept = shares >= min(self.least_share, shares.max())
        shares = np.where(is_kept, shares, 0.0)
        return shares / shares.sum()

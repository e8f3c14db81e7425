"""CV+ intervals, which a model from a file of format 1 gave and so goes on giving."""

import numpy as np
from attrs import define

from cascadekit.arrays import Array, Index
from cascadekit.engine.predictor import Predictor
from cascadekit.intervals.conformal import votes_needed
from cascadekit.table.table import Table

_BISECTIONS = 40


@define(eq=False)
class CVPlus:
    """Each held-out row votes for its fold model's prediction, plus and minus its own error.

    Attributes:
        models: The fold models.
        fold: For each held-out row, the position of the model that predicted it.
        errors: Its absolute error, with a column per target.
        votes: Its share of a vote.
        unit: What has a whole vote: `"rows"` or `"groups"`.
    """

    models: list[Predictor]
    fold: Index
    errors: Array
    votes: Array
    unit: str

    def bounds(self, X: Table, level: float) -> Array:
        """Return bounds of the shape (rows, targets, 2)."""
        needed = votes_needed(level, round(self.votes.sum()), self.unit)
        centres = np.stack([model.output(X) for model in self.models], axis=1)
        bounds = np.empty((len(X), self.errors.shape[1], 2))
        for j, errors in enumerate(self.errors.T):
            bounds[:, j, 0] = -self._quantile(-centres[:, :, j], errors, needed)
            bounds[:, j, 1] = self._quantile(centres[:, :, j], errors, needed)
        return np.sort(bounds, axis=2)

    def _quantile(self, centres: Array, errors: Array, needed: float) -> Array:
        """For each row, the least `centre + error` with `needed` votes at or below it.

        Found by bisection on each fold's sorted errors, so no rows x errors matrix is built.
        """
        order = np.argsort(errors)
        errors, votes, fold = errors[order], self.votes[order], self.fold[order]
        by_fold = [
            (errors[fold == k], np.r_[0.0, np.cumsum(votes[fold == k])])
            for k in range(len(self.models))
        ]
        typical = errors[np.searchsorted(np.cumsum(votes), needed)]
        low = centres.min(axis=1) + typical
        high = centres.max(axis=1) + typical
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            below = sum(
                tally[np.searchsorted(own_errors, middle - centres[:, k], side="right")]
                for k, (own_errors, tally) in enumerate(by_fold)
            )
            low = np.where(below < needed, middle, low)
            high = np.where(below < needed, high, middle)
        return high

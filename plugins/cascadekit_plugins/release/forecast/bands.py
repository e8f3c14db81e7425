"""Uncertainty bands from held-out errors, whose edges are possible curves themselves."""

from numbers import Real

import numpy as np

from cascadekit import Array, Index, ParameterError
from cascadekit_plugins.release.forecast import grid


class Bands:
    """Conformal bands, as wide as the held-out errors at each time and height.

    Errors are taken between angles, arcsin(sqrt(fraction)), so a band narrows towards 0 and 1
    and never leaves them. Each group has one vote, shared by its rows.
    """

    def __init__(self, times: Array, actual: Array, predicted: Array, groups: Index) -> None:
        self.knots = grid.knots_for(times)
        later = times > 0
        place = grid.position(self.knots, times[later])
        errors = abs(grid.angle(actual) - grid.angle(predicted))[later]
        _, voter, counts = np.unique(groups[later], return_inverse=True, return_counts=True)
        votes, self.voters = 1 / counts[voter], len(counts)
        slots = np.arange(len(self.knots))
        reach = max(len(slots) / 12, 0.5)
        nearby = (votes * np.exp(-abs(place - slot) / reach) for slot in slots)
        self.widths = np.array([np.average(errors, weights=w) for w in nearby]) + 1e-9
        scores = errors / np.interp(place, slots, self.widths)
        order = np.argsort(scores)
        self.scores, self.tally = scores[order], np.cumsum(votes[order])

    def around(self, curves: Array, level: float) -> tuple[Array, Array]:
        """Return the lower and the upper edge for curves that are given at `knots`."""
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ParameterError(f"level must lie between 0 and 1, such as 0.9: got {level!r}.")
        # A guarantee would set aside a whole vote for the new group, as if all its rows were the
        # worst. Half a vote gives up the guarantee, and allows 90% bands from five groups.
        needed = level * (self.voters + 0.5) - 1e-9
        if needed > self.voters:
            raise ParameterError(
                f"{self.voters} held-out groups support bands up to level "
                f"{self.voters / (self.voters + 0.5):.3f}, not {level}. Ask for a lower level, or "
                "fit on more groups."
            )
        margin = self.scores[np.searchsorted(self.tally, needed)] * self.widths
        lower, upper = (grid.unangle(grid.angle(curves) + sign * margin) for sign in (-1, 1))
        upper[:, 0] = 0
        lower = np.minimum.accumulate(lower[:, ::-1], axis=1)[:, ::-1]
        return lower, np.maximum.accumulate(upper, axis=1)

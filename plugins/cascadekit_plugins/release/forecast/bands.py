"""What held-out errors say about a new curve: bands, and plausible outcomes."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from cascadekit import Array, ConformalScores, Index, SavedState, State
from cascadekit_plugins.release.forecast import grid

# Each is used with both signs.
ERROR_CURVES = 128
# Each is also scaled by a factor near 1, whose logarithm has this SD. Otherwise the safest recipe
# would be the one that just dodges the error of the worst profile.
BLUR = 0.3
# A conformal guarantee would reserve one group's weight for the new group, as if its errors were
# the worst. Reserving half gives up the guarantee, but allows 90% bands from five groups.
RESERVE = 0.5


class HeldOutPoints(NamedTuple):
    """A value for each held-out measurement. Release is a fraction of the dose."""

    times: Array
    actual: Array
    predicted: Array
    profile: Index
    groups: Index


class Bands(NamedTuple):
    """Conformal bands, as wide as the held-out errors at each time and height.

    Errors are taken between angles, arcsin(sqrt(fraction)), so a band narrows towards 0 and 1
    and never leaves them. Each group has one vote, shared by its rows.

    Attributes:
        knots: The times at which the rest is given.
        widths: The typical size of an error.
        scores: The errors, in units of those widths.
        error_curves: The signed errors of whole profiles, a row each, all equally likely.
    """

    knots: Array
    widths: Array
    scores: ConformalScores
    error_curves: Array

    @classmethod
    def of(cls, points: HeldOutPoints) -> Self:
        """Learn from held-out predictions."""
        knots = grid.knots_for(points.times)
        times, actual, predicted, profile, groups = (part[points.times > 0] for part in points)
        place = grid.position(knots, times)
        errors = grid.angle(actual) - grid.angle(predicted)
        votes = 1 / np.bincount(groups)[groups]
        slots = np.arange(len(knots))
        reach = max(len(slots) / 12, 0.5)
        nearby = (votes * np.exp(-abs(place - slot) / reach) for slot in slots)
        widths = np.array([np.average(abs(errors), weights=weights) for weights in nearby]) + 1e-9
        scaled = errors / np.interp(place, slots, widths)

        # Profiles are drawn at even steps through their votes, and read at every knot.
        order = np.lexsort((place, profile))
        steps = (np.arange(ERROR_CURVES) + 0.5) / ERROR_CURVES * votes.sum()
        drawn = profile[order][np.searchsorted(np.cumsum(votes[order]), steps)]
        rows = (order[profile[order] == number] for number in drawn)
        curves = np.array([widths * np.interp(slots, place[own], scaled[own]) for own in rows])
        curves *= _factors_near_one(ERROR_CURVES)[:, None]
        return cls(knots, widths, ConformalScores.of(abs(scaled), groups), curves)

    def margins(self, level: float) -> Array:
        """Return the angle at each knot that holds this share of a new group's errors."""
        return self.scores.quantile(level, RESERVE) * self.widths

    def around(self, curves: Array, level: float) -> tuple[Array, Array]:
        """Return the lower and the upper edge, both possible, for curves given at `knots`."""
        margin = self.margins(level)
        lower, upper = (grid.unangle(grid.angle(curves) + sign * margin) for sign in (-1, 1))
        upper[:, 0] = 0
        lower = np.minimum.accumulate(lower[:, ::-1], axis=1)[:, ::-1]
        return lower, np.maximum.accumulate(upper, axis=1)

    def outcomes(self, curves: Array, times: Array) -> Array:
        """Add each error curve to each of `curves`, which are given at `times`."""
        place = grid.position(self.knots, times)
        slots = np.arange(len(self.knots))
        shares = np.array([np.interp(place, slots, unit) for unit in np.eye(len(slots))])
        errors = self.error_curves @ shares * (times > 0)
        return grid.unangle(grid.angle(curves)[:, None] + np.vstack([errors, -errors]))

    def write_state(self) -> State:
        """Return what a model file keeps."""
        return self._asdict()

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Read what `write_state` returned."""
        knots = grid.read_knots(state)
        return cls(
            knots,
            state.array("widths", len(knots)),
            state.instance("scores", ConformalScores),
            state.array("error_curves", None, len(knots)),
        )


def _factors_near_one(count: int) -> Array:
    """Return log-normal factors with a mean of 1, of which any few neighbours are well spread."""
    golden_ratio = (1 + np.sqrt(5)) / 2
    shares = (np.arange(1, count + 1) * golden_ratio) % 1
    return np.exp(BLUR * ndtri(shares) - BLUR**2 / 2)

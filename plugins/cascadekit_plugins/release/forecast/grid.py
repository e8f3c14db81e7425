"""Curves as their values at a few fixed times, the knots. Nothing here depends on time's unit.

Between knots a curve is straight against the square root of time, as diffusion is at first.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from cascadekit import Array, DataError, Index, SavedState

KNOTS = 32


def knots_for(times: Array) -> Array:
    """Return zero, then measured times that are as dense as the measurements."""
    later = times[times > 0]
    if not len(later):
        raise DataError("No release was measured after time zero, so there is no curve to learn.")
    if len(np.unique(later)) > KNOTS:
        later = np.quantile(later, np.linspace(0, 1, KNOTS), method="nearest")
    return np.r_[0.0, np.unique(later)]


def read_knots(state: SavedState) -> Array:
    """Return the knots in a model file, checked."""
    knots = state.array("knots", None)
    rising = len(knots) > 1 and knots[0] == 0 and (np.diff(knots) > 0).all()
    state.require(rising, "knots", "do not rise from zero")
    return knots


def position(knots: Array, times: Array) -> Array:
    """Return times in knots: 2.5 lies between the third and the fourth."""
    return np.interp(np.sqrt(times), np.sqrt(knots), np.arange(len(knots)))


def read(curves: Array, knots: Array, which: Index, times: Array) -> Array:
    """Return the curves `which` at `times`. A curve stays level after the last knot."""
    place = position(knots, times)
    before = np.minimum(place.astype(np.intp), len(knots) - 2)
    low, high = curves[which, before], curves[which, before + 1]
    return np.minimum(low + (high - low) * (place - before), high)


def possible(curves: Array) -> Array:
    """Return the nearest curves that start at 0, never fall and stay within 0..1."""
    curves = curves.copy()
    for row in np.flatnonzero((np.diff(curves[:, 1:]) < 0).any(axis=1)):
        curves[row, 1:] = isotonic_regression(curves[row, 1:]).x
    curves[:, 0] = 0
    return curves.clip(0, 1)


def angle(fraction: Array) -> Array:
    """Return arcsin(sqrt(fraction)), on which errors are alike near 0, near 1 and between."""
    return np.arcsin(np.sqrt(fraction.clip(0, 1)))


def unangle(angles: Array) -> Array:
    return np.sin(angles.clip(0, np.pi / 2)) ** 2


class Measured:
    """Measured profiles, each made a possible curve that can be read at any time."""

    def __init__(self, profile: Index, times: Array, fraction: Array, weights: Array) -> None:
        self.points = []
        order = np.argsort(profile, kind="stable")
        for rows in np.split(order, np.cumsum(np.bincount(profile))[:-1]):
            rows = rows[times[rows] > 0]
            own, slot = np.unique(times[rows], return_inverse=True)
            totals = np.bincount(slot, weights[rows])
            means = np.bincount(slot, weights[rows] * fraction[rows]) / totals
            rising = isotonic_regression(means, weights=totals).x.clip(0, 1)
            self.points.append((np.r_[0.0, own], np.r_[0.0, rising]))

    def at(self, times: Array) -> Array:
        """Return a row for each profile."""
        return np.array([_continued(own, released, times) for own, released in self.points])


def _continued(own: Array, released: Array, times: Array) -> Array:
    """Interpolate a profile and, after its last point, follow the trend of its second half.

    Slow profiles are often stopped early: holding them level would teach a plateau that nobody saw.
    """
    inside = np.interp(np.sqrt(times), np.sqrt(own), released)
    halfway = np.interp(own[-1] / 2, own, released)
    # The Weibull curve through those two points. Its exponent is capped, as the trend is rough.
    before, last = -np.log1p(-np.clip([halfway, released[-1]], 1e-9, 0.99))
    weibull = -np.expm1(-last * (times / own[-1]) ** min(np.log2(last / before), 1.5))
    return np.where(times > own[-1], np.maximum(inside, weibull), inside)

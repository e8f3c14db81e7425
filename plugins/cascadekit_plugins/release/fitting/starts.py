"""Start values, found by matching each profile against a library of the model's curves."""

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.release.fitting.points import Points
from cascadekit_plugins.release.fitting.space import Space

# Shares of the longest time. Early samples are spaced by ratios and late ones evenly.
GRID = np.concatenate([np.geomspace(1e-5, 0.15, 36, endpoint=False), np.linspace(0.15, 1, 28)])


class Library:
    """Curves of one model up to the time `horizon`, with the coordinates that drew them."""

    def __init__(self, space: Space, horizon: float) -> None:
        size = min(128 * 4 ** (len(space.low) - 1), 4096)
        if not space.unit_free:
            size *= 4  # Profiles of different lengths then share one library.
        coordinates = space.clip(space.coordinates(_draw(space, size, horizon)))
        curves = space.model.curve(horizon * GRID[:, None], *space.values(coordinates)[:, None])
        # A curve stuck at 0 or 1 has no slope to follow, and a huge one matches nothing.
        usable = (abs(curves) < 1e4).all(axis=0)
        alive = usable & (np.ptp(curves, axis=0) > 1e-6)
        keep = alive if alive.any() else usable
        curves = curves[:, keep]
        self.horizon = horizon
        self.coordinates = coordinates[:, keep]
        self.ranked = np.argsort(self.coordinates, axis=1, kind="stable")
        # (f - y)^2 = f^2 - 2 f y + y^2, so one matrix product compares all profiles and curves.
        self.terms = np.vstack([curves**2, -2 * curves])
        # A curve that starts or stops abruptly has a minimum between every two measured times.
        rises = abs(np.diff(curves, axis=0))
        abrupt = (rises[1:] * rises[:-1] == 0) & (rises[1:] + rises[:-1] > 1e-3)
        self.has_corners = abrupt.any(axis=0).sum() > 0.1 * keep.sum()

    def outside(self, coordinates: Array) -> Array:
        """Mark the columns that lie beyond nearly all of the library, as dead ends do."""
        trim = self.ranked.shape[1] // 50
        lowest = np.take_along_axis(self.coordinates, self.ranked[:, [trim]], axis=1)
        highest = np.take_along_axis(self.coordinates, self.ranked[:, [-1 - trim]], axis=1)
        return np.any((coordinates < lowest) | (coordinates > highest), axis=0)

    def match(self, points: Points, parts: int, closest: int, screen: bool) -> tuple[Index, Array]:
        """Return several starts for each profile: whose each is, and its coordinates.

        So that they differ, they are the best curve in each of `parts` parts of each parameter's
        range, besides the `closest` best of all. `screen` may drop the hopeless ones.
        """
        misfits = self._misfits(points)
        strata = [part for row in self.ranked for part in np.array_split(row, parts) if len(part)]
        picks = [part[misfits[:, part].argmin(axis=1)] for part in strata]
        if closest < misfits.shape[1]:
            picks += list(misfits.argpartition(closest, axis=1)[:, :closest].T)
        picked = np.sort(picks, axis=0).T
        keep = np.diff(picked, axis=1, prepend=-1) != 0  # A curve may be picked several times.
        # With few parameters the library is dense, so a bad start in it seldom leads anywhere.
        if screen and len(self.coordinates) <= 2:
            squares = points.total(points.y**2)[:, None]
            sse = np.take_along_axis(misfits, picked, axis=1) + squares
            keep &= sse <= 3 * abs(sse.min(axis=1, keepdims=True)) + 0.02 * squares
        return np.nonzero(keep)[0], self.coordinates[:, picked[keep]]

    def _misfits(self, points: Points) -> Array:
        """Return about each profile's (rows) SSE to each curve (columns), less its sum of y^2."""
        position = np.interp(points.t / self.horizon, GRID, np.arange(len(GRID)))
        left = np.minimum(position.astype(np.intp), len(GRID) - 2)
        weight = (points.t > 0) * (1.0 if points.weights is None else points.weights)
        # Each point is shared between its two neighbours on the grid.
        left_cell = points.spread(np.arange(len(points)) * len(GRID)) + left
        cells = np.concatenate([left_cell, left_cell + 1])
        shares = weight * np.array([1 - position + left, position - left])
        on_grid = [
            np.bincount(cells, part.ravel(), len(points) * len(GRID)).reshape(len(points), -1)
            for part in (shares, shares * points.y)
        ]
        return np.hstack(on_grid) @ self.terms


def _draw(space: Space, size: int, horizon: float) -> Array:
    """Spread values evenly: mostly of order 1, with long tails, and on many time scales."""
    *shares, stretch = _even_points(len(space.low) + 1, size)
    rows = []
    for share, low, high, timed, logged in zip(
        shares, space.low, space.high, space.timed, space.logged, strict=True
    ):
        odds = share / (1 - share)
        if space.law is None and logged:
            # No law will move these values to the table's time scale, so they must reach it.
            odds = odds ** (2 + abs(np.log10(horizon)))
        # Of a timed parameter's bounds only the sign holds before the law has moved it.
        if timed and low >= 0:
            rows.append(odds)
        elif timed and high <= 0:
            rows.append(-odds)
        elif timed or (low == -np.inf and high == np.inf):
            rows.append((odds - 1 / odds) / 2)
        elif logged and low > 0 and high < np.inf:
            rows.append(low * (high / low) ** share)
        elif low == -np.inf:
            rows.append(high - odds)
        elif high - low <= 3 and not logged:
            rows.append(low + (high - low) * share)
        else:
            rows.append(low + odds / (1 + odds / (high - low)))
    if space.law is None:
        return np.array(rows)
    time_scales = horizon * 0.3 * (stretch / (1 - stretch)) ** 1.3
    return space.law.convert(np.array(rows), time_scales)


def _even_points(dimensions: int, size: int) -> Array:
    """Return Roberts' low-discrepancy sequence in the open unit cube, a row per dimension."""
    ratio = 2.0  # Converges to the root of x^(dimensions + 1) = x + 1.
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return ((0.5 + np.outer(steps, np.arange(size))) % 1).clip(1e-4, 1 - 1e-4)

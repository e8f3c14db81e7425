"""Columns that hold a formulation's own release at some early time."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from attrs import evolve

from cascadekit import Array, Columns, SavedState, State, Table
from cascadekit_plugins.release.forecast.grid import Measured, angle

# With fewer profiles, an ordinary column could match the release at some time by chance.
MIN_PROFILES = 8
# A column matches if it misses the profiles by less than this share of its own spread.
# Once one does, its neighbours are believed more readily.
MISMATCH = 0.3
MISMATCH_OF_OTHERS = 0.6
WHOLES = (1.0, 100.0)


class Match(NamedTuple):
    """The time at which a column is closest to the profiles' release, and in what scale."""

    time: float
    name: str
    whole: float
    mismatch: float


def _match(X: Table, name: str, released: Array, times: Array, fewest: int) -> Match | None:
    """Compare a column with each profile's (rows) release at each of `times` (columns)."""
    cells = X.dense()[:, X.columns.position(name)]
    known = ~np.isnan(cells)
    if X.columns.kind(name) != "number" or known.sum() < fewest:
        return None
    cells, released = cells[known], released[known]
    # The column need not be in the scale of the target.
    misses = [abs(cells[:, None] - whole * released) for whole in WHOLES]
    least = [miss.mean(axis=0).min() for miss in misses]
    scale = int(np.argmin(least))
    # By the root of the misses, so that a few coarsely sampled profiles do not move it.
    time = times[np.sqrt(misses[scale]).mean(axis=0).argmin()]
    spread = abs(cells - np.median(cells)).mean()
    return Match(float(time), name, WHOLES[scale], least[scale] / spread if spread else np.inf)


class Early(NamedTuple):
    """Early measurements, through which predicted curves are bent.

    Attributes:
        times: Each such column's time, earliest first.
        wholes: The whole dose in each one's scale.
    """

    times: dict[str, float]
    wholes: Array

    @classmethod
    def of(
        cls, X: Table, measured: Measured, knots: Array, given: Mapping[str, Any] | None
    ) -> Self:
        """Take the `given` columns, or else find them by their values, whatever their names."""
        if given is None:
            times = np.unique(np.r_[knots[1:], np.geomspace(knots[1], knots[-1], 160)])
            released = measured.at(times)
            found = [_match(X, name, released, times, MIN_PROFILES) for name in X.columns.names]
            matches = [match for match in found if match and match.mismatch < MISMATCH_OF_OTHERS]
            if not any(match.mismatch < MISMATCH for match in matches):
                matches = []
        else:
            times = np.array(list(given.values()), dtype=float)
            released = measured.at(times)
            found = [_match(X, n, released[:, [j]], times[[j]], 1) for j, n in enumerate(given)]
            matches = [match for match in found if match]
        matches.sort()
        return cls({m.name: m.time for m in matches}, np.array([m.whole for m in matches]))

    def write_state(self) -> State:
        """Return what a model file keeps."""
        times = np.array(list(self.times.values()), dtype=float)
        return {"names": list(self.times), "times": times, "wholes": self.wholes}

    @classmethod
    def from_state(cls, state: SavedState, knots: Array) -> Self:
        """Read what `write_state` returned."""
        names = state.instance("names", list)
        times = state.array("times", len(names))
        state.require(np.isin(times, knots).all(), "times", "are not among the knots")
        return cls(dict(zip(names, times.tolist(), strict=True)), state.array("wholes", len(names)))

    def _measured(self, X: Table) -> Array:
        return (X.select(list(self.times)).dense() / self.wholes).clip(0, 1)

    def features(self, X: Table) -> Table:
        """Spread out small measurements, and add the last rise, which tells a burst from a rate."""
        if not self.times:
            return X
        angles = angle(self._measured(X))
        values = X.dense().copy()
        values[:, [X.columns.position(name) for name in self.times]] = angles
        rise = np.diff(angles[:, -2:])
        added = Table(rise, Columns(("early rise",) * rise.shape[1]), X.complete)
        return evolve(X, values=values, memo=None).join(added)

    def bend(self, curves: Array, knots: Array, X: Table) -> Array:
        """Stretch each curve between its measurements. `knots` must include their times."""
        if not self.times:
            return curves
        slots = np.searchsorted(knots, list(self.times.values()))
        measured = self._measured(X)
        # A slight tilt tells apart the times at which a curve is level.
        tilted = (curves + 1e-6 * np.sqrt(knots / knots[-1])) / (1 + 1e-6)
        bent = curves.copy()
        for row in np.flatnonzero(~np.isnan(measured).all(axis=1)):
            known = ~np.isnan(measured[row])
            through = np.maximum.accumulate(measured[row, known])
            bent[row] = np.interp(tilted[row], [0, *tilted[row, slots[known]], 1], [0, *through, 1])
        return bent

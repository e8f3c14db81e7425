"""Columns that hold a formulation's own release at some early time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cascadekit import Array, Columns, Table
from cascadekit_plugins.release.forecast.grid import Measured, angle

# With fewer profiles, an ordinary column could match the release at some time by chance.
MIN_PROFILES = 8
# A column matches if it misses the profiles by less than this share of its own spread.
# Once one does, its neighbours are believed more readily.
MISMATCH, MISMATCH_OF_OTHERS = 0.3, 0.6
WHOLES = (1.0, 100.0)


class Early:
    """Finds early measurements, and bends predicted curves through them.

    They are known by their values, so their names and the unit of time play no part.

    Attributes:
        times: Each such column's time, earliest first.
    """

    def __init__(
        self, X: Table, measured: Measured, knots: Array, given: Mapping[str, Any] | None
    ) -> None:
        tried = np.unique(np.r_[knots[1:], np.geomspace(knots[1], knots[-1], 160)])
        tried = tried if given is None else np.array(list(given.values()), dtype=float)
        released = measured.at(tried)
        found, sure = [], given is not None
        for place, name in enumerate(X.columns.names if given is None else given):
            cells = X.dense()[:, X.columns.position(name)]
            known = ~np.isnan(cells)
            if name in X.columns.levels or known.sum() < (MIN_PROFILES if given is None else 1):
                continue
            slots = np.arange(len(tried)) if given is None else np.array([place])
            cells, curves = cells[known, None], released[known][:, slots]
            # The column need not be in the scale of the target.
            misses = np.array([abs(cells - whole * curves).mean(axis=0) for whole in WHOLES])
            unit = misses.min(axis=1).argmin()
            # By the root of the misses, so that a few coarsely sampled profiles do not move it.
            slot = np.sqrt(abs(cells - WHOLES[unit] * curves)).mean(axis=0).argmin()
            spread = abs(cells - np.median(cells)).mean()
            if given is not None or misses.min() < MISMATCH_OF_OTHERS * spread:
                found.append((float(tried[slots[slot]]), name, WHOLES[unit]))
                sure |= misses.min() < MISMATCH * spread
        found = found if sure else []
        self.times = {name: time for time, name, _ in sorted(found)}
        self.wholes = np.array([whole for *_, whole in sorted(found)])

    def _measured(self, X: Table) -> Array:
        return (X.select(list(self.times)).dense() / self.wholes).clip(0, 1)

    def features(self, X: Table) -> Table:
        """Spread out small measurements, and add the last rise, which tells a burst from a rate."""
        if not self.times:
            return X
        values, angles = X.dense().copy(), angle(self._measured(X))
        values[:, [X.columns.position(name) for name in self.times]] = angles
        rise = np.diff(angles[:, -2:])
        added = Table(rise, Columns(("early rise",) * rise.shape[1]), X.complete)
        return Table(values, X.columns, X.complete).join(added)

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

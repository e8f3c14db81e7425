"""Columns that hold a formulation's own release at some early time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cascadekit import Array, Table
from cascadekit_plugins.release.forecast.grid import Measured

# With fewer profiles, an ordinary column could match the release at some time by chance.
MIN_PROFILES = 8
# A column matches if it misses the profiles by less than this share of its own spread.
MAX_MISMATCH = 0.3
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
        found = []
        for place, name in enumerate(X.columns.names if given is None else given):
            cells = X.dense()[:, X.columns.position(name)]
            known = ~np.isnan(cells)
            if name in X.columns.levels or known.sum() < (MIN_PROFILES if given is None else 1):
                continue
            slots = np.arange(len(tried)) if given is None else np.array([place])
            cells, curves = cells[known, None], released[known][:, slots]
            # The column need not be in the scale of the target.
            misses = np.array([abs(cells - whole * curves).mean(axis=0) for whole in WHOLES])
            unit, slot = np.unravel_index(misses.argmin(), misses.shape)
            spread = abs(cells - np.median(cells)).mean()
            if given is not None or misses.min() < MAX_MISMATCH * spread:
                found.append((float(tried[slots[slot]]), name, WHOLES[unit]))
        self.times = {name: time for time, name, _ in sorted(found)}
        self.wholes = np.array([whole for *_, whole in sorted(found)])

    def bend(self, curves: Array, knots: Array, X: Table) -> Array:
        """Stretch each curve between its measurements. `knots` must include their times."""
        if not self.times:
            return curves
        slots = np.searchsorted(knots, list(self.times.values()))
        measured = (X.select(list(self.times)).dense() / self.wholes).clip(0, 1)
        # A slight tilt tells apart the times at which a curve is level.
        tilted = (curves + 1e-6 * np.sqrt(knots / knots[-1])) / (1 + 1e-6)
        bent = curves.copy()
        for row in np.flatnonzero(~np.isnan(measured).all(axis=1)):
            known = ~np.isnan(measured[row])
            through = np.maximum.accumulate(measured[row, known])
            bent[row] = np.interp(tilted[row], [0, *tilted[row, slots[known]], 1], [0, *through, 1])
        return bent

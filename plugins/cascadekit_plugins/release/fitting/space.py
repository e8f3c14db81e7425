"""The coordinates in which a model is fitted."""

import numpy as np

from cascadekit import Array, DiffusionModel
from cascadekit_plugins.release.fitting.time_law import find_time_law

# Keeps exp finite, in a parameter and in the equation that uses it.
LOG_LIMIT = 300.0


class Space:
    """A model within bounds. Arrays of values or coordinates have a row for each parameter.

    Attributes:
        law: How the parameters follow the unit of time, if they do.
        unit_free: Whether a profile can be fitted with its last time as the unit. A bound such
            as k <= 10 rules that out, as it holds in the table's own unit.
        timed: The parameters that change with that unit.
        logged: The parameters whose coordinate is their logarithm.
        lowest, highest: The limits of the coordinates, as columns.
    """

    def __init__(self, model: DiffusionModel, bounds: Array) -> None:
        self.model = model
        self.low, self.high = low, high = bounds.T
        self.identity = np.eye(len(low))
        self.law = law = find_time_law(model)
        # A rate spans decades and never reaches zero. A lag or a burst does reach it.
        never_zero = (low > 0) | ((low == 0) & self._vanishes_at_zero())
        self.logged = never_zero & (high > 0)
        self.timed = np.zeros(len(low), dtype=bool)
        self.unit_free = False
        if law is not None:
            self.timed = law.scaled | law.shifted
            survive_scaling = np.isin(abs(bounds[law.scaled]), (0, np.inf)).all()
            self.unit_free = bool(survive_scaling and np.isinf(bounds[law.shifted]).all())
            spans_decades = self.timed | (high > 1000 * np.where(low > 0, low, 1))
            self.logged &= spans_decades & ~law.exponents
        # At zero such a parameter would flatten the curve, and leave no slope to come back by.
        floor = np.where(never_zero & ~self.logged & (low == 0), 1e-7 * np.minimum(high, 1), low)
        self.lowest = self.coordinates(floor[:, None])
        self.highest = self.coordinates(high[:, None])
        # In the table's own unit of time, a rate may be of any size.
        self._least_magnitude = np.where(self.timed & (not self.unit_free), 1e-18, 1e-2)[:, None]

    def coordinates(self, values: Array) -> Array:
        result = values.copy()
        result[self.logged] = np.log(values[self.logged]).clip(-LOG_LIMIT, LOG_LIMIT)
        return result

    def values(self, coordinates: Array) -> Array:
        return np.exp(coordinates.T, out=coordinates.copy().T, where=self.logged).T

    def clip(self, coordinates: Array) -> Array:
        return np.minimum(np.maximum(coordinates, self.lowest), self.highest)

    def magnitudes(self, coordinates: Array) -> Array:
        """Return the sizes of which finite differences take a share."""
        own = np.maximum(abs(coordinates), self._least_magnitude)
        return np.where(self.logged[:, None], 1, own)

    def _vanishes_at_zero(self) -> Array:
        """Mark the parameters that leave a flat line or a step when they are zero."""
        typical = np.linspace(0.2, 0.7, len(self.low)).clip(self.low, self.high)
        each_at_zero = typical[:, None] * (1 - self.identity)
        curves = self.model.curve(np.geomspace(1e-3, 1e3, 40), *each_at_zero[:, :, None])
        return (abs(np.diff(curves, axis=1)) > 1e-12).sum(axis=1) < 2

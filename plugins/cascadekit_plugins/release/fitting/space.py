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
        logged: The parameters whose coordinate is their logarithm.
        lowest, highest: The limits of the coordinates, as columns.
    """

    def __init__(self, model: DiffusionModel, bounds: Array) -> None:
        self.model = model
        self.low, self.high = low, high = bounds.T
        self.law = law = find_time_law(model)
        self.timed = law.scaled | law.shifted if law else np.zeros(len(low), dtype=bool)
        self.unit_free = law is not None and bool(
            np.isin(abs(bounds[law.scaled]), (0, np.inf)).all()
            and np.isinf(bounds[law.shifted]).all()
        )
        # A rate spans decades and never reaches zero. A lag or a burst does reach it.
        vital = (low > 0) | ((low == 0) & self._vanishes_at_zero())
        wide = self.timed | (high > 1000 * np.where(low > 0, low, 1)) | (law is None)
        self.logged = vital & wide & (high > 0) & ~(law.exponents if law else np.False_)
        floor = np.where(vital & ~self.logged & (low == 0), 1e-7 * np.minimum(high, 1), low)
        # A finite difference is a share of the value, or of this where the value is near zero.
        self.least_size = np.where(self.timed & (not self.unit_free), 1e-18, 1e-2)[:, None]
        self.lowest, self.highest = (self.coordinates(end[:, None]) for end in (floor, high))

    def coordinates(self, values: Array) -> Array:
        result = values.copy()
        result[self.logged] = np.log(values[self.logged]).clip(-LOG_LIMIT, LOG_LIMIT)
        return result

    def values(self, coordinates: Array) -> Array:
        return np.exp(coordinates.T, out=coordinates.copy().T, where=self.logged).T

    def clip(self, coordinates: Array) -> Array:
        return np.minimum(np.maximum(coordinates, self.lowest), self.highest)

    def _vanishes_at_zero(self) -> Array:
        """Mark the parameters that leave a flat line or a step when they are zero."""
        count = len(self.low)
        typical = np.linspace(0.2, 0.7, count).clip(self.low, self.high)[:, None]
        values = typical * (1 - np.eye(count))
        curves = self.model.curve(np.geomspace(1e-3, 1e3, 40), *values[:, :, None])
        return (abs(np.diff(curves, axis=1)) > 1e-12).sum(axis=1) < 2

"""Many profiles of different lengths, end to end."""

import numpy as np

from cascadekit import Array, Index


class Points:
    """Times, values and weights, with `counts[i]` points in a row for profile i, at least one."""

    def __init__(self, t: Array, y: Array, weights: Array | None, counts: Index) -> None:
        self.t = t
        self.y = y
        self.weights = weights
        self.counts = counts
        self.starts = counts.cumsum() - counts

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, profiles: Index) -> "Points":
        """Return these profiles, which may repeat."""
        counts = self.counts[profiles]
        rows = (self.starts[profiles] - counts.cumsum() + counts).repeat(counts)
        rows += np.arange(len(rows))
        weights = None if self.weights is None else self.weights[rows]
        return Points(self.t[rows], self.y[rows], weights, counts)

    def spread(self, per_profile: Array) -> Array:
        """Repeat each profile's value, on the last axis, for each of its points."""
        return per_profile.repeat(self.counts, axis=-1)

    def total(self, per_point: Array) -> Array:
        """Return each profile's weighted sum over the last axis."""
        weighted = per_point if self.weights is None else per_point * self.weights
        return np.add.reduceat(weighted, self.starts, axis=-1)

    def distinct_times(self) -> Index:
        """Count each profile's different times after zero."""
        is_new = np.diff(self.t, prepend=-1) != 0
        is_new[self.starts] = True
        return np.add.reduceat(is_new & (self.t > 0), self.starts, dtype=np.intp)

    def last_times(self) -> Array:
        return np.maximum.reduceat(self.t, self.starts)

"""Ratios, differences, sums and products of two columns, which trees can only approximate."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve

from cascadekit import Array, Index, Training
from cascadekit_plugins.features.enriched import widened
from cascadekit_plugins.features.pilot import run_pilot

OPERATIONS = (np.divide, np.subtract, np.add, np.multiply)


class Formulas(NamedTuple):
    """For each formula, its two columns and its position in `OPERATIONS`."""

    left: Index
    right: Index
    operation: Index

    @classmethod
    def choose(cls, rows: Training, columns: Index, most: int) -> Self:
        """Offer trees every formula of these columns, and keep those that they gain most by."""
        offers = [(*pair, k) for k in range(len(OPERATIONS)) for pair in combinations(columns, 2)]
        offered = cls(*np.array(offers, dtype=np.intp).reshape(-1, 3).T)
        kept = np.arange(0)
        if offers and most:
            width = len(rows.X.columns.names)
            pilot = run_pilot(evolve(rows, X=widened(rows.X, offered(rows.X.dense()))))
            kept = pilot.best(np.arange(width + len(offers)) >= width, most) - width
        return cls(*(part[kept] for part in offered))

    def __call__(self, values: Array) -> Array:
        """Return a column per formula, with a gap where the result is not a finite number."""
        results = np.empty((len(self.left), len(values)))
        with np.errstate(all="ignore"):
            for k, operate in enumerate(OPERATIONS):
                own = self.operation == k
                results[own] = operate(values.T[self.left[own]], values.T[self.right[own]])
        results[np.isinf(results)] = np.nan
        return results.T

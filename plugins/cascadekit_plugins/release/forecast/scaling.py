"""Puts the columns of formulations on one footing, and says how alike two formulations are."""

import numpy as np
from scipy.spatial.distance import cdist

from cascadekit import Array, Encoder, Table

# A positive column whose values differ by more than this factor is taken by its logarithm.
WIDE = 20


class Scaling:
    """Gives each varied column about the spread of 0..1, by its ranks or by its own values.

    A value beyond those of training counts as the nearest of them.
    """

    def __init__(self, X: Table, by_rank: bool) -> None:
        self.encoder = Encoder(X)
        self.maps = {}
        for j, column in enumerate(self.encoder(X).T):
            values, counts = np.unique(column, return_counts=True)
            # The mean that fills a constant column's gaps differs from it by rounding.
            if values[-1] - values[0] <= 1e-9 * abs(values).max():
                continue
            logged = bool(not by_rank and values[0] > 0 and values[-1] > WIDE * values[0])
            values, column = (np.log(values), np.log(column)) if logged else (values, column)
            ranks = (np.cumsum(counts) - counts / 2) / len(column)
            scores = 0.5 + (values - column.mean()) / (column.std() * np.sqrt(12))
            self.maps[j] = logged, values, ranks if by_rank else scores

    def __call__(self, X: Table) -> Array:
        matrix = self.encoder(X)
        columns = [
            np.interp(np.log(matrix[:, j].clip(1e-300)) if logged else matrix[:, j], values, scores)
            for j, (logged, values, scores) in self.maps.items()
        ]
        return np.column_stack(columns or [np.zeros(len(X))])


def likeness(a: Array, b: Array, reach: float, power: int = 1) -> Array:
    """A kernel on scaled rows. The longer its `reach`, the less the columns interact."""
    # Two random numbers in 0..1 differ by 1/3 on average, and their squared difference is 1/6.
    typical = a.shape[1] / (3 * power)
    distance = cdist(a, b, "cityblock" if power == 1 else "sqeuclidean") / typical
    return reach * np.exp(-distance / reach)

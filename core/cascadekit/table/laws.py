"""Lines and simple curves, which say where a table's usual rows lead beyond their own range."""

from typing import Self

import numpy as np
from attrs import define

from cascadekit.arrays import Array, Index
from cascadekit.state import SavedState

# The powers of the columns, where 0 is the logarithm, and whether the target is on a log scale.
FORMS: tuple[tuple[tuple[float, ...], bool], ...] = (
    ((1,), False),
    *(((1, power), False) for power in (-1, 0, 0.5, 1.5, 2, 3)),
    ((1,), True),  # Growth by a steady factor.
    ((0,), True),  # A product of powers.
)
_LARGEST_LOG = 300.0


@define(slots=False, eq=False)
class Law:
    """A least-squares fit of one target to powers of a few columns.

    Attributes:
        columns: The positions of those columns.
        typical: The median of each, which stands in for a gap.
        low: The least value of each.
        high: The greatest.
        powers: The powers of the columns that are terms.
        log: Whether the terms add up to the target's logarithm.
        slopes: A constant, and the coefficient of each term.
        limits: The least and the greatest target.
    """

    columns: Index
    typical: Array
    low: Array
    high: Array
    powers: Array
    log: bool
    slopes: Array
    limits: Array

    @classmethod
    def fit(
        cls, values: Array, y: Array, columns: Index, powers: tuple[float, ...], log: bool
    ) -> Self:
        """Fit one of `FORMS` to some columns of a table's values."""
        cells = values[:, columns]
        law = cls(
            columns=columns,
            typical=np.nanmedian(cells, axis=0),
            low=np.nanmin(cells, axis=0),
            high=np.nanmax(cells, axis=0),
            powers=np.array(powers, dtype=float),
            log=log,
            slopes=np.empty(0),
            limits=np.array([y.min(), y.max()]),
        )
        terms = law._terms(cells)
        sizes = np.abs(terms).max(axis=0).clip(np.finfo(float).tiny)
        law.slopes = np.linalg.lstsq(terms / sizes, np.log(y) if log else y)[0] / sizes
        return law

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Check a law that was saved with `attrs.asdict`."""
        columns = state.indices("columns", None, below=np.iinfo(np.intp).max)
        typical, low, high = (state.array(key, len(columns)) for key in ("typical", "low", "high"))
        powers = state.array("powers", None)
        slopes = state.array("slopes", 1 + len(columns) * len(powers))
        log = state.instance("log", bool)
        return cls(columns, typical, low, high, powers, log, slopes, state.array("limits", 2))

    def __call__(self, values: Array, margin: float = np.inf) -> Array:
        """Predict rows. Cells and results may leave their fitted range by `margin` times it."""
        room = margin * (self.high - self.low)
        cells = values[:, self.columns].clip(self.low - room, self.high + room)
        total = np.vecdot(self._terms(cells), self.slopes)
        if self.log:
            total = np.exp(total.clip(max=_LARGEST_LOG))
        least, most = self.limits
        return total.clip(least - margin * (most - least), most + margin * (most - least))

    def _terms(self, cells: Array) -> Array:
        cells = np.where(np.isnan(cells), self.typical, cells)
        terms = [np.ones((len(cells), 1))]
        for power in self.powers:
            if power in (1, 2, 3):
                terms.append((cells - self.typical) ** power)
                continue
            # Other powers exist only above 0. A column that reaches 0 stays straight.
            is_positive = self.low > 0
            amounts = np.where(is_positive, np.where(cells > 0, cells, self.low), 1.0)
            bent = amounts**power if power else np.log(amounts)
            terms.append(np.where(is_positive, bent, cells - self.typical))
        return np.hstack(terms)

"""Lines and simple curves, which say where a table's usual rows lead beyond their own range."""

from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from attrs import define

from cascadekit.arrays import Array, Index
from cascadekit.state import SavedState


class Form(NamedTuple):
    """The powers of the inputs (0 is the logarithm) and of the target, and whether inputs cross."""

    powers: tuple[float, ...]
    target_power: int = 1
    crossed: bool = False


FORMS = (
    Form((1,)),
    *(Form((1, power)) for power in (-1, 0, 0.5, 1.5, 2, 3)),
    Form((1,), crossed=True),  # A slope that depends on a label or on another number.
    Form((1,), 0),  # Growth by a steady factor.
    Form((0,), 0),  # A product of powers.
    Form((-1,), -1),  # Saturation, as in the Michaelis-Menten equation.
)
_CROSSED = 3
_LARGEST = 1e100


class Inputs(NamedTuple):
    """Positions of columns, each with the level that is 1 and the rest 0, or NaN for a quantity."""

    columns: Index
    levels: Array

    def cells(self, values: Array) -> Array:
        """Take these inputs from a table's values."""
        cells = values[:, self.columns]
        return np.where(np.isnan(self.levels), cells, cells == self.levels)


@define(slots=False, eq=False)
class Law:
    """A least-squares fit of one target to powers of a few columns.

    Attributes:
        columns: The positions of those columns.
        levels: See `Inputs`.
        typical: The median of each, which stands in for a gap.
        low: The least value of each.
        high: The greatest.
        powers: The powers of the columns that are terms.
        target_power: The power of the target that they add up to.
        crossed: Whether the products of the first three columns are terms too.
        slopes: A constant, and the coefficient of each term.
        limits: The least and the greatest target.
    """

    columns: Index
    levels: Array
    typical: Array
    low: Array
    high: Array
    powers: Array
    target_power: int
    crossed: bool
    slopes: Array
    limits: Array

    @classmethod
    def fit(cls, values: Array, y: Array, inputs: Inputs, form: Form) -> Self:
        """Fit one of `FORMS` to some columns of a table's values."""
        cells = inputs.cells(values)
        powers, target_power, crossed = form
        law = cls(
            columns=inputs.columns,
            levels=inputs.levels,
            typical=np.nanmedian(cells, axis=0),
            low=np.nanmin(cells, axis=0),
            high=np.nanmax(cells, axis=0),
            powers=np.array(powers, dtype=float),
            target_power=target_power,
            crossed=crossed,
            slopes=np.empty(0),
            limits=np.array([y.min(), y.max()]),
        )
        terms, wanted = law._terms(cells), y
        if target_power == 0:
            wanted = np.log(y)
        elif target_power == -1:  # Weighted, since the reciprocal of a small target is all noise.
            terms = terms * y[:, None] ** 2
        sizes = np.abs(terms).max(axis=0).clip(np.finfo(float).tiny)
        law.slopes = np.linalg.lstsq(terms / sizes, wanted)[0] / sizes
        return law

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Check a law that was saved with `attrs.asdict`."""
        columns = state.indices("columns", None, below=np.iinfo(np.intp).max)
        law = cls(
            columns=columns,
            **{key: state.array(key, len(columns)) for key in ("levels", "typical", "low", "high")},
            powers=state.array("powers", None),
            target_power=state.number("target_power"),
            crossed=bool(state.value("crossed")),
            slopes=state.array("slopes", None),
            limits=state.array("limits", 2),
        )
        state.require(law._terms(law.typical[None]).size == len(law.slopes), "slopes", "do not fit")
        return law

    def __call__(self, values: Array, margin: float = np.inf) -> Array:
        """Predict rows. Cells and results may leave their fitted range by `margin` times it."""
        room = margin * (self.high - self.low)
        cells = Inputs(self.columns, self.levels).cells(values)
        cells = cells.clip(self.low - room, self.high + room)
        total = np.vecdot(self._terms(cells), self.slopes)
        if self.target_power == 0:
            total = np.exp(total.clip(max=np.log(_LARGEST)))
        elif self.target_power == -1:
            total = 1 / total.clip(1 / _LARGEST)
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
        if self.crossed:
            centred = (cells - self.typical).T[:_CROSSED, :, None]
            terms += [first * second for first, second in combinations(centred, 2)]
        return np.hstack(terms)

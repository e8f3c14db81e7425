"""Finds the columns that a sheet computes from others, as a loading is drug / (drug + polymer)."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.domain.rules import complete_part

MAX_COLUMNS = 30
# Up to this many columns, a denominator may have three terms and not only two.
FEW_COLUMNS = 12
MIN_RUNS = 8
MIN_VALUES = 5
# A formula is checked in all rows if, in so many, its largest factor is within this of its least.
SCREENED_ROWS = 6
STEADY = 1.1
MAX_GUESSES = 50
# Rounding may move a cell by this share of itself and half its last digit, within a share of the
# column's range.
SHARE_OF_CELL = 0.01
SHARE_OF_RANGE = 0.025


class RatioRule(NamedTuple):
    """In every row, `column` is `factor * numerator / (offset + sum(denominator))`.

    A product is a ratio too, of the result and one of its factors.

    Attributes:
        slack: The most by which rounding has moved a cell.
    """

    column: int
    numerator: int
    denominator: Index
    offset: float
    factor: float
    slack: float

    def compute(self, values: Array) -> Array:
        """Return the column, from the others in `values`. NaN where the denominator is 0."""
        below = self.offset + values[:, self.denominator].sum(axis=1)
        return self.factor * values[:, self.numerator] / np.where(below != 0, below, np.nan)

    def broken(self, values: Array) -> Array:
        """Mark the rows that have another value."""
        return np.abs(values[:, self.column] - self.compute(values)) > self.slack

    def renumbered(self, positions: Index) -> "RatioRule":
        """Return the same rule for a table in which the columns are at `positions`."""
        return self._replace(
            column=int(positions[self.column]),
            numerator=int(positions[self.numerator]),
            denominator=positions[self.denominator],
        )


def ratios(sample: Array, values: Array, numeric: Index, taken: Index) -> list[RatioRule]:
    """Find ratios among the `numeric` columns, in a `sample` of distinct rows of `values`.

    No ratio is computed from another, and none is a column that another rule has `taken`.
    """
    sample, numeric = complete_part(sample, numeric)
    if len(sample) < MIN_RUNS:
        return []
    cells = sample[:, numeric]
    numeric = numeric[(cells.min(axis=0) >= 0) & (np.ptp(cells, axis=0) > 0)]
    if len(numeric) > MAX_COLUMNS:
        return []
    found: list[RatioRule] = []
    operands = set(taken.tolist())
    # Start from the right, where spreadsheets usually have their computed columns.
    for column in numeric[::-1].tolist():
        if column in operands or len(np.unique(sample[:, column])) < MIN_VALUES:
            continue
        others = np.setdiff1d(numeric, [column, *(ratio.column for ratio in found)])
        checked = (_checked(guess, sample, values) for guess in _guesses(sample, column, others))
        best = min(filter(None, checked), key=lambda ratio: ratio.slack, default=None)
        if best is not None:
            found.append(best)
            operands |= {best.numerator, *best.denominator.tolist()}
    return found


def _guesses(sample: Array, column: int, others: Index) -> list[RatioRule]:
    """Return the few formulas that come near a column in some rows, the simplest first."""
    # Use the half of the rows with the larger values, which rounding affects least.
    larger = np.argsort(sample[:, column])[len(sample) // 2 :]
    rows = sample[larger[np.linspace(0, len(larger) - 1, SCREENED_ROWS).astype(np.intp)]]
    cells = rows[:, others].T
    # Each denominator is an offset, and the positions of its terms among the other columns.
    sizes = (1, 2, 3) if len(others) < FEW_COLUMNS else (1, 2)
    places = range(len(others))
    denominators = [(0.0, list(terms)) for size in sizes for terms in combinations(places, size)]
    denominators += [(1.0, [k]) for k in places]  # A share from a proportion: r / (1 + r).
    offsets = np.array([offset for offset, _ in denominators])
    members = np.zeros((len(denominators), len(others)))
    for row, (_, terms) in zip(members, denominators, strict=True):
        row[terms] = 1
    below = members @ cells + offsets[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        # The factor that each formula would need: by row, denominator and numerator.
        factors = (rows[:, column] * below).T[:, :, None] / cells.T[:, None]
        is_steady = factors.max(axis=0) < STEADY * factors.min(axis=0)
    guesses = []
    for k, top in np.argwhere(is_steady)[:MAX_GUESSES]:
        offset, terms = denominators[k]
        factor = factors[:, k, top].mean()
        guesses.append(RatioRule(column, int(others[top]), others[terms], offset, factor, slack=0))
    return guesses


def _checked(guess: RatioRule, sample: Array, values: Array) -> RatioRule | None:
    """Return the formula with a round factor if it can have one, or None if some row breaks it."""
    involved = [guess.column, guess.numerator, *guess.denominator]
    actual = values[:, guess.column]
    known = sample[:, guess.column]
    tolerance = SHARE_OF_CELL * actual + _last_digit(known) / 2
    tolerance = np.minimum(tolerance, SHARE_OF_RANGE * np.ptp(known))
    has_all = ~np.isnan(values[:, involved]).any(axis=1)
    for digits in (1, 2, 4):  # Prefer 100 to 99.87.
        ratio = guess._replace(factor=float(f"{guess.factor:.{digits}g}"))
        errors = np.abs(actual - ratio.compute(values))[has_all]
        if (errors <= tolerance[has_all]).all():
            if len(np.unique(sample[:, involved], axis=0)) < MIN_RUNS:
                return None
            return ratio._replace(slack=float(errors.max() + 1e-9 * known.max()))
    return None


def _last_digit(cells: Array) -> float:
    """Return the last decimal place that the cells use, or 0 if they are not rounded."""
    places = (10.0**-count for count in range(7) if (cells.round(count) == cells).all())
    return next(places, 0.0)

"""The FDA's and the EMA's conditions for comparing two dissolution profiles."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, DataError, ParameterError
from cascadekit_plugins.release.scale import WHOLE_DOSE, share_scale
from cascadekit_plugins.release.units import SECONDS, listed

RULES = ("fda", "ema")
# The last point used is the first at which "either" product is past 85%, or "both" are. The
# FDA's wording is read in both ways.
CUTS = {"fda": ("either", "both"), "ema": ("either",), None: ("none",)}
NEARLY_DONE = 85
MIN_UNITS = 12
PLATEAU = "Only the points after a product passes 85% make them similar, so there is no verdict."
VARIES = "varies too much"
MIN_POINTS = 3
# A mean of exactly 85 must not pass the limit by a rounding error.
ROUNDING = 1e-9


class Pair(NamedTuple):
    """Two products in percent, units by times, at the times after zero that both have."""

    reference: Array
    test: Array
    times: Array
    notes: list[str]

    @classmethod
    def of(
        cls, reference: ArrayLike, test: ArrayLike, times: ArrayLike | None, scale: str | None
    ) -> Self:
        """Check and align the arguments of `f2`."""
        first, second = (np.array(side, dtype=float, ndmin=2) for side in (reference, test))
        t = np.arange(first.shape[-1]) if times is None else np.asarray(times, dtype=float)
        if not first.shape[1:] == second.shape[1:] == t.shape or t.ndim != 1:
            raise DataError(
                "The reference and the test each need a value for each time (or a row of them for "
                f"each unit): got shapes {np.shape(reference)} and {np.shape(test)} "
                f"for {t.size} times."
            )
        if np.isinf(first).any() or np.isinf(second).any():
            raise DataError("A profile has an infinite value. Use NaN for a missing point.")
        if not np.isfinite(t).all() or len(np.unique(t)) < len(t):
            raise DataError("Times must be finite and distinct. Give replicates a row each.")
        whole = WHOLE_DOSE[share_scale(np.vstack([first, second]), scale)]
        if scale is None:
            _refuse_fractions("reference", first)
            _refuse_fractions("test", second)
        measured = ~np.isnan(first).all(axis=0) & ~np.isnan(second).all(axis=0)
        start = t <= 0
        if times is None:
            start &= not (np.nan_to_num(first[:, 0]).any() or np.nan_to_num(second[:, 0]).any())
        notes = ["Time zero is left out."] if start.any() else []
        if (lost := ~measured & ~start).any():
            left_out = listed(np.sort(t[lost]))
            notes.append(f"Left out, as only one product or neither has a value: {left_out}.")
        order = np.argsort(t)
        order = order[(measured & ~start)[order]]
        if not len(order):
            raise DataError("The reference and the test share no measured time after zero.")
        return cls(first[:, order] * 100 / whole, second[:, order] * 100 / whole, t[order], notes)

    def sides(self) -> dict[str, Array]:
        """Return both products by name."""
        return {"reference": self.reference, "test": self.test}

    def means(self) -> tuple[Array, Array]:
        """Return the mean profiles of the reference and the test."""
        return np.nanmean(self.reference, axis=0), np.nanmean(self.test, axis=0)

    def points_under(self, cut: str) -> int:
        """Count the points that a cut at 85% keeps. They are always the first ones."""
        return int(kept_points(*self.means(), cut).sum())


def _refuse_fractions(name: str, units: Array) -> None:
    """One side in fractions beside one in percent would simply look dissimilar."""
    if 0 < np.nan_to_num(units).max() <= 1.2:
        raise DataError(
            f"The {name} could be in percent or a fraction, and the other product is in percent. "
            "Convert it, or confirm it with scale='percent'."
        )


def cuts_of(rule: str | None) -> tuple[str, ...]:
    """Return a rule's readings of the cut at 85%."""
    if rule not in (None, *RULES):
        raise ParameterError(f"`rule` must be 'fda', 'ema' or None: got {rule!r}.")
    return CUTS[rule]


def kept_points(reference: Array, test: Array, cut: str) -> Array:
    """Mark the points of mean profiles (last axis) up to the first that is past the cut."""
    deciding = np.minimum(reference, test) if cut == "both" else np.maximum(reference, test)
    past = (deciding > NEARLY_DONE + ROUNDING) & (cut != "none")
    kept = np.ones_like(past)
    for point in range(1, past.shape[-1]):
        kept[..., point] = kept[..., point - 1] & ~past[..., point - 1]
    return kept


class Spread(NamedTuple):
    """A product's statistics at each time. The SD and the CV (in percent) of one unit are NaN."""

    units: Array
    mean: Array
    sd: Array
    cv: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """Describe a matrix of units by times, which has a value at every time."""
        units = (~np.isnan(values)).sum(axis=0)
        mean = np.nanmean(values, axis=0)
        squares = np.nansum((values - mean) ** 2, axis=0)
        sd = np.sqrt(squares / np.where(units > 1, units - 1, np.nan))
        return cls(units, mean, sd, 100 * sd / np.maximum(abs(mean), ROUNDING))


def point_problems(points: int) -> list[str]:
    """Say if there are too few time points."""
    if points >= MIN_POINTS:
        return []
    return [f"At least {MIN_POINTS} time points are needed, and {points} can be used."]


def unit_problems(pair: Pair, checked: Array, rule: str | None) -> list[str]:
    """Say which product has too few units at the `checked` times.

    Without a rule, a single profile is taken for a mean, and compared as it is.
    """
    problems = []
    for name, values in pair.sides().items():
        fewest = Spread.of(values).units[checked].min()
        if len(values) == 1 and rule is not None:
            problems.append(f"{MIN_UNITS} units are needed, and the {name} is one profile.")
        elif len(values) > 1 and fewest < MIN_UNITS:
            problems.append(
                f"{MIN_UNITS} units are needed at each time, and the {name} has {fewest}."
            )
    return problems


def variation_problems(pair: Pair, checked: Array, rule: str, early: Array) -> list[str]:
    """Say which product's coefficient of variation is too high at the `checked` times."""
    # The FDA allows 20% at early times, such as 15 minutes; the EMA at the first point only.
    lenient = (np.arange(len(pair.times)) == 0) | (early & (rule == "fda"))
    limit = np.where(lenient, 20, 10)
    problems = []
    for name, values in pair.sides().items():
        cv = Spread.of(values).cv
        too_high = cv > limit + ROUNDING if rule == "fda" else cv >= limit - ROUNDING
        places = [
            f"{cv[j]:.1f}% at {pair.times[j]:g} (limit {limit[j]}%)" for j in checked if too_high[j]
        ]
        if places:
            problems.append(f"The {name} {VARIES}: CV {', '.join(places)}.")
    return problems


def within_15_minutes(pair: Pair, time_unit: str | None) -> Array:
    """Mark the times up to 15 minutes: none, where their unit is unknown."""
    if time_unit is None:
        return np.zeros(len(pair.times), dtype=bool)
    return pair.times * SECONDS[time_unit] <= 900 * (1 + ROUNDING)


def is_very_rapid(pair: Pair, rule: str, early: Array) -> bool:
    """Tell whether 12 steady units of each product pass 85% within 15 minutes."""
    slower = np.minimum(*pair.means())
    # The FDA asks for 85% or more, the EMA for more than 85%.
    limit = NEARLY_DONE - ROUNDING if rule == "fda" else NEARLY_DONE + ROUNDING
    last = np.flatnonzero(early)[-1:]
    if not (slower[last] > limit).any():
        return False
    return not (unit_problems(pair, last, rule) or variation_problems(pair, last, rule, early))

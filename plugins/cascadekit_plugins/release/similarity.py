"""The difference factor f1 and the similarity factor f2, with the regulators' rules."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, DataError, ParameterError
from cascadekit_plugins.release.scale import WHOLE_DOSE, find_scale

RULES = ("fda", "ema")
MINUTES = {"s": 1 / 60, "min": 1, "h": 60, "d": 1440}
NEARLY_DONE = 85


class Similarity(float):
    """The value of f1 or f2: a float that also says how it was reached.

    Attributes:
        times: The times that were used, or their positions from 0 where no times were given.
        problems: Why the factor does not apply under the rule; empty if it does.
        notes: What was left out, or could not be checked.
        similar: Whether f2 is 50 or more, or f1 15 or less. None where the factor does not apply.
    """

    times: tuple[float, ...] = ()
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    similar: bool | None = None

    @property
    def applies(self) -> bool:
        return not self.problems

    def explain(self) -> str:
        """Give the value, the times used and the verdict in words."""
        verdict = {True: "similar", False: "not similar", None: "does not apply"}[self.similar]
        times = ", ".join(f"{time:g}" for time in self.times)
        return " ".join([f"{self:.2f} at {times}: {verdict}.", *self.problems, *self.notes])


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
        whole = WHOLE_DOSE[find_scale(np.vstack([first, second]), scale)]
        if scale is None:
            # One side in fractions beside one in percent would simply look dissimilar.
            for name, side in (("reference", first), ("test", second)):
                if 0 < np.nan_to_num(side).max() <= 1.2:
                    find_scale(side, None, f"The {name}")
        measured = ~np.isnan(first).all(axis=0) & ~np.isnan(second).all(axis=0)
        start = t <= 0
        if times is None:
            start &= not (np.nan_to_num(first[:, 0]).any() or np.nan_to_num(second[:, 0]).any())
        notes = ["Time zero is left out."] if start.any() else []
        if (lost := ~measured & ~start).any():
            listed = ", ".join(f"{time:g}" for time in np.sort(t[lost]))
            notes.append(f"Left out, as only one product or neither has a value: {listed}.")
        order = np.argsort(t)
        order = order[(measured & ~start)[order]]
        if not len(order):
            raise DataError("The reference and the test share no measured time after zero.")
        return cls(first[:, order] * 100 / whole, second[:, order] * 100 / whole, t[order], notes)


def usable(reference: Array, test: Array, rule: str | None) -> Array:
    """Mark the points of mean profiles (last axis) that a rule keeps.

    Both keep one point past 85%: the FDA's of both products, the EMA's of either.
    """
    if rule not in (None, *RULES):
        raise ParameterError(f"`rule` must be 'fda', 'ema' or None: got {rule!r}.")
    leading = np.minimum(reference, test) if rule == "fda" else np.maximum(reference, test)
    done = (leading > NEARLY_DONE + 1e-9) & (rule is not None)
    return done.cumsum(axis=-1) - done == 0


def f2_of(mean_square: Array) -> Array:
    return 100 - 25 * np.log10(1 + mean_square)


def f2(
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None = None,
    *,
    rule: str | None = None,
    scale: str | None = None,
    time_unit: str | None = None,
) -> Similarity:
    """Return the similarity factor: 100 for equal profiles, and 50 or more for similar ones.

    Args:
        reference: A mean profile, or a row for each unit and a column for each time.
        test: Likewise, at the same times.
        times: Without them, a first point at which both are exactly 0 is taken as time zero.
        rule: `"fda"` or `"ema"` choose the points and check the conditions. None uses every
            point after time zero.
        scale: `"percent"` or `"fraction"`. Needed unless the values are clearly in percent.
        time_unit: `"s"`, `"min"`, `"h"` or `"d"`, for the rules that speak of 15 minutes.
    """
    pair = Pair.of(reference, test, times, scale)
    first, second = _means(pair, rule)
    value = float(f2_of(np.mean((first - second) ** 2)))
    return _judge(value, value >= 50, pair, len(first), rule, times is not None, time_unit)


def f1(
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None = None,
    *,
    rule: str | None = None,
    scale: str | None = None,
    time_unit: str | None = None,
) -> Similarity:
    """Return the difference factor: 0 for equal profiles, up to 15 for similar ones. See `f2`."""
    pair = Pair.of(reference, test, times, scale)
    first, second = _means(pair, rule)
    value = 100 * abs(first - second).sum() / first.sum() if first.sum() > 0 else np.nan
    return _judge(float(value), value <= 15, pair, len(first), rule, times is not None, time_unit)


def _means(pair: Pair, rule: str | None) -> tuple[Array, Array]:
    first, second = np.nanmean(pair.reference, axis=0), np.nanmean(pair.test, axis=0)
    kept = usable(first, second, rule)
    return first[kept], second[kept]


def _judge(
    value: float,
    passes: bool,
    pair: Pair,
    used: int,
    rule: str | None,
    timed: bool,
    unit: str | None,
) -> Similarity:
    if unit is not None and (unit not in MINUTES or not timed):
        raise ParameterError(
            f"`time_unit` needs `times`, and is one of {tuple(MINUTES)}: got {unit!r}."
        )
    early = pair.times * MINUTES[unit] <= 15 + 1e-9 if unit else np.zeros(len(pair.times), bool)
    problems, notes = [], list(pair.notes)
    if np.isnan(value):
        problems.append("The reference releases nothing.")
    if used < 3:
        problems.append(f"At least 3 time points are needed, and {used} can be used.")
    if used < len(pair.times):
        who = "both products are" if rule == "fda" else "a product is"
        notes.append(f"Times after {pair.times[used - 1]:g} are left out: {who} past 85%.")
    if rule:
        # The FDA allows 20% at early times, such as 15 minutes; the EMA at the first only.
        lenient = (np.arange(used) == 0) | (early[:used] & (rule == "fda"))
        for name, units in (("reference", pair.reference), ("test", pair.test)):
            if len(units) == 1:
                notes.append(f"The {name} is one profile: its units' spread was not checked.")
            else:
                problems += _spread_problems(name, units[:, :used], pair.times, lenient, rule)
    result = Similarity(value)
    result.similar = None if problems else bool(passes)
    slower = np.minimum(np.nanmean(pair.reference, axis=0), np.nanmean(pair.test, axis=0))
    if rule and (slower[early] > NEARLY_DONE).any():
        problems.append("Both products pass 85% within 15 minutes: similar, with no need of f2.")
        result.similar = True
    result.times = tuple(pair.times[:used].tolist())
    result.problems, result.notes = tuple(problems), tuple(notes)
    return result


def _spread_problems(name: str, units: Array, times: Array, lenient: Array, rule: str) -> list[str]:
    counts = (~np.isnan(units)).sum(axis=0)
    problems = []
    if counts.min() < 12:
        problems.append(f"12 units are needed at each time, and the {name} has {counts.min()}.")
    mean = np.nanmean(units, axis=0)
    deviation = np.sqrt(np.nansum((units - mean) ** 2, axis=0) / np.maximum(counts - 1, 1))
    variation, limit = 100 * deviation / np.maximum(abs(mean), 1e-9), np.where(lenient, 20, 10)
    over = np.flatnonzero(variation > limit if rule == "fda" else variation >= limit)
    if len(over):
        where = ", ".join(f"{variation[i]:.1f}% at {times[i]:g} (limit {limit[i]}%)" for i in over)
        problems.append(f"The {name} varies too much: CV {where}. Use the bootstrap.")
    return problems

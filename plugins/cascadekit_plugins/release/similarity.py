"""The difference factor f1 and the similarity factor f2."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, ParameterError
from cascadekit_plugins.release import rules
from cascadekit_plugins.release.rules import Pair
from cascadekit_plugins.release.units import SECONDS, listed

F2_LIMIT = 50
F1_LIMIT = 15
VERDICTS = {True: "similar", False: "not similar", None: "does not apply"}


class Similarity(float):
    """The value of f1 or f2: a float that also says how it was reached.

    Attributes:
        times: The times that were used, or their positions from 0 where no times were given.
        readings: The value under each reading of the rule's cut at 85%: after `"either"` product
            passes it, or `"both"`. The float is the less favourable one.
        problems: Why the factor does not apply under the rule; empty if it does.
        notes: What was left out, or could not be checked.
        similar: Whether f2 is 50 or more, or f1 15 or less. None where the factor does not apply,
            unless both products dissolve very rapidly.
    """

    times: tuple[float, ...] = ()
    readings: Mapping[str, float]
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    similar: bool | None = None

    @property
    def applies(self) -> bool:
        """Whether the rule's conditions for this factor hold."""
        return not self.problems

    def explain(self) -> str:
        """Give the value, the times used and the verdict in words."""
        verdict = f"{self:.2f} at {listed(self.times)}: {VERDICTS[self.similar]}."
        return " ".join([verdict, *self.problems, *self.notes])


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

    For the mean percent R and T at n times, it is 50 log10(100 / sqrt(1 + sum((R - T)^2) / n)).

    Args:
        reference: A mean profile, or a row for each unit and a column for each time.
        test: Likewise, at the same times.
        times: Without them, a first point at which both are exactly 0 is taken as time zero.
        rule: `"fda"` or `"ema"` choose the points and check the conditions, 12 units among them.
            None uses every point after time zero, and gives no verdict where only those past 85%
            make the profiles similar.
        scale: `"percent"` or `"fraction"`. Needed unless the values are clearly in percent.
        time_unit: `"s"`, `"min"`, `"h"`, `"d"` or `"w"`, for the rules that speak of 15 minutes.

    Returns:
        The value, with its verdict and the times used.

    Raises:
        DataError: If the profiles do not match, or their scale is open.
        ParameterError: If the rule or the unit of time is unknown.
    """
    return _compare("f2", reference, test, times, rule, scale, time_unit)


def f1(
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None = None,
    *,
    rule: str | None = None,
    scale: str | None = None,
    time_unit: str | None = None,
) -> Similarity:
    """Return the difference factor: 0 for equal profiles, and up to 15 for similar ones.

    It is 100 sum(|R - T|) / sum(R). The arguments, result and errors are those of `f2`.
    """
    return _compare("f1", reference, test, times, rule, scale, time_unit)


def f2_of(mean_square: Array) -> Array:
    """Return f2 for a mean squared difference in percent."""
    return 100 - 25 * np.log10(1 + mean_square)


def _factor(name: str, reference: Array, test: Array) -> float:
    if name == "f2":
        return float(f2_of(np.mean((reference - test) ** 2)))
    released = reference.sum()
    return float(100 * abs(reference - test).sum() / released) if released > 0 else np.nan


def _passes(name: str, value: float) -> bool:
    return value >= F2_LIMIT if name == "f2" else value <= F1_LIMIT


def _compare(
    name: str,
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None,
    rule: str | None,
    scale: str | None,
    time_unit: str | None,
) -> Similarity:
    if time_unit is not None and (time_unit not in SECONDS or times is None):
        raise ParameterError(
            f"`time_unit` needs `times`, and is one of {tuple(SECONDS)}: got {time_unit!r}."
        )
    pair = Pair.of(reference, test, times, scale)
    first, second = pair.means()
    points = {cut: pair.points_under(cut) for cut in rules.cuts_of(rule)}
    readings = {cut: _factor(name, first[:n], second[:n]) for cut, n in points.items()}
    least_favourable = min if name == "f2" else max
    cut = least_favourable(readings, key=readings.__getitem__)

    # Every reading must be allowed: the shortest needs enough points, the longest steady units.
    checked = np.arange(max(points.values()))
    early = rules.within_15_minutes(pair, time_unit)
    problems = rules.point_problems(min(points.values())) + rules.unit_problems(pair, checked, rule)
    if rule is not None:
        problems += rules.variation_problems(pair, checked, rule, early)
    if np.isnan(readings[cut]):
        problems.append("The reference releases nothing.")
    if rule is None and _passes(name, readings[cut]):
        rising = pair.points_under("either")
        if not _passes(name, _factor(name, first[:rising], second[:rising])):
            problems.append(rules.PLATEAU)

    result = Similarity(readings[cut])
    if rule is not None and rules.is_very_rapid(pair, rule, early):
        problems = ["Both products pass 85% within 15 minutes: similar, with no need of f2."]
        result.similar = True
    elif not problems:
        result.similar = _passes(name, result)
    result.times = tuple(pair.times[: points[cut]].tolist())
    result.readings = readings
    result.problems = tuple(problems)
    result.notes = (*pair.notes, *_notes_on_cuts(name, pair, points, readings))
    return result


def _notes_on_cuts(
    name: str, pair: Pair, points: dict[str, int], readings: dict[str, float]
) -> list[str]:
    last = {cut: f"{pair.times[count - 1]:g}" for cut, count in points.items()}
    if len(set(points.values())) > 1:
        return [
            f"The cut at 85% has two readings, and both must pass: {name} is "
            f"{readings['either']:.2f} up to {last['either']} (either product past 85%) and "
            f"{readings['both']:.2f} up to {last['both']} (both products)."
        ]
    if points.get("either", len(pair.times)) < len(pair.times):
        return [f"Times after {last['either']} are left out: a product is past 85%."]
    return []

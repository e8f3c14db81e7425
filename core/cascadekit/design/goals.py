"""What is wanted of each response: a goal, limits, or both."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from cascadekit import Array, ParameterError

Specs = Mapping[Any, tuple[float | None, float | None]]

# The sign that turns a response into a loss.
DIRECTIONS = {"min": 1.0, "max": -1.0}
# Desirability is flat at 0 and at 1. A little of its straight line keeps a slope to follow there.
TIE_BREAK = 1e-3


class Goals:
    """Goals and limits, as arrays with a place for each response.

    Args:
        goals: Each response's `"max"`, `"min"` or value, or None.
        limits: Each response's `(low, high)`, from `read_limits`, or None.
        seen: The least value, the greatest and the standard deviation in training, as three rows.

    Attributes:
        sign: 1 to minimise a response, -1 to maximise it, and otherwise 0.
        wanted: The value to reach, or NaN.
        aimed: Whether a response has a goal.
        low: The lower limit, or minus infinity.
        high: The upper limit, or infinity.
        limited: Whether a response has a limit.
        scale: The spread in training, which makes responses comparable.
    """

    def __init__(
        self, goals: Sequence[Any], limits: Sequence[tuple[float, float] | None], seen: Array
    ) -> None:
        self.sign = np.array([DIRECTIONS[goal] if is_direction(goal) else 0.0 for goal in goals])
        self.wanted = np.array([goal if is_number(goal) else np.nan for goal in goals], dtype=float)
        self.aimed = np.array([goal is not None for goal in goals])
        self.low, self.high = np.array([pair or (-np.inf, np.inf) for pair in limits]).T
        self.limited = np.isfinite(self.low) | np.isfinite(self.high)
        self.least, self.most, spread = seen
        self.scale = np.where(spread > 0, spread, 1.0)

    @property
    def are_values(self) -> bool:
        """Whether every goal is a value to reach, so that the loss is a distance."""
        return bool(self.aimed.any() and not self.sign.any())

    @property
    def compete(self) -> bool:
        """Whether there are several goals that only a desirability can weigh against each other."""
        return bool(self.aimed.sum() > 1 and self.sign.any())

    def loss(self, responses: Array) -> Array:
        """Return what is to be small. For a target curve it falls exactly as f2 rises."""
        if self.compete:
            return -self.desirability(responses) - TIE_BREAK * self._merits(responses).mean(axis=1)
        if self.are_values:
            misses = ((responses - self.wanted) / self.scale)[:, self.aimed]
            return np.sqrt((misses**2).mean(axis=1))
        return (responses - self.least) / self.scale @ self.sign

    def desirability(self, responses: Array) -> Array:
        """Return the geometric mean of the goals' desirabilities (Derringer and Suich, 1980)."""
        return self._merits(responses).clip(0, 1).prod(axis=1) ** (1 / self.aimed.sum())

    def _merits(self, responses: Array) -> Array:
        """Score each goal from 0, at its limit or else at the worst run, to 1 at its best."""
        low = np.where(np.isfinite(self.low), self.low, self.least)
        high = np.where(np.isfinite(self.high), self.high, self.most)
        maximised = self.sign < 0
        minimised = self.sign > 0
        best = np.select([maximised, minimised], [high, low], self.wanted)
        # Whether more would be better: always, or below a value to reach.
        rising = maximised | (~minimised & (responses < best))
        reach = np.where(rising, best - low, high - best)
        miss = np.where(rising, best - responses, responses - best)
        return (1 - miss / np.where(reach > 0, reach, self.scale))[:, self.aimed]

    def margins(self, responses: Array) -> Array:
        """Return how far inside each limit the responses lie, in standard deviations."""
        both = np.hstack([responses - self.low, self.high - responses]) / np.tile(self.scale, 2)
        return both[:, np.isfinite(np.append(self.low, self.high))]

    def met(self, responses: Array) -> Array:
        """Mark the rows that are within all limits."""
        return np.asarray((self.margins(responses) >= 0).all(axis=1))


def is_number(value: Any) -> bool:
    """Tell whether a value is a finite number."""
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def is_direction(value: Any) -> bool:
    """Tell whether a value is `"max"` or `"min"`."""
    return isinstance(value, str) and value in DIRECTIONS


def check_goals(target: Any) -> None:
    """Refuse goals that no quantity can have, before any run is spent on them."""
    goals = target.values() if isinstance(target, Mapping) else [target]
    if target is not None and not all(is_number(goal) or is_direction(goal) for goal in goals):
        raise ParameterError(
            f'target must be "max", "min" or a number, or a dict of those by name: got {target!r}.'
        )


def read_limits(specs: Specs | None) -> dict[Any, tuple[float, float]]:
    """Check a caller's specifications, and make their open ends infinite."""
    if not isinstance(specs, Mapping | None):
        raise ParameterError(
            f"specs must be a dict such as {{'Hardness': (60, 75)}}: got {specs!r}."
        )
    limits = {}
    for name, pair in (specs or {}).items():
        is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
        if not is_pair or not all(isinstance(end, Real | None) for end in pair):
            raise ParameterError(
                f"The spec of {name!r} must be (low, high), with None for no limit: got {pair!r}."
            )
        least, most = pair
        low = -np.inf if least is None else float(least)
        high = np.inf if most is None else float(most)
        if not low < high:
            raise ParameterError(
                f"The spec of {name!r} needs a lower limit below its upper one: got {pair!r}."
            )
        if np.isinf(low) and np.isinf(high):
            raise ParameterError(f"The spec of {name!r} has no limit. Give it one, or drop it.")
        limits[name] = low, high
    return limits

"""The inputs that may be chosen. Searches see them as points of the unit cube."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial import KDTree
from scipy.stats import qmc

from cascadekit.arrays import Array
from cascadekit.design.constraints import Linear, parse
from cascadekit.errors import ParameterError, hint

Ranges = Mapping[str, tuple[float, float]]
Levels = Mapping[str, Iterable[Any]]
Constraints = str | Linear | Iterable[str | Linear] | None

MAX_INPUTS = 500
# Up to this many combinations of levels, a search tries them all.
MAX_GRID = 50_000
TOLERANCE = 1e-9


class Space:
    """Ranges and levels, under linear constraints. A fixed input has one level.

    A range maps onto 0..1. Each of an input's levels has an equal share of 0..1.
    """

    def __init__(
        self, names: Sequence[str], bounds: Ranges, levels: Levels, constraints: Constraints
    ) -> None:
        if not 0 < len(names) <= MAX_INPUTS:
            raise ParameterError(f"A design has 1 to {MAX_INPUTS} inputs: got {len(names):,}.")
        self.names = list(names)
        self.levels: dict[int, Array] = {}
        self.low, self.high = np.zeros(len(names)), np.ones(len(names))
        for j, name in enumerate(names):
            if name in levels:
                self.levels[j] = _levels(name, levels[name])
            else:
                self.low[j], self.high[j] = _range(name, bounds[name])
                if self.low[j] == self.high[j]:
                    self.levels[j] = self.low[[j]]
        self.continuous = np.array([j not in self.levels for j in range(len(names))])
        self._constrain(constraints)

    def _constrain(self, given: Constraints) -> None:
        listed = (
            [given] if isinstance(given, str | Linear) else list(() if given is None else given)
        )
        if not all(isinstance(item, str | Linear) for item in listed):
            raise ParameterError(
                f"A constraint is text, such as 'a + b <= 1', or a Linear: {given!r}."
            )
        rules = [r for c in listed for r in (parse(c, self.names) if isinstance(c, str) else [c])]
        self.matrix = np.zeros((len(rules), len(self.names)))
        for row, rule in zip(self.matrix, rules, strict=True):
            for name, weight in rule.weights.items():
                if name not in self.names:
                    known = hint(name, self.names)
                    raise ParameterError(f"A constraint names {name!r}, which is no input. {known}")
                if self.levels.get(self.names.index(name), row).dtype == object:
                    raise ParameterError(f"A constraint adds up {name!r}, which holds no numbers.")
                row[self.names.index(name)] = weight
        limits = np.array([(rule.low, rule.high) for rule in rules], dtype=float).reshape(-1, 2)
        if not np.isfinite(self.matrix).all() or np.isnan(limits).any():
            raise ParameterError("The weights and limits of a constraint must be numbers.")
        # Scaled, so that one tolerance suits grams and tonnes.
        corners = self._numbers(np.outer([0, 1], np.ones(len(self.names))))
        size = abs(self.matrix) @ abs(corners).max(axis=0)
        size[size == 0] = 1
        self.matrix /= size[:, None]
        # Wider than the tolerance, so that "dose > 0" rules out a dose of 0.
        margin = 3 * TOLERANCE * np.array([rule.strict for rule in rules], dtype=float)
        self.least, self.most = limits.T / size + [margin, -margin]
        self.slopes = self.matrix * (self.high - self.low) * self.continuous

    @property
    def combinations(self) -> float:
        """The number of points, constraints aside."""
        return math.inf if self.continuous.any() else math.prod(map(len, self.levels.values()))

    def _choice(self, points: Array, j: int) -> Array:
        return np.minimum(points[:, j] * len(self.levels[j]), len(self.levels[j]) - 1).astype(int)

    def _numbers(self, points: Array) -> Array:
        values = (self.low + points * (self.high - self.low)).clip(self.low, self.high)
        for j, levels in self.levels.items():
            if levels.dtype != object:
                values[:, j] = levels[self._choice(points, j)]
        return values

    def frame(self, points: Array) -> pd.DataFrame:
        """Return the inputs that points stand for."""
        frame = pd.DataFrame(self._numbers(points), columns=self.names)
        for j, levels in self.levels.items():
            frame.isetitem(j, levels[self._choice(points, j)].tolist())
        return frame

    def locate(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Return the point nearest to each row, and whether the row is that very point."""
        points, inside = np.zeros((len(frame), len(self.names))), np.ones(len(frame), dtype=bool)
        for j, name in enumerate(self.names):
            levels = self.levels.get(j)
            if levels is not None and levels.dtype == object:
                gaps = 1.0 * (frame[name].to_numpy(object, na_value=None)[:, None] != levels)
            else:
                cells = frame[name].to_numpy(float, na_value=np.nan)
                if levels is None:
                    place = (cells - self.low[j]) / (self.high[j] - self.low[j])
                    points[:, j] = np.nan_to_num(place, nan=0.5).clip(0, 1)
                    inside &= abs(points[:, j] - place) <= TOLERANCE
                    continue
                gaps = abs(cells[:, None] - levels) / (abs(levels.astype(float)).max() or 1)
            points[:, j] = (gaps.argmin(axis=1) + 0.5) / len(levels)
            inside &= gaps.min(axis=1) <= TOLERANCE
        return points, inside

    def gaps(self, points: Array, other: Array) -> Array:
        """Return how far each input is from one other point's: 1 for another level."""
        gaps = abs(points - other)
        return np.where(self.continuous, gaps, gaps > TOLERANCE)

    def repeats(self, points: Array, others: Array, within: float) -> Array:
        """Mark the points that have the levels of one of `others`, and are near it in the rest."""
        stretch = np.where(self.continuous, 1, 1e6)
        tree = KDTree(others * stretch)
        return np.isfinite(tree.query(points * stretch, p=np.inf, distance_upper_bound=within)[0])

    def sums(self, points: Array) -> Array:
        """Return each constraint's weighted sum, to compare with `least` and `most`."""
        return self._numbers(points) @ self.matrix.T

    def allows(self, points: Array) -> Array:
        sums = self.sums(points)
        return ((sums >= self.least - TOLERANCE) & (sums <= self.most + TOLERANCE)).all(axis=1)

    def repair(self, points: Array) -> Array:
        """Centre points on their levels, and move them onto the constraints if possible."""
        points = points.clip(0, 1)
        for j, levels in self.levels.items():
            points[:, j] = (self._choice(points, j) + 0.5) / len(levels)
        for _ in range(100 if self.slopes.any() else 0):
            before = points
            for k, slope in enumerate(self.slopes):
                sums = self.sums(points)[:, [k]]
                lack = sums.clip(self.least[k], self.most[k]) - sums
                # An input that is at its bound leaves the move to the others.
                free = slope * np.where(lack * slope > 0, points < 1, points > 0)
                step = lack / np.maximum(free @ slope, 1e-300)[:, None]
                points = (points + step * free).clip(0, 1)
            if abs(points - before).max(initial=0) < 1e-13:
                break
        return points

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Return evenly spread points that meet the constraints, or all points of a small grid."""
        if self.combinations <= MAX_GRID:
            sizes = np.array([len(self.levels[j]) for j in range(len(self.names))])
            cells = rng.permutation(int(self.combinations))[:, None]
            points = (cells // (np.cumprod(sizes) // sizes) % sizes + 0.5) / sizes
        else:
            sobol = qmc.Sobol(len(self.names), seed=rng)
            points = self.repair(sobol.random_base2(math.ceil(math.log2(count))))
        points = points[self.allows(points)]
        if len(points) < 32 and self.combinations > MAX_GRID:
            points = np.vstack([points, self._corners(64, rng)])
        if not len(points):
            raise ParameterError(
                "No inputs meet all the constraints within their bounds and levels. An input "
                "without bounds or levels keeps to its range in the training data."
            )
        return points

    def _corners(self, count: int, rng: np.random.Generator) -> Array:
        """Solve for points where chance finds too few. Each level is a 0/1 unknown."""
        blocks = [self.levels.get(j, np.zeros(1)) for j in range(len(self.names))]
        owner = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        sizes = np.concatenate([np.zeros(len(b)) if b.dtype == object else b for b in blocks])
        whole = ~self.continuous[owner]
        matrix = np.where(whole, self.matrix[:, owner] * sizes, self.slopes[:, owner])
        offset = self.matrix @ (self.low * self.continuous)
        rules = [LinearConstraint(matrix, self.least - offset, self.most - offset)]
        rules += [LinearConstraint(1.0 * (owner == j), 1, 1) for j in self.levels]
        places = np.concatenate([(np.arange(len(block)) + 0.5) / len(block) for block in blocks])
        found = []
        for _ in range(count):
            cost, loose = rng.normal(size=len(owner)), {"mip_rel_gap": 1e3}
            x = milp(
                cost, integrality=whole, bounds=Bounds(0, 1), constraints=rules, options=loose
            ).x
            if x is None:
                break
            found.append(np.bincount(owner, np.where(whole, places, 1) * x))
        points = self.repair(np.reshape(found, (-1, len(blocks))))
        return points[self.allows(points)]


def _range(name: str, pair: Any) -> tuple[float, float]:
    numbers = np.shape(pair) == (2,) and all(isinstance(end, Real) for end in pair)
    if not (numbers and np.isfinite(pair).all() and pair[0] <= pair[1]):
        raise ParameterError(
            f"The bounds of {name!r} must be two finite numbers, (low, high): got {pair!r}."
        )
    return pair[0], pair[1]


def _levels(name: str, given: Any) -> Array:
    listed = isinstance(given, Iterable) and not isinstance(given, str)
    levels = list(dict.fromkeys(given)) if listed else []
    if not levels or any(pd.isna(level) or level in (np.inf, -np.inf) for level in levels):
        raise ParameterError(f"The levels of {name!r} must be a list of values: got {given!r}.")
    if all(isinstance(level, Real) for level in levels):
        return np.sort(levels)
    return np.array(levels, dtype=object)


def choices(
    bounds: Ranges | None, levels: Levels | None, fixed: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return bounds and levels, with each fixed input as one level. Refuse one named twice."""
    bounds, levels, fixed = (dict({} if part is None else part) for part in (bounds, levels, fixed))
    named = [*bounds, *levels, *fixed]
    for name in named:
        if named.count(name) > 1:
            raise ParameterError(
                f"Give {name!r} bounds, levels or a fixed value: only one of them."
            )
    levels = {name: _levels(name, given).tolist() for name, given in levels.items()}
    return bounds, levels | {name: [value] for name, value in fixed.items()}

"""The inputs that may be chosen. Searches see them as points of the unit cube."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from cascadekit import Array, ParameterError
from cascadekit.design.computed import ComputedInput, with_computed
from cascadekit.design.constraints import Linear

MAX_INPUTS = 500
# Up to this many combinations of levels, a search tries them all.
MAX_GRID = 50_000
MAX_PROJECTIONS = 100
# With fewer allowed points than this, a sample is filled up with solutions of the constraints.
MIN_SAMPLED = 32
TOLERANCE = 1e-9
# An experiment this near to another, in every input's range, would only repeat it.
SAME = 1e-3
# A run that was weighed out may lie this share of a range outside its bounds.
ROUNDING = 0.02
ALL_RUN = (
    "Every allowed experiment has been run, or is under way. Allow more levels or wider bounds."
)


class RecipeSpace:
    """Ranges and levels, under linear constraints. A fixed input has one level.

    A range, or its logarithm, maps onto 0..1. Each of an input's levels has an equal share of 0..1.

    Args:
        names: The inputs.
        bounds: `(low, high)` for those that have a range.
        levels: The allowed values of the others.
        rules: The constraints.
        steps: For some ranges, the number of which each value must be a multiple.
        log: The inputs that are searched by orders of magnitude.
        together: Sets of inputs whose levels go together: the first with the first, and so on.
        computed: Further inputs, which follow from those in `names`.
        inferred: What of all this was inferred from the runs, in sentences.

    Attributes:
        continuous: Whether each input has a range.
        whole: Whether it also has a step.
        logged: Whether it has a range on a log scale.
        groups: The positions of the inputs that one coordinate decides, under that coordinate.
    """

    def __init__(
        self,
        names: Sequence[str],
        bounds: Mapping[str, tuple[float, float]],
        levels: Mapping[str, Array],
        rules: Sequence[Linear],
        *,
        steps: Mapping[str, float] | None = None,
        log: Collection[str] = (),
        together: Sequence[Sequence[str]] = (),
        computed: Sequence[ComputedInput] = (),
        inferred: Sequence[str] = (),
    ) -> None:
        if not 0 < len(names) <= MAX_INPUTS:
            raise ParameterError(f"A design has 1 to {MAX_INPUTS} inputs: got {len(names):,}.")
        self.names = list(names)
        self.computed = computed
        self.inferred = list(inferred)
        self._header = pd.Index(self.names)
        self.levels: dict[int, Array] = {}
        self.low = np.zeros(len(names))
        self.high = np.ones(len(names))
        for j, name in enumerate(names):
            if name in levels:
                self.levels[j] = levels[name]
            elif bounds[name][0] == bounds[name][1]:
                self.levels[j] = np.array([bounds[name][0]])
            else:
                self.low[j], self.high[j] = bounds[name]
        self.continuous = np.array([j not in self.levels for j in range(len(names))])
        self.steps = np.array([(steps or {}).get(name, 0.0) for name in names]) * self.continuous
        self.whole = self.steps > 0
        self._take_logarithms(log)
        self.groups = {j: [j] for j in self.levels}
        for tied in together:
            members = [self.groups.pop(self.names.index(name))[0] for name in tied]
            self.groups[members[0]] = members
        self._constrain(rules)

    def _take_logarithms(self, log: Collection[str]) -> None:
        self.logged = np.isin(self.names, list(log)) & self.continuous
        for j, name in enumerate(self.names):
            if name not in log:
                continue
            if j in self.levels and self.levels[j].dtype == object:
                raise ParameterError(f"{name!r} holds labels, which have no log scale.")
            if self.logged[j] and self.low[j] <= 0:
                raise ParameterError(
                    f"{name!r} starts at {self.low[j]:g}, and a log scale starts above 0. Give it "
                    "bounds from the least amount that matters."
                )
        self._log_span = np.log(self.high[self.logged] / self.low[self.logged])

    def _constrain(self, rules: Sequence[Linear]) -> None:
        self.matrix = np.zeros((len(rules), len(self.names)))
        for row, rule in zip(self.matrix, rules, strict=True):
            for name, weight in rule.weights.items():
                j = self.names.index(name)
                if j in self.levels and self.levels[j].dtype == object:
                    raise ParameterError(f"A constraint adds up {name!r}, which holds no numbers.")
                row[j] = weight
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
        self.least = limits[:, 0] / size + margin
        self.most = limits[:, 1] / size - margin

    @property
    def combinations(self) -> float:
        """The number of points, constraints aside."""
        if self.continuous.any():
            return math.inf
        return math.prod(len(self.levels[leader]) for leader in self.groups)

    def _choice(self, points: Array, leader: int) -> Array:
        """Return which of a group's levels each point has."""
        count = len(self.levels[leader])
        return np.minimum(points[:, leader] * count, count - 1).astype(int)

    def _choose(self, points: Array, leader: int, choice: Array) -> None:
        """Move points to the middle of these levels of a group."""
        points[:, self.groups[leader]] = (choice[:, None] + 0.5) / len(self.levels[leader])

    def _values(self, points: Array) -> Array:
        """Return what points stand for in the ranges."""
        values = self.low + points * (self.high - self.low)
        logged = self.logged
        places = points[:, logged]
        # As a product of powers, both bounds come out exactly.
        values[:, logged] = self.low[logged] ** (1 - places) * self.high[logged] ** places
        return values.clip(self.low, self.high)

    def _places(self, values: Array) -> Array:
        """Undo `_values`. A value outside its range has a place outside 0..1."""
        places = (values - self.low) / (self.high - self.low)
        ratios = values[:, self.logged] / self.low[self.logged]
        places[:, self.logged] = np.log(ratios.clip(1e-300)) / self._log_span
        return places

    def rates(self, points: Array) -> Array:
        """Return how fast each input changes along its coordinate, at each point. 0 for levels."""
        rates = np.tile((self.high - self.low) * self.continuous, (len(points), 1))
        if self.logged.any():
            rates[:, self.logged] = self._values(points)[:, self.logged] * self._log_span
        return rates

    def _numbers(self, points: Array) -> Array:
        """Return the inputs that hold numbers, with 0 for a missing one."""
        values = self._values(points)
        for j, levels in self.levels.items():
            if levels.dtype != object:
                values[:, j] = np.nan_to_num(levels)[self._choice(points, j)]
        return values

    def frame(self, points: Array) -> pd.DataFrame:
        """Return the inputs that points stand for."""
        values = self._numbers(points)
        frame = pd.DataFrame(values, columns=self._header)
        for j, levels in self.levels.items():
            frame.isetitem(j, levels[self._choice(points, j)].tolist())
        for j in np.flatnonzero(self.whole).tolist():
            # Only polishing asks for values between the steps, to find the slope.
            if np.allclose(values[:, j], values[:, j].round(), rtol=1e-12, atol=1e-6):
                frame.isetitem(j, values[:, j].round().astype(np.int64))
        return with_computed(frame, self.computed)

    def locate(self, frame: pd.DataFrame, slack: float = TOLERANCE) -> tuple[Array, Array]:
        """Return the point nearest to each row, and whether the row is within `slack` of it."""
        values = np.zeros((len(frame), len(self.names)))
        for j in np.flatnonzero(self.continuous):
            values[:, j] = frame[self.names[j]].to_numpy(float, na_value=np.nan)
        places = self._places(values)
        points = np.nan_to_num(places, nan=0.5).clip(0, 1)
        inside = (abs(points - places) <= slack).all(axis=1)
        for leader, members in self.groups.items():
            # Compare each distinct combination with the levels once, and not each row.
            names = [self.names[j] for j in members]
            which = frame.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
            distinct = frame.iloc[np.unique(which, return_index=True)[1]]
            gaps = sum(_level_gaps(distinct[self.names[j]], self.levels[j]) for j in members)
            self._choose(points, leader, np.argmin(gaps, axis=1)[which])
            inside &= np.min(gaps, axis=1)[which] <= TOLERANCE
        return points, inside

    def distances(self, points: Array, others: Array) -> Array:
        """Return the sum of the `gaps` between each of `points` and each of `others`."""
        total = cdist(points * self.continuous, others * self.continuous, "cityblock")
        for leader in self.groups:
            total += self._choice(points, leader)[:, None] != self._choice(others, leader)
        return total

    def gaps(self, points: Array, other: Array) -> Array:
        """Return how far each input is from one other point's: 1 for another level."""
        gaps = abs(points - other)
        return np.where(self.continuous, gaps, gaps > TOLERANCE)

    def stretched(self, points: Array) -> Array:
        """Return points between which another level is a far longer way than any range."""
        return points * np.where(self.continuous, 1, 1e6)

    def repeats(self, points: Array, others: Array, within: float) -> Array:
        """Mark the points that have the levels of one of `others`, and are near it in the rest."""
        tree = KDTree(self.stretched(others))
        distances = tree.query(self.stretched(points), p=np.inf, distance_upper_bound=within)[0]
        return np.isfinite(distances)

    def sums(self, points: Array) -> Array:
        """Return each constraint's weighted sum, to compare with `least` and `most`."""
        return self._numbers(points) @ self.matrix.T

    def allows(self, points: Array) -> Array:
        """Mark the points that meet the constraints."""
        sums = self.sums(points)
        return ((sums >= self.least - TOLERANCE) & (sums <= self.most + TOLERANCE)).all(axis=1)

    def repair(self, points: Array) -> Array:
        """Centre points on their levels and steps, and try to move them onto the constraints."""
        points = points.clip(0, 1)
        for leader in self.groups:
            self._choose(points, leader, self._choice(points, leader))
        movable = self.continuous.copy()
        points = self._project(points, movable)
        # One at a time, so that the inputs that are still free make up for each rounding.
        for j in np.flatnonzero(self.whole):
            values = self._values(points)
            values[:, j] = np.round(values[:, j] / self.steps[j]) * self.steps[j]
            points[:, j] = self._places(values)[:, j]
            movable[j] = False
            if self.matrix[:, j].any():
                points = self._project(points, movable)
        # Projecting stops a rounding error short of a bound, and would ask for 5e-17 grams.
        return np.where(abs(points - points.round()) < 1e-12, points.round(), points)

    def _project(self, points: Array, movable: Array) -> Array:
        """Project onto one constraint after another, until the points stop moving."""
        matrix = self.matrix * movable
        if not matrix.any():
            return points
        for _ in range(MAX_PROJECTIONS):
            before = points
            for k, weights in enumerate(matrix):
                slope = weights * self.rates(points)
                sums = self.sums(points)[:, [k]]
                lack = sums.clip(self.least[k], self.most[k]) - sums
                # An input that is at its bound leaves the move to the others.
                free = slope * np.where(lack * slope > 0, points < 1, points > 0)
                step = lack / np.maximum((free * slope).sum(axis=1, keepdims=True), 1e-300)
                points = self._moved(points, step * free)
            if abs(points - before).max(initial=0) < 1e-13:
                break
        return points

    def _moved(self, points: Array, moves: Array) -> Array:
        """Move points. A log scale steepens upwards, where its tangent would overshoot."""
        rise = moves[:, self.logged]
        exact_rise = np.log1p(rise.clip(0) * self._log_span) / self._log_span
        moves[:, self.logged] = np.minimum(rise, exact_rise)
        return (points + moves).clip(0, 1)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Return evenly spread points that meet the constraints, or all points of a small grid."""
        if self.combinations <= MAX_GRID:
            cells = rng.permutation(int(self.combinations))
            points = np.zeros((len(cells), len(self.names)))
            for leader in self.groups:
                cells, choice = np.divmod(cells, len(self.levels[leader]))
                self._choose(points, leader, choice)
        else:
            sobol = qmc.Sobol(len(self.names), seed=rng)
            points = self.repair(sobol.random_base2(math.ceil(math.log2(count))))
        points = points[self.allows(points)]
        if len(points) < MIN_SAMPLED and self.combinations > MAX_GRID:
            points = np.vstack([points, self._corners(2 * MIN_SAMPLED, rng)])
        if not len(points):
            sentences = [
                "No inputs meet all the constraints within their bounds and levels. An input "
                "without bounds or levels keeps to its range in the training data.",
                *self.inferred,
            ]
            if self.inferred:
                sentences.append("Lift that with free= or infer=False (--free, --no-infer).")
            raise ParameterError(" ".join(sentences))
        return points

    def _corners(self, count: int, rng: np.random.Generator) -> Array:
        """Solve for points where chance finds too few.

        The unknowns are each range's share, or its number of steps, and then a 0 or 1 per level.
        """
        ranges = np.flatnonzero(self.continuous)
        whole = self.whole[ranges]
        range_ends = np.ones(len(ranges))
        range_ends[whole] = ((self.high - self.low)[self.whole] / self.steps[self.whole]).round()
        # What each unknown adds to each sum, and the group whose level it is: -1 for a range.
        strides = (self.high - self.low)[ranges] / range_ends
        effects = [self.matrix[:, ranges] * strides]
        owners = np.full(len(ranges), -1)
        for leader, members in self.groups.items():
            options = np.zeros((len(self.levels[leader]), len(self.names)))
            self._choose(options, leader, np.arange(len(options)))
            effects.append(self.matrix[:, members] @ self._numbers(options)[:, members].T)
            owners = np.append(owners, [leader] * len(options))
        offset = self.matrix @ (self.low * self.continuous)
        sums = LinearConstraint(np.hstack(effects), self.least - offset, self.most - offset)
        one_level_each = [LinearConstraint(1.0 * (owners == j), 1, 1) for j in self.groups]
        for_levels = np.ones(len(owners) - len(ranges))
        ends = np.append(range_ends, for_levels)
        found = np.zeros((0, len(self.names)))
        for _ in range(count):
            # A random cost leads to another corner each time, and any solution will do.
            unknowns = milp(
                rng.normal(size=len(owners)) / ends,
                integrality=np.append(whole, for_levels),
                bounds=Bounds(0, ends),
                constraints=[sums, *one_level_each],
                options={"mip_rel_gap": 1e3},
            ).x
            if unknowns is None:
                break
            values = self.low.copy()
            values[ranges] += unknowns[: len(ranges)] * strides
            point = self._places(values[None])
            for leader in self.groups:
                self._choose(point, leader, np.argmax(unknowns[None, owners == leader], axis=1))
            found = np.vstack([found, point])
        points = self.repair(found)
        return points[self.allows(points)]


def _level_gaps(cells: "pd.Series[Any]", levels: Array) -> Array:
    """Return how far each cell is from each level, as a share of the largest. A gap matches one."""
    missing = cells.isna().to_numpy()[:, None] & pd.isna(levels)
    if levels.dtype == object:
        gaps = 1.0 * (cells.to_numpy(object, na_value=None)[:, None] != levels)
    else:
        size = np.nan_to_num(abs(levels.astype(float))).max() or 1
        gaps = abs(cells.to_numpy(float, na_value=np.nan)[:, None] - levels) / size
    return np.where(missing, 0.0, np.nan_to_num(gaps, nan=1.0))

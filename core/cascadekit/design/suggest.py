"""The next experiments to run."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import erfcx, log_ndtr, ndtr

from cascadekit import Array, DataError, ParameterError, seed_of
from cascadekit.design.constraints import Constraints
from cascadekit.design.goals import Specs
from cascadekit.design.options import Levels, Ranges, SpaceOptions
from cascadekit.design.problem import MAX_KNOWN, DesignProblem, check_count
from cascadekit.design.result import result_table
from cascadekit.design.solver import SPACING, Solver
from cascadekit.design.space import RecipeSpace
from cascadekit.design.uncertainty import mean_std

STRATEGIES = ("improvement", "uncertainty")
# An experiment this near to another, in every input's range, would only repeat it.
SAME = 1e-3
# An experiment tells about those within this share of each range.
REACH = 0.2
POOL = 1024
GENERATIONS = 6
# The pool also gets so many points around the best few runs, at this share of each range.
LEADERS = 3
NEIGHBOURS = 256
NEIGHBOUR_SD = 0.07


def suggest(
    model: Any,
    target: Any = None,
    *,
    specs: Specs | None = None,
    n: int = 1,
    strategy: str | None = None,
    bounds: Ranges | None = None,
    levels: Levels | None = None,
    fixed: Any = None,
    constraints: Constraints = (),
    free: str | Collection[str] = (),
    infer: bool = True,
    pending: Any = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Choose a batch of new experiments.

    Each is chosen as if those before it had been run, so the batch spreads out. None repeats a
    training row.

    Args:
        model: A fitted cascade, or an estimator that builds one. It must have its training rows:
            save it with `keep_data=True`.
        target: The goals, as in `optimize`.
        specs: The limits, as in `optimize`. Each experiment's score is multiplied by the chance
            that its true responses are within them.
        n: How many experiments.
        strategy: `"improvement"`, the default with a target or specs, seeks the largest expected
            improvement on the best known result. `"uncertainty"` goes where the model knows least.
        bounds: As in `optimize`.
        levels: As in `optimize`.
        fixed: As in `optimize`.
        constraints: As in `optimize`.
        free: As in `optimize`.
        infer: As in `optimize`.
        pending: Experiments that are under way, and have no result yet.
        random_state: Seeds the search.

    Returns:
        A row per experiment, like those of `optimize`. Each response has its `predicted` value and
        that value's `std`. With a target there is also the `expected_improvement`.

    Raises:
        ParameterError: If a name is unknown, or no inputs are allowed.
        DataError: If the model lacks its rows, or every allowed experiment has been run.
    """
    check_count(n)
    has_aim = target is not None or bool(specs)
    if strategy is None:
        strategy = "improvement" if has_aim else "uncertainty"
    if strategy not in STRATEGIES:
        raise ParameterError(f'strategy must be "improvement" or "uncertainty": got {strategy!r}.')
    if strategy == "improvement" and not has_aim:
        raise ParameterError('Expected improvement needs a target, such as "max", or specs.')
    problem = DesignProblem(model, target, specs)
    space = problem.space(SpaceOptions(bounds, levels, fixed, constraints, free, infer))
    rng = np.random.default_rng(seed_of(random_state))
    batch = _Batch(problem, space, strategy == "improvement", n, rng)
    if pending is not None:
        points, inside = space.locate(problem.pending(pending, space))
        for point in points[inside]:
            batch.add(point)

    chosen = []
    gains = []
    for _ in range(n):
        best = Solver(space, batch.objective, rng).solve(
            batch.pool, 1, generations=GENERATIONS, starts=2
        )
        if not len(best):
            break
        chosen.append(best[0])
        gains.append(np.exp(-batch.objective(best).item()))
        batch.add(best[0])
    if not chosen:
        raise DataError(
            "Every allowed experiment has been run. Allow more levels, or wider bounds."
        )

    inputs = space.frame(np.array(chosen))
    parts = {"predicted": problem.predict(inputs), "std": batch.std(inputs)}
    improvement = None
    aimed = problem.goals.aimed
    if batch.improves and aimed.any():
        improvement = np.array(gains)
        # Several goals have no one unit, and their gain stays in that of the loss.
        if aimed.sum() == 1:
            improvement *= problem.goals.scale[aimed].item()
    return result_table(problem, space, inputs, parts, improvement)


class _Batch:
    """Scores candidates, given the known experiments and those that were added."""

    def __init__(
        self,
        problem: DesignProblem,
        space: RecipeSpace,
        improves: bool,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self.problem = problem
        self.goals = problem.goals
        self.space = space
        self.improves = improves
        points, inside = space.locate(problem.known())
        self.std = mean_std(problem)
        self.done = np.unique(points[inside], axis=0)
        self.added = self.done[:0]
        self.spacing = min(SPACING, 0.5 / size)
        self.pool = space.sample(POOL, rng)
        # Measure improvement from the best prediction, not the best measurement, which may be luck.
        # The known runs are first moved into the allowed space, so that this value is attainable.
        known = space.repair(rng.permutation(np.unique(points, axis=0))[:MAX_KNOWN])
        allowed = space.allows(known)
        known = known[allowed] if allowed.any() else self.pool[:1]
        predicted = problem.predict(space.frame(known))
        losses = self.goals.loss(predicted)
        met = self.goals.met(predicted)
        # While no run meets the specs, one that does is better than any of them.
        self.best = losses[met].min() if met.any() else losses.max()
        if improves and space.continuous.any():
            # In many dimensions, an even sample has no point near the best known ones.
            best_first = np.lexsort([losses, ~met])
            centres = rng.choice(known[best_first[:LEADERS]], NEIGHBOURS)
            neighbours = centres + rng.normal(0, NEIGHBOUR_SD, centres.shape)
            self.pool = np.vstack([self.pool, neighbours])

    def add(self, point: Array) -> None:
        """Count an experiment as run, with the result that the model expects."""
        self.added = np.vstack([self.added, point])
        expected = self.problem.predict(self.space.frame(point[None]))
        if self.goals.met(expected)[0]:
            self.best = min(self.best, self.goals.loss(expected)[0])

    def objective(self, points: Array) -> Array:
        """Return minus the logarithm of the score, which has a slope even where that is tiny."""
        goals = self.goals
        inputs = self.space.frame(points)
        mean = self.problem.predict(inputs)
        std = np.maximum(self.std(inputs), 1e-9 * goals.scale)
        novelty = self._novelty(points)
        if not self.improves:
            score = np.log(novelty * np.sqrt(((std / goals.scale) ** 2).mean(axis=1)))
        elif goals.aimed.any():
            score = self._log_gain(goals.loss(mean), novelty * self._std_of_loss(mean, std))
        else:
            score = np.log(novelty)
        if goals.limited.any():
            within = _log_normal_between((goals.low - mean) / std, (goals.high - mean) / std)
            score += within.sum(axis=1)
        repeats = self.space.repeats(points, self.done, SAME)
        repeats |= self.space.repeats(points, self.added, self.spacing)
        return np.where(repeats, np.inf, -score)[:, None]

    def _novelty(self, points: Array) -> Array:
        """Return the share of its uncertainty that each point keeps once the added ones are run."""
        reach = REACH**2 * max(self.space.continuous.sum(), 1)
        kept = np.ones(len(points))
        for other in self.added:
            squared_distance = (self.space.gaps(points, other) ** 2).sum(axis=1)
            kept *= -np.expm1(-squared_distance / reach)
        return np.sqrt(kept).clip(1e-9)

    def _std_of_loss(self, mean: Array, std: Array) -> Array:
        goals = self.goals
        if not goals.compete:
            return np.sqrt(((std / goals.scale)[:, goals.aimed] ** 2).mean(axis=1))
        # A desirability is not linear: move one response at a time, and add up the changes.
        variance = np.zeros(len(mean))
        for alone in np.eye(len(goals.aimed))[goals.aimed]:
            change = (goals.loss(mean + std * alone) - goals.loss(mean - std * alone)) / 2
            variance += change**2
        return np.sqrt(variance)

    def _log_gain(self, loss: Array, std: Array) -> Array:
        """Return the logarithm of the expected improvement on the best loss."""
        std = std.clip(1e-9)
        if not self.goals.are_values:
            return np.log(std) + _log_excess((self.best - loss) / std)
        # A distance to a value cannot fall below zero: the gain is a triangle around that value,
        # which is the second difference of the excess.
        best = np.maximum(self.best, 1e-3 * std)
        near, middle, far = (_log_excess((edge - loss) / std) for edge in (best, 0, -best))
        share = 1 - 2 * np.exp(middle - near) + np.exp(far - near)
        return np.log(std) + near + np.log(share.clip(1e-12))


def _log_normal_between(low: Array, high: Array) -> Array:
    """Return the logarithm of a standard normal's chance to lie between two limits."""
    # Mirrored into the lower tail, where small chances keep their digits.
    mirrored = low > -high
    near = log_ndtr(np.where(mirrored, -low, high))
    far = log_ndtr(np.where(mirrored, -high, low))
    return near + np.log1p(-np.exp(far - near).clip(max=1 - 1e-15))


def _log_excess(z: Array) -> Array:
    """Return log E[max(z + N, 0)] for a standard normal N, without underflow."""
    low = z.clip(-1e4, 0)
    high = z.clip(0)
    below = np.log(1 / np.sqrt(2 * np.pi) + low * erfcx(-low / np.sqrt(2)) / 2) - z**2 / 2
    above = np.log(high * ndtr(high) + np.exp(-(high**2) / 2) / np.sqrt(2 * np.pi))
    return np.where(z < 0, below, above)

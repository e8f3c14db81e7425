"""Chooses the next experiments with a fitted model, one after another."""

import numpy as np
import pandas as pd
from scipy.special import erfcx, log_ndtr, ndtr

from cascadekit import Array, DataError
from cascadekit.design.problem import MAX_KNOWN, DesignProblem
from cascadekit.design.result import result_table
from cascadekit.design.solver import SPACING, Solver
from cascadekit.design.space import ALL_RUN, ROUNDING, SAME, RecipeSpace
from cascadekit.design.uncertainty import mean_std

# An experiment tells about those within this share of each range.
REACH = 0.2
POOL = 1024
GENERATIONS = 6
# The pool also gets so many points around the best few runs, at this share of each range.
LEADERS = 3
NEIGHBOURS = 256
NEIGHBOUR_SD = 0.07
# A run with less chance than this to meet the specs is not worth making, while there are others.
LEAST_CHANCE = 0.1
# Below this chance one run is as hopeless as another, and the batch had better spread out.
HOPELESS = 1e-4
# Without noise, a score's logarithm can be so low that the solver would rank a sure miss above it.
LARGE_LOSS = 1e5


class Batch:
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
        self.failed = self.done[:0]
        self.size = size
        self.rng = rng
        self.least_log_chance = np.log(LEAST_CHANCE)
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

    def choose(self, pending: pd.DataFrame, failed: pd.DataFrame) -> pd.DataFrame:
        """Return the result of `suggest`, given the runs without a result."""
        for point in self._located(pending):
            self._add(point)
        self.failed = self._located(failed)
        chosen: list[Array] = []
        losses = []
        while len(chosen) < self.size:
            solver = Solver(self.space, self._objective, self.rng)
            best = solver.solve(self.pool, 1, generations=GENERATIONS, starts=2)
            if not len(best):
                break
            loss, *margins = self._objective(best)[0]
            shortfall = -min(margins, default=0)
            if shortfall <= 0:
                chosen.append(best[0])
                losses.append(loss)
                self._add(best[0])
            elif self.spacing > 10 * SAME and len(self.added):
                self.spacing /= 4  # The runs that may pass lie closer together than that.
            elif chosen:
                break
            else:
                # No run is likely to pass. Admit those with a tenth of the best chance.
                self.least_log_chance -= shortfall + np.log(10)
                if self.least_log_chance < np.log(HOPELESS):
                    self.least_log_chance = -np.inf
                self.spacing = min(SPACING, 0.5 / self.size)
        if not chosen:
            raise DataError(ALL_RUN)
        return self._result(np.array(chosen), np.exp(-np.array(losses)))

    def _located(self, runs: pd.DataFrame) -> Array:
        if runs.empty:
            return self.done[:0]
        points, inside = self.space.locate(self.problem.pending(runs, self.space), ROUNDING)
        return points[inside]

    def _result(self, points: Array, gains: Array) -> pd.DataFrame:
        inputs = self.space.frame(points)
        parts = {"predicted": self.problem.predict(inputs), "std": self.std(inputs)}
        improvement = None
        aimed = self.goals.aimed
        if self.improves and aimed.any():
            improvement = gains
            # Several goals have no one unit, and their gain stays in that of the loss.
            if aimed.sum() == 1:
                improvement *= self.goals.scale[aimed].item()
        return result_table(self.problem, self.space, inputs, parts, improvement)

    def _add(self, point: Array) -> None:
        """Count an experiment as run, with the result that the model expects."""
        self.added = np.vstack([self.added, point])
        expected = self.problem.predict(self.space.frame(point[None]))
        if self.goals.met(expected)[0]:
            self.best = min(self.best, self.goals.loss(expected)[0])

    def _objective(self, points: Array) -> Array:
        """Return minus the logarithm of the score and, with specs, a margin for their chance.

        The logarithm has a slope even where the score is tiny.
        """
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
        score += self._log_success(points)
        margins = []
        if goals.limited.any():
            within = _log_normal_between((goals.low - mean) / std, (goals.high - mean) / std)
            score += within.sum(axis=1)
            # The product alone would let a large gain make up for a sure miss.
            if np.isfinite(self.least_log_chance):
                margins.append(within.sum(axis=1) - self.least_log_chance)
        repeats = self.space.repeats(points, self.done, SAME)
        repeats |= self.space.repeats(points, self.added, self.spacing)
        repeats |= self.space.repeats(points, self.failed, SPACING / 2)
        loss = np.where(repeats, np.inf, LARGE_LOSS * np.arcsinh(-score / LARGE_LOSS))
        # A repeat has no shortfall, or the solver would rank it with the points that fall short.
        return np.column_stack([loss, *(np.where(repeats, 0, margin) for margin in margins)])

    def _log_success(self, points: Array) -> Array:
        """Return the log of the chance that a run gives a result, by a vote of the nearest runs.

        The model knows nothing of failed runs, and would go on promising most where they fail.
        """
        if not len(self.failed) or not len(self.done):
            return np.zeros(len(points))
        to_result, to_failure = (
            self.space.distances(points, runs[:MAX_KNOWN]).min(axis=1) + SAME
            for runs in (self.done, self.failed)
        )
        return -np.log1p((to_result / to_failure) ** 4)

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

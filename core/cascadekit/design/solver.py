"""Minimises a function of many points at once over a `RecipeSpace`.

A call to a model costs about as much for one point as for hundreds, so the search makes few calls
with many points each.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from cascadekit import Array
from cascadekit.design.polish import polish
from cascadekit.design.space import MAX_GRID, RecipeSpace

Objective = Callable[[Array], Array]
"""Gives a row per point: its loss, and then any margins, which must not be negative."""

# Results count as different if an input differs by this share of its range, or in its level.
SPACING = 0.1
CHUNK = 4096
# A point with a negative margin ranks behind all others, by how far it falls short.
INFEASIBLE = 1e7
OFFSPRING = 384
# How many of the best points lend their inputs and their differences to the offspring.
DONORS = 48
# Evolution ends when so many generations have together lowered the losses by less than `STALL`.
PATIENCE = 4
STALL = 2e-3


class Solver:
    """Tries a pool of points, evolves the best, and polishes them. It forgets no point.

    Evolution copes with the steps of trees and with levels. Polishing makes smooth optima exact.
    """

    def __init__(self, space: RecipeSpace, objective: Objective, rng: np.random.Generator) -> None:
        self.space = space
        self.objective = objective
        self.rng = rng
        # Every allowed point that was tried, best first.
        self.points = np.zeros((0, len(space.names)))
        self.losses = np.zeros(0)

    def solve(self, pool: Array, count: int, generations: int, starts: int) -> Array:
        """Return up to `count` points that differ, best first. None has an infinite loss.

        Args:
            pool: The points to try first.
            count: How many points are wanted.
            generations: The most generations of evolution.
            starts: How many different points are improved side by side.
        """
        for part in np.array_split(pool, 1 + len(pool) // CHUNK):
            self._try(part)
        if self.space.combinations > MAX_GRID and len(self.points):
            self._evolve(generations, starts)
            if self.space.continuous.any():
                self._polish(self.points[self._leaders(starts)])
        return self.points[self._leaders(count)]

    def _try(self, points: Array) -> None:
        points = self.space.repair(points)
        points = points[self.space.allows(points)]
        if not len(points):
            return
        scores = self.objective(points)
        shortfall = -scores[:, 1:].clip(max=0).sum(axis=1)
        losses = np.where(shortfall > 0, INFEASIBLE + shortfall, scores[:, 0])
        losses = np.concatenate([self.losses, losses])
        finite = np.isfinite(losses).sum()
        order = np.argsort(losses, kind="stable")[:finite]
        self.points = np.vstack([self.points, points])[order]
        self.losses = losses[order]

    def _leaders(self, count: int, spacing: float = SPACING) -> list[int]:
        """Return the positions of the best points that are `spacing` apart."""
        chosen: list[int] = []
        points = self.space.stretched(self.points)
        # Block by block, since the first block is usually enough.
        for start in range(0, len(points), OFFSPRING):
            left = np.arange(start, min(start + OFFSPRING, len(points)))
            newest = chosen
            while len(chosen) < count:
                gaps = cdist(points[newest], points[left], "chebyshev")
                left = left[(gaps >= spacing).all(axis=0)]
                if not len(left):
                    break
                newest = [int(left[0])]
                chosen = chosen + newest
            if len(chosen) == count:
                break
        return chosen

    def _evolve(self, generations: int, starts: int) -> None:
        history = []
        for _ in range(generations):
            leaders = self._leaders(starts)
            history.append(self.losses[leaders].mean())
            if len(history) > PATIENCE and abs(history[-1 - PATIENCE] - history[-1]) < STALL:
                return
            self._try(self._offspring(self.points[self._leaders(DONORS, 2 * SPACING)]))

    def _offspring(self, parents: Array) -> Array:
        """Change some inputs of each parent: by a random step, or as in differential evolution."""
        rng = self.rng
        shape = (OFFSPRING, parents.shape[1])
        # The better a parent, the more children it has.
        children = parents[(len(parents) * rng.random(OFFSPRING) ** 3).astype(int)]
        one, other = parents[rng.integers(len(parents), size=(2, OFFSPRING))]
        step_size = 10 ** rng.uniform(-2.3, -0.3, (OFFSPRING, 1))
        stepped = children + step_size * rng.normal(size=shape)
        stepped = np.where(self.space.continuous, stepped, rng.random(shape))
        shifted = children + rng.random((OFFSPRING, 1)) * (one - other)
        # Half take a step, a quarter the difference of two parents, and a quarter another's inputs.
        way = rng.integers(4, size=(OFFSPRING, 1))
        changed = np.choose(way, [stepped, stepped, shifted, one])
        # The share of inputs that change, log-uniform from one input to all.
        share = shape[1] ** -rng.random((OFFSPRING, 1))
        draws = rng.random(shape)
        changes = (draws < share) | (draws == draws.min(axis=1, keepdims=True))
        return np.where(changes, changed, children)

    def _polish(self, starts: Array) -> None:
        space = self.space
        fractional = space.continuous & ~space.whole
        polished: list[Array] = []
        for start in starts:
            point, is_smooth = polish(space, self.objective, start, space.continuous)
            is_known = any(space.gaps(point, other).max() < SPACING for other in polished)
            polished.append(point)
            # The remaining starts are worse, and would most likely end the same way.
            if is_known or not is_smooth:
                break
            if space.whole.any() and fractional.any():
                # Rounding the whole numbers moves the point off its optimum.
                rounded = space.repair(point[None])[0]
                polished.append(polish(space, self.objective, rounded, fractional)[0])
        self._try(np.array(polished))

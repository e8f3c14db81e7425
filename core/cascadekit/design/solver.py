"""Minimises a function of many points at once over a `Space`."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import LinearConstraint, differential_evolution, minimize

from cascadekit.arrays import Array
from cascadekit.design.space import MAX_GRID, Space

Loss = Callable[[Array], Array]

# Results count as different if an input differs by this share of its range, or in its level.
SPACING = 0.1
STEP = 1e-4
CHUNK = 4096


class Solver:
    """Tries a pool of points, evolves the best, and polishes several. It forgets no point.

    Evolution copes with the steps of trees and with levels; polishing makes smooth optima exact.
    """

    def __init__(self, space: Space, loss: Loss, rng: np.random.Generator) -> None:
        self.space, self.loss, self.rng = space, loss, rng
        self.points: list[Array] = []
        self.losses: list[Array] = []

    def solve(self, pool: Array, count: int, generations: int, starts: int) -> Array:
        """Return up to `count` points that differ, best first. None has an infinite loss."""
        for part in np.array_split(pool, 1 + len(pool) // CHUNK):
            self._try(part)
        if self.space.combinations > MAX_GRID:
            self._evolve(generations)
            for start in self._best(starts) if self.space.continuous.any() else ():
                self._polish(start)
        return self._best(count)

    def _try(self, points: Array) -> Array:
        points = self.space.repair(points)
        allowed, losses = self.space.allows(points), np.full(len(points), np.inf)
        if allowed.any():
            losses[allowed] = self.loss(points[allowed])
        self.points.append(points)
        self.losses.append(losses)
        return losses

    def _best(self, count: int, spacing: float = SPACING) -> Array:
        losses = np.concatenate(self.losses)
        order = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
        left = np.concatenate(self.points)[order]
        chosen = left[:0]
        while len(left) and len(chosen) < count:
            chosen = np.vstack([chosen, left[0]])
            left = left[self.space.gaps(left, left[0]).max(axis=1) >= spacing]
        return chosen

    def _evolve(self, generations: int) -> None:
        size = int(np.clip(6 * len(self.space.names), 24, 96))
        if not len(best := self._best(size, SPACING / 10)):
            return
        others = self.rng.random((size - len(best), best.shape[1]))
        differential_evolution(
            # Its test of convergence takes the spread of the losses, which must be finite.
            lambda columns: self._try(columns.T).clip(max=1e100),
            [(0, 1)] * best.shape[1],
            init=np.vstack([best, others]),
            maxiter=generations,
            tol=1e-6,
            recombination=0.9,
            polish=False,
            vectorized=True,
            updating="deferred",
            seed=self.rng,
        )

    def _polish(self, start: Array) -> None:
        space, free = self.space, self.space.continuous
        nudges = STEP * np.eye(len(start))[free]

        def placed(x: Array) -> Array:
            point = start.copy()
            point[free] = x
            return point

        def value_and_slope(x: Array) -> tuple[float, Array]:
            point = placed(x)
            up, down = (point + nudges).clip(0, 1), (point - nudges).clip(0, 1)
            losses = self.loss(np.vstack([point, up, down])).clip(max=1e10)
            rise = losses[1 : len(x) + 1] - losses[len(x) + 1 :]
            return losses[0], rise / (up - down).sum(axis=1)

        offset = space.sums(start[None])[0] - space.slopes @ start
        rules = [
            LinearConstraint(slope[free], least, most)
            for slope, least, most in zip(
                space.slopes, space.least - offset, space.most - offset, strict=True
            )
            if slope.any()
        ]
        found = minimize(
            value_and_slope,
            start[free],
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(nudges),
            constraints=rules,
            options={"maxiter": 25, "ftol": 1e-9},
        )
        # The optimiser stops a rounding error short of a bound.
        self._try(placed(found.x.round(12))[None])

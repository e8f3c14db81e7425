"""Moves one point of a `RecipeSpace` to the nearest optimum, by SLSQP with numerical slopes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

from cascadekit import Array
from cascadekit.design.space import RecipeSpace

STEP = 1e-4
# Polishing aims this far inside the margins, so that rounding does not end outside them.
CLEARANCE = 1e-6
# On a smooth surface, a line search ends within this many trials.
MAX_TRIALS = 6


class _RoughSurfaceError(Exception):
    """The slope led nowhere, as it does on the steps of trees."""


def polish(
    space: RecipeSpace, objective: Callable[[Array], Array], start: Array, free: Array
) -> tuple[Array, bool]:
    """Improve the inputs of `start` that `free` marks.

    Returns:
        The last point that was reached, and whether the surface was smooth on the way there.
    """
    local = _LocalSurface(objective, start, free)
    rules: list[Any] = _rules(space, local)
    if len(local.values(start[free])) > 1:
        margins = {"type": "ineq", "fun": local.margins, "jac": local.margin_slopes}
        rules.append(margins)
    try:
        found = minimize(
            local.loss,
            start[free],
            jac=local.loss_slope,
            method="SLSQP",
            bounds=[(0, 1)] * free.sum(),
            constraints=rules,
            options={"maxiter": 25, "ftol": 1e-9},
        )
    except _RoughSurfaceError:
        return local.point(local.accepted), False
    # The optimiser stops a rounding error short of a bound.
    return local.point(found.x.round(12)), True


class _LocalSurface:
    """The loss, the margins and their slopes. SLSQP asks for each apart, and all cost one call."""

    def __init__(self, objective: Callable[[Array], Array], start: Array, free: Array) -> None:
        self.objective = objective
        self.start = start
        self.free = free
        self.nudges = STEP * np.eye(len(start))[free]
        self.accepted = start[free]
        self.trials = 0
        self._evaluate(start[free])

    def point(self, x: Array) -> Array:
        point = self.start.copy()
        point[self.free] = x
        return point

    def _evaluate(self, x: Array) -> None:
        point = self.point(x)
        up = (point + self.nudges).clip(0, 1)
        down = (point - self.nudges).clip(0, 1)
        scores = self.objective(np.vstack([point, up, down])).clip(-1e10, 1e10)
        rise = scores[1 : len(x) + 1] - scores[len(x) + 1 :]
        self.at = x.copy()
        self.scores = scores[0]
        self.slopes = np.ascontiguousarray(rise.T / (up - down).sum(axis=1))

    def values(self, x: Array) -> Array:
        if not np.array_equal(x, self.at):
            self.trials += 1
            if self.trials > MAX_TRIALS:
                raise _RoughSurfaceError
            self._evaluate(x)
        return self.scores

    def loss(self, x: Array) -> float:
        return float(self.values(x)[0])

    def margins(self, x: Array) -> Array:
        return self.values(x)[1:] - CLEARANCE

    def loss_slope(self, x: Array) -> Array:
        # A slope is asked for only where a line search has ended.
        self.accepted = x.copy()
        self.trials = 0
        self.values(x)
        return self.slopes[0].copy()

    def margin_slopes(self, x: Array) -> Array:
        self.values(x)
        return self.slopes[1:]


def _rules(space: RecipeSpace, local: _LocalSurface) -> list[NonlinearConstraint]:
    """Return the constraints that polishing can affect. On a log scale they are not linear."""

    def rule(k: int) -> NonlinearConstraint:
        return NonlinearConstraint(
            lambda x: space.sums(local.point(x)[None])[:, k],
            space.least[k],
            space.most[k],
            jac=lambda x: (space.matrix[k] * space.rates(local.point(x)[None]))[:, local.free],
        )

    return [rule(k) for k, weights in enumerate(space.matrix) if weights[local.free].any()]

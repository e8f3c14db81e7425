"""Adapts the portfolio's regressors to the target: its long tail, far-out rows, a count."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit import Array, Columns, Table, far_rows
from cascadekit.search import Candidate, Problem
from cascadekit_plugins.controllers.bounded import Bounded

_SKEWED = 1.0
# So wide a margin that only the other options of `Bounded` have an effect.
_NO_BOUND = 1000.0


def wrapped(candidate: Candidate, wrap: Callable[[Any], Any], slot: str = "stage") -> Candidate:
    """Put a candidate's stage, and its cheaper versions, inside another as its parameter `slot`."""
    return evolve(
        candidate,
        stage=wrap(candidate.make()),
        params={},
        space={f"{slot}__{name}": values for name, values in candidate.space.items()},
        cheaper=None if candidate.cheaper is None else wrapped(candidate.cheaper, wrap, slot),
    )


def needs_positive(problem: Problem) -> bool:
    """Tell whether the metric is a deviance, which takes only predictions above 0."""
    return problem.objective in ("poisson", "gamma", "tweedie")


def guard(problem: Problem) -> Callable[[Candidate], Candidate]:
    """Return what keeps a candidate above 0 or sees to far-out rows, where either is needed."""
    if problem.task != "regression":
        return lambda candidate: candidate
    positive = needs_positive(problem)
    robust = any(_far_out(problem, y).any() for y in problem.y.T)
    if not positive and not robust:
        return lambda candidate: candidate
    return lambda candidate: wrapped(
        candidate, lambda stage: Bounded(stage, _NO_BOUND, positive=positive, robust=robust)
    )


def is_skewed(problem: Problem) -> bool:
    """Tell whether a target has a long upper tail, far-out rows aside."""
    if problem.task != "regression":
        return False
    for y in problem.y.T:
        usual = y[~np.isnan(y) & ~_far_out(problem, y)]
        centred = usual - usual.mean()
        if centred.any() and np.mean((centred / centred.std()) ** 3) > _SKEWED:
            return True
    return False


def logged(problem: Problem, plain: Candidate) -> Candidate:
    """Return a candidate's twin that learns on a log scale."""
    positive = needs_positive(problem)
    twin = wrapped(plain, lambda stage: Bounded(stage, log=True, positive=positive, robust=True))
    return twin.replace(name=f"log_{plain.name}")


def _far_out(problem: Problem, y: Array) -> Array:
    """Mark the rows that are followed however far out, and the strays."""
    # `y` may hold only some of the table's rows, and is then judged alone.
    X = problem.X if len(problem.X) == len(y) else Table(np.empty((len(y), 0)), Columns(()))
    rows = far_rows(X, y)
    return rows.explained | rows.strays

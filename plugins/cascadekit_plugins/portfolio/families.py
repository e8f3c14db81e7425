"""The learners of the portfolio, family by family, sized and priced for a table.

Tier 0 is a linear model and quick trees. Tier 1 has the best of each family, so that a short
search already blends different kinds of error. Later tiers add variants and slower versions.
Stages go by their registered names, as those of any plugin may.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.controllers.bounded import Bounded
from cascadekit_plugins.learners.gaussian_process.averaged import MAX_CELLS
from cascadekit_plugins.portfolio import costs, scales

TINY = 80
"""Up to this many rows, held-out scores are too noisy to choose by, and trees add little."""
SMALL = 150
LARGE = 10_000
_WIDE = 64
_TUNING_ROWS = 400
_MOST_ROTATED_COLUMNS = 16
_MOST_SURFACE_COLUMNS = 12
_MOST_LEVELS = 7
_MANY_CLASSES = 6
# The training loss of the boosting, for each objective of a metric.
_LOSSES = {
    "absolute_error": "absolute",
    "quantile": "quantile",
    "poisson": "poisson",
    "gamma": "poisson",
    "tweedie": "poisson",
}
_FEWEST_ROUNDS, _FASTEST_RATE = 25, 0.35
# Boosting that may take longer than this is preceded by a short version.
_QUICK_SECONDS = 0.5


def learners(problem: Problem) -> Iterator[Candidate]:
    """Yield the candidates of all families."""
    for family in (_linear, _small_table, _networks, _processes, _boosters, _forests):
        yield from family(problem)


def _named(stage: str, problem: Problem) -> str:
    return stage if problem.task == "regression" else f"{stage}_classifier"


def linear(problem: Problem) -> Candidate:
    """Return the linear model that suits a table best."""
    if problem.sparse:  # These two take a table that is too wide to be made dense.
        stage = "ridge" if problem.task == "regression" else "logistic"
        return Candidate("linear", stage, seconds=costs.sparse_linear(problem) / 10)
    if problem.task == "regression":
        space = {"caution": [0.1, 0.3, 3.0, 10.0, 30.0]}
        return Candidate("linear", "bayesian_ridge", seconds=costs.linear(problem), space=space)
    return Candidate("linear", "shrunk_discriminant", seconds=costs.linear(problem))


def has_text(problem: Problem) -> bool:
    """Tell whether a table has a column of text, or is sparse as counts of words are."""
    columns = problem.X.columns
    return problem.sparse or any(name in columns.text for name in columns.used)


def _linear(problem: Problem) -> Iterator[Candidate]:
    yield linear(problem)
    columns = problem.X.columns
    has_many_levels = any(map(columns.has_many_levels, columns.used))
    if problem.task == "classification" and problem.y.shape[1] >= _MANY_CLASSES:
        tier = 2 if has_text(problem) else 3  # Each class adds to its cost.
    elif problem.task == "classification" or has_text(problem):
        tier = 1
    elif has_many_levels or columns.dates:
        tier = 2
    else:
        return
    stage, seconds = _named("sparse_linear", problem), costs.sparse_linear(problem)
    yield Candidate("sparse_linear", stage, seconds=seconds, tier=tier)


def averaged_process(problem: Problem) -> Candidate | None:
    """Return the learner for a small table of quantities, or None for any other table."""
    # Twice the width, since gap flags and fed columns add to it.
    is_small = problem.rows <= SMALL and problem.rows**2 * 2 * (problem.width + 8) <= MAX_CELLS
    if problem.task != "regression" or not is_small:
        return None
    return Candidate("averaged_process", "averaged_process", {}, costs.averaged_process(problem))


def _small_table(problem: Problem) -> Iterator[Candidate]:
    if (process := averaged_process(problem)) is not None:
        yield process
    if problem.task != "regression" or problem.width > _MOST_SURFACE_COLUMNS:
        return
    # The response surfaces of a designed experiment, where the rows can determine their terms.
    terms = math.comb(problem.width + 2, 2)
    if terms < problem.rows <= LARGE:
        yield _surface(evolve(problem, width=terms), "quadratic", 1.0, degree=2, ridge=1e-3)
    # A few rows span only part of a column's range, and this is the one learner that goes far
    # beyond it.
    if problem.width + 2 < problem.rows <= SMALL:
        yield _surface(problem, "first_order", 10.0, ridge=1.0 if is_designed(problem) else 0.1)


def _surface(problem: Problem, name: str, margin: float, **params: Any) -> Candidate:
    tier, space = 1 if problem.rows <= SMALL else 3, {"ridge": [0.03, 0.3, 3.0]}
    surface = Candidate(name, "mrm", params, costs.linear(problem), tier=tier, space=space)
    return scales.wrapped(surface, partial(Bounded, margin=margin))


def is_designed(problem: Problem) -> bool:
    """Tell whether a table is small, and each column has only a few levels as in a design."""
    if problem.rows > TINY or problem.sparse:
        return False
    return all(len(np.unique(column)) <= _MOST_LEVELS for column in problem.X.dense().T)


def _networks(problem: Problem) -> Iterator[Candidate]:
    seconds, stage = costs.network(problem), _named("ann", problem)
    setup = costs.compiling("learners.ann.kernels", 4.5)
    space = {"hidden": [6, 12, 24, 48], "networks": [5, 10]}
    yield Candidate("network", stage, seconds=seconds, setup=setup, tier=1, space=space)
    if problem.task == "regression":
        yield Candidate("networks", "ann_ensemble", seconds=5 * seconds, setup=setup, tier=4)


def process(
    problem: Problem, name: str, tier: int, kernel: str, spread: float, **more: Any
) -> Candidate:
    """Return a Gaussian process, one tier later on a large table. `more` holds its parameters."""
    space: dict[str, list[Any]] = {
        "kernel": ["matern12", "matern32", "matern52", "rbf"],
        "spread": [0.0, 0.3, 0.7, 1.5, 3.0],
        "detail": [None, "matern12", "matern32"],
        "warp": [False, True],
        "rotate": [False, _can_rotate(problem)],
    }
    params: dict[str, Any] = {"tuning_rows": _TUNING_ROWS, "steps": 30}
    params |= {"max_exact": costs.EXACT_ROWS, "inducing": costs.inducing(problem)}
    params |= {"kernel": kernel, "spread": spread, **more}
    if problem.X.columns.all_numbers and problem.width > _WIDE and problem.rows > _TUNING_ROWS:
        # So many length scales settle slowly. Stopped early, one sample of rows finds the columns
        # that matter and the next does not, so the folds would say little about the final fit.
        params["steps"] *= 2
    seconds, stage = costs.process(problem, params), _named("gaussian_process", problem)
    most_rows = LARGE if problem.X.columns.all_numbers else costs.EXACT_ROWS
    if problem.rows > most_rows:
        tier += 1
    return Candidate(f"{name}_process", stage, params, seconds, 0.0, tier, space)


def _can_rotate(problem: Problem) -> bool:
    return 1 < problem.width <= _MOST_ROTATED_COLUMNS


def _processes(problem: Problem) -> Iterator[Candidate]:
    if problem.task == "classification":
        # Labels say too little to learn much more than one length scale from.
        yield process(problem, "smooth", 1, "rbf", 0.0)
        yield process(problem, "rough", 2, "matern32", 0.3)
        return
    # Variants of the kernel pay on tables of measurements, and seldom on others.
    later = 0 if problem.X.columns.all_numbers else 1
    rough = "matern12" if problem.width <= _WIDE else "matern32"
    yield process(problem, "rough", 1, rough, 0.7, rotate=_can_rotate(problem))
    yield process(problem, "smooth", 2 + later, "rbf", 1.5)
    yield process(problem, "two_scale", 2 + later, "matern32", 1.5, detail="matern32", steps=45)
    yield process(problem, "warped", 3 + later, rough, 0.7, warp=True)
    # With few rows for each column, one length scale for nearly all is the safe choice.
    few_rows = problem.rows < min(20 * problem.width, 1000)
    plain = process(problem, "plain", 1 if few_rows else 3 + later, "matern32", 0.3)
    yield evolve(plain, feeders=["residual"])
    if _can_rotate(problem):
        more = {"rotate": True, "detail": "matern32", "steps": 45}
        yield process(problem, "rotated", 3 + later, "matern32", 1.0, **more)


def _boosted(problem: Problem, name: str, tier: int, **params: Any) -> Candidate:
    """Return leaf-wise boosting if `params` has `leaves`, and else oblivious boosting.

    It fits the metric's loss. Each cheaper version has half the rounds, and takes longer steps.
    """
    if problem.objective in _LOSSES:
        params["loss"] = _LOSSES[problem.objective]
    if problem.quantile is not None:
        params["quantile"] = problem.quantile
    space: dict[str, list[Any]] = {
        "cuts": [2, 8, 32, 256],
        "l2": [0.3, 1.0, 3.0, 10.0, 30.0],
        "column_share": [0.1, 0.25, 0.5, 0.9],
    }
    if "leaves" in params:
        stage, module = "leafwise_boosting", "leafwise"
        space |= {"leaves": [4, 8, 16, 31, 63], "leaf_rows": [2, 5, 20, 50]}
    else:
        stage, module = "symmetric_boosting", "oblivious"
        space |= {"depth": [2, 3, 4, 5, 6, 7]}
    cheaper = None
    if params["rounds"] >= 2 * _FEWEST_ROUNDS:
        rate = min(1.6 * params["learning_rate"], _FASTEST_RATE)
        shorter = params | {"rounds": params["rounds"] // 2, "learning_rate": round(rate, 3)}
        cheaper = _boosted(problem, name, tier, **shorter)
    setup = costs.compiling(f"learners.trees.{module}", 2.8)
    seconds = costs.boosting(problem, params)
    stage = _named(stage, problem)
    return Candidate(name, stage, params, seconds, setup, tier, space, cheaper=cheaper)


def boosting(problem: Problem) -> Candidate:
    """Return the main boosted trees: the best single learner on most tables."""
    leaves = 31 if problem.rows > SMALL * 20 else 16
    return _boosted(problem, "boosting", 1, rounds=800, learning_rate=0.07, leaves=leaves)


def _boosters(problem: Problem) -> Iterator[Candidate]:
    # An oblivious tree costs in proportion to the columns on offer, so a wide table gets fewer.
    share = float(np.clip(40 / problem.width, 0.1, 0.5))
    main = boosting(problem)
    first = main.replace(tier=0)
    if main.total_seconds > _QUICK_SECONDS:
        quick: dict[str, Any] = {"rounds": 80, "leaves": 31}
        if len(problem.X.columns.used) > _WIDE:
            quick = {"rounds": 120, "depth": 5, "cuts": 16, "column_share": share}
        first = _boosted(problem, "quick_boosting", 0, learning_rate=0.25, **quick)
        yield main
    yield first

    shallow = {"leaves": 8, "cuts": 8, "column_share": 0.3, "leaf_rows": 10}
    yield _boosted(problem, "shallow_boosting", 2, rounds=1000, learning_rate=0.06, **shallow)
    cuts, l2 = (32, 1.0) if problem.task == "regression" else (2, 0.3)
    smooth = {"depth": 4, "cuts": cuts, "l2": l2, "column_share": share}
    yield _boosted(problem, "oblivious_boosting", 2, rounds=1200, learning_rate=0.07, **smooth)
    deep = {"depth": 8 if problem.rows > LARGE else 6, "cuts": 8, "column_share": share}
    deep_trees = _boosted(problem, "deep_boosting", 3, rounds=1200, learning_rate=0.05, **deep)
    yield deep_trees.replace(feeders=["residual"] if problem.task == "regression" else [])
    if problem.rows > SMALL:
        yield _boosted(problem, "slow_boosting", 3, rounds=1500, learning_rate=0.025, leaves=12)
        leaves = int(np.clip(math.sqrt(problem.rows) / 1.5, 24, 255))
        fine = {"leaves": leaves, "cuts": 128, "leaf_rows": 3, "row_share": 0.8}
        yield _boosted(problem, "long_boosting", 3, rounds=2000, learning_rate=0.03, **fine)


def with_stand_in(problem: Problem, trees: Candidate) -> Candidate:
    """Let scikit-learn's boosting stand in for ours, if there is no time to compile that."""
    if trees.setup <= costs.LOADING_SECONDS:
        return trees
    if trees.cheaper is not None:
        return evolve(trees, cheaper=with_stand_in(problem, trees.cheaper))
    params, seconds = {"max_iter": 60, "learning_rate": 0.15}, costs.default_lightgbm(problem)
    stand_in = Candidate(trees.name, _named("boosting", problem), params, seconds)
    return evolve(trees, cheaper=stand_in)


def shortened(candidate: Candidate, seconds: float) -> Candidate:
    """Return the best version whose stated cost is within `seconds`, or else the cheapest."""
    while candidate.cheaper is not None and candidate.total_seconds > seconds:
        candidate = candidate.cheaper
    return evolve(candidate, cheaper=None)


def forest(problem: Problem, name: str = "forest", tier: int = 2, **more: Any) -> Candidate:
    """Return extremely randomised trees. Each cheaper version has half as many."""
    regress, large = problem.task == "regression", problem.rows > LARGE
    share = 0.7 if regress and problem.width < 50 else 0.3
    # Measurements have little noise, and bear trees that are grown out.
    split_rows = 2 if problem.X.columns.all_numbers and not large else 6
    params = {"trees": 48 if large else 100, "column_share": share, "split_rows": split_rows}
    params |= more
    space: dict[str, list[Any]] = {
        "column_share": [share / 2, share, 1.4 * share],
        "split_rows": [2, 5, 12],
        "oblique": [False, True],
    }
    half = params["trees"] // 2
    return Candidate(
        name,
        _named("quick_forest", problem),
        params,
        costs.forest(problem, params) * (1.6 if params.get("oblique") else 1),
        costs.compiling("learners.trees.forest_kernels", 2.0),
        tier,
        space,
        cheaper=forest(problem, name, tier, **more | {"trees": half}) if half >= 20 else None,
    )


def _forests(problem: Problem) -> Iterator[Candidate]:
    yield forest(problem).replace(
        feeders=["residual" if problem.task == "regression" else "append"]
    )
    yield forest(problem, "oblique_forest", 3, oblique=True)
    if problem.rows > SMALL:
        yield forest(problem, "smooth_forest", 3, leaf_rows=5)

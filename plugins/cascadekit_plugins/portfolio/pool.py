"""The candidates from which the built-in portfolio is learned.

Nothing here says which is good or what it costs: `portfolio.json` does. A condition only says where
a candidate can be fitted, or is worth the time to record.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.controllers.bounded import Bounded
from cascadekit_plugins.features.crosses import Crosses
from cascadekit_plugins.features.neighbours import Neighbours
from cascadekit_plugins.learners.gaussian_process.averaged import MAX_CELLS
from cascadekit_plugins.portfolio import scales
from cascadekit_plugins.portfolio.blend import blend
from cascadekit_plugins.portfolio.compiling import setup_seconds
from cascadekit_plugins.portfolio.timeline import for_later_times, timeline

SMALL = 150
_MEDIUM = 2500
_LARGE = 10_000
_MOST_ROTATED_COLUMNS = 16
_MOST_SURFACE_COLUMNS = 12
_LOGGED = ("linear", "averaged_process", "boosting", "network", "rough_process")
# The training loss of the boosting, for each objective of a metric.
LOSSES = {
    "absolute_error": "absolute",
    "quantile": "quantile",
    "poisson": "poisson",
    "gamma": "poisson",
    "tweedie": "poisson",
}
_FEWEST_ROUNDS = 25
_FASTEST_RATE = 0.35
_FEWEST_TREES = 20


def pool(problem: Problem) -> Iterator[Candidate]:
    """Yield the blend, and every learner that can be fitted on a table, adapted to its target."""
    yield blend(problem)
    yield from map(scales.guard(problem), _for_the_time(problem))
    if scales.is_skewed(problem):
        # A logarithm may be negative, which no loss for counts can take.
        on_logs = evolve(problem, objective=None) if scales.needs_positive(problem) else problem
        for plain in _for_the_time(on_logs):
            if plain.name in _LOGGED:
                yield scales.logged(problem, plain)


def plain_learners(problem: Problem) -> Iterator[Candidate]:
    """Yield the learners of all families."""
    for family in (_lines, _networks, _processes, _boosters, _forests):
        yield from family(problem)


def _for_the_time(problem: Problem) -> Iterator[Candidate]:
    time = timeline(problem)
    for learner in plain_learners(problem):
        yield from [learner] if time is None else for_later_times(problem, time, learner)


def _learner(problem: Problem, name: str, stage: str, **params: Any) -> Candidate:
    # Stages go by their registered names, as those of any plugin may.
    return Candidate(name, stage if problem.task == "regression" else f"{stage}_classifier", params)


def _linear(problem: Problem) -> Candidate:
    regress = problem.task == "regression"
    if problem.sparse:  # These two take a table that is too wide to be made dense.
        return Candidate("linear", "ridge" if regress else "logistic")
    return Candidate("linear", "bayesian_ridge" if regress else "shrunk_discriminant")


def _lines(problem: Problem) -> Iterator[Candidate]:
    yield _linear(problem)
    yield _learner(problem, "sparse_linear", "sparse_linear")
    if problem.task != "regression" or problem.width > _MOST_SURFACE_COLUMNS:
        return
    # The response surfaces of a designed experiment, where the rows can determine their terms.
    if math.comb(problem.width + 2, 2) < problem.rows:
        surface = Candidate("quadratic", "mrm", {"degree": 2, "ridge": 1e-3})
        yield scales.wrapped(surface, partial(Bounded, margin=1.0))
    if problem.width + 2 < problem.rows <= SMALL:
        line = Candidate("first_order", "mrm", {"ridge": 0.1})
        yield scales.wrapped(line, partial(Bounded, margin=10.0))


def _networks(problem: Problem) -> Iterator[Candidate]:
    setup = setup_seconds("learners.ann.kernels", 4.5)
    space = {"hidden": [6, 12, 24, 48], "networks": [5, 10]}
    yield evolve(_learner(problem, "network", "ann"), setup=setup, space=space)
    if problem.rows > SMALL:
        yield evolve(_learner(problem, "narrow_network", "ann", hidden=8), setup=setup)


def _processes(problem: Problem) -> Iterator[Candidate]:
    rotate = 1 < problem.width <= _MOST_ROTATED_COLUMNS
    space: dict[str, list[Any]] = {
        "kernel": ["matern12", "matern32", "matern52", "rbf"],
        "spread": [0.0, 0.3, 0.7, 1.5, 3.0],
        "detail": [None, "matern12", "matern32"],
        "rotate": [False, rotate],
    }

    def process(name: str, kernel: str, spread: float, **more: Any) -> Candidate:
        params = {"kernel": kernel, "spread": spread, "tuning_rows": 400, "steps": 30}
        params |= {"max_exact": _MEDIUM, "inducing": 1000}
        found = _learner(problem, f"{name}_process", "gaussian_process", **params | more)
        return evolve(found, space=space)

    if problem.task == "classification":
        if problem.rows <= _MEDIUM:
            yield process("rough", "matern32", 0.5)
            yield process("smooth", "rbf", 0.0)
        return
    # Twice the width, since gap flags and fed columns add to it.
    if problem.rows <= SMALL and problem.rows**2 * 2 * (problem.width + 8) <= MAX_CELLS:
        yield Candidate("averaged_process", "averaged_process")
    yield process("rough", "matern12", 0.7, rotate=rotate)
    if problem.rows <= _MEDIUM:
        yield process("smooth", "rbf", 1.5)
        yield process("plain", "matern32", 0.3)
        yield process("two_scale", "matern32", 1.5, detail="matern32", steps=45)
        yield process("warped", "matern32", 0.7, warp=True)


def _boosted(problem: Problem, name: str, rounds: int, rate: float, **params: Any) -> Candidate:
    """Return leaf-wise boosting if `params` has `leaves`, and else oblivious boosting.

    It fits the metric's loss. Each cheaper version has half the rounds, and takes longer steps.
    """
    if problem.objective in LOSSES:
        params["loss"] = LOSSES[problem.objective]
    if problem.quantile is not None:
        params["quantile"] = problem.quantile
    space: dict[str, list[Any]] = {
        "cuts": [2, 8, 32, 256],
        "l2": [0.3, 1.0, 3.0, 10.0, 30.0],
        "column_share": [0.1, 0.25, 0.5, 0.9],
    }
    if "leaves" in params:
        stage = "leafwise_boosting"
        setup = setup_seconds("learners.trees.leafwise", 2.8)
        space |= {"leaves": [4, 8, 16, 31, 63], "leaf_rows": [2, 5, 20, 50]}
    else:
        stage = "symmetric_boosting"
        setup = setup_seconds("learners.trees.oblivious", 2.8)
        space |= {"depth": [2, 3, 4, 5, 6, 7]}
        # Such a tree costs in proportion to the columns on offer, so a wide table gets fewer.
        params["column_share"] = min(max(40 / problem.width, 0.1), 0.5)
    cheaper = None
    if rounds >= 2 * _FEWEST_ROUNDS:
        faster = round(min(1.6 * rate, _FASTEST_RATE), 3)
        cheaper = _boosted(problem, name, rounds // 2, faster, **params)
    found = _learner(problem, name, stage, rounds=rounds, learning_rate=rate, **params)
    return evolve(found, setup=setup, space=space, cheaper=cheaper)


def _boosters(problem: Problem) -> Iterator[Candidate]:
    boosted = partial(_boosted, problem)
    main = boosted("boosting", 800, 0.07, leaves=31 if problem.rows > 3000 else 16)
    yield main
    yield boosted("shallow_boosting", 1000, 0.06, leaves=8, cuts=8, column_share=0.3, leaf_rows=10)
    yield boosted("oblivious_boosting", 1200, 0.07, depth=4, cuts=2, l2=0.3)
    if problem.rows <= SMALL:
        return
    leaves = min(max(int(math.sqrt(problem.rows) / 1.5), 24), 255)
    long = boosted("long_boosting", 2000, 0.03, leaves=leaves, cuts=128, leaf_rows=3, row_share=0.8)
    fine = boosted("fine_oblivious_boosting", 1200, 0.07, depth=4, cuts=32, l2=1.0)
    yield from (long, fine)
    yield boosted("quick_boosting", 80, 0.25, leaves=31)
    yield boosted("additive_boosting", 1500, 0.1, leaves=3, cuts=32, column_share=0.3)
    yield boosted("damped_boosting", 1000, 0.05, leaves=24, column_share=0.2, leaf_rows=30, l2=10.0)
    yield boosted("deep_boosting", 1200, 0.05, depth=7, cuts=8)
    yield boosted(
        "random_boosting", 1000, 0.06, leaves=leaves, cuts=2, leaf_rows=2, column_share=0.7
    )
    # What a line leaves may be negative, and under forward folds the trees would lose rows.
    if not scales.needs_positive(problem) and not problem.forward:
        feeder = "residual" if problem.task == "regression" else "append"
        fed = boosted("boosting_after_linear", 800, 0.07, leaves=16)
        yield fed.replace(after=[_linear(problem)], feeder=feeder)
    if problem.sparse:
        return

    def enriched(name: str, trees: Candidate, wrap: Any) -> Candidate:
        return scales.wrapped(trees, wrap, "learner").replace(name=name)

    crossed = enriched("crossed_boosting", main, Crosses)
    yield crossed
    yield enriched("crossed_oblivious_boosting", fine, Crosses)
    yield enriched("neighbour_boosting", main, Neighbours)
    yield enriched("crossed_neighbour_boosting", crossed, Neighbours)
    if problem.rows > _MEDIUM:
        wide = partial(Crosses, discrete=10, numbers=14, crosses=40, formulas=48)
        yield enriched("crossed_long_boosting", long, wide)


def _forest(problem: Problem, name: str, trees: int, **params: Any) -> Candidate:
    """Return extremely randomised trees. Each cheaper version has half as many."""
    cheaper = _forest(problem, name, trees // 2, **params) if trees >= 2 * _FEWEST_TREES else None
    setup = setup_seconds("learners.trees.forest_kernels", 2.0)
    space: dict[str, list[Any]] = {"column_share": [0.15, 0.4, 1.0], "split_rows": [2, 5, 12]}
    found = _learner(problem, name, "quick_forest", trees=trees, **params)
    return evolve(found, setup=setup, space=space, cheaper=cheaper)


def _forests(problem: Problem) -> Iterator[Candidate]:
    trees = 48 if problem.rows > _LARGE else 100
    yield _forest(problem, "forest", trees, column_share=0.7, split_rows=2)
    yield _forest(problem, "smooth_forest", trees, column_share=0.3, split_rows=6)
    yield _forest(problem, "oblique_forest", trees, column_share=0.5, split_rows=4, oblique=True)

"""The inputs with which a fitted model reaches its goals and meets its specifications."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Array, ParameterError, listed, seed_of
from cascadekit.design.chance import Chance
from cascadekit.design.constraints import Constraints
from cascadekit.design.goals import Specs, is_number
from cascadekit.design.options import Levels, Ranges, SpaceOptions
from cascadekit.design.problem import MAX_KNOWN, DesignProblem, check_count
from cascadekit.design.result import result_table
from cascadekit.design.skill import skill_notes
from cascadekit.design.solver import Solver
from cascadekit.design.space import RecipeSpace

POOL = 2048
GENERATIONS = 40


def optimize(
    model: Any,
    target: Any = None,
    *,
    specs: Specs | None = None,
    min_pass: float | None = None,
    bounds: Ranges | None = None,
    levels: Levels | None = None,
    fixed: Any = None,
    constraints: Constraints = (),
    log: str | Collection[str] = (),
    free: str | Collection[str] = (),
    infer: bool = True,
    n: int = 1,
    level: float | None = 0.9,
    random_state: Any = None,
) -> pd.DataFrame:
    """Find the recipes whose predictions best reach `target`, within `specs`.

    The search keeps to what all the runs obey: each input's range, sums that are constant or
    nearly so, ratios of other inputs, columns that belong to a label, and whole numbers.

    Args:
        model: A fitted cascade, or an estimator that builds one.
        target: `"max"`, `"min"` or a value. For several responses, a dict of those by name. For a
            classifier, a class. For a model of release, a curve `{time: release}`. Without one,
            the recipes that are most likely to meet `specs` come first.
        specs: `(low, high)` by response or, for a model of release, by time. None is no limit.
        min_pass: The least `p_pass` that a recipe must have. By default, it is enough that its
            predictions are within `specs`.
        bounds: `(low, high)` by input. One that is not named keeps to its training range.
        levels: The allowed values, by input.
        fixed: The one value of each input that is not to change.
        constraints: Text such as `"a + b <= 1"`, or `Linear` objects.
        log: Inputs to search by orders of magnitude. Bounds that are a factor of 1,000 apart
            imply it, unless the input is `free`. The model stays as it was fitted.
        free: Inputs about which nothing is to be inferred from the runs, apart from their range.
        infer: False makes all inputs free.
        n: How many results. They differ in a level, or by a tenth of some range.
        level: That of the prediction intervals, or None to go without.
        random_state: Seeds the search.

    Returns:
        A row per recipe, best first. After the inputs come `p_pass`, the chance that a new run
        meets every spec, and `meets_specs`; `desirability` for competing goals, or `f2` for a
        curve; each response's `predicted`, `lower` and `upper`; the `distance` from the runs, where
        1 is as far as the farthest; and `outside_range`. If no recipe meets the specs, the nearest
        ones are returned. `attrs["inferred"]` lists the rules that were inferred, as sentences.
        `attrs["notes"]` has one for each response that the model predicts no better than its mean,
        and one if an interval casts doubt on a high `p_pass`.

    Raises:
        ParameterError: If a name is unknown, nothing is asked for, or no inputs are allowed.

    Example:
        >>> optimize(model, {"Abrasion": "max"}, specs={"Hardness": (60, 75)})  # doctest: +SKIP
    """
    check_count(n)
    if target is None and not specs:
        raise ParameterError('optimize needs a target, such as "max" or a value, or specs.')
    if min_pass is not None and not (specs and is_number(min_pass) and 0 < min_pass < 1):
        raise ParameterError(
            f"min_pass is a chance between 0 and 1, and needs specs: got {min_pass!r}."
        )
    problem = DesignProblem(model, target, specs)
    space = problem.space(SpaceOptions(bounds, levels, fixed, constraints, free, infer, log))
    objective = _RecipeObjective(problem, space, min_pass)
    rng = np.random.default_rng(seed_of(random_state))
    pool = space.sample(POOL, rng)
    if problem.record.has_rows:
        # The training rows come first: where predictions tie, they are the safest.
        known = np.unique(space.locate(problem.known(MAX_KNOWN))[0], axis=0)
        pool = np.vstack([rng.permutation(known), pool])
    points = Solver(space, objective, rng).solve(pool, n, GENERATIONS, starts=min(n + 3, 20))

    margins = objective(points)[:, 1:]
    feasible = (margins >= 0).all(axis=1)
    if feasible.any():  # Otherwise the nearest recipes are all that there is to show.
        points = points[feasible]
    inputs = space.frame(points)
    predicted = problem.predict(inputs)
    parts = {"predicted": predicted}
    if level is not None and problem.cascade.task == "regression":
        parts["lower"], parts["upper"] = problem.interval(inputs, level)
    table = result_table(problem, space, inputs, parts)
    table.attrs["goals"] = problem.aims
    table.attrs["notes"] = skill_notes(problem, may_fit_folds="lower" in parts)
    if specs and level is not None and "lower" in parts:
        table.attrs["notes"] += _doubted_chances(problem, table["p_pass"].to_numpy(), parts, level)
    return table


def _doubted_chances(
    problem: DesignProblem, chances: Array, parts: dict[str, Array], level: float
) -> list[str]:
    """Say where `p_pass` promises more than an interval allows."""
    goals = problem.goals
    crosses = ((parts["lower"] < goals.low) | (parts["upper"] > goals.high)).any(axis=1)
    # A limit within an interval cuts off more than one tail. Half of that allows for the draws.
    doubted = np.flatnonzero(crosses & (1 - chances < (1 - level) / 4))
    if problem.uncertain_stage is None or not len(doubted):
        return []
    return [
        f"The interval of recipe {listed(doubted + 1)} crosses a limit, though p_pass is high. "
        "p_pass trusts the model's own errors, and the intervals come from held-out runs, which "
        "it predicts less well. Confirm the recipe by experiment."
    ]


class _RecipeObjective:
    """The loss and the margins that a `Solver` takes."""

    def __init__(self, problem: DesignProblem, space: RecipeSpace, min_pass: float | None) -> None:
        self.problem = problem
        self.space = space
        self.min_pass = min_pass
        self.chance = Chance(problem)

    def __call__(self, points: Array) -> Array:
        goals = self.problem.goals
        inputs = self.space.frame(points)
        predicted = self.problem.predict(inputs)
        margins = goals.margins(predicted)
        if not goals.aimed.any():
            # Where every recipe is sure to pass, the one farthest from its limits comes first.
            risk = _risk(self.chance.log(inputs, predicted))
            loss = risk - 1e-5 * np.tanh(margins.min(axis=1))
            return np.column_stack([loss, margins])
        loss = goals.loss(predicted)
        if goals.are_values:
            loss = loss**2  # A distance has a kink at zero, and its square has none.
        if self.min_pass is None:
            return np.column_stack([loss, margins])
        surplus = _risk(np.log(self.min_pass)) - _risk(self.chance.log(inputs, predicted))
        return np.column_stack([loss, margins, surplus])


def _risk(log_chance: Array) -> Array:
    """Return 0 for a sure pass, and more for less. It grows slowly, so slopes stay moderate."""
    return np.log1p(-log_chance)

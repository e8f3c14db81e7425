"""Candidates whose first level knows something that the last does not.

A parent that saw the same columns and the same target seldom helps. One that learned a measured
column, or whether the target is zero, often helps a great deal.
"""

import re
from collections.abc import Callable, Iterator

import numpy as np
from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio import scales
from cascadekit_plugins.portfolio.learned import learner, shortened
from cascadekit_plugins.portfolio.pool import SMALL

# A hurdle needs this share of zeros, and this many rows on each side.
_MANY_ZEROS, _FEWEST_ROWS = 0.15, 10
# Parents are fitted some 15 times, so they are kept to about this many seconds a fit.
_PARENT_SECONDS = 0.5


def _main_learner(problem: Problem) -> Candidate:
    """Return the one learner that is most often the best on a table of this size."""
    if problem.task == "classification" and problem.rows <= SMALL:
        return learner(problem, "smooth_process")
    return learner(problem, "averaged_process", "boosting")


def _linear(problem: Problem) -> Candidate:
    return learner(problem, "linear")


def _forest(problem: Problem) -> Candidate:
    return learner(problem, "forest")


def _few_trees(problem: Problem) -> Candidate:
    forest = _forest(problem)
    return shortened(forest, forest.total_seconds / 2)


def _parents(problem: Problem, choose: Callable[[Problem], Candidate]) -> list[Candidate]:
    """Return a learner of each measured column."""
    parents = []
    for column, measured in problem.measured.items():
        parent = choose(measured)
        parent = shortened(parent, max(_PARENT_SECONDS, parent.total_seconds / 4))
        words = re.findall(r"[^\W_]+", column)
        parents.append(evolve(parent, name="_".join([parent.name, "of", *words]), learns=column))
    return parents


def after_measured(problem: Problem) -> Iterator[Candidate]:
    """Yield graphs that learn the measured columns first, and the target from those predictions."""
    if not problem.measured:
        return
    parents = _parents(problem, _main_learner)
    best, cheapest = (
        _fed(problem, given, "measured") for given in (parents, _parents(problem, _linear))
    )
    for graph, cheaper in zip(best, cheapest, strict=True):
        yield evolve(graph, cheaper=cheaper).replace(tier=0)

    # A second learner of each column averages out some of the first one's error.
    parents = [*parents, *_parents(problem, _few_trees)]
    line, *others = _fed(problem, parents, "measured_twice")
    forest = scales.guard(problem)(_forest(problem)).replace(name="forest_on_measured")
    others.append(forest.replace(after=parents, feeder="append"))
    if problem.task == "regression" and not scales.needs_positive(problem):
        trees = _forest(problem).replace(name="trees_after_line")
        others.append(trees.replace(after=[line], feeder="residual"))
    yield from (graph.replace(tier=2) for graph in (line, *others))


def _fed(problem: Problem, parents: list[Candidate], name: str) -> list[Candidate]:
    """Return a line on the parents' predictions, and learners of those with and without X."""
    guard, narrow = scales.guard(problem), evolve(problem, width=len(parents), sparse=False)
    children = {
        "line_on": (_linear(narrow), "only"),
        "curve_on": (_main_learner(narrow), "only"),
        "table_and": (_main_learner(problem), "append"),
    }
    return [
        guard(child).replace(name=f"{words}_{name}", after=parents, feeder=feeder)
        for words, (child, feeder) in children.items()
    ]


def hurdle(problem: Problem) -> Iterator[Candidate]:
    """For a target with many zeros, yield the chance that it is not zero times its size."""
    wants_mean = problem.objective not in ("quantile", "absolute_error")
    if problem.task != "regression" or problem.y.shape[1] > 1 or not wants_mean:
        return
    is_zero = problem.y[:, 0] == 0
    amounts = problem.y[~is_zero]
    has_both = min(is_zero.sum(), len(amounts)) >= _FEWEST_ROWS
    if not has_both or is_zero.mean() < _MANY_ZEROS or np.ptp(amounts) == 0:
        return
    classes = np.column_stack([is_zero, ~is_zero]).astype(float)
    whether = evolve(problem, task="classification", y=classes, objective=None)
    how_much = evolve(problem, rows=len(amounts), y=amounts)
    chance = _main_learner(whether).replace(name="chance", target="is_nonzero")
    amount = scales.guard(how_much)(_main_learner(how_much)).replace(
        name="amount", target="nonzero"
    )
    yield _product(chance, amount)


def _product(chance: Candidate, amount: Candidate) -> Candidate:
    cheaper = None
    if chance.cheaper is not None:
        cheaper = _product(chance.cheaper, amount.cheaper or amount)
    return Candidate("hurdle", "product", {}, 0.0, tier=1, after=[chance, amount], cheaper=cheaper)

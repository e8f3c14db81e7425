"""What the search tries by default: the learned portfolio, and graphs for what a table declares."""

from collections.abc import Iterator

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio import forecasts, graphs
from cascadekit_plugins.portfolio.compiling import LOADING_SECONDS
from cascadekit_plugins.portfolio.learned import built_in
from cascadekit_plugins.portfolio.pool import LOSSES, SMALL

_FIRST_TREES = ("quick_boosting", "boosting")


def candidates(problem: Problem) -> Iterator[Candidate]:
    """Yield all built-in candidates for a table: the hook `register_candidates` offers this."""
    tiers = _early_tiers(problem)
    for candidate in built_in()(problem, also=tiers):
        if candidate.name in tiers:
            candidate = candidate.replace(tier=min(candidate.tier, tiers[candidate.name]))
        yield _with_stand_in(problem, candidate) if candidate.name in _FIRST_TREES else candidate
    yield from graphs.after_measured(problem)
    yield from graphs.hurdle(problem)
    yield from forecasts.forecasts(problem)


def _early_tiers(problem: Problem) -> dict[str, float]:
    """Bring learners forward for reasons that the recorded tables do not show."""
    tiers = {"linear": 0.0}  # A model is then in hand at once.
    if problem.rows <= SMALL:  # The blend favours these, and the line alone extrapolates.
        tiers |= {"averaged_process": 0.0, "first_order": 0.1, "quadratic": 0.1}
    else:  # So that even a very short search has trees.
        tiers["quick_boosting"] = 0.05
    if problem.objective in LOSSES:  # Only boosting fits such a loss.
        tiers["boosting"] = 0.0
    columns = problem.X.columns
    if problem.sparse or any(name in columns.text for name in columns.used):
        tiers["sparse_linear"] = 0.0
    return tiers


def _with_stand_in(problem: Problem, trees: Candidate) -> Candidate:
    """Let scikit-learn's boosting stand in for ours, if there is no time to compile that."""
    if trees.setup <= LOADING_SECONDS:
        return trees
    if trees.cheaper is not None:
        return evolve(trees, cheaper=_with_stand_in(problem, trees.cheaper))
    stage = "boosting" if problem.task == "regression" else "boosting_classifier"
    params = {"max_iter": 60, "learning_rate": 0.15}
    return evolve(trees, cheaper=Candidate(trees.name, stage, params, 3 * trees.total_seconds))

"""The few candidates that `auto()` blends, chosen by the table alone and never by a clock."""

from collections.abc import Iterator

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio import candidates, costs, families

_ALWAYS = ("linear", "boosting", "trend_boosting")
_FOR_TINY = (
    "linear",
    "averaged_process",
    "log_averaged_process",
    "first_order",
    "quadratic",
    "sparse_linear",
    "smooth_process",
    "hurdle",
    "trend_boosting",
)
# The most useful come first.
_FOR_OTHERS = (
    "linear",
    "boosting",
    "trend_boosting",
    "seasonal_boosting",
    "recent_trend_boosting",
    "averaged_process",
    "first_order",
    "hurdle",
    "sparse_linear",
    "network",
    "log_boosting",
    "shallow_boosting",
    "rough_process",
    "quadratic",
    "oblivious_boosting",
    "smooth_process",
    "forest",
)
# The allowance is in stated costs, which are upper bounds: early stopping saves about half.
_LIGHTGBM_FITS = 20
# A table that is not large gets up to this many seconds, however quick LightGBM is.
_SMALL_TABLE_SECONDS = 8.0
# The most of the remaining allowance that a candidate may take if it has a cheaper version.
_FAIR_SHARE = 0.6
# A version with less than this share of the full work is of no use beside the main learner.
_SHORTEST_SHARE = 0.2
MOST_CANDIDATES = 30


def shortlist(problem: Problem) -> Iterator[Candidate]:
    """Yield the blend, and the most useful learners whose stated costs fit in an allowance."""
    yield candidates.blend(problem)
    offered = {learner.name: learner for learner in candidates.learners(problem)}
    allowance = max(
        _LIGHTGBM_FITS * costs.default_lightgbm(problem),
        _SMALL_TABLE_SECONDS * (1 - problem.rows / families.LARGE),
    )
    left = allowance / problem.fits

    wanted = _FOR_TINY if problem.rows <= families.TINY else _FOR_OTHERS
    for name in filter(offered.__contains__, wanted):
        learner = families.shortened(offered[name], _FAIR_SHARE * left)
        is_useful = _SHORTEST_SHARE * offered[name].total_seconds <= learner.total_seconds <= left
        if is_useful or name in _ALWAYS:
            left -= learner.total_seconds
            yield _as_it_is(learner)
    # Measured columns were asked for, so their graphs come on top of the allowance.
    for learner in offered.values():
        if learner.tier == 0 and any(parent.learns for parent in learner.after):
            yield _as_it_is(evolve(learner, cheaper=None))


def _as_it_is(learner: Candidate) -> Candidate:
    """Leave nothing to tune, and no way to follow another stage."""
    return evolve(learner, space={}, feeders=())

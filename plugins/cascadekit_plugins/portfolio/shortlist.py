"""The candidates that `auto()` blends, chosen by the table alone and never by a clock."""

from collections.abc import Iterator

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio.candidates import candidates
from cascadekit_plugins.portfolio.learned import learner
from cascadekit_plugins.portfolio.pool import SMALL

# The allowance, in the cost model's seconds, for a table of this many rows, and how it grows.
_SECONDS = 2.4
_ROWS = 4000
_GROWTH = 0.6
# A wide or long table gets as much as this many runs of the main boosting.
_BOOSTING_RUNS = 12


def shortlist(problem: Problem) -> Iterator[Candidate]:
    """Yield tier 0, and in their order the others whose estimated costs fit in an allowance."""
    left = _SECONDS * (problem.rows / _ROWS) ** _GROWTH / problem.fits
    if problem.rows > SMALL:
        left = max(left, _BOOSTING_RUNS * learner(problem, "boosting").total_seconds)
    for candidate in sorted(candidates(problem), key=lambda candidate: candidate.tier):
        if candidate.tier > 0:
            # A parent of a measured column is fitted many times over.
            if candidate.total_seconds > left or any(step.learns for step, _ in candidate.walk()):
                continue
            left -= candidate.total_seconds
        yield evolve(candidate, space={}, cheaper=None)

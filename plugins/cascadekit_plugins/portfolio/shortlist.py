"""The candidates that `auto()` blends, chosen by the table alone and never by a clock."""

from collections.abc import Iterator

from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio.candidates import candidates
from cascadekit_plugins.portfolio.learned import learner

# Tables between these numbers of rows get this many of the cost model's seconds. Shorter and longer
# ones get less and more in proportion.
_SECONDS = 1.7
_SHORT = 500
_LONG = 7000
# A costly table may run the main boosting once for so many rows, within these limits.
_ROWS_PER_RUN = 1000
_FEWEST_RUNS = 2
_MOST_RUNS = 16


def shortlist(problem: Problem) -> Iterator[Candidate]:
    """Yield tier 0, and in their order the others whose estimated costs fit in an allowance."""
    left = _allowance(problem)
    for candidate in sorted(candidates(problem), key=lambda candidate: candidate.tier):
        if candidate.tier > 0:
            # A parent of a measured column is fitted many times over.
            if candidate.total_seconds > left or any(step.learns for step, _ in candidate.walk()):
                continue
            left -= candidate.total_seconds
        yield evolve(candidate, space={}, cheaper=None)


def _allowance(problem: Problem) -> float:
    """Return the seconds that one fit of all candidates together may take."""
    rows = problem.rows
    seconds = _SECONDS * min(rows / _SHORT, 1) * max(rows / _LONG, 1)
    runs = min(max(rows / _ROWS_PER_RUN, _FEWEST_RUNS), _MOST_RUNS)
    return max(seconds / problem.fits, runs * learner(problem, "boosting").total_seconds)

"""The built-in portfolio, as `python -m benchmarks.portfolio` learned it from the pool."""

from functools import cache
from pathlib import Path

from attrs import evolve

from cascadekit.search import Candidate, Portfolio, Problem
from cascadekit_plugins.portfolio.pool import plain_learners, pool

FILE = Path(__file__).with_name("portfolio.json")


@cache
def built_in() -> Portfolio:
    """Return the built-in portfolio."""
    return Portfolio.load(FILE, pool)


def learner(problem: Problem, *names: str) -> Candidate:
    """Return the first of these learners that the pool has for a table, priced, to build on."""
    offered = {candidate.name: candidate for candidate in plain_learners(problem)}
    name = next(filter(offered.__contains__, names))
    return built_in().priced(offered[name], problem)


def shortened(candidate: Candidate, seconds: float) -> Candidate:
    """Return the best version whose stated cost is within `seconds`, or else the cheapest."""
    while candidate.cheaper is not None and candidate.total_seconds > seconds:
        candidate = candidate.cheaper
    return evolve(candidate, cheaper=None)

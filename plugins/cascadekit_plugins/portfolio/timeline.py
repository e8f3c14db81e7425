"""Finds the time of rows in time order, and adapts learners to be asked about a later one."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.controllers.forecaster import YEAR, Forecaster
from cascadekit_plugins.portfolio import scales

# A column is the time if it rises or stays from this share of the rows to the next.
_IN_ORDER = 0.99
# Seasons can be learned from nearly a year, and forward folds can test them from somewhat more.
_ONE_SEASON = 0.9
TESTABLE_SEASONS = 1.25
_TREES = ("boosting", "forest")


class Timeline(NamedTuple):
    """The column that tells the time.

    Attributes:
        column: Its name.
        years: How long the training period is, or None if the column holds no dates.
    """

    column: str
    years: float | None


def timeline(problem: Problem) -> Timeline | None:
    """Find the date or number that rises with the rows, if the folds go forward in time.

    Of several such columns, a date comes before a number, and then the one with the most values.
    """
    if not problem.forward or problem.task != "regression" or problem.sparse:
        return None
    columns, found = problem.X.columns, []
    for name in columns.used:
        values = problem.X.values[:, columns.position(name)]
        values, is_date = values[~np.isnan(values)], columns.kind(name) == "date"
        steps = np.diff(values)
        rises = int(np.sum(steps > 0))
        in_order = rises > max(np.sum(steps < 0) * 10, 1) and np.mean(steps >= 0) >= _IN_ORDER
        if in_order and (is_date or columns.kind(name) == "number"):
            years = float(np.ptp(values)) / YEAR if is_date else None
            found.append(((is_date, rises), Timeline(name, years)))
    return max(found)[1] if found else None


def for_later_times(problem: Problem, time: Timeline, candidate: Candidate) -> Iterator[Candidate]:
    """Adapt a learner in the two cases where forward folds cannot judge it.

    Past the last time that it saw, a network goes wherever its seed takes it, and a few folds
    cannot tell that from skill. So it gets the other columns only.

    In a period of about a year, no fold reaches a season for the second time. Trees then repeat
    the year that they saw, which is a better guess than the last day of training.
    """
    about_a_year = _ONE_SEASON <= (time.years or 0.0) < TESTABLE_SEASONS
    if candidate.name.endswith("network"):
        if others := other_columns(problem, time):
            yield candidate.replace(columns=others)
    elif about_a_year and candidate.name.endswith(_TREES):
        yield forecaster(candidate, time, recent=0.0, seasonal=True)
    else:
        yield candidate


def other_columns(problem: Problem, time: Timeline) -> list[str]:
    """Return the names of all columns but the time."""
    return [name for name in problem.X.columns.names if name != time.column]


def forecaster(trees: Candidate, time: Timeline, **settings: Any) -> Candidate:
    """Put trees inside a `Forecaster` with these settings."""
    return scales.wrapped(trees, partial(Forecaster, time=time.column, **settings))

"""Candidates for rows in time order, which will be asked about a later time."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.controllers.forecaster import YEAR, Forecaster
from cascadekit_plugins.portfolio import families, scales

# A column is the time if it rises or stays from this share of the rows to the next.
_IN_ORDER = 0.99
# Seasons can be learned from nearly a year, and forward folds can test them from somewhat more.
_ONE_SEASON, _TESTABLE_SEASONS = 0.9, 1.25
# The recent trend is that of this share of the period. Under two years, seasons would decide it.
_RECENT, _FEWEST_RECENT_YEARS = 0.4, 2.0
_TREES = ("boosting", "forest")
_NETWORKS = ("network", "networks")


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

    Args:
        problem: The table to be searched.

    Returns:
        Of several such columns, a date before a number, and then the one with the most values.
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

    Args:
        problem: The table to be searched.
        time: Its time column.
        candidate: Any learner of the portfolio.

    Yields:
        The candidate to try, unless nothing is left for it to read.
    """
    about_a_year = _ONE_SEASON <= (time.years or 0.0) < _TESTABLE_SEASONS
    if candidate.name in _NETWORKS:
        if others := _other_columns(problem, time):
            yield candidate.replace(columns=others)
    elif about_a_year and candidate.name.endswith(_TREES):
        yield _forecaster(candidate, time, recent=0.0, seasonal=True).replace(feeders=())
    else:
        yield candidate


def forecasts(problem: Problem, time: Timeline) -> Iterator[Candidate]:
    """Yield trees that are carried forward by a trend or by the season.

    Args:
        problem: The table to be searched.
        time: Its time column.
    """
    guard = scales.guard(problem)
    log = bool(np.nanmin(problem.y) > 0)
    # What a straight trend leaves may be negative, which no loss for counts can take.
    plain = (
        problem if log or not scales.needs_positive(problem) else evolve(problem, objective=None)
    )
    trees = families.boosting(plain)

    def variant(name: str, **settings: Any) -> Candidate:
        return guard(_forecaster(trees, time, **settings)).replace(name=name)

    yield variant("trend_boosting", log=log)
    if log and not scales.needs_positive(problem):
        yield variant("straight_trend_boosting").replace(tier=2)
    if _RECENT * (time.years or 0.0) >= _FEWEST_RECENT_YEARS:
        yield variant("recent_trend_boosting", recent=_RECENT, log=log)
    if (time.years or 0.0) >= _TESTABLE_SEASONS:
        yield variant("seasonal_boosting", recent=0.0, seasonal=True)

    # Here the trees see held-out errors of the trend. Given the time as well, they would carry the
    # last such error forward, although the final trend has already made up for it.
    others = _other_columns(problem, time)
    if others and (log or not scales.needs_positive(problem)):
        scale, feeder = ("log", "ratio") if log else (None, "residual")
        trend = Candidate("trend", "trend", {}, 0.002, columns=[time.column], target=scale)
        fields = {"after": [trend], "feeder": feeder, "columns": others}
        yield trees.replace(name="boosting_after_trend", **fields)


def _other_columns(problem: Problem, time: Timeline) -> list[str]:
    return [name for name in problem.X.columns.names if name != time.column]


def _forecaster(trees: Candidate, time: Timeline, **settings: Any) -> Candidate:
    return scales.wrapped(trees, partial(Forecaster, time=time.column, **settings))

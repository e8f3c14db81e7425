"""Candidates for rows in time order, which will be asked about a later time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.portfolio import scales
from cascadekit_plugins.portfolio.learned import learner
from cascadekit_plugins.portfolio.timeline import (
    TESTABLE_SEASONS,
    forecaster,
    other_columns,
    timeline,
)

# The recent trend is that of this share of the period. Under two years, seasons would decide it.
_RECENT = 0.4
_FEWEST_RECENT_YEARS = 2.0


def forecasts(problem: Problem) -> Iterator[Candidate]:
    """Yield trees that are carried forward by a trend or by the season."""
    time = timeline(problem)
    if time is None:
        return
    guard = scales.guard(problem)
    log = bool(np.nanmin(problem.y) > 0)
    # What a straight trend leaves may be negative, which no loss for counts can take.
    plain = (
        problem if log or not scales.needs_positive(problem) else evolve(problem, objective=None)
    )
    trees = learner(plain, "boosting").replace(tier=0.5)

    def variant(name: str, **settings: Any) -> Candidate:
        return guard(forecaster(trees, time, **settings)).replace(name=name)

    yield variant("trend_boosting", log=log).replace(tier=0)
    if log and not scales.needs_positive(problem):
        yield variant("straight_trend_boosting").replace(tier=2)
    if _RECENT * (time.years or 0.0) >= _FEWEST_RECENT_YEARS:
        yield variant("recent_trend_boosting", recent=_RECENT, log=log)
    if (time.years or 0.0) >= TESTABLE_SEASONS:
        yield variant("seasonal_boosting", recent=0.0, seasonal=True)

    # Here the trees see held-out errors of the trend. Given the time as well, they would carry the
    # last such error forward, although the final trend has already made up for it.
    others = other_columns(problem, time)
    if others and (log or not scales.needs_positive(problem)):
        scale, feeder = ("log", "ratio") if log else (None, "residual")
        trend = Candidate("trend", "trend", {}, 0.002, columns=[time.column], target=scale)
        fields = {"after": [trend], "feeder": feeder, "columns": others}
        yield trees.replace(name="boosting_after_trend", **fields)

"""`learn_portfolio`."""

import math
import time
import warnings
from collections.abc import Mapping
from typing import Any

from joblib import Parallel, delayed

from cascadekit.errors import ParameterError, StageError
from cascadekit.search.learning.choosing import choose
from cascadekit.search.learning.draws import draws
from cascadekit.search.learning.recording import Record, record
from cascadekit.search.learning.replay import Replay
from cascadekit.search.portfolio import Portfolio
from cascadekit.stages.parameters import integer


def learn_portfolio(
    candidates: Any,
    tables: Mapping[str, tuple[Any, ...]],
    *,
    memory: Any = None,
    samples: int = 1,
    time_budget: float | None = None,
    n_jobs: int | None = None,
) -> Portfolio:
    """Find out on many tables which candidates a search should try, and in which order.

    Each candidate is fitted on three quarters of each table, and on small samples of it. For each
    task and size of table, the next in order is then the one that adds most per second to the
    blend of those before it, by RMSE or log loss on the other rows. One that adds nothing is left
    out. A candidate that fails on a table is missing for that table only, with a warning.

    Args:
        candidates: Anything that `CascadeSearch` takes as `stages`.
        tables: `(X, y)` or `(X, y, groups)` by name. The target decides the task.
        memory: A folder that keeps each candidate's predictions and time on each table. A later
            call fits only what is new. It knows candidates by their names and parameters, so
            empty it after changing a stage's code.
        samples: How many samples of 20 to 800 rows are drawn from each table that is large enough.
        time_budget: After this many seconds no other candidate is started, and the portfolio is
            learned from the tables that are complete.
        n_jobs: How many tables are worked on at a time.

    Returns:
        The portfolio, to pass to `CascadeSearch` as `stages`.

    Raises:
        ParameterError: If an argument is not accepted, or the time is too short for any table.
        DataError: If a table cannot be used.
        StageError: If every candidate fails on every table.
    """
    records = record_all(candidates, tables, memory, samples, time_budget, n_jobs)
    if not records:
        raise ParameterError(f"No table was complete within time_budget={time_budget}. Raise it.")
    failures = [
        f"{name} on {found.table}: {cause}"
        for found in records
        for name, cause in found.failures.items()
    ]
    if not any(found.cells for found in records):
        raise StageError(f"Every candidate failed. {failures[0]}")
    if failures:
        warnings.warn(f"Fits that failed: {len(failures)}. First, {failures[0]}", stacklevel=2)
    return choose(candidates, [Replay(found) for found in records if found.cells])


def record_all(
    candidates: Any,
    tables: Mapping[str, tuple[Any, ...]],
    memory: Any,
    samples: int,
    time_budget: float | None,
    n_jobs: int | None,
) -> list[Record]:
    """Return a record of each draw that is complete within the budget."""
    is_named = isinstance(tables, Mapping) and len(tables) > 0
    if not is_named or not all(isinstance(t, tuple) and len(t) in (2, 3) for t in tables.values()):
        raise ParameterError("tables must hold (X, y) or (X, y, groups) for each of some names.")
    if not integer(0).test(samples):
        raise ParameterError(f"samples must be {integer(0).words}: got {samples!r}.")
    deadline = time.time() + (math.inf if time_budget is None else time_budget)
    jobs = (
        delayed(record)(draw, candidates, memory, deadline)
        for name, table in tables.items()
        for draw in draws(name, table, samples)
    )
    return [found for found in Parallel(n_jobs, batch_size=1)(jobs) if found is not None]

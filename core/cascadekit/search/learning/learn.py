"""`learn_portfolio`."""

import math
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from joblib import Parallel, delayed

from cascadekit.errors import DataError, ParameterError, PlanError, StageError
from cascadekit.search.learning.choosing import choose
from cascadekit.search.learning.draws import Draw, draws, read
from cascadekit.search.learning.recording import Record, record
from cascadekit.search.learning.replay import Replay
from cascadekit.search.portfolio import Portfolio
from cascadekit.stages.parameters import Rule, integer, number, one_of
from cascadekit.table.targets import Task

_RULES: dict[str, list[Rule]] = {
    "samples": [integer(0)],
    "time_budget": [number(0), one_of(None)],
    "n_jobs": [integer(1), integer(high=-1), one_of(None)],
    "task": [one_of("regression", "classification", None)],
}


def learn_portfolio(
    candidates: Any,
    tables: Mapping[str, Sequence[Any]],
    *,
    task: Task | None = None,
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
        candidates: Anything that `CascadeSearch` takes as `stages`. Regressors and classifiers may
            be mixed: each is fitted on the tables of its task.
        tables: `(X, y)` or `(X, y, groups)` by name. `y` may have gaps.
        task: `"regression"` or `"classification"`. By default each table's target decides.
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
        PlanError: If no rows of a table can be held out.
        StageError: If every candidate fails on every table.
    """
    records = record_all(candidates, tables, memory, samples, time_budget, n_jobs, task)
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
    tables: Mapping[str, Sequence[Any]],
    memory: Any,
    samples: int,
    time_budget: float | None,
    n_jobs: int | None,
    task: Task | None = None,
) -> list[Record]:
    """Return a record of each draw that is complete within the budget."""
    if not isinstance(tables, Mapping) or not tables or not all(map(_is_table, tables.values())):
        raise ParameterError("tables must hold (X, y) or (X, y, groups) for each of some names.")
    given = {"samples": samples, "time_budget": time_budget, "n_jobs": n_jobs, "task": task}
    for name, value in given.items():
        if not any(rule.test(value) for rule in _RULES[name]):
            accepted = " or ".join(rule.words for rule in _RULES[name])
            raise ParameterError(f"{name} must be {accepted}: got {value!r}.")
    deadline = time.time() + (math.inf if time_budget is None else time_budget)
    # Every table is read first, so that a fault in the last does not cost the fits on the others.
    drawn = list(_all_draws(candidates, tables, samples, task))
    jobs = (delayed(record)(draw, candidates, memory, deadline) for draw in drawn)
    return [found for found in Parallel(n_jobs, batch_size=1)(jobs) if found is not None]


def _is_table(given: Any) -> bool:
    return isinstance(given, tuple | list) and len(given) in (2, 3)


def _all_draws(
    candidates: Any, tables: Mapping[str, Sequence[Any]], samples: int, task: Task | None
) -> Iterator[Draw]:
    for name, table in tables.items():
        try:
            yield from draws(name, read(table, candidates, task), samples)
        except (DataError, PlanError) as error:
            raise type(error)(f"Table {name!r}: {error}") from error

"""The next experiments to run."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from cascadekit import Columns, ParameterError, as_frame, seed_of
from cascadekit.design.batch import Batch
from cascadekit.design.constraints import Constraints
from cascadekit.design.first_runs import first_runs, needs_first_runs
from cascadekit.design.goals import Specs, check_goals
from cascadekit.design.options import Levels, Ranges, SpaceOptions
from cascadekit.design.problem import DesignProblem, check_count
from cascadekit.design.runs import Runs

STRATEGIES = ("improvement", "uncertainty")
LEARNERS = {"regression": "gaussian_process", "classification": "gaussian_process_classifier"}


def suggest(
    model: Any,
    target: Any = None,
    *,
    specs: Specs | None = None,
    n: int = 1,
    strategy: str | None = None,
    bounds: Ranges | None = None,
    levels: Levels | None = None,
    fixed: Any = None,
    constraints: Constraints = (),
    log: str | Collection[str] = (),
    free: str | Collection[str] = (),
    infer: bool = True,
    pending: Any = None,
    failed: Any = None,
    learner: Any = None,
    initial: int | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Choose a batch of new experiments.

    Each is chosen as if those before it had been run, so the batch spreads out. None repeats an
    earlier run, and none is sure to miss a spec while others may pass.

    Args:
        model: A DataFrame of the runs so far, which may have no rows. A run whose responses are
            empty is pending, and one with a word in their place has failed. Or a fitted model
            that has its training rows: save it with `keep_data=True`.
        target: The goals, as in `optimize`.
        specs: The limits, as in `optimize`. Each experiment's score is multiplied by the chance
            that its true responses are within them.
        n: How many experiments.
        strategy: `"improvement"`, the default with a target or specs, seeks the largest expected
            improvement on the best known result. `"uncertainty"` goes where the model knows least.
        bounds: As in `optimize`.
        levels: As in `optimize`.
        fixed: As in `optimize`.
        constraints: As in `optimize`.
        log: As in `optimize`. With a table, `learner` sees those inputs' logarithms too.
        free: As in `optimize`.
        infer: As in `optimize`.
        pending: Experiments that are under way, and have no result yet.
        failed: Experiments that gave no result. The search keeps away from them.
        learner: What to fit to a table: a cascade, a regressor or a registered name. By default,
            a Gaussian process.
        initial: How many results a table needs before a model takes over from evenly spread runs.
            By default, twice the number of inputs, from 6 to 10, and more than there are inputs.
        random_state: Seeds the search.

    Returns:
        A row per experiment, like those of `optimize`. Each response has its `predicted` value and
        that value's `std`. With a target there is also the `expected_improvement`. Evenly
        spread runs have only their inputs.

    Raises:
        ParameterError: If a name is unknown, or no inputs are allowed.
        DataError: If the model lacks its rows, or every allowed experiment has been run.
    """
    check_count(n)
    has_aim = target is not None or bool(specs)
    if strategy is None:
        strategy = "improvement" if has_aim else "uncertainty"
    if strategy not in STRATEGIES:
        raise ParameterError(f'strategy must be "improvement" or "uncertainty": got {strategy!r}.')
    if strategy == "improvement" and not has_aim:
        raise ParameterError('Expected improvement needs a target, such as "max", or specs.')
    options = SpaceOptions(bounds, levels, fixed, constraints, free, infer, log).settled()
    seed = seed_of(random_state)
    pending = _as_runs(pending)
    failed = _as_runs(failed)
    if isinstance(model, pd.DataFrame):
        check_goals(target)
        runs = Runs(model, target, specs, options)
        tried = joined(runs.inputs, pending, failed).reindex(columns=runs.inputs.columns)
        if needs_first_runs(options, tried, min(runs.results.count()), initial):
            return first_runs(options, tried, n, seed)
        pending = joined(runs.pending, pending)
        failed = joined(runs.failed, failed)
        model = runs.fitted(LEARNERS["regression"] if learner is None else learner)
    elif learner is not None or initial is not None:
        raise ParameterError("learner and initial are for a table of runs, not a fitted model.")

    problem = DesignProblem(model, target, specs)
    space = problem.space(_with_seen_labels(options, problem.columns, joined(pending, failed)))
    batch = Batch(problem, space, strategy == "improvement", n, np.random.default_rng(seed))
    return batch.choose(pending, failed)


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Stack tables. An empty one has no say in the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _as_runs(given: Any) -> pd.DataFrame:
    return pd.DataFrame(None if given is None else as_frame(given)).rename(columns=str)


def _with_seen_labels(options: SpaceOptions, columns: Columns, tried: pd.DataFrame) -> SpaceOptions:
    """Leave out the labels that have been tried, and have no result from which to predict."""
    _, levels = options.by_input()
    for name in levels.keys() & columns.levels.keys() & set(tried):
        unseen = set(tried[name]) - set(columns.levels[name])
        levels[name] = [level for level in levels[name] if level not in unseen] or levels[name]
    return options._replace(levels=levels)

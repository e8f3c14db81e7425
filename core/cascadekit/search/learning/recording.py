"""Fits every candidate on every draw, and keeps its predictions and its time."""

import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from cascadekit.arrays import Array
from cascadekit.digest import digest
from cascadekit.engine.cache import MISSING, Cache
from cascadekit.engine.fingerprint import portable_key
from cascadekit.folds.splits import Rows, split_plan
from cascadekit.graph.node import OPTIONS
from cascadekit.graph.wiring import task_of_graph
from cascadekit.metrics.metric import find_metric
from cascadekit.search.candidate import Candidate
from cascadekit.search.folds import USUAL_ROWS, folds_for
from cascadekit.search.gathering import gather
from cascadekit.search.graphs import Graphs
from cascadekit.search.learning.draws import Draw
from cascadekit.search.problem import Problem
from cascadekit.search.runner import Runner
from cascadekit.table.targets import Task

_FOLDS = 5

# The kinds of stage that this process has imported and compiled.
_loaded: set[object] = set()


class Cell(NamedTuple):
    """What one candidate did on one draw.

    Attributes:
        held_out: Its output for the held-out training rows that have a target, fold after fold.
        test: The output for the test rows of its fit on all training rows.
        test_by_folds: The mean output for them of the folds' models.
        seconds: The CPU time of one fold: fitting its whole graph, and predicting.
    """

    held_out: Array
    test: Array
    test_by_folds: Array
    seconds: float


class Record(NamedTuple):
    """What all candidates did on one draw.

    Attributes:
        table: The table's name.
        weight: How much the draw counts.
        problem: Its training rows.
        held_out_y: The targets of the cells' `held_out`.
        test_y: The targets of the cells' `test`.
        cells: By the candidate's name.
        failures: For each candidate that has no cell, the cause.
    """

    table: str
    weight: float
    problem: Problem
    held_out_y: Array
    test_y: Array
    cells: dict[str, Cell]
    failures: dict[str, str]


def record(draw: Draw, candidates: Any, memory: Any, deadline: float) -> Record | None:
    """Recall or make a draw's cells. Return None if one is missing after `deadline`, a time."""
    store = Cache.of(memory)
    rows = split_plan(draw.train, _FOLDS, seed=0)
    problem = Problem.of(draw.train, None)
    learners = _of_task(gather(candidates, problem).learners, problem.task)
    if not rows.folds:
        cause = "Its training rows are all of one group, so none can be held out."
        causes = {candidate.name: cause for candidate in learners}
        return Record(draw.table, draw.weight, problem, draw.train.y[:0], draw.test.y, {}, causes)

    count = folds_for(USUAL_ROWS, draw.train, len(rows.folds))
    held_out = np.concatenate([test.index for _, test in rows.folds[:count]])
    held_out = held_out[draw.train.labelled[held_out]]
    found = Record(draw.table, draw.weight, problem, draw.train.y[held_out], draw.test.y, {}, {})
    for candidate in learners:
        key = digest(draw.key, held_out, _key(candidate))
        cell = store.get(key)
        if cell is MISSING:
            if time.time() > deadline:
                return None
            try:
                cell = _fit(candidate, draw, rows, count)
            except Exception as error:  # It is not stored, so the next run tries again.
                found.failures[candidate.name] = str(error)
                continue
            store.put(key, tuple(cell))
        found.cells[candidate.name] = Cell(*cell)
    return found


def _of_task(learners: Sequence[Candidate], task: Task) -> Sequence[Candidate]:
    """Leave out those for the other task. If that is all, their failures will say so."""
    others = []
    for candidate in learners:
        with suppress(Exception):  # One that cannot be built is reported when its turn comes.
            if task_of_graph(Graphs().nodes(candidate)) != task:
                others.append(candidate)
    return [candidate for candidate in learners if candidate not in others] or learners


def _key(candidate: Candidate) -> str:
    options = [getattr(candidate, option) for option in OPTIONS]
    parents = [_key(parent) for parent in candidate.after]
    return portable_key([candidate.name, candidate.stage, dict(candidate.params), options, parents])


def _fit(candidate: Candidate, draw: Draw, rows: Rows, count: int) -> Cell:
    kinds = {step.kind for step, _ in candidate.walk()}
    if not kinds <= _loaded:  # The first fit would time the importing and compiling too.
        _loaded.update(kinds)
        _fit(candidate, draw, rows, 1)

    data = draw.train
    # A cache of its own, so that its time includes that of parents which others share.
    runner = Runner(data, rows, count, find_metric(None, data.target), Cache.of(None), n_jobs=1)
    nodes = Graphs().nodes(candidate)
    # As in a search, `refit=False` changes the final model only, and not those that are scored.
    scored = runner.bind([evolve(node, refit=True) for node in nodes])
    held_out = []
    tested = []
    seconds = 0.0
    with warnings.catch_warnings(action="ignore"):
        for train, test in runner.folds:
            start = time.process_time()
            model = runner.do(scored.model(train))
            output = model.output(data.X.take(test.index))
            seconds += time.process_time() - start
            held_out.append(output[data.labelled[test.index]])
            tested.append(model.output(draw.test.X))
        refitted = runner.do(runner.bind(nodes).model()).output(draw.test.X)
    cell = Cell(np.concatenate(held_out), refitted, np.mean(tested, axis=0), seconds / count)
    if not all(np.isfinite(part).all() for part in cell):
        raise ValueError("Some of its predictions are not finite.")
    return cell

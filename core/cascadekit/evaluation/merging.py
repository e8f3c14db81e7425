"""Joins the parts of a study, if they are parts of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from cascadekit.errors import ParameterError
from cascadekit.evaluation.outcomes import Outcome, StudyTable


def merge_outcomes(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return each model, seed and table once, table by table."""
    if len({outcome.table.name is None for outcome in outcomes}) > 1:
        raise _refusal("only one of them names its data. Give both datasets={name: (X, y)}")
    _check_models(outcomes)
    tables = _checked_tables(outcomes)
    if any(outcome.seed is not None for outcome in outcomes):
        outcomes = [evolve(outcome, seed=outcome.seed or 0) for outcome in outcomes]

    kept: dict[tuple[Any, ...], Outcome] = {}
    for outcome in outcomes:
        key = tuple(outcome.label.values())
        kept[key] = _better(kept[key], outcome) if key in kept else outcome
    place = {name: position for position, name in enumerate(tables)}
    return sorted(kept.values(), key=lambda outcome: place[outcome.table.name])


def _refusal(reason: str) -> ParameterError:
    return ParameterError(f"These studies cannot be merged: {reason}.")


def _check_models(outcomes: Sequence[Outcome]) -> None:
    settings: dict[Any, str] = {}
    for outcome in outcomes:
        if settings.setdefault(outcome.model, outcome.settings_key) != outcome.settings_key:
            raise _refusal(f"two different models are called {outcome.model!r}. Rename one")


def _checked_tables(outcomes: Sequence[Outcome]) -> dict[Any, StudyTable]:
    """Return each table by its name, having checked that a name stands for one thing."""
    by_name: dict[Any, StudyTable] = {}
    by_task: dict[str, StudyTable] = {}
    for table in dict.fromkeys(outcome.table for outcome in outcomes):
        first = by_name.setdefault(table.name, table)
        if table.error is not None:
            continue
        _check_metrics(by_task.setdefault(table.target.task, table), table)
        called = "their data" if table.name is None else f"the data set {table.name!r}"
        if first.error is not None:
            by_name[table.name] = table
        elif first.data_key != table.data_key:
            raise _refusal(f"they differ in the cells, target, weights or groups of {called}")
        elif (first.folds_key, first.split) != (table.folds_key, table.split):
            raise _refusal(
                f"they split {called} into other folds. Give both the same cv, repeats, "
                "share_folds and random_state"
            )
    return by_name


def _check_metrics(first: StudyTable, other: StudyTable) -> None:
    if first.metrics.keys() != other.metrics.keys():
        raise _refusal(f"one has the metrics {[*first.metrics]}, and one {[*other.metrics]}")
    for name, key in first.metric_keys.items():
        if key != other.metric_keys[name]:
            raise _refusal(f"two different metrics are called {name!r}")


def _better(first: Outcome, second: Outcome) -> Outcome:
    """Choose between two runs of the same cells. A rerun may mend a failure, and nothing else."""
    outputs = {fold: tested.output for fold, _, tested in first.finished()}
    others = {fold: tested.output for fold, _, tested in second.finished()}
    if first.errors or second.errors:
        return second if len(others) > len(outputs) else first
    if not all(np.allclose(outputs[f], others[f], atol=0, equal_nan=True) for f in outputs):
        cell = ", ".join(f"{column} {value!r}" for column, value in first.label.items())
        raise _refusal(f"both hold {cell}, with different predictions. Give one run other seeds")
    return first

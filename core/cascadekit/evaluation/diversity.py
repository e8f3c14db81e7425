"""How differently two stages, or two models, err on the same held-out rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.evaluation.outcomes import Outcome, StudyTable, readable_table

MEASURES = ("error_correlation", "disagreement")


class Predicted(NamedTuple):
    """The output for a fold's test rows, and for a classifier the column of each row's class."""

    rows: Index
    output: Array
    decisions: Index


Member = dict[tuple[int | None, int], Predicted]
"""What a stage or a model predicted, by seed and fold."""


def between_stages(by_model: Iterable[Sequence[Outcome]]) -> list[dict[str, Any]]:
    """Pair the stages of each model on each table. A search's may differ from fold to fold."""
    found = []
    for outcomes in by_model:
        members: dict[Any, Member] = {}
        for outcome in outcomes:
            for fold, rows, tested in outcome.finished():
                for name, output in tested.stages.items():
                    predicted = Predicted(rows, output, output.argmax(axis=1))
                    members.setdefault(name, {})[outcome.seed, fold] = predicted
        for first, second, measures in _pairs(readable_table(outcomes), members):
            found.append(outcomes[0].names | {"stage": first, "other": second} | measures)
    return found


def between_models(all_outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    """Pair the models on each table."""
    found = []
    for _, on_table in groupby(all_outcomes, key=lambda outcome: outcome.table.name):
        outcomes = list(on_table)
        members: dict[Any, Member] = {}
        for outcome in outcomes:
            for fold, rows, tested in outcome.finished():
                predicted = Predicted(rows, tested.output, tested.decided().argmax(axis=1))
                members.setdefault(outcome.model, {})[outcome.seed, fold] = predicted
        for first, second, measures in _pairs(readable_table(outcomes), members):
            found.append(outcomes[0].names | {"model": first, "other": second} | measures)
    return found


def _pairs(
    table: StudyTable, members: Mapping[Any, Member]
) -> Iterator[tuple[Any, Any, dict[str, float]]]:
    """Measure each pair of members on the cells that both have."""
    for first, second in combinations(members, 2):
        if shared := [cell for cell in members[first] if cell in members[second]]:
            one = _joined(members[first], shared)
            other = _joined(members[second], shared)
            yield first, second, _measures(table, one, other)


def _joined(member: Member, cells: Sequence[tuple[int | None, int]]) -> Predicted:
    fields = zip(*(member[cell] for cell in cells), strict=True)
    return Predicted(*map(np.concatenate, fields))


def _measures(table: StudyTable, one: Predicted, other: Predicted) -> dict[str, float]:
    y = table.y[one.rows]
    weights = np.ones(len(y)) if table.weights is None else table.weights[one.rows]
    if table.target.classes is None:
        return _of_quantities(y - one.output, y - other.output, weights)
    weights = np.where(np.isnan(y[:, 0]), 0.0, weights)
    y = np.nan_to_num(y)
    # A row's error is the probability that was not given to its class.
    errors = [1 - (y * member.output).sum(axis=1) for member in (one, other)]
    truth = y.argmax(axis=1)
    both_wrong = (one.decisions != truth) & (other.decisions != truth)
    return {
        "error_correlation": _correlation(errors[0], errors[1], weights),
        "disagreement": _mean(one.decisions != other.decisions, weights),
        "double_fault": _mean(both_wrong, weights),
    }


def _of_quantities(errors: Array, others: Array, weights: Array) -> dict[str, float]:
    """Give the mean over the targets, each on the rows that have it."""
    correlations = []
    distances = []
    for one, other in zip(errors.T, others.T, strict=True):
        known = ~np.isnan(one) & ~np.isnan(other)
        correlations.append(_correlation(one[known], other[known], weights[known]))
        distances.append(np.sqrt(_mean((one[known] - other[known]) ** 2, weights[known])))
    return {
        "error_correlation": float(np.mean(correlations)),
        "disagreement": float(np.mean(distances)),
    }


def _mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights)) if weights.any() else np.nan


def _correlation(one: Array, other: Array, weights: Array) -> float:
    one = one - _mean(one, weights)
    other = other - _mean(other, weights)
    spread = np.sqrt(_mean(one**2, weights)) * np.sqrt(_mean(other**2, weights))
    return float(_mean(one * other, weights) / spread) if spread > 0 else np.nan

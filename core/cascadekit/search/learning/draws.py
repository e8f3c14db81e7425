"""The training and test rows that are drawn from each table: all of it, and small samples."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cascadekit.arrays import Index
from cascadekit.digest import digest
from cascadekit.errors import PlanError
from cascadekit.evaluation.task import infer_task
from cascadekit.folds.splits import split_plan
from cascadekit.search.search import CascadeSearch
from cascadekit.table.dataset import Dataset
from cascadekit.table.notes import unannounced
from cascadekit.table.targets import Task

_OUTER_FOLDS = 4
# A tiny table is tested on more of its folds, until there are this many rows.
_FEWEST_TEST_ROWS = 40
_MOST_TEST_ROWS = 3000
_SMALLEST_SAMPLE = 20
_LARGEST_SAMPLE = 800


class Draw(NamedTuple):
    """Rows of one table to train on, and others to test on.

    Attributes:
        table: The table's name.
        key: Names these rows and their content.
        train: The training rows.
        test: The test rows.
        weight: How much it counts. The draws that share a table's test rows have 1 together.
    """

    table: str
    key: str
    train: Dataset
    test: Dataset
    weight: float


def read(table: Sequence[Any], candidates: Any, task: Task | None = None) -> Dataset:
    """Read `(X, y)` or `(X, y, groups)` as a search among these candidates would."""
    X, y, groups = (*table, None)[:3]
    search = CascadeSearch(stages=candidates)
    roles = search.declared_roles()
    with unannounced():
        return Dataset.read(
            X,
            y,
            task or infer_task(y),
            groups=roles.groups_for(X, groups),
            group_column=roles.group_column,
            measured=roles.measured_columns,
            gaps=True,
            kinds=roles.kinds_for(X),
            reader=search.reading,
        )


def draws(name: str, data: Dataset, samples: int) -> Iterator[Draw]:
    """Yield the draws of a table. They depend on nothing but the arguments."""
    content = data.key()
    rng = np.random.default_rng(int(digest(name), 16))

    def at_most(count: int, rows: Index) -> Index:
        return np.sort(rng.permutation(rows)[:count])

    def draw(train: Index, test: Index, weight: float) -> Draw:
        test = at_most(_MOST_TEST_ROWS, test[data.labelled[test]])
        return Draw(name, digest(content, train, test), data.take(train), data.take(test), weight)

    splits = split_plan(data, _OUTER_FOLDS, seed=0).splits()
    if not splits:
        raise PlanError("The rows are all of one group, so none can be held out.")
    splits = splits[: math.ceil(_FEWEST_TEST_ROWS * _OUTER_FOLDS / len(data))]
    for train, test in splits:
        yield draw(train, test, 1 / len(splits))

    # The larger part of the split tests a sample of the smaller, which gives precise errors.
    rest, part = splits[0]
    largest = min(len(part), _LARGEST_SAMPLE)
    for _ in range(samples if largest > 2 * _SMALLEST_SAMPLE else 0):
        size = round(np.exp(rng.uniform(np.log(_SMALLEST_SAMPLE), np.log(largest))))
        sample = at_most(size, part)
        # Where groups are few, that part is a single one, of which no rows can be held out.
        if len(np.unique(data.units[sample[data.labelled[sample]]])) > 1:
            yield draw(sample, rest, 1.0)

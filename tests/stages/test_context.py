"""`Training.take`, by which a controller chooses its learner's rows."""

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from cascadekit import Training
from cascadekit.folds.splits import split_plan
from cascadekit.table.dataset import Dataset


def numbered_rows(cv=3, groups=None):
    """Return 40 rows whose only column, and whose target, is their number."""
    numbers = np.arange(40.0)
    data = Dataset.read(numbers[:, None], numbers, "regression", groups=groups)
    return Training.of(data, split_plan(data, cv, 0), 0)


def numbers_by_split(rows):
    """Yield the numbers on each side of each split, and of the splits within its training rows."""
    for train, test in rows.splits():
        yield rows.y[train, 0], rows.y[test, 0]
        if len(train) > 8:
            yield from numbers_by_split(rows.take(train))


def test_rows_are_taken_by_flag():
    rows = numbered_rows()
    even = rows.take(rows.y[:, 0] % 2 == 0)
    assert even.X.values[:, 0].tolist() == even.y[:, 0].tolist() == list(range(0, 40, 2))
    assert {len(train) + len(test) for train, test in even.splits()} == {20}


@pytest.mark.parametrize("size", [1, 4])
def test_a_bootstrap_sample_keeps_copies_and_groups_on_one_side(size):
    rows = numbered_rows(groups=np.arange(40) // size if size > 1 else None)
    drawn = np.random.default_rng(0).integers(0, 40, 40)
    sample = rows.take(drawn)
    assert sample.y[:, 0].tolist() == drawn.tolist()
    assert len(sample.splits()) == 3
    for train, test in sample.splits():
        assert not set(drawn[train] // size) & set(drawn[test] // size)


def test_shuffled_rows_are_still_split_forward_in_time():
    shuffled = numbered_rows(TimeSeriesSplit(4)).take(np.random.default_rng(0).permutation(40))
    splits = list(numbers_by_split(shuffled))
    assert len(splits) > 4
    assert all(train.max() < test.min() for train, test in splits)

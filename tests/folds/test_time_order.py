"""Forward splits go by the order of the rows, which a column of dates may contradict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from cascadekit import Cascade, DataWarning, evaluate

pytestmark = pytest.mark.filterwarnings("error::cascadekit.DataWarning")

DAYS = pd.date_range("2020-01-01", periods=40, freq="W")
SHUFFLED = DAYS[np.random.default_rng(0).permutation(40)]
Y = np.random.default_rng(1).normal(size=40)


def split_in_words(X, cv=TimeSeriesSplit(3)):  # noqa: B008
    return evaluate(["ridge"], pd.DataFrame(X), Y, cv=cv).table["split"].iloc[0]


@pytest.mark.parametrize("days", [SHUFFLED, DAYS[::-1], SHUFFLED.strftime("%d %b %Y")])
def test_dates_out_of_order_are_named(days):
    with pytest.warns(DataWarning, match="by column 'day' they train on later rows"):
        words = split_in_words({"day": days})
    assert "not in the order of 'day'" in words
    assert "forward in time" not in words
    stack = Cascade(cv=TimeSeriesSplit(3)).add("a", "ridge").add("b", "ridge", after="a")
    with pytest.warns(DataWarning, match="sort the rows by it, oldest first"):
        stack.fit(pd.DataFrame({"day": days}), Y)


def test_one_date_that_bears_the_order_out_is_enough():
    visits = DAYS[:20].repeat(2).where(np.arange(40) != 7)
    assert "forward in time" in split_in_words({"born": SHUFFLED, "visit": visits})


def test_given_splits_may_follow_the_dates_of_unsorted_rows():
    order = np.argsort(SHUFFLED)
    splits = [(order[:end], order[end : end + 10]) for end in (20, 30)]
    assert "forward in time" in split_in_words({"day": SHUFFLED}, splits)

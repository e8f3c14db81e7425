"""Finds the columns that only name or number the rows, and so say nothing of a new one."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from cascadekit.arrays import Array
from cascadekit.table.table import Table
from cascadekit.text import words

_COUNTERS = {"#", "id", "no", "nr", "num", "number", "index", "order", "row", "rownames", "run"}
_COUNTERS |= {"sample", "trial", "experiment", "exp", "obs", "serial"}
_COUNTED = {"std", "standard", "test", "batch", "formulation", "point", "s", "sl", "sr"}
_GROUP_WORDS = {"id", "index", "group", "batch", "lot"}
_MADE_UP = re.compile(r"|Unnamed: \d+|__index_level_\d+__|_duplicated_\d+")
"""What pandas, Arrow and polars call a column that has no name."""

FEWEST_COUNTED = 5
"""Fewer rows, or sets of replicates, are in sequence by chance."""
NEARLY_ALL = 0.9
HEAD_ROWS = 32


def is_made_up(name: str) -> bool:
    """Tell whether another library's reader gave this name to a column without one."""
    return _MADE_UP.fullmatch(name) is not None


def names_a_key(name: str) -> bool:
    """Tell whether a name ends in the word ID."""
    return words(name)[-1:] == ("id",)


@lru_cache(2**16)
def names_a_group(name: str) -> bool:
    """Tell whether a name, such as `Batch` or `subject_id`, suggests related rows."""
    return not _GROUP_WORDS.isdisjoint(words(name)[-1:])


def is_key(table: Table, position: int) -> bool:
    """Tell whether a column of a table names its rows, by both its name and its cells."""
    name = table.columns.names[position]
    kind = table.columns.kind(name)
    if kind == "date" or (kind != "number" and not names_a_key(name)):
        return False
    return is_named_counter(name, table.values[:, position])


def is_named_counter(name: str, values: Array) -> bool:
    """Tell whether both name and values are a counter's, as in `Run`, `Sample No.` or `ID`.

    The values alone cannot tell: a `day` or a `carbon number` counts from 1 too.
    """
    if not _may_name_a_counter(name):
        return False
    counts = values[~np.isnan(values)]
    if not len(counts) or (counts % 1).any():
        return False
    if names_a_key(name):
        return is_nearly_unique(counts)
    # A run order may start again in each block, and rows may be shuffled or left out.
    may_repeat = "order" in words(name) and len(words(name)) > 1
    return (may_repeat or is_nearly_unique(counts)) and share_in_sequence(counts) >= 0.5


@lru_cache(2**16)
def _may_name_a_counter(name: str) -> bool:
    own = set(words(name))
    has_counting_words = bool(own & _COUNTERS) and own <= _COUNTERS | _COUNTED
    return has_counting_words or is_made_up(name) or names_a_key(name)


def is_nearly_unique(values: Array) -> bool:
    """Tell whether each row has a value of its own, but for a few slips and gaps."""
    head = values[:HEAD_ROWS].tolist()
    if len(set(head)) < len(head) / 2:  # This spares most columns the count.
        return False
    return len(pd.unique(values)) >= NEARLY_ALL * len(values)


def share_in_sequence(values: Array) -> float:
    """Return the share of a column's different values that are one more than another."""
    different = np.unique(values[~np.isnan(values)])
    return float(np.mean(np.diff(different) == 1)) if len(different) > 1 else 1.0

"""Finds the columns that only name or number the rows, and so say nothing of a new one."""

import re
from functools import lru_cache

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.text import words

_COUNTERS = {"#", "id", "no", "nr", "num", "number", "index", "order", "row", "rownames", "run"}
_COUNTERS |= {"sample", "trial", "experiment", "exp", "obs", "serial"}
_COUNTED = {"std", "standard", "test", "batch", "formulation", "point", "s", "sl", "sr"}
_GROUP_WORDS = {"id", "index", "group", "batch", "lot"}
_MADE_UP = re.compile(r"|Unnamed: \d+|__index_level_\d+__|_duplicated_\d+")
"""What pandas, Arrow and polars call a column that has no name."""

FEWEST_COUNTED = 5
"""Fewer rows, or sets of replicates, are in sequence by chance."""
_HEAD_ROWS = 32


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


def whole_columns(values: Array) -> Index:
    """Return the positions of the columns whose first cells are whole numbers or gaps."""
    head = values[:_HEAD_ROWS]
    return np.flatnonzero(~(np.abs(head - np.rint(head)) > 0).any(axis=0))


def is_named_counter(name: str, values: Array) -> bool:
    """Tell whether both name and values are a counter's, as in `Run`, `Sample No.` or `ID`.

    The values alone cannot tell: a `day` or a `carbon number` counts from 1 too.
    """
    if not _may_name_a_counter(name):
        return False
    counts = values[~np.isnan(values)]
    different = np.unique(counts)
    if not len(counts) or (different % 1).any():
        return False
    is_unique = len(different) == len(counts)
    if names_a_key(name):
        return is_unique
    # A run order may start again in each block, and rows may be shuffled or left out.
    may_repeat = "order" in words(name) and len(words(name)) > 1
    return (is_unique or may_repeat) and _share_in_sequence(different) >= 0.5


@lru_cache(2**16)
def _may_name_a_counter(name: str) -> bool:
    own = set(words(name))
    has_counting_words = bool(own & _COUNTERS) and own <= _COUNTERS | _COUNTED
    return has_counting_words or is_made_up(name) or names_a_key(name)


def numbers_rows(values: Array) -> bool:
    """Tell whether a column gives each row its own number, with hardly any left out."""
    head = values[:_HEAD_ROWS].tolist()
    if len(values) < FEWEST_COUNTED or len(set(head)) < len(head):
        return False
    ordered = np.sort(values)
    return bool((np.diff(ordered) >= 1).all()) and _share_in_sequence(ordered) >= 0.9


def _share_in_sequence(ordered: Array) -> float:
    return float(np.mean(np.diff(ordered) == 1)) if len(ordered) > 1 else 1.0


def may_number_replicates(values: Array) -> bool:
    """Tell cheaply whether a column counts from 0 or 1 to a few, as replicates are counted."""
    head = values[:_HEAD_ROWS].tolist()
    return min(head) in (0, 1) and 2 <= max(head) ** 2 <= len(values)


def numbers_replicates(values: Array, sets: Index) -> bool:
    """Tell whether a column counts up within each set of rows that are otherwise equal."""
    if not are_replicates(sets):
        return False
    order = np.lexsort((values, sets))
    places = np.arange(len(sets)) - np.searchsorted(sets[order], sets[order])
    # A replicate that failed leaves a hole in its set's numbers.
    in_place = values[order] == places + values.min()
    is_repeated = (np.diff(sets[order]) == 0) & (np.diff(values[order]) == 0)
    return bool(in_place.mean() >= 0.8 and not is_repeated.any())


def are_replicates(sets: Index) -> bool:
    """Tell many small sets of equal rows from a few long series."""
    sizes = np.bincount(sets)
    return bool(len(sizes) >= max(FEWEST_COUNTED, sizes.max()) and sizes.max() > 1)

"""Which columns of a table of runs were set, and which only describe the runs.

A design sets each factor to a few levels, evenly, and repeats its centre. So a column that differs
between runs with equal settings is an outcome or an order, and no factor.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from cascadekit import Columns, DataError

# A central composite design has this many levels.
MAX_LEVELS = 5
# Where more of the runs repeat a setting, that is on purpose, or they differ in another input.
MOST_REPEATS = 0.25
NUMBERS_RUNS = "it only numbers the runs"
DIFFERS = "it differs between runs with equal settings, as a response or an order does"
MARKS_POINTS = "it only says which runs are centre, axial or corner points"
NAMES_SETTINGS = "it only names each setting of the other factors"
DATES_RUNS = "it says when each run was made"


class ColumnRoles(NamedTuple):
    """The columns that are no factors.

    Attributes:
        left_out: The reason, by column.
        blocks: The column that says in which block each run was made, or None.
        assumed: The columns that are taken for factors, though their cells may be a response's.
    """

    left_out: dict[str, str]
    blocks: str | None
    assumed: list[str]


def unlisted(others: pd.DataFrame, inputs: pd.DataFrame) -> list[str]:
    """Name the `others` that are no factors, where the user has listed `inputs` to search.

    The list is whole, unless its settings repeat as those of a design with more factors do.
    """
    if len(inputs) == 0 or inputs.duplicated().mean() <= MOST_REPEATS:
        return list(others)
    repeats = _setting(inputs).value_counts()
    # Many short series are replicates, and what is measured anew in each is a response.
    are_replicates = len(repeats) > repeats.median()
    return [name for name in others if are_replicates and not has_levels(others[name])]


def run_numbers(X: pd.DataFrame, columns: Columns, declared: Collection[str]) -> list[str]:
    """Name the undeclared columns that give each run a number of its own."""
    counters = [name for name in columns.numbering if name in X and X[name].is_unique]
    return [name for name in counters if name not in declared]


def find_roles(
    X: pd.DataFrame, y: pd.DataFrame, columns: Columns, declared: Collection[str], has_blocks: bool
) -> ColumnRoles:
    """Tell the factors from the other columns. The `declared` ones are factors.

    Raises:
        DataError: If the cells allow two readings of a column.
    """
    left_out = dict.fromkeys(run_numbers(X, columns, declared), NUMBERS_RUNS)
    orders = [X[name] for name in X if X[name].dtype.kind in "iuf" and X[name].is_unique]
    orders = [order for order in orders if order.name in (*left_out, *columns.unused)]
    used = [name for name in columns.used if name in X]
    dates = [name for name in used if columns.kind(name) == "date" and name not in declared]
    left_out |= dict.fromkeys(dates, DATES_RUNS)
    X = X[[name for name in used if name not in left_out]]
    if X.shape[1] == 0:  # Some of them must be factors, as the ranks of a Latin hypercube are.
        raise _two_readings(next(iter(left_out)), "the number of a run")
    levelled = [name for name in X if has_levels(X[name])]
    # What the user says of a column counts for more than its levels.
    settings = [name for name in X if name in declared or (name in levelled and _is_even(X[name]))]
    undecided = [name for name in levelled if name not in declared]

    def others(name: str) -> pd.DataFrame:
        return X[[other for other in settings if other != name and other not in left_out]]

    for name in X:
        if name not in declared and _names_settings(X[name], others(name)):
            left_out[name] = NAMES_SETTINGS
    for name in undecided:
        if name not in left_out and _marks_points(X[name], others(name)):
            left_out[name] = MARKS_POINTS
    blocks = None
    for name in undecided:
        if name not in left_out and _is_block(X[name], others(name), orders):
            if has_blocks or blocks is not None:
                raise _two_readings(name, "a second set of blocks")
            blocks = name
            left_out[name] = ""
    assumed = []
    for name in X:
        if name in declared or name in left_out:
            continue
        design = others(name)
        differs = _differs_at_centre(X[name], design, only_there=name in levelled)
        if name in settings:
            if differs and not _is_axial(X[name], design):
                raise _two_readings(name, "something that was noted of each run")
            if name in columns.numbering and _counts(X[name]) and not _acts(X[name], design, y):
                raise _two_readings(name, "the number of a replicate")
        elif differs:
            left_out[name] = DIFFERS
        elif name in levelled:
            is_whole = _is_whole_design(design) and _off_centre(design) is not None
            if is_whole and not _splits(X[name], design).any():
                raise _two_readings(name, "a response")
        elif _is_whole_design(
            X[[one for one in X if one in (*levelled, *settings) and one not in left_out]]
        ):
            raise _two_readings(name, "a response")
        elif X.shape[1] > 1:
            assumed.append(name)
    reasons = {name: why for name, why in left_out.items() if name != blocks}
    return ColumnRoles(reasons, blocks, assumed)


def _two_readings(name: str, other: str) -> DataError:
    return DataError(
        f"Column {name!r} may be a factor, or {other}: its cells allow both. Name it in --drop, "
        "--measured or --blocks, or name all the factors in --features."
    )


def has_levels(column: pd.Series) -> bool:
    """Tell whether a column looks set, and not measured: it has few values, or they recur."""
    counts = column.value_counts()
    is_few = column.nunique() <= min(MAX_LEVELS, 2 * len(column) / 3)
    return bool(is_few or counts.min() > 1 or counts[counts > 2].sum() >= len(column) / 3)


def _is_even(column: pd.Series) -> bool:
    """Tell whether high and low levels are about as frequent, or all labels are."""
    counts = column.value_counts().sort_index().to_numpy()
    counts = counts[counts > 0]
    mirrored = counts[::-1] if column.dtype.kind in "iuf" else counts.max()
    lost = max(1, len(column) // 10)
    is_even = np.abs(counts - mirrored).max() <= lost
    if column.dtype.kind not in "iuf" or len(counts) <= MAX_LEVELS:
        return bool(is_even)
    return bool(is_even and counts.min() > 1)  # Values that occur once each mirror one another too.


def _setting(design: pd.DataFrame) -> pd.Series:
    """Return a number that only runs with equal settings share."""
    return design.groupby(list(design), dropna=False, observed=True).ngroup()


def _off_centre(design: pd.DataFrame) -> pd.Series | None:
    """Count each run's factors that are not at their middle. None without repeated centre runs."""
    numbers = design.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > 2]
    off = (numbers != numbers.median()).sum(axis=1)
    return off if numbers.shape[1] > 1 and (off == 0).any() else None


def _splits(column: pd.Series, design: pd.DataFrame) -> pd.Series:
    """Mark the runs with whose settings the column has several values."""
    return column.groupby(_setting(design)).transform("nunique") > 1


def _differs_at_centre(column: pd.Series, design: pd.DataFrame, only_there: bool) -> bool:
    """Tell whether a column differs between the centre runs, which a design repeats on purpose."""
    off = _off_centre(design)
    if off is None:
        return False
    setting = _setting(design)
    repeats = setting.map(setting.value_counts())
    # In a table that is no design, settings coincide by chance, and anywhere.
    is_design = repeats[off == 0].min() > repeats[off > 0].quantile(0.75)
    splits = _splits(column, design)
    return bool(is_design and splits[off == 0].any() and not (only_there and splits[off > 0].any()))


def _is_axial(column: pd.Series, design: pd.DataFrame) -> bool:
    """Tell whether a column has its ends and its middle where all other factors are centred."""
    if column.dtype.kind not in "iuf":
        return False
    at_centre = column[_off_centre(design) == 0]
    ends = column.min(), column.median(), column.max()
    is_repeated = (at_centre == column.median()).sum() > 1
    return bool(is_repeated and sorted(set(at_centre)) == list(ends))


def _marks_points(column: pd.Series, design: pd.DataFrame) -> bool:
    """Tell whether a column follows from how many factors are away from their middle."""
    off = _off_centre(design.loc[:, [not _splits_like(column, design[name]) for name in design]])
    return off is not None and bool((column.groupby(off).nunique() == 1).all())


def _names_settings(column: pd.Series, design: pd.DataFrame) -> bool:
    """Tell whether a column has one label for each point of a design, as JMP's Pattern has."""
    if column.dtype.kind in "iuf" or not _is_whole_design(design):
        return False
    # A label's own properties may have as many values as it has.
    return bool(design.nunique().max() < column.nunique()) and _splits_like(
        column, _setting(design)
    )


def _splits_like(column: pd.Series, other: pd.Series) -> bool:
    """Tell whether two columns say the same in other units, as a coded and an actual one do."""
    pairs = len(pd.concat([column, other], axis=1).drop_duplicates())
    return pairs == column.nunique() == other.nunique()


def _counts(column: pd.Series) -> bool:
    """Tell whether the values are 1, 2 and so on, perhaps after a word, as in `Day 2`."""
    found = [re.fullmatch(r"\D*?(?<![-.])(\d+)(\.0)?", str(value)) for value in column.unique()]
    numbers = sorted(int(match[1]) for match in found if match)
    return numbers == list(range(1, len(found) + 1))


def _is_block(column: pd.Series, design: pd.DataFrame, orders: list[pd.Series]) -> bool:
    """Tell whether a column counts stretches of runs, which share only their centre points."""
    if design.shape[1] == 0:
        return False
    # Whole replicates in blocks have the very cells of one more factor. Only a heading can tell.
    if re.fullmatch(r"blocks?", str(column.name), re.IGNORECASE):
        return True
    if not _counts(column) or all(_counts(design[name]) for name in design):
        return False
    off = _off_centre(design)
    if off is None or _splits(column, design)[off > 0].any():
        return False
    if _is_axial(column, design):  # A factor, coded from 1 on.
        return False
    for ordered in (column, *(column[order.sort_values().index] for order in orders)):
        if (ordered != ordered.shift()).sum() == column.nunique():
            return True
    raise _two_readings(str(column.name), "the blocks")


def _acts(column: pd.Series, design: pd.DataFrame, y: pd.DataFrame) -> bool:
    """Tell whether some response changes with a column, at equal settings of the others."""
    if design.shape[1] == 0:
        return True
    y = y.select_dtypes("number")
    setting = _setting(design)
    changes = y - y.groupby(setting).transform("mean")
    effects = changes.groupby(column, observed=True).transform("mean")
    effect_df = column.nunique() - 1
    noise_df = y.count() - setting.nunique() - effect_df
    ratios = ((effects**2).sum() / effect_df) / (((changes - effects) ** 2).sum() / noise_df)
    return y.shape[1] == 0 or bool((fdtrc(effect_df, noise_df, ratios) < 0.01).any())


def _is_whole_design(design: pd.DataFrame) -> bool:
    """Tell whether these columns make a design by themselves: an even one, or a mixture."""
    if design.shape[1] < 2 or not all(has_levels(design[name]) for name in design):
        return False
    sums = design.select_dtypes("number").sum(axis=1)
    is_mixture = np.ptp(sums) < 0.02 * sums.mean()
    repeats = _setting(design).value_counts()
    is_regular = repeats.value_counts().max() >= 0.75 * len(repeats)
    return bool(is_regular and (is_mixture or all(_is_even(design[name]) for name in design)))

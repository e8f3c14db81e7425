"""Which rows of a long table are one profile, and which must be held out together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import DataError, Index, ParameterError
from cascadekit_plugins.release.forecast.checks import (
    refuse_changing,
    refuse_cut_profiles,
    refuse_lone_rows,
)
from cascadekit_plugins.release.forecast.formulations import same_rows
from cascadekit_plugins.release.profiles import column, first_rows

# With fewer formulations than this, their replicates are held out one by one.
MIN_FORMULATIONS = 5


class Grouping(NamedTuple):
    """For each row, the number of its profile, and a label shared by the rows held out with it."""

    profile: Index
    held_out_with: Any


def find_grouping(
    frame: pd.DataFrame,
    time: Any,
    by: str | None,
    group_column: str | None,
    groups: pd.Series | None,
    measured: Sequence[str],
) -> Grouping:
    """Find the profiles and the groups, and refuse a table that holds no whole profiles."""
    labels = [name for name in (by, group_column) if name is not None]
    for name in labels:
        _check_labels(frame, name)
    if group_column is not None:
        named = _numbered(frame[group_column])
        if groups is not None and not np.array_equal(_numbered(groups), named):
            raise DataError(f"The groups that were passed differ from column {group_column!r}.")
        groups = frame[group_column]
    formulations = frame.drop(columns=[time, *labels, *measured])
    alike = same_rows(formulations)
    profile = alike if by is None else _numbered(frame[by])
    if groups is not None:
        refuse_cut_profiles(_numbered(profile, alike), frame[time], groups)
        profile = _numbered(profile, groups)
    if by is None:
        # A formulation that has only measured columns is one row, at no time after zero.
        in_a_curve = (frame[time] > 0).to_numpy() if measured else slice(None)
        refuse_lone_rows(formulations, alike[in_a_curve])
    else:
        refuse_changing(frame.drop(columns=[time, *labels]), profile)
    if groups is not None:
        return Grouping(profile, groups)
    if by is None:
        return Grouping(profile, alike)
    # Replicates of one formulation would leak each other's curves, so they share a fold too.
    formulation = pd.factorize(alike[first_rows(profile)])[0]
    enough = formulation.max() + 1 >= MIN_FORMULATIONS
    return Grouping(profile, formulation[profile] if enough else profile)


def _numbered(*columns: Any) -> Index:
    """Number the rows by their values in these columns, in order of appearance."""
    return same_rows(pd.DataFrame({j: np.asarray(cells) for j, cells in enumerate(columns)}))


def _check_labels(frame: pd.DataFrame, name: str) -> None:
    if not isinstance(name, str):
        raise ParameterError("by and groups name columns. Pass an array as fit(groups=...).")
    if column(frame, name).isna().any():
        raise DataError(f"Column {name!r} is empty in row {frame[name].isna().idxmax()}.")

"""From a file of profiles, long or wide, to the table that `ReleaseCascade` learns from."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release.commands.layout import without_summary_rows
from cascadekit_plugins.release.commands.options import Source, read_source
from cascadekit_plugins.release.forecast.formulations import same_rows
from cascadekit_plugins.release.profiles import header_times

_NAMES_A_PROFILE = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|index|no|number|formulation|profile|batch|sample|run)\.?$"
)


class Measurements(NamedTuple):
    """A row per measurement. `X` holds the features, the time, and `by` and `groups` if any."""

    X: pd.DataFrame
    y: pd.Series
    time: str
    by: str | None
    groups: str | None
    scale: str | None
    units: dict[str, str]


class Roles(NamedTuple):
    """What the user said of the columns."""

    time: str | None
    release: str | None
    by: str | None
    wide: bool
    scale: str | None
    groups: str | None
    features: Sequence[str]
    drop: Sequence[str]


def read_measurements(sheet: Any, described: Any, roles: Roles) -> Measurements:
    """Read the profiles in `sheet`, and their formulations from it or from `described`."""
    sheet = without_summary_rows(sheet)
    here = [roles.by] if roles.by and (described is None or not roles.wide) else []
    source = read_source(sheet, roles.time, roles.release, here, roles.wide, roles.scale)
    table = source.table
    if described is None:
        described, (rows, taken) = sheet, _own_rows(sheet, source, roles)
    else:
        rows, taken = _joined_rows(sheet, described, source, roles), []
    complete = table[[source.time, source.release]].notna().all(axis=1).to_numpy() & rows.notna()
    if not complete.any():
        raise DataError("No row has a time, a release and a formulation.")
    table, rows = table[complete], rows[complete]
    described = described.take(rows)
    by, groups = (n and support.find_column(described.names, n) for n in (roles.by, roles.groups))
    labels = [name for name in (by, groups) if name]
    X = support.choose_features(described, [*taken, *labels], roles.features, roles.drop)
    if not roles.features and (found := _identifier(X)):
        support.note(f"Column {found!r} names the profiles. To learn from it, use --features.")
        by, X = (found, X) if by is None else (by, X.drop(columns=found))
    for name in labels:
        described.check_labels(name)
        X[name] = described.labels(name)
    if source.time in X:
        raise DataError(f"The name {source.time!r} is needed for the times. Rename that column.")
    X = X.loc[rows].assign(**{source.time: table[source.time].to_numpy()})
    units = {name: unit for name, unit in described.units.items() if name in X}
    return Measurements(X, table[source.release], source.time, by, groups, source.scale, units)


def _own_rows(sheet: Any, source: Source, roles: Roles) -> tuple[pd.Index, list[str]]:
    """Return each measurement's row in the file, and the columns of measurements."""
    if not roles.wide:
        return source.table.index, [source.time, source.release]
    if source.each == "profile" and set(source.table["profile"]) <= set(sheet.names):
        raise DataError(
            "A table with a column for each profile says nothing of their formulations. Give "
            "those in a second table with --formulations, and its column of names with --by."
        )
    headers = list(map(str, header_times(sheet.names)))
    return sheet.rows.repeat(len(source.table) // len(sheet)), headers


def _joined_rows(sheet: Any, described: Any, source: Source, roles: Roles) -> pd.Index:
    """Return each measurement's row among the formulations, or NaN where it has none."""
    if roles.by is None:
        raise DataError("--formulations needs --by: the column that names each profile.")
    keys = described.labels(roles.by).dropna()
    if not keys.is_unique:
        twice = keys[keys.duplicated()].iloc[0]
        raise DataError(f"The formulations list {twice!r} twice. Keep one row for each.")
    if not roles.wide:
        names = sheet.labels(roles.by)
    elif source.each == "profile" and set(source.table["profile"]) <= set(sheet.names):
        names = source.table["profile"]
    else:
        names = sheet.labels(roles.by).repeat(len(source.table) // len(sheet))
    rows = names.map(pd.Series(keys.index, keys.to_numpy()))
    if len(lost := names[rows.isna().to_numpy()].unique()):
        support.note(f"Profiles left out for want of a formulation: {len(lost)}, from {lost[0]!r}.")
    return pd.Index(rows)


def _identifier(X: pd.DataFrame) -> str | None:
    """Find a column that is named like an identifier, and tells all formulations apart."""
    alike = same_rows(X)
    named = (name for name in X if _NAMES_A_PROFILE.search(name) and X.shape[1] > 1)
    whole = (name for name in named if X[name].dtype.kind != "f" and X[name].notna().all())
    return next((name for name in whole if np.array_equal(same_rows(X[[name]]), alike)), None)

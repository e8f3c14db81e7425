"""From a file of profiles, long or wide, to the table that `ReleaseCascade` learns from."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release.commands.layout import without_summary_rows, without_unit
from cascadekit_plugins.release.commands.options import SheetLayout
from cascadekit_plugins.release.commands.roles import NAMES, NUMBERS, last_word
from cascadekit_plugins.release.commands.source import SheetProfiles, in_percent, read_source
from cascadekit_plugins.release.forecast.formulations import same_rows
from cascadekit_plugins.release.units import time_unit_of

# Fewer formulations may well have doses of 1, 2, 3 and so on.
FEWEST_NUMBERED = 8


class Measurements(NamedTuple):
    """A row per measurement, and one with no release for each formulation that has none.

    `X` holds the features, the time, and the columns of `by`, `groups` and `measured`.
    """

    X: pd.DataFrame
    y: pd.Series
    time: str
    by: str | None
    groups: str | None
    measured: list[str]
    kinds: dict[str, str]
    scale: str | None
    roles: dict[str, str]


class ColumnRoles(NamedTuple):
    """What the user said of the columns besides those of time and release."""

    by: str | None = None
    unit: str | None = None
    groups: str | None = None
    measured: Sequence[str] = ()
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    kinds: Sequence[tuple[str, str]] = ()


def read_measurements(
    sheet: support.Sheet,
    formulations: support.Sheet | None,
    layout: SheetLayout,
    roles: ColumnRoles,
) -> Measurements:
    """Read the profiles in `sheet`, and their formulations from it or from a second sheet."""
    sheet = without_summary_rows(sheet)
    in_sheet = [name for name in sheet.names if name.casefold() == (roles.by or "").casefold()]
    # A wide sheet whose formulations stand elsewhere may name its profiles in the headers instead.
    by_is_a_column = formulations is None or not layout.wide
    by_here = [roles.by] if roles.by and by_is_a_column else in_sheet
    source = in_percent(sheet, read_source(sheet, layout, by_here, roles.unit), layout.dose)
    if formulations is None:
        described, rows = sheet, _own_rows(source)
        taken = [*source.read, *([sheet.find(roles.unit)] if roles.unit else [])]
    else:
        described, taken = formulations, []
        rows = _joined_rows(sheet, formulations, source, roles.by, bool(by_here))

    time = source.read[0] if source.shape == "long" else "time"
    times, release = source.table[source.time], source.table[source.release]
    complete = (times.notna() & release.notna()).to_numpy() & rows.notna()
    if not complete.any():
        raise DataError("No row has a time, a release and a formulation.")
    rows, times, release = rows[complete].astype(int), times[complete], release[complete]
    measured = support.find_columns(described.names, roles.measured)
    # A formulation whose release was never measured still teaches the measured columns.
    has_value = described.frame(measured).notna().any(axis=1)
    extra = described.rows[has_value].difference(rows)
    if len(extra):
        support.note(f"Rows with no release that still teach the measured columns: {len(extra)}.")
    described = described.take(rows.union(extra))

    by, groups = (name and described.find(name) for name in (roles.by, roles.groups))
    labels = [name for name in (by, groups) if name]
    kinds = {described.find(name): kind for name, kind in roles.kinds}
    others = [*taken, *labels, *measured]
    X, notes = support.choose_features(described, others, roles.features, roles.drop, kinds=kinds)
    kinds = {name: kind for name, kind in kinds.items() if name in (*X, *measured)}
    units = dict(X.attrs.get("units", {}))
    identifiers = [] if roles.features else _identifiers(X, kinds)
    for note in notes:
        if note.column not in identifiers:
            support.note_once(note)
    for found in identifiers:
        support.note(f"Column {found!r} names the profiles. To learn from it, use --features.")
        if by is None:
            by = found
        else:
            X = X.drop(columns=found)
    X = X.join(described.frame(measured))
    for name in labels:
        X[name] = described.names_of_rows(name)
    if time in X:
        raise DataError(f"The name {time!r} is needed for the times. Rename that column.")
    X = X.loc[rows.append(extra)].assign(**{time: np.r_[times, np.zeros(len(extra))]})
    if time_unit := time_unit_of(source.time):
        units[time] = time_unit
    X.attrs = {"units": units}
    y = pd.Series(np.r_[release, np.full(len(extra), np.nan)], X.index, name=source.release)
    return Measurements(X, y, time, by, groups, measured, kinds, source.scale, source.roles())


def _own_rows(source: SheetProfiles) -> pd.Index:
    if source.shape == "columns":
        raise DataError(
            "A table with a column for each profile says nothing of their formulations. Give "
            "those in a second table with --formulations, and its column of names with --by."
        )
    return source.table.index


def _joined_rows(
    sheet: support.Sheet,
    formulations: support.Sheet,
    source: SheetProfiles,
    by: str | None,
    in_sheet: bool,
) -> pd.Index:
    """Return each measurement's row among the formulations, or NaN where it has none."""
    if by is None:
        raise DataError("--formulations needs --by: the column that names each profile.")
    keys = formulations.labels(by).dropna()
    if not keys.is_unique:
        twice = keys[keys.duplicated()].iloc[0]
        raise DataError(f"The formulations list {twice!r} twice. Keep one row for each.")
    if source.shape == "columns" and not in_sheet:
        headers = source.table[source.by[0]]
        names = headers.where(headers.isin(keys), headers.map(without_unit))
    else:
        names = sheet.labels(by).loc[source.table.index]
    rows = names.map(pd.Series(keys.index, keys.to_numpy()))
    if len(lost := names[rows.isna().to_numpy()].dropna().unique()):
        support.note(f"Profiles left out for want of a formulation: {len(lost)}, from {lost[0]!r}.")
    return pd.Index(rows)


def _identifiers(X: pd.DataFrame, declared: Container[str]) -> list[str]:
    """Find the columns that give each formulation a word or a number of its own, to name it."""
    alike = same_rows(X)
    own = [
        name
        for name in X
        if name not in declared
        and X[name].dtype.kind != "f"
        and not X[name].hasnans
        and np.array_equal(same_rows(X[[name]]), alike)
    ]
    settings = X.drop(columns=own)
    count = len(np.unique(alike))
    # What differs between runs with equal settings is no factor.
    has_replicates = settings.shape[1] and 1 < len(settings.drop_duplicates()) < count
    words, numbers = [], []
    for name in own if X.shape[1] > 1 else ():
        word = last_word(name)
        if X[name].dtype.kind not in "iu":
            if word in NAMES | NUMBERS or has_replicates:
                words.append(name)
            continue
        steps = np.diff(np.unique(X[name]))
        numbers_all = count >= FEWEST_NUMBERED and X[name].min() == 1 and settings.shape[1] > 0
        is_order = (has_replicates or numbers_all) and (steps == 1).all()
        if is_order or word in NAMES or (word in NUMBERS and np.median(steps) == 1):
            numbers.append(name)
        elif word in NUMBERS:
            raise DataError(
                f"Column {name!r} may name the profiles, or describe them. Say which: name it "
                "in --by or --drop, or list it in --features."
            )
    return [*words, *numbers]

"""From a sheet of profiles, long or wide, to a long table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release import units
from cascadekit_plugins.release.commands.layout import owners_of, profile_columns
from cascadekit_plugins.release.commands.options import SheetLayout
from cascadekit_plugins.release.commands.roles import find_role, named_for, time_headers


class SheetProfiles(NamedTuple):
    """A sheet's profiles.

    Attributes:
        table: A row for each measurement. Its index is the measurement's row in the sheet.
        time: Its column of times, whose name ends in their unit where that is known.
        release: Its column of release, likewise.
        by: Its columns that name a batch or, without units, a profile.
        unit: Its column that names a batch's tablets or vessels, if any.
        scale: That of the release, if it was declared or is written in the sheet.
        shape: `"long"`, or whether the profiles were the sheet's `"rows"` or its `"columns"`.
        read: The sheet's columns of times and release.
    """

    table: pd.DataFrame
    time: str
    release: str
    by: list[str]
    unit: str | None
    scale: str | None
    shape: str
    read: list[str]


def read_source(
    sheet: support.Sheet, layout: SheetLayout, by: Sequence[str], unit: str | None = None
) -> SheetProfiles:
    """Read just the columns that are needed. `by` and `unit` are what the user named."""
    by = support.find_columns(sheet.names, by)
    unit = unit and support.find_column(sheet.names, unit)
    rest = [name for name in sheet.names if name not in (*by, unit)]
    if not layout.wide:
        return _from_long(sheet, layout, rest, by, unit)
    chosen = support.find_columns(sheet.names, [layout.release]) if layout.release else []
    if layout.time is None and (headers := time_headers(sheet, rest, layout.time_unit)):
        others = [name for name in rest if name not in headers]
        return _from_rows(sheet, layout, chosen or headers, others, by, unit)
    time = find_role(sheet, rest, "time", layout.time)
    measured = chosen or profile_columns(sheet, [name for name in rest if name != time])
    if not measured:
        raise DataError(f"The table has no column of release beside {time!r}.")
    return _from_columns(sheet, layout, time, measured, by, unit)


def _from_long(
    sheet: support.Sheet, layout: SheetLayout, rest: list[str], by: list[str], unit: str | None
) -> SheetProfiles:
    time = find_role(sheet, rest, "time", layout.time)
    release = find_role(sheet, rest, "release", layout.release)
    times, values = sheet.numbers(time), sheet.numbers(release)
    _note_gaps(times.isna() | values.isna(), "a time or a release")
    scale, release_name = _scale_and_name(sheet, layout, [release], release)
    time_name = _time_name(time, sheet.unit(time), layout)
    keys = {name: sheet.keys(name) for name in (*by, unit) if name}
    table = pd.DataFrame(keys | {time_name: times, release_name: values})
    return SheetProfiles(table, time_name, release_name, by, unit, scale, "long", [time, release])


def _from_rows(
    sheet: support.Sheet,
    layout: SheetLayout,
    measured: list[str],
    others: list[str],
    by: list[str],
    unit: str | None,
) -> SheetProfiles:
    """Read a row for each profile. Rows that share a name in `by` are that batch's units."""
    texts = [sheet.headers[name].text for name in measured]
    times, written = units.header_times(texts)
    if len(times) < len(measured):
        named = zip(measured, texts, strict=True)
        odd = next(name for name, text in named if text not in times or texts.count(text) > 1)
        raise DataError(f"The header {odd!r} is no time, or repeats one. Choose with --release.")
    # "Time (min)" may stand above the row of times, or in the corner beside it.
    for header in (sheet.headers[measured[0]].above, *named_for(others, "time")):
        written = written or units.time_unit_of(header)
    if not by:
        by = _naming_column(sheet, others)
        others = [name for name in others if name not in by]
    if others:
        support.note(f"Columns not read as times: {', '.join(map(repr, others))}.")
    values = pd.DataFrame({name: sheet.numbers(name) for name in measured})
    keys = _keys(sheet, [*by, unit], values)
    if not by:
        by = [_unused("profile", keys)]
        keys[by[0]] = np.arange(1, len(keys) + 1)
    elif unit is None and keys[values.notna().any(axis=1)].duplicated().any():
        unit = _unused("unit", keys)
        keys[unit] = keys.groupby(by, dropna=False).cumcount() + 1
    scale, release = _scale_and_name(sheet, layout, measured, _unused("release", keys))
    time = _time_name(_unused("time", keys), written or "", layout)
    table = keys.iloc[np.arange(len(keys)).repeat(len(times))].assign(
        **{time: np.tile(list(times.values()), len(keys)), release: values.to_numpy().ravel()}
    )
    return SheetProfiles(table, time, release, by, unit, scale, "rows", measured)


def _naming_column(sheet: support.Sheet, names: list[str]) -> list[str]:
    """Return the column that names each row, if any. Of numbers, only the sheet's first can."""
    for name in names:
        labels = sheet.labels(name)
        if labels.isna().any() or not labels.is_unique:
            continue
        if name == sheet.names[0] or labels.str.match(r"[^\W\d]").all():
            return [name]
    return []


def _from_columns(
    sheet: support.Sheet,
    layout: SheetLayout,
    time: str,
    measured: list[str],
    by: list[str],
    unit: str | None,
) -> SheetProfiles:
    """Read a column for each profile or vessel. Under `by`, the columns are each batch's units."""
    times = sheet.numbers(time)
    values = pd.DataFrame({name: sheet.numbers(name) for name in measured})
    _note_gaps(values.notna().any(axis=1) & times.isna(), "a time")
    keys = _keys(sheet, [*by, unit], values)
    owners = owners_of(sheet, measured, layout.split)
    batches = [owner.batch for owner in owners.values()]
    vessels = [owner.unit for owner in owners.values()]
    added: dict[str, Sequence[str | None]]
    if vessels[0] is None:
        added = {_unused("profile", keys): batches}
    elif by and len(set(batches)) == 1:
        added = {_unused("unit", keys): vessels}
    else:
        added = {_unused("batch", keys): batches, _unused("unit", keys): vessels}
    names = [*keys.columns, *added]
    if unit is None and len(names) > 1:
        unit = names[-1]
    scale, release = _scale_and_name(sheet, layout, measured, _unused("release", keys))
    time_name = _time_name(time, sheet.unit(time), layout)
    table = keys.iloc[np.tile(np.arange(len(keys)), len(measured))].assign(
        **{name: np.repeat(np.array(labels, object), len(keys)) for name, labels in added.items()},
        **{time_name: np.tile(times, len(measured)), release: values.to_numpy().T.ravel()},
    )
    by = [name for name in names if name != unit]
    return SheetProfiles(table, time_name, release, by, unit, scale, "columns", [time, *measured])


def _keys(sheet: support.Sheet, names: Sequence[str | None], values: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that name the rows of a wide sheet, and refuse a row without a name."""
    keys = pd.DataFrame({name: sheet.keys(name) for name in names if name}, index=sheet.rows)
    for name in keys:
        if (unnamed := values.notna().any(axis=1) & keys[name].isna()).any():
            raise DataError(f"Row {unnamed.idxmax()} has no name in column {name!r}. Fill it in.")
    return keys


def _unused(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name += "_"
    return name


def _time_name(name: str, written: str, layout: SheetLayout) -> str:
    """Name the column of times so that it ends in their unit, wherever that was given."""
    in_sheet = f"{name} ({written})" if written and not units.time_unit_of(name) else name
    return units.time_label(name, units.time_unit_of(in_sheet, layout.time_unit))


def _scale_and_name(
    sheet: support.Sheet, layout: SheetLayout, measured: list[str], name: str
) -> tuple[str | None, str]:
    """Return the scale that the user or the cells declare, and `name` with an amount's unit."""
    signed = [column for column in measured if sheet.units.get(column) == "%"]
    if signed and layout.scale in ("fraction", "amount"):
        raise DataError(
            f"The release is written with % signs, so it is not --scale {layout.scale}."
        )
    written = {column: sheet.unit(column) for column in measured}
    amounts = {str(units.quantity_of(f"({unit})")) for unit in written.values()} - {""}
    if len(amounts) > 1 or (amounts and "%" in written.values()):
        found = ", ".join(sorted(set(written.values()) - {""}))
        raise DataError(f"The columns of release are in different units ({found}). Convert them.")
    if amounts and not units.quantity_of(name).amount:
        name = f"{name} ({amounts.pop()})"
    return "percent" if len(signed) == len(measured) else layout.scale, name


def _note_gaps(gaps: pd.Series, what: str) -> None:
    if gaps.any():
        support.note(f"Rows left out for want of {what}: {gaps.sum()}, from row {gaps.idxmax()}.")

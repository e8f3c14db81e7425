"""From a sheet of profiles, long or wide, to a long table."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release import units
from cascadekit_plugins.release.commands.layout import owners_of, profile_columns
from cascadekit_plugins.release.commands.options import SheetLayout
from cascadekit_plugins.release.commands.roles import (
    Evidence,
    naming_column,
    refuse_numbered_samples,
    require_curves,
)
from cascadekit_plugins.release.permeation import PERCENT, percent_of_dose
from cascadekit_plugins.release.wide import stack_columns, stack_rows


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

    def roles(self) -> dict[str, str]:
        """Say where in the sheet each thing was found."""
        roles = {"Time": self.time, "Release": self.release}
        if self.shape == "rows":
            roles["Time"] += f", from the headers {_some(self.read)}"
        elif self.shape == "columns":
            roles["Release"] += f", from the columns {_some(self.read[1:])}"
        roles |= {"Batch": ", ".join(self.by), "Unit": self.unit or ""}
        return {role: columns for role, columns in roles.items() if columns}


def _some(names: Sequence[str]) -> str:
    if len(names) > 12:
        return f"{', '.join(names[:3])}, ..., {names[-1]} ({len(names)} in all)"
    return ", ".join(names)


def read_source(
    sheet: support.Sheet,
    layout: SheetLayout,
    by: Sequence[str],
    unit: str | None = None,
    cumulative: bool = True,
) -> SheetProfiles:
    """Find the profiles. `by` and `unit` are what the user named."""
    by = support.find_columns(sheet.names, by)
    unit = unit and sheet.find(unit)
    keys = pd.DataFrame({name: sheet.keys(name) for name in (*by, unit) if name}, sheet.rows)
    evidence = Evidence(sheet, list(keys))
    chosen = support.find_columns(sheet.names, [layout.release]) if layout.release else []
    headers = []
    if layout.wide and layout.time is None:
        headers = evidence.time_headers(chosen)
    if layout.split and (headers or not layout.wide):
        raise DataError("--split is for --wide with a column for each vessel. Leave it out.")

    if headers:
        shape, measured, time = "rows", headers, _unused("time", keys)
        points, written = _from_rows(sheet, headers, layout, is_declared=bool(by or chosen))
        others = [name for name in evidence.names if name not in headers]
        unit = _name_rows(sheet, keys, others, points, by, unit)
        by = [name for name in keys if name != unit]
    else:
        time = sheet.find(layout.time) if layout.time else evidence.time()
        times, written = sheet.numbers(time), sheet.unit(time)
        if layout.wide:
            shape = "columns"
            measured = chosen or profile_columns(
                sheet, evidence.shapes(time, cumulative), layout.split
            )
        elif len(chosen) > 1:
            raise DataError("Several columns in --release need --wide.")
        else:
            shape, measured = "long", chosen or [evidence.release(time)]
        if not measured:
            raise DataError(f"No column rises beside {time!r}. List the profiles in --release.")
        values = pd.DataFrame({name: sheet.numbers(name) for name in measured})
        points = stack_columns(values, times.to_numpy())
        _note_gaps(points, layout.wide)

    table = keys.loc[points.index]
    for name in keys:
        if (unnamed := points["release"].notna() & table[name].isna()).any():
            raise DataError(f"Row {unnamed.idxmax()} has no name in column {name!r}. Fill it in.")
    if shape == "columns":
        table = _name_columns(sheet, table, points["profile"], layout.split, bool(by))
        if unit is None and table.shape[1] > 1:
            unit = table.columns[-1]
        by = [name for name in table if name != unit]
    read = measured if headers else [time, *measured]
    release = _unused("release", table) if layout.wide else measured[0]
    scale, release = _scale_and_name(sheet, layout, measured, release)
    in_sheet = f"{time} ({written})" if written and not units.time_unit_of(time) else time
    time = units.time_label(time, units.time_unit_of(in_sheet, layout.time_unit))
    table = table.assign(**{time: points["time"], release: points["release"]})
    return SheetProfiles(table, time, release, by, unit, scale, shape, read)


def _from_rows(
    sheet: support.Sheet, headers: list[str], layout: SheetLayout, is_declared: bool
) -> tuple[pd.DataFrame, str | None]:
    """Return the points under headers that are times, and the unit of those."""
    texts = [sheet.headers[name].text for name in headers]
    times, written = units.header_times(texts)
    for name, text in zip(headers, texts, strict=True):
        if text not in times or texts.count(text) > 1:
            raise DataError(
                f"The header {name!r} is no time, or repeats one. Choose with --release."
            )
    # "Time (min)" may stand above the row of times, or in the corner beside it.
    written = written or units.time_unit_of(sheet.headers[headers[0]].above)
    corner = sheet.names[0]
    if corner.lower().startswith("time") and corner in sheet.text_columns():
        written = written or units.time_unit_of(corner)
    values = pd.DataFrame({name: sheet.numbers(name) for name in headers})
    if not layout.release:
        refuse_numbered_samples(values.set_axis(texts, axis=1), layout.time_unit)
    if not is_declared:
        require_curves(values)
    return stack_rows(values, list(times.values())), written


def _name_rows(
    sheet: support.Sheet,
    keys: pd.DataFrame,
    others: list[str],
    points: pd.DataFrame,
    by: list[str],
    unit: str | None,
) -> str | None:
    """Add to `keys` what tells the rows apart, and return the column of units."""
    if not by and (name := naming_column(sheet, others)):
        keys.insert(0, name, sheet.keys(name))
    elif not by:
        keys.insert(0, _unused("profile", keys), range(1, len(keys) + 1))
    elif unit is None and keys.loc[points.dropna().index.unique()].duplicated().any():
        unit = _unused("unit", keys)
        keys[unit] = keys.groupby(by, dropna=False).cumcount() + 1
    if unread := [repr(name) for name in others if name not in keys]:
        support.note(f"Columns not read as times: {', '.join(unread)}.")
    return unit


def _name_columns(
    sheet: support.Sheet, keys: pd.DataFrame, columns: pd.Series, split: str | None, has_by: bool
) -> pd.DataFrame:
    """Add each point's batch and vessel. Under `--by`, the columns are each batch's units."""
    owners = owners_of(sheet, list(columns.unique()), split)
    batches = columns.map(lambda name: owners[name].batch)
    vessels = columns.map(lambda name: owners[name].unit)
    if vessels.isna().all():
        added = {"profile": batches}
    elif has_by and batches.nunique() == 1:
        added = {"unit": vessels}
    else:
        added = {"batch": batches, "unit": vessels}
    return keys.assign(**{_unused(name, keys): labels for name, labels in added.items()})


def _unused(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name += "_"
    return name


def _scale_and_name(
    sheet: support.Sheet, layout: SheetLayout, measured: list[str], name: str
) -> tuple[str | None, str]:
    """Return the scale that the user or the cells declare, and `name` with an amount's unit."""
    signed = [column for column in measured if sheet.units.get(column) == "%"]
    if signed and layout.scale in ("fraction", "amount"):
        raise DataError(
            f"The release is written with % signs, so it is not --scale {layout.scale}."
        )
    written = {sheet.unit(column) for column in measured} - {""}
    if layout.dose and ("%" in written or layout.scale not in (None, "amount")):
        raise DataError("--dose is for amounts, and the release is a share of the dose already.")
    amounts = {str(units.quantity_of(f"({unit})")) for unit in written} - {""}
    if len(amounts) > 1 or (amounts and "%" in written):
        found = ", ".join(sorted(written))
        raise DataError(f"The columns of release are in different units ({found}). Convert them.")
    if amounts and not units.quantity_of(name).amount:
        name = f"{name} ({amounts.pop()})"
    return "percent" if len(signed) == len(measured) else layout.scale, name


def _note_gaps(points: pd.DataFrame, wide: bool) -> None:
    no_time, no_release = points["time"].isna(), points["release"].isna()
    gaps = no_time & ~no_release if wide else no_time | no_release
    if len(rows := points.index[gaps].unique()):
        what = "a time" if wide else "a time or a release"
        support.note(f"Rows left out for want of {what}: {len(rows)}, from row {rows.min()}.")


def number_or_column(sheet: support.Sheet, table: pd.DataFrame, given: str) -> float | str:
    """Return a number, or the name of a column of the sheet, which is then added to `table`."""
    try:
        return float(given)
    except ValueError:
        name = sheet.find(given)
    table[name] = sheet.numbers(name).loc[table.index].to_numpy()
    return name


def in_percent(sheet: support.Sheet, source: SheetProfiles, dose: str | None) -> SheetProfiles:
    """Turn amounts into percent of `--dose`, if that was given."""
    if dose is None:
        return source
    given = number_or_column(sheet, source.table, dose)
    table = percent_of_dose(source.table, source.release, dose=given)
    return source._replace(table=table, release=PERCENT, scale="percent")

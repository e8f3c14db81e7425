"""What the release commands share: where the profiles are in a file, and saving a plot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit import DataError
from cascadekit.cli.support import OUTPUT, find_columns, note, replacing
from cascadekit_plugins.release.commands.layout import find_role, profile_columns, time_headers

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def _check_picture(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("Its name must end in .png, .svg or .pdf.")
    return path


scale_option = click.option(
    "--scale",
    type=click.Choice(["percent", "fraction"]),
    help="Of the release. Needed unless it is clearly in percent.",
)
plot_option = click.option(
    "--plot",
    type=OUTPUT,
    metavar="FILE.png",
    callback=_check_picture,
    help="Also draw the curves: PNG, SVG or PDF.",
)


def layout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--time`, `--release`, `--wide` and `--scale`."""
    for option in (
        scale_option,
        click.option(
            "--wide",
            is_flag=True,
            help="The table has a column for each profile beside the times, or a row for each "
            "profile under times as headers.",
        ),
        click.option(
            "--release",
            metavar="COLUMN",
            help="Cumulative release. With --wide, the columns to use, separated by commas.",
        ),
        click.option("--time", metavar="COLUMN", help="The times. By default, found by name."),
    ):
        command = option(command)
    return command


class Source(NamedTuple):
    """A file's profiles as a long table. In a wide one, `each` names a row's or column's own."""

    table: pd.DataFrame
    time: str
    release: str
    by: list[str]
    each: str | None
    scale: str | None


def read_source(
    sheet: Any,
    time: str | None,
    release: str | None,
    by: Sequence[str],
    wide: bool,
    scale: str | None,
) -> Source:
    """Read just the columns that are needed, from the result of `Reading.open`."""
    import pandas as pd

    from cascadekit_plugins.release.profiles import wide_to_long

    by = find_columns(sheet.names, by)
    rest = [name for name in sheet.names if name not in by]
    chosen = find_columns(sheet.names, [release]) if wide and release else []
    label = None
    if wide and time is None and (headers := time_headers(sheet, rest)):
        measured = chosen or headers
        others = [name for name in rest if name not in headers]
        if others and not by and _names_rows(sheet, others[0]):
            by = [label := others.pop(0)]
        if others:
            note(f"Columns not read as times: {', '.join(map(repr, others))}.")
    else:
        time = find_role(sheet, rest, "time", time)
        if wide:
            measured = chosen or profile_columns(sheet, [name for name in rest if name != time])
        else:
            measured = [release := find_role(sheet, rest, "release", release)]
    numeric = {name: sheet.numbers(name) for name in ([time] if time else []) + measured}
    if signed := sheet.frame(measured).attrs.get("percent"):
        if scale == "fraction":
            raise DataError("The release is written with % signs, so it is not --scale fraction.")
        scale = "percent" if len(signed) == len(measured) else scale
    table = pd.DataFrame({name: sheet.keys(name) for name in by} | numeric)
    if not wide:
        _note_gaps(table[[time, release]].isna().any(axis=1), "a time or a release")
        return Source(table, str(time), str(release), by, None, scale)
    filled = table[measured].notna().any(axis=1)
    if time:
        _note_gaps(filled & table[time].isna(), "a time")
    for name in by:
        if (unnamed := filled & table[name].isna()).any():
            raise DataError(f"Row {unnamed.idxmax()} has no name in column {name!r}. Fill it in.")
    table = wide_to_long(table, time, by)
    return Source(table, "time", "release", [] if label else by, label or "profile", scale)


def _names_rows(sheet: Any, name: str) -> bool:
    return bool(sheet.is_key(name) and sheet.labels(name).notna().all())


def _note_gaps(gaps: pd.Series, what: str) -> None:
    if gaps.any():
        note(f"Rows left out for want of {what}: {gaps.sum()}, from row {gaps.idxmax()}.")


def save_plot(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)

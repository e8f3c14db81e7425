"""What the release commands share: where the profiles are in a file, and saving a plot."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit import DataError
from cascadekit.cli.support import OUTPUT, find_column, find_columns, note, replacing

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The surest patterns come first.
USUAL_NAMES = {
    "time": (r"\btime\b", r"^(minutes?|min|hours?|h|days?)\b", r"^t\b"),
    "release": (r"\b(released?|dissolved)\b", r"\bdissolution\b"),
}
SUMMARY = re.compile(r"%? ?(mean|average|sd|std|stdev|sem|rsd|cv) ?\(?%?\)?", re.IGNORECASE)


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
        click.option("--release", metavar="COLUMN", help="Cumulative release, in a long table."),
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
    from cascadekit_plugins.release.profiles import header_times, wide_to_long

    by = find_columns(sheet.names, by)
    rest = [name for name in sheet.names if name not in by]
    if wide and release:
        raise click.UsageError("--release is for long tables, and --wide for wide ones: give one.")
    if not wide:
        time, release = _role(sheet, rest, "time", time), _role(sheet, rest, "release", release)
        measured = [release]
    elif time is None and not _usual(rest, "time", alone=True):
        measured = list(map(str, header_times(rest)))
        if len(measured) < 2:
            raise DataError(
                "Found no times. Name their column with --time, or write them as headers, "
                "such as '30 min'."
            )
    else:
        time = _role(sheet, rest, "time", time)
        measured = _without_summaries([name for name in rest if name != time])
    numeric = {name: sheet.numbers(name) for name in ([time] if time else []) + measured}
    if sheet.frame(measured).attrs.get("percent"):
        if scale == "fraction":
            raise DataError("The release is written with % signs, so it is not --scale fraction.")
        scale = "percent"
    label = None
    if wide and time is None and not by:
        label = next((name for name in rest if name not in measured and sheet.is_key(name)), None)
        by = [label] if label else []
    for name in by:
        sheet.check_labels(name)
    table = sheet.frame(by).assign(**numeric)
    if not wide:
        _note_gaps(table, str(time), str(release))
        return Source(table, str(time), str(release), by, None, scale)
    table = wide_to_long(table, time, by)
    return Source(table, "time", "release", [] if label else by, label or "profile", scale)


def _usual(names: Sequence[str], role: str, alone: bool = False) -> list[str]:
    """Return the columns whose names suggest this role; if `alone`, only those with no digit."""
    spaced = {name: re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names}
    matches = ([name for name in names if re.search(p, spaced[name])] for p in USUAL_NAMES[role])
    found = next(filter(None, matches), list[str]())
    plain = [name for name in found if not re.search(r"\d", name)]
    return plain if alone else plain or found


def _role(sheet: Any, names: Sequence[str], role: str, given: str | None) -> str:
    if given is not None:
        return find_column(sheet.names, given)
    if len(found := _usual(names, role)) != 1:
        raise click.UsageError(
            f"Name the column of {role} with --{role} ({', '.join(found or names[:12])}), "
            "or pass --wide for a wide table."
        )
    return found[0]


def _without_summaries(names: list[str]) -> list[str]:
    """Leave out the mean and spread beside a wide table's units, or the spread beside a mean."""
    kept = [name for name in names if not SUMMARY.fullmatch(name)]
    kept = kept or [name for name in names if re.search("mean|average", name, re.IGNORECASE)]
    if skipped := [name for name in names if name not in kept]:
        note(f"Left out the summary columns {', '.join(skipped)}.")
    return kept


def _note_gaps(table: pd.DataFrame, time: str, release: str) -> None:
    gaps = table.index[table[[time, release]].isna().any(axis=1)]
    if len(gaps):
        note(f"Rows left out for want of a time or a release: {len(gaps)}, from row {gaps[0]}.")


def save_plot(figure: Figure, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)

"""What the release commands share: their options, and saving a plot."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from cascadekit.cli.support import OUTPUT, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _check_picture(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("Its name must end in .png, .svg or .pdf.")
    return path


plot_option = click.option(
    "--plot",
    type=OUTPUT,
    metavar="FILE.png",
    callback=_check_picture,
    help="Also draw the curves: PNG, SVG or PDF.",
)
all_columns_option = click.option(
    "--all-columns", is_flag=True, help="Print every column, as the report has them."
)


def given_options(*names: str) -> list[str]:
    """Return the flags of those of the command's parameters that the user gave."""
    context = click.get_current_context()
    return [
        max(option.opts, key=len)
        for option in context.command.params
        if option.name in names
        and context.get_parameter_source(option.name) is not ParameterSource.DEFAULT
    ]


def refuse_options(why: str, *names: str) -> None:
    """Refuse options that would have no effect."""
    if flags := given_options(*names):
        raise click.UsageError(f"{', '.join(flags)} would have no effect {why}.")


class SheetLayout(NamedTuple):
    """What the user said of where the profiles are in a file."""

    time: str | None
    release: str | None
    wide: bool
    split: str | None
    scale: str | None
    time_unit: str | None
    dose: str | None = None


def layout_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of a `SheetLayout`, and pass them to the command as `layout`."""

    @wraps(command)
    def with_layout(**options: Any) -> Any:
        layout = SheetLayout(*(options.pop(name) for name in SheetLayout._fields))
        return command(layout=layout, **options)

    options = (
        click.option(
            "--time", metavar="COLUMN", help="The times. By default, found from the cells."
        ),
        click.option(
            "--release",
            metavar="COLUMN",
            help="Cumulative release. With --wide, the columns to use, separated by commas.",
        ),
        click.option(
            "--wide",
            is_flag=True,
            help="The table has a column for each profile or vessel beside the times, or a row "
            "for each under times as headers.",
        ),
        click.option(
            "--split",
            metavar="TEXT",
            help="With --wide: what stands between batch and vessel in a header, as _ in F1_2.",
        ),
        click.option(
            "--scale",
            type=click.Choice(["percent", "fraction", "amount"]),
            help="Of the release. Needed unless it is clearly in percent, or has a unit like µg.",
        ),
        click.option(
            "--dose",
            metavar="NUMBER|COLUMN",
            help="Turns amounts into percent. It is in the unit of the amounts.",
        ),
        click.option(
            "--time-unit",
            type=click.Choice(["s", "min", "h", "d", "w"]),
            help="Of the times. By default, the unit in the header.",
        ),
    )
    decorated: Callable[..., Any] = with_layout
    for option in reversed(options):
        decorated = option(decorated)
    return decorated


def save_plot(figure: Figure, path: Path) -> None:
    """Write a picture in the format that its name ends in, whole or not at all."""
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)

"""Options that mean the same in every command."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli.support.terminal import note_once, reserve_stdout
from cascadekit.io.names import find_columns

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.io.sheet import Sheet

Function = Callable[..., Any]


class _File(click.Path):
    """A path that is checked against the command's other paths before any work is done."""

    def __init__(self, written: bool) -> None:
        super().__init__(exists=not written, dir_okay=False, writable=written, path_type=Path)
        self.written = written

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if self.written and path.is_dir():
            self.fail("It needs the name of a file.", param, ctx)
        if self.written and not path.parent.is_dir():
            self.fail(f"The folder {str(path.parent)!r} does not exist.", param, ctx)
        seen = [] if ctx is None else ctx.meta.setdefault(__name__, [])
        for other, written, owner in seen:
            if owner is not param and (written or self.written) and _same(path, other):
                role = "another output" if written and self.written else "an input"
                output = path if self.written else other
                message = f"The output {str(output)!r} would overwrite {role}. Choose another name."
                raise click.UsageError(message, ctx)
        seen.append((path, self.written, param))
        return path


def _same(one: Path, other: Path) -> bool:
    both = one.exists() and other.exists()
    return one.samefile(other) if both else one.resolve() == other.resolve()


INPUT = _File(written=False)
"""The type of an argument or option that names a file to read."""

OUTPUT = _File(written=True)
"""The type of one that names a file to write. It is refused if it is also an `INPUT`."""

json_option = click.option(
    "--json", "as_json", is_flag=True, callback=reserve_stdout, help="Print the result as JSON."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Seeds the folds and the models.  [default: 0]",
)
report_option = click.option(
    "--report", type=OUTPUT, metavar="FILE.html", help="Also write a self-contained page."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="How many fits run at a time. Results do not depend on it.",
)
folds_option = click.option(
    "--folds", type=click.IntRange(2), metavar="N", help="How many folds.  [default: 5]"
)
keep_data_option = click.option(
    "--keep-data",
    is_flag=True,
    help="Keep the training table in the model's file, as `suggest` and potency need.",
)
metric_option = click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Such as mae, roc_auc, pinball:0.9 or any scorer of scikit-learn. Repeatable: the first "
    "one decides.",
)
trust_option = click.option(
    "--trust",
    multiple=True,
    metavar="TYPE",
    help="Let the model hold this type, such as package.module.Class. Repeatable.",
)


def bundle(name: str, fields: Any, *options: Function) -> Callable[[Function], Function]:
    """Make a decorator that adds `options`, and passes them as the named tuple `name`.

    `fields` is its class, with a field for each option.
    """

    def decorate(function: Function) -> Function:
        @wraps(function)
        def command(*args: Any, **given: Any) -> Any:
            together = fields(*(given.pop(field) for field in fields._fields))
            return function(*args, **given, **{name: together})

        for option in reversed(options):
            option(command)
        return command

    return decorate


class Reading(NamedTuple):
    """How the user asked for files to be read. What is decided on the way goes to `note`."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    text: tuple[str, ...] = ()

    def open(self, path: Path, may_be_empty: bool = False) -> Sheet:
        """Find the table in a file. Its columns are converted, and checked, only on request."""
        from cascadekit.io.reader import open_table

        table = open_table(
            path,
            sheet=self.sheet,
            encoding=self.encoding,
            delimiter=self.delimiter,
            decimal=self.decimal,
            header=self.header,
            notify=note_once,
            may_be_empty=may_be_empty,
        )
        table.as_text.update(find_columns(table.names, self.text))
        return table

    def read(self, path: Path, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """Read some columns of a file, or all, indexed by the rows' numbers in the file."""
        return self.open(path).frame(columns)


reading_options = bundle(
    "reading",
    Reading,
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number."),
    click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1251."),
    click.option("--delimiter", metavar="CHAR", help="What separates a text file's columns."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--header", type=click.IntRange(1), metavar="ROW", help="The row of column names."
    ),
    click.option(
        "--text", multiple=True, metavar="COLUMNS", help="Take these as labels, as they stand."
    ),
)
"""Adds the options above, and passes them to the command as `reading`."""

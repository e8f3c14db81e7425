"""Results go to standard output; notes and progress go to standard error."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from cascadekit.text import display, printable, tabulate

if TYPE_CHECKING:
    import pandas as pd

_JSON_STREAM = f"{__name__}.json"


def say(line: str = "") -> None:
    """Print one line of the result. Control characters in it are shown, not obeyed."""
    click.echo(_encodable(printable(line), sys.stdout))


def note(line: str) -> None:
    """Tell the user something that is not the result, on standard error."""
    click.echo(_encodable(printable(line), sys.stderr), file=sys.stderr)


def note_once(line: str) -> None:
    """Print a note on the table, unless this command has printed it already."""
    context = click.get_current_context(silent=True)
    told = set() if context is None else context.meta.setdefault(__name__, set())
    if line not in told:
        told.add(line)
        note(line)


def _encodable(line: str, stream: Any) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def print_facts(facts: Mapping[str, Any]) -> None:
    """Print a line for each name and its value."""
    width = max(map(len, facts), default=0) + 1
    for name, value in facts.items():
        say(f"{name + ':':<{width}} {display(value)}")


def print_table(table: pd.DataFrame, title: str = "", missing: str = "") -> None:
    """Print aligned columns, never cut short, with a named index and `missing` for a gap."""
    from rich.cells import cell_len

    names, rows, numeric = tabulate(table, missing)
    widths = [max(map(cell_len, column)) for column in zip(names, *rows, strict=True)]
    if title:
        say(title)
    for row in (names, ["-" * width for width in widths], *rows):
        padded = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            gap = " " * (width - cell_len(cell))
            padded.append(gap + cell if right else cell + gap)
        say("  ".join(padded).rstrip())


def reserve_stdout(context: click.Context, _: click.Parameter, as_json: bool) -> bool:
    """With `--json`, send whatever else is printed, such as a booster's log, to standard error."""
    if as_json:
        context.meta[_JSON_STREAM] = sys.stdout
        context.with_resource(redirect_stdout(sys.stderr))
    return as_json


def print_json(result: Any) -> None:
    """Print strict JSON. A DataFrame becomes a list of rows, and NaN or infinity becomes null."""
    text = json.dumps(_plain(result), indent=2, allow_nan=False, default=str)
    context = click.get_current_context(silent=True)
    click.echo(text, None if context is None else context.meta.get(_JSON_STREAM))


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]

    import numpy as np
    import pandas as pd

    from cascadekit.io.times import duration_text

    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, pd.DataFrame):
        table = value.reset_index() if any(value.index.names) else value
        return _plain(table.astype(object).where(table.notna(), None).to_dict("records"))
    is_array = isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index)
    return _plain(value.tolist()) if is_array else value


@contextmanager
def progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """Show a bar, and yield the function `(done, total)` that moves it.

    Where standard error is no terminal, it gets a line at each quarter instead.
    """
    if not sys.stderr.isatty():
        quarters = 0

        def log(done: float, total: float) -> None:
            nonlocal quarters
            if not total:
                return
            reached = min(int(4 * done / total), 4)
            if reached > quarters:
                quarters = reached
                note(f"{description}: {25 * quarters}%")

        note(f"{description}...")
        yield log
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

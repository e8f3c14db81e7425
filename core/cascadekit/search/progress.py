"""Shows a search on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cascadekit.search.clock import Clock
from cascadekit.search.trial import Trial

Report = Callable[[Trial, Trial | None], None]


@contextmanager
def reporter(progress: Any, clock: Clock, limit: int | None) -> Iterator[Report]:
    """Give the function to call with each finished trial and the best one so far."""
    if callable(progress):
        yield lambda trial, best: progress(trial)
        return
    if not (sys.stderr.isatty() if progress is None else progress):
        yield lambda trial, best: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description}", markup=False)
    columns = (TextColumn("Searching"), BarColumn(20), TimeElapsedColumn(), words)
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task, tried = bar.add_task("", total=1), []

        def report(trial: Trial, best: Trial | None) -> None:
            if trial.status != "skipped":
                tried.append(trial)
            score = "" if best is None else f", selection score {best.selection_score:.4g}"
            done = max(clock.elapsed() / clock.budget, len(tried) / limit if limit else 0)
            bar.update(task, completed=min(done, 0.99), description=f"{len(tried)} tried{score}")

        yield report
        bar.update(task, completed=1)

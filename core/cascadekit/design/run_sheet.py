"""A laboratory's sheet as the memory of the commands, from its bare header on."""

from typing import Any

import click
import pandas as pd

from cascadekit import listed
from cascadekit.cli import support
from cascadekit.cli.support import Choice, Sheet
from cascadekit.design.command_options import Where, Wishes
from cascadekit.design.first_runs import first_runs, needs_first_runs
from cascadekit.design.options import SpaceOptions
from cascadekit.design.result import result_columns
from cascadekit.design.runs import check_roles, has_failed, without_marks


class RunSheet:
    """Sets a sheet's failed and pending runs apart, and the columns that came with suggested rows.

    Attributes:
        whole: The sheet with all its rows.
        sheet: The sheet without the failed runs.
        choice: The user's choice of columns, without those of earlier results.
        options: Where to look, as far as that can be read without a model.
        declared: The inputs that have bounds, levels or a fixed value.
        failed: The numbers of the rows with a word in place of a result.
        pending: Those of the rows whose targets are empty.
        results: How many results the target with the fewest has.
    """

    def __init__(self, sheet: Sheet, choice: Choice, wishes: Wishes, where: Where) -> None:
        self.whole = sheet
        self.options = SpaceOptions(**where.declared(sheet.names, _labelled(sheet, choice)))
        bounds, levels = self.options.by_input()
        self.declared = [name for name in sheet.names if name in bounds | levels]
        for name, values in levels.items():
            # Labels such as NA or 5% come back as they were suggested, and are no gaps or numbers.
            if _are_labels(values) and sheet.labels(name, values).dropna().isin(values).all():
                sheet.as_text.add(name)
        targets = support.find_columns(sheet.names, choice.targets)
        if not targets:
            raise click.UsageError(f"Name the response with --target: {listed(sheet.names)}.")
        check_roles(targets, self.options)
        cells = pd.DataFrame({name: sheet.labels(name) for name in targets}, sheet.rows)
        if choice.task is None and wishes.are_quantities:
            choice = choice._replace(task="regression")
        self.failed = sheet.rows[:0]
        # Elsewhere, the words in a target are its classes.
        if choice.task == "regression" or (choice.task is None and wishes.has_value):
            cells = without_marks(cells)
            self.failed = sheet.rows[has_failed(cells)]
        if len(self.failed):
            support.note(f"Failed, with a word for a result: row {listed(self.failed, 10)}.")
        self.pending = sheet.rows[cells.isna().all(axis=1)]
        self.sheet = sheet.take(sheet.rows.difference(self.failed))
        self.results = int(min(cells.drop(self.failed).count(), default=0))
        added = [name for name in result_columns(sheet.names) if name not in targets]
        self.choice = choice._replace(drop=(*choice.drop, *added))

    def others(self) -> list[str]:
        """Name the columns to which no option gives a role."""
        choice = self.choice
        named = [*choice.targets, *choice.measured, *choice.drop, *filter(None, [choice.groups])]
        taken = {*support.find_columns(self.whole.names, named), *self.options.named_inputs}
        offered = support.find_columns(self.whole.names, choice.features) or self.whole.names
        return [name for name in offered if name not in taken]

    def first_runs(self, n: int, seed: int) -> pd.DataFrame | None:
        """Return evenly spread runs, or None if the results are enough for a model."""
        runs = self.whole.frame(self.declared)
        for name, levels in self.options.by_input()[1].items():
            if _are_labels(levels):
                runs[name] = self.whole.labels(name, known=levels)
        filled = [name for name in self.others() if self.whole.labels(name).notna().all()]
        if not needs_first_runs(self.options, runs.join(self.whole.frame(filled)), self.results):
            return None
        table = first_runs(self.options, runs, n, seed)
        support.note("A model needs more results, so these runs are spread evenly.")
        return table[self.declared]

    def without_result(self, model: Any) -> dict[str, pd.DataFrame]:
        """Return `pending` and `failed`, as `suggest` takes them."""
        rows = {"pending": self.pending, "failed": self.failed}
        return {
            name: support.features_for(model, self.whole.take(numbers))
            for name, numbers in rows.items()
            if len(numbers)
        }

    def as_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return suggested runs in the sheet's own columns, to go below its last row."""
        return table.reindex(columns=self.whole.names)


def _are_labels(levels: list[Any]) -> bool:
    return all(isinstance(level, str) for level in levels)


def _labelled(sheet: Sheet, choice: Choice) -> set[str]:
    """Name the columns that the user declares to hold labels, even if they look like numbers."""
    declared = [name for name, kind in choice.kinds if kind in ("category", "text")]
    return {*sheet.as_text, *map(sheet.find, declared)}

"""From a file to features, targets and a task, saying what was left out and why."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli.support.options import bundle
from cascadekit.cli.support.terminal import note
from cascadekit.errors import DataError
from cascadekit.io.names import find_columns
from cascadekit.text import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.io.sheet import Sheet
    from cascadekit.table.columns import Columns
    from cascadekit.table.notes import Note
    from cascadekit.table.targets import Task


class TrainingTable(NamedTuple):
    """The rows to learn from, indexed by their numbers in the file.

    Attributes:
        X: The features and the measured columns, in the file's order.
        y: A Series for one target, and a DataFrame for several. It may have gaps.
        groups: Each row's group, or None.
        task: `"regression"` or `"classification"`.
        rows_without_target: How many of the file's rows have no target, kept or not.
        measured: The columns of `X` that are known only after the fact.
        kinds: The kinds that the user declared, by column.
        schema: What a model that reads every column makes of those that are not measured.
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    task: Task
    rows_without_target: int
    measured: tuple[str, ...]
    kinds: Mapping[str, str]
    schema: Columns

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return [str(self.y.name)] if self.y.ndim == 1 else list(self.y.columns)

    @property
    def features(self) -> list[str]:
        """The names of the columns that a prediction may use."""
        return _used(self.schema, self.X)

    def settings(self) -> dict[str, Any]:
        """Return `measured` and `kinds`, where they are set, as keywords for a model."""
        settings = {"measured": list(self.measured), "kinds": dict(self.kinds)}
        return {name: value for name, value in settings.items() if value}

    def without_unused(self, kept: Collection[str] = ()) -> TrainingTable:
        """Return the table without the columns that are no features, and say which those are."""
        from cascadekit.table.features import left_out_notes
        from cascadekit.table.notes import announce

        announce([note for note in left_out_notes(self.schema) if note.column not in kept])
        unused = [name for name in self.X if name in self.schema.unused and name not in kept]
        kinds = {name: kind for name, kind in self.kinds.items() if name not in unused}
        return self._replace(X=self.X.drop(columns=unused), kinds=kinds)

    def renamed(self, names: Mapping[str, str]) -> TrainingTable:
        """Return the table with new names for some columns."""
        X = self.X.rename(columns=names)
        X.attrs["units"] = {names.get(old, old): unit for old, unit in X.attrs["units"].items()}
        return self._replace(
            X=X,
            y=self.y if self.y.ndim == 1 else self.y.rename(columns=names),
            measured=tuple(names.get(old, old) for old in self.measured),
            kinds={names.get(old, old): kind for old, kind in self.kinds.items()},
        )

    def check_metrics(self, metrics: Iterable[str]) -> None:
        """Refuse a metric before anything is fitted, if it is unknown or for the other task."""
        from cascadekit import find_metric

        for metric in metrics:
            find_metric(metric, self.task)

    def summary(self) -> dict[str, Any]:
        """Return a description of the table for `--json`."""
        schema = self.schema
        return {
            "task": self.task,
            "target": self.targets[0] if self.y.ndim == 1 else self.targets,
            "features": self.features,
            "labels": [name for name in self.features if name in schema.levels],
            "kinds": {name: schema.kind(name) for name in self.features},
            "measured": list(self.measured),
            "groups": None if self.groups is None else self.groups.name,
            "rows": self._rows_with_target(),
            "rows_without_target": self.rows_without_target,
        }

    def facts(self) -> dict[str, str]:
        """Return a description of the table for people."""
        facts = {
            "Task": self.task,
            "Target": ", ".join(self.targets),
            "Features": listed(map(self._described, self.features), 100),
            "Rows": f"{self._rows_with_target():,}",
        }
        if self.task == "classification":
            facts["Task"] += f" ({self.y.nunique()} classes)"
        if self.rows_without_target:
            facts["Rows"] += f" ({self.rows_without_target:,} more had no target)"
        if self.measured:
            counts = ((name, self.X[name].count()) for name in self.measured)
            facts["Measured"] = listed(f"{name} ({counted(n, 'row')})" for name, n in counts)
        if self.groups is not None:
            facts["Groups"] = f"{self.groups.name} ({counted(self.groups.nunique(), 'group')})"
        return facts

    def _rows_with_target(self) -> int:
        return len(self.y.dropna(how="all"))

    def _described(self, name: str) -> str:
        kind = self.schema.kind(name)
        if name not in self.schema.names:
            return f"{name} ({counted(len(self.schema.vectors[name]), 'number')})"
        if kind == "category":
            return f"{name} ({counted(len(self.schema.levels[name]), 'label')})"
        return name if kind == "number" else f"{name} ({kind})"


class Choice(NamedTuple):
    """Which columns the user asked to learn from: the options of `training_options`, as typed."""

    targets: tuple[str, ...] = ()
    task: Task | None = None
    features: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    groups: str | None = None
    measured: tuple[str, ...] = ()
    kinds: tuple[tuple[str, str], ...] = ()

    @property
    def target(self) -> str | None:
        """The target, if exactly one was named."""
        return self.targets[0] if len(self.targets) == 1 else None

    def table(
        self,
        sheet: Sheet,
        needed: Iterable[str] = (),
        metric: Any = None,
        verbatim: Collection[str] = (),
    ) -> TrainingTable:
        """Take the chosen columns, and the rows that have a target or a measured value.

        The `needed` columns are features whatever they look like, and featurizers read the
        `verbatim` ones. `metric` may settle the task.
        """
        from cascadekit.evaluation.task import infer_task

        targets = find_columns(sheet.names, self.targets)
        if not targets:
            message = f"Name the column to predict with --target: {listed(sheet.names)}."
            raise click.UsageError(message, click.get_current_context(silent=True))
        measured = [
            name for name in find_columns(sheet.names, self.measured) if name not in targets
        ]
        groups = None if self.groups is None else sheet.find(self.groups)
        if groups in (*targets, *measured):
            raise DataError(f"Column {groups!r} cannot be both a target and the groups.")
        kinds = {sheet.find(name): kind for name, kind in self.kinds}

        outcomes = _read(sheet, [*targets, *measured], kinds)
        without_target = int(outcomes[targets].isna().all(axis=1).sum())
        sheet = sheet.take(_rows_with_outcomes(outcomes))
        y = _read(sheet, targets, kinds)
        for name in targets:
            if y[name].dtype.kind in "mM":
                raise DataError(f"The target {name!r} holds dates. Give it as a number of days.")
            if kinds.get(name) == "category" or name in sheet.as_text:
                y[name] = y[name].astype("category")
        task = self.task or infer_task(y, metric, option="--task {}", say=note)
        y = _targets(sheet, y, task)

        roles = [*targets, *measured] if groups is None else [*targets, *measured, groups]
        X, schema, declared = _features(
            sheet, roles, self.features, self.drop, needed, kinds, verbatim
        )
        if measured:
            about = X.attrs
            X = X.join(_read(sheet, measured, kinds))
            X.attrs = about
        declared |= _with_labels(X[measured], sheet, kinds)
        labels = None if groups is None else _groups(sheet, groups)
        return TrainingTable(X, y, labels, task, without_target, tuple(measured), declared, schema)


def _parse_kinds(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    pairs = []
    for item in given:
        name, _, kind = item.rpartition("=")
        if not name or kind.partition(":")[0] not in ("number", "category", "date", "text"):
            raise click.BadParameter(
                f"Write COLUMN=KIND, where KIND is number, category, date or text: got {item!r}."
            )
        pairs.append((name, kind))
    return tuple(pairs)


measured_option = click.option(
    "--measured",
    multiple=True,
    metavar="COLUMNS",
    help="Known only after the fact: learned on the way, and not asked for at prediction.",
)
kind_option = click.option(
    "--kind",
    "kinds",
    multiple=True,
    callback=_parse_kinds,
    metavar="COLUMN=KIND",
    help="number, category, text, date or date:FORMAT. Repeatable.",
)
"""Passes `kinds` to the command, as pairs of a column's name and its kind."""

training_options = bundle(
    "choice",
    Choice,
    click.option(
        "--target", "targets", multiple=True, metavar="COLUMN", help="What to predict. Repeatable."
    ),
    click.option(
        "--task",
        type=click.Choice(["regression", "classification"]),
        help="By default it follows from the target.",
    ),
    click.option(
        "--features",
        multiple=True,
        metavar="COLUMNS",
        help="Learn from these alone, separated by commas. By default, from all others but "
        "identifiers, counters and constants.",
    ),
    click.option("--drop", multiple=True, metavar="COLUMNS", help="Leave these out."),
    click.option("--groups", metavar="COLUMN", help="Rows of one group are held out together."),
    measured_option,
    kind_option,
)
"""Adds the options above, and passes them to the command as `choice`."""


def choose_features(
    sheet: Sheet,
    roles: Sequence[str],
    features: Sequence[str] = (),
    drop: Sequence[str] = (),
    needed: Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
) -> tuple[pd.DataFrame, Sequence[Note]]:
    """Return the features, without columns that cannot help with new rows, and notes to print.

    `roles` are the columns that are something else, such as the target. With `features`, exactly
    those are taken. Columns in `needed` or `kinds` are features whatever they look like.
    """
    X, schema, _ = _features(sheet, roles, features, drop, needed, kinds or {})
    return X[_used(schema, X)], schema.notes


def _used(schema: Columns, X: pd.DataFrame) -> list[str]:
    """Name the used columns as the table has them, with vectors whole."""
    used = {*schema.used, *schema.as_given(schema.used)}
    return [name for name in X if name in used]


def _features(
    sheet: Sheet,
    roles: Sequence[str],
    features: Sequence[str],
    drop: Sequence[str],
    needed: Iterable[str],
    kinds: Mapping[str, str],
    verbatim: Collection[str] = (),
) -> tuple[pd.DataFrame, Columns, dict[str, str]]:
    """Return the columns that the options leave, what a model makes of them, and their kinds."""
    from cascadekit.table.columns import IDENTIFIER, UNNAMED
    from cascadekit.table.validation import ColumnsRead, training_table

    named = find_columns(sheet.names, features)
    if clash := [name for name in named if name in roles]:
        raise DataError(f"Column {clash[0]!r} has another role, so it cannot be in --features.")
    offered = set(named or sheet.names) - {*roles, *find_columns(sheet.names, drop)}
    sheet.check_names(offered - {*named, *needed, *kinds})
    X = _read(sheet, [name for name in sheet.names if name in offered], kinds)
    declared = _with_labels(X, sheet, kinds)

    def read_schema() -> Columns:
        reading = ColumnsRead(untouched=verbatim, chosen=list(needed), verbatim=verbatim)
        return training_table(
            X, declared, lambda columns: reading._replace(encoded=columns.names)
        ).columns

    schema = None if X.empty else read_schema()
    if schema is not None and named:
        # A declaration is what keeps a column that looks like a counter.
        insisted = [name for name in named if schema.unused.get(name) in (IDENTIFIER, UNNAMED)]
        declared |= {name: schema.kind(name) for name in insisted}
        schema = read_schema() if insisted else schema
    if schema is None or not schema.used:
        reasons = "" if schema is None else " ".join(schema.notes)
        raise DataError(f"No column is left to learn from. {reasons}".strip())
    return X, schema, declared


def _with_labels(X: pd.DataFrame, sheet: Sheet, kinds: Mapping[str, str]) -> dict[str, str]:
    """Return the declared kinds of these columns. `--text` rules out numbers and dates."""
    from cascadekit.table.kinds import kind_as_written

    as_text = {name: kind_as_written(X[name]) for name in X if name in sheet.as_text}
    return as_text | {name: kind for name, kind in kinds.items() if name in X}


def _read(sheet: Sheet, names: list[str], kinds: Mapping[str, str]) -> pd.DataFrame:
    """Read columns as their declared kinds, or else as what they hold."""
    table = sheet.frame(name for name in names if name not in kinds)
    for name in kinds.keys() & names:
        table[name] = sheet.numbers(name) if kinds[name] == "number" else sheet.labels(name)
    quantities = (name for name in names if table[name].dtype.kind in "iuf")
    table.attrs["units"] = {name: sheet.units[name] for name in quantities if name in sheet.units}
    return table[names] if kinds else table


def _rows_with_outcomes(outcomes: pd.DataFrame) -> pd.Index:
    for name in outcomes:
        if outcomes[name].isna().all():
            raise DataError(f"Column {name!r} is empty, so nothing can be learned of it.")
    absent = outcomes.isna().all(axis=1)
    if absent.any():
        names = " or ".join(map(repr, outcomes))
        rows = listed(outcomes.index[absent], 5)
        note(f"Left out {counted(absent.sum(), 'row')} without {names}: {rows}.")
    return outcomes.index[~absent]


def _targets(sheet: Sheet, y: pd.DataFrame, task: str) -> pd.Series | pd.DataFrame:
    if task == "regression":
        y = y.assign(**{name: sheet.numbers(name) for name in y if y[name].dtype == "category"})
        return y if y.shape[1] > 1 else y.iloc[:, 0]
    if y.shape[1] > 1:
        raise DataError("Several targets must all be quantities. Fit classes one at a time.")
    classes = y.iloc[:, 0]
    if not 2 <= classes.nunique() < classes.count():
        raise DataError(
            f"The target {classes.name!r} has {counted(classes.nunique(), 'different value')} in "
            f"{counted(classes.count(), 'row')}. Classification needs 2 or more classes that "
            "repeat."
        )
    # A gap must not turn the classes 0 and 1 into 0.0 and 1.0.
    return classes.convert_dtypes() if classes.dtype.kind == "f" and classes.hasnans else classes


def _groups(sheet: Sheet, name: str) -> pd.Series:
    groups = sheet.labels(name)
    if groups.isna().any():
        raise DataError(
            f"Row {groups.isna().idxmax()} has no group in column {name!r}. Give every row one."
        )
    return groups.astype("category") if name in sheet.as_text else groups

"""From a file to features, targets and a task, saying what was left out and why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli.support.options import bundle
from cascadekit.cli.support.terminal import note
from cascadekit.errors import DataError
from cascadekit.io.names import find_columns, words
from cascadekit.text import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.io.sheet import Sheet
    from cascadekit.table.columns import Columns
    from cascadekit.table.targets import Task

MAX_CLASSES = 1000
_UNUSED = {"identifier": "it identifies rows", "empty": "it is empty", "constant": "it is constant"}
_GROUP_WORDS = {"id", "index", "group", "batch", "lot"}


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
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    task: Task
    rows_without_target: int
    measured: tuple[str, ...] = ()
    kinds: Mapping[str, str] = {}

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return [str(self.y.name)] if self.y.ndim == 1 else list(self.y.columns)

    @property
    def features(self) -> list[str]:
        """The names of the columns that a prediction may use."""
        return [name for name in self.X.columns if name not in self.measured]

    def settings(self) -> dict[str, Any]:
        """Return `measured` and `kinds`, where they are set, as keywords for a model."""
        settings = {"measured": list(self.measured), "kinds": dict(self.kinds)}
        return {name: value for name, value in settings.items() if value}

    def renamed(self, names: Mapping[str, str]) -> TrainingTable:
        """Give columns other names.

        Args:
            names: The new name of each column that changes.

        Returns:
            A new table.
        """
        X = self.X.rename(columns=names)
        X.attrs = {"units": {names.get(old, old): unit for old, unit in X.attrs["units"].items()}}
        return self._replace(
            X=X,
            y=self.y if self.y.ndim == 1 else self.y.rename(columns=names),
            measured=tuple(names.get(old, old) for old in self.measured),
            kinds={names.get(old, old): kind for old, kind in self.kinds.items()},
        )

    def check_metrics(self, metrics: Iterable[str]) -> None:
        """Refuse a metric before anything is fitted, if it is unknown or for the other task.

        Args:
            metrics: What `--metric` gave.

        Raises:
            ParameterError: If one cannot be used.
        """
        from cascadekit import find_metric

        for metric in metrics:
            find_metric(metric, self.task)

    def summary(self) -> dict[str, Any]:
        """Return a description of the table for `--json`."""
        schema = _schema(self.X[self.features], self.kinds)
        return {
            "task": self.task,
            "target": self.targets[0] if self.y.ndim == 1 else self.targets,
            "features": self.features,
            "labels": list(schema.levels),
            "kinds": {name: schema.kind(name) for name in self.features},
            "measured": list(self.measured),
            "groups": None if self.groups is None else self.groups.name,
            "rows": self._rows_with_target(),
            "rows_without_target": self.rows_without_target,
        }

    def facts(self) -> dict[str, str]:
        """Return a description of the table for people."""
        schema = _schema(self.X[self.features], self.kinds)
        facts = {
            "Task": self.task,
            "Target": ", ".join(self.targets),
            "Features": listed((self._described(name, schema) for name in self.features), 100),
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

    def _described(self, name: str, schema: Columns) -> str:
        kind = schema.kind(name)
        if kind == "category":
            return f"{name} ({counted(self.X[name].nunique(), 'label')})"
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

    def table(self, sheet: Sheet, needed: Iterable[str] = (), metric: Any = None) -> TrainingTable:
        """Take the chosen columns, and the rows that have a target or a measured value.

        Args:
            sheet: The file's table.
            needed: Columns that are features whatever they look like.
            metric: The metric that the user chose, which may settle the task.

        Returns:
            What a model is fitted on.

        Raises:
            DataError: If a column is absent, has two roles or cannot be read.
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
            if kinds.get(name) == "category":
                y[name] = y[name].astype("category")
        task = self.task or infer_task(y, metric, option="--task {}", say=note)
        y = _targets(sheet, y, task)

        roles = [*targets, *measured] if groups is None else [*targets, *measured, groups]
        X = choose_features(sheet, roles, self.features, self.drop, needed, kinds)
        if groups is None:
            _suggest_groups(X)
        if measured:
            units = X.attrs
            X = X.join(_read(sheet, measured, kinds))
            X.attrs = units
        kinds = _with_labels(X, sheet, kinds)
        labels = None if groups is None else _groups(sheet, groups)
        return TrainingTable(X, y, labels, task, without_target, tuple(measured), kinds)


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
) -> pd.DataFrame:
    """Read the features. Columns that cannot help with new rows are left out, each with a note.

    Args:
        sheet: The training rows.
        roles: The columns that are something else, such as the target.
        features: What `--features` gave: exactly these are then taken.
        drop: What `--drop` gave.
        needed: Columns that are features whatever they look like.
        kinds: The declared kinds, by the sheet's names. These columns are needed too.

    Returns:
        The features, in the file's order.

    Raises:
        DataError: If none is left, or one cannot be read.
    """
    kinds = kinds or {}
    named, dropped = find_columns(sheet.names, features), find_columns(sheet.names, drop)
    if clash := [name for name in named if name in roles]:
        raise DataError(f"Column {clash[0]!r} has another role, so it cannot be in --features.")
    skipped, wanted = {*roles, *dropped}, {*named, *needed, *kinds}
    offered = set(named or sheet.names) - skipped
    sheet.check_names(offered - wanted)
    names = [name for name in sheet.names if name in offered]
    reasons = {}
    for name in offered - wanted:
        if reason := _why_no_feature(sheet, name):
            reasons[name] = f"{reason}. To use it, name it in --features"
    X = _read(sheet, [name for name in names if name not in reasons], kinds)
    if not X.empty:
        schema = _schema(X, _with_labels(X, sheet, kinds))
        reasons |= {name: _UNUSED[why] for name, why in schema.unused.items() if name not in wanted}
        for name in schema.levels:
            if name not in kinds and name not in reasons:
                sheet.check_labels(name)
    for name in filter(reasons.__contains__, names):
        note(f"Left out column {name!r}: {reasons[name]}.")
    if len(reasons) == len(names):
        raise DataError("No column is left to learn from. Name some with --features.")
    return X.drop(columns=[name for name in X if name in reasons])


def _schema(X: pd.DataFrame, kinds: Mapping[str, str]) -> Columns:
    """Return what a model that reads every column will make of them."""
    from cascadekit.table.validation import ColumnsRead, training_table

    declared = {name: kind for name, kind in kinds.items() if name in X}
    return training_table(X, declared, lambda columns: ColumnsRead(encoded=columns.names)).columns


def _with_labels(X: pd.DataFrame, sheet: Sheet, kinds: Mapping[str, str]) -> dict[str, str]:
    """Return the declared kinds of these columns. `--text` rules out numbers and dates."""
    from cascadekit import kind_of

    declared = {name: kind for name, kind in kinds.items() if name in X}
    for name in X.columns:
        if name in sheet.as_text and name not in kinds:
            declared[name] = "category"
            with suppress(DataError):  # Raised for cells that may be numbers or dates.
                declared[name] = "text" if kind_of(X[name]) == "text" else "category"
    return declared


def _read(sheet: Sheet, names: list[str], kinds: Mapping[str, str]) -> pd.DataFrame:
    """Read columns as their declared kinds, or else as what they hold."""
    import pandas as pd

    columns = dict(sheet.frame(name for name in names if name not in kinds).items())
    for name in kinds.keys() & names:
        columns[name] = sheet.numbers(name) if kinds[name] == "number" else sheet.labels(name)
    table = pd.DataFrame({name: columns[name] for name in names})
    quantities = (name for name in names if columns[name].dtype.kind in "iuf")
    table.attrs["units"] = {name: sheet.units[name] for name in quantities if name in sheet.units}
    return table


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
        y = y.assign(**{name: sheet.numbers(name) for name in y})
        return y if y.shape[1] > 1 else y.iloc[:, 0]
    if y.shape[1] > 1:
        raise DataError("Several targets must all be quantities. Fit classes one at a time.")
    classes = y.iloc[:, 0]
    if not 2 <= classes.nunique() <= min(MAX_CLASSES, classes.count() - 1):
        raise DataError(
            f"The target {classes.name!r} has {counted(classes.nunique(), 'different value')} in "
            f"{counted(classes.count(), 'row')}. Classification needs 2 to {MAX_CLASSES:,} "
            "classes that repeat."
        )
    sheet.check_labels(classes.name)
    # A gap must not turn the classes 0 and 1 into 0.0 and 1.0.
    return classes.convert_dtypes() if classes.dtype.kind == "f" and classes.hasnans else classes


def _why_no_feature(sheet: Sheet, name: str) -> str | None:
    if sheet.is_counter(name):
        return "it counts the rows"
    if name in sheet.unnamed:
        return "it has no name"
    if words(name)[-1:] == ["id"] and sheet.is_key(name):
        return "it identifies rows"
    return None


def _groups(sheet: Sheet, name: str) -> pd.Series:
    groups = sheet.labels(name)
    if groups.isna().any():
        raise DataError(
            f"Row {groups.isna().idxmax()} has no group in column {name!r}. Give every row one."
        )
    sheet.check_labels(name)
    return groups


def _suggest_groups(X: pd.DataFrame) -> None:
    for name in X.columns:
        if _GROUP_WORDS.intersection(words(name)[-1:]):
            column = X[name].dropna()
            if not column.is_unique and (column.dtype.kind != "f" or not (column % 1).any()):
                note(f"Column {name!r} is a feature. If it marks related rows, use it as --groups.")

"""Everything that a fit is given: the table, its targets, weights and groups."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from attrs import define, evolve

from cascadekit.arrays import Array, Index
from cascadekit.digest import digest
from cascadekit.errors import DataError, hint
from cascadekit.table import features, labels
from cascadekit.table.aims import MAIN, Aim, read_measured
from cascadekit.table.checks import check_length, refuse_rows
from cascadekit.table.distinct import Distinct
from cascadekit.table.equal_rows import equal_rows
from cascadekit.table.far_out import far_out_notes, unexplained
from cascadekit.table.frames import as_frame, marks_of
from cascadekit.table.idle_rows import rows_with_outcomes, take_rows
from cascadekit.table.notes import Note, announce, told_to
from cascadekit.table.numbering import are_replicates
from cascadekit.table.numbers import Marks
from cascadekit.table.table import Table
from cascadekit.table.targets import Target, Task, read_target, read_target_cells
from cascadekit.table.validation import Kinds, Reader, training_table


@define(slots=False, eq=False)
class Dataset:
    """Checked training data.

    Attributes:
        X: The features.
        y: A column per target or class. NaN where a row lacks that target.
        target: The names and classes behind `y`.
        weights: A weight per row, or None.
        groups: A whole number per row, or None.
        measured: The caller's columns that are known only after the fact, or None. They are
            targets of single stages, and never features.
        kept: Marks these rows among the caller's, if some had nothing to learn from.
    """

    X: Table
    y: Array
    target: Target
    weights: Array | None = None
    groups: Index | None = None
    measured: pd.DataFrame | None = None
    # A source data set and a function that derives this one, so a cluster needs only the source.
    made_from: "tuple[Dataset, Callable[[Dataset], Dataset]] | None" = None
    kept: Array | None = None

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        task: Task,
        sample_weight: Any = None,
        groups: Any = None,
        group_column: str | None = None,
        *,
        measured: Collection[str] = (),
        gaps: bool = False,
        all_rows: bool = False,
        kinds: Kinds | None = None,
        reader: Reader | None = None,
    ) -> "Dataset":
        """Check and convert a caller's data. Rows are matched by position, never by index.

        `groups` is a label per row or a column's name. The `measured` columns are taken out of X,
        or else must be columns of `y`. `gaps` allows rows without a target, and `all_rows` keeps
        even those without a measured value.
        """
        named_groups = groups if isinstance(groups, str) else group_column
        if named_groups in measured:
            raise DataError(f"Column {named_groups!r} cannot be both measured and the groups.")
        X, groups = split_off_groups(X, groups, group_column)
        marks = cache(partial(marks_of, X))
        declared = dict(kinds) if isinstance(kinds, Mapping) else {}
        measured_notes: list[Note] = []
        with told_to(measured_notes.append):
            X, measured_columns = _split_off_measured(X, measured, declared, marks)
        if declared:
            set_aside = {*measured, named_groups, *_only_targets(X, y)}
            kinds = {name: kind for name, kind in declared.items() if name not in set_aside}
        if y is None:
            raise DataError("This estimator requires y to be passed, but the target y is None.")
        y, target_notes = read_target_cells(y, task, marks, declared)
        kept = rows_with_outcomes(y, measured_columns) if gaps and not all_rows else None
        if kept is not None:
            X = take_rows(X, kept, "X")
            y = take_rows(y, kept, "y")
            sample_weight = take_rows(sample_weight, kept, "sample_weight")
            groups = take_rows(groups, kept, "groups")
            measured_columns = take_rows(measured_columns, kept, "X")
        table = training_table(X, kinds, reader)
        matrix, target = read_target(y, task, len(table), gaps)
        for name in set(measured) - {*target.names, *getattr(measured_columns, "columns", ())}:
            if not table.columns.named:
                raise DataError(
                    f"The measured column {name!r} is a name, so X must be a DataFrame."
                )
            known = hint(name, [*table.columns.names, *target.names])
            raise DataError(f"The table has no measured column {name!r}. {known}")
        if measured_columns is not None and target.classes is None and len(target.names) > 1:
            _refuse_namesakes(measured_columns, matrix, target)
        if len(table) < 2:
            raise DataError("The table has only one row (1 sample), and fitting needs at least 2.")
        weights = None if sample_weight is None else _read_weights(sample_weight, len(table))
        notes = [*table.columns.notes, *measured_notes, *target_notes]
        if groups is not None:
            groups, group_notes = _read_groups(groups, len(table))
            notes += group_notes
        elif table.columns.named:
            notes += features.group_notes(table)
        positions = pd.RangeIndex(len(table)) if kept is None else pd.Index(np.flatnonzero(kept))
        row_labels = X.index if isinstance(X, pd.DataFrame) else positions
        notes += far_out_notes(table.used(), matrix, target, row_labels)
        table.columns.notes = tuple(notes)
        announce(notes)
        return cls(table, matrix, target, weights, groups, measured_columns, kept=kept)

    def __len__(self) -> int:
        return len(self.y)

    def add_note(self, note: Note) -> None:
        """Tell the user of something that was found after the table was read, once."""
        if note not in self.X.columns.notes:
            self.X.columns.notes += (note,)
            announce([note])

    def take(self, rows: Index) -> "Dataset":
        """Return the rows at these positions."""
        return Dataset(
            self.X.take(rows),
            self.y.take(rows, axis=0),
            self.target,
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
            None if self.measured is None else self.measured.take(rows),
        )

    def aimed_at(self, aim: Aim) -> "Dataset":
        """Return these rows with a stage's own target as `y`."""
        if aim == MAIN:
            return self
        if aim not in self._aimed:
            y, target = aim.read(self.y, self.target, self.measured)
            whole, make = self.made_from or (self, None)
            made_from = (whole, partial(_aimed_again, make, aim))
            self._aimed[aim] = evolve(self, y=y, target=target, made_from=made_from)
        return self._aimed[aim]

    @cached_property
    def _aimed(self) -> dict[Aim, "Dataset"]:
        return {}

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any row lacks a target."""
        return bool(np.isnan(self.y).any())

    @cached_property
    def labelled(self) -> Array:
        """For each row, whether it has at least one of the targets."""
        return np.asarray(~np.isnan(self.y).all(axis=1))

    @cached_property
    def trusted_values(self) -> Any:
        """`X.values` with a gap for each cell that a note calls a typing error or a code."""
        values = self.X.values
        in_features, _ = unexplained(self.X, self.y, self.target)
        if not in_features or not isinstance(values, np.ndarray):
            return values
        values = values.copy()
        for j, far in in_features.items():
            values[far & (values[:, j] != 0), j] = np.nan  # 0 may well be an amount that was tried.
        return values

    def key(self) -> str:
        """Hash everything in the data set that a stage can see."""
        target = self.target
        classes = None if target.classes is None else target.classes.tolist()
        targets = (self.y, target.names, classes, target.flat)
        measured = []
        for name, column in () if self.measured is None else self.measured.items():
            measured += [name, repr(column.dtype), pd.util.hash_array(column.to_numpy())]
        return digest(*self.X.content(), *targets, *measured, self.weights, self.groups)

    @cached_property
    def units(self) -> Index:
        """A number per row, equal for the rows of one group or, without groups, for replicates."""
        if self.groups is not None:
            return self.groups
        X = self.X.used()
        columns = X.columns
        names = [
            name
            for name in columns.names
            if columns.text.get(name) != "identifier" or name in columns.verbatim
        ]
        # Rows that differ in nothing but their number are replicates, unless few others are left.
        unnumbered = [name for name in names if name not in columns.numbering]
        if 0 < len(unnumbered) < len(names):
            sets = equal_rows(X.select(unnumbered).values)
            if are_replicates(sets):
                return sets
        return equal_rows(
            X.select(names).values if 0 < len(names) < X.values.shape[1] else X.values
        )


def _aimed_again(make: Callable[[Dataset], Dataset] | None, aim: Aim, whole: Dataset) -> Dataset:
    return (whole if make is None else make(whole)).aimed_at(aim)


def split_off_groups(X: Any, groups: Any, column: str | None) -> tuple[Any, Any]:
    """Return X without its column of groups, and the groups. `groups` may name that column too."""
    if isinstance(groups, str):
        if column not in (None, groups):
            raise DataError(f"Groups are named twice: as column {column!r} and as {groups!r}.")
        column = groups
        groups = None
    if column is None:
        return X, groups
    X = as_frame(X)
    if groups is not None and not (isinstance(X, pd.DataFrame) and column in X.columns):
        return X, groups  # A cascade around this one has taken the column out already.
    if not isinstance(X, pd.DataFrame):
        raise DataError(f"groups={column!r} names a column, so X must be a DataFrame.")
    if column not in X.columns:
        raise DataError(f"The table has no column {column!r} of groups. {hint(column, X.columns)}")
    if groups is not None and not np.array_equal(
        _read_groups(groups, len(X))[0], _read_groups(X[column], len(X))[0]
    ):
        raise DataError(f"The groups that were passed differ from those in column {column!r}.")
    return X.drop(columns=column), X[column]


def _only_targets(X: Any, y: Any) -> set[Any]:
    """Return the names of the targets, for which `kinds=` may give a decimal mark."""
    y = as_frame(y)
    names = y.columns if isinstance(y, pd.DataFrame) else [getattr(y, "name", None) or "y"]
    return set(names) - set(X if type(X) is dict else getattr(X, "columns", ()))


def _split_off_measured(
    X: Any, names: Collection[str], declared: Kinds, marks: Callable[[], Marks]
) -> tuple[Any, pd.DataFrame | None]:
    if not names:
        return X, None
    X = pd.DataFrame(X) if type(X) is dict else as_frame(X)
    headers = X.columns if isinstance(X, pd.DataFrame) else ()
    present = [label for label in headers if str(label) in names]
    if not present:
        return X, None
    measured = X[present].rename(columns=str)
    if len(present) == len(headers):
        raise DataError("Every column of the table is measured, so none is left to predict from.")
    read = {
        name: read_measured(column, declared.get(name), marks) for name, column in measured.items()
    }
    return X.drop(columns=present), pd.DataFrame(read).reset_index(drop=True)


def _refuse_namesakes(measured: pd.DataFrame, y: Array, target: Target) -> None:
    """Refuse a name that `learns` could read as a column of X or as a different one of `y`."""
    for name, values in zip(target.names, y.T, strict=True):
        if name in measured and not np.array_equal(
            pd.to_numeric(measured[name], errors="coerce").astype(float), values, equal_nan=True
        ):
            raise DataError(f"X and y hold different columns named {name!r}. Rename one of them.")


def _read_weights(sample_weight: Any, rows: int) -> Array:
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.ndim != 1:
        raise DataError(f"sample_weight must have one dimension, not the shape {weights.shape}.")
    check_length(weights, "sample_weight", rows)
    refuse_rows(
        ~(np.isfinite(weights) & (weights >= 0)),
        "sample_weight is negative, missing or infinite",
        "Weights must be finite and at least zero.",
    )
    if not weights.any():
        raise DataError("sample_weight is zero in every row: at least one weight must be positive.")
    return weights


def _read_groups(groups: Any, rows: int) -> tuple[Index, list[Note]]:
    values = np.asarray(groups)
    check_length(values, "groups", rows)
    if values.size != rows:
        raise DataError(f"groups must hold one label per row, not the shape {values.shape}.")
    column = groups if isinstance(groups, pd.Series) else pd.Series(values.ravel())
    notes: list[Note] = []
    if pd.api.types.infer_dtype(column, skipna=True) == "string":
        # Two spellings of one group would put it on both sides of a split.
        name = "groups" if column.name is None else str(column.name)
        written = labels.trim(Distinct.of(column, name), gaps=())
        unified, notes = labels.unify(written, name, strict=True)
        values = unified.by_row()
    # Sorted, so that a splitter sees the labels in the order that it would give them itself.
    codes = pd.factorize(values.ravel(), sort=True)[0]
    refuse_rows(codes < 0, "The group is missing", "Give every row a group.")
    return codes, notes

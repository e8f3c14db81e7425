"""Decides the schema of a training table, column by column, and converts it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cascadekit.arrays import Array
from cascadekit.errors import DataError, ParameterError
from cascadekit.table import features, vectors
from cascadekit.table.cells import DURATIONS, family_of
from cascadekit.table.columns import UNREAD, Columns
from cascadekit.table.corpus import Corpus
from cascadekit.table.frames import (
    FROM_ARRAY,
    checked,
    marks_of,
    matrix_or_frame,
    refuse_repeats,
    unnamed,
)
from cascadekit.table.kinds import Finding, check_declared, examine
from cascadekit.table.memo import Memo
from cascadekit.table.notes import Note, told_to, unannounced
from cascadekit.table.numbering import find_numbering
from cascadekit.table.numbers import Marks
from cascadekit.table.table import GivenCells, Table
from cascadekit.table.units import declared_units

Kinds = Mapping[Any, str]
"""The declared kind of some columns, by name or position."""


class ColumnsRead(NamedTuple):
    """Which of a table's columns a model reads.

    Attributes:
        encoded: Those that it reads through an `Encoder`, which ignores what cannot matter.
        untouched: Those that it reads as they are.
        chosen: Those that the user named for a stage, which are features whatever they look like.
        placed: Those among which a stage finds one by its position.
        verbatim: Those of `untouched` that a featurizer reads, which may hold anything.
    """

    encoded: Collection[str] = ()
    untouched: Collection[str] = ()
    chosen: Collection[str] = ()
    placed: Collection[str] = ()
    verbatim: Collection[str] = ()

    @classmethod
    def of_all(cls, readings: Iterable["ColumnsRead"]) -> "ColumnsRead":
        """Return what several models or stages read between them."""
        by_field = zip(*readings, strict=True)
        return cls(*(set().union(*names) for names in by_field))


Reader = Callable[[Columns], ColumnsRead]
"""Says what a model reads, given the names of the columns."""


def training_table(X: Any, kinds: Kinds | None = None, reader: Reader | None = None) -> Table:
    """Decide the schema of training rows, and convert them to a table with its own memory."""
    if kinds is not None and not isinstance(kinds, Mapping):
        raise ParameterError(f'kinds must be a dict such as {{"zip": "category"}}: got {kinds!r}.')
    X = matrix_or_frame(X)
    if kinds and not isinstance(X, pd.DataFrame):
        if sparse.issparse(X):
            raise DataError("A sparse table holds numbers only, so it takes no kinds.")
        X = unnamed(pd.DataFrame(X))
    if not isinstance(X, pd.DataFrame):
        names = tuple(f"x{j}" for j in range(X.shape[1]))
        values = X.astype(np.float64) if sparse.issparse(X) else X.astype(np.float64, order="C")
        table = checked(Table(values, Columns(names, float32=X.dtype == np.float32)))
        if not sparse.issparse(values):
            find_numbering(table, ())
        return table
    named = not X.attrs.get(FROM_ARRAY)
    names = tuple(str(name) if named else f"x{name}" for name in X.columns)
    refuse_repeats(names)
    columns = Columns(names, named=named)
    declared = _declared(_kinds_in_attrs(X, names) | dict(kinds or {}), columns)
    reading = reader(columns) if reader is not None and named else ColumnsRead(untouched=names)
    if named and (matrices := _read_vectors(X, names, reading)):
        X = vectors.spread(X, matrices, kept=reading.verbatim)
        names = tuple(map(str, X.columns))
        refuse_repeats(names)
        columns = Columns(names, named=True)
        whole = tuple(name for name in matrices if name in names)
        schema = Columns(names, named=True, verbatim=whole)
        reading = ColumnsRead(untouched=names) if reader is None else reader(schema)
    read = {*reading.encoded, *reading.untouched}
    columns.unused = {name: UNREAD for name in names if name not in read}
    table = _read_frame(X, columns, declared, reading)
    if named:
        encoded = read - set(reading.untouched)
        wanted = {*declared, *reading.chosen}
        features.leave_out_inert(table, encoded, wanted, X.attrs.get("unnamed", ()))
    find_numbering(table, declared)
    return table


def _read_vectors(
    frame: pd.DataFrame, names: tuple[str, ...], reading: ColumnsRead
) -> dict[str, Array]:
    """Return the numbers of each column of vectors that some stage reads."""
    matrices = {}
    for j, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        if dtype.kind != "O" or not vectors.holds_vectors(frame.iloc[:, j]):
            continue
        if name in reading.verbatim and f"{name}[0]" in names:
            continue  # An outer cascade has spread it.
        if name in reading.verbatim:
            with suppress(DataError):  # A featurizer takes ragged lists too.
                matrices[name] = vectors.read_vectors(frame.iloc[:, j], name)
        elif name in reading.encoded or name in reading.untouched:
            matrices[name] = vectors.read_vectors(frame.iloc[:, j], name)
    if matrices and reading.chosen and reading.placed:
        raise DataError(
            f"Column {next(iter(matrices))!r} holds vectors, which become several columns, so a "
            "position could mean two things. Give `columns` by name."
        )
    return matrices


def _kinds_in_attrs(frame: pd.DataFrame, names: tuple[str, ...]) -> dict[str, str]:
    """Return what `read_table` was told of the columns that the frame still has."""
    kinds = frame.attrs.get("kinds")
    if not isinstance(kinds, Mapping):
        return {}
    return {name: kinds[name] for name in names if name in kinds and frame[name].dtype.kind == "O"}


def _declared(kinds: Kinds, columns: Columns) -> dict[str, str]:
    declared = {}
    for key, kind in kinds.items():
        name = str(key) if str(key) in columns.names else columns.names[columns.position(key)]
        check_declared(kind, name)
        declared[name] = kind
    return declared


def _read_frame(
    frame: pd.DataFrame, columns: Columns, declared: dict[str, str], reading: ColumnsRead
) -> Table:
    """Fill in the schema of a training frame, and return its table."""
    names = columns.names
    dtypes = frame.dtypes.tolist()
    families = dict(zip(names, map(family_of, dtypes), strict=True))
    columns.dtypes = {name: family for name, family in families.items() if family != "float"}
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    columns.float32 = bool(floats) and all(dtype == np.float32 for dtype in floats)
    units = declared_units(frame)
    columns.units = {name: units[name] for name in names if name in units}
    marks = cache(partial(marks_of, frame))
    table = Table(None, columns, memo=Memo())
    is_plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes])
    is_plain &= [name not in declared and name not in columns.unused for name in names]
    if is_plain.all():
        by_column = frame.to_numpy(dtype=np.float64).T
    else:
        by_column = np.empty(frame.shape[::-1])
        by_column[is_plain] = frame.iloc[:, is_plain].to_numpy(dtype=np.float64).T
    for j in np.flatnonzero(~is_plain):
        name = names[j]
        column = frame.iloc[:, j]
        if name in columns.unused:
            by_column[j] = _read_unread(column, name, columns, declared.get(name))
        elif name in reading.verbatim and name not in declared:
            is_encoded = name in reading.encoded
            by_column[j] = _read_for_featurizer(column, name, table, marks, is_encoded)
        else:
            finding = _examine_used(column, name, columns, declared.get(name), marks)
            # An encoder gives an identifier no feature, so its texts need no hashing.
            is_idle = finding.tokens == "identifier" and name not in reading.untouched
            by_column[j] = 0.0 if is_idle else _values_of(column, name, finding, table)
    table.values = by_column.T.copy()
    if not columns.all_numbers or (columns.named and set(dtypes) != {np.dtype(float)}):
        kept = [j for j, name in enumerate(names) if name not in columns.unused]
        own = frame if len(kept) == len(names) else frame.iloc[:, kept]
        own = own.copy()
        table.source = GivenCells(own, {names[j]: position for position, j in enumerate(kept)})
    return checked(table, frame)


def _examine_used(
    column: pd.Series, name: str, columns: Columns, declared: str | None, marks: Callable[[], Marks]
) -> Finding:
    """Decide what a column is, and enter that in the schema with its notes."""
    doubts: list[Note] = []
    with told_to(doubts.append):
        finding = examine(column, name, declared, marks)
    _record(finding, name, columns)
    columns.notes += (*doubts, *finding.notes)
    return finding


def _read_for_featurizer(
    column: pd.Series, name: str, table: Table, marks: Callable[[], Marks], is_encoded: bool
) -> Array:
    """Read a column as usual if learners can use it too, but merge, refuse and drop nothing."""
    columns = table.columns
    is_written = column.dtype.kind == "O"
    if not is_written or (is_encoded and pd.api.types.is_scalar(vectors.first_cell(column))):
        try:
            with unannounced():
                finding = examine(column, name, None, marks)
        except (DataError, TypeError) as error:
            text = f"Only featurizers read column {name!r}. For other stages: {error}"
            columns.notes += (Note(text, name),)
        else:
            is_category = finding.kind == "category"
            if finding.tokens != "identifier" and (finding.levels or not is_category):
                # A note on labels tells of spellings that were merged, as "CO" and "Co" would be.
                declared = "category" if is_category and finding.notes else None
                finding = _examine_used(column, name, columns, declared, marks)
                return _values_of(column, name, finding, table)
    columns.text[name] = "identifier"  # Of which an encoder makes no feature.
    columns.verbatim += (name,)
    table.texts[name], keys = columns.read_texts(name, column)
    return keys


def _values_of(column: pd.Series, name: str, finding: Finding, table: Table) -> Array:
    if finding.amounts is not None:
        return finding.amounts.values
    if finding.kind != "text":
        return table.columns.encode(name, column, finding.distinct)
    assert finding.distinct is not None
    corpus, keys = Corpus.read(finding.distinct, finding.tokens)
    corpus.check_size(name)
    table.texts[name] = corpus
    return keys


def _read_unread(column: pd.Series, name: str, columns: Columns, declared: str | None) -> Array:
    """Note the kind of a column that no stage reads, and keep none of its cells."""
    try:
        with unannounced():
            finding = examine(column, name, declared)
    except (DataError, TypeError):  # An unused column may hold anything.
        finding = Finding("text")
    _record(finding._replace(levels=()), name, columns)
    return np.zeros(len(column))


def _record(finding: Finding, name: str, columns: Columns) -> None:
    vars(columns).pop("codes", None)
    if finding.tidied:
        columns.tidied += (name,)
    if finding.kind == "category":
        columns.levels[name] = finding.levels
        if finding.ordered:
            columns.ordered += (name,)
    elif finding.kind == "date":
        columns.dates[name] = finding.style
    elif finding.kind == "text":
        columns.text[name] = finding.tokens
    elif (amounts := finding.amounts) is not None:
        if amounts.family in ("quantity", *DURATIONS):
            columns.dtypes[name] = amounts.family
        if amounts.unit:
            columns.units[name] = amounts.unit
        if amounts.mark == ",":
            columns.decimal_commas += (name,)

"""A table of features: a float per cell, and the schema that says what it stands for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import define, evolve, field
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.errors import DataError
from cascadekit.state import Saveable, SavedState, State
from cascadekit.table.cells import family_of
from cascadekit.table.columns import WRITTEN, Columns, read_names
from cascadekit.table.corpus import Corpus
from cascadekit.table.labels import UNSEEN
from cascadekit.table.memo import Memo
from cascadekit.table.verbatim import Featurized

__all__ = ["MAX_DENSE_CELLS", "UNSEEN", "Columns", "GivenCells", "Table", "side_by_side"]

MAX_DENSE_CELLS = 2**28
_NUMERIC = ("float", "integer", "bool")


class GivenCells(NamedTuple):
    """The caller's own cells, for the estimators that read them.

    Attributes:
        frame: The caller's DataFrame.
        positions: Where each of the table's columns is in it, for those that are.
        rows: The table's rows among its rows. None for all of them.
    """

    frame: pd.DataFrame
    positions: dict[str, int]
    rows: Index | None = None

    def take(self, rows: Index) -> "GivenCells":
        """Return the rows at these positions."""
        return GivenCells(
            self.frame, self.positions, rows if self.rows is None else self.rows[rows]
        )

    def column(self, name: str) -> pd.Series:
        """Return one column, with a fresh index."""
        column = self.frame.iloc[:, self.positions[name]]
        return (column if self.rows is None else column.take(self.rows)).reset_index(drop=True)


@define(slots=False, eq=False)
class Table(Saveable):
    """Rows of features.

    Attributes:
        values: A float matrix, sparse if the input was. A missing cell is NaN. A category is its
            position in `columns.levels`, or -1 if it is none of them. A date is its seconds since
            1970, and a text its key in `texts`.
        columns: The schema.
        complete: True if no cell is missing.
        fed: How many of the last columns hold upstream predictions of the target.
        source: The caller's own cells, if they came as a DataFrame that `values` does not equal.
        texts: The texts of each column of text.
        memo: Encodings learned from any rows of this table, for stages to share.
        featurized: What featurizers have made of any rows of this table.
    """

    values: Any
    columns: Columns
    complete: bool = True
    fed: int = 0
    source: GivenCells | None = None
    texts: dict[str, Corpus] = field(factory=dict)
    memo: Memo | None = None
    featurized: Featurized = field(factory=Featurized.current)

    def __len__(self) -> int:
        return self.values.shape[0]

    def take(self, rows: Index) -> "Table":
        """Keep only some rows.

        Args:
            rows: Their positions.

        Returns:
            A table of those rows.
        """
        values = self.values
        values = values.take(rows, axis=0) if isinstance(values, np.ndarray) else values[rows]
        source = None if self.source is None else self.source.take(rows)
        return Table(values, self.columns, self.complete, self.fed, source, *self._shared())

    def select(self, columns: Sequence[str | int]) -> "Table":
        """Keep only some columns.

        Args:
            columns: Their names or positions.

        Returns:
            A table of those columns.
        """
        positions = [self.columns.position(column) for column in columns]
        names = [self.columns.names[position] for position in positions]
        values = self.values[:, positions]
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values)
        schema = self.columns.select(names)
        return Table(values, schema, self.complete, 0, self.source, *self._shared())

    def _shared(self) -> tuple[dict[str, Corpus], Memo | None, Featurized]:
        """Return what any part of the table has in common with the whole."""
        return self.texts, self.memo, self.featurized

    def used(self) -> "Table":
        """Return the table without its unused columns, unless it has no others."""
        columns = self.columns
        return self.select(columns.used) if columns.unused and columns.used else self

    def join(self, other: "Table") -> "Table":
        """Add columns of numbers.

        Args:
            other: A table of numbers with the same rows.

        Returns:
            This table's columns, followed by those.
        """
        return Table(
            side_by_side([self.values, other.values]),
            self.columns.extended(other.columns.names),
            self.complete and other.complete,
            other.fed,
            self.source,
            *self._shared(),
        )

    def with_column(self, donor: "Table") -> "Table":
        """Replace the cells of one column.

        Args:
            donor: A table of that column alone, with as many rows.

        Returns:
            A changed copy of this table.
        """
        [name] = donor.columns.names
        j = self.columns.position(name)
        if sparse.issparse(self.values):
            parts = [self.values[:, :j], sparse.csr_array(donor.values), self.values[:, j + 1 :]]
            values = sparse.hstack(parts, format="csr")
        else:
            values = self.values.copy()
            values[:, j] = donor.values[:, 0]
        source = self.source
        if source is not None:
            frame = source.frame if source.rows is None else source.frame.take(source.rows)
            frame = pd.concat([frame.reset_index(drop=True), donor.column(name)], axis=1)
            source = GivenCells(frame, source.positions | {name: frame.shape[1] - 1})
        texts = self.texts | {name: donor.texts[name]} if name in donor.texts else self.texts
        complete = self.complete and donor.complete
        return evolve(self, values=values, complete=complete, source=source, texts=texts)

    def content(self) -> list[Any]:
        """Return all that a stage can see of the table, as arrays and values to hash."""
        values = self.values
        parts = (
            [values.data, values.indices, values.indptr] if sparse.issparse(values) else [values]
        )
        if self.source is not None:
            parts.append([repr(dtype) for dtype in self.source.frame.dtypes])
            # Rare labels share a code, and whatever was written as text loses its spelling.
            for name, family in self.columns.dtypes.items():
                is_exact = family in _NUMERIC and name not in self.columns.levels
                if name in self.source.positions and not (
                    is_exact or name in self.columns.verbatim
                ):
                    parts.append(pd.util.hash_array(self.source.column(name).to_numpy()))
        return [*parts, self.columns]

    def dense(self) -> Array:
        """Return `values` as an array, or raise a `DataError` if a sparse table is too large."""
        if isinstance(self.values, np.ndarray):
            return self.values
        rows, width = self.values.shape
        if rows * width > MAX_DENSE_CELLS:
            raise DataError(
                f"This stage needs a dense table, and {rows:,} x {width:,} sparse cells are over "
                f"the limit of {MAX_DENSE_CELLS:,}. Put a transformer such as TruncatedSVD before "
                "it, or use a stage that takes sparse input."
            )
        return self.values.toarray()

    def column(self, name: str) -> pd.Series:
        """Return one column as the caller wrote it.

        Args:
            name: The column.

        Returns:
            Its cells, of the same type as in training, with a fresh index.
        """
        columns = self.columns
        j = self.columns.position(name)
        matrix = self.values[:, [j]]
        if sparse.issparse(matrix):
            matrix = matrix.toarray()
        values = matrix[:, 0]
        if self.source is None or name not in self.source.positions:
            if name not in self.texts:
                return columns.decode(name, values)
            corpus = self.texts[name]
            cells = np.array([*corpus.texts, None], dtype=object)[corpus.positions(values)]
            return pd.Series(cells.tolist(), name=name)
        given = self.source.column(name).rename(name)
        family = family_of(given.dtype)
        trained = columns.dtypes.get(name, "float")
        both_numeric = family in _NUMERIC and trained in _NUMERIC
        both_written = family in WRITTEN and trained in WRITTEN
        is_alike = family == trained or both_numeric or both_written
        if is_alike or (columns.plain and trained != "date"):
            return given
        if name in columns.text:  # An all-missing column would be read as numbers.
            return given.astype(object)
        restored = columns.decode(name, values)
        style = columns.dates.get(name)
        if trained == "object" and style is not None and style.format:
            return _as_written(restored, style.format)
        if name in columns.levels and (unseen := values == UNSEEN).any():
            labels = restored.astype(object).mask(unseen, given.astype(object))
            if trained != "category":
                return labels
            others = labels[unseen].unique()
            dtype = pd.CategoricalDtype([*columns.levels[name], *others], name in columns.ordered)
            return labels.astype(dtype)
        return restored

    def frame(self) -> pd.DataFrame:
        """Return a DataFrame with the caller's own cells and dtypes, and a fresh index."""
        columns = self.columns
        if self.source is None and columns.all_numbers and not columns.dtypes:
            return pd.DataFrame(self.dense(), columns=list(columns.names), copy=True)
        return pd.DataFrame({name: self.column(name) for name in columns.names})

    def own_cells(self) -> pd.DataFrame:
        """Return the cells exactly as they came, under their rows' labels, and vectors whole."""
        columns = self.columns
        source = self.source
        given = {} if source is None else source.positions
        cells = {}
        parts = {part for name in columns.verbatim for part in columns.vectors.get(name, ())}
        for name in columns.names:
            if name not in parts:
                cells[name] = source.column(name) if source and name in given else self.column(name)
        frame = pd.DataFrame(cells)
        if source is not None:
            labels = source.frame.index
            frame.index = labels if source.rows is None else labels[source.rows]
        return frame

    def native(self) -> Any:
        """Return a copy in the form in which the table came: DataFrame, array or sparse."""
        if self.columns.named and isinstance(self.values, np.ndarray):
            return self.frame()
        return self.values.copy() if self.columns.all_numbers else self.frame().to_numpy()

    def write_state(self) -> State:
        columns = self.columns
        # `values` holds a column of float64 as it came, and no other.
        own_cells = {}
        if self.source is not None:
            dtypes = self.source.frame.dtypes.tolist()
            positions = self.source.positions
            for name in columns.names:
                if name in positions and dtypes[positions[name]] != np.float64:
                    own_cells[name] = self.source.column(name)
        return {
            "values": self.values,
            "columns": columns,
            "cells": pd.DataFrame(own_cells) if own_cells else None,
            "texts": {name: list(corpus.texts) for name, corpus in self.texts.items()},
        }

    def read_state(self, state: SavedState) -> None:
        self.columns = state.value("columns")
        self.values = state.value("values")
        state.require(isinstance(self.columns, Columns), "columns", "is not a schema")
        width = len(self.columns.names)
        if sparse.issparse(self.values):
            state.require(self.values.shape[1] == width, "values", "does not fit the schema")
            self.values = sparse.csr_matrix(self.values, dtype=np.float64)
            self.values.check_format()
            self.complete = not np.isnan(self.values.data).any()
        else:
            self.values = state.array("values", None, width)
            self.complete = not np.isnan(self.values).any()
        self.fed = 0
        self.source = None
        self.memo = Memo()
        self.featurized = Featurized()
        if (frame := state.value("cells")) is not None:
            fits = isinstance(frame, pd.DataFrame) and len(frame) == len(self)
            state.require(fits, "cells", "does not fit the table")
            self.source = GivenCells(frame, {str(name): j for j, name in enumerate(frame.columns)})
        texts = state.part("texts")
        self.texts = {
            name: Corpus.of(read_names(texts, name), tokens)
            for name, tokens in self.columns.text.items()
            if name in texts.values
        }


def _as_written(dates: pd.Series, date_format: str) -> pd.Series:
    if "%" not in date_format:
        return dates.astype(str).where(dates.notna())
    has_clock = (dates.dt.normalize() != dates)[dates.notna()].any() and "%M" not in date_format
    return dates.dt.strftime(date_format + " %H:%M:%S" * bool(has_clock))


def side_by_side(blocks: Sequence[Any]) -> Any:
    """Join matrices by columns. The result is sparse if any of them is."""
    if len(blocks) == 1:
        return blocks[0]
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks, axis=1)
    return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")

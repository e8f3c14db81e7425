"""A table found in a file, whose columns are converted when they are asked for."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa
from attrs import evolve

from cascadekit.errors import DataError
from cascadekit.io.column import Column, is_vector_type
from cascadekit.io.grid import Cells, Dialect, cleaned, matching
from cascadekit.io.header import Header
from cascadekit.io.names import find_column, matches
from cascadekit.table import labels
from cascadekit.table.distinct import Distinct
from cascadekit.table.gaps import ABSENT
from cascadekit.table.identifiers import is_named_counter
from cascadekit.table.notes import announce
from cascadekit.table.numbers import Marks

_LONG = 50_000
"""From this many rows on, columns are converted several at a time, and never copied."""


class Sheet:
    """Names and cells. A fault in a column that nobody asks for stops nothing.

    Methods find a column as `find_column` does, and index their results by `rows`. They raise a
    `DataError` that names the row and the column of a cell that cannot be read.

    Attributes:
        names: The columns' names, in the file's order. Two `SD` are `SD (1)` and `SD (2)`.
        headers: For each name, what stands above the column.
        rows: Each row's number in the file, as a spreadsheet shows it.
        unnamed: The names that were made up for columns without one.
        as_text: The columns that are labels as they stand, even `007` and `NA`.
        units: From a row of units, or from beside the numbers of the columns read so far.
        dialect: How a text file is written, for `write_table` to write rows that can be added.
    """

    def __init__(
        self,
        columns: dict[str, Cells],
        headers: dict[str, Header],
        rows: Iterable[int],
        marks: Marks,
        notify: Callable[[str], None],
    ) -> None:
        self.names = list(columns)
        self.headers = headers
        self.rows = pd.Index(rows)
        self.unnamed = {name for name, header in headers.items() if not header.text}
        self.as_text: set[str] = set()
        self.units: dict[str, str] = {}
        self.dialect = Dialect()
        self._notify = cache(notify)
        self._columns = {
            name: Column(name, cells, self.rows, marks, self.units)
            for name, cells in columns.items()
        }

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        """Tell whether a column has this name, in some spelling."""
        return name in self._columns or bool(matches(self.names, name))

    def find(self, name: str) -> str:
        """Return the file's own spelling of a column's name."""
        if name in self._columns:
            return name
        if not self.has(name):
            self.check_names(own for own in self.names if matches([self.headers[own].text], name))
        return find_column(self.names, name)

    def take(self, rows: Iterable[int]) -> "Sheet":
        """Return the rows with these numbers, in the file's order."""
        wanted = self.rows.isin(rows)
        if wanted.all():
            return self
        part = copy(self)
        part.rows = self.rows[wanted]
        part._columns = {
            name: evolve(column, cells=column.cells.filter(wanted), rows=part.rows)
            for name, column in self._columns.items()
        }
        return part

    def frame(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """Return these columns, or all, as `column` does. `attrs["units"]` has their units."""
        if names is None:
            self.check_names(self.names)
        found = self.names if names is None else [self.find(name) for name in names]
        is_long = len(self) >= _LONG
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            each: Any = pool.map if is_long else map
            columns = dict(zip(found, each(self._values, found), strict=True))
        table = pd.DataFrame(columns, self.rows, copy=not is_long)
        if units := {name: self.units[name] for name in found if name in self.units}:
            table.attrs["units"] = units
        if unnamed := [name for name in found if name in self.unnamed]:
            table.attrs["unnamed"] = unnamed
        return table

    def column(self, name: str) -> pd.Series:
        """Return a column as what it holds: numbers, truth values, dates or labels."""
        name = self.find(name)
        return self._series(name, self._values(name))

    def numbers(self, name: str) -> pd.Series:
        """Return a column that must hold numbers, truth values or dates."""
        name = self.find(name)
        column = self.column(name)
        if column.dtype.kind != "O":
            return column
        numbers = self._columns[name].numbers()
        self._tell(name)
        return self._series(name, numbers)

    def peek(self, name: str) -> pd.Series:
        """Return a column as evidence only: without notes, and empty if it cannot be read."""
        try:
            return self._series(name, self._columns[name].values)
        except DataError:
            return self._series(name, None)

    def labels(self, name: str, known: Iterable[Any] = ()) -> pd.Series:
        """Return a column as text. `NA` and its like are gaps, unless they are `known` labels."""
        name = self.find(name)
        gaps = () if name in self.as_text else ABSENT.difference(known)
        return self._series(name, self._columns[name].labels(gaps))

    def keys(self, name: str) -> pd.Series:
        """Return a column that names things. `1.10` is not `1.1`, but `7` is a whole number."""
        name = self.find(name)
        whole = matching(cleaned(self._columns[name].text), "^(?:0|[1-9][0-9]{0,17})$").all()
        return self.column(name) if whole else self.names_of_rows(name)

    def unit(self, name: str) -> str:
        """Return the unit that a column's cells carry, or else its header, or an empty text."""
        name = self.find(name)
        self._values(name)
        return self.units.get(name) or self.headers[name].unit

    def readable_columns(self) -> pd.DataFrame:
        """Return the columns that `column` does not refuse."""
        columns = {}
        for name in self.names:
            with suppress(DataError):
                columns[name] = self.column(name)
        return pd.DataFrame(columns, self.rows)

    def verbatim(self) -> pd.DataFrame:
        """Return every cell as it was written, but numbers with decimal commas as numbers."""
        table: dict[str, Any] = {}
        for name, column in self._columns.items():
            if is_vector_type(column.cells.type):  # pandas cannot read Arrow's lists back.
                table[name] = self._series(name, column.cells.to_pylist())
                continue
            table[name] = pd.arrays.ArrowExtensionArray(column.cells)
            if column.marks.usual == "," and matching(column.text, r"\d[.,]\d").any():
                with suppress(DataError):  # A column that is only passed on may hold anything.
                    table[name] = self.column(name)
        return pd.DataFrame(table, self.rows, copy=False)

    def bare_columns(self) -> list[str]:
        """Name the columns, of those read so far, whose cells are written as plain numbers."""
        return [name for name, column in self._columns.items() if column.bare]

    def text_columns(self) -> list[str]:
        """Name the columns in which some cell has a word. No cell is checked."""
        columns = self._columns.items()
        return [name for name, column in columns if matching(column.text, r"\pL\pL").any()]

    def is_counter(self, name: str) -> bool:
        """Tell whether a column counts the rows, under no name or a counter's or run order's."""
        name = self.find(name)
        cells = self.labels(name)
        counts = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
        are_numbers = counts.count() == cells.count()
        return are_numbers and is_named_counter(self.headers[name].text, counts.to_numpy())

    def names_of_rows(self, name: str) -> pd.Series:
        """Return labels that tie rows together, as groups do, with one spelling for each."""
        name = self.find(name)
        written = self.labels(name)
        if name in self.as_text:
            return written
        unified, notes = labels.unify(Distinct.of(written, name), name, strict=True)
        announce(notes)
        return self._series(name, unified.by_row()).astype(written.dtype)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse these columns if one has the same header as another column."""
        counts = Counter((text, above) for text, above, _ in self.headers.values() if text)
        for text, above, _ in (self.headers[name] for name in names):
            if counts[text, above] > 1:
                raise DataError(f"Two of the table's columns are named {text!r}. Rename one.")

    def _series(self, name: str, values: Any) -> pd.Series:
        return pd.Series(values, self.rows, name=name, copy=False)

    def _values(self, name: str) -> Any:
        column = self._columns[name]
        if name in self.as_text:
            return column.labels(gaps=())
        values = column.values
        self._tell(name)
        return values

    def _tell(self, name: str) -> None:
        for note in self._columns[name].notes:
            self._notify(note)

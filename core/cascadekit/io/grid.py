"""A file's cells before anything is made of them, and the limits on their number."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascadekit.arrays import Array
from cascadekit.errors import DataError

MAX_BYTES = 2 * 10**9
MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
MAX_MOSTLY_EMPTY_CELLS = 2_000_000
HEAD_ROWS = 200

UNCOMPUTED = "=(not computed)"
"""Stands in a cell whose formula has no stored value."""

LONG_INTEGER = re.compile(r"[+-]?\d{16,}")
"""More digits than a spreadsheet keeps of a number."""

Cells: TypeAlias = Any
"""A column as an Arrow chunked array: text as it was written, and null for an empty cell."""


class Dialect(NamedTuple):
    """How a table is written as text."""

    delimiter: str = ","
    decimal: str = "."
    encoding: str = "utf-8"


class Grid(NamedTuple):
    """Every row of a text file or a workbook's sheet, titles and empty rows included.

    Attributes:
        columns: The cells.
        delimiter: What separated them in a text file. None for a workbook.
        lengths: How many cells each row of a text file had, before it was padded.
        encoding: That of a text file.
    """

    columns: list[Cells]
    delimiter: str | None = None
    lengths: Array | None = None
    encoding: str = "utf-8"

    def rows(self, positions: Array) -> list[list[str]]:
        """Return a few rows, given in order, without the spaces around their cells."""
        columns = [take(cells, positions).to_pylist() for cells in self.columns]
        return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def as_cells(texts: Iterable[str | None]) -> Cells:
    """Return a column of these texts."""
    return pa.chunked_array([[text or None for text in texts]], pa.string())


def take(cells: Cells, positions: Array) -> Cells:
    """Return the cells at some ascending positions, without a copy if they are all together."""
    if not len(positions):
        return cells.slice(0, 0)
    first = int(positions[0])
    last = int(positions[-1])
    span = cells.slice(first, last + 1 - first)
    return span if len(span) == len(positions) else span.take(positions - first)


def matching(cells: Cells, pattern: str) -> Array:
    """Return whether each cell matches a regular expression. An empty one does not."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def cleaned(cells: Cells, markers: Iterable[str] = ()) -> Cells:
    """Return cells without the spaces around them, and with these markers as empty cells."""
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(cells, pa.array(["", *markers]))
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def check_bytes(size: int) -> None:
    """Refuse a file that is, or unpacks to, more than the limit."""
    if size > MAX_BYTES:
        raise DataError(
            f"It holds {size / 1e9:.1f} GB, over the limit of {MAX_BYTES / 1e9:g} GB. "
            "Split it, or keep only the columns that you need."
        )


def check_shape(rows: int, columns: int, present: int | None = None) -> None:
    """Refuse a table that is too large. `present` counts the cells that the file holds."""
    if columns > MAX_COLUMNS:
        raise DataError(
            f"It has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Keep only those that you need."
        )
    # One far cell in a tiny file would otherwise be padded to a rectangle of gigabytes.
    mostly_empty = present is not None and rows * columns > 20 * present
    if mostly_empty:
        limit = MAX_MOSTLY_EMPTY_CELLS
        remedy = " for a nearly empty table. Delete stray cells"
    else:
        limit = MAX_CELLS
        remedy = ". Split it"
    if rows * columns > limit:
        raise DataError(
            f"It spans {rows:,} rows by {columns:,} columns, over the limit of {limit:,} "
            f"cells{remedy}."
        )

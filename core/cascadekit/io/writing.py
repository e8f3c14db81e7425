"""Writes tables in which a spreadsheet cannot take any text for a formula."""

import codecs
import os
import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cascadekit.atomic import replacing
from cascadekit.errors import DataError, ParameterError
from cascadekit.io.grid import Dialect
from cascadekit.io.times import duration_text
from cascadekit.table.vectors import holds_vectors, is_gap
from cascadekit.text import printable

_FORMULA = r"^(?:\s*[=+@-]|[\t\r])"
_SIGNED_NUMBER = r"^[+-][0-9.,:]*(?:[eE][+-]?[0-9]+)? ?%?$"


def write_table(
    table: pd.DataFrame,
    path: str | os.PathLike[str] | None = None,
    numbers: Collection[str] = (),
    dialect: Dialect | None = None,
) -> None:
    """Write a table without its index, whole or not at all.

    CSV and TSV are UTF-8 with decimal points, and an apostrophe goes before text that a spreadsheet
    would run as a formula. xlsx stores as text what a spreadsheet would change: whole numbers of
    over 15 digits, infinity, negative durations, and dates before March 1900, with a time zone or
    finer than a millisecond.

    Args:
        table: The table.
        path: Its suffix chooses TSV, xlsx or Parquet, and otherwise it is CSV. None prints CSV.
        numbers: Columns of text that are known to hold plain numbers, and so need no escaping.
        dialect: A `Sheet`'s, to write a text file as that one is written.

    Raises:
        ParameterError: If the suffix is that of a format which is not written.
        DataError: If the table is too large for a workbook, or the encoding lacks a character.
    """
    numbers = set(numbers)
    if path is None:
        _print(table, numbers)
        return
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".ods", ".json"):
        raise ParameterError(f"Tables are written as .csv, .tsv, .xlsx or .parquet, not {suffix}.")
    with replacing(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            from cascadekit.io.xlsx_writing import as_workbook

            temporary.write_bytes(as_workbook(table))
        else:
            dialect = dialect or Dialect()
            if suffix == ".tsv":
                dialect = dialect._replace(delimiter="\t")
            elif suffix == ".csv" and dialect.delimiter == "\t":
                dialect = Dialect()
            _write_text(table, temporary, dialect, numbers)


def _print(table: pd.DataFrame, numbers: Collection[str]) -> None:
    sys.stdout.flush()
    for piece in _lines(_as_text(table, Dialect(), numbers), ",", "\n"):
        if sys.stdout.isatty():  # A terminal would obey a cell's control characters.
            lines = bytes(piece).decode().split("\n")
            piece = "\n".join(map(printable, lines)).encode()
        sys.stdout.buffer.write(piece)
    sys.stdout.buffer.flush()


def _write_text(
    table: pd.DataFrame, path: Path, dialect: Dialect, numbers: Collection[str]
) -> None:
    text = _as_text(table, dialect, numbers)
    lines = _lines(text, dialect.delimiter, "\r\n")
    if not codecs.lookup(dialect.encoding).name.startswith("utf-8"):
        try:
            path.write_bytes(b"".join(lines).decode().encode(dialect.encoding))
        except UnicodeEncodeError as error:
            raise DataError(
                f"{error.object[error.start]!r} cannot be written in {dialect.encoding}, the "
                "sheet's encoding. Save the sheet as UTF-8."
            ) from None
        return
    words = [cells for name, cells in zip(table, text.columns, strict=True) if name not in numbers]
    words.append(pa.array(text.column_names))
    with path.open("wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        if not all(pc.all(pc.string_is_ascii(cells), min_count=0).as_py() for cells in words):
            file.write("\ufeff".encode())
        file.writelines(lines)


def _as_text(table: pd.DataFrame, dialect: Dialect, numbers: Collection[str]) -> pa.Table:
    """Return the names and cells as they will stand in the file."""
    delimiter = dialect.delimiter
    columns = []
    for name, column in table.items():
        if name in numbers:
            columns.append(pa.array(column.array))
        elif column.dtype.kind in "iuf":
            cells = pa.array(column, from_pandas=True).cast(pa.string())
            if dialect.decimal != ".":
                cells = _escaped(pc.replace_substring(cells, ".", dialect.decimal), delimiter)
            columns.append(cells)
        elif column.dtype.kind == "m":
            spans = [None if pd.isna(span) else duration_text(span) for span in column]
            columns.append(pa.array(spans, pa.string()))
        elif holds_vectors(column):
            texts = [
                None if is_gap(cell) else str(np.asarray(cell).tolist()) for cell in column.tolist()
            ]
            columns.append(_escaped(pa.array(texts, pa.string()), delimiter))
        else:
            columns.append(_escaped(pa.array(column.astype("string[pyarrow]")), delimiter))
    names = _escaped(pa.array(list(map(str, table.columns))), delimiter)
    return pa.table(columns, names.to_pylist())


def _escaped(cells: Any, delimiter: str) -> Any:
    """Put an apostrophe before each formula, and quotes around each cell that needs them."""
    cells = cells.cast(pa.string())
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _SIGNED_NUMBER)
    )
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f'["\r\n{delimiter}]'), quoted, cells)


def _lines(text: pa.Table, delimiter: str, end: str) -> Iterator[Any]:
    """Yield the file's bytes in pieces. pandas' own writer takes ten times as long as reading."""
    yield (delimiter.join(text.column_names) + end).encode()
    batches = (batch for batch in text.to_batches() if len(batch))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield from pool.map(partial(_joined, delimiter, end), batches)


def _joined(delimiter: str, end: str, batch: pa.RecordBatch) -> pa.Buffer:
    *others, last = batch.columns
    ended = pc.binary_join_element_wise(last, end, "", null_handling="replace")
    lines = pc.binary_join_element_wise(*others, ended, delimiter, null_handling="replace")
    # Arrow keeps the characters of all cells end to end, in a buffer that may be longer.
    _, _, characters = lines.buffers()
    return characters[: pc.sum(pc.binary_length(lines)).as_py()]

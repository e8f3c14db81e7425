"""Writes tables in which a spreadsheet cannot take any text for a formula."""

import io
import os
import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cascadekit.atomic import replacing
from cascadekit.errors import DataError, ParameterError
from cascadekit.text import printable

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_FORMULA = r"^(?:\s*[=+@-]|[\t\r])"
_SIGNED_NUMBER = r"^[+-][0-9.,]*(?:[eE][+-]?[0-9]+)? ?%?$"


def write_table(
    table: pd.DataFrame, path: str | os.PathLike[str] | None = None, numbers: Collection[str] = ()
) -> None:
    """Write a table without its index, whole or not at all.

    Args:
        table: The table.
        path: Its suffix chooses TSV, xlsx or Parquet, and otherwise it is CSV. None prints CSV.
        numbers: Columns of text that are known to hold plain numbers, and so need no escaping.

    Raises:
        ParameterError: If the suffix is that of a format which is not written.
        DataError: If the table is too large for a workbook.
    """
    numbers = set(numbers)
    if path is None:
        sys.stdout.flush()
        for lines in _lines(_as_text(table, ",", numbers), ",", "\n"):
            if sys.stdout.isatty():
                lines = "\n".join(map(printable, bytes(lines).decode().split("\n"))).encode()
            sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix in (".xls", ".ods", ".json"):
        raise ParameterError(f"Tables are written as .csv, .tsv, .xlsx or .parquet, not {suffix}.")
    with replacing(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            temporary.write_bytes(_workbook(table))
        else:
            _write_text(table, temporary, "\t" if suffix == ".tsv" else ",", numbers)


def _write_text(table: pd.DataFrame, path: Path, delimiter: str, numbers: Collection[str]) -> None:
    text = _as_text(table, delimiter, numbers)
    words = [cells for name, cells in zip(table, text.columns, strict=True) if name not in numbers]
    words.append(pa.array(text.column_names))
    with path.open("wb") as file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        if not all(pc.all(pc.string_is_ascii(cells), min_count=0).as_py() for cells in words):
            file.write("\ufeff".encode())
        file.writelines(_lines(text, delimiter, "\r\n"))


def _as_text(table: pd.DataFrame, delimiter: str, numbers: Collection[str]) -> pa.Table:
    """Return the names and cells as they will stand in the file."""
    columns = []
    for name, column in table.items():
        if name in numbers:
            columns.append(pa.array(column.array))
        elif column.dtype.kind in "iuf":
            columns.append(pa.array(column, from_pandas=True).cast(pa.string()))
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
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _workbook(table: pd.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    if len(table) > XLSX_ROWS or table.shape[1] > XLSX_COLUMNS:
        raise DataError(
            f"A workbook holds {XLSX_ROWS:,} rows by {XLSX_COLUMNS:,} columns, and the table has "
            f"{len(table):,} by {table.shape[1]:,}. Write it as .csv or .parquet."
        )
    content = io.BytesIO()
    options = {"in_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with Workbook(content, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for j, (name, column) in enumerate(table.items()):
            _write_string(sheet, 0, j, str(name), bold)
            style = None
            if column.dtype.kind == "M":
                timed = (column.dropna() != column.dropna().dt.normalize()).any()
                style = book.add_format({"num_format": "yyyy-mm-dd" + " hh:mm:ss" * int(timed)})
            for i, value in column.reset_index(drop=True).dropna().items():
                if style or pd.api.types.is_number(value):
                    sheet.write(i + 1, j, value, style)
                else:
                    _write_string(sheet, i + 1, j, str(value))
        sheet.autofit()
    return content.getvalue()


def _write_string(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > XLSX_CHARACTERS:
        raise DataError(
            f"Row {row + 1} has a cell of {len(text):,} characters, and a workbook's holds "
            f"{XLSX_CHARACTERS:,}. Write the table as .csv or .parquet."
        )
    if text.startswith("<r>"):  # XlsxWriter would copy this into the file as markup.
        sheet.write_rich_string(row, column, "<", "r", text[2:], *style)
    elif text:
        sheet.write_string(row, column, text, *style)

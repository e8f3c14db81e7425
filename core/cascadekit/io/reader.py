"""`read_table`: one reader for CSV, TSV, workbooks and Parquet, as people save them."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd
import pyarrow as pa

from cascadekit.errors import DataError, ParameterError
from cascadekit.io.column import is_vector_type
from cascadekit.io.delimited import find_encoding, read_text
from cascadekit.io.grid import MAX_BYTES, check_bytes, check_shape
from cascadekit.io.header import distinct_names, headers_of
from cascadekit.io.layout import find_table
from cascadekit.io.sheet import Sheet
from cascadekit.table.kinds import kind_as_written
from cascadekit.table.numbers import Marks

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1\x15"


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    columns: Iterable[str] | None = None,
    text: Iterable[str] = (),
    notify: Callable[[str], None] = warnings.warn,
) -> pd.DataFrame:
    """Read the table in a CSV, TSV, xlsx, ods or Parquet file.

    Titles, empty rows and columns, notes below the table and short lines that start with `#` are
    left out. So is a closing row such as `Total` or `SD` if its numbers are that statistic of the
    rows above, and a last row of sums under any label. A line of units gives the columns' units.
    In a header of two rows, a name that repeats gets the upper row's in front: `Batch A V1`.

    `45%` is 45, in a workbook too, and codes such as `007` stay text. A workbook's dates and
    durations are their stored values, and a cell merged over several rows counts for each.

    Args:
        path: The file. Its content tells its format.
        sheet: A workbook's sheet, by name or by number from 1. By default, the first table.
        encoding: Needed unless the text is Unicode or Windows-1252: `"cp1251"`, say.
        delimiter: Needed only where the text leaves it open.
        decimal: `"."` or `","`. Needed only where no number shows which it is.
        header: The number, from 1, of the row of names. Needed if they are all numbers.
        columns: Read and check only these. Letter case and spaces in a name do not matter.
        text: Columns to take as labels, as they stand, even if they look like numbers or gaps.
        notify: Is told what was left out or assumed. By default, each is a warning.

    Returns:
        The table. Its `attrs["units"]` has the units that its cells or a line of units gave, and
        its `attrs["kinds"]` tells a model to keep to `text`.

    Raises:
        DataError: If the file is damaged or over a limit, or can be read in two ways. The message
            names the row, the column and the option that settles it.
        ParameterError: If `encoding`, `delimiter` or `decimal` is not accepted.
    """
    found = open_table(
        path,
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        notify=notify,
    )
    found.as_text.update(found.find(name) for name in _names(text))
    table = found.frame(None if columns is None else _names(columns))
    table.index = pd.RangeIndex(len(table))
    if as_text := [name for name in table if name in found.as_text]:
        table.attrs["kinds"] = {name: kind_as_written(table[name]) for name in as_text}
    return table


def _names(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def open_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None,
    encoding: str | None,
    delimiter: str | None,
    decimal: str | None,
    header: int | None,
    notify: Callable[[str], None],
    may_be_empty: bool = False,
) -> Sheet:
    """Find the table in a file, without converting its columns. See `read_table`."""
    if decimal not in (None, ".", ","):
        raise ParameterError(f'decimal must be "." or ",": got {decimal!r}.')
    try:
        source = _opener(path)
        with source() as stream:
            start = stream.read(len(PARQUET))
        if start == PARQUET:
            return _parquet(source(), decimal, notify)
        if start.startswith(WORKBOOKS):
            from cascadekit.io.workbook import read_workbook

            with source() as stream:
                grid = read_workbook(stream.read(), sheet, decimal or ".", notify)
        else:
            grid = read_text(source, encoding or find_encoding(source, notify), delimiter)
        return find_table(grid, header, decimal, notify, may_be_empty)
    except DataError as error:
        raise DataError(f"Cannot read {os.fspath(path)}. {error}") from None


def _opener(path: str | os.PathLike[str]) -> Callable[[], pa.NativeFile]:
    """Check a file's size, and return a function that opens it from its start."""
    with open(path, "rb") as file:
        if file.seekable():
            check_bytes(os.fstat(file.fileno()).st_size)
            return partial(pa.OSFile, os.fsencode(path))
        piped = file.read(MAX_BYTES + 1)  # A pipe can be read only once.
    check_bytes(len(piped))
    return partial(pa.BufferReader, piped)


def _parquet(stream: pa.NativeFile, decimal: str | None, notify: Callable[[str], None]) -> Sheet:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        about = file.metadata
        check_shape(about.num_rows, about.num_columns)
        check_bytes(sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups)))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"It is a damaged Parquet file ({error}). Export it again.") from None
    if not table.num_rows:
        raise DataError("It has no rows of data.")
    headers = headers_of(table.column_names, None, None)
    names = distinct_names(dict(enumerate(headers)))
    columns = {}
    for name, values in zip(names, table.columns, strict=True):
        if pa.types.is_nested(values.type) and not is_vector_type(values.type):
            raise DataError(
                f"Column {name!r} holds {values.type}. "
                "Each cell must be one value, or a list of numbers."
            )
        if pa.types.is_decimal(values.type):
            # As text, whole numbers of too many digits for a float stay the codes that they are.
            values = values.cast(pa.string() if values.type.scale == 0 else pa.float64())
        elif values.type in (pa.large_string(), pa.string_view()):
            values = values.cast(pa.string())
        columns[name] = values
    marks = Marks.named(decimal) if decimal else Marks()
    rows = range(1, table.num_rows + 1)
    found = Sheet(columns, dict(zip(names, headers, strict=True)), rows, marks, notify)
    found.unnamed.update(name for name in names if name.startswith("__index_level_"))
    return found

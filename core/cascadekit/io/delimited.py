"""Splits CSV and TSV files into cells."""

import csv
import io
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice, zip_longest
from statistics import mode
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cascadekit.errors import DataError, ParameterError
from cascadekit.io.grid import HEAD_ROWS, Grid, as_cells, check_shape

# Commas come last: they also stand in numbers and names, so they lose a tie.
DELIMITERS = "\t;|,"
_BLOCK = 2**18
# A few letters among digits cannot tell one code page from another, so others must be named.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ENCODING_SAMPLE = 2**22
_NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."

Opener = Callable[[], pa.NativeFile]
"""Opens a file from its start."""


def find_encoding(source: Opener, notify: Callable[[str], None]) -> str:
    """Return the encoding that the start of a text file shows."""
    with source() as stream:
        start = stream.read(_ENCODING_SAMPLE)
    found = chardet.detect(start, max_bytes=_ENCODING_SAMPLE, include_encodings=ENCODINGS)
    encoding = found["encoding"]
    if encoding is None:
        raise DataError(f"It is not a workbook, Parquet or plain text. {_NAME_THE_ENCODING}")
    if encoding == "Windows-1252":
        notify(f"Read the text as {encoding}. If its letters look wrong, pass --encoding.")
    return "utf-8" if encoding == "ascii" else encoding  # The rest of the file may have letters.


def read_text(source: Opener, encoding: str, delimiter: str | None) -> Grid:
    """Return every row of a text file."""
    try:
        with io.TextIOWrapper(source(), encoding, newline="") as text:
            return _split(source, text, encoding, delimiter)._replace(encoding=encoding)
    except LookupError:
        raise ParameterError(f"Unknown encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise DataError(f"It is not {encoding} text. {_NAME_THE_ENCODING}") from None
    except csv.Error as error:
        raise DataError(f"It cannot be split into rows: {error}. Check its quotes.") from None


def _split(source: Opener, text: io.TextIOWrapper, encoding: str, delimiter: str | None) -> Grid:
    head = _head(text)
    if not head:
        return Grid([])
    delimiter = _find_delimiter(head) if delimiter is None else _checked(delimiter)
    width = max(mode(len(row) for row in _records(head, delimiter)), 1)
    lines, size, has_quotes = _survey(source)
    check_shape(lines, width, present=size)  # A cell takes at least one byte.
    if any(f'{delimiter} "' in line for line in head):
        width = 1  # Arrow takes a quote after a space for text, so leave it no row to split.

    # Most files have rows of one length. Only another is read again, more slowly, row by row.
    read = partial(_read_rows, source, encoding, delimiter, width, has_quotes)
    others: list[Any] = []
    regular = read(None)
    if regular is None:
        deque(_lines(text), maxlen=0)  # Raises if the cause is the encoding, not a row's length.
        regular = read(others)
    rows_span_lines = regular is None or len(regular) + len(others) != lines
    if has_quotes and rows_span_lines:
        _check_quotes(_lines(text), delimiter)
    if regular is None:
        raise DataError("One of its rows is megabytes long, and far longer than the first ones.")
    if not others:
        return Grid(regular.columns, delimiter, np.full(len(regular), width, np.int32))
    widest = max(width, *(row.actual_columns for row in others))
    check_shape(len(regular) + len(others), widest, present=size)
    return _merged(regular, others, delimiter)


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    """Yield lines from the start, but an endless one in pieces, so that it is refused early."""
    text.seek(0)
    return iter(partial(text.readline, 16 * _BLOCK), "")


def _head(text: io.TextIOWrapper) -> list[str]:
    """Return the first lines, and fewer of them if they are long."""
    head = []
    size = 0
    for line in islice(_lines(text), HEAD_ROWS):
        head.append(line)
        size += len(line)
        if size > _BLOCK:
            break
    return head


def _records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _checked(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ParameterError(f"The delimiter must be one character, or tab: got {delimiter!r}.")
    return delimiter


def _find_delimiter(head: list[str]) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""

    def rows_alike(delimiter: str) -> int:
        lengths = Counter(len(row) for row in _records(head, delimiter) if len(row) > 1)
        return max(lengths.values(), default=0)

    present = [mark for mark in DELIMITERS if any(mark in line for line in head)]
    return max(present, key=rows_alike, default=",")


def _survey(source: Opener) -> tuple[int, int, bool]:
    """Return a file's lines and bytes, and whether it has quotes, without holding it in memory."""
    lines = 0
    ended = True
    has_quotes = False
    with source() as stream:
        while block := stream.read(_BLOCK):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            ended = block.endswith(b"\n")
            has_quotes |= b'"' in block
        if not ended:
            lines += 1
        return lines, stream.tell(), has_quotes


def _read_rows(
    source: Opener,
    encoding: str,
    delimiter: str,
    width: int,
    has_quotes: bool,
    others: list[Any] | None,
) -> pa.Table | None:
    """Split the rows that have `width` cells, or return None if Arrow refuses the file.

    Other rows are appended to `others`, unsplit and numbered. Without that list, one is refused.
    """

    def set_aside(row: Any) -> str:
        assert others is not None
        others.append(row)
        return "skip"

    names = list(map(str, range(width)))
    reading = arrow_csv.ReadOptions(
        column_names=names,
        encoding=encoding,
        block_size=int(np.clip(20_000 * width, 2**20, 2**25)),  # Thousands of rows at a time.
        use_threads=others is None,  # Arrow numbers rows only on one thread.
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=has_quotes,
        ignore_empty_lines=False,
        invalid_row_handler=None if others is None else set_aside,
    )
    as_text = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    try:
        return arrow_csv.read_csv(source(), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None


def _merged(regular: pa.Table, others: list[Any], delimiter: str) -> Grid:
    """Put the other rows back in their places, and pad all rows to the longest."""
    rows = list(_records((row.text for row in others), delimiter))
    is_other = np.zeros(len(regular) + len(rows), bool)
    is_other[[row.number - 1 for row in others]] = True
    # Each column is joined with its regular cells first, and `place` restores the file's order.
    place_if_regular = np.cumsum(~is_other) - 1
    place_if_other = len(regular) + np.cumsum(is_other) - 1
    place = np.where(is_other, place_if_other, place_if_regular)
    columns = []
    for regular_cells, other_cells in zip_longest(regular.columns, zip_longest(*rows)):
        if regular_cells is None:
            regular_cells = as_cells([None] * len(regular))
        chunks = regular_cells.chunks + as_cells(other_cells or [None] * len(rows)).chunks
        columns.append(pa.chunked_array(chunks).take(place))
    lengths = np.r_[np.full(len(regular), regular.num_columns), list(map(len, rows))]
    return Grid(columns, delimiter, lengths[place])


def _check_quotes(lines: Iterable[str], delimiter: str) -> None:
    """Refuse a quote that is never closed: it would swallow the rows after it."""
    records = _records(lines, delimiter, strict=True)
    for row in count(1):
        first_line = records.line_num + 1
        try:
            if next(records, None) is None:
                return
        except csv.Error:
            if records.line_num > first_line:
                raise DataError(
                    f'Row {row} opens a quote (") that does not close at the end of a cell. '
                    "Close it or remove it."
                ) from None

"""Takes the cells of one sheet from a workbook, as its export to CSV would write them."""

import io
import zlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import chain, product
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from cascadekit.errors import CascadeError, DataError, hint
from cascadekit.io.grid import Grid, as_cells, check_bytes, check_shape
from cascadekit.io.markup import CellRange, filled_cells
from cascadekit.io.names import matches
from cascadekit.io.times import duration_text
from cascadekit.text import listed

Rows = list[list[str]]

_DAMAGE = (
    CalamineError,
    BadZipFile,
    zlib.error,
    ParseError,
    KeyError,
    ValueError,
    OverflowError,
    RuntimeError,
)


def read_workbook(
    data: bytes, wanted: str | int | None, decimal: str, notify: Callable[[str], None]
) -> Grid:
    """Return the sheet of this name or number, or else the first visible one with a table."""
    try:
        archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            check_bytes(sum(part.file_size for part in archive.infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _visible(book) if wanted is None else [_named(book.sheet_names, wanted)]
        name, rows = _first_table((name, _rows(book, archive, name, decimal)) for name in names)
    except CascadeError:
        raise
    except _DAMAGE as error:
        raise DataError(
            f"It cannot be opened as a workbook ({error}). Save it as xlsx, without a password."
        ) from None
    if others := [repr(other) for other in names if other != name]:
        notify(f"Read sheet {name!r}. Choose another with --sheet: {listed(others)}.")
    return Grid([as_cells(column) for column in zip(*rows, strict=True)])


def _named(names: list[str], wanted: str | int) -> str:
    numbered = [name for number, name in enumerate(names, 1) if str(number) == str(wanted)]
    if found := matches(names, str(wanted)) or numbered:
        return found[0]
    raise DataError(f"It has no sheet {wanted!r}. {hint(wanted, names)}")


def _visible(book: CalamineWorkbook) -> list[str]:
    shown = (sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
    if names := [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]:
        return names
    raise DataError(f"It shows no sheet. Choose one with --sheet: {listed(book.sheet_names)}.")


def _first_table(sheets: Iterator[tuple[str, Rows]]) -> tuple[str, Rows]:
    """Return the first sheet that holds a table, or else the first of all."""
    first = next(sheets)
    for name, rows in chain([first], sheets):
        wide_rows = sum(sum(map(bool, row)) > 1 for row in rows)
        if wide_rows > 1:
            return name, rows
    return first


def _rows(book: CalamineWorkbook, archive: ZipFile | None, name: str, decimal: str) -> Rows:
    height, width, special = _survey(archive, name) if archive else (0, 0, [])
    is_ods = archive is not None and "content.xml" in archive.namelist()
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)

    # Calamine stops at the last value, and an uncomputed formula may lie beyond it.
    width = max(width, len(values[0]) if values else 0)
    rows = [[_text(value, decimal) for value in row] + [""] * (width - len(row)) for row in values]
    rows += [[""] * width for _ in range(height - len(rows))]
    for block in special:
        for i, j in product(block.rows, block.columns):
            if block.text is not None:
                rows[i][j] = block.text
            elif block.percent and rows[i][j] and isinstance(share := values[i][j], float | int):
                rows[i][j] = f"{100 * share:.15g}%".replace(".", decimal)

    if is_ods:
        for block in special:
            _fill_down(rows, block.rows.start, block.columns.start, block.merged_rows)
    else:
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            _fill_down(rows, top, column, bottom + 1 - top)
    return rows


def _fill_down(rows: Rows, top: int, column: int, height: int) -> None:
    """Give a merged cell's value to each of its rows, since only the first stores it."""
    for row in rows[top + 1 : top + height]:
        if column < len(row):
            row[column] = rows[top][column]


def _survey(archive: ZipFile, name: str) -> tuple[int, int, list[CellRange]]:
    """Check a sheet's size before it is unpacked. Returns that, and the cells to rewrite."""
    height = width = present = 0
    special = []
    for block in filled_cells(archive, name):
        height = max(height, block.rows.stop)
        width = max(width, block.columns.stop)
        present += 1
        if block.percent or block.text is not None or block.merged_rows > 1:
            special.append(block)
    check_shape(height, width, present)
    return height, width, special


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, timedelta):
        return duration_text(value)
    return str(value).upper() if isinstance(value, bool) else str(value)

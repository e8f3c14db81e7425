"""Takes the cells of one sheet from a workbook, as its export to CSV would write them."""

import io
import zlib
from collections.abc import Callable
from datetime import timedelta
from itertools import product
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
from cascadekit.io.grid import UNCOMPUTED, Grid, as_cells, check_bytes, check_shape
from cascadekit.io.markup import CellRange, filled_cells
from cascadekit.io.names import matches
from cascadekit.text import listed

_DAMAGE = (CalamineError, BadZipFile, zlib.error, ParseError, KeyError, ValueError, RuntimeError)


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
        sheets = ((name, _rows(book, archive, name, decimal)) for name in names)
        first = name, rows = next(sheets)
        if not _is_table(rows):
            name, rows = next((sheet for sheet in sheets if _is_table(sheet[1])), first)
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


def _is_table(rows: list[list[str]]) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in rows) > 1


def _rows(
    book: CalamineWorkbook, archive: ZipFile | None, name: str, decimal: str
) -> list[list[str]]:
    height, width, special = _survey(archive, name) if archive else (0, 0, [])
    has_merges = archive is None or "content.xml" not in archive.namelist()
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # Calamine stops at the last value, and an uncomputed formula may lie beyond it.
    width = max(width, len(values[0]) if values else 0)
    rows = [[_text(value, decimal) for value in row] + [""] * (width - len(row)) for row in values]
    rows += [[""] * width for _ in range(height - len(rows))]
    for block in special:
        for i, j in product(block.rows, block.columns):
            if block.uncomputed:
                rows[i][j] = UNCOMPUTED
            elif block.percent and rows[i][j] and isinstance(share := values[i][j], float | int):
                rows[i][j] = f"{100 * share:.15g}%".replace(".", decimal)
    # A value merged over several rows belongs to each of them, though only the first stores it.
    merged = [(block.rows.start, block.columns.start, block.merged_rows) for block in special]
    if has_merges:
        merged = [(i, j, last + 1 - i) for (i, j), (last, _) in sheet.merged_cell_ranges]
    for top, column, count in merged:
        if column < width:
            for row in rows[top + 1 : top + count]:
                row[column] = rows[top][column]
    return rows


def _survey(archive: ZipFile, name: str) -> tuple[int, int, list[CellRange]]:
    """Check a sheet's size before it is unpacked. Returns that, and the cells to rewrite."""
    height = width = present = 0
    special = []
    for block in filled_cells(archive, name):
        height, width = max(height, block.rows.stop), max(width, block.columns.stop)
        present += 1
        if block.percent or block.uncomputed or block.merged_rows > 1:
            special.append(block)
    check_shape(height, width, present)
    return height, width, special


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).upper() if isinstance(value, bool) else str(value)

"""What calamine does not tell of a sheet: its extent, percent formats and uncomputed formulas."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class CellRange(NamedTuple):
    """A filled cell, or a rectangle of equal ones. Rows and columns count from 0.

    `merged_rows` is the height of a merged cell of an ods file. Calamine knows those of xlsx.
    """

    rows: range
    columns: range
    percent: bool
    uncomputed: bool
    merged_rows: int = 1


def filled_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    """Yield the cells of a sheet that hold a value or a formula."""
    if "content.xml" in archive.namelist():
        yield from _ods_cells(archive, sheet)
    elif "xl/workbook.xml" in archive.namelist():
        yield from _xlsx_cells(archive, sheet)


def _xlsx_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    book = fromstring(archive.read("xl/workbook.xml"))
    percent = _percent_styles(archive)
    # Programs that cannot compute a formula store a zero, and ask for a calculation on loading.
    stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    row = -1
    for _, element in iterparse(archive.open(_sheet_path(archive, book, sheet))):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        space = element.tag.removesuffix("row")
        for cell in element:
            column = xl_cell_to_rowcol(cell.get("r"))[1] if cell.get("r") else column + 1
            if len(cell):
                value = cell.findtext(f"{space}v")
                absent = (not value and cell.get("t") != "str") or (stale and value == "0")
                uncomputed = absent and cell.find(f"{space}f") is not None
                place = range(row, row + 1), range(column, column + 1)
                yield CellRange(*place, cell.get("s") in percent, uncomputed)
        element.clear()


def _sheet_path(archive: ZipFile, book: Element, sheet: str) -> str:
    entry = next(item for item in book.iterfind(".//{*}sheet") if item.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in links if item.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _percent_styles(archive: ZipFile) -> set[str]:
    """Return the numbers of the styles that show 0.45 as 45%."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"}  # The built-in 0% and 0.00%.
    for item in styles.iterfind("{*}numFmts/{*}numFmt"):
        # A quoted or escaped percent sign is only printed: it does not scale the number.
        if "%" in re.sub(r'"[^"]*"|[\\_].', "", item.attrib["formatCode"]):
            formats.add(item.attrib["numFmtId"])
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in used if style.get("numFmtId") in formats}


def _ods_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    rows, inside = range(0), False
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            inside = element.get(f"{_TABLE}name") == sheet
        if event == "end" and inside and element.tag == f"{_TABLE}table-row":
            rows, columns = _following(rows, element, "rows"), range(0)
            for cell in element:
                columns = _following(columns, cell, "columns")
                kind = cell.get(f"{_OFFICE}value-type")
                # A formula whose result is empty text has a paragraph, but no type.
                uncomputed = f"{_TABLE}formula" in cell.attrib and not kind and not len(cell)
                if kind or uncomputed:
                    height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
                    yield CellRange(rows, columns, kind == "percentage", uncomputed, height)
            element.clear()


def _following(before: range, element: Element, axis: str) -> range:
    count = int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
    return range(before.stop, before.stop + count)

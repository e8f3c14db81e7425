"""What calamine loses of a sheet: its extent, percent formats, and the values of some cells."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol

from cascadekit.io.grid import LONG_INTEGER, MAX_COLUMNS, UNCOMPUTED
from cascadekit.io.times import TimeFormat, duration_text, serial_text

Format = TimeFormat | Literal["percent"]

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"

# The formats of xlsx that a file names only by their number. From 27 to 58 most are East Asian.
_BUILT_IN: dict[Format, tuple[int, ...]] = {
    "percent": (9, 10),
    "date": (*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)),
    "clock": (*range(18, 22), 32, 33, 45, 47),
    "elapsed": (46,),
}
_ONLY_PRINTED = re.compile(r'"[^"]*"|[\\_*].')
_ODS_ERROR = re.compile(r"#[^\W\d]\S*|Err:\d+")
_ODS_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


class CellRange(NamedTuple):
    """A filled cell, or a rectangle of equal ones. Rows and columns count from 0.

    Attributes:
        text: What the cell holds, where that is to replace calamine's reading.
        merged_rows: The height of a merged cell of an ods file. Calamine knows those of xlsx.
    """

    rows: range
    columns: range
    percent: bool
    text: str | None
    merged_rows: int = 1


def filled_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    """Yield the cells of a sheet that hold a value or a formula."""
    if "content.xml" in archive.namelist():
        yield from _ods_cells(archive, sheet)
    elif "xl/workbook.xml" in archive.namelist():
        yield from _xlsx_cells(archive, sheet)


def _xlsx_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    book = fromstring(archive.read("xl/workbook.xml"))
    formats = _formats_of_styles(archive)
    from_1904 = any(item.get("date1904") in ("1", "true") for item in book.findall("{*}workbookPr"))
    # Programs that cannot compute a formula store a zero, and ask for a calculation on loading.
    stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    for row, column, cell in _placed_cells(archive, _sheet_path(archive, book, sheet)):
        namespace = cell.tag.removesuffix("c")
        stored = cell.findtext(f"{namespace}v")
        kind = cell.get("t", "n")
        shown = formats.get(cell.get("s", "0"))
        lacks_value = (not stored and kind != "str") or (stale and stored == "0")
        text = None
        if lacks_value and cell.find(f"{namespace}f") is not None:
            text = UNCOMPUTED
        elif stored and kind == "n":
            if shown is None:
                text = _long_integer(stored)
            elif shown != "percent":
                text = serial_text(float(stored), shown, from_1904)
        yield CellRange(range(row, row + 1), range(column, column + 1), shown == "percent", text)


def _placed_cells(archive: ZipFile, path: str) -> Iterator[tuple[int, int, Element]]:
    """Yield each filled cell of xlsx with its row and column, which the file may leave implied."""
    row = -1
    for _, element in iterparse(archive.open(path)):
        if not element.tag.endswith("}row"):
            continue
        number = element.get("r")
        row = int(number) - 1 if number else row + 1
        column = -1
        for cell in element:
            address = cell.get("r")
            column = _column_of(address.rstrip("0123456789")) if address else column + 1
            if len(cell):
                yield row, column, cell
        element.clear()


@lru_cache(maxsize=MAX_COLUMNS)
def _column_of(letters: str) -> int:
    _, column = xl_cell_to_rowcol(f"{letters}1")
    return int(column)


def _long_integer(stored: str) -> str | None:
    """Return the digits of a whole number that calamine would round to a float."""
    return stored if LONG_INTEGER.fullmatch(stored) else None


def _sheet_path(archive: ZipFile, book: Element, sheet: str) -> str:
    entry = next(item for item in book.iterfind(".//{*}sheet") if item.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in links if item.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _formats_of_styles(archive: ZipFile) -> dict[str, Format | None]:
    """Return what each style of xlsx shows a number as, by the style's number."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = fromstring(archive.read("xl/styles.xml"))
    formats: dict[str | None, Format | None] = {
        str(number): shown for shown, numbers in _BUILT_IN.items() for number in numbers
    }
    for item in styles.iterfind("{*}numFmts/{*}numFmt"):
        formats[item.attrib["numFmtId"]] = _format_of(item.attrib["formatCode"])
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): formats.get(style.get("numFmtId")) for number, style in used}


def _format_of(code: str) -> Format | None:
    code = _ONLY_PRINTED.sub("", code).lower()
    if re.search(r"\[(h+|m+|s+)\]", code):
        return "elapsed"
    # Other brackets hold a colour, a condition or a language.
    code = re.sub(r"\[.*?\]", "", code)
    if "%" in code:
        return "percent"
    # Beside the places of a number's digits, as in "0.0 mm", letters are a unit.
    if re.search("general|[#?]|0", re.sub(r"s\.0+", "s", code)):
        return None
    if re.search("[hs]", code) and "y" not in code:
        return "clock"
    return "date" if re.search("[ymd]", code) else None


def _ods_cells(archive: ZipFile, sheet: str) -> Iterator[CellRange]:
    rows = range(0)
    for row in _ods_rows(archive, sheet):
        rows = _following(rows, row, "rows")
        columns = range(0)
        for cell in row:
            columns = _following(columns, cell, "columns")
            kind = cell.get(f"{_OFFICE}value-type")
            text = _ods_text(cell, kind)
            if kind or text:
                height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
                yield CellRange(rows, columns, kind == "percentage", text, height)


def _ods_rows(archive: ZipFile, sheet: str) -> Iterator[Element]:
    inside = False
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            inside = element.get(f"{_TABLE}name") == sheet
        if event == "end" and inside and element.tag == f"{_TABLE}table-row":
            yield element
            element.clear()


def _ods_text(cell: Element, kind: str | None) -> str | None:
    if f"{_TABLE}formula" in cell.attrib:
        # A formula whose result is empty text has a paragraph, but no type.
        if not kind and not len(cell):
            return UNCOMPUTED
        # An error is stored as zero or as empty text. Only what the cell shows gives it away.
        paragraph = cell.find(f"{_TEXT}p")
        shown = "" if paragraph is None else "".join(paragraph.itertext())
        if cell.get(f"{_CALC}value-type") == "error" or _ODS_ERROR.fullmatch(shown):
            return shown or "#VALUE!"
    if kind == "time":
        return _ods_duration(cell.get(f"{_OFFICE}time-value", ""))
    return _long_integer(cell.get(f"{_OFFICE}value", "")) if kind == "float" else None


def _ods_duration(stored: str) -> str | None:
    match = _ODS_DURATION.fullmatch(stored)
    if match is None:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
    span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return duration_text(-span if match[1] else span, hour_digits=2)


def _following(before: range, element: Element, axis: str) -> range:
    count = int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
    return range(before.stop, before.stop + count)

"""Reads numbers as people write them, and refuses those that could be read in two ways."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cascadekit.arrays import Array
from cascadekit.io.grid import HEAD_ROWS, Cells, cleaned, matching

ABSENT = frozenset(["n/a", "N/A", "N/a", "#N/A", "NA", "NaN", "nan", "NULL", "null", "<NA>"])
# Among labels, each of these may be a label: "Na" is sodium, and "-" the opposite of "+".
MISSING = ABSENT | {"na", "Na", "n.a.", "N.A.", "NAN", "-", "--", "\u2013", "\u2014", "?", "."}

# Only lengths and times take a plain exponent: V2 is a vessel, and no square volt.
_TERM = (
    "(?:(?:[kdcmµμun]?m|s|min|h)-?[123]|[GMkdcmµμunp]?(?:g|m|l|L|mol|M|s|Pa|V|S|N|J|W|Da|Hz|P|Osm)"
    "|secs?|min(?:ute)?s?|h|hrs?|hours?|d|days?|weeks?|months?|years?|°[CF]?|℃|K|rpm|ppm|ppb|bar"
    r"|deg ?[CF]|percent|psi|phr|kp|I?U|(?:wt)?%|[wv]/[wv]|[$€£¥]|USD|EUR)"
    r"(?:\^-?[123]|[²³]|⁻¹)?"
)
UNIT = f"{_TERM}(?:[/·* ]{_TERM})*"

_SPACE = " \xa0\u2009\u202f"
_GAP = f"[{_SPACE}'\u2019]"
_SIGN = "[+\u2212\u2013-]?"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_DIGITS = f"{_SIGN}[.,]?[0-9](?:[.,]?[0-9]|{_GAP}[0-9]{{3}})*[.,]?{_EXPONENT}"
# After a space any word is a unit, but "2D" and "4WD" are labels.
_QUANTITY = (
    f"^(?P<money>[$€£¥]?)(?P<digits>{_DIGITS})"
    rf"(?P<unit>[{_SPACE}][%°$€£¥\pL][%°/·²³\pL]{{0,11}}|[{_SPACE}]?{UNIT}|)$"
)
# Meant as numbers, but none: a mean with its spread, a bracketed loss, and a detection limit.
_SPREAD = f"^(?:[(]{_DIGITS}[)]|{_DIGITS} ?(?:±|[+]/-|[(] ?[0-9]|[x\u00d7] ?10).*)$"
_LIMIT = f"^(?:[<>≤≥~≈]=? ?{_DIGITS}.*|{_DIGITS}[*-])$"
_SPREADSHEET_ERROR = "^#[A-Z/0]+[!?]$"
# Labels, although they begin as numbers do: 31.01.2024, 1.2.3, 2M and "1. Married".
_DOTTED_OR_GRADE = r"^[^.]*\.[^.]{1,2}\.|^[0-9]+(?:[A-Z]|\. \pL.*)$"
_VALUE = re.compile(f"[<>≤≥~$€£¥]?{_DIGITS} ?%?")
_CORRECT = "Correct or empty the cell, or if the column holds labels, name it with --text."
_TO_FLOAT = pc.CastOptions(pa.float64())
_OTHER = {".": ",", ",": "."}
_WRITTEN = {
    mark: f"^{_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{3}})+|(?:{_GAP}[0-9]{{3}})+))"
    f"(?:[{mark}][0-9]*)?{_EXPONENT}$"
    for mark, other in _OTHER.items()
}


def looks_numeric(cell: str) -> bool:
    """Tell a value from a name."""
    return _VALUE.fullmatch(cell) is not None


def shown_mark(cells: Iterable[str | None]) -> str | None:
    """Return the decimal mark of most of the numbers that can be read in only one way."""
    marked = (cell.rstrip("% ") for cell in cells if cell and re.search("[.,][0-9]", cell))
    readings = ([mark for mark in _WRITTEN if re.match(_WRITTEN[mark], cell)] for cell in marked)
    shown = list(islice((marks[0] for marks in readings if len(marks) == 1), 25))
    return max(_WRITTEN, key=shown.count) if shown else None


class Marks(NamedTuple):
    """What is known of a file's decimal mark.

    Attributes:
        usual: The mark of a bare `1.234` or `1,234`, if known.
        proven: Whether the file shows it, so that the other mark separates thousands.
        stored: Whether the points are those of a workbook's stored numbers, and so decimal.
        given: Whether the user named it.
    """

    usual: str | None
    proven: bool = False
    stored: bool = False
    given: bool = False

    @classmethod
    def named(cls, mark: str) -> "Marks":
        """Return the marks of a file for which the user has named the decimal mark."""
        return cls(mark, proven=True, given=True)


def bare_numbers(cells: Cells, mark: str | None) -> Array | None:
    """Convert the usual column, of nothing but numbers with this mark. Otherwise return None."""
    if _starts_whole(cells):
        with suppress(pa.ArrowInvalid):
            return _writable(cells.cast(pa.int64()).to_numpy())
    try:
        text = _swap_marks(cells) if mark == "," else cells
        values = pc.cast(text, options=_TO_FLOAT).to_numpy()
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isfinite(values)) + cells.null_count < len(cells):
        return None
    undecided = mark is None and matching(cells, r"\.").any()
    return None if undecided else _writable(values)


def are_codes(cells: Cells) -> bool:
    """Tell whether cells are digits that a number would not keep, as in `007`."""
    if not _starts_whole(cells):
        return False
    length = pc.binary_length(cells)
    padded = pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(length, 1))).as_py()
    too_long = pc.max(length).as_py() > 18
    return bool((padded or too_long) and pc.all(pc.ascii_is_decimal(cells)).as_py())


def meant_as_numbers(cells: Cells) -> Array:
    """Tell which of a column's distinct cells are numbers, or results that stand in for one."""
    begins_so = matching(cells, "^[^A-Za-z]*[0-9]")
    if not begins_so.any():
        return begins_so
    numeric = matching(cells, _QUANTITY) & ~matching(cells, _DOTTED_OR_GRADE)
    words = cleaned(pc.struct_field(pc.extract_regex(cells, _QUANTITY), "unit"))
    # An unknown word is a unit only if it is the column's one word: "1960 Jan" is no quantity.
    if pc.count_distinct(words).as_py() > 1:
        numeric &= ~matching(words, ".") | matching(words, f"^{UNIT}$")
    # Beside numbers, "<20" is a detection limit. Without any, it is a band such as "20-40".
    if numeric.any():
        numeric |= matching(cells, f"{_LIMIT}|{_SPREADSHEET_ERROR}")
    return numeric | matching(cells, _SPREAD)


def spelled_numbers(
    cells: Cells, marks: Marks, refuse: Callable[[Array, str], None]
) -> tuple[Array, str, Array]:
    """Read numbers that may have units and thousands separators.

    Args:
        cells: A column's distinct values.
        marks: What is known of the decimal mark.
        refuse: Raises an error for the first of the cells that it is given as bad, if any.

    Returns:
        The numbers, their unit, and which had a point or comma between thousands.
    """
    parts = pc.extract_regex(cells, _QUANTITY)
    money, digits, unit = (pc.struct_field(parts, field) for field in range(3))
    refuse(~matching(digits, "|".join(_WRITTEN.values())), f"which is not a number. {_CORRECT}")
    mark = _column_mark(digits, marks, refuse)
    plain = pc.replace_substring_regex(digits, f"{_GAP}|[{_OTHER[mark]}]", "")
    plain = pc.replace_substring_regex(plain, "^[\u2212\u2013]", "-")
    plain = pc.replace_substring(plain, ",", ".")
    values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    refuse(np.isinf(values), f"which is infinite. {_CORRECT}")
    grouped = matching(digits, f"[{_OTHER[mark]}]")
    others = np.abs(values[~grouped & ~np.isnan(values)])
    # A slip of the other mark in 1.234 would make it a thousand times as large.
    if others.size and others.max() < 100 and not marks.given:
        refuse(
            grouped & ~matching(digits, "[.,].*[.,]"),
            "which is written unlike the column's other numbers. Correct it, or if it has a "
            "thousands separator, confirm the decimal mark with --decimal.",
        )
    if matching(plain, "^[+-]?[0-9]{1,15}$").all():
        values = values.astype(np.int64)
    units = cleaned(pc.binary_join_element_wise(money, unit, ""))
    return values, _one_unit(units, values, refuse), grouped


def _column_mark(digits: Cells, marks: Marks, refuse: Callable[[Array, str], None]) -> str:
    shown = shown_mark(digits.to_pylist())
    is_fixed = marks.given or (marks.stored and matching(digits, r"\.").any())
    mark = (marks.usual if is_fixed else shown or marks.usual) or "."
    if shown != mark and not marks.proven:
        refuse(
            matching(digits, f"[{_OTHER[mark]}]" if marks.usual else "[.,]"),
            "which could have a decimal mark or a thousands separator. Say which is the decimal "
            "mark: --decimal . or --decimal ,",
        )
    refuse(
        ~matching(digits, _WRITTEN[mark]),
        f"which is no number with the decimal mark {mark!r}. Write the column's numbers in one "
        "way, or name the mark with --decimal.",
    )
    return mark


def _one_unit(units: Cells, values: Array, refuse: Callable[[Array, str], None]) -> str:
    if units.null_count == len(units):
        return ""
    unit = units.drop_null()[0].as_py()
    differs = ~np.asarray(pc.equal(units, unit).fill_null(False))
    if unit == "%":  # Beside 45%, a bare 50 is a percentage too, but a bare 0.5 may not be.
        differs &= matching(units, ".") | ((np.abs(values) <= 1) & (values != 0))
    refuse(differs, f"but others are in {unit}. {_CORRECT}")
    return unit


def _writable(values: Array) -> Array:
    return values if values.flags.writeable else values.copy()


def _starts_whole(cells: Cells) -> bool:
    filled = cells[:HEAD_ROWS].drop_null() if cells.null_count else cells
    return len(filled) > 0 and filled[0].as_py().removeprefix("-").isdigit()


def _swap_marks(cells: Cells) -> Cells:
    """Exchange commas and points, so that decimal commas can be cast and points cannot."""
    chunks = []
    for chunk in cells.chunks:
        valid, offsets, text = chunk.buffers()
        letters = np.frombuffer(text or b"", np.uint8)
        # The two characters differ in one bit.
        is_mark = (letters | 2) == ord(".")
        buffers = [valid, offsets, pa.py_buffer(letters ^ (is_mark.view(np.uint8) * 2))]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, pa.string())

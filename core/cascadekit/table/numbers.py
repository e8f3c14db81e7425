"""Reads numbers as people write them, and refuses those that could be read in two ways.

A cell's *shape* is its text with every digit but 0 replaced by 1. A long column has few shapes,
so the patterns run once for each shape, and a cell costs only a lookup and a conversion.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.distinct import Distinct, sample_of
from cascadekit.table.gaps import is_gap_mark
from cascadekit.table.notes import Note

MANY = 13
"""From this many different cells on, a column is not a factor with a few levels."""
TRUTH = {"true": 1.0, "false": 0.0}

# Only lengths and times take a plain exponent: V2 is a vessel, and no square volt.
_TERM = (
    "(?:(?:[kdcmµμun]?m|s|min|h)-?[123]|[GMkdcmµμunp]?(?:g|m|l|L|mol|M|s|Pa|V|S|N|J|W|Da|Hz|P|Osm)"
    "|secs?|min(?:ute)?s?|h|hrs?|hours?|d|days?|weeks?|months?|years?|°[CF]?|℃|K|rpm|ppm|ppb|bar"
    r"|deg ?[CF]|percent|psi|phr|kp|I?U|(?:wt)?%|[wv]/[wv]|[$€£¥₹]|USD|EUR)"
    r"(?:\^-?[123]|[²³]|⁻¹)?"
)
UNIT = f"{_TERM}(?:[/·* ]{_TERM})*"

_SPACES = " \xa0\u2009\u202f"
_SEPARATORS = f"{_SPACES}'\u2019"
_MINUS_SIGNS = "\u2212\u2013-"
_SIGN = f"[+{_MINUS_SIGNS}]?"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_DIGITS = rf"{_SIGN}[.,]?\d(?:[.,]?\d|[{_SEPARATORS}]\d{{3}})*[.,]?{_EXPONENT}"
_LETTER = r"[^\W\d_]"
# After a space any word is a unit, but "2D" and "4WD" are labels.
_QUANTITY = re.compile(
    rf"(?:(?P<sign>{_SIGN})(?P<money>[$€£¥₹]) ?)?(?P<digits>{_DIGITS})"
    rf"(?P<unit>[{_SPACES}]?{UNIT}|[{_SPACES}]{_LETTER}[\w%°/·]{{0,11}}|)"
)
# Labels, although they begin as numbers do: 2M and "1. Married".
_NUMBERED_LABEL = re.compile(rf"\d+(?:[A-Z]|\. {_LETTER}.*)")
# Meant as numbers, but none: a bracketed loss, and a mean with its spread.
_SPREAD = re.compile(rf"\({_DIGITS}\)|{_DIGITS} ?(?:±|\+/-|\( ?\d|[x\u00d7] ?10\^?{_SIGN}\d).*")
# What stands in for a number: a detection limit, a flagged value, or a spreadsheet's error.
_STAND_IN = re.compile(rf"[<>≤≥~≈]=? ?{_DIGITS}.*|{_DIGITS}[*-]|#[A-Z/0]+[!?]|Err:\d+")
_VALUE = re.compile(f"[<>≤≥~$€£¥₹]?{_DIGITS} ?%?")
_CODE = re.compile(r"0\d+|\d{19,}")
_LONGEST = 64
"""No number is written in more characters."""

_THOUSANDS = {".": ",", ",": "."}
"""For each decimal mark, the other one."""
_WELL_FORMED = {
    mark: re.compile(
        rf"{_SIGN}(?:\d*|[1-9]\d{{0,2}}(?:(?:,\d\d)*(?:[{other}]\d{{3}})+|(?:[{_SEPARATORS}]\d{{3}})+))"
        rf"(?:[{mark}]\d*)?{_EXPONENT}"
    )
    for mark, other in _THOUSANDS.items()
}
_TO_SHAPE = str.maketrans("23456789", "11111111")
_TO_PLAIN = {
    mark: str.maketrans(
        dict.fromkeys(_SEPARATORS + other) | dict.fromkeys(_MINUS_SIGNS, "-") | {mark: "."}
    )
    for mark, other in _THOUSANDS.items()
}


class Shape(NamedTuple):
    """What the cells of one shape are.

    Attributes:
        role: A `"number"`, a `"spread"` such as 1.2 ± 0.1, a `"stand-in"` such as <0.1, or a
            `"label"`.
        digits: Where a number's sign, digits and marks are in the cell.
        written: That part of the shape.
        marks: The decimal marks with which it is a number: one, or both for such as 1,234.
        money: The currency sign before it.
        unit: Where the unit after it is.
        negated: Whether a minus stands before the currency sign.
    """

    role: Literal["number", "spread", "stand-in", "label"]
    digits: slice = slice(0)
    written: str = ""
    marks: str = ""
    money: str = ""
    unit: slice = slice(0)
    negated: bool = False

    def unit_in(self, text: str) -> str:
        """Return the unit of a cell of this shape, or an empty text."""
        return self.money + text[self.unit].strip()

    def value_in(self, text: str, mark: str) -> float:
        """Return the number in a cell of this shape."""
        value = float(text[self.digits].translate(_TO_PLAIN[mark]))
        return -value if self.negated else value


_LABEL = Shape("label")


def shape_of(text: str) -> Shape:
    """Say what a cell is, whatever its digits."""
    return _LABEL if len(text) > _LONGEST else _read_shape(text.translate(_TO_SHAPE))


@lru_cache(2**14)
def _read_shape(shape: str) -> Shape:
    start = len(shape) - len(shape.lstrip())
    end = len(shape.rstrip())
    found = _QUANTITY.fullmatch(shape, start, end)
    if found and not _NUMBERED_LABEL.fullmatch(shape, start, end):
        written = found["digits"]
        marks = "".join(mark for mark, form in _WELL_FORMED.items() if form.fullmatch(written))
        if not marks:  # Such as the date 31.01.2024, or the list 1,2,3.
            return _LABEL
        return Shape(
            "number",
            digits=slice(*found.span("digits")),
            written=written,
            marks=marks,
            money=found["money"] or "",
            unit=slice(*found.span("unit")),
            negated=found["sign"] not in (None, "", "+"),
        )
    if _SPREAD.fullmatch(shape, start, end):
        return Shape("spread")
    return Shape("stand-in") if _STAND_IN.fullmatch(shape, start, end) else _LABEL


def looks_numeric(cell: str) -> bool:
    """Tell a value from a name."""
    return _VALUE.fullmatch(cell) is not None


def number_in(text: str) -> float | None:
    """Return the finite number that a text spells plainly, or None."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) and "_" not in text else None


def shown_mark(cells: Iterable[str | None]) -> str | None:
    """Return the decimal mark of most of the numbers that can be read in only one way."""
    return _usual_mark(shape_of(cell) for cell in cells if cell and ("." in cell or "," in cell))


def _usual_mark(shapes: Iterable[Shape]) -> str | None:
    shown = Counter(shape.marks for shape in shapes if len(shape.marks) == 1)
    return max(_THOUSANDS, key=shown.__getitem__) if shown else None


class Marks(NamedTuple):
    """What is known of a table's decimal mark.

    Attributes:
        usual: The mark of a bare `1.234` or `1,234`, if known.
        proven: Whether the table shows it, so that the other mark separates thousands.
        stored: Whether the points are those of a workbook's stored numbers, and so decimal.
        given: Whether the user named it, or the training table had it.
    """

    usual: str | None = "."
    proven: bool = False
    stored: bool = False
    given: bool = False

    @classmethod
    def named(cls, mark: str) -> "Marks":
        """Return the marks of a table whose decimal mark is certain."""
        return cls(mark, proven=True, given=True)


class Numbers(NamedTuple):
    """What a column's distinct cells spell: their values, their one unit and their decimal mark."""

    values: Array
    unit: str
    mark: str
    notes: list[Note]


class NotNumbers(DataError):
    """A cell is no number in the column's unit. Unlike a doubtful mark, it may be a label."""


def as_text(cell: Any) -> str:
    """Spell a cell as a file would."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def meant_as_numbers(distinct: Distinct) -> bool:
    """Tell whether most of the different cells, or nearly all rows, look like numbers."""
    cells = distinct.cells
    by_row = (cells[code] for code in sample_of(distinct.codes) if code >= 0)
    if _numeric_share(sample_of(cells)) <= 0.5 and _numeric_share(by_row) < 0.9:
        return False
    return not _are_codes(cells)


def _numeric_share(cells: Iterable[Any]) -> float:
    texts = [as_text(cell) for cell in cells if not is_gap_mark(cell)]
    shapes = [shape_of(text) for text in texts]
    units = [shape.unit_in(text) for text, shape in zip(texts, shapes, strict=True)]
    roles = Counter(shape.role for shape in shapes)
    numbers = roles["number"]
    # An unknown word is a unit only if it is the column's one word: "1960 Jan" is no quantity.
    if len(set(units) - {""}) > 1:
        numbers -= sum(not re.fullmatch(f"(?:{UNIT})*", unit) for unit in units)
    # Beside numbers, "<20" is a detection limit. Without any, it is a band such as "20-40".
    stand_ins = roles["stand-in"] if numbers else 0
    return (numbers + stand_ins + roles["spread"]) / max(len(texts), 1)


def _are_codes(cells: list[Any]) -> bool:
    """Tell whether a column's numbers are all digits, some of which would be lost, as in 007."""
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    if not any(text.isdecimal() and _CODE.fullmatch(text) for text in texts):
        return False
    sample = (as_text(cell).strip() for cell in sample_of(cells))
    return all(text.isdecimal() or shape_of(text).role != "number" for text in sample)


def spelled_numbers(distinct: Distinct, name: str, marks: Marks, unit: str = "") -> Numbers:
    """Read cells that may have a unit and separators of thousands.

    The cells hold no marks of gaps, and need not repeat a `unit` that is known already.
    """
    texts = [cell if type(cell) is str else as_text(cell) for cell in distinct.cells]
    shapes = [shape_of(text) for text in texts]
    column = _Spelling(distinct, name, shapes)
    column.refuse(lambda shape: shape.role != "number", "which is not a number.", NotNumbers)
    has_stored_numbers = any(type(cell) is not str for cell in distinct.cells)
    mark = column.decimal_mark(marks._replace(stored=True) if has_stored_numbers else marks)

    pairs = zip(texts, shapes, strict=True)
    values = np.array([shape.value_in(text, mark) for text, shape in pairs])
    column.refuse_cells(np.isinf(values), "which is infinite.")

    notes = [] if marks.given else column.check_thousands(values, mark, marks.proven)
    if any(shape.money or shape.unit.start < shape.unit.stop for shape in column.different):
        units = [shape.unit_in(text) for text, shape in zip(texts, shapes, strict=True)]
        own_unit = column.one_unit(units, values, unit)
        notes.append(Note(f"Read column {name!r} as numbers in {own_unit}.", name))
        return Numbers(values, own_unit, mark, notes)
    return Numbers(values, "", mark, notes)


class _Spelling:
    """The shapes of a column's cells, and the checks that they are written in one way."""

    def __init__(self, distinct: Distinct, name: str, shapes: list[Shape]) -> None:
        self.distinct = distinct
        self.name = name
        self.shapes = shapes
        self.different = list({id(shape): shape for shape in shapes}.values())

    def decimal_mark(self, marks: Marks) -> str:
        shown = _usual_mark(self.different)
        has_stored_points = marks.stored and any("." in one.written for one in self.different)
        if marks.given:
            mark = marks.usual or "."
        elif has_stored_points:
            mark = "."
        else:
            mark = shown or marks.usual or "."
        if shown != mark and not marks.proven:
            self._refuse_doubtful(marks.usual)
        self.refuse(
            lambda shape: mark not in shape.marks,
            f"which is no number with the decimal mark {mark!r}. Write the column's numbers in one "
            f"way, or {self._naming_the_mark()}.",
        )
        return mark

    def _refuse_doubtful(self, usual: str | None) -> None:
        """Refuse such as 1,234 where nothing shows what the comma is."""
        # Among many fractions, some would have had other than three digits. Money has two at most.
        is_evident = len(self.shapes) >= MANY or all(shape.money for shape in self.different)
        if usual is not None and is_evident:
            return
        doubtful = ".," if usual is None else _THOUSANDS[usual]
        self.refuse(
            lambda shape: any(mark in shape.written for mark in doubtful),
            "which could have a decimal mark or a thousands separator. To settle it, "
            f"{self._naming_the_mark()}.",
        )

    def check_thousands(self, values: Array, mark: str, proven: bool) -> list[Note]:
        """Refuse a slip of the other mark, which makes 1.234 a thousand times as large."""
        other = _THOUSANDS[mark]
        if not any(other in shape.written for shape in self.different):
            return []
        grouped = np.array([other in shape.written for shape in self.shapes])
        if not grouped.all() and np.abs(values[~grouped]).max() < 100:
            self.refuse(
                lambda shape: other in shape.written and len(shape.marks) > 1 and not shape.money,
                "which is written unlike the column's other numbers. Correct it or, if it has a "
                f"thousands separator, {self._naming_the_mark(mark)}.",
            )
        first = int(grouped.argmax())
        text = f"Read {self.distinct.cells[first]} in column {self.name!r} as {values[first]:.15g}."
        if proven or _usual_mark(self.different) == mark or self.shapes[first].money:
            return [Note(text, self.name)]
        text += f" If that is a fraction, {self._naming_the_mark(other)}."
        return [Note(text, self.name, option=self._declaration(other), doubt=True)]

    def one_unit(self, units: list[str], values: Array, known: str) -> str:
        unit = known or next(filter(None, units))
        is_other = np.array([own not in ("", unit) for own in units])
        if not known:
            # Zero is zero in any unit. Beside 45%, a bare 50 is a percentage, but 0.5 may not be.
            needs_unit = values != 0
            if unit == "%":
                needs_unit &= np.abs(values) <= 1
            is_other |= needs_unit & np.array([not own for own in units])
        whose = "the model was fitted on" if known else "others are in"
        self.refuse_cells(is_other, f"but {whose} {unit}.", NotNumbers)
        return unit

    def refuse(
        self, is_bad: Callable[[Shape], bool], why: str, error: type[DataError] = DataError
    ) -> None:
        if any(map(is_bad, self.different)):
            self.refuse_cells(np.array([is_bad(shape) for shape in self.shapes]), why, error)

    def refuse_cells(self, bad: Array, why: str, error: type[DataError] = DataError) -> None:
        if bad.any():
            raise error(f"{cell_at(self.distinct, self.name, int(bad.argmax()))}, {why}")

    def _declaration(self, mark: str) -> str:
        return f'kinds={{{self.name!r}: "number:{mark}"}}'

    def _naming_the_mark(self, mark: str = ",") -> str:
        return f"name the decimal mark, as in {self._declaration(mark)} (--decimal for a file)"


def cell_at(distinct: Distinct, name: str, position: int) -> str:
    """Begin a message about one cell."""
    cell = distinct.cells[position]
    shown = repr(cell.strip()[:60]) if isinstance(cell, str) else cell
    return f"Row {distinct.first_row(position)} of column {name!r} holds {shown}"

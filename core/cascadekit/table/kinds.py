"""Decides what a column is: a number, a category, a date or text."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from cascadekit.arrays import Array
from cascadekit.errors import DataError, ParameterError, hint
from cascadekit.table import dates, quantities

Kind = Literal["number", "category", "date", "text"]
KINDS = ("number", "category", "date", "text")
Tokens = Literal["words", "characters", "identifier"]
"""What a text is split into. An identifier has nothing to split."""

FEW_LEVELS = 32
"""A category with more levels than this has many: it is not one-hot encoded."""
GAP_MARKS = frozenset(
    {"", "-", "--", ".", "?", "#n/a", "n/a", "n.a.", "na", "nan", "nat", "none", "null"}
    | {"missing", "unknown", "0000-00-00", "0000-00-00 00:00:00"}
)
"""What stands for a gap among numbers or dates. Among labels, each is a label."""

_ALL_DIFFERENT = 13
"""From this many cells on, labels that are all different are not the levels of a factor."""
_SAMPLE = 200
_SENTENCE = 4
"""Cells of this many words are neither labels nor serial numbers."""
_CODE = re.compile(r"0\d+")
_DATE_OR_CODE = re.compile(r"\d{8}|\d\d[.-]\d\d[.-]\d\d")
"""A few cells such as 10-10-20 or 20240131 are more often grades or lots than dates."""
_DIGITS = re.compile(r"\d+")
_MEASUREMENT = re.compile(r"\d[.,:]\d|\d ?%")
_SERIAL = re.compile(r"[\w-]*\d[\w-]*")


class Finding(NamedTuple):
    """A column's kind, with what it takes to read a column of that kind."""

    kind: Kind
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    style: dates.DateStyle = dates.DateStyle()
    tokens: Tokens = "words"
    family: Literal["", "quantity", "duration", "clock"] = ""
    unit: str = ""


class Distinct(NamedTuple):
    """A column's different cells, and each row's position among them: -1 for a gap."""

    cells: list[Any]
    codes: Array
    row_labels: pd.Index

    @classmethod
    def of(cls, column: pd.Series, name: str) -> "Distinct":
        """Find the different cells of the column `name`."""
        try:
            codes, cells = column.array.factorize()
        except TypeError as error:
            raise TypeError(
                f"Column {name!r} cannot be read ({error}): each argument must be a string, a "
                "number or a date."
            ) from None
        return cls(cells.tolist(), codes, column.index)

    def counts(self) -> Array:
        """Return how many rows hold each cell."""
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    def lone_share(self) -> float:
        """Return the share of the filled rows whose cell no other row holds."""
        counts = self.counts()
        return float(np.sum(counts == 1) / counts.sum())

    def spread(self, values: Any) -> Array:
        """Give each row the value of its cell, and NaN for a gap."""
        return np.append(np.asarray(values, dtype=np.float64), np.nan)[self.codes]

    def first_row(self, position: int) -> Any:
        """Return the index label of the first row that holds the cell at `position`."""
        return self.row_labels[np.argmax(self.codes == position)]


def kind_of(column: pd.Series) -> Kind:
    """Decide what a column is, as `fit` does.

    Args:
        column: The cells. Its name goes into errors.

    Returns:
        `"number"`, `"category"`, `"date"` or `"text"`.

    Raises:
        DataError: If the cells allow two readings.
    """
    return examine(column, str(column.name))[0].kind


def examine(
    column: pd.Series, name: str, declared: str | None = None
) -> tuple[Finding, Distinct | None]:
    """Decide what a column is, from its cells or from its entry in `kinds=`.

    Returns:
        The finding, and the distinct cells if it took them to decide.
    """
    kind, _, date_format = (declared or "").partition(":")
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: column {name!r}.")
    if kind in ("", "number") and column.dtype.kind in "fiubm":
        return Finding("number"), None
    if kind in ("", "date") and dates.holds_dates(column):
        return Finding("date", style=dates.DateStyle(None, dates.zone_of(column))), None
    distinct = Distinct.of(column, name)
    if kind == "number" or (not kind and not distinct.cells):
        return _number(distinct), distinct
    if kind == "date":
        return _declared_date(distinct, name, date_format), distinct
    if kind == "text":
        texts = [str(cell) for cell in distinct.cells[:_SAMPLE]]
        return Finding("text", tokens=_tokens_of(texts)), distinct
    if kind == "category":
        return _category(column, distinct), distinct
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _from_categorical(column, distinct, name), distinct
    return _from_objects(column, distinct, name), distinct


def check_declared(declared: Any, name: str) -> None:
    """Raise an error unless `declared` is a kind, or `"date:"` and a format."""
    if isinstance(declared, str) and declared.startswith("date:"):
        dates.check_format(declared.removeprefix("date:"), name)
    elif not isinstance(declared, str) or declared not in KINDS:
        raise ParameterError(
            f"Column {name!r} is declared as {declared!r}, which is no kind. "
            + hint(declared, KINDS)
        )


def is_gap_mark(cell: Any) -> bool:
    """Tell whether a cell among numbers or dates stands for a gap."""
    return isinstance(cell, str) and cell.strip().lower() in GAP_MARKS


def number_in(text: str) -> float | None:
    """Return the finite number that a text spells, or None."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def as_level(cell: Any) -> Any:
    """Return a label as text or a plain number, which a model file can hold."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, str | int | float) else str(cell)


def _declared_date(distinct: Distinct, name: str, date_format: str) -> Finding:
    texts = [date_text(cell) for cell in distinct.cells if not is_gap_mark(cell)]
    found = date_format or dates.find_format(texts, name)
    if found is None and texts:
        raise DataError(
            f"Column {name!r} is declared as a date, and holds {texts[0]!r}. Give its format, as "
            f'in kinds={{{name!r}: "date:%Y%m%d"}} (--kind on the command line).'
        )
    return Finding("date", style=dates.style_of_text(texts, found, name))


def date_text(cell: Any) -> str:
    """Spell a cell of a column of dates. One such as 20240131 may have been read as a float."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _category(column: pd.Series, distinct: Distinct) -> Finding:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return Finding("category", tuple(map(as_level, column.dtype.categories)), ordered=True)
    cells: Iterable[Any] = distinct.cells
    if len(distinct.cells) > FEW_LEVELS:
        # Nothing can be learned of a label that one row has, and it may be somebody's name.
        counts = distinct.counts().tolist()
        cells = (cell for cell, count in zip(cells, counts, strict=True) if count > 1)
    return Finding("category", tuple(sorted(set(map(as_level, cells)), key=str)))


def _number(distinct: Distinct) -> Finding:
    """Find how a column of numbers is written."""
    cells = [cell for cell in distinct.cells if not is_gap_mark(cell)]
    texts = [cell for cell in cells if isinstance(cell, str) and number_in(cell) is None]
    objects = types.infer_dtype(cells)
    if objects == "timedelta":
        return Finding("number", family="duration")
    if objects == "time" or (texts and quantities.are_durations(texts)):
        return Finding("number", family="clock")
    if texts and (unit := quantities.shared_unit(texts)) is not None:
        return Finding("number", family="quantity", unit=unit)
    return Finding("number")


def _from_categorical(column: pd.Series, distinct: Distinct, name: str) -> Finding:
    """Take the dtype's word, unless it only packs many dates or texts."""
    if not column.dtype.ordered and len(distinct.cells) > FEW_LEVELS:
        with suppress(DataError):  # Cells that allow two readings are what the dtype says.
            found = _from_objects(column, distinct, name)
            is_text = found.kind == "text" and found.tokens != "identifier"
            if found.kind in ("date", "category") or is_text:
                return found
    return _category(column, distinct)


def _mixed_column(name: str, distinct: Distinct, odd: int) -> DataError:
    return DataError(
        f"Column {name!r} mixes numbers and text: row {distinct.first_row(odd)} holds "
        f"{distinct.cells[odd]!r}. Correct the cell or, if the column holds labels, declare "
        f'kinds={{{name!r}: "category"}} (--kind on the command line).'
    )


def _from_objects(column: pd.Series, distinct: Distinct, name: str) -> Finding:
    is_text = np.array([isinstance(cell, str | bytes) for cell in distinct.cells])
    if is_text.all():
        return _from_text(column, distinct, name)
    others = [cell for cell in distinct.cells if not is_gap_mark(cell)]
    if dates.holds_dates(pd.Series(others, dtype=object)):
        return Finding("date", style=dates.DateStyle(None, dates.zone_of(pd.Series(others))))
    # A spreadsheet stores the dates that it understood, and leaves the others as text.
    objects = pd.Series([cell for cell in others if not isinstance(cell, str)], dtype=object)
    texts = [str(cell) for cell in others]
    if dates.holds_dates(objects) and (date_format := dates.find_format(texts, name)):
        return Finding("date", style=dates.style_of_text(texts, date_format, name))
    is_number = np.array([isinstance(cell, Number | np.bool_) for cell in distinct.cells])
    is_label = is_text & ~np.array([is_gap_mark(cell) for cell in distinct.cells])
    if is_label.any() and is_number.any():
        counts = distinct.counts()
        odd = int(np.argmax(is_label if counts @ is_label <= counts @ is_number else is_number))
        raise _mixed_column(name, distinct, odd)
    if is_number.any() or types.infer_dtype(others) in ("timedelta", "time"):
        return _number(distinct)
    return _category(column, distinct)


def _from_text(column: pd.Series, distinct: Distinct, name: str) -> Finding:
    texts = [str(cell) for cell in distinct.cells]
    filled = [text for text in texts if text.strip().lower() not in GAP_MARKS]
    may_be_codes = len(filled) < _ALL_DIFFERENT and all(map(_DATE_OR_CODE.fullmatch, filled))
    if not may_be_codes and (date_format := dates.find_format(filled, name)):
        return Finding("date", style=dates.style_of_text(filled, date_format, name))
    if _are_quantities(filled, name) or _are_numbers(filled, distinct, name):
        return _number(distinct)
    lone_share = distinct.lone_share()
    sample = texts[:: 1 + len(texts) // _SAMPLE]
    words = _mean_words(sample)
    # A model file lists every label, so sentences are labels only if they are few and repeat.
    if words >= _SENTENCE and (len(texts) >= _ALL_DIFFERENT or lone_share > 0.5):
        return Finding("text", tokens=_tokens_of(sample))
    if len(texts) <= FEW_LEVELS and (lone_share < 1 or len(texts) < _ALL_DIFFERENT):
        return _category(column, distinct)
    if _are_serial_numbers(sample):
        return (
            Finding("text", tokens="identifier") if lone_share == 1 else _category(column, distinct)
        )
    if lone_share > 0.5 or (lone_share > 0.25 and words >= 1.5):
        return Finding("text", tokens=_tokens_of(sample))
    return _category(column, distinct)


def _are_quantities(filled: list[str], name: str) -> bool:
    """Tell whether many different cells are amounts such as $1,200 or 12.5%, or times."""
    if len(filled) < _ALL_DIFFERENT or all(number_in(text) is not None for text in filled):
        return False
    if quantities.shared_unit(filled) is not None:
        return True
    if quantities.have_decimal_commas(filled):
        example = next(text for text in filled if "," in text)
        raise DataError(
            f"Column {name!r} holds text such as {example!r}. If these are numbers, read them with "
            f'a decimal comma, as read_csv(decimal=",") does. If they are labels, declare '
            f'kinds={{{name!r}: "category"}} (--kind on the command line).'
        )
    return len(filled) > FEW_LEVELS and quantities.are_durations(filled)


def _are_counts(sample: list[str], distinct: Distinct) -> bool:
    """Tell whole numbers that measure something from codes, which repeat, and serial numbers."""
    numbers = [number for text in sample if (number := number_in(text)) is not None]
    is_serial = max(numbers) - min(numbers) < 2 * len(distinct.cells)
    one_width = len({len(str(int(number))) for number in numbers}) == 1
    return distinct.lone_share() > 0.5 and not is_serial and not one_width


def _are_numbers(filled: list[str], distinct: Distinct, name: str) -> bool:
    """Tell quantities that arrived as text from labels that look like numbers."""
    sample = filled[:: 1 + len(filled) // _SAMPLE]
    if 2 * sum(number_in(text) is not None for text in sample) <= len(sample):
        return False
    if any(_CODE.fullmatch(text.strip()) for text in filled):
        return False
    odd = [text for text in filled if number_in(text) is None]
    has_fractions = any(not (number_in(text) or 0.0).is_integer() for text in sample)
    varied = len(filled) - len(odd) >= _ALL_DIFFERENT
    if not odd:
        # A mark such as "?" explains why a reader left numbers as text. Without one, the text may
        # be deliberate, so the cells count as numbers only if they do not look like labels.
        has_marks = len(filled) < len(distinct.cells)
        return has_marks or (varied and (has_fractions or _are_counts(sample, distinct)))
    position = {text: j for j, text in enumerate(distinct.cells)}
    counts = distinct.counts()
    odd_share = sum(counts[position[text]] for text in odd) / counts.sum()
    is_word = _DIGITS.search(odd[0]) is None
    is_stray = (
        has_fractions or odd[0].strip()[0] in "<>" or (is_word and _are_counts(sample, distinct))
    )
    if varied and odd_share <= 1 - dates.MOSTLY and is_stray:
        raise _mixed_column(name, distinct, position[odd[0]])
    return False


def _are_serial_numbers(sample: list[str]) -> bool:
    """Tell whether cells differ in their digits alone, or are codes of one width as hashes are."""
    if len({_DIGITS.sub("0", text) for text in sample}) == 1:
        return len(sample[0].split()) < _SENTENCE and _MEASUREMENT.search(sample[0]) is None
    one_width = len({len(text) for text in sample}) == 1
    with_digits = sum(_SERIAL.fullmatch(text) is not None for text in sample)
    return one_width and with_digits >= dates.MOSTLY * len(sample)


def _mean_words(texts: list[str]) -> float:
    return sum(len(text.split()) for text in texts) / max(len(texts), 1)


def _tokens_of(texts: list[str]) -> Tokens:
    return "words" if _mean_words(texts) >= 1.5 else "characters"

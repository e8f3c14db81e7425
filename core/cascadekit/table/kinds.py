"""Decides what a column is: a number, a category, a date or text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import pandas as pd

from cascadekit.errors import DataError, ParameterError, hint
from cascadekit.table import dates, labels
from cascadekit.table.amounts import Amounts, find_amounts, read_amounts
from cascadekit.table.distinct import Distinct, sample_of
from cascadekit.table.gaps import is_gap_mark
from cascadekit.table.notes import Note
from cascadekit.table.numbers import MANY, Marks, as_text, meant_as_numbers

Kind = Literal["number", "category", "date", "text"]
KINDS = ("number", "category", "date", "text")
FOUND_CATEGORY = "category:found"
"""Declares to an inner fit a category that the outer one found, and whose spelling it tidied."""
Tokens = Literal["words", "characters", "identifier"]
"""What a text is split into. An identifier has nothing to split."""

FEW_LEVELS = 32
"""A category with more levels than this has many: it is not one-hot encoded."""

_SENTENCE = 4
"""Cells of this many words are neither labels nor serial numbers."""
_FEWEST_SERIALS = 8
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{1,2}")
"""About a word of Thai, Japanese or Chinese, which are written without spaces."""
_DATE_OR_CODE = re.compile(r"\d{8}|\d\d[.-]\d\d[.-]\d\d")
"""A few cells such as 10-10-20 or 20240131 are more often grades or lots than dates."""
_DIGITS = re.compile(r"\d+")
_MEASUREMENT = re.compile(r"\d[.,:]\d|\d ?%")
_SERIAL = re.compile(r"[\w-]*\d[\w-]*")


class Finding(NamedTuple):
    """A column's kind, with what it takes to read a column of that kind.

    Attributes:
        kind: The kind.
        distinct: The cells of a category or text, as they were read, or of dates in text.
        amounts: The numbers, if they did not come as such.
        levels: The labels of a category.
        ordered: Whether those are in an order.
        style: How dates are written.
        tokens: What a text is split into.
        tidied: Whether such as NA was taken for a gap among labels or texts.
        notes: What the user should know of this reading.
    """

    kind: Kind
    distinct: Distinct | None = None
    amounts: Amounts | None = None
    levels: tuple[Any, ...] = ()
    ordered: bool = False
    style: dates.DateStyle = dates.DateStyle()
    tokens: Tokens = "words"
    tidied: bool = False
    notes: Sequence[Note] = ()


def kind_of(column: pd.Series) -> Kind:
    """Decide what a column is, as `fit` does.

    Numbers may have a unit, and marks such as `?` and `-` are missing values. Times such as `08:30`
    are durations. Bands such as `20-40` and ratios such as `50:50` are labels, as are a few numbers
    made text with `astype(str)`. A few repeated levels such as `1`, `2` and `3+` are labels too,
    with a warning.

    Among labels, spaces around a cell do not count, `NA` and `n/a` are missing values, and `Agar`
    and `agar` are one label. Symbols such as `Co` and `CO` stay apart.

    Weekdays and hours are those of the column's own time zone. Text with the offsets of summer and
    winter time gets the zone of a place that has them, and offsets of several places count in UTC.

    Years of two digits lie between 1950 and 2049, unless they run across those limits, as births
    from `35` to `72` do. Later cells are read in the hundred years around the training column. A
    doubt gives a warning, and the kind `"date:%d/%m/%y until 2020"` declares the last year.

    Args:
        column: The cells. Its name goes into errors.

    Returns:
        `"number"`, `"category"`, `"date"` or `"text"`.

    Raises:
        DataError: If the cells allow two readings.
    """
    return examine(column, str(column.name)).kind


def kind_as_written(column: pd.Series) -> Kind:
    """Return the kind of cells that the user wants taken as they stand: text or a category."""
    with suppress(DataError):  # Raised for cells that may be numbers or dates.
        if kind_of(column) == "text":
            return "text"
    return "category"


def examine(
    column: pd.Series, name: str, declared: str | None = None, marks: Callable[[], Marks] = Marks
) -> Finding:
    """Decide what a column is, from its entry in `kinds=` or else from its cells."""
    kind, _, detail = (declared or "").partition(":")
    if column.dtype.kind == "c":
        raise DataError(f"Complex data not supported: column {name!r}.")
    if kind in ("", "number") and column.dtype.kind in "fiubm":
        return Finding("number")
    if kind in ("", "date") and dates.holds_dates(column):
        return Finding("date", style=dates.DateStyle(None, dates.zone_of(column)))
    distinct = Distinct.of(column, name)
    if kind == "number":
        known = Marks.named(detail) if detail else marks()._replace(proven=True)
        return _number(read_amounts(distinct, name, known))
    if kind == "date":
        return _declared_date(distinct, name, detail)
    if kind == "text":
        return _text(labels.trim(distinct))
    if declared == FOUND_CATEGORY:
        return _found_category(labels.trim(distinct), name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _from_categorical(column.dtype, distinct, name, is_declared=kind == "category")
    if kind == "category":
        return _category(labels.trim(distinct, gaps=()))
    return _from_cells(distinct, name, marks)


def check_declared(declared: Any, name: str) -> None:
    """Raise an error unless `declared` is a kind, with a date's format or a decimal mark."""
    if isinstance(declared, str) and declared.startswith("date:"):
        dates.check_format(declared.removeprefix("date:"), name)
    elif declared not in (*KINDS, "number:.", "number:,", FOUND_CATEGORY):
        raise ParameterError(
            f"Column {name!r} is declared as {declared!r}, which is no kind. "
            + hint(declared, KINDS)
        )


def _from_cells(distinct: Distinct, name: str, marks: Callable[[], Marks]) -> Finding:
    """Take the first reading that the cells bear out: dates, numbers, then labels or text."""
    if as_dates := _found_dates(distinct, name):
        return as_dates
    amounts, doubts = find_amounts(distinct, name, marks)
    if amounts is not None:
        return _number(amounts)
    tidy = labels.trim(distinct)
    if not tidy.cells:
        return _number(Amounts(tidy.spread([])))
    found = _labels_or_text(tidy, name)
    return found._replace(notes=[*doubts, *found.notes])


def _number(amounts: Amounts) -> Finding:
    return Finding("number", amounts=amounts, notes=amounts.notes)


def _found_dates(distinct: Distinct, name: str) -> Finding | None:
    filled = [cell for cell in distinct.cells if not is_gap_mark(cell)]
    objects = pd.Series([cell for cell in filled if not isinstance(cell, str)], dtype=object)
    if len(objects) and not dates.holds_dates(objects):
        return None
    if filled and len(objects) == len(filled):
        return Finding("date", distinct, style=dates.DateStyle(None, dates.zone_of(objects)))
    # A spreadsheet stores the dates that it understood, and leaves the others as text.
    texts = [str(cell) for cell in filled]
    may_be_codes = len(texts) < MANY and all(map(_DATE_OR_CODE.fullmatch, texts))
    if may_be_codes or not (date_format := dates.find_format(texts, name)):
        return None
    return Finding("date", distinct, style=dates.style_of_text(texts, date_format, name))


def _declared_date(distinct: Distinct, name: str, date_format: str) -> Finding:
    texts = [as_text(cell) for cell in distinct.cells if not is_gap_mark(cell)]
    found = date_format or dates.find_format(texts, name)
    if found is None and texts:
        raise DataError(
            f"Column {name!r} is declared as a date, and holds {texts[0]!r}. Give its format, as "
            f'in kinds={{{name!r}: "date:%Y%m%d"}} (--kind on the command line).'
        )
    return Finding("date", distinct, style=dates.style_of_text(texts, found, name))


def _from_categorical(
    dtype: pd.CategoricalDtype, distinct: Distinct, name: str, is_declared: bool
) -> Finding:
    """Take the dtype's word, unless it only packs many dates or texts."""
    if dtype.ordered:
        levels = tuple(map(labels.as_level, dtype.categories))
        return Finding("category", distinct, levels=levels, ordered=True)
    if not is_declared and len(distinct.cells) > FEW_LEVELS:
        with suppress(DataError):  # Cells that allow two readings are what the dtype says.
            if as_dates := _found_dates(distinct, name):
                return as_dates
        are_words = isinstance(distinct.cells[0], str) and not meant_as_numbers(distinct)
        if are_words and not _are_serial_numbers(distinct) and _is_text(distinct):
            return _text(labels.trim(distinct))
    return _category(distinct)


def _labels_or_text(distinct: Distinct, name: str) -> Finding:
    count = len(distinct.cells)
    lone_share = distinct.lone_share()
    words = _mean_words(distinct)
    # A model file lists every label. A factor's levels may be phrases, if they are few and repeat.
    has_rare_sentences = words >= 2 * _SENTENCE and len(distinct.codes) < 10 * count
    if words >= _SENTENCE and (count >= MANY or lone_share > 0.5 or has_rare_sentences):
        return _text(distinct)
    if count >= _FEWEST_SERIALS and _are_serial_numbers(distinct):
        if lone_share == 1:
            return Finding("text", distinct, tokens="identifier")
        return _found_category(distinct, name)
    if count < MANY or (count <= FEW_LEVELS and lone_share < 1) or not _is_text(distinct):
        return _found_category(distinct, name)
    return _text(distinct)


def _is_text(distinct: Distinct) -> bool:
    """Tell whether many different cells hardly repeat, or are sentences."""
    lone_share = distinct.lone_share()
    words = _mean_words(distinct)
    are_varied_phrases = lone_share > 0.25 and words >= 1.5
    return lone_share > 0.5 or words >= _SENTENCE or are_varied_phrases


def _found_category(distinct: Distinct, name: str) -> Finding:
    distinct, notes = labels.unify(distinct, name)
    return _category(distinct)._replace(tidied=True, notes=notes)


def _category(distinct: Distinct) -> Finding:
    # Nothing can be learned of a label that one row has, and it may be somebody's name or story.
    has_many = len(distinct.cells) > FEW_LEVELS
    counted = zip(distinct.cells, distinct.counts().tolist(), strict=True)
    cells = (
        cell for cell, count in counted if count > 1 or not (has_many or _words(cell) > _SENTENCE)
    )
    levels = sorted(set(map(labels.as_level, cells)), key=str)
    return Finding("category", distinct, levels=tuple(levels))


def _text(distinct: Distinct) -> Finding:
    spaced = [len(str(cell).split()) for cell in sample_of(distinct.cells)]
    tokens: Tokens = "words" if sum(spaced) >= 1.5 * len(spaced) else "characters"
    return Finding("text", distinct, tokens=tokens, tidied=True)


def _are_serial_numbers(distinct: Distinct) -> bool:
    """Tell whether cells differ in their digits alone, or are codes of one width as hashes are."""
    sample = [str(cell) for cell in sample_of(distinct.cells)]
    if len({_DIGITS.sub("0", text) for text in sample}) == 1:
        return len(sample[0].split()) < _SENTENCE and _MEASUREMENT.search(sample[0]) is None
    one_width = len({len(text) for text in sample}) == 1
    with_digits = sum(_SERIAL.fullmatch(text) is not None for text in sample)
    return one_width and with_digits >= dates.MOSTLY * len(sample)


def _mean_words(distinct: Distinct) -> float:
    sample = sample_of(distinct.cells)
    return sum(map(_words, sample)) / max(len(sample), 1)


def _words(cell: Any) -> int:
    text = str(cell)
    return len((text if text.isascii() else _UNSPACED.sub(" x ", text)).split())

"""Decides whether a column of text holds numbers, and reads them if it does."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from pandas.api import types

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table import durations, numbers
from cascadekit.table.distinct import Distinct, sample_of
from cascadekit.table.gaps import is_gap_mark, without_gap_marks
from cascadekit.table.notes import Note
from cascadekit.table.numbers import MANY, TRUTH, Marks, NotNumbers

Family = Literal["", "bool", "quantity", "duration", "clock"]
"""How numbers are written, if not plainly: as true and false, with units or separators of
thousands, as duration objects, or as times such as 13:30."""

_BARE = re.compile(r"-?\d+(\.\d+)?")


class Amounts(NamedTuple):
    """A column read as numbers: a value per row, and what it takes to read others like it."""

    values: Array
    family: Family = ""
    unit: str = ""
    mark: str = "."
    notes: tuple[Note, ...] = ()


def find_amounts(
    distinct: Distinct, name: str, marks: Callable[[], Marks], from_file: bool = False
) -> tuple[Amounts | None, list[Note]]:
    """Read a column that nobody has declared, if it holds numbers.

    Otherwise return None, with a note if some labels are numbers. `from_file` says that the cells
    are text only because a file's are.
    """
    family = _family_of(distinct, declared=False)
    if not family and not numbers.meant_as_numbers(distinct):
        return None, []
    if not from_file and _is_text_on_purpose(distinct):
        return None, []
    try:
        return _read(distinct, name, family, marks(), ""), []
    except NotNumbers as error:
        option = f'kinds={{{name!r}: "category"}}'
        if not _are_labels_after_all(distinct):
            raise DataError(
                f"{error} Correct or empty the cell or, if the column holds labels, declare "
                f"{option} (--text for a file)."
            ) from None
        text = f"{error} So the column is read as labels. Correct the cell, or declare {option}."
        return None, [Note(text, name, option=option, doubt=True)]


def read_amounts(
    distinct: Distinct, name: str, marks: Marks, unit: str = "", durations: bool | None = None
) -> Amounts:
    """Read a column that is known to hold numbers.

    `unit` and `durations` are as in training. `durations` is None for the training table itself.
    """
    family = "clock" if durations else _family_of(distinct, declared=True)
    if durations is False and family != "bool":
        family = ""
    try:
        return _read(distinct, name, family, marks, unit)
    except NotNumbers as error:
        raise DataError(f"{error} Correct the cell, or leave it empty if it is unknown.") from None


def _family_of(distinct: Distinct, declared: bool) -> Family:
    """Recognise truth values and durations, which every cell must then be."""
    sample = [cell for cell in sample_of(distinct.cells) if not is_gap_mark(cell)]
    held = types.infer_dtype(sample)
    if held in ("timedelta", "time"):
        return "duration" if held == "timedelta" else "clock"
    texts = [str(cell).strip() for cell in sample]
    if texts and all(text.lower() in TRUTH for text in texts):
        return "bool"
    return "clock" if texts and durations.are_durations(texts, declared) else ""


def _read(distinct: Distinct, name: str, family: Family, marks: Marks, unit: str) -> Amounts:
    distinct, notes = without_gap_marks(distinct, name)
    cells = distinct.cells
    if family in ("duration", "clock", "bool"):
        if family == "bool":
            values = [TRUTH.get(str(cell).strip().lower()) for cell in cells]
        else:
            values = [durations.seconds_in(cell) for cell in cells]
        if None in values:
            wanted = "truth value" if family == "bool" else "duration"
            cell = numbers.cell_at(distinct, name, values.index(None))
            raise NotNumbers(f"{cell}, which is not a {wanted}.")
        if family == "clock":
            notes.append(Note(f"Read column {name!r} as durations, in seconds.", name))
        return Amounts(distinct.spread(values), family, notes=tuple(notes))
    if types.infer_dtype(cells) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
        "empty",
    ):
        return Amounts(distinct.spread(cells), notes=tuple(notes))
    found = numbers.spelled_numbers(distinct, name, marks, unit)
    is_plain = found.mark == "." and not found.unit and not any("," in str(c) for c in cells)
    family = "" if is_plain else "quantity"
    all_notes = (*notes, *found.notes)
    return Amounts(distinct.spread(found.values), family, found.unit, found.mark, all_notes)


def _is_text_on_purpose(distinct: Distinct) -> bool:
    """Tell codes that someone made text of, as with `astype(str)`, from measurements.

    Any reader of files would have converted such cells, had there been no mark or unit among them.
    """
    if not all(isinstance(cell, str) and _BARE.fullmatch(cell) for cell in distinct.cells):
        return False
    if len(distinct.cells) < MANY:
        return True
    values = np.array(sample_of(distinct.cells), dtype=float)
    if (values % 1).any():
        return False
    is_serial = np.ptp(values) < 2 * len(distinct.cells)
    has_one_width = len(set(map(len, sample_of(distinct.cells)))) == 1
    return distinct.lone_share() <= 0.5 or is_serial or has_one_width


def _are_labels_after_all(distinct: Distinct) -> bool:
    """Tell levels such as 1, 2 and 3+, or codes such as 250 and V57, from measurements with slips.

    Little is lost by reading the first two as labels, and nearly everything with the third.
    """
    counts_of_numbers = []
    others: dict[str, int] = {}
    for cell, count in zip(distinct.cells, distinct.counts().tolist(), strict=True):
        text = numbers.as_text(cell).strip()
        shape = numbers.shape_of(text)
        if shape.role != "number":
            others[text] = count
        elif "." in shape.written and not shape.unit_in(text):
            return False
        else:
            counts_of_numbers.append(count)
    words = {text: count for text, count in others.items() if not is_gap_mark(text)}
    codes = [text for text in words if re.search(r"\d", text)]
    if len(counts_of_numbers) >= MANY:
        return sum(numbers.shape_of(text).role == "label" for text in codes) > 2
    numbers_repeat = 2 * counts_of_numbers.count(1) <= sum(counts_of_numbers)
    has_stray_word = any(count == 1 and text not in codes for text, count in words.items())
    return numbers_repeat and not has_stray_word and distinct.lone_share() <= 0.5

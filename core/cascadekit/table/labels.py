"""Decides which spellings are one label, in training and at prediction."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.distinct import Distinct
from cascadekit.table.gaps import ABSENT
from cascadekit.table.notes import Note, announce
from cascadekit.table.numbers import TRUTH, number_in
from cascadekit.text import folded, listed

UNSEEN = -1.0
"""The code of a label that is none of its column's levels."""

_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
_WORD = re.compile(r"\b[^\W\d_]{3,}\b")
_LARGEST_EXACT = 2.0**53


def as_level(cell: Any) -> Any:
    """Return a label as text or a plain number, which a model file can hold."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, str | int | float) else str(cell)


def trimmed(cell: Any, gaps: Iterable[str] = ABSENT) -> Any:
    """Undo what files do to a text: spaces around it, and split accents. A gap becomes None."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if not text or text in gaps:
        return None
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def trim(distinct: Distinct, gaps: Iterable[str] = ABSENT) -> Distinct:
    """Return a column with each cell `trimmed`."""
    cells = distinct.cells
    with suppress(TypeError):  # Raised for a cell that is no text.
        # Most columns need nothing, and that is seen several times as quickly in bulk.
        is_bare = all(map(str.isascii, cells)) and list(map(str.strip, cells)) == cells
        if is_bare and {"", *gaps}.isdisjoint(cells):
            return distinct
    return distinct.replaced([trimmed(cell, gaps) for cell in cells])


def label_key(label: str) -> str:
    """Return what two spellings of one label have in common."""
    if label.isascii() and label.isalnum():
        return label.casefold()
    # Digits keep their gaps: batch 1_11 is not batch 11_1.
    label = re.sub(r"(?<=\d)[ _](?=\d)", "|", label)
    label = re.sub(r"(?<=\d),(?=\d)", ".", label)
    return re.sub(r"(?<=\w)\.$", "", folded(label))


def unify(distinct: Distinct, name: str, *, strict: bool = False) -> tuple[Distinct, list[Note]]:
    """Make one label of those that differ only in letter case, spaces or a closing point.

    Words, such as Agar and agar, show that the column is spelled carelessly. Symbols, such as Co
    and CO, may differ on purpose, and so stay apart with a note. `strict` refuses them beside other
    labels, for classes and groups, where a wrong reading spoils every score.
    """
    cells = distinct.cells
    alike = _grouped(range(len(cells)), lambda j: label_key(str(cells[j])))
    clashes = [positions for positions in alike.values() if len(positions) > 1]
    if not clashes:
        return distinct, []

    counts = distinct.counts()
    usual: dict[int, int] = {}
    for positions in clashes:
        most_frequent = min(positions, key=lambda j: (-counts[j], str(cells[j])))
        usual |= {j: most_frequent for j in positions if j != most_frequent}
    rows = distinct.rows_of(list(usual))
    option = f'kinds={{{name!r}: "category"}}'
    keep_apart = (
        'make the column categorical with astype("category")' if strict else f"declare {option}"
    )
    keep_apart += " (--text for a file)"

    # Where nothing but the case differs, as in AA, Aa and aa, that may be what the column records.
    has_other_labels = len(alike) > 1
    if has_other_labels and any(_WORD.search(str(cells[j])) for j in usual):
        pairs = listed((f"{cells[j]!r} as {cells[k]!r}" for j, k in usual.items()), 3)
        text = f"In column {name!r}, took {pairs}. If they differ, {keep_apart}."
        unified = distinct.replaced([cells[usual.get(j, j)] for j in range(len(cells))])
        return unified, [Note(text, name, rows, option, doubt=True)]
    one, other = clashes[0][:2]
    text = (
        f"Column {name!r} has {cells[one]!r} in row {distinct.first_row(one)} and "
        f"{cells[other]!r} in row {distinct.first_row(other)}. If they are the same, spell them "
        f"alike. If not, {keep_apart}."
    )
    if strict and has_other_labels:
        raise DataError(text)
    return distinct, [Note(f"{text} They were kept apart.", name, rows, option, doubt=True)]


class LevelCodes(dict[Any, float]):
    """The code of each level of a category."""

    @cached_property
    def _by_value(self) -> dict[Any, list[Any]]:
        return _grouped(self, _value_of)

    @cached_property
    def _by_spelling(self) -> dict[Any, list[Any]]:
        return _grouped(self, _plain_spelling)

    @cached_property
    def _by_key(self) -> dict[Any, list[Any]]:
        by_key = _grouped((level for level in self if isinstance(level, str)), label_key)
        tells_case_apart = any(len(levels) > 1 for levels in by_key.values())
        return {} if tells_case_apart else by_key

    @cached_property
    def _are_words(self) -> bool:
        return bool(self) and all(isinstance(value, str) for value in self._by_value)

    def matches(self, label: Any) -> list[Any]:
        """Return the levels that a label may stand for, if it is none of them.

        A file does not keep the difference between 1 and "1", so a label of another type than the
        levels is matched by its value. Between two texts, "01" is not "1".
        """
        if isinstance(label, str) and isinstance(next(iter(self), ""), str):
            found = self._by_spelling.get(_plain_spelling(label), [])
            # Where training told several spellings apart, one more is a new label.
            return found if len(found) == 1 else []
        return self._by_value.get(_value_of(label), [])

    def respelling(self, label: Any) -> str | None:
        """Return the level that a text differs from only as `unify` allows, or None."""
        if not isinstance(label, str):
            return None
        return self._by_key.get(label_key(label.strip()), [None])[0]

    def level_of(self, text: str, gaps: Iterable[str]) -> Any:
        """Return the level that a text stands for, None for a gap, or else the text itself."""
        if text in self:
            return text
        matches = self.matches(text)
        return matches[0] if matches else self.respelling(text) or trimmed(text, gaps)

    def code_of(self, label: Any) -> float | None:
        """Return a label's code, or None if it takes the whole column to decide."""
        if label in self:
            return self[label]
        matches = self.matches(label)
        if matches:
            return self[matches[0]] if len(matches) == 1 else None
        if isinstance(label, str):
            is_new = trimmed(label) is not None and self.respelling(label) is None
            return UNSEEN if is_new else None
        lost_digits = isinstance(label, float) and abs(label) > _LARGEST_EXACT
        return None if lost_digits or self._are_words else UNSEEN


def read_codes(distinct: Distinct, name: str, codes: LevelCodes, gaps_are_marked: bool) -> Array:
    """Return the code of each row's label.

    With `gaps_are_marked`, a cell such as NA is a gap and not a new label.
    """
    labels = [as_level(cell) for cell in distinct.cells]
    found = [codes.code_of(label) for label in labels]
    has_words = any(isinstance(label, str) for label in labels)
    respelled = {}
    for j in [j for j, code in enumerate(found) if code is None]:
        label = labels[j]
        if codes.matches(label) or not has_words:  # A number beside words is a label too.
            raise _unclear_label(distinct, name, j, codes)
        if trimmed(label) is None:
            found[j] = np.nan if gaps_are_marked else UNSEEN
        elif (level := codes.respelling(label)) is not None:
            found[j] = codes[level]
            respelled[j] = f"{label!r} as {level!r}"
        else:
            found[j] = UNSEEN
    if respelled:
        text = f"In column {name!r}, took {listed(respelled.values(), 3)}."
        announce([Note(text, name, distinct.rows_of(list(respelled)), doubt=True)])
    return distinct.spread(found)


def _unclear_label(distinct: Distinct, name: str, position: int, codes: LevelCodes) -> DataError:
    label = as_level(distinct.cells[position])
    found = f"Column {name!r} holds {label!r} in row {distinct.first_row(position)}"
    if matches := codes.matches(label):
        return DataError(
            f"{found}, which may be the label {matches[0]!r} or {matches[1]!r}. Read the column "
            "as text, spelled as in training."
        )
    return DataError(
        f"{found}, and in training it held labels such as {next(iter(codes))!r}. Spell the "
        "labels as in training, and give a new one as text."
    )


def _grouped(levels: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for level in levels:
        found.setdefault(key(level), []).append(level)
    return found


def _plain_spelling(label: Any) -> str:
    """Undo what writing and reading a file do to a text."""
    text = trimmed(str(label), gaps=()) or ""
    if text.lower() in TRUTH:
        return text.lower()
    return text[:-2] if _WHOLE_FLOAT.fullmatch(text) else text.removesuffix(" 00:00:00")


def _value_of(label: Any) -> Any:
    """Return what is left of a label when its spelling and its precision are lost."""
    if isinstance(label, str):
        text = _plain_spelling(label)
        if text.isdecimal() and len(text) < 100:
            return int(text)  # A float would merge long codes.
        label = TRUTH.get(text, number_in(text))
        if label is None:
            return text
    is_fraction = isinstance(label, float) and not label.is_integer()
    return float(np.float32(label)) if is_fraction else label

"""Matches a label to its level, also if a file or a dtype has changed its spelling."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table.kinds import Distinct, as_level, number_in

UNSEEN = -1.0
"""The code of a label that is none of its column's levels."""
TRUTH = {"true": 1.0, "false": 0.0}

_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
_LARGEST_EXACT = 2.0**53


class LevelCodes(dict[Any, float]):
    """The code of each level of a category."""

    @cached_property
    def _by_value(self) -> dict[Any, list[Any]]:
        return _grouped(self, _value_of)

    @cached_property
    def _by_spelling(self) -> dict[Any, list[Any]]:
        return _grouped(self, _plain_spelling)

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

    def code_by_value(self, label: Any) -> float | None:
        """Return the code for a label that is no level, or None if it is not sure."""
        matches = self.matches(label)
        if matches:
            return self[matches[0]] if len(matches) == 1 else None
        lost_digits = isinstance(label, float) and abs(label) > _LARGEST_EXACT
        is_recoded = not isinstance(label, str) and self._are_words
        return None if lost_digits or is_recoded else UNSEEN


def read_codes(distinct: Distinct, name: str, code_of: LevelCodes) -> Array:
    """Return the code of each row's label.

    Raises:
        DataError: If a label matches several levels, as 1 does "1" and "01", or if the cells
            are numbers and the levels words.
    """
    labels = [as_level(cell) for cell in distinct.cells]
    codes = [code_of[one] if one in code_of else code_of.code_by_value(one) for one in labels]
    if any(isinstance(label, str) for label in labels):  # A number beside words is a label too.
        pairs = zip(labels, codes, strict=True)
        codes = [UNSEEN if c is None and not code_of.matches(one) else c for one, c in pairs]
    if None not in codes:
        return distinct.spread(codes)
    j = codes.index(None)
    found = f"Column {name!r} holds {labels[j]!r} in row {distinct.first_row(j)}"
    if matches := code_of.matches(labels[j]):
        raise DataError(
            f"{found}, which may be the label {matches[0]!r} or {matches[1]!r}. Read the column "
            "as text, spelled as in training."
        )
    raise DataError(
        f"{found}, and in training it held labels such as {next(iter(code_of))!r}. Spell the "
        "labels as in training, and give a new one as text."
    )


def _grouped(levels: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for level in levels:
        found.setdefault(key(level), []).append(level)
    return found


def _plain_spelling(label: Any) -> str:
    """Undo what writing and reading a file do to a text."""
    text = unicodedata.normalize("NFC", str(label).strip())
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

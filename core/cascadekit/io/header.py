"""Finds a table's header among the first rows of a file, and names its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cascadekit.arrays import Index
from cascadekit.errors import DataError
from cascadekit.table.gaps import MISSING
from cascadekit.table.numbers import UNIT, looks_numeric
from cascadekit.text import listed

_UNIT = re.compile(rf"{UNIT}|1/{UNIT}|\(.+\)|\[.+\]")
_IN_BRACKETS = re.compile(r"[(\[]([^()\[\]]+)[)\]]$")


class Header(NamedTuple):
    """What stands above one column.

    Attributes:
        text: Its own cell of the header, as written.
        above: The cell of a header's upper row that spans it, such as a batch's name.
        unit: Its cell in a row of units, or else what `text` or `above` ends with in brackets.
    """

    text: str
    above: str = ""
    unit: str = ""


class Head:
    """The first filled rows of a file: `rows` has their text, and `positions` their places."""

    def __init__(self, rows: list[list[str]], positions: Index) -> None:
        self.rows = rows
        self.positions = positions
        self.filled = np.array([list(map(bool, row)) for row in rows])
        # Titles fill other columns than the data do, so the later rows decide which are the table.
        later = self.filled[len(rows) // 2 :]
        self.columns = np.flatnonzero(later.mean(axis=0) > 0.5)

    def find(self, given: int | None, notify: Callable[[str], None]) -> tuple[int | None, int]:
        """Return the header's upper row, if it has one, and its row of names."""
        if given is not None:
            if given - 1 not in self.positions:
                raise DataError(f"Row {given} is empty or far down, so it cannot be the header.")
            lower = int(np.searchsorted(self.positions, given - 1))
            return self._upper(lower), lower
        lower = self._row_of_names()
        upper = self._upper(lower)
        only_numbers = all(looks_numeric(cell) for cell in self.rows[lower] if cell)
        if only_numbers and (upper is None or not self._continues(lower)):
            raise DataError(
                f"Row {self.number(lower)} holds only numbers, so the table seems to have no "
                "header. Add a row of column names or, if these are the names, pass --header "
                f"{self.number(lower)}. If one column of decimal commas was split in two, "
                "pass --delimiter tab."
            )
        if upper is not None:
            notify(f"Took rows {self.number(upper)} and {self.number(lower)} as the header.")
        elif lower:
            number = self.number(lower)
            notify(f"Took row {number} as the header, and left out what stands above it.")
        return upper, lower

    def number(self, row: int) -> int:
        """Return a row's number in the file."""
        return int(self.positions[row]) + 1

    def units_below(self, row: int, notify: Callable[[str], None]) -> list[str] | None:
        """Return the next row, if it is a line of units."""
        if not self._holds_units(row + 1):
            return None
        units = self.rows[row + 1]
        notify(f"Row {self.number(row + 1)} holds units: {listed(filter(None, units), 5)}.")
        return ["" if unit in MISSING else unit.strip("()[]") for unit in units]

    def _row_of_names(self) -> int:
        # The first name may be absent, as it is above an index.
        spans = self.filled[:, self.columns[1:]]
        row = int(np.argmax(spans.sum(axis=1)))
        if self._upper(row) is not None and not self._continues(row):
            # The first full row is like the data, so the header above it may have gaps.
            above = row - 1
            if self._upper(above) is not None and self._continues(above):
                return above
            spans_table = self.filled[above].sum() > 2 or spans[above, -1:].all()
            is_no_header = self._has_numbers(row) or self._holds_units(row)
            if is_no_header and spans_table and not self._has_numbers(above):
                return above
            if is_no_header or not self._holds_units(row + 1):
                raise DataError(
                    f"Row {self.number(above)} or row {self.number(row)} could be its header. "
                    "Say which row holds the column names with --header."
                )
        # A name that stands over several columns belongs to the upper of two rows.
        repeats = any(name and name == after for name, after in pairwise(self.rows[row]))
        return row + 1 if repeats and self._continues(row + 1) else row

    def _upper(self, row: int) -> int | None:
        """Return the row just above, unless it is a title: a cell in the first column alone."""
        if row == 0 or self.positions[row - 1] + 1 < self.positions[row]:
            return None
        return row - 1 if self.filled[row - 1, self.columns[1:]].any() else None

    def _continues(self, row: int) -> bool:
        """Tell whether a row is unlike the data below it, as the lower row of a header is."""
        if row + 1 >= len(self.rows) or not self.columns.size or self._holds_units(row):
            return False
        words = self._above_numbers(row)
        if not self._has_numbers(row):
            return bool(words)
        first = self.columns[0]
        # A row of numbers, such as times, names columns if its first cell is no value.
        lacks_first_cell = not self.filled[row, first] and self.filled[row + 1, first]
        return first in words or lacks_first_cell

    def _holds_units(self, row: int) -> bool:
        if row + 1 >= len(self.rows) or self._has_numbers(row):
            return False
        words = self._above_numbers(row).values()
        units = [word for word in words if _UNIT.fullmatch(word)]
        has_only_dashes = set(self.rows[row]) <= {"-", ""}  # A dash says that there is no unit.
        return has_only_dashes or (bool(units) and 2 * len(units) >= len(words))

    def _has_numbers(self, row: int) -> bool:
        return any(map(looks_numeric, self.rows[row]))

    def _above_numbers(self, row: int) -> dict[int, str]:
        """Return a row's words that have a number as the next value in their column."""
        words = {}
        for column, cell in enumerate(self.rows[row]):
            if cell and cell not in MISSING and not looks_numeric(cell):
                below = (other[column] for other in self.rows[row + 1 :])
                values = (value for value in below if value and value not in MISSING)
                if looks_numeric(next(values, "")):
                    words[column] = cell
        return words


def headers_of(lower: list[str], upper: list[str] | None, units: list[str] | None) -> list[Header]:
    """Join the rows of a header, column by column."""
    blank = [""] * len(lower)
    # A cell of the upper row spans the empty ones to its right.
    spanning = accumulate(upper or blank, _own_or_left)
    headers = []
    for own, top, above, unit in zip(lower, upper or blank, spanning, units or blank, strict=True):
        text = _tidy(own or top)
        above = _tidy(above) if own and own != above else ""
        headers.append(Header(text, above, unit or _bracketed_unit(text, above)))
    return headers


def _bracketed_unit(text: str, above: str) -> str:
    bracketed = _IN_BRACKETS.search(text) or _IN_BRACKETS.search(above)
    return bracketed[1].strip() if bracketed else ""


def distinct_names(headers: dict[int, Header]) -> list[str]:
    """Name columns, given by position: those of one name by what is above them, or by number."""
    texts = Counter(header.text for header in headers.values())
    names = []
    for position, (text, above, _) in headers.items():
        name = f"{above} {text}" if above and texts[text] > 1 else text
        names.append(name or f"column {position + 1}")
    counts = Counter(names)
    seen = Counter[str]()
    for position, name in enumerate(names):
        # The loop skips a numbered name, such as `SD (1)`, that the file itself has.
        while counts[name] > 1 and names[position] in counts:
            seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def _own_or_left(left: str, own: str) -> str:
    return own or left


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())

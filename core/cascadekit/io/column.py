"""Converts one column's cells to numbers, truth values, dates or labels."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from attrs import define, field

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.io import numbers
from cascadekit.io.grid import UNCOMPUTED, Cells, cleaned, matching
from cascadekit.io.numbers import ABSENT, MISSING, Marks
from cascadekit.table.dates import zone_of_text

_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d?:\d\d[\d:.]* ?(?:Z|[+-][\d:]+)?)?$"


@define(slots=False, eq=False)
class Column:
    """The cells under one name. Any but plain numbers are read through their distinct values.

    Attributes:
        units: The sheet's units by name. This column's is entered when its numbers are read.
        bare: Whether the cells, once read, were nothing but numbers with decimal points.
    """

    name: str
    cells: Cells
    rows: pd.Index
    marks: Marks
    notify: Callable[[str], None]
    units: dict[str, str]
    bare: bool = field(default=False, init=False)

    @cached_property
    def text(self) -> Cells:
        """The cells as text, even if the file stores another type."""
        return self.cells if self.cells.type == pa.string() else self.cells.cast(pa.string())

    @cached_property
    def written(self) -> Cells:
        """The distinct cells, in order of appearance."""
        return pc.unique(self.text).drop_null()

    @cached_property
    def filled(self) -> Cells:
        """`written` without spaces, and with null for each that marks a gap."""
        return cleaned(self.written, MISSING)

    @cached_property
    def values(self) -> Any:
        """What the column holds, as an array."""
        if self.cells.type != pa.string():
            return self.cells.to_pandas(date_as_object=False).array
        if (plain := self._plain_numbers()) is not None:
            return plain
        filled = self.filled.drop_null()
        if numbers.are_codes(filled):
            return self.labels()
        if _all_match(filled, "^(?i:true|false)$"):
            truth = self._spread(pc.equal(pc.ascii_lower(self.filled), "true"))
            return pd.array(truth.to_pylist(), "boolean") if truth.null_count else truth.to_numpy()
        if _all_match(filled, _ISO_DATE):
            return self._dates()
        return self.numbers() if self._meant_as_numbers() else self.labels()

    def labels(self, gaps: Iterable[str] = ABSENT) -> Any:
        """Return the cells as text, with these markers as gaps."""
        self._check_formulas()
        labels = cleaned(self.written, gaps)
        if not pc.all(pc.string_is_ascii(labels), min_count=0).as_py():
            composed = [text and unicodedata.normalize("NFC", text) for text in labels.to_pylist()]
            labels = pa.array(composed, pa.string())
        unchanged = labels.equals(self.written)
        return (self.text if unchanged else self._spread(labels)).to_pandas().array

    def numbers(self) -> Array:
        """Return the cells as numbers, or raise a `DataError` for the first that is none."""
        self._check_formulas()
        values, unit, grouped = numbers.spelled_numbers(self.filled, self.marks, self._refuse)
        if unit:
            self.units[self.name] = unit
            self.notify(f"Read column {self.name!r} as numbers in {unit}.")
        if grouped.any() and not self.marks.given:
            cell, value = self.filled[int(np.argmax(grouped))], values[grouped][0]
            self.notify(f"Read {cell} in column {self.name!r} as {value:.15g}.")
        return self._spread(pa.array(values)).to_numpy()

    def _plain_numbers(self) -> Array | None:
        cells, mark = self.cells, self.marks.usual
        values = numbers.bare_numbers(cells, mark)
        self.bare = values is not None and mark != ","
        # Cleaning every cell is worth it only if the first few then turn out to be numbers.
        if values is None and numbers.bare_numbers(cleaned(cells[:20], MISSING), mark) is not None:
            cells = cleaned(cells, MISSING)
            values = numbers.bare_numbers(cells, mark)
        return None if values is None or numbers.are_codes(cells) else values

    def _meant_as_numbers(self) -> bool:
        """Tell whether most distinct cells, or nearly all rows, look like numbers."""
        if self.filled.null_count == len(self.filled):
            return True
        meant = numbers.meant_as_numbers(self.filled)
        if not meant.any() or numbers.are_codes(self.filled.filter(pa.array(meant))):
            return False
        numeric = pa.array(meant, mask=np.asarray(self.filled.is_null()))
        return bool(pc.mean(numeric).as_py() > 0.5 or pc.mean(self._spread(numeric)).as_py() >= 0.9)

    def _dates(self) -> Any:
        dates = pd.to_datetime(self.filled.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        self._refuse(dates.isna().to_numpy(), "which is no date.")
        with_offset = self.filled.filter(matching(self.filled, ":.*[Z+-]"))
        dates = dates.dt.tz_convert(zone_of_text(with_offset.to_pylist()))
        places = pc.index_in(self.text, self.written).fill_null(-1)
        return dates.array.take(places.to_numpy(), allow_fill=True)

    def _spread(self, distinct: Cells) -> Cells:
        """Give each row the value that belongs to its cell in `written`."""
        return pa.chunked_array([distinct]).take(pc.index_in(self.text, self.written))

    def _check_formulas(self) -> None:
        self._refuse(
            np.asarray(pc.equal(self.written, UNCOMPUTED)),
            "a formula with no stored value. Open the workbook in a spreadsheet program and save "
            "it, so that its formulas are computed.",
        )

    def _refuse(self, bad: Array, why: str) -> None:
        """Raise an error for the first of `filled` that is marked as bad, if any is."""
        bad = bad & np.asarray(self.filled.is_valid())
        if bad.any():
            place = int(np.argmax(bad))
            row = self.rows[pc.index(self.text, self.written[place]).as_py()]
            cell = self.filled[place].as_py()[:60]
            raise DataError(f"Row {row} of column {self.name!r} holds {cell!r}, {why}")


def _all_match(cells: Cells, pattern: str) -> bool:
    # Most columns fail on their first cell.
    return len(cells) > 0 and all(matching(part, pattern).all() for part in (cells[:1], cells))

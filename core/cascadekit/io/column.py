"""Hands one column of a file to the reader of cells, and gives the result a pandas type."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from attrs import define, field

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.io.bare_numbers import are_codes, bare_numbers
from cascadekit.io.grid import UNCOMPUTED, Cells, cleaned, matching
from cascadekit.table import dates, labels
from cascadekit.table.amounts import Amounts, find_amounts, read_amounts
from cascadekit.table.cells import DURATIONS, read_dates
from cascadekit.table.distinct import Distinct
from cascadekit.table.gaps import ABSENT, MISSING, gap_notes
from cascadekit.table.numbers import Marks, cell_at

_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d?:\d\d[\d:.]* ?(?:Z|[+-][\d:]+)?)?$"
_FIRST_CELLS = 20


def is_vector_type(kind: pa.DataType) -> bool:
    """Tell whether cells of this type are lists of numbers."""
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    item = kind.value_type
    return bool(pa.types.is_floating(item) or pa.types.is_integer(item) or item == pa.bool_())


@define(slots=False, eq=False)
class Column:
    """The cells under one name.

    Attributes:
        units: The sheet's units by name. This column's is entered when its numbers are read.
        bare: Whether the cells, once read, were nothing but numbers with decimal points.
        notes: What was assumed in reading them.
    """

    name: str
    cells: Cells
    rows: pd.Index
    marks: Marks
    units: dict[str, str]
    bare: bool = field(default=False, init=False)
    notes: list[str] = field(factory=list, init=False)

    @cached_property
    def text(self) -> Cells:
        """The cells as text, even if the file stores another type."""
        if is_vector_type(self.cells.type):
            texts = [None if cell is None else str(cell) for cell in self.cells.to_pylist()]
            return pa.chunked_array([texts], pa.string())
        return self.cells if self.cells.type == pa.string() else self.cells.cast(pa.string())

    @cached_property
    def distinct(self) -> Distinct:
        """The different cells, as they are written."""
        encoded = pc.dictionary_encode(self.text).combine_chunks()
        codes = encoded.indices.fill_null(-1).to_numpy()
        found = Distinct(
            encoded.dictionary.to_numpy(zero_copy_only=False).tolist(), codes, self.rows
        )
        if UNCOMPUTED in found.cells:
            raise DataError(
                f"{cell_at(found, self.name, found.cells.index(UNCOMPUTED))}, a formula with no "
                "stored value. Open the workbook in a spreadsheet program and save it, so that "
                "its formulas are computed."
            )
        return found

    @cached_property
    def values(self) -> Any:
        """What the column holds, as an array. Durations and most spellings of dates stay text."""
        if self.cells.type != pa.string():
            return self.cells.to_pandas(date_as_object=False).array
        if (plain := self._plain_numbers()) is not None:
            return plain
        if (moments := self._iso_dates()) is not None:
            return moments
        amounts = find_amounts(self.distinct, self.name, lambda: self.marks, from_file=True)[0]
        if amounts is not None and amounts.family not in DURATIONS:
            return self._typed(amounts)
        written = self.labels()
        return np.full(len(written), np.nan) if written.isna().all() else written

    def labels(self, gaps: Iterable[str] = ABSENT) -> Any:
        """Return the cells as text, with these marks as gaps."""
        tidy = labels.trim(self.distinct, gaps)
        if tidy is self.distinct:
            return self.text.to_pandas().array
        places = pa.array(tidy.codes, mask=tidy.codes < 0)
        return pa.array(tidy.cells, pa.string()).take(places).to_pandas().array

    def numbers(self) -> Array:
        """Return the cells as numbers, or raise a `DataError` for the first that is none."""
        return self._typed(read_amounts(self.distinct, self.name, self.marks, durations=False))

    def _typed(self, amounts: Amounts) -> Any:
        self.notes += amounts.notes
        if amounts.unit:
            self.units[self.name] = amounts.unit
        values = amounts.values
        has_gaps = np.isnan(values).any()
        if amounts.family == "bool":
            return pd.array(values, "boolean") if has_gaps else values.astype(bool)
        are_whole = not has_gaps and not (values % 1).any() and np.abs(values).max() < 1e15
        # A column that is written as 2.0 stays one of floats.
        if are_whole and not matching(self.text, rf"\d[{amounts.mark}]\d").any():
            return values.astype(np.int64)
        return values

    def _plain_numbers(self) -> Array | None:
        cells = self.cells
        mark = self.marks.usual
        values = bare_numbers(cells, mark)
        self.bare = values is not None and mark != ","
        # Cleaning every cell is worth it only if the first few then turn out to be numbers.
        if (
            values is None
            and bare_numbers(cleaned(cells[:_FIRST_CELLS], MISSING), mark) is not None
        ):
            cells = cleaned(cells, MISSING)
            values = bare_numbers(cells, mark)
        if values is None or are_codes(cells):
            return None
        if cells.null_count > self.cells.null_count:
            self._note_gap_marks(np.asarray(cells.is_null()))
        return values

    def _note_gap_marks(self, is_gap: Array) -> None:
        marks = cleaned(self.cells.filter(is_gap), ABSENT)
        rows = self.rows[is_gap][np.asarray(marks.is_valid())]
        self.notes += gap_notes(self.name, pc.unique(marks).drop_null().to_pylist(), rows)

    def _iso_dates(self) -> Any:
        """Return dates and times, or None unless every cell is written as ISO 8601."""
        first = cleaned(self.text[:_FIRST_CELLS], MISSING).drop_null()
        if len(first) and not dates.ISO_SHAPE.fullmatch(first[0].as_py()):
            return None
        cells = cleaned(self.text, MISSING)
        filled = pc.unique(cells).drop_null()
        if not len(filled) or not matching(filled, _ISO_DATE).all():
            return None
        moments = pd.to_datetime(filled.to_pandas(), format="ISO8601", utc=True, errors="coerce")
        has_zone = matching(filled, ":.*[Z+-]")
        zone = dates.zone_of_text(filled.filter(has_zone).to_pylist())
        if moments.hasnans or has_zone.any() != has_zone.all():
            # The reader of cells names the fault, as it would for a model.
            written = pd.Series(self.labels(), self.rows)
            read_dates(written, self.name, dates.DateStyle(dates.ISO, zone))
        places = pc.index_in(cells, filled).fill_null(-1).to_numpy()
        return moments.dt.tz_convert(zone).array.take(places, allow_fill=True)

"""The schema of a table: each column's name, kind and spelling."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import define, evolve, field, fields

from cascadekit.arrays import Array
from cascadekit.errors import DataError, hint
from cascadekit.state import Saveable, SavedState, State
from cascadekit.table import cells, labels
from cascadekit.table.amounts import Amounts
from cascadekit.table.corpus import READ_CHARACTERS, Corpus
from cascadekit.table.dates import DateStyle, dates_of_seconds, is_stored_style
from cascadekit.table.distinct import Distinct
from cascadekit.table.kinds import FEW_LEVELS, FOUND_CATEGORY, Kind, Tokens
from cascadekit.table.notes import Note
from cascadekit.table.numbers import Marks
from cascadekit.table.vectors import parts_by_vector
from cascadekit.table.verbatim import cell_texts

UNREAD = "read by no stage"
CONSTANT = "constant"
EMPTY = "empty"
IDENTIFIER = "identifier"
UNNAMED = "unnamed"
WRITTEN = ("object", "quantity", "clock")
"""The families of columns that came as text or objects."""
NATIVE_FEW_LEVELS = 8
"""Trees that split on a category's codes need a target statistic only past this many levels."""

_BY_NAME = ("levels", "dates", "text", "dtypes", "units", "unused")
_LISTS = ("ordered", "tidied", "decimal_commas", "numbering", "verbatim")


@define(slots=False)
class Columns(Saveable):
    """What each column of a table is. A column is a number unless it is listed otherwise.

    Attributes:
        names: The name of each column.
        levels: The labels of each category.
        named: False for an array, whose columns are called `x0`, `x1` and so on.
        ordered: The categories whose levels are in an order.
        dates: How each column of dates is written.
        text: What each column of text is split into.
        dtypes: The family of each column's dtype in training, where that was not float. Text
            such as "$1,200" is a `"quantity"`, and text such as "13:30" a `"clock"`.
        units: The unit of each column that declared one.
        unused: Why a column is not asked for at prediction, for each such column.
        float32: Whether the table came in single precision.
        plain: Whether cells are read as a model of format 1 read them: dates as seconds, and
            numbers without units.
        tidied: The categories and texts in which such as NA is a gap, and spaces do not count.
        decimal_commas: The numbers that came as text with a decimal comma.
        numbering: The features that number the rows or the replicates.
        verbatim: The texts that only a featurizer can make sense of. Their cells may be anything.
        notes: What reading the training table left out, converted or doubts. They quote its
            cells, and so are not saved.
    """

    names: tuple[str, ...]
    levels: dict[str, tuple[Any, ...]] = field(factory=dict)
    named: bool = False
    ordered: tuple[str, ...] = ()
    dates: dict[str, DateStyle] = field(factory=dict)
    text: dict[str, Tokens] = field(factory=dict)
    dtypes: dict[str, str] = field(factory=dict)
    units: dict[str, str] = field(factory=dict)
    unused: dict[str, str] = field(factory=dict)
    float32: bool = False
    plain: bool = False
    tidied: tuple[str, ...] = ()
    decimal_commas: tuple[str, ...] = ()
    numbering: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()
    notes: tuple[Note, ...] = field(default=(), eq=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(Columns)}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: j for j, name in reversed(list(enumerate(self.names)))}

    def position(self, column: str | int) -> int:
        """Find a column.

        Args:
            column: Its name or its position.

        Returns:
            Its position, from 0.

        Raises:
            DataError: If there is no such column.
        """
        if isinstance(column, int | np.integer) and -len(self.names) <= column < len(self.names):
            return int(column) % len(self.names)
        if column not in self._positions:
            raise DataError(f"The table has no column {column!r}. {hint(column, self.names)}")
        return self._positions[str(column)]

    def chosen(self, keys: Sequence[str | int]) -> list[str]:
        """Name the columns that a user chose by name, by position or by a flag for each.

        The name of a column of vectors stands for all of its parts.

        Raises:
            DataError: If there is no such column.
        """
        if all(isinstance(flag, bool) for flag in keys):
            keys = np.flatnonzero(keys).tolist()
        elif self.named:  # A DataFrame's labels may be numbers, and a label goes before a position.
            keys = [str(key) if str(key) in self.names else key for key in keys]
        chosen = []
        for key in keys:
            parts = self.vectors.get(str(key), [])
            # A featurizer reads vectors whole, so their column may stand beside its parts.
            if key in self.verbatim:
                chosen += [str(key), *parts]
            elif parts and key not in self.names:
                chosen += parts
            else:
                chosen.append(self.names[self.position(key)])
        return chosen

    def kind(self, name: str) -> Kind:
        """Say what a column is.

        Args:
            name: The column.

        Returns:
            `"number"`, `"category"`, `"date"` or `"text"`.
        """
        if name in self.levels:
            return "category"
        if name in self.dates:
            return "date"
        return "text" if name in self.text else "number"

    def is_duration(self, name: str) -> bool:
        """Tell whether a column holds durations or times of day, which are read in seconds.

        Args:
            name: The column.

        Returns:
            False for plain numbers and for dates.
        """
        return self.dtypes.get(name) in cells.DURATIONS

    @property
    def all_numbers(self) -> bool:
        """Whether there is no category, date or text."""
        return not (self.levels or self.dates or self.text)

    @cached_property
    def vectors(self) -> dict[str, list[str]]:
        """For each column of vectors, such as `emb`, its parts: `emb[0]`, `emb[1]` and so on."""
        return parts_by_vector(self.names)

    def as_given(self, names: Sequence[str]) -> list[str]:
        """Return these names with that of each column of vectors in place of its parts."""
        whole = {part: name for name, parts in self.vectors.items() for part in parts}
        return list(dict.fromkeys(whole.get(name, name) for name in names))

    @cached_property
    def used(self) -> tuple[str, ...]:
        """The columns that prediction asks for."""
        return tuple(name for name in self.names if name not in self.unused)

    @cached_property
    def readable(self) -> tuple[str, ...]:
        """`used`, and the constant columns: if given, they show that a row is unlike all others."""
        return tuple(name for name in self.names if self.unused.get(name, CONSTANT) == CONSTANT)

    @cached_property
    def has_statistics(self) -> bool:
        """Whether an encoding may hold target statistics, and so depend on the split plan."""
        sizes = (len(kept) for name, kept in self.levels.items() if name not in self.ordered)
        return bool(self.text) or max(sizes, default=0) > NATIVE_FEW_LEVELS

    def has_many_levels(self, name: str) -> bool:
        """Tell whether a column is an unordered category with too many levels for one-hot.

        Args:
            name: The column.

        Returns:
            True past 32 levels.
        """
        return name not in self.ordered and len(self.levels.get(name, ())) > FEW_LEVELS

    @cached_property
    def codes(self) -> dict[str, labels.LevelCodes]:
        """For each category, the code of each level."""
        return {
            name: labels.LevelCodes({level: float(code) for code, level in enumerate(levels)})
            for name, levels in self.levels.items()
        }

    def encode(self, name: str, column: Any, distinct: Distinct | None = None) -> Array:
        """Convert cells of one column to what `Table.values` holds.

        Args:
            name: The column.
            column: A Series or a list of its cells.
            distinct: The distinct cells, if they are known already.

        Returns:
            A float per cell.

        Raises:
            DataError: If a cell does not fit the column's kind.
        """
        column = column if isinstance(column, pd.Series) else pd.Series(column)
        if name in self.dates:
            return cells.read_dates(column, name, self.dates[name], distinct)
        if name in self.levels:
            distinct = distinct or Distinct.of(column, name)
            return labels.read_codes(distinct, name, self.codes[name], name in self.tidied)
        if name in self.text:
            return self.read_texts(name, column)[1]
        return self.read_numbers(name, column).values

    def read_texts(self, name: str, column: pd.Series) -> tuple[Corpus, Array]:
        """Return the different texts of a column, and the key of each row's."""
        if name in self.verbatim:
            column = pd.Series(cell_texts(column), column.index, dtype=object)
        distinct = Distinct.of(column, name)
        return Corpus.read(
            labels.trim(distinct) if name in self.tidied else distinct, self.text[name]
        )

    def read_numbers(self, name: str, column: pd.Series) -> Amounts:
        """Read a column of numbers as in training, with the unit that its cells have."""
        if self.plain:
            return Amounts(cells.read_plain_numbers(column, name))
        marks = Marks()
        if self.dtypes.get(name) == "quantity":
            marks = Marks.named("," if name in self.decimal_commas else ".")
        unit = self.units.get(name, "")
        return cells.read_numbers(column, name, marks, durations=self.is_duration(name), unit=unit)

    def decode(self, name: str, values: Array) -> pd.Series:
        """Convert floats of one column back to labels, dates or numbers.

        Args:
            name: The column.
            values: What `Table.values` holds for it.

        Returns:
            The cells. A label that is none of the levels is a gap, and so is any text: only
            `Table.frame` has those.
        """
        values = np.asarray(values, dtype=np.float64)
        family = self.dtypes.get(name)
        column: Any = values
        if self.unused.get(name) in (UNREAD, IDENTIFIER, UNNAMED):
            column = np.full(len(values), np.nan)
        elif name in self.levels:
            codes = np.nan_to_num(values, nan=labels.UNSEEN).astype(np.intp)
            if family == "category":
                column = pd.Categorical.from_codes(codes, self.levels[name], name in self.ordered)
            else:
                column = np.array([*self.levels[name], None], dtype=object)[codes].tolist()
        elif name in self.dates:
            column = dates_of_seconds(values, self.dates[name])
        elif name in self.text:
            column = [None] * len(values)
        elif family == "date" and self.plain:
            column = pd.to_datetime(values, unit="s")
        elif family in cells.DURATIONS:
            column = pd.to_timedelta(values, unit="s")
        elif family == "bool" and np.isin(values, (0, 1)).all():
            column = values.astype(bool)
        elif family == "integer" and (values == np.rint(values)).all():
            column = values.astype(np.int64)
        return pd.Series(column, name=name, copy=True)

    def select(self, names: Sequence[str]) -> "Columns":
        """Keep only some columns.

        Args:
            names: The columns, in the order wanted.

        Returns:
            Their schema.
        """
        return self._only(set(names), tuple(names))

    def extended(self, names: Sequence[str]) -> "Columns":
        """Add columns of numbers.

        Args:
            names: The names of the new columns.

        Returns:
            This schema, followed by those.
        """
        return evolve(self, names=self.names + tuple(names))

    def keeping(self, names: Collection[str]) -> "Columns":
        """Mark all but some columns as read by no stage.

        Args:
            names: The columns that stay as they are.

        Returns:
            A schema in which every other column keeps its place, but no labels.
        """
        unread = [name for name in self.names if name not in names]
        levels = {name: kept if name in names else () for name, kept in self.levels.items()}
        return evolve(self, levels=levels, unused=self.unused | dict.fromkeys(unread, UNREAD))

    def _only(self, kept: set[str], names: tuple[str, ...]) -> "Columns":
        by_name: dict[str, Any] = {
            attribute: {n: value for n, value in getattr(self, attribute).items() if n in kept}
            for attribute in _BY_NAME
        }
        for attribute in _LISTS:
            by_name[attribute] = tuple(name for name in getattr(self, attribute) if name in kept)
        return Columns(names, named=self.named, float32=self.float32, plain=self.plain, **by_name)

    def declared(self) -> dict[str, str]:
        """Return the `kinds=` with which any rows of this table are read as the whole was."""
        kinds: dict[str, str] = {}
        for name in self.used:
            style = self.dates.get(name)
            if style is not None and style.format is not None:
                kinds[name] = style.declaration
            elif name in self.decimal_commas:
                kinds[name] = "number:,"
            elif name in self.levels and name in self.tidied:
                kinds[name] = FOUND_CATEGORY
            elif self.kind(name) != "number" or self.dtypes.get(name) in WRITTEN:
                kinds[name] = self.kind(name)
        return {name: kind for name, kind in kinds.items() if self.text.get(name) != "identifier"}

    def describe(self, set_aside: Mapping[str, str] | None = None) -> pd.DataFrame:
        """Return the table that `Cascade.schema_` shows.

        Args:
            set_aside: Further columns that are no features, each with the reason.

        Returns:
            A row per column: `kind`, `used`, `reason` (why it is not used), `levels` (how many),
            `ordered` and `unit`.
        """
        rows: dict[str, tuple[Any, ...]] = {}
        for name in self.names:
            reason = self.unused.get(name, "")
            count = len(self.levels[name]) if name in self.levels and reason != UNREAD else None
            unit = self.units.get(name, "")
            rows[name] = (self.kind(name), not reason, reason, count, name in self.ordered, unit)
        for name, reason in (set_aside or {}).items():
            rows.setdefault(name, ("", False, reason, None, False, ""))
        headers = ["kind", "used", "reason", "levels", "ordered", "unit"]
        frame = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="column"), headers)
        return frame.astype({"levels": "Int64"})

    def write_state(self) -> State:
        return {
            "names": list(self.names),
            "named": self.named,
            "levels": {name: list(levels) for name, levels in self.levels.items()},
            **{attribute: list(getattr(self, attribute)) for attribute in _LISTS},
            "dates": {name: list(style) for name, style in self.dates.items()},
            "text": dict(self.text),
            "dtypes": dict(self.dtypes),
            "units": dict(self.units),
            "unused": dict(self.unused),
            "float32": self.float32,
            "plain": self.plain,
        }

    def read_state(self, state: SavedState) -> None:
        self.names = read_names(state, "names")
        self.notes = ()
        for attribute in _LISTS:
            names = state.value(attribute, ())
            state.require(_is_list_of(names, str), attribute, "is not a list of names")
            setattr(self, attribute, tuple(names))
        self.named = bool(state.value("named"))
        self.float32 = bool(state.value("float32"))
        self.plain = bool(state.value("plain"))
        found = {attribute: dict(state.part(attribute).values) for attribute in _BY_NAME}
        for attribute, by_name in found.items():
            state.require(by_name.keys() <= set(self.names), attribute, "names an unknown column")
        for levels in found["levels"].values():
            state.require(_is_list_of(levels, str | int | float), "levels", "holds no labels")
        for style in found["dates"].values():
            state.require(is_stored_style(style), "dates", "holds no format and zone")
        for attribute in ("text", "dtypes", "units", "unused"):
            state.require(
                _is_list_of(list(found[attribute].values()), str), attribute, "is no text"
            )
        known = set(found["text"].values()) <= READ_CHARACTERS.keys()
        state.require(known, "text", "names an unknown way to split text")
        self.levels = {name: tuple(levels) for name, levels in found["levels"].items()}
        self.dates = {name: DateStyle(*style) for name, style in found["dates"].items()}
        self.text = found["text"]
        self.dtypes = found["dtypes"]
        self.units = found["units"]
        self.unused = found["unused"]


def read_names(state: SavedState, name: str) -> tuple[str, ...]:
    """Return a list of texts from a saved state."""
    names = state.value(name)
    state.require(_is_list_of(names, str), name, "is not a list of names")
    return tuple(names)


def _is_list_of(items: Any, kind: Any) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, kind) for item in items)

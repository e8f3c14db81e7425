"""Decides which columns hold the times and the release.

The cells come first: time moves within a profile and is shared between profiles, and release
rises with it. A header only chooses among the columns that the cells allow.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release import units
from cascadekit_plugins.release.wide import LEVEL, PROFILE, RISES, curve_headers, shape_of

SAYS_RELEASE = re.compile(r"releas|dissol|permeat", re.IGNORECASE)
# Cells cannot tell a batch's number from an amount. These last words of a header do.
NAMES = {"id", "formulation", "profile", "batch", "sample", "run", "name", "code", "lot"}
NUMBERS = {"index", "no", "number"}


class Evidence:
    """The numbers of a sheet's columns, with the profiles into which `keys` divide its rows."""

    def __init__(self, sheet: support.Sheet, keys: Sequence[str]) -> None:
        self.sheet = sheet
        self.names = [name for name in sheet.names if name not in keys]
        self.profile = [sheet.labels(name).fillna("") for name in keys] or [np.zeros(len(sheet))]
        readable = sheet.readable_columns().select_dtypes("number")
        columns = {}
        for name in self.names:
            # One cell such as "<LOQ" must not cost a batch one of its vessels.
            text = sheet.labels(name).str.strip(" %").str.replace(",", ".")
            values = readable[name] if name in readable else pd.to_numeric(text, "coerce")
            if 2 * values.count() > text.count():
                columns[name] = values.astype(float)
        self.numbers = pd.DataFrame(columns, sheet.rows)
        moves = (self.numbers.groupby(self.profile).nunique() > 1).any()
        self.moving = [name for name in columns if moves[name] and not sheet.is_counter(name)]

    def time(self) -> str:
        """Return the column of times."""
        found = self.moving or list(self.numbers)
        found = _narrowed(found, lambda name: "time" in units.words_of(name)[:1])
        found = _narrowed(found, _starts_with_time)
        found = _narrowed(found, self._is_shared)
        found = _narrowed(found, _mentions_time)
        if len(found) == 1 and (_mentions_time(found[0]) or self._is_shared(found[0])):
            return found[0]
        unread = [
            name for name in self.names if name not in self.numbers and _starts_with_time(name)
        ]
        if len(unread) == 1:
            return unread[0]  # Reading it names the cell that is no number.
        raise DataError(
            f"Name the column of times with --time ({', '.join(found[:12] or self.names[:12])}). "
            "If the times are headers, write them as in '30 min', and pass --wide."
        )

    def release(self, time: str) -> str:
        """Return a long table's column of release."""
        others = [name for name in self.moving or self.numbers if name != time]
        rising = [name for name in others if self._shape(name, time) in PROFILE]
        named = [name for name in others if SAYS_RELEASE.search(name)]
        found = [name for name in named if name in rising] or [*named, *rising]
        found = _narrowed(found, lambda name: not _is_spread(name))
        if len(found) != 1:
            raise DataError(
                f"Name the column of release with --release ({', '.join(found or others[:12])}), "
                "or pass --wide if each is a profile."
            )
        return found[0]

    def shapes(self, time: str, cumulative: bool) -> dict[str, str]:
        """Say how each column runs beside the times of a wide table."""
        shapes = {}
        for name in self.names:
            if name == time:
                continue
            if name not in self.numbers:
                shapes[name] = "no numbers"
            elif self.sheet.is_counter(name):
                shapes[name] = "row numbers"
            else:
                shapes[name] = self._shape(name, time, cumulative)
            if shapes[name] == RISES and _starts_with_time(name) and not _is_spread(name):
                self._require_same_times(name, time)
                shapes[name] = "times"
        return shapes

    def time_headers(self, chosen: list[str]) -> list[str]:
        """Return the headers that are times if each row is a profile, or none if each column is."""
        texts = {name: self.sheet.headers[name].text for name in chosen or self.names}
        headers = [name for name in texts if units.is_time_like(texts[name])]
        if not headers or self._runs_down(headers):
            return []
        if chosen:
            return chosen
        curve = curve_headers(self.numbers.reindex(columns=headers).rename(columns=texts))
        return [name for name in headers if texts[name] in curve]

    def _runs_down(self, headers: list[str]) -> bool:
        """Tell whether columns headed like times are profiles, beside a column of times."""
        others = _narrowed([name for name in self.moving if name not in headers], _starts_with_time)
        if not others:
            return False
        time = others[0]
        numbered = _counts([re.sub(r"^\D+", "", self.sheet.headers[name].text) for name in headers])
        is_declared = _starts_with_time(time) or (numbered and _mentions_time(time))
        if is_declared and (numbered or len(headers) == 1):
            return True
        shapes = [self._shape(name, time) for name in headers if name in self.numbers]
        if 2 * sum(shape in PROFILE for shape in shapes) <= len(shapes):
            return False
        # In the corner of a table, "Time" may describe the column below it or the row beside it.
        steps = self.numbers[time].groupby(self.profile).diff().dropna()
        is_axis = (steps > 0).all() and not _counts(list(self.sheet.labels(time).dropna()))
        if is_declared and is_axis and time == self.names[0]:
            return True
        if is_declared or (numbered and is_axis):
            raise DataError(
                f"The times could be in column {time!r} or in the header. If they are in that "
                "column, name it with --time; if not, name the column of the rows' names with --by."
            )
        return False

    def _shape(self, name: str, time: str, cumulative: bool = True) -> str:
        times = self.sheet.numbers(time).to_numpy(float)
        values = self.numbers[name].to_numpy()
        known = (times > 0) & ~np.isnan(values)
        # Sheets for kinetics by hand hold these, for Higuchi's and Peppas's plots.
        for axis in (np.sqrt, np.log10, np.log):
            if known.any() and abs(values[known] - axis(times[known])).max() < 0.006:
                return "a root or logarithm of the times"
        if np.array_equal(values, np.arange(len(values)) + 1) and len(set(np.diff(times))) > 1:
            return "row numbers"
        is_concentration = units.quantity_of(f"({self.sheet.headers[name].unit})").volume
        means = self.numbers[name].groupby(times).mean().to_numpy()
        return shape_of(means, cumulative and not is_concentration)

    def _is_shared(self, name: str) -> bool:
        """Tell whether a column's values recur, while another, measured, goes up with them."""
        distinct = self.numbers[self.moving].nunique()
        if name not in distinct or 2 * distinct[name] > self.numbers[name].count():
            return False
        ranks = self.numbers[self.moving].rank()
        return bool((ranks.loc[:, distinct > distinct[name]].corrwith(ranks[name]) > 0.5).any())

    def _require_same_times(self, name: str, time: str) -> None:
        ratios = (self.numbers[name] / self.sheet.numbers(time)).replace(np.inf, np.nan)
        if ratios.max() > 1.1 * ratios.min():
            raise DataError(
                f"Column {name!r} has other times than {time!r}. List the profiles that were "
                f"sampled at {time!r} in --release, or write a row for each measurement."
            )


def _narrowed(names: list[str], test: Callable[[str], bool]) -> list[str]:
    """Keep the names that pass a test, unless none does."""
    return list(filter(test, names)) or names


def _starts_with_time(name: str) -> bool:
    """Tell `Time (h)`, `t` and `Days` from `Mixing time`, and from products `T`, `T 2` and `D`."""
    first = "".join(units.words_of(name)[:1])
    if len(first) == 1:
        return name in ("t", "h") or (first == "t" and _mentions_time(name))
    return first.startswith("time") or (first in units.TIME_WORDS and not units.is_time_like(name))


def _mentions_time(name: str) -> bool:
    has_unit = units.time_unit_of(name) and not re.search(r"\d|(?<![a-zA-Z])[A-Z]$|/", name)
    return bool(has_unit) or name == "t" or "time" in name.lower()


def _is_spread(name: str) -> bool:
    label = units.STATISTIC.fullmatch(name)
    return bool(label and not label["mean"])


def naming_column(sheet: support.Sheet, names: Sequence[str]) -> str | None:
    """Find a column that gives each row a word of its own, or else a number."""
    distinct = [name for name in names if sheet.labels(name).nunique() == len(sheet)]
    found = [name for name in distinct if sheet.labels(name).str.match(r"[^\W\d]|\d+-").all()]
    for name in distinct:
        if (
            last_word(name) in NAMES | NUMBERS
            or sheet.is_counter(name)
            or (
                name == sheet.names[0]
                and name not in sheet.readable_columns().select_dtypes("number")
            )
        ):
            found.append(name)
    return found[0] if found else None


def last_word(name: str) -> str:
    """Return the word that ends a header."""
    return "".join(units.words_of(name)[-1:])


def require_curves(cells: pd.DataFrame) -> None:
    """Refuse a row under headers of time that is no profile, such as one of temperatures."""
    for row, values in zip(cells.index, cells.to_numpy(float), strict=True):
        if (shape := shape_of(values)) in LEVEL:
            raise DataError(
                f"Row {row} {shape}, so it seems to be no profile. Delete it or, if each row is "
                "one, name the column of their names with --by or the times with --release."
            )


def refuse_numbered_samples(cells: pd.DataFrame, time_unit: str | None) -> None:
    """Refuse headers such as T1, T2, T3, unless they are declared to be times and may be."""
    first, last = cells.columns[[0, -1]]
    labels = [re.fullmatch(r"[^\W\d]+[ _.]?(\d+)( ?\(\w+\))?", text) for text in cells]
    if not all(labels) or not _counts([label[1] for label in labels if label]):
        return
    if units.time_unit_of(first) or (len(cells) > 1 and (cells.nunique() == 1).all()):
        raise DataError(
            f"The columns {first!r} to {last!r} seem to hold the times of numbered samples. Write "
            "the times as headers above the release, or in one column that --time names."
        )
    if first[0] in "Xx":
        raise DataError(
            f"The headers {first!r} to {last!r} may be times, or the factors of a design. List the "
            "columns of release in --release, or write the times with their unit."
        )
    if time_unit is None and units.words_of(re.sub(r"\d", "", first))[0] not in units.TIME_WORDS:
        raise DataError(
            f"The headers {first!r} to {last!r} may be times, or may only number the "
            "samples. If they are times, give their unit with --time-unit; if not, write the times."
        )


def _counts(labels: list[str]) -> bool:
    """Tell whether labels run 1, 2, 3 or 0, 1, 2, as the numbers of tablets and rows do."""
    return any(labels == [str(n) for n in range(first, first + len(labels))] for first in (0, 1))

"""Recognises dates written as text, and converts dates to seconds and back."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.table import zones
from cascadekit.table.notes import Note, announce

ISO = "ISO8601"
# The formats of 2024 Q1 and of 2024-W05, each of which stands for its first day.
QUARTERS = "quarters"
WEEKS = "weeks"
ISO_SHAPE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?")
MOSTLY = 0.9
"""If this share of a column's cells are dates or numbers, the rest are mistakes and not labels."""
LAST_SHORT_YEAR = 2049
"""Unless its column shows otherwise, a year of two digits lies in the century up to this one."""
_CLEARLY_WIDER = 3
"""Years are taken to run across 1950 if they leave a gap this many times as wide elsewhere."""
_UNTIL = re.compile(r"(.*) until (\d{4})")
"""A declared format with the last year that two digits can mean."""

_QUARTER = re.compile(r"(\d{4})[ -]?Q([1-4])")
_WEEK = re.compile(r"(\d{4})[ -]?W(\d\d)")
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S.%f")
_CLOCKS_AND_ZONES = (*_CLOCKS, *(f"{clock} %z" for clock in _CLOCKS[1:]))
_CLOCK = r"\d\d?:\d\d"
# What varies around a date without changing it, each with its plain spelling.
_RESPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in {
        r"\s+": " ",
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
        r"(?<=\d)(st|nd|rd|th)\b": "",
        r"\bsept\b": "Sep",
        r"(?<=[a-z]{3})\.": "",
        r"(?<=\d)\. (?=\d)": ".",
        rf"^([a-z]{{3}} \d\d?) ({_CLOCK}.*) (\d{{4}})$": r"\1 \3 \2",
        rf"(, | at |(?<=\d{{4}}):)(?={_CLOCK})": " ",
        r"^(\d{8})T(\d\d)(\d\d)(\d\d)$": r"\1 \2:\3:\4",
        r"(?<=:\d\d),(?=\d)": ".",
        r"(?<=\d)(?=[ap]m\b)": " ",
        rf"({_CLOCK}.*?) ?(UTC|GMT|Z)$": r"\1 +0000",
        rf"({_CLOCK}[\d:.]*)(?=[+-]\d\d:?\d\d$)": r"\1 ",
    }.items()
]
_SHAPES = {
    r"\d{4}/\d\d?/\d\d?": ("%Y/%m/%d",),
    r"\d{4}-\d\d?-\d\d?": ("%Y-%m-%d",),
    r"\d{4}\.\d\d\.\d\d": ("%Y.%m.%d",),
    r"\d{4}_\d\d_\d\d": ("%Y_%m_%d",),
    r"\d{4}年\d\d?月\d\d?日": ("%Y年%m月%d日",),
    r"(19|20)\d\d[01]\d[0-3]\d": ("%Y%m%d",),
    r"\d\d?/\d\d?/\d{4}": ("%d/%m/%Y", "%m/%d/%Y"),
    r"\d\d?/\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d"),
    r"\d\d?-\d\d?-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d-\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y", "%m.%d.%Y"),
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y", "%m.%d.%y", "%y.%m.%d"),
    **{
        shape.replace("_", mark): tuple(
            format_.replace("_", mark).replace("%b", month) for month in ("%b", "%B")
        )
        for mark in ("-", " ", "/", "")
        for shape, format_ in {
            r"\d\d?_[A-Za-z]{3,9}_\d{4}": "%d_%b_%Y",
            r"\d\d?_[A-Za-z]{3,9}_\d\d": "%d_%b_%y",
            r"\d{4}_[A-Za-z]{3,9}_\d\d?": "%Y_%b_%d",
            r"[A-Za-z]{3,9}_\d\d?_\d{4}": "%b_%d_%Y",
            r"[A-Za-z]{3,9}_\d{4}": "%b_%Y",
            r"\d{4}_[A-Za-z]{3,9}": "%Y_%b",
        }.items()
    },
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ("%b %d, %Y", "%B %d, %Y"),
    r"\d\d? [A-Za-z]{3,9}, \d{4}": ("%d %b, %Y", "%d %B, %Y"),
    r"\d\d?/\d{4}": ("%m/%Y",),
    _QUARTER.pattern: (QUARTERS,),
    _WEEK.pattern: (WEEKS,),
}
_PATTERNS = [(ISO_SHAPE, (ISO,))] + [
    (re.compile(shape + r"( \d\d?:\d\d.*)?"), formats) for shape, formats in _SHAPES.items()
]
_ANY_SHAPE = re.compile("|".join(pattern.pattern for pattern, _ in _PATTERNS))
_OFFSET = re.compile(r":\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: \d{4})?$")
_LONGEST = 64
"""No date is written in more characters."""
_SAMPLE = 20


class DateStyle(NamedTuple):
    """How a column's dates are written.

    Attributes:
        format: A `strptime` format, `ISO`, `QUARTERS` or `WEEKS`.
            None if the column held date objects.
        zone: The time zone in which calendar parts are counted. None if the dates have none.
        last_year: The last of the hundred years that two digits can mean.
    """

    format: str | None = None
    zone: str | None = None
    last_year: int = LAST_SHORT_YEAR

    @property
    def declaration(self) -> str:
        """The entry of `kinds=` with which any of the column's cells are read in this way."""
        if self.format is None:
            return "date"
        if "%y" in self.format:
            return f"date:{self.format} until {self.last_year}"
        return f"date:{self.format}"


def is_stored_style(fields: Any) -> bool:
    """Tell whether a model file's entry is a `DateStyle`. Files of 0.2.0 have no last year."""
    match fields:
        case [str() | None, str() | None]:
            return True
        case [str() | None, str() | None, int(last_year)]:
            return 1000 <= last_year <= 9999
    return False


def holds_dates(column: pd.Series) -> bool:
    """Tell whether a column holds date objects, of whatever library."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    kinds = ("date", "datetime", "datetime64")
    return column.dtype == object and types.infer_dtype(column, skipna=True) in kinds


def style_of_text(texts: list[str], format_: str | None, name: str) -> DateStyle:
    """Return the style of a column's distinct cells, whose format was found or declared."""
    if format_ is None:
        return DateStyle()
    last_year = LAST_SHORT_YEAR
    if declared := _UNTIL.fullmatch(format_):
        format_ = declared[1]
        last_year = int(declared[2])
    elif "%y" in format_:
        last_year = _find_last_year(texts, format_, name)
    return DateStyle(format_, zone_of_text(texts, format_, last_year), last_year)


def _find_last_year(texts: list[str], format_: str, name: str) -> int:
    """Choose the hundred years that have a column's two-digit years in their middle."""
    years = np.unique(_parse(texts, format_).dropna().year)
    if not len(years):
        return LAST_SHORT_YEAR
    # Two digits go round in a circle, and the column ends where that has a wide gap.
    gap_after = np.diff(years, append=years[0] + 100)
    end = len(years) - 1
    if gap_after.max() >= _CLEARLY_WIDER * gap_after[end]:
        end = int(gap_after.argmax())
    last_year = int(years[end] + (gap_after[end] - 1) // 2)
    if np.sum(gap_after >= gap_after[end]) > 1:
        option = f'kinds={{{name!r}: "{DateStyle(format_, None, last_year).declaration}"}}'
        doubt = (
            f"Column {name!r} has years of two digits that do not show their century. They were "
            f"read as {last_year - 99} to {last_year}. Confirm or change the last year with "
            f"{option} (--kind on the command line)."
        )
        announce([Note(doubt, name, option=option, doubt=True)])
    return last_year


def find_format(texts: list[str], name: str) -> str | None:
    """Return the format that reads most of a column's distinct cells. None if they are no dates.

    Raises:
        DataError: If the cells do not show whether the day or the month comes first.
    """
    if not any(map(_ANY_SHAPE.fullmatch, _sample(texts))):
        return None
    is_iso = _parse(texts, ISO).notna()
    if is_iso.all():
        return ISO
    # ISO 8601 is accepted in any column, so the other cells decide the format.
    others = [text for text, iso in zip(texts, is_iso, strict=True) if not iso]
    readings = {format_: _parse(others, format_) for format_ in _likely_formats(others)}
    most = max((dates.notna().sum() for dates in readings.values()), default=0)
    if most + is_iso.sum() < MOSTLY * len(texts):
        return None
    if not most:
        return ISO
    tied = {format_: dates for format_, dates in readings.items() if dates.notna().sum() == most}
    return _one_of(tied, others[0], name)


def _sample(texts: list[str]) -> list[str]:
    step = 1 + len(texts) // _SAMPLE
    return [_respelled(text) for text in texts[::step]]


def _likely_formats(texts: list[str]) -> list[str]:
    """Return the formats that read most of a sample. One that fails is too slow to try on all."""
    sample = _sample(texts)
    counts: dict[str, int] = {}
    for pattern, formats in _PATTERNS[1:]:
        of_this_shape = sum(bool(pattern.fullmatch(text)) for text in sample)
        if 2 * of_this_shape > len(sample):
            counts |= {format_: _parse(sample, format_).notna().sum() for format_ in formats}
    most = max(counts.values(), default=0)
    return [format_ for format_, count in counts.items() if 0 < count == most]


def _one_of(readings: dict[str, pd.DatetimeIndex], example: str, name: str) -> str:
    """Choose among formats that read equally many cells, or refuse if nothing tells them apart."""
    best = _plausible(readings)
    if all(readings[format_].equals(readings[best[0]]) for format_ in best):
        return best[0]
    monthly = [format_ for format_ in best if _is_monthly(readings[format_].dropna())]
    if len(monthly) == 1:
        return monthly[0]
    rival = "year" if best[-1].startswith("%y") else "month"
    raise DataError(
        f"Column {name!r} holds dates such as {example!r}, and none shows whether the day or the "
        f'{rival} comes first. Declare it: kinds={{{name!r}: "date:{best[0]}"}} or '
        f'"date:{best[-1]}" (--kind on the command line), or "category" if they are not dates.'
    )


def _plausible(readings: dict[str, pd.DatetimeIndex]) -> list[str]:
    """Of formats that read equally many cells, drop the rare ones that nothing speaks for."""
    usual = [format_ for format_ in readings if not format_.startswith(("%y", "%m."))]
    if not usual:
        return list(readings)
    # Days that are read as years spread the dates over three decades.
    spans = {format_: dates.max() - dates.min() for format_, dates in readings.items()}
    year_first = (format_ for format_ in readings if format_.startswith("%y"))
    return usual + [format_ for format_ in year_first if spans[format_] < spans[usual[0]] / 2]


def _respelled(text: str) -> str:
    """Drop a date's weekday and ornaments, and put its time and zone in the plainest form."""
    text = text.strip()
    if len(text) > _LONGEST or not any(map(str.isdigit, text)):
        return ""
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    return text


def _is_monthly(dates: pd.DatetimeIndex) -> bool:
    """Tell the first or last of each month, over years, from the first days of each January."""
    at_one_end = (dates.day == 1).all() or dates.is_month_end.all()
    return bool(at_one_end) and dates.year.nunique() > 1 and dates.month.nunique() > 3


def _parse(texts: list[str], format_: str, last_year: int = LAST_SHORT_YEAR) -> pd.DatetimeIndex:
    """Return the dates in UTC, and NaT for a cell in another format."""
    dates = _parse_exactly([text.strip() for text in texts], format_)
    if format_ != ISO and len(unread := np.flatnonzero(np.isnat(dates))):
        dates[unread] = _parse_exactly([_respelled(texts[j]) for j in unread], format_)
    index = pd.DatetimeIndex(dates)
    return _in_century(index, last_year) if "%y" in format_ else index


def _parse_with_iso(texts: list[str], format_: str, last_year: int) -> pd.DatetimeIndex:
    """Parse a column, in which ISO 8601 is accepted beside its own format."""
    dates = _parse(texts, format_, last_year)
    return dates.where(dates.notna(), _parse(texts, ISO)) if dates.hasnans else dates


def _in_century(dates: pd.DatetimeIndex, last_year: int) -> pd.DatetimeIndex:
    """Move each date by whole centuries, into the hundred years that end with `last_year`."""
    centuries = (last_year - dates.year) // 100
    for count in centuries.dropna().unique():
        if count:
            dates = dates.where(centuries != count, dates + pd.DateOffset(years=100 * int(count)))
    return dates


def _parse_exactly(texts: list[str], format_: str) -> Array:
    """Try each way to write the time of day on the cells that are still `waiting` to be read."""
    cells = np.array(texts, dtype=object)
    dates = np.full(len(cells), np.datetime64("NaT", "us"))
    if format_ == ISO:
        # pandas would also take a bare year, or "today".
        waiting = np.flatnonzero([ISO_SHAPE.fullmatch(cell) is not None for cell in cells])
        formats = [ISO]
    elif format_ in (QUARTERS, WEEKS):
        cells = np.array([_first_day(cell) for cell in cells], dtype=object)
        waiting = np.flatnonzero(cells != "")
        formats = ["%Y %m" if format_ == QUARTERS else "%G %V %u"]
    else:
        waiting = np.flatnonzero([not cell.isalpha() for cell in cells])
        has_clock = "%H" in format_ or "%I" in format_
        formats = [format_] if has_clock else [format_ + clock for clock in _CLOCKS_AND_ZONES]
    for whole_format in formats:
        if not len(waiting):
            break
        found = pd.to_datetime(cells[waiting], format=whole_format, errors="coerce", utc=True)
        dates[waiting] = found.tz_localize(None).as_unit("us").to_numpy()
        waiting = waiting[found.isna()]
    return dates


def _first_day(text: str) -> str:
    """Spell a quarter as its year and first month, and a week as its year, number and Monday."""
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1]} {3 * int(quarter[2]) - 2}"
    week = _WEEK.fullmatch(text)
    return f"{week[1]} {week[2]} 1" if week else ""


def _offsets(texts: list[str]) -> list[str | None]:
    """Return the offset from UTC in which each cell ends, or None for a cell without one."""
    matches = (_OFFSET.search(text.strip()) if ":" in text else None for text in texts)
    return [match and match[1] for match in matches]


def zone_of_text(
    texts: list[str], format_: str = ISO, last_year: int = LAST_SHORT_YEAR
) -> str | None:
    """Return the zone of dates in text: that of one place, UTC for several, or None."""
    written = _offsets(texts)
    spans = {offset: _span(offset) for offset in set(written) if offset is not None}
    if not spans:
        return None
    if len(spans) == 1:
        return zones.name_of_offset(*spans.values())
    instants = _parse_with_iso(texts, format_, last_year).tz_localize("UTC")
    offsets = pd.TimedeltaIndex(pd.Series(written).map(spans))
    known = instants.notna() & offsets.notna()
    return zones.name_of_offsets(instants[known], offsets[known]) if known.any() else "UTC"


def _span(offset: str) -> datetime.timedelta:
    """Convert an offset such as +05:30, -08 or Z."""
    if offset.isalpha():
        return datetime.timedelta(0)
    digits = offset[1:].replace(":", "")
    span = datetime.timedelta(hours=int(digits[:2]) % 24, minutes=int(digits[2:] or 0) % 60)
    return -span if offset.startswith("-") else span


def zone_of(column: pd.Series) -> str | None:
    """Return the name of the zone of a column of date objects, or None if they have none."""
    objects = [zone for zone in _zone_objects(column) if zone is not None]
    if not objects:
        return None
    zoned = column.dropna()
    if column.dtype == object:
        zoned = zoned[[getattr(cell, "tzinfo", None) is not None for cell in zoned]]
    instants = pd.DatetimeIndex(pd.to_datetime(zoned, utc=True))
    if len(objects) == 1:
        return zones.name_of(objects[0], instants)
    return zones.name_of_offsets(instants, pd.TimedeltaIndex([cell.utcoffset() for cell in zoned]))


def _zone_objects(column: pd.Series) -> list[datetime.tzinfo | None]:
    """Return the different zones of a column's cells. None stands for a cell without one."""
    known = column.dropna()
    if column.dtype != object:
        known = known.iloc[:1]  # The dtype has one zone for all.
    objects = (getattr(cell, "tzinfo", None) for cell in known)
    # The zones of dateutil cannot be hashed.
    return list({repr(zone): zone for zone in objects}.values())


def seconds_of_text(texts: list[str], style: DateStyle, name: str) -> Array:
    """Convert dates in text, written in the column's own format or as ISO 8601, to seconds.

    They count from 1970 on the clock of the column's zone. A cell that is no date gives NaN.
    """
    format_ = style.format or find_format(texts, name) or ISO
    dates = _parse_with_iso(texts, format_, style.last_year)
    parsed = [text for text, missing in zip(texts, dates.isna(), strict=True) if not missing]
    for offset in set(_offsets(parsed)):
        _check_zone(offset is not None, style, name)
    return _seconds(dates, style)


def seconds_of_dates(column: pd.Series, style: DateStyle, name: str) -> Array:
    """Convert date objects to seconds, as `seconds_of_text` does."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    for zone in _zone_objects(column):
        _check_zone(zone is not None, style, name)
    return _seconds(pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None), style)


def _check_zone(has_zone: bool, style: DateStyle, name: str) -> None:
    if has_zone != (style.zone is not None):
        raise DataError(
            f"Column {name!r} mixes dates that have a time zone with dates that have none, within "
            "this table or between it and the training table. Give all of them a zone, or none."
        )


def _seconds(in_utc: pd.DatetimeIndex, style: DateStyle) -> Array:
    local = in_utc
    if style.zone is not None:
        local = in_utc.tz_localize("UTC").tz_convert(style.zone).tz_localize(None)
    microseconds = local.as_unit("us").to_numpy().view(np.int64)
    return np.where(local.isna(), np.nan, microseconds / 1e6)


def dates_of_seconds(seconds: Array, style: DateStyle) -> pd.Series:
    """Convert seconds back to dates, in the column's zone."""
    microseconds = np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64).view("datetime64[us]")
    dates = pd.Series(microseconds).where(~np.isnan(seconds))
    if style.zone is None:
        return dates
    summer_time = np.ones(len(dates), dtype=bool)
    return dates.dt.tz_localize(style.zone, ambiguous=summer_time, nonexistent="shift_forward")


def check_format(format_: Any, name: str) -> None:
    """Raise a `DataError` unless a declared format is one that `strptime` understands."""
    try:
        pd.to_datetime(["0"], format=format_, errors="coerce")
    except (ValueError, re.error) as error:
        raise DataError(f"The date format of column {name!r} cannot be used: {error}") from None

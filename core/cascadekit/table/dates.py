"""Recognises dates written as text, and converts dates to seconds and back."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from cascadekit.arrays import Array
from cascadekit.errors import DataError

ISO = "ISO8601"
QUARTERS, WEEKS = "quarters", "weeks"
"""The formats of 2024 Q1 and of 2024-W05, each of which stands for its first day."""
ISO_SHAPE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?")
MOSTLY = 0.9
"""If this share of a column's cells are dates or numbers, the rest are mistakes and not labels."""
LAST_SHORT_YEAR = 2049
"""A year of two digits lies in the hundred years that end with this one."""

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
    """

    format: str | None = None
    zone: str | None = None


def holds_dates(column: pd.Series) -> bool:
    """Tell whether a column holds date objects, of whatever library."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    kinds = ("date", "datetime", "datetime64")
    return column.dtype == object and types.infer_dtype(column, skipna=True) in kinds


def find_format(texts: list[str], name: str) -> str | None:
    """Find the format in which a column's dates are written.

    Args:
        texts: The column's distinct cells, without gaps.
        name: The column's name.

    Returns:
        The format that reads the most cells, or None if they are not mostly dates.

    Raises:
        DataError: If the cells do not show whether the day or the month comes first.
    """
    sample = [_respelled(text) for text in texts[:: 1 + len(texts) // _SAMPLE]]
    if not any(map(_ANY_SHAPE.fullmatch, sample)):
        return None
    is_iso = _parse(texts, ISO).notna()
    if is_iso.all():
        return ISO
    # ISO 8601 is accepted in any column, so the other cells decide the format.
    others = [text for text, iso in zip(texts, is_iso, strict=True) if not iso]
    sample = [_respelled(text) for text in others[:: 1 + len(others) // _SAMPLE]]
    read_of_sample = {
        format_: _parse(sample, format_).notna().sum()
        for pattern, formats in _PATTERNS[1:]
        if 2 * sum(bool(pattern.fullmatch(text)) for text in sample) > len(sample)
        for format_ in formats
    }
    # A failing format is slow, so only the best on the sample read the whole column.
    readings = {
        format_: _parse(others, format_)
        for format_, count in read_of_sample.items()
        if count == max(read_of_sample.values())
    }
    most = max((dates.notna().sum() for dates in readings.values()), default=0)
    if most + is_iso.sum() < MOSTLY * len(texts):
        return None
    if not most:
        return ISO
    best = _plausible({f: dates for f, dates in readings.items() if dates.notna().sum() == most})
    if all(readings[format_].equals(readings[best[0]]) for format_ in best):
        return best[0]
    monthly = [format_ for format_ in best if _is_monthly(readings[format_].dropna())]
    if len(monthly) == 1:
        return monthly[0]
    rival = "year" if best[-1].startswith("%y") else "month"
    raise DataError(
        f"Column {name!r} holds dates such as {others[0]!r}, and none shows whether the day or the "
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


def _parse(texts: list[str], format_: str) -> pd.DatetimeIndex:
    """Return the dates in UTC, and NaT for a cell in another format."""
    dates = _parse_exactly([text.strip() for text in texts], format_)
    if format_ != ISO and len(unread := np.flatnonzero(np.isnat(dates))):
        dates[unread] = _parse_exactly([_respelled(texts[j]) for j in unread], format_)
    index = pd.DatetimeIndex(dates)
    if "%y" in format_:
        return index.where(index.year <= LAST_SHORT_YEAR, index - pd.DateOffset(years=100))
    return index


def _parse_exactly(texts: list[str], format_: str) -> Array:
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


def _offsets(texts: list[str]) -> set[str | None]:
    """Return the offsets from UTC in which the cells end. None stands for a cell without one."""
    matches = (_OFFSET.search(text.strip()) if ":" in text else None for text in texts)
    offsets = {match and match[1] for match in matches}
    return {"Z" if offset in ("UTC", "GMT") else offset for offset in offsets}


def zone_of_text(texts: list[str]) -> str | None:
    """Return the zone of dates in text: that of one place, UTC for several, or None."""
    noons = sorted(pd.Timestamp(f"2000-01-01T12:00{offset}") for offset in _offsets(texts) - {None})
    if not noons:
        return None
    # Offsets an hour apart are summer and winter time. In summer time, midnight keeps its day.
    return str(noons[0].tz) if noons[-1] - noons[0] <= pd.Timedelta(hours=1) else "UTC"


def zone_of(column: pd.Series) -> str | None:
    """Return the name of the zone of a column of date objects, or None if they have none."""
    known = column.dropna()
    zone = getattr(known.iloc[0], "tzinfo", None) if len(known) else None
    if zone is None:
        return None
    try:
        pd.Timestamp(0, tz=str(zone))
    except (KeyError, ValueError):  # A zone object without a name that could be saved.
        return "UTC"
    return str(zone)


def seconds_of_text(texts: list[str], style: DateStyle, name: str) -> Array:
    """Convert dates in text, written in the column's own format or as ISO 8601, to seconds.

    Returns:
        Seconds since 1970 on the clock of the column's zone. NaN for a cell that is no date.

    Raises:
        DataError: If the cells have a time zone and the column has none, or the reverse.
    """
    dates = _parse(texts, style.format or find_format(texts, name) or ISO)
    if dates.hasnans:
        dates = dates.where(dates.notna(), _parse(texts, ISO))
    parsed = [text for text, missing in zip(texts, dates.isna(), strict=True) if not missing]
    for offset in _offsets(parsed):
        _check_zone(offset is not None, style, name)
    return _seconds(dates, style)


def seconds_of_dates(column: pd.Series, style: DateStyle, name: str) -> Array:
    """Convert date objects to seconds, as `seconds_of_text` does."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.notna().any():
        _check_zone(zone_of(column) is not None, style, name)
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

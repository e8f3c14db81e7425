"""Spells the dates and durations of workbooks, which store both as a number of days."""

from datetime import datetime, timedelta
from typing import Literal

TimeFormat = Literal["date", "clock", "elapsed"]
"""What a cell's format shows: a day, only hours or less, or hours that run past 24."""

FIRST_SAFE_DAY = datetime(1900, 3, 1)
"""Excel counts a 29 February 1900, so spreadsheets disagree on the days before this one."""

_EPOCH_1900 = datetime(1899, 12, 30)
_EPOCH_1904 = datetime(1904, 1, 1)
_FALSE_LEAP_DAY = 60
_DAY = timedelta(days=1)


def duration_text(span: timedelta, hour_digits: int = 1) -> str:
    """Spell a duration as hours, minutes and seconds: `26:00:00`, or `-0:00:12.34`."""
    sign = "-" if span < timedelta(0) else ""
    seconds, microseconds = divmod(abs(span) // timedelta(microseconds=1), 10**6)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    fraction = f".{microseconds:06}".rstrip("0") if microseconds else ""
    return f"{sign}{hours:0{hour_digits}}:{minutes:02}:{seconds:02}{fraction}"


def serial_text(days: float, shown: TimeFormat, from_1904: bool) -> str | None:
    """Spell a cell of xlsx that is shown as a date or a time. None if no calendar reaches it."""
    try:
        if shown == "elapsed":
            return duration_text(timedelta(days))
        # Under a clock's format, 26 hours show as 2:00, and so does a whole date with that time.
        is_duration = shown == "clock" and days < 366
        is_before_first_day = not from_1904 and 0 <= days < 1
        if is_duration or is_before_first_day:
            return duration_text(timedelta(days), hour_digits=2)
        return str(_date(days, from_1904)).removesuffix(" 00:00:00")
    except (OverflowError, ValueError):
        return None


def serial_of(date: datetime) -> float:
    """Return the number that xlsx stores for a date from `FIRST_SAFE_DAY` on."""
    return (date - _EPOCH_1900) / _DAY


def _date(days: float, from_1904: bool) -> datetime:
    epoch = _EPOCH_1904 if from_1904 else _EPOCH_1900
    if not from_1904 and 0 < days < _FALSE_LEAP_DAY:
        epoch += _DAY
    # The digits that programs store of a date do not reach to microseconds.
    return epoch + timedelta(milliseconds=round(days * 86_400_000))

"""Reads durations and times of day: 2:22:54, 1:30 PM, 3h 20m and 1 days 02:00:00."""

import datetime
import re
from typing import Any

import pandas as pd

from cascadekit.table.numbers import number_in

_CLOCK = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([AP])M)?", re.IGNORECASE)
_DAYS_AND_CLOCK = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?")
_PART = r"\d+(?:\.\d+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
_ONE_PART = re.compile(_PART)
_PARTS = re.compile(f"{_PART}(?: ?{_PART})+")
_PADDED = re.compile(r"\b0\d")
_MANY_CLOCKS = 32


def seconds_in(cell: Any) -> float | None:
    """Return the seconds in a duration or since midnight, or None if the cell is neither."""
    if isinstance(cell, datetime.time):
        cell = cell.isoformat()
    if isinstance(cell, str) and (clock := _CLOCK.fullmatch(cell.strip())):
        minus, hours, minutes, seconds, half = clock.groups()
        hours = int(hours)
        if half:
            hours = hours % 12 + (12 if half in "Pp" else 0)
        total = 3600 * hours + 60 * int(minutes) + float(seconds or 0)
        return -total if minus else total
    if isinstance(cell, str) and number_in(cell) is None:
        # pandas spells days with a capital.
        cell = pd.to_timedelta(re.sub(r"d\b", "D", cell), errors="coerce")
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else None


def are_durations(texts: list[str], declared: bool) -> bool:
    """Tell whether a column's different cells are all durations, or all times of day.

    A column that is `declared` to hold numbers holds no ratios.
    """
    if all(_CLOCK.fullmatch(text) or _DAYS_AND_CLOCK.fullmatch(text) for text in texts):
        # Beside 1:02:10, the cell 58:30 would be minutes and seconds.
        is_one_form = len({text.count(":") for text in texts}) == 1
        return is_one_form and (declared or not _may_be_ratios(texts))
    # With one part each, the cells are amounts that keep their unit, and 5m may be metres.
    are_parts = all(_PARTS.fullmatch(text) or _ONE_PART.fullmatch(text) for text in texts)
    return are_parts and any(map(_PARTS.fullmatch, texts))


def _may_be_ratios(texts: list[str]) -> bool:
    """Tell blends and dilutions, such as 50:50 and 1:20, from times."""
    if len(texts) > _MANY_CLOCKS or not all(re.fullmatch(r"[\d:]+", text) for text in texts):
        return False
    totals = {sum(map(int, text.split(":"))) for text in texts}
    return totals == {100} or not any(map(_PADDED.search, texts))

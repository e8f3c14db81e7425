"""Reads quantities that are written for people: $1,200.50, 12.5%, 40 mg and 2:22:54."""

import re

_SIGNS = "[$€£¥₹]"
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?"
_QUANTITY = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>{_SIGNS}?) ?(?P<digits>-?{_DIGITS})"
    rf"(?P<after> ?(?:%|°[CF]?|{_SIGNS})| [^\W\d_][\w/]{{0,9}})?"
)
_DECIMAL_COMMA = re.compile(rf"[+-]?\d[\d.]*(,\d+)?( ?(%|{_SIGNS}))?")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_DAYS_AND_CLOCK = re.compile(r"-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?")


def quantity_in(text: str) -> tuple[float, str] | None:
    """Return the number that a text spells, with its unit or "". None if it spells none."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        return None
    number = float(match["digits"].replace(",", ""))
    unit = match["before"] + (match["after"] or "").strip()
    return -number if match["sign"] == "-" else number, unit


def shared_unit(texts: list[str]) -> str | None:
    """Return the one unit of these quantities, which may be "". None if they have no one unit."""
    units = set()
    for text in texts:
        if (quantity := quantity_in(text)) is None:
            return None
        units.add(quantity[1])
    return max(units, default="") if len(units - {""}) <= 1 else None


def have_decimal_commas(texts: list[str]) -> bool:
    """Tell whether texts are numbers such as 12,5."""
    are_numbers = all(_DECIMAL_COMMA.fullmatch(text.strip()) for text in texts)
    return are_numbers and 2 * sum("," in text for text in texts) > len(texts)


def clock_seconds(text: str) -> float | None:
    """Return the seconds in hours:minutes or hours:minutes:seconds, or None for another text."""
    match = _CLOCK.fullmatch(text.strip())
    return match and 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3] or 0)


def are_durations(texts: list[str]) -> bool:
    """Tell whether texts are times of day or durations, all written in one way."""
    if all(_DAYS_AND_CLOCK.fullmatch(text) for text in texts):
        return True
    # Beside 1:02:10, the cell 58:30 would be minutes and seconds.
    are_clocks = all(_CLOCK.fullmatch(text.strip()) for text in texts)
    return are_clocks and len({text.count(":") for text in texts}) == 1

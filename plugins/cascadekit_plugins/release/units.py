"""What headers say: their units, and which of them are times or statistics."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from cascadekit import DataError, ParameterError

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}
TIME_WORDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "h"),
    **dict.fromkeys(("d", "day", "days"), "d"),
    **dict.fromkeys(("w", "wk", "week", "weeks"), "w"),
}

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
# A mass or an amount of substance, alone or per area or volume: "µg", "mg/cm2", "ng_ml".
_QUANTITY = re.compile(
    r"(?<![^\W_])(?P<amount>(?:[mnpuµμ]|mc)g|[mnpuµμ]mol|(?:micro|milli|nano)grams?"
    r"|(?-i:g|mol|IU))"
    r"(?:[ _/·]+(?:per[ _])?(?:(?P<area>[cm]?m\^?[-⁻]?[2²])|(?P<volume>[mµμu]?l)(?:-1)?))?"
    r"(?:[ _](?:released|permeated|dissolved))?$",
    re.IGNORECASE,
)
# "30", "t = 0,5 h", "T30", "Q30", "X30.min", "Day 7", "% released at 30 min", "2 h (%)".
_TIME_HEADER = re.compile(
    r"(?P<prefix>t|[xq](?=\d)|time|(?P<before>day|week|hour)"
    r"|(?:% ?)?(?:released?|dissolved)(?:[ _.](?:at|after))?)?"
    r"[\s_=(]*(?P<dot>\.?)(?P<number>\d*[.,]?\d+)[\s_.(]*(?P<unit>[a-z]*)\.?\)?"
    r"(?: ?[(\[]%[)\]])?\**",
    re.IGNORECASE,
)
_MEAN = "mean|average|avg"
_SPREAD = r"s\.?d\.?|std|st?d?\.? ?dev\.?|sem?|rsd|cv|min|max"
# "SD", "%RSD", "F1 mean", "SD (2)": a statistic, perhaps after the name of what it describes.
STATISTIC = re.compile(
    rf"(?:(?P<of>.+?)[ _-]+)??[%±(]* ?(?:(?P<mean>{_MEAN})|{_SPREAD})\)?(?: ?%| ?\(.*\))?:?",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def words_of(header: Hashable) -> list[str]:
    """Split a header such as `timeMin`, `time_min` or `Time (min)` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header))
    return re.findall(r"[^\W_]+", spaced.lower())


def bracketed(header: Hashable) -> str:
    """Return what stands in the brackets that end a header, or an empty string."""
    found = _BRACKETS.search(str(header))
    return found[1].strip() if found else ""


def time_unit_of(header: Hashable, declared: str | None = None) -> str | None:
    """Return the unit of a column of times: the one that ends its header, or the declared one."""
    if declared is not None and declared not in SECONDS:
        raise ParameterError(f"`time_unit` must be one of {tuple(SECONDS)}: got {declared!r}.")
    words = words_of(bracketed(header) or header)
    written = TIME_WORDS.get(words[-1]) if words and "sqrt" not in words else None
    if declared and written and declared != written:
        raise ParameterError(
            f"The header {header!r} gives the times in {written}, but `time_unit` (--time-unit on "
            f"the command line) is {declared!r}. Correct one of them."
        )
    return declared or written


def time_label(time: Hashable, unit: str | None) -> str:
    """Return the name of a column of times, with its unit unless the name has it."""
    return f"{time} ({unit})" if unit and not time_unit_of(time) else str(time)


def listed(times: Iterable[float]) -> str:
    """Write times for people."""
    return ", ".join(f"{time:g}" for time in times)


class Quantity(NamedTuple):
    """The unit of a column of release that is no share of the dose. Unknown parts are empty."""

    amount: str = ""
    area: str = ""
    volume: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, self))


def quantity_of(header: Hashable) -> Quantity:
    """Return the unit that ends a header such as `Permeated (µg/cm2)` or `release_mg`."""
    text = bracketed(header) or str(header).strip()
    found = _QUANTITY.search(text)
    # A lone letter outside brackets, as in "batch g", is a name.
    if found and found[0] == "g" and not bracketed(header):
        return Quantity()
    # In "Tablet 50 mg" the amount is a strength, and no unit of the column.
    if not found or re.search(r"\d[ _]*$", text[: found.start()]):
        return Quantity()
    return Quantity(found["amount"], found["area"] or "", found["volume"] or "")


def is_time_like(header: str) -> bool:
    """Tell whether a header is written like a time."""
    return _TIME_HEADER.fullmatch(header.strip()) is not None


def header_series(headers: Sequence[Hashable]) -> dict[str, list[Hashable]]:
    """Group the headers that are written like a time: X1 to X3 are apart from Q1 to Q8.

    Those that can be nothing else, as plain numbers or with a unit, are under the empty text.
    """
    series: dict[str, list[Hashable]] = {}
    for header in headers:
        if match := _TIME_HEADER.fullmatch(str(header).strip()):
            prefix = "" if match["unit"] or match["before"] else match["prefix"] or ""
            series.setdefault(prefix.lower(), []).append(header)
    # Time zero needs no unit, as in "t0", "t30min".
    for prefix in [prefix for prefix in series if prefix and "" in series]:
        if len(series[prefix]) == 1 and not re.search("[1-9]", str(series[prefix][0])):
            series[""] += series.pop(prefix)
    return series


def header_times(headers: Sequence[Hashable]) -> tuple[dict[Hashable, float], str | None]:
    """Return the headers that are times, with their values in the smallest unit, and that unit."""
    matches = {h: m for h in headers if (m := _TIME_HEADER.fullmatch(str(h).strip()))}
    units = [_unit_in(header, match) for header, match in matches.items()]
    seconds = [SECONDS[unit] if unit else 1 for unit in units]
    values = _numbers_in(list(matches.values()), seconds)
    used = {unit for unit, value in zip(units, values, strict=True) if value}
    if None in used and len(used) > 1:
        raise DataError("Some times in the header have a unit and some have none. Give each one.")
    smallest = min(filter(None, used), key=SECONDS.__getitem__, default=None)
    step = SECONDS[smallest] if smallest else 1
    times = (value * factor / step for value, factor in zip(values, seconds, strict=True))
    return dict(zip(matches, times, strict=True)), smallest


def _unit_in(header: Hashable, match: re.Match[str]) -> str | None:
    word = (match["unit"] or match["before"] or "").lower()
    if word and word not in TIME_WORDS:
        raise DataError(f"The header {header!r} has an unknown unit. Use s, min, h, d or w.")
    return TIME_WORDS.get(word)


def _numbers_in(matches: list[re.Match[str]], seconds: list[int]) -> list[float]:
    """Read the numbers. `t.5` is 5 or 0.5, and `1,440` is 1440 or 1.44: the others decide."""
    as_decimal = [_number(match, separators=False) for match in matches]
    as_separator = [_number(match, separators=True) for match in matches]
    if as_decimal == as_separator:
        return as_decimal

    def rises(values: list[float]) -> bool:
        times = (value * factor for value, factor in zip(values, seconds, strict=True))
        return all(before < after for before, after in pairwise(times))

    dotted = [match["number"] for match in matches if match["dot"] and match["prefix"]]
    # Nobody writes 0.1 as `.10`, and in `t.0.5` the first dot cannot be a decimal point.
    is_padded = any(re.match(r"0\d", number) for number in dotted)
    if not is_padded and any(number.endswith("0") or "." in number for number in dotted):
        return as_separator
    if rises(as_decimal) != rises(as_separator):
        return as_decimal if rises(as_decimal) else as_separator
    place = next(j for j, value in enumerate(as_decimal) if value != as_separator[j])
    raise DataError(
        f"The header {matches[place][0]!r} could be the time {as_separator[place]:g} or "
        f"{as_decimal[place]:g}. Write the times in the headers as plain numbers, such as "
        f"'{as_separator[place]:g}' or '{as_decimal[place]:g}'."
    )


def _number(match: re.Match[str], separators: bool) -> float:
    """Read one number, with its doubtful dot or comma as a separator or as a decimal mark."""
    text = match["number"]
    if separators and _THOUSANDS.fullmatch(text):
        return float(text.replace(",", ""))
    text = text.replace(",", ".")
    follows_word = match["prefix"] and match.end("prefix") == match.start("dot")
    if match["dot"] and "." not in text and not (separators and follows_word):
        text = f"0.{text}"
    return float(text)

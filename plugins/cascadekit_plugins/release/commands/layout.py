"""Tells from a lab's table which columns hold times and release, and which rows are summaries."""

import re
from collections.abc import Sequence
from typing import Any

import click

from cascadekit import DataError
from cascadekit.cli.support import find_column, note

# The surest patterns come first.
USUAL_NAMES = {
    "time": (r"\btime\b", r"^(minutes?|min|hours?|h|days?)\b", r"^t\b"),
    "release": (r"\b(released?|dissolved)\b", r"\bdissolution\b"),
}
MEAN, SPREAD = "mean|average|avg", r"s\.?d\.?|std|st?d?\.? ?dev\.?|sem?|rsd|cv"
# "SD", "%RSD", "F1 mean", "SD (2)": a statistic, perhaps after the name of what it describes.
SUMMARY = re.compile(
    rf"(?:(?P<of>.+?)[ _-]+)??[%±(]* ?(?:(?P<mean>{MEAN})|{SPREAD})\)?(?: ?%| ?\(.*\))?:?",
    re.IGNORECASE,
)
COUNTER = re.compile(r"#|(?:s|sl|sr)?\W*n[or]\.?|index|row|point|sample|column \d+", re.IGNORECASE)


def find_role(sheet: Any, names: Sequence[str], role: str, given: str | None) -> str:
    """Return the column of `"time"` or `"release"`: the one given, or the one so named."""
    if given is not None:
        return find_column(sheet.names, given)
    if len(found := _usual(names, role)) != 1:
        raise click.UsageError(
            f"Name the column of {role} with --{role} ({', '.join(found or names[:12])}), "
            "or pass --wide for a wide table."
        )
    return found[0]


def time_headers(sheet: Any, names: Sequence[str]) -> list[str]:
    """Return the headers that are times if each row is a profile, or none if each column is."""
    from cascadekit_plugins.release.profiles import header_times

    if named := _usual(names, "time", alone=True):
        # In the corner of a table, "Time" may describe the column below it or the row beside it.
        beside = [name for name in names if name not in named]
        if len(beside) < 2 or not all(re.match(r"[\d.,]+ ?[a-z]*$", name) for name in beside):
            return []
        labels = sheet.labels(named[0]).dropna()
        if labels.str.match(r"[^\W\d]").all():
            return list(map(str, header_times(beside)))
        if _counts(labels) and not _counts(beside):
            raise _which_way(named[0])
        return []
    headers = list(map(str, header_times(names)))
    if len(headers) < 2:
        raise DataError(
            "Found no times. Name their column with --time, or write them as headers, "
            "such as '30 min'."
        )
    first = names[0]
    if first not in headers and _counts([name.lstrip("Tt ") for name in headers]):
        labels = sheet.labels(first).dropna()
        if labels.str.fullmatch(r"[\d.,]+").all() and not _counts(labels):
            raise _which_way(first)
    return headers


def profile_columns(sheet: Any, names: Sequence[str]) -> list[str]:
    """Return those of the columns beside the times that hold profiles, and name the others."""
    parts = {name: found for name in names if (found := SUMMARY.fullmatch(name))}
    means = {part["of"]: name for name, part in parts.items() if part["mean"]}
    # "Drug SD" may be a solid dispersion, unless "Drug" or "Drug mean" stands beside it.
    described = {None, *names, *means}
    spreads = {name for name, part in parts.items() if not part["mean"] and part["of"] in described}
    reasons = {name: "a spread" if name in spreads else _no_profile(sheet, name) for name in names}
    units = [name for name in names if not reasons[name] and name not in means.values()]
    for owner, name in means.items():
        if any(unit.startswith(owner or "") for unit in units):
            reasons[name] = "a mean of others"
    if skipped := [f"{name!r} ({why})" for name, why in reasons.items() if why]:
        note(f"Left out {', '.join(skipped)}. To choose the profiles, list them in --release.")
    return [name for name in names if not reasons[name]]


def without_summary_rows(sheet: Any) -> Any:
    """Leave out rows such as Mean and SD, which would pass for tablets or products."""
    for name in sheet.text_columns():
        labels = sheet.labels(name).dropna()
        parts = {label: SUMMARY.fullmatch(label) for label in labels.unique()}
        plain = {label: part for label, part in parts.items() if part and not part["of"]}
        means = [label for label, part in plain.items() if part["mean"]]
        # On its own among words, "average" is a grade, like "fine" and "coarse".
        graded = len(plain) == 1 and all(label.isalpha() for label in parts)
        if means and not (graded and means[0].lower() == "average"):
            # Where there are no units, the means are the profiles.
            unwanted = plain.keys() - (means if len(plain) == len(parts) else [])
            if len(rows := labels.index[labels.isin(unwanted)]):
                kinds = ", ".join(sorted(unwanted))
                note(f"Rows left out as summaries ({kinds}): {len(rows)}, from row {rows[0]}.")
                sheet = sheet.take(sheet.rows.difference(rows))
    return sheet


def _no_profile(sheet: Any, name: str) -> str:
    if COUNTER.fullmatch(name) and _counts(sheet.labels(name)):
        return "row numbers"
    if _usual([name], "time", alone=True) and re.match("time|min|hour|day", name, re.IGNORECASE):
        return "times"
    column = sheet.column(name)
    return "empty" if column.isna().all() else "" if column.dtype.kind in "iuf" else "no numbers"


def _usual(names: Sequence[str], role: str, alone: bool = False) -> list[str]:
    """Return the columns whose names suggest this role; if `alone`, only those with no digit."""
    spaced = {name: re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names}
    matches = ([name for name in names if re.search(p, spaced[name])] for p in USUAL_NAMES[role])
    found = next(filter(None, matches), list[str]())
    plain = [name for name in found if not re.search(r"\d", name)]
    return plain if alone else plain or found


def _counts(labels: Any) -> bool:
    """Tell whether labels run 1, 2, 3 or 0, 1, 2, as the numbers of tablets and rows do."""
    labels = list(labels)
    return any(labels == [str(n) for n in range(first, first + len(labels))] for first in (0, 1))


def _which_way(name: str) -> DataError:
    return DataError(
        f"The times could be in column {name!r} or in the header. If they are in that column, "
        "name it with --time; if it names the profiles, with --by."
    )

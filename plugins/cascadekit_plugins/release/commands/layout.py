"""Finds a wide sheet's vessels and their batches, and the rows and columns that sum them up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release.commands.roles import SAYS_RELEASE
from cascadekit_plugins.release.units import STATISTIC, bracketed, quantity_of
from cascadekit_plugins.release.wide import COMPLETE, LEVEL, PROFILE, RISES

# "F1 vessel 2", "F1_V2", "Tablet 3": a unit, perhaps after the name of its batch.
VESSEL = re.compile(
    r"(?:(?P<batch>.+?)[ _.-]+)??"
    r"(?P<unit>(?:vessel|v|tablet|tab|capsule|unit|cell|replicate|rep)[ _.#-]*\d+)",
    re.IGNORECASE,
)
NUMBERED = re.compile(r"(?P<stem>.+)(?P<mark>[ _.#-])\d+")


class Owner(NamedTuple):
    """Whose release a column holds. `unit` is None where the column is a profile by itself."""

    batch: str
    unit: str | None


def owners_of(sheet: support.Sheet, names: Sequence[str], split: str | None) -> dict[str, Owner]:
    """Tell each column's batch and vessel from the header.

    Vessels stand under their batch's name in an upper row, repeat that name, follow it under
    empty headers, or are called vessels. With `split`, a header is batch, `split`, vessel.
    """
    texts = {name: without_unit(sheet.headers[name].text) for name in names}
    if split and not any(split in text for text in texts.values()):
        raise DataError(f"No header of a profile has the {split!r} of --split.")
    batches: dict[str, str] = {}
    labels: dict[str, str] = {}
    before = ""
    for name, text in texts.items():
        above = without_unit(sheet.headers[name].above)
        vessel = VESSEL.fullmatch(text)
        if split and split in text:
            batches[name], _, labels[name] = text.rpartition(split)
        elif split and text:
            batches[name], labels[name] = text, text  # As the first of A, A.1, A.2.
        elif vessel and vessel["batch"]:
            batches[name], labels[name] = vessel["batch"], vessel["unit"]
        elif above and not SAYS_RELEASE.search(above.split()[-1]):
            batches[name], labels[name] = above, text
        elif vessel:
            batches[name], labels[name] = "all", text
        else:
            batches[name], labels[name] = text or before or name, ""
        before = batches[name]
    sizes = Counter(batches.values())
    if max(sizes.values(), default=0) == 1 and not any(labels.values()):
        _note_numbered_headers(list(texts.values()))
        return {name: Owner(name, None) for name in names}
    owners: dict[str, Owner] = {}
    seen: Counter[str] = Counter()
    for name, batch in batches.items():
        seen[batch] += 1
        owner = Owner(batch, labels[name] or str(seen[batch]))
        if owner in owners.values():
            raise DataError(
                f"Two columns are vessel {owner.unit!r} of batch {batch!r}. Write each batch's "
                "name above its vessels, or list the columns to use in --release."
            )
        owners[name] = owner
    return owners


def _note_numbered_headers(texts: list[str]) -> None:
    """Point out headers such as A_1, A_2, B_1: they name vessels, or else formulations."""
    numbered = [match for text in texts if (match := NUMBERED.fullmatch(text))]
    stems = Counter(match["stem"] for match in numbered)
    if len(stems) > 1 and min(stems.values()) > 1:
        first = numbered[0]
        support.note(
            f"Each column is a profile by itself. If {first[0]!r} is a vessel of batch "
            f"{first['stem']!r}, pass --split {first['mark']!r}."
        )


def without_unit(text: str) -> str:
    """Return a header cell without a closing `(%)` or `(µg)`."""
    unit = bracketed(text)
    if unit and (unit == "%" or quantity_of(text).amount):
        return text[: text.rindex(unit) - 1].strip()
    return text


def profile_columns(sheet: support.Sheet, shapes: dict[str, str], split: str | None) -> list[str]:
    """Return those of the columns beside the times that hold profiles, and name the others."""
    reasons = {name: "" if shape in PROFILE else shape for name, shape in shapes.items()}
    numeric = []
    for name, shape in shapes.items():
        is_statistic = STATISTIC.fullmatch(sheet.headers[name].text)
        if shape in LEVEL and not is_statistic and _is_vessel(sheet, name, split):
            reasons[name] = ""  # A tablet that fails must count against its batch.
        if not reasons[name] or (is_statistic and shape in LEVEL):
            numeric.append(name)
    statistics = {n: m for n in numeric if (m := STATISTIC.fullmatch(sheet.headers[n].text))}
    block: list[str] = []
    has_mean = False
    for place, name in enumerate(numeric):
        previous = numeric[place - 1] if place else None
        if previous and sheet.headers[previous].above != sheet.headers[name].above:
            block, has_mean = [], False
        if name not in statistics:
            block, has_mean = [name] if previous in statistics else [*block, name], False
            continue
        owner = statistics[name]["of"] or ""
        plain = [other for other in numeric if other not in statistics]
        units = [other for other in plain if other.startswith(owner)] if owner else block
        if not statistics[name]["mean"]:
            has_mean = has_mean or (len(units) == 1 and units[0] == owner)
        reasons[name] = reasons[name] or _why_a_statistic(
            sheet, name, statistics[name], units, has_mean
        )
        has_mean = has_mean or bool(statistics[name]["mean"])
    kept = [name for name in shapes if not reasons[name]]
    for name in kept if RISES in map(shapes.get, kept) else ():
        if shapes[name] == COMPLETE and not _is_vessel(sheet, name, split):
            raise DataError(
                f"Column {name!r} {COMPLETE}: it may be a very rapid release, or something else, "
                "such as a weight. List the columns of profiles in --release."
            )
    if skipped := [f"{name!r} ({why})" for name, why in reasons.items() if why]:
        support.note(
            f"Left out {', '.join(skipped)}. To choose the profiles, list them in --release."
        )
    return [name for name in shapes if not reasons[name]]


def _is_vessel(sheet: support.Sheet, name: str, split: str | None) -> bool:
    """Tell whether a header declares one of a batch's vessels, in a way that `owners_of` reads."""
    text, above, _ = sheet.headers[name]
    text = without_unit(text)
    repeats = sum(other.text == sheet.headers[name].text for other in sheet.headers.values()) > 1
    is_numbered = text[-1:].isdigit() and (above or (split and split in text))
    return bool(not text or repeats or is_numbered or VESSEL.fullmatch(text))


def _why_a_statistic(
    sheet: support.Sheet, name: str, label: re.Match[str], units: list[str], has_mean: bool
) -> str:
    """Say why a column named like a statistic is no profile: "SD" is a solid dispersion too."""
    kind = "a mean of others" if label["mean"] else "a spread"
    values = sheet.numbers(name).to_numpy(float)
    if label["mean"] and not units:
        return ""
    if not label["mean"] and has_mean:
        return kind
    if not units:
        return ""
    word = label[0].removeprefix(label["of"] or "").strip(" _-")
    if support.is_statistic(word, values, np.array([sheet.numbers(unit) for unit in units], float)):
        return kind
    known = values[~np.isnan(values)]
    if known[-1] <= known[0] or known[-1] < 0.8 * known.max():
        return "no cumulative release"
    raise DataError(
        f"Column {name!r} is named like a statistic, but is not that of the columns before it. "
        "List the columns of profiles in --release."
    )


def without_summary_rows(sheet: support.Sheet) -> support.Sheet:
    """Leave out rows such as Mean and SD, which would pass for tablets or products."""
    for name in sheet.text_columns():
        labels = sheet.labels(name).dropna()
        matches = {label: STATISTIC.fullmatch(label) for label in labels.unique()}
        statistics = {label: m for label, m in matches.items() if m and not m["of"]}
        means = [label for label, match in statistics.items() if match["mean"]]
        others = labels[~labels.isin(list(statistics))]
        if not means:
            continue
        if others.empty:
            unwanted = statistics.keys() - means  # There are no units: the means are the profiles.
        elif len(statistics) > len(means) or others.str.fullmatch(r"\d+").all():
            unwanted = set(statistics)  # Beside an SD, or among numbered tablets, it is no name.
        elif _are_means(sheet, labels, means):
            unwanted = set(means)
        elif all(label.lower() == "average" for label in means):
            continue  # A grade, like "fine" and "coarse".
        else:
            raise DataError(
                f"Row {labels.isin(means).idxmax()} is labelled {means[0]!r} in column {name!r}, "
                "but is not the mean of the rows above it. Delete it, or rename it."
            )
        if len(rows := labels.index[labels.isin(list(unwanted))]):
            kinds = ", ".join(sorted(unwanted))
            support.note(f"Rows left out as summaries ({kinds}): {len(rows)}, from row {rows[0]}.")
            sheet = sheet.take(sheet.rows.difference(rows))
    return sheet


def _are_means(sheet: support.Sheet, labels: pd.Series, means: list[str]) -> bool:
    """Tell whether each row so labelled is the mean of the rows since the one before it."""
    numbers = sheet.frame(name for name in sheet.names if name not in sheet.text_columns())
    numbers = numbers.select_dtypes("number").loc[labels.index].to_numpy(float)
    ends = np.flatnonzero(labels.isin(means))
    starts = np.r_[0, ends[:-1] + 1]
    return all(
        end > start and support.is_statistic("mean", numbers[end], numbers[start:end])
        for start, end in zip(starts, ends, strict=True)
    )

"""Finds the features that number the rows or the replicates, whatever their names.

Such a column may be a quantity, so it stays a feature. But rows that differ in nothing else may be
replicates, and are held out together, which is safe in either reading.
"""

import re
from collections.abc import Collection

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.table import identifiers
from cascadekit.table.columns import Columns
from cascadekit.table.equal_rows import equal_rows
from cascadekit.table.identifiers import FEWEST_COUNTED, HEAD_ROWS, NEARLY_ALL
from cascadekit.table.notes import Note
from cascadekit.table.table import Table
from cascadekit.text import words

_MOST_TESTED = 8
"""More candidates are the columns of a questionnaire or a design, and cost time to test."""
_MOST_ROWS = 5000
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII")


def find_numbering(table: Table, declared: Collection[str]) -> None:
    """Enter such features in the schema's `numbering`, each with a note."""
    columns = table.columns
    values = table.values
    used = [j for j, name in enumerate(columns.names) if name not in columns.unused]
    if len(values) < FEWEST_COUNTED:
        return
    # A table's only feature is meant as one, unless its name says otherwise.
    if len(used) < 2 and not any(identifiers.is_key(table, j) for j in used):
        return
    could_count = _whole_or_rising(values)
    suspects = [j for j in used if could_count[j] and columns.names[j] not in declared]
    suspects = [j for j in suspects if columns.names[j] not in {*columns.units, *columns.verbatim}]
    if not suspects:
        return

    of_rows = _numbering_rows(table, suspects, used)
    others = [j for j in used if j not in of_rows]
    of_replicates = _numbering_replicates(table, [j for j in suspects if j in others], others)
    for what, found in (("rows", of_rows), ("replicates", of_replicates)):
        for name in (columns.names[j] for j in found):
            option = f'kinds={{{name!r}: "{columns.kind(name)}"}}'
            text = (
                f"Column {name!r} numbers the {what}, and is used as a feature. If that is all "
                f"that it does, drop it (--drop). If it is a real input, declare {option} (--kind)."
            )
            columns.numbering += (name,)
            columns.notes += (Note(text, name, option=option, doubt=True),)


def are_replicates(sets: Index) -> bool:
    """Tell many small sets of equal rows from a few long series."""
    sizes = np.bincount(sets)
    return bool(sizes.max() > 1 and len(sizes) >= max(FEWEST_COUNTED, sizes.max() / 2))


def _whole_or_rising(values: Array) -> list[bool]:
    """Rule out measurements by their first cells. Labels, dates and texts are whole numbers."""
    head = values[:HEAD_ROWS]
    is_whole = ~(np.abs(head - np.rint(head)) > 0).any(axis=0)
    return (is_whole | (head[1:] > head[:-1]).all(axis=0)).tolist()


def _numbering_rows(table: Table, suspects: list[int], used: list[int]) -> list[int]:
    """Return the columns that count the rows, or that alone tell planned copies of a row apart."""
    values = table.values
    unique = [j for j in suspects if identifiers.is_nearly_unique(values[:, j])]
    are_numbers = (j for j in unique if table.columns.kind(table.columns.names[j]) == "number")
    counters = [j for j in are_numbers if identifiers.share_in_sequence(values[:, j]) >= NEARLY_ALL]
    rest = [j for j in used if j not in unique]
    # The copies of a single column are only the levels of a factor.
    if unique == counters or len(rest) < 2:
        return counters
    # Barcodes, wells and timestamps count nothing. Copies by chance would have many sizes.
    sets = equal_rows(values[:_MOST_ROWS].take(rest, axis=1))
    rows_by_size = np.bincount(np.bincount(sets)[sets])
    are_planned = are_replicates(sets) and rows_by_size[2:].max() >= 0.6 * len(sets)
    return unique if are_planned else counters


def _numbering_replicates(table: Table, suspects: list[int], used: list[int]) -> list[int]:
    """Return the column that counts up within each set of rows that are otherwise equal."""
    columns = table.columns
    values = table.values
    counts = {j: _as_counts(columns.names[j], columns, values[:, j]) for j in suspects}
    counting = {j: own for j, own in counts.items() if own is not None and _counts_to_a_few(own)}
    named = [j for j in counting if {"rep", "replicate"} & set(words(columns.names[j]))]
    if named or len(counting) > _MOST_TESTED:
        return named
    found = []
    for j, own in counting.items():
        sets = equal_rows(values.take([k for k in used if k != j], axis=1))
        if are_replicates(sets) and _counts_within(own, sets):
            found.append(j)
    # In a factorial design, every factor that is coded 1, 2, 3 would pass.
    return found if len(found) == 1 else []


def _as_counts(name: str, columns: Columns, values: Array) -> Array | None:
    """Return a column's numbers, or those that labels such as R2, B or II stand for."""
    if columns.kind(name) == "number":
        return values
    levels = [str(level) for level in columns.levels.get(name, ())[:HEAD_ROWS]]
    numbered = [re.fullmatch(r"\D*(\d{1,9})", level) for level in levels]
    letters = "".join(levels).lower() == "abcdefgh"[: len(levels)]
    if not levels or not ((values >= 0) & (values < len(levels))).all():
        return None
    if all(numbered):
        return np.array([int(match[1]) for match in numbered if match])[values.astype(np.intp)]
    return values + 1 if letters or tuple(levels) == _ROMAN[: len(levels)] else None


def _counts_to_a_few(counts: Array) -> bool:
    head = counts[:HEAD_ROWS].tolist()
    return min(head) in (0, 1) and 2 <= max(head) <= np.sqrt(2 * len(counts))


def _counts_within(counts: Array, sets: Index) -> bool:
    order = np.lexsort((counts, sets))
    places = np.arange(len(sets)) - np.searchsorted(sets[order], sets[order])
    # A replicate that failed leaves a hole in its set's numbers.
    in_place = counts[order] == places + np.nanmin(counts)
    is_repeated = (np.diff(sets[order]) == 0) & (np.diff(counts[order]) == 0)
    has_copies = np.bincount(sets)[sets[order]] > 1
    return bool(np.mean(in_place & has_copies) >= 0.8 and is_repeated.mean() < 1 - NEARLY_ALL)

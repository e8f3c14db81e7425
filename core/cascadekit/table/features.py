"""Decides which columns of a training table are features, and says why the others are not."""

import re
from collections.abc import Collection

import numpy as np

from cascadekit.arrays import Array
from cascadekit.table import identifiers
from cascadekit.table.columns import CONSTANT, EMPTY, IDENTIFIER, UNNAMED, Columns
from cascadekit.table.equal_rows import equal_rows
from cascadekit.table.notes import Note
from cascadekit.table.table import Table

_WHY = {
    IDENTIFIER: "it identifies rows",
    UNNAMED: "it has no name",
    EMPTY: "it is empty",
    CONSTANT: "it is constant",
}
_MOST_COUNTING = 8
"""More columns that count to a few are a questionnaire's or a design's, and cost time to test."""


def leave_out_inert(
    table: Table, encoded: Collection[str], wanted: Collection[str], unnamed: Collection[str]
) -> None:
    """Mark as unused the columns that cannot help with a new row.

    Args:
        table: The training table, which is changed.
        encoded: The columns that may be left out, since only encoders read them.
        wanted: Those that the user declared or chose, whose names then do not count.
        unnamed: Those whose names a reader of files made up.
    """
    columns, values = table.columns, table.values
    first, last = values[0], values[-1]
    may_be_constant = ((first == last) | np.isnan(first) & np.isnan(last)).tolist()
    by_name = {}
    for j, name in enumerate(columns.names):
        if name not in encoded:
            continue
        if columns.text.get(name) == "identifier" or columns.levels.get(name) == ():
            columns.unused[name] = IDENTIFIER
        elif may_be_constant[j] and np.isnan(values[:, j]).all():
            columns.unused[name] = EMPTY
        elif may_be_constant[j] and (values[:, j] == first[j]).all():
            columns.unused[name] = CONSTANT
        elif name in wanted:
            continue
        elif _is_key(name, columns, values[:, j]):
            by_name[name] = IDENTIFIER
        elif name in unnamed or identifiers.is_made_up(name):
            by_name[name] = UNNAMED
    # A name is weaker evidence than the cells, and never takes away the last feature.
    if len(columns.unused) + len(by_name) < len(columns.names):
        columns.unused |= by_name
    for name, reason in columns.unused.items():
        if reason in (IDENTIFIER, UNNAMED):
            _forget_cells(table, name)
    columns.notes += left_out_notes(columns)


def _is_key(name: str, columns: Columns, values: Array) -> bool:
    if columns.kind(name) == "number":
        return identifiers.is_named_counter(name, values)
    is_label = columns.kind(name) != "date"
    return is_label and identifiers.names_a_key(name) and identifiers.is_named_counter(name, values)


def _forget_cells(table: Table, name: str) -> None:
    """Keep nothing of a column that names rows, so that no cache key and no file depends on it."""
    table.values[:, table.columns.position(name)] = 0.0
    table.texts.pop(name, None)
    if name in table.columns.levels:
        table.columns.levels[name] = ()
        vars(table.columns).pop("codes", None)
    if table.source is not None:
        frame, positions, _ = table.source
        frame.isetitem(positions.pop(name), np.zeros(len(frame), dtype=bool))


def left_out_notes(columns: Columns) -> tuple[Note, ...]:
    """Return a note for each column that was left out for what it holds."""
    notes = []
    for name in columns.names:
        reason = columns.unused.get(name)
        if reason not in _WHY:
            continue
        text = f"Left out column {name!r}: {_WHY[reason]}."
        # Numbers might have been a quantity after all, and a column without a name anything.
        is_doubt = reason == UNNAMED or (reason == IDENTIFIER and columns.kind(name) == "number")
        option = f'kinds={{{name!r}: "{columns.kind(name)}"}}' if is_doubt else ""
        if is_doubt:
            text += f" To use it, declare {option} (--kind or --features on the command line)."
        notes.append(Note(text, name, option=option, doubt=is_doubt))
    return tuple(notes)


def find_numbering(table: Table, declared: Collection[str]) -> None:
    """Note the features that number the rows or the replicates, whatever their names.

    Such a column may be a quantity, so it stays a feature. But rows that differ in nothing else
    may be replicates, and are held out together, which is safe in either reading.
    """
    columns, values = table.columns, table.values
    used = {columns.position(name): name for name in columns.names if name not in columns.unused}
    # A table's only feature is meant as one, unless its name says otherwise.
    if len(used) < 2 and not any(_is_key(used[j], columns, values[:, j]) for j in used):
        return
    counts = {}
    for j in identifiers.whole_columns(values).tolist():
        is_open = j in used and used[j] not in declared
        if is_open and (own := _as_counts(used[j], columns, values[:, j])) is not None:
            counts[j] = own
    found = {j: "rows" for j, own in counts.items() if identifiers.numbers_rows(own)}

    others = [j for j in used if j not in found]
    counting = [j for j in others if j in counts and identifiers.may_number_replicates(counts[j])]
    replicate_numbers = [
        j
        for j in (counting if len(counting) <= _MOST_COUNTING else ())
        if identifiers.numbers_replicates(
            counts[j], equal_rows(values.take([k for k in others if k != j], axis=1))
        )
    ]
    # In a factorial design, every factor that is coded 1, 2, 3 would pass.
    if len(replicate_numbers) == 1:
        found[replicate_numbers[0]] = "replicates"

    columns.numbering = tuple(used[j] for j in found)
    for j, what in found.items():
        name = used[j]
        option = f'kinds={{{name!r}: "{columns.kind(name)}"}}'
        text = (
            f"Column {name!r} numbers the {what}, and is used as a feature. If that is all that it "
            f"does, drop it (--drop). If it is a real input, declare {option} (--kind)."
        )
        columns.notes += (Note(text, name, option=option, doubt=True),)


def _as_counts(name: str, columns: Columns, values: Array) -> Array | None:
    """Return a column's numbers, or those in labels such as R1, R2 and R3. Otherwise None."""
    if columns.kind(name) == "number":
        return None if name in columns.units or columns.is_duration(name) else values
    levels = columns.levels.get(name, ())
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", str(level)) for level in levels[:64]]
    if not levels or len(numbered) < len(levels) or not all(numbered) or not (values >= 0).all():
        return None
    return np.array([int(match[2]) for match in numbered if match])[values.astype(np.intp)]


def group_notes(table: Table) -> list[Note]:
    """Point out the features whose names suggest groups, for a fit that was given none."""
    notes = []
    for name in filter(identifiers.names_a_group, table.columns.used):
        values = table.values[:, table.columns.position(name)]
        values = values[~np.isnan(values)]
        if name not in table.columns.numbering and not (values % 1).any():
            option = f"groups={name!r}"
            text = (
                f"Column {name!r} is a feature. If it marks related rows, pass {option} (--groups)."
            )
            notes.append(Note(text, name, option=option))
    return notes

"""Decides which columns of a training table are features, and says why the others are not."""

from collections.abc import Collection

import numpy as np

from cascadekit.table import identifiers
from cascadekit.table.columns import CONSTANT, EMPTY, IDENTIFIER, UNNAMED, Columns
from cascadekit.table.notes import Note
from cascadekit.table.table import Table

_WHY = {
    IDENTIFIER: "it identifies rows",
    UNNAMED: "it has no name",
    EMPTY: "it is empty",
    CONSTANT: "it is constant",
}


def leave_out_inert(
    table: Table, encoded: Collection[str], wanted: Collection[str], unnamed: Collection[str]
) -> None:
    """Mark as unused the columns that cannot help with a new row.

    Only the `encoded` ones may go, which nothing but encoders reads. A name does not count against
    a column that the user `wanted`. A reader of files made up the names of the `unnamed`.
    """
    columns = table.columns
    values = table.values
    # Two rows rule out most columns, which spares them a pass over all rows.
    first, last = values[0], values[-1]
    may_be_constant = ((first == last) | (np.isnan(first) & np.isnan(last))).tolist()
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
        elif identifiers.is_key(table, j):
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

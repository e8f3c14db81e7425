"""What people and programs write in a cell that has no value."""

from collections.abc import Iterable
from typing import Any

from cascadekit.table.distinct import Distinct
from cascadekit.table.notes import Note
from cascadekit.text import counted, listed

ABSENT = frozenset(["n/a", "N/A", "N/a", "#N/A", "NA", "NaN", "nan", "NULL", "null", "<NA>"])
"""What stands for a gap in any column, as it does for `pandas.read_csv`."""

MISSING = ABSENT | {"na", "Na", "n.a.", "N.A.", "NAN", "-", "--", "\u2013", "\u2014", "?", "."}
MISSING |= {"*", "\u2022"}  # Minitab's and JMP's.
"""The marks that are no word, and so no name of a column either."""

GAP_MARKS = frozenset(
    {mark.lower() for mark in MISSING}
    | {"", "nat", "none", "missing", "unknown", "0000-00-00", "0000-00-00 00:00:00"}
)
"""What stands for a gap among numbers or dates, in lower case.

Among labels each may be a label: "Na" is sodium, and "-" the opposite of "+".
"""


def is_gap_mark(cell: Any) -> bool:
    """Tell whether a cell among numbers or dates stands for a gap."""
    return isinstance(cell, str) and cell.strip().lower() in GAP_MARKS


def without_gap_marks(distinct: Distinct, name: str) -> tuple[Distinct, list[Note]]:
    """Empty the cells that mark a gap among numbers, with a note unless the marks are usual."""
    cells = distinct.cells
    marked = [j for j, cell in enumerate(cells) if is_gap_mark(cell)]
    if not marked:
        return distinct, []
    unusual = [j for j in marked if cells[j].strip() and cells[j].strip() not in ABSENT]
    notes = gap_notes(name, [cells[j].strip() for j in unusual], distinct.rows_of(unusual))
    kept = list(cells)
    for j in marked:
        kept[j] = None
    return distinct.replaced(kept), notes


def gap_notes(name: str, marks: list[str], rows: Iterable[Any]) -> list[Note]:
    """Say that these marks, if there are any, were taken for gaps."""
    if not marks:
        return []
    rows = list(rows)
    spelled = listed(map(repr, dict.fromkeys(marks)), 3)
    text = f"Took {spelled} in column {name!r} for a missing value, in {counted(len(rows), 'row')}."
    return [Note(text, name, rows)]

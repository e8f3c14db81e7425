"""Finds a column by the name that a person types."""

from collections.abc import Iterable

from cascadekit.errors import DataError, hint
from cascadekit.text import folded


def matches(names: Iterable[str], wanted: str) -> list[str]:
    """Return `wanted` if it is among `names`, or else the names that differ only in spelling."""
    names = list(names)
    if wanted in names:
        return [wanted]
    return [name for name in names if folded(name) == folded(wanted)]


def find_column(names: Iterable[str], wanted: str) -> str:
    """Find a column whatever the letter case, spaces and underscores in its name.

    Args:
        names: The table's names, or a DataFrame.
        wanted: The name as the user typed it.

    Returns:
        The table's own spelling.

    Raises:
        DataError: If no column matches, or two do.
    """
    names = list(names)
    found = matches(names, wanted)
    if not found:
        raise DataError(f"The table has no column {wanted!r}. {hint(wanted, names)}")
    if len(found) > 1:
        raise DataError(
            f"{wanted!r} could be column {found[0]!r} or {found[1]!r}. Type it exactly."
        )
    return found[0]


def find_columns(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Find several columns, as `find_column` finds one.

    Args:
        names: The table's names, or a DataFrame.
        wanted: Each item is one name, or names separated by commas.

    Returns:
        The table's own spellings, each once.

    Raises:
        DataError: If a name matches no column, or two.
    """
    names = list(names)
    found = []
    for item in wanted:
        parts = [item] if matches(names, item) else item.split(",")
        found += [find_column(names, part) for part in parts if part.strip()]
    return list(dict.fromkeys(found))

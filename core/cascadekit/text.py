"""Values as text for people, in a terminal or on a page."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# Control codes, line separators, overrides of the text's direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey.

    Args:
        text: Any value.

    Returns:
        Its text, with escapes such as `\\x1b` in place of control characters.
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def display(value: Any) -> str:
    """Return a value as safe text, and a fraction to four significant digits."""
    if isinstance(value, datetime) and str(value).endswith(" 00:00:00"):
        return str(value.date())
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return printable(value)


def counted(count: int, noun: str) -> str:
    """Return `1 row` or `2 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join the first few items with commas, and count the rest."""
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def tabulate(table: pd.DataFrame, missing: str) -> tuple[list[str], list[list[str]], list[bool]]:
    """Return a table's names and rows as text, and whether each column holds numbers."""
    table = table.reset_index() if any(table.index.names) else table
    rows = [
        [missing if absent else display(value) for value, absent in zip(row, gaps, strict=True)]
        for row, gaps in zip(table.astype(object).to_numpy(), table.isna().to_numpy(), strict=True)
    ]
    return list(map(printable, table.columns)), rows, [t.kind in "iuf" for t in table.dtypes]


@lru_cache(2**16)
def folded(name: str) -> str:
    """Return a name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_\0\u200b\ufeff]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def words(name: str) -> tuple[str, ...]:
    """Split `batchID`, `batch_id` or `Batch ID` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W_]+|#", spaced.lower()))

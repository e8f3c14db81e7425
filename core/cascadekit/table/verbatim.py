"""The cells that featurizers read: how they are told apart, and what has been made of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib
import pandas as pd

from cascadekit.table.vectors import is_gap


def cell_texts(column: pd.Series) -> list[str | None]:
    """Return a text for each cell, of whatever type, that only equal cells share. A gap is None."""
    return [cell if type(cell) is str else _text_of(cell) for cell in column.tolist()]


def _text_of(cell: Any) -> str | None:
    if is_gap(cell):
        return None
    # The first character keeps the number 1 apart from the text "1".
    return f"\0{cell!r}" if pd.api.types.is_scalar(cell) else f"\0{joblib.hash(cell)}"


class Featurized:
    """What featurizers have made of the rows of a table. All parts of the table share it.

    Attributes:
        by_featurizer: The rows that each featurizer has seen, with their features.
        memory: A `Cache` that keeps them for other calls too, or None.
    """

    __slots__ = ("by_featurizer", "memory")

    def __init__(self, by_featurizer: dict[str, Any] | None = None, memory: Any = None) -> None:
        self.by_featurizer = {} if by_featurizer is None else by_featurizer
        self.memory = memory

    @classmethod
    def current(cls) -> "Featurized":
        """Return the one that is `shared` here, or else an empty one."""
        return _shared.get() or cls()

    def kept_in(self, memory: Any) -> "Featurized":
        """Return the same contents, backed by a `Cache`."""
        return Featurized(self.by_featurizer, memory)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Hand this on to the tables that an inner estimator reads within a block."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)


_shared: ContextVar[Featurized | None] = ContextVar("featurized", default=None)

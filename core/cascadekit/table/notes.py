"""What reading a table left out, converted or doubts, and how the user is told."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from cascadekit.errors import DataWarning


class Note(str):
    """A sentence about the training table, with its facts as attributes.

    Attributes:
        column: The column that it is about, or None.
        rows: The index labels of the rows that it is about. Empty for a whole column.
        option: What settles it, such as `kinds={"lot": "category"}`, or an empty text.
        doubt: Whether another reading is possible and would change the result. Such a note is
            also a `DataWarning`.
    """

    column: str | None
    rows: tuple[Any, ...]
    option: str
    doubt: bool

    def __new__(
        cls,
        text: str,
        column: str | None = None,
        rows: Iterable[Any] = (),
        option: str = "",
        doubt: bool = False,
    ) -> Self:
        note = super().__new__(cls, text)
        note.column = column
        note.rows = tuple(rows)
        note.option = option
        note.doubt = doubt
        return note


Listener = Callable[[Note], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(notes: Iterable[Note]) -> None:
    """Warn of each doubt or, under `told_to`, hand over every note."""
    listener = _listener.get()
    for note in notes:
        if listener is not None:
            listener(note)
        elif note.doubt:
            warnings.warn(str(note), DataWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    """Count the frames up to the user's own code, which a warning should point at."""
    depth = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("cascadekit"):
        frame = frame.f_back
        depth += 1
    return depth - 1


@contextmanager
def told_to(listener: Listener) -> Iterator[None]:
    """Send the notes of this thread to a function, as the command line does to print them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def unannounced() -> Iterator[None]:
    """Keep quiet about a table that is read again, since the outer fit has told the user."""
    with told_to(lambda note: None):
        yield

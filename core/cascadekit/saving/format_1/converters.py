"""How the modules of this package say what becomes of each class of 0.1.0.

A class is called by its registered name (`"knn"`) or, if it had none, by its own (`"Neighbours"`).
Objects are converted from the inside out, so a converter finds the parts of its object done.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from cascadekit.state import State

Old = dict[str, Any]
"""The attributes of an object of 0.1.0: its parameters, and all that it had learned."""

F = TypeVar("F", bound=Callable[[Old], Any])

STATES: dict[str, Callable[[Old], State]] = {}
REBUILDERS: dict[str, Callable[[Old], Any]] = {}


def _adding_to(table: dict[str, Any], names: tuple[str, ...]) -> Callable[[F], F]:
    def add(function: F) -> F:
        table.update(dict.fromkeys(names, function))
        return function

    return add


def state_of(*names: str) -> Callable[[F], F]:
    """Declare a function that returns the state of a fitted stage or builder, for `read_state`.

    It also serves the subclasses of those classes. Parameters and inputs are carried over: a
    parameter that is gone is dropped, and a new one gets its default.
    """
    return _adding_to(STATES, names)


def rebuilds(*names: str) -> Callable[[F], F]:
    """Declare a function that returns whatever takes an old object's place."""
    return _adding_to(REBUILDERS, names)


def as_data(*names: str) -> None:
    """Declare helper classes whose objects reach converters as dicts of their attributes."""
    REBUILDERS.update(dict.fromkeys(names, dict))

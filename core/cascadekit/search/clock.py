"""The time budget, and what has been learned about the speed of this machine."""

import math
import time


class OutOfTime(Exception):
    """What was about to start would not end within the budget."""

    def __init__(self, needed: float, spare: float) -> None:
        super().__init__(f"It needs about {needed:.2g} s, and {max(spare, 0):.2g} s were left.")
        self.needed = needed


class Clock:
    """Counts from its creation.

    Attributes:
        reserved: The seconds set aside for the final fit.
        binding: Whether `need` enforces the budget.
        interfered: Whether the clock has changed the course of the search.
    """

    def __init__(self, budget: float | None) -> None:
        self.start = time.perf_counter()
        self.budget = math.inf if budget is None else budget
        self.reserved = 0.0
        self.binding, self.interfered = True, False
        self._expected = self._taken = 0.05

    def elapsed(self) -> float:
        """Return the seconds spent."""
        return time.perf_counter() - self.start

    def spare(self) -> float:
        """Return the seconds that are neither spent nor reserved."""
        return self.budget - self.elapsed() - self.reserved

    def need(self, seconds: float) -> None:
        """Raise `OutOfTime` unless that many seconds are spare."""
        if self.binding and seconds > (spare := self.spare()):
            self.interfered = True
            raise OutOfTime(seconds, spare)

    def learn(self, expected: float, taken: float) -> None:
        """Note how long a fit took, against what its candidate said."""
        self._expected += expected
        self._taken += taken

    def here(self, seconds: float) -> float:
        """Turn a candidate's own estimate into one for this machine, as busy as it is."""
        return seconds * max(self._taken / self._expected, 0.8)

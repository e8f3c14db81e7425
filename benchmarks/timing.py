"""What every benchmark shares: a row of results, and a fair way to time two things."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One comparison of seconds, or of another `unit` in which lower is better."""

    work: str
    peer: str
    ours: float
    theirs: float
    note: str = ""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def race(
    ours: Callable[[], object], theirs: Callable[[], object], seconds: float = 1.0
) -> tuple[float, float]:
    """Return the best time of each: taken in turns, at least twice, for about `seconds`.

    The best time leaves out imports and compiling, for both.
    """
    best = [float("inf")] * 2
    end, turns = time.perf_counter() + seconds, 0
    while turns < 2 or time.perf_counter() < end:
        for side, function in enumerate((ours, theirs)):
            # Quick calls are repeated, so that neither side runs on the other's cold caches.
            stop = time.perf_counter() + 0.02
            while (start := time.perf_counter()) < stop:
                function()
                best[side] = min(best[side], time.perf_counter() - start)
        turns += 1
    return best[0], best[1]

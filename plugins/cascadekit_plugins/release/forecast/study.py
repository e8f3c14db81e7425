"""What a `ReleaseCascade` remembers of its table, which a model file does not hold."""

from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, Cascade, SavedState, TrainingRecord
from cascadekit_plugins.release.forecast.formulations import profiles_of, split_time
from cascadekit_plugins.release.forecast.grid import knots_for


class Study(NamedTuple):
    """The size and the range of the measurements.

    Attributes:
        rows: How many there were.
        formulations: Of how many different formulations.
        times: Up to 32 of their times after zero, as dense as they were, from first to last.
        highest: The highest release.
        early: The columns that hold early measurements, with their times.
    """

    rows: int
    formulations: int
    times: Array
    highest: float
    early: dict[str, float]

    @classmethod
    def of(cls, cascade: Cascade, time: str) -> Self:
        """Describe the table of a fitted cascade from `recipe.build`."""
        data = TrainingRecord(cascade).rows
        data = data.take(~np.isnan(data.y[:, 0]))
        formulations, times = split_time(data.X, time)
        count = len(profiles_of(formulations, None)[1])
        early = cascade.stages_["sigmoid"].early_.times
        return cls(len(data), count, knots_for(times)[1:], float(data.y.max()), early)

    @classmethod
    def from_state(cls, state: SavedState) -> Self:
        """Read the fields from a model file."""
        times, early = state.array("times", None), state.part("early")
        state.require(len(times), "times", "is empty")
        return cls(
            state.number("rows"),
            state.number("formulations"),
            times,
            state.number("highest"),
            {name: early.number(name) for name in early.values},
        )

    def quartiles(self) -> tuple[float, ...]:
        """Return the quartiles of the times."""
        found = np.quantile(self.times, [0.25, 0.5, 0.75], method="nearest")
        return tuple(np.unique(found).tolist())

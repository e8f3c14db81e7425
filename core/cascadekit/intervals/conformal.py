"""The conformal quantile of held-out errors, on which every interval and band rests."""

from numbers import Real
from typing import Self

import numpy as np

from cascadekit.arrays import Array, Index
from cascadekit.errors import ParameterError
from cascadekit.state import Saveable, Saved, SavedState

MAX_SCORES = 256


class ConformalScores(Saveable):
    """The distribution of held-out errors, in which each row, or each group, has one vote.

    Make one with `of`. It keeps no link between a score and its row.

    Attributes:
        scores: Some or all of the scores, in ascending order.
        tally: For each of those, the votes at or below it.
        voters: How many rows or groups voted.
        unit: `"rows"` or `"groups"`, for messages.
    """

    saved_fields = Saved(
        scores=Saved.array("scores"),
        tally=Saved.array("scores"),
        voters=Saved.number(),
        unit=Saved.instance(str),
    )

    def __init__(self, scores: Array, tally: Array, voters: int, unit: str) -> None:
        self.scores = scores
        self.tally = tally
        self.voters = voters
        self.unit = unit

    @classmethod
    def of(cls, scores: Array, groups: Index | None = None, *, unit: str | None = None) -> Self:
        """Gather held-out scores.

        Args:
            scores: One for each held-out row. A larger score is a worse prediction.
            groups: A label for each score. The scores of a group share one vote.
            unit: What messages call a voter. By default rows, or groups if they are given.

        Returns:
            Their distribution.
        """
        votes = np.ones(len(scores)) if groups is None else votes_of(groups)
        order = np.argsort(scores)
        tally = np.cumsum(votes[order])
        if len(order) > MAX_SCORES:
            # Keep more scores in the upper tail. A quantile between two kept scores rounds up.
            shares = 1 - np.linspace(1, 0, MAX_SCORES) ** 2
            kept = np.unique(np.searchsorted(tally, shares * tally[-1]))
            order, tally = order[kept], tally[kept]
        unit = unit or ("rows" if groups is None else "groups")
        return cls(scores[order], tally, round(votes.sum()), unit)

    @property
    def highest_level(self) -> float:
        """The highest level that there are enough voters for."""
        return self.voters / (self.voters + 1)

    def quantile(self, level: float, reserve: float = 1.0) -> float:
        """Return the score that a new row stays within, with a chance of at least `level`.

        Args:
            level: That chance, between 0 and 1.
            reserve: The votes set aside for the new row, as if it were the worst. Less than 1
                gives up the guarantee, and allows higher levels from few voters.

        Returns:
            One of the scores.

        Raises:
            ParameterError: If `level` is not between 0 and 1, or needs more voters.
        """
        needed = votes_needed(level, self.voters, self.unit, reserve)
        position = int(np.searchsorted(self.tally, needed))
        return float(self.scores[min(position, len(self.scores) - 1)])

    def read_state(self, state: SavedState) -> None:
        super().read_state(state)
        state.require(len(self.scores), "scores", "is empty")


def votes_of(groups: Index) -> Array:
    """Return each row's share of its group's one vote."""
    _, voter, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return 1.0 / counts[voter]


def check_level(level: float) -> None:
    """Refuse a level that is no probability."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ParameterError(f"level must lie between 0 and 1, such as 0.9: got {level!r}.")


def votes_needed(level: float, voters: int, unit: str, reserve: float = 1.0) -> float:
    """Return how many votes a conformal quantile must have at or below it."""
    check_level(level)
    needed = level * (voters + reserve) - 1e-9
    if needed > voters:
        raise ParameterError(
            f"{voters} held-out {unit} support intervals up to level "
            f"{voters / (voters + reserve):.3f}, not {level}. "
            f"Ask for a lower level, or fit on more {unit}."
        )
    return needed

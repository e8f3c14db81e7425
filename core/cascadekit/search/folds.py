"""Decides how many of a number of folds a search holds out."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from cascadekit.folds.splits import Rows
from cascadekit.search.candidate import Candidate
from cascadekit.table.dataset import Dataset

# Held-out rows that suffice to weigh a blend: on a short budget, with no clock, and on any budget.
FEWEST_ROWS = 900
USUAL_ROWS = 2000
MOST_ROWS = 5000
# A row outside the largest class tells about as much as this many rows of a quantity.
_ROWS_PER_MINORITY_ROW = 4


def folds_to_hold_out(data: Dataset, learners: list[Candidate], folds: int, budget: float) -> int:
    """Trade precision of the scores for more and larger candidates.

    The answer rests on stated costs, not on the clock, so it is the same on any machine.

    Args:
        data: The training data.
        learners: The candidates.
        folds: The number of folds in all.
        budget: The search's seconds, or infinity.

    Returns:
        A number from 1 to `folds`.
    """
    if any(level and step.seconds != 0 for one in learners for step, level in one.walk()):
        return folds  # A parent that takes time is fitted on every fold anyway, to feed its child.
    if budget == math.inf:
        return folds_for(USUAL_ROWS, data, folds)
    one_fit = sum(learner.total_seconds for learner in learners)
    affordable = (budget / max(one_fit, 1e-9) - 1) / (1 - 1 / folds)
    fewest, most = (folds_for(rows, data, folds) for rows in (FEWEST_ROWS, MOST_ROWS))
    return int(np.clip(affordable, fewest, most))


def usual_fits(data: Dataset, rows: Rows, cv: Any) -> float:
    """Return the work for one candidate in a search without a budget, in fits on all rows."""
    folds = rows.folds
    if isinstance(cv, Integral) and folds:
        folds = folds[: folds_for(USUAL_ROWS, data, len(folds))]
    return 1 + sum(len(train) for train, _ in folds) / len(rows)


def folds_for(wanted_rows: int, data: Dataset, folds: int) -> int:
    """Return how many of the folds hold out about that many informative rows."""
    rows_per_fold = max(_informative_rows(data), 1) / folds
    return int(np.clip(round(wanted_rows / rows_per_fold), 1, folds))


def _informative_rows(data: Dataset) -> float:
    rows = int(data.labelled.sum())
    if data.target.classes is None:
        return rows
    minority = rows - np.nansum(data.y, axis=0).max()
    return min(rows, _ROWS_PER_MINORITY_ROW * minority)

"""The selector of the built-in portfolio, and how far it trusts a table's held-out rows."""

import numpy as np

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend

# The blend's own losses serve these metrics, and overfit less than a count of mistakes does.
_SERVED_METRICS = ("rmse", "r2", "log_loss", "accuracy")
# Up to this many rows, held-out errors are too noisy to weigh many regressors by.
_FEW_ROWS = 80
_CAUTION_ON_FEW_ROWS = 100.0
# Of the lines that fit equally well, only one goes far beyond the rows. And where there is little
# noise, the averaged process leads by more than so few rows can prove.
_MILDER_CAUTIONS = {"first_order": 15.0, "averaged_process": 15.0}
_MOST_LEVELS = 7


def blend(problem: Problem) -> Candidate:
    """Return the selector that blends the learners."""
    metric = None if problem.metric in _SERVED_METRICS else problem.metric
    if problem.task != "regression" or problem.rows > _FEW_ROWS:
        return Candidate("blend", CautiousBlend(metric))
    favourites = ["table_and_measured", "curve_on_measured"]
    if _is_designed(problem):
        favourites += ["first_order", "quadratic"]
    cautions = _MILDER_CAUTIONS | dict.fromkeys(favourites, 0.0)
    return Candidate("blend", CautiousBlend(metric, _CAUTION_ON_FEW_ROWS, cautions=cautions))


def _is_designed(problem: Problem) -> bool:
    """Tell whether each column has only a few levels, as in a designed experiment."""
    return all(len(np.unique(column)) <= _MOST_LEVELS for column in problem.X.dense().T)

"""The selector of the built-in portfolio, and how far it trusts a table's held-out rows."""

import numpy as np

from cascadekit.search import Candidate, Problem
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend

# The blend's own losses serve these metrics, and overfit less than a count of mistakes does.
_SERVED_METRICS = ("rmse", "r2", "log_loss", "accuracy")
# Up to this many rows, held-out errors are too noisy to weigh many learners by.
_FEW_ROWS = 80
_CAUTION_ON_FEW_ROWS = 100.0
# Of the lines that fit equally well, the one that goes far beyond the rows is preferred.
_LINE_CAUTION = 15.0
_LOG_LINE_CAUTION = 0.2
_MANY_ROWS = 150
_MOST_LEVELS = 7


def blend(problem: Problem, learners: list[str]) -> Candidate:
    """Return the selector that blends the learners of these names."""
    metric = None if problem.metric in _SERVED_METRICS else problem.metric
    is_plain = not problem.forward and not problem.sparse and not problem.X.columns.text
    if problem.rows <= _FEW_ROWS and is_plain and "averaged_process" in learners:
        favourites = ["averaged_process", "table_and_measured", "curve_on_measured"]
        if _is_designed(problem):
            favourites += ["first_order", "quadratic"]
        cautions = {"first_order": _LINE_CAUTION} | dict.fromkeys(favourites, 0.0)
        return Candidate("blend", CautiousBlend(metric, _CAUTION_ON_FEW_ROWS, cautions=cautions))
    if problem.rows <= _MANY_ROWS:
        return Candidate("blend", CautiousBlend(metric))
    # A line on a log scale errs hugely on a far-out row, which held-out rows seldom include. With
    # under half of the weight, it is pulled back by the others.
    cautions = {"log_linear": _LOG_LINE_CAUTION * problem.rows}
    return Candidate("blend", CautiousBlend(metric, cautions=cautions))


def _is_designed(problem: Problem) -> bool:
    """Tell whether each column has only a few levels, as in a designed experiment."""
    return all(len(np.unique(column)) <= _MOST_LEVELS for column in problem.X.dense().T)

"""A model of a candidate's time: a sum of terms in the table's size, with fitted factors."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import nnls

from cascadekit.encoding.choice import encoded_width
from cascadekit.search.problem import Problem

# What is quadratic in the rows is, on a table longer than this, commonly done on a part of them.
_PAIRED_ROWS = 2500
# The timed fits had four of five folds.
_TIMED_SHARE = 0.8
_SHORTEST_SECONDS = 0.002
_REWEIGHTINGS = 10


def seconds(costs: Mapping[str, float], problem: Problem) -> float:
    """Estimate one fit on the whole table."""
    terms = _terms(problem, problem.rows)
    return sum(factor * terms[name] for name, factor in costs.items())


def fit_costs(problems: Sequence[Problem], taken: Sequence[float]) -> dict[str, float]:
    """Return the factor of each term that has one. None is negative, so they extrapolate safely."""
    terms = [_terms(problem, _TIMED_SHARE * problem.rows) for problem in problems]
    design = np.array([list(row.values()) for row in terms])
    units = np.maximum(design.max(axis=0), 1)
    design /= units
    times = np.array(taken)
    expected = times
    for _ in range(_REWEIGHTINGS):
        # Errors are relative to the estimate. Relative to the time taken, it would come out low.
        scale = expected + _SHORTEST_SECONDS
        factors, _ = nnls(design / scale[:, None], times / scale)
        expected = (expected + design @ factors) / 2
    named = zip(terms[0], factors / units, strict=True)
    return {name: float(f"{factor:.3g}") for name, factor in named if factor > 0}


def _terms(problem: Problem, rows: float) -> dict[str, float]:
    X = problem.X
    width = columns = problem.width
    if problem.sparse:
        width = X.values.nnz / len(X)
    elif len(X):
        columns = encoded_width(X.columns, "native")
    paired = min(rows, _PAIRED_ROWS)
    terms = {
        "fit": 1.0,
        "columns": columns,
        "root rows": rows**0.5,
        "root rows * columns": rows**0.5 * columns,
        "rows": rows,
        "rows * columns": rows * columns,
        "rows * width": rows * width,
        "pairs": paired**2,
        "pairs * width": paired**2 * width,
    }
    # Two classes take one function, and more take one each.
    outputs = problem.y.shape[1]
    more = 0 if problem.task == "classification" and outputs == 2 else outputs - 1
    terms |= {f"{name} * more outputs": value * more for name, value in terms.items()}
    terms["rows * texts"] = rows * len(X.columns.text)
    terms["rows * width * rank"] = rows * width * min(rows, width)
    return terms

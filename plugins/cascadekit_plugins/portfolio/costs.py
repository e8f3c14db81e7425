"""About how many seconds each family takes on one current core, to fit and to predict its folds.

The search scales these by what it measures, so only their proportions matter much.
"""

import math
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from cascadekit.search import Problem

EXACT_ROWS = 4000


def compiling(module: str, seconds: float) -> float:
    """Return `seconds` if numba has yet to compile a module's kernels, or the time to load them."""
    loaded = import_module(f"cascadekit_plugins.{module}")
    source = Path(str(loaded.__file__))
    kernels = [item for item in vars(loaded).values() if hasattr(item, "py_func")]
    if any(kernel.signatures for kernel in kernels):
        return 0.0
    folder = kernels[0].stats.cache_path
    indexes = Path(folder).glob(f"{source.stem}.*.nbi") if folder else ()
    return 0.3 if any(i.stat().st_mtime >= source.stat().st_mtime for i in indexes) else seconds


def outputs(problem: Problem) -> int:
    """Return how many functions are learned: one for two classes."""
    count = problem.y.shape[1]
    return 1 if problem.task == "classification" and count == 2 else count


def inducing(problem: Problem) -> int:
    """Return the number of inducing points that a table of this size can afford."""
    return 1200 if problem.rows <= 30_000 else 600 if problem.rows <= 150_000 else 300


def linear(problem: Problem) -> float:
    cells = problem.rows * problem.width
    if problem.task == "regression":
        return 0.002 + cells * (1.5e-8 + 1e-10 * problem.width)
    return 0.003 + 5e-8 * (cells + 10 * problem.rows) * math.sqrt(outputs(problem))


def network(problem: Problem) -> float:
    rows, width = problem.rows, problem.width + 3 * outputs(problem) + 12
    units = min(max(2.6 * rows ** (1 / 3), 24), 64)
    return 0.004 + 7e-8 * units * width * (min(rows, 20_000) + 0.4 * max(rows - 20_000, 0) + 150)


def process(problem: Problem, params: Mapping[str, Any]) -> float:
    rows, width = problem.rows, problem.width
    tuning = min(rows, 1600) * min(rows, 400) * (3e-7 + 3e-9 * width) + 3e-9 * width**2
    tuning *= params["steps"] / 30 * (1.6 if params.get("detail") or params.get("rotate") else 1)
    tuning += 3e-8 * rows * width
    points = rows if rows <= EXACT_ROWS else inducing(problem)
    solving = rows * points * (6e-9 + 1e-10 * width * (3 if params["kernel"] == "matern12" else 1))
    solving += (
        5e-12 * rows**3 if rows <= EXACT_ROWS else points**2 * (3e-11 * rows + 2e-10 * points)
    )
    if problem.task == "classification":
        return 0.005 + tuning + (3 if rows < 5000 else 2) * solving
    return outputs(problem) * (0.005 + tuning + solving + 1e-6 * rows)


def boosting(problem: Problem, params: Mapping[str, Any]) -> float:
    rows, depth, count = problem.rows, params["depth"], outputs(problem)
    read, offered = min(rows, 2**15), math.ceil(params["column_share"] * problem.width)
    search = offered * (1.1e-9 * read * depth + 2e-9 * params["cuts"] * 2**depth)
    slopes = read * (6e-9 if problem.task == "regression" else 1.2e-8)
    tree = 1.2e-5 + count * (search + slopes + 2e-10 * rows * (depth + 3))
    fits = 1 if rows > 1.6 * 2**15 else 1.6 if rows > 900 else 2.2
    return fits * params["rounds"] * tree + 5e-8 * rows * problem.width


def lightgbm(problem: Problem, params: Mapping[str, Any]) -> float:
    columns, leaves = params["colsample_bytree"] * problem.width, params["num_leaves"]
    tree = problem.rows * (2.5e-8 + 2.5e-9 * columns) + leaves * (4e-6 + 1.5e-6 * columns)
    return 0.005 + params["n_estimators"] * outputs(problem) * tree


def forest(problem: Problem, params: Mapping[str, Any]) -> float:
    read, columns = min(problem.rows, 20_000), params["column_share"] * problem.width
    growing = read * math.log2(read) * (6e-8 + 9e-9 * columns + 5e-9 * problem.y.shape[1])
    return params["trees"] * (1.2e-4 + growing + 5e-8 * problem.rows)

"""The one rule that decides between regression and classification where nobody has said."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cascadekit.errors import DataError
from cascadekit.metrics.metric import task_of_metric
from cascadekit.table.targets import Task, any_mark, guess_task, read_target_cells

MAX_CODES = 30
ROWS_PER_CODE = 5
CLASS_WORDS = {"class", "label", "category", "species", "type"}
_FEW_QUANTITIES = 10


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def infer_task(
    y: Any,
    metric: Any = None,
    *,
    option: str = 'task="{}"',
    say: Callable[[str], None] = _warn,
) -> Task:
    """Decide the task from the metric, or else from the target. Gaps in it are ignored.

    Text, booleans and categories are classes. So are two whole numbers, a few whole numbers under
    a name such as `class`, and integers that count up from 0 or 1 with several rows each. All
    other numbers are quantities.

    Args:
        y: The target: one column, or several of quantities.
        metric: The metric that the caller chose, if any.
        option: How the caller can state the task, with `{}` in its place: for the messages.
        say: Is told when a few whole numbers could be read in the other way too.

    Returns:
        `"regression"` or `"classification"`.

    Raises:
        DataError: If the target may as well be counts as class codes.
    """
    if task := task_of_metric(metric):
        return task
    if y is None:
        return "regression"
    if guess_task(y) == "classification":
        return "classification"
    y = read_target_cells(y, "regression", any_mark)[0]
    if np.size(y) == 0 or np.shape(y)[1:] not in ((), (1,)):
        return "regression"
    column = (y if isinstance(y, pd.DataFrame) else pd.DataFrame(y)).iloc[:, 0]
    values = column.dropna().infer_objects()
    if values.dtype.kind not in "iuf":
        return "regression"
    levels, counts = np.unique(values.to_numpy(float), return_counts=True)
    few = 2 <= len(levels) <= min(MAX_CODES, max(len(values) // ROWS_PER_CODE, 2))
    if not few or (levels != np.round(levels)).any():
        return "regression"
    if len(levels) == 2 or _last_word(column.name) in CLASS_WORDS:
        return "classification"

    # A missing value turns integers into floats, so the dtype is then no evidence.
    integers = values.dtype.kind != "f" or len(values) < len(column)
    count_up = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    holds = f"The target holds {len(levels)} whole numbers"
    remedy = f"Pass {option.format('classification')} or {option.format('regression')}"
    if not (integers and count_up):
        if len(levels) <= _FEW_QUANTITIES:
            say(f"{holds}, which are taken as quantities. {remedy} to say which they are.")
        return "regression"
    if counts.min() < ROWS_PER_CODE:
        raise DataError(
            f"{holds}, some of them in only a few rows: they may be counts or classes. {remedy}."
        )
    say(f"{holds}, which are taken as classes. {remedy} to say which they are.")
    return "classification"


def _last_word(name: object) -> str:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", str(name))
    return words[-1].lower() if words else ""

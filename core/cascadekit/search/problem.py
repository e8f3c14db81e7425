"""What a portfolio is told about the table, to choose and to price its candidates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from cascadekit.arrays import Array
from cascadekit.encoding.choice import encoded_width
from cascadekit.errors import DataError
from cascadekit.metrics.metric import find_metric
from cascadekit.table.aims import Aim
from cascadekit.table.columns import Columns
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import Table
from cascadekit.table.targets import Task


@frozen(eq=False)
class Problem:
    """The table to be searched.

    Attributes:
        task: `"regression"` or `"classification"`.
        rows: The number of rows that have a target.
        width: About how many columns a learner sees, once they are all encoded as numbers.
        y: A column per target or per class, for those rows. One of several targets may have gaps.
        metric: The search's `metric`, as it was given.
        sparse: Whether the table is a sparse matrix.
        X: The used features of all rows. In a problem made by hand, it may be empty.
        forward: Whether the folds go forward in time.
        measured: For each measured column, the problem of learning it.
        objective: The training loss that is best for the metric: see `Metric`.
        quantile: The level, if `objective` is `"quantile"`.
        fits: The work of scoring a candidate and then fitting it, in fits on the whole table.
            It holds for a search without a time budget.
    """

    task: Task
    rows: int
    width: int
    y: Array
    metric: Any = None
    sparse: bool = False
    X: Table = field(factory=lambda: Table(np.empty((0, 0)), Columns(())), kw_only=True)
    forward: bool = field(default=False, kw_only=True)
    measured: Mapping[str, "Problem"] = field(factory=dict, kw_only=True)
    objective: str | None = field(default=None, kw_only=True)
    quantile: float | None = field(default=None, kw_only=True)
    fits: float = field(default=5.0, kw_only=True)

    @classmethod
    def of(cls, data: Dataset, metric: Any, forward: bool = False, fits: float = 5.0) -> "Problem":
        """Describe a data set.

        Args:
            data: The training data.
            metric: The search's `metric`.
            forward: Whether the folds go forward in time.
            fits: The work for each candidate.

        Returns:
            Its problem.
        """
        X = data.X.used()
        width, sparse = encoded_width(X.columns), hasattr(X.values, "nnz")

        def of_target(aimed: Dataset) -> "Problem":
            y = aimed.y[aimed.labelled] if aimed.has_gaps else aimed.y
            return cls(aimed.target.task, len(y), width, y, None, sparse, X=X, forward=forward)

        measured = {}
        for name in () if data.measured is None else data.measured.columns:
            try:
                measured[name] = of_target(data.aimed_at(Aim(name)))
            except DataError:
                continue  # A column that cannot be learned, such as an empty one, is just hidden.
        found = find_metric(metric, data.target)
        return evolve(
            of_target(data),
            metric=metric,
            measured=measured,
            objective=found.objective,
            quantile=found.quantile,
            fits=fits,
        )

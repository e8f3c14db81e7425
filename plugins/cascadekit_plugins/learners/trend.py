"""A straight line through time, for trees to build on: they cannot extrapolate by themselves."""

import numpy as np

from cascadekit import (
    Array,
    DataError,
    Query,
    Saved,
    Stage,
    Training,
    component,
    weighted_moments,
)


@component
class Trend(Stage):
    """Least squares on the columns as they are, where a date is the elapsed time alone.

    Give it the time column with `columns=`, and `target="log"` for growth by a steady factor.

    Attributes:
        centre_: The mean of each column, which also stands in for a gap.
        slopes_: A row per column, and a column per target.
        level_: The prediction at `centre_`.
    """

    task = "regression"
    takes_feeder = True
    uses_names = uses_splits = False

    saved_fields = Saved(
        centre_=Saved.array("inputs"),
        level_=Saved.array("outputs"),
        slopes_=Saved.array("inputs", "outputs"),
    )

    def train(self, rows: Training) -> None:
        columns = rows.X.columns
        for name in columns.names:
            if columns.kind(name) not in ("number", "date"):
                raise DataError(
                    f"A trend needs dates or numbers, and {name!r} is a {columns.kind(name)}. "
                    "Name the time column in `columns`."
                )
        times = rows.X.dense()
        self.centre_, scale = weighted_moments(times, rows.weights, complete=rows.X.complete)
        self.level_ = np.average(rows.y, axis=0, weights=rows.weights)
        roots = 1.0 if rows.weights is None else np.sqrt(rows.weights)[:, None]
        standard = np.nan_to_num((times - self.centre_) / scale)
        slopes = np.linalg.lstsq(roots * standard, roots * (rows.y - self.level_), rcond=1e-9)[0]
        self.slopes_ = slopes / scale[:, None]

    def output(self, query: Query) -> Array:
        elapsed = np.nan_to_num(query.X.dense() - self.centre_)
        return (elapsed[:, :, None] * self.slopes_).sum(axis=1) + self.level_

"""The stage inside a `QuadraticSurface`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cascadekit import (
    Array,
    DataError,
    Index,
    Query,
    Regressor,
    Roles,
    SavedState,
    State,
    Table,
    Training,
    Uncertainty,
    component,
)
from cascadekit.design.surface.least_squares import Runs
from cascadekit.design.surface.response import Response
from cascadekit.design.surface.terms import Terms


@component
class SurfaceStage(Regressor):
    """Fits a second-order polynomial to each target, on the rows that have it.

    Attributes:
        components: The inputs that make up a mixture.
        total: What they add up to.
        terms: As in `QuadraticSurface`.
        scale: As in `QuadraticSurface`.
        blocks: As in `QuadraticSurface`. The stage reads it as a measured column.
        terms_: All terms of the polynomial.
        n_blocks_: How many blocks there are.
        responses_: Each target's surface.
        correlation_: That between the targets' residuals.
    """

    components: Sequence[str] = ()
    total: float = 1.0
    terms: str | Sequence[str] = "full"
    scale: str = "linear"
    blocks: str | None = None

    uses_splits = False
    takes_target_gaps = True

    def declared_roles(self) -> Roles:
        return Roles(measured_columns=None if self.blocks is None else [self.blocks])

    def train(self, rows: Training) -> None:
        columns = rows.X.columns
        has_labels = np.isin(columns.names, list(columns.levels))
        in_mixture = np.isin(columns.names, self.components)
        weighed = _weights(rows) > 0
        self.terms_ = Terms.of(rows.X.dense()[weighed], has_labels, in_mixture, self.total)
        self.n_blocks_ = int(self._block_numbers(rows).max()) + 1
        kept = None
        if self.terms == "full":
            kept = np.ones(self.terms_.pairs.shape[1], dtype=bool)
        elif self.terms != "reduced":
            kept = self.terms_.listed(self.terms, columns.names)
        self.responses_ = []
        residuals = np.full(rows.y.shape, np.nan)
        for j, name in enumerate(rows.target.names):
            runs, used = self.runs(rows, j)
            if not used.any():
                raise DataError(f"None of these rows has the target {name!r}.")
            response = Response.of(runs, self.terms_, kept, self.scale)
            y = np.log(runs.y) if response.logged else runs.y
            residuals[used, j] = (y - response.full.predict(runs.matrix)) * np.sqrt(runs.weights)
            self.responses_.append(response)
        correlation = np.nan_to_num(pd.DataFrame(residuals).corr().to_numpy())
        np.fill_diagonal(correlation, 1)
        self.correlation_ = correlation
        self.describe(rows)

    def runs(self, rows: Training, target: int) -> tuple[Runs, Array]:
        """Return the training runs that count for one target, and mark their rows."""
        X = rows.X.dense()
        block = self._block_numbers(rows)
        contrasts = np.vstack([np.eye(self.n_blocks_ - 1), -np.ones(self.n_blocks_ - 1)])
        matrix = np.hstack([self.terms_.matrix(X), contrasts[block]])
        setting = np.unique(np.column_stack([X, block]), axis=0, return_inverse=True)[1].ravel()
        runs = Runs(matrix, rows.y[:, target], _weights(rows), setting)
        used = ~np.isnan(runs.y) & (runs.weights > 0)
        return runs.take(used), used

    def _block_numbers(self, rows: Training) -> Index:
        if self.blocks is None or rows.measured is None:
            return np.zeros(len(rows), dtype=np.intp)
        numbers = pd.factorize(rows.measured[self.blocks])[0]
        if numbers.min() < 0:
            raise DataError(f"Each run needs a block in {self.blocks!r}, and some have none.")
        return numbers

    def output(self, query: Query) -> Array:
        return self._predict(self._matrix(query))

    def uncertainty(self, query: Query) -> Uncertainty:
        """Return the standard errors of least squares."""
        matrix = self._matrix(query)
        variances = [response.variances(matrix, self.n_blocks_) for response in self.responses_]
        of_mean = np.column_stack([mean for mean, _ in variances])
        of_run = of_mean + [noise for _, noise in variances]
        freedom = np.array([one.full.residual_df for one in self.responses_], dtype=float)
        logged = np.array([response.logged for response in self.responses_])
        unit = np.where(logged, self._predict(matrix), 1.0)
        return Uncertainty(
            unit * np.sqrt(of_mean), unit * np.sqrt(of_run), freedom, self.correlation_, logged
        )

    def _matrix(self, query: Query) -> Array:
        refuse_gaps(query.X)
        # With all their contrasts at 0, a row is in the average block.
        return np.pad(self.terms_.matrix(query.X.dense()), [(0, 0), (0, self.n_blocks_ - 1)])

    def _predict(self, matrix: Array) -> Array:
        predicted = np.column_stack([one.fit.predict(matrix) for one in self.responses_])
        return np.exp(predicted, out=predicted, where=[one.logged for one in self.responses_])

    def write_state(self) -> State:
        return {
            "terms": self.terms_._asdict(),
            "blocks": self.n_blocks_,
            "fits": [response.write_state() for response in self.responses_],
            "correlation": self.correlation_,
        }

    def read_state(self, state: SavedState) -> None:
        self.terms_ = Terms.read_state(state.part("terms"), self.columns_)
        self.n_blocks_ = state.value("blocks", 1)
        is_count = isinstance(self.n_blocks_, int) and self.n_blocks_ > 0
        state.require(is_count, "blocks", "is not a count")
        width = self.terms_.pairs.shape[1] + self.n_blocks_ - 1
        targets = len(self.target_.names)
        self.responses_ = [Response.read_state(part, width) for part in state.parts("fits")]
        state.require(len(self.responses_) == targets, "fits", "do not match the targets")
        self.correlation_ = state.array("correlation", targets, targets)


def _weights(rows: Training) -> Array:
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def refuse_gaps(X: Table) -> None:
    """Refuse a column that holds anything but a number, or a known label, in some row."""
    for name, values in zip(X.columns.names, X.dense().T, strict=True):
        kind = X.columns.kind(name)
        if kind == "category" and not (values >= 0).all():
            raise DataError(
                f"A quadratic surface needs one of its runs' labels in each row of {name!r}. "
                "If it is no factor, fit without it (--drop)."
            )
        if kind == "text" or np.isnan(values).any():
            raise DataError(f"A quadratic surface needs a number in each row of {name!r}.")

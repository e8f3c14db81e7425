"""The general regression neural network: a mean of all rows, weighted by a Gaussian kernel."""

from typing import Any, Self

import numpy as np
from attrs import asdict, define

from cascadekit import (
    Array,
    Regressor,
    SavedState,
    State,
    Training,
    component,
    integer,
    kernel,
    number,
    one_of,
    param,
)
from cascadekit_plugins.learners.knn.kernels import SUMS, WEIGHT, tally
from cascadekit_plugins.learners.knn.tuning import Sample

STEPS = 22
BLOCK_CELLS = 2**16
# Smaller kernel values would square to subnormal numbers, which are slow.
_LEAST_KERNEL = 1e-150
_LEAST_EXPONENT = -345.0


@component
class GRNN(Regressor):
    """Predicts the mean target, each row weighted by exp(-distance^2 / (2 bandwidth^2)).

    Far from every training row, that is the target of the nearest.

    Args:
        bandwidth: The kernel's width. By default, that with the least held-out RMS error.
        scale: Whether numeric columns are divided by their standard deviation.
        cv: The splits on which the bandwidth is chosen outside a cascade.
        max_rows: A larger table is subsampled to this many rows.
        random_state: Seeds the subsample, and the folds outside a cascade.

    Attributes:
        bandwidth_: The bandwidth in use.
        bandwidths_: Those tried: from twice the rows' RMS radius down, by factors of root 2.
        errors_: The held-out RMS error of each.
        n_rows_: How many training rows are kept.
    """

    bandwidth: float | None = param(None, number(0, above=True), one_of(None))
    scale: bool = param(True, one_of(True, False))
    cv: Any = None
    max_rows: int = param(10_000, integer(1))
    random_state: Any = None

    holds_rows = True

    follows = "labels"  # A far-out cell would squeeze its column out of the distances.

    @property
    def clips(self) -> bool:  # type: ignore[override]
        """Unscaled distances are those of the table as it is."""
        return bool(self.scale)

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        is_scaled = ~self.encoder_.one_hot & bool(self.scale)
        sample = Sample(X, y, rows, is_scaled, self.max_rows)
        self.n_rows_ = len(sample.X)
        radius = sample.radius() or 1.0
        self.errors_ = np.empty(0)
        if self.bandwidth is None:
            squares = sample.held_out_loss(
                Patterns.of, lambda patterns, X: patterns.means(X, 2 * radius, STEPS), STEPS
            )
            self.errors_ = np.sqrt(squares)
        self.bandwidths_ = 2 * radius * 0.5 ** (np.arange(len(self.errors_)) / 2)
        self.bandwidth_ = float(self.bandwidth or radius / 4)
        if len(self.errors_):  # There are none if no rows could be held out.
            self.bandwidth_ = float(self.bandwidths_[self.errors_.argmin()])
        self.patterns_ = sample.build(Patterns.of)

    def infer(self, X: Array) -> Array:
        return self.patterns_.means(X, self.bandwidth_, 1)[:, :, 0]

    def write_state(self) -> State:
        return {
            "bandwidth": self.bandwidth_,
            "bandwidths": self.bandwidths_,
            "errors": self.errors_,
            "n_rows": self.n_rows_,
            "patterns": asdict(self.patterns_),
        }

    def read_state(self, state: SavedState) -> None:
        self.bandwidth_ = state.number("bandwidth")
        self.bandwidths_ = state.array("bandwidths", None)
        self.errors_ = state.array("errors", None)
        self.n_rows_ = int(state.number("n_rows"))
        state.require(self.n_rows_ > 0, "n_rows", "counts no rows")
        width, patterns = len(self.encoder_.names), state.part("patterns")
        self.patterns_ = Patterns(
            patterns.array("centre", width),
            patterns.array("stretch", width),
            patterns.array("columns", width, self.n_rows_),
            patterns.array("tallies", None, self.n_rows_),
        )
        state.require(len(self.patterns_.tallies) > 1, "patterns", "holds no target")


@define(slots=False, eq=False)
class Patterns:
    """The training rows, stored by column so that loops over them vectorise.

    Attributes:
        centre: The mean of each column.
        stretch: The factor on each column.
        columns: The centred and stretched columns.
        tallies: The rows' weights, and then each target times those weights.
    """

    centre: Array
    stretch: Array
    columns: Array
    tallies: Array

    @classmethod
    def of(cls, X: Array, y: Array, weights: Array, centre: Array, stretch: Array) -> Self:
        """Arrange rows with their targets and weights."""
        columns = np.ascontiguousarray(((X - centre) * stretch).T)
        tallies = np.ascontiguousarray(tally(y, weights)[:, WEIGHT:].T)
        return cls(centre, stretch, columns, tallies)

    def means(self, X: Array, bandwidth: float, steps: int) -> Array:
        """Return rows by targets by bandwidths, each narrower than the last by root 2."""
        out = np.empty((len(X), len(self.tallies) - 1, steps))
        step = max(1, BLOCK_CELLS // self.columns.shape[1])
        for at in range(0, len(X), step):
            queries = (X[at : at + step] - self.centre) * self.stretch
            exponents = _exponents(queries, self.columns, bandwidth)
            _smooth(np.exp(exponents, out=exponents), self.tallies, out[at : at + step])
        return out


@kernel(fastmath=SUMS)
def _exponents(queries: Array, columns: Array, bandwidth: float) -> Array:
    """Return the kernel's exponents, less the largest of each row, so that not all underflow."""
    width, count = columns.shape
    out = np.empty((len(queries), count))
    factor = -0.5 / bandwidth / bandwidth
    for q in range(len(queries)):
        for j in range(count):
            out[q, j] = 0.0
        for c in range(width):
            x = queries[q, c]
            for j in range(count):
                out[q, j] += (x - columns[c, j]) * (x - columns[c, j])
        least = out[q, 0]
        for j in range(count):
            least = out[q, j] if out[q, j] < least else least
        for j in range(count):
            exponent = (out[q, j] - least) * factor if out[q, j] > least else 0.0
            out[q, j] = exponent if exponent > _LEAST_EXPONENT else _LEAST_EXPONENT
    return out


@kernel(fastmath=SUMS)
def _smooth(kernels: Array, tallies: Array, out: Array) -> None:
    """Squaring a Gaussian narrows it by root 2, so one exponential serves every bandwidth."""
    for q in range(len(kernels)):
        for step in range(out.shape[2]):
            for target in range(out.shape[1]):
                total = weight = 0.0
                for j in range(kernels.shape[1]):
                    weight += kernels[q, j] * tallies[0, j]
                    total += kernels[q, j] * tallies[target + 1, j]
                out[q, target, step] = total / weight
            for j in range(kernels.shape[1]):
                square = kernels[q, j] * kernels[q, j]
                kernels[q, j] = square if square > _LEAST_KERNEL else 0.0

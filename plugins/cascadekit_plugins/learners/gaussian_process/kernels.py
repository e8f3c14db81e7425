"""Covariance functions, each with a learned map into the space where it measures distance."""

from typing import Self

import numpy as np
from attrs import asdict, define
from scipy.spatial.distance import cdist

from cascadekit import Array, Index, SavedState, State

KERNELS = ("rbf", "matern12", "matern32", "matern52")
_BENDS = 3


def evaluate(kernel: str, A: Array, B: Array, with_slope: bool = False) -> tuple[Array, Array]:
    """Return the kernel between two sets of rows, and -2 times its slope by squared distance."""
    # In place throughout: a pass over the matrix costs about as much as the arithmetic in it.
    if kernel == "matern12":
        # This kernel has a corner at 0, where the rounding of a matrix product would show.
        distances = cdist(A, B)
        values = np.exp(-distances)
        if with_slope:
            distances[distances < 1e-6] = np.inf
            np.divide(values, distances, out=distances)
        return values, distances
    if kernel == "rbf":
        values = _squared_distances(A, B, -0.5)
        np.exp(values, out=values)
        slope = values.copy() if with_slope else values
        return values, slope

    r = _squared_distances(A, B, 3.0 if kernel == "matern32" else 5.0)
    np.sqrt(np.abs(r, out=r), out=r)  # Rounding can take a square just under 0.
    decay = np.negative(r)
    np.exp(decay, out=decay)
    if kernel == "matern32":
        # The value is (1 + r) exp(-r), and the slope 3 exp(-r).
        r += 1
        r *= decay
        decay *= 3
        return r, decay
    # The value is (1 + r + r^2 / 3) exp(-r), and the slope 5/3 (1 + r) exp(-r).
    term = r * decay
    decay += term
    r *= term
    r *= 1 / 3
    r += decay
    decay *= 5 / 3
    return r, decay


def _squared_distances(A: Array, B: Array, factor: float) -> Array:
    """Return `factor` times the squared distances between two sets of rows."""
    squares = A @ (-2 * factor * B).T
    squares += factor * np.einsum("ij,ij->i", A, A)[:, None]
    squares += factor * np.einsum("ij,ij->i", B, B)
    return squares


@define(slots=False, eq=False)
class Term:
    """A kernel on columns that are bent, divided by their length scales, and then mixed.

    The levels of a category share one length scale. Bending and mixing are optional, and start
    as the identity.

    Attributes:
        kernel: One of `KERNELS`.
        origin: For each encoded column, its column in the table.
        share: Its amplitude over that of the first term.
        logs: For each column of the table, the logarithm of 1 over its length scale.
        bends: The height of each smooth step that is added to a column.
        knots: The middle of each step.
        widths: The width of each step.
        mixing: What is added to the identity matrix to mix the columns.
    """

    kernel: str
    origin: Index
    share: float
    logs: Array
    bends: Array
    knots: Array
    widths: Array
    mixing: Array

    @classmethod
    def start(
        cls, kernel: str, X: Array, origin: Index, logs: Array, warp: bool, rotate: bool
    ) -> Self:
        """Return the term from which tuning on the rows `X` starts."""
        width = X.shape[1]
        knots = widths = np.empty((0, width))
        if warp:
            edges = np.quantile(X, np.linspace(0.02, 0.98, 2 * _BENDS + 1), axis=0)
            knots = edges[1::2]
            widths = np.maximum(np.diff(edges[::2], axis=0), 0.1)
        mixing = np.zeros((width, width) if rotate else (0, 0))
        return cls(kernel, origin, 1.0, logs, np.zeros(knots.shape), knots, widths, mixing)

    def write_state(self) -> State:
        """Return the term as plain values."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: SavedState, width: int) -> Self:
        """Check what `write_state` returned, for rows of `width` columns."""
        state.require(state.value("kernel") in KERNELS, "kernel", "is unknown")
        logs, bends = state.array("logs", None), state.array("bends", None, width)
        mixed = width if state.array("mixing", None, None).size else 0
        return cls(
            state.value("kernel"),
            state.indices("origin", width, below=len(logs)),
            state.number("share"),
            logs,
            bends,
            state.array("knots", *bends.shape),
            state.array("widths", *bends.shape),
            state.array("mixing", mixed, mixed),
        )

    def steps(self, X: Array) -> Array:
        """Return the value of every step, for every row and column."""
        if not self.bends.size:
            return np.empty((len(X), 0, X.shape[1]))
        return np.tanh((X[:, None] - self.knots) / self.widths)

    def scaled(self, X: Array, steps: Array) -> Array:
        """Return the columns before they are mixed."""
        if self.bends.size:
            X = X + np.einsum("ikj,kj->ij", steps, self.bends)
        return X * np.exp(self.logs)[self.origin]

    def mixed(self, scaled: Array) -> Array:
        """Finish what `scaled` began."""
        return scaled + scaled @ self.mixing if self.mixing.size else scaled

    def __call__(self, X: Array) -> Array:
        return self.mixed(self.scaled(X, self.steps(X)))

    def gradients(self, steps: Array, scaled: Array, by_output: Array) -> list[Array]:
        """Turn a gradient by the result into those by `logs`, `bends` and `mixing`."""
        by_mixing = self.mixing
        if self.mixing.size:
            by_mixing = scaled.T @ by_output
            by_output = by_output + by_output @ self.mixing.T
        by_column = np.einsum("ij,ij->j", by_output, scaled)
        by_bends = np.einsum("ikj,ij->kj", steps, by_output) * np.exp(self.logs)[self.origin]
        return [np.bincount(self.origin, by_column, len(self.logs)), by_bends, by_mixing]


def placed(terms: list[Term], X: Array) -> Array:
    """Return each row's position for each term, in the shape (rows, terms, columns)."""
    if len(terms) == 1:  # Stacking would copy the rows.
        return terms[0](X)[:, None]
    return np.stack([term(X) for term in terms], axis=1)


def covariance(terms: list[Term], A: Array, B: Array) -> Array:
    """Return the sum of the terms between two sets of placed rows."""
    total = evaluate(terms[0].kernel, A[:, 0], B[:, 0])[0]
    for j, term in enumerate(terms[1:], 1):
        total += term.share * evaluate(term.kernel, A[:, j], B[:, j])[0]
    return total

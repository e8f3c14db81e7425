"""A trained network, and the problem that it is trained on."""

import math
from typing import Any, Self

import numpy as np
from attrs import define
from scipy.special import expit, softmax

from cascadekit import Array, Index, SavedState

# Rows are predicted in parts of about this many hidden values, which stay in the cache.
CELLS_PER_PART = 2**15


@define(eq=False)
class ScaledRows:
    """Scaled rows to learn from, and when to stop.

    Attributes:
        weights: A weight per row, with a mean of 1.
        unit: For each column of `y`, the size of 1 in the caller's units.
        target_rms: The training error at which to stop, in the caller's units.
        forward: Whether the rows are in time order.
    """

    X: Array
    y: Array
    weights: Array
    unit: Array
    classes: bool
    splits: list[tuple[Index, Index]]
    seed: int
    target_rms: float = 0.0
    max_epochs: int | None = None
    forward: bool = False


@define(slots=False, eq=False)
class Network:
    """The weights of one or more networks with one hidden layer. The first axis counts them.

    Attributes:
        first: From the inputs, and last a bias, to the hidden units.
        second: From the hidden units to the outputs.
        direct: From the inputs, and last a bias, to the outputs.
        form: `"sigmoid"` for the paper's units. Otherwise the hidden units are steps and bowls
            in turn, and the outputs `"linear"` or `"softmax"`.
    """

    first: Array
    second: Array
    direct: Array
    form: str

    @classmethod
    def from_state(cls, state: SavedState, inputs: int) -> Self:
        """Check saved networks with this number of inputs."""
        first = state.array("first", None, inputs + 1, None)
        count, _, hidden = first.shape
        second = state.array("second", count, hidden, None)
        direct = state.array("direct", count, inputs + 1, second.shape[2])
        form = state.value("form")
        state.require(form in ("sigmoid", "linear", "softmax"), "form", "is unknown")
        return cls(first, second, direct, form)

    def __call__(self, X: Array) -> Array:
        """Return the outputs, of shape (networks, rows, outputs)."""
        size = max(CELLS_PER_PART // self.second[..., 0].size, 64)
        if len(X) > size:
            return np.hstack([self(X[start : start + size]) for start in range(0, len(X), size)])
        net = X @ self.first[:, :-1]
        net += self.first[:, -1:]
        if self.form == "sigmoid":
            active = expit(net)
        else:
            active = np.sqrt(1 + net * net)
            active[..., ::2] = net[..., ::2] / active[..., ::2]
            active[..., 1::2] -= 1
        net = active @ self.second + X @ self.direct[:, :-1] + self.direct[:, -1:]
        if self.form == "linear":
            return net
        if self.form == "sigmoid":
            return expit(net)
        return softmax(net, axis=-1)


def row_losses(y: Array, output: Array, classes: bool) -> Array:
    """Return each row's log loss for classes, and otherwise its squared error."""
    if classes:
        return -np.log(np.maximum((y * output).sum(axis=1), 1e-15))
    return ((y - output) ** 2).mean(axis=1)


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    cells = np.zeros(size + 16, dtype)
    start = (-cells.ctypes.data % 64) // cells.itemsize
    return cells[start : start + size].reshape(shape)

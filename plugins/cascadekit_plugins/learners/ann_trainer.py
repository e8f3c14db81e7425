"""One network under training: its rows, its weights, and the decay of each weight."""

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.ann_kernels import minimize
from cascadekit_plugins.learners.ann_network import Network, Problem

BLOCK, LANES = 256, 64
MEMORY = 16
IDLE = 0.02
INIT = 2.0
ARD = 1.25
VD = 0.3


class Blocks:
    """Some of a problem's rows, laid out for the kernels. Padding rows weigh nothing."""

    def __init__(self, problem: Problem, rows: Index, dtype: type = np.float32) -> None:
        count = -(-len(rows) // BLOCK)
        size = -(-len(rows) // (count * LANES)) * LANES
        X = np.ones((count, problem.X.shape[1] + 1, size), dtype)
        y = np.zeros((count, problem.y.shape[1], size), dtype)
        weights = np.zeros((count, size), dtype)
        for block in range(count):
            part = rows[block * size : (block + 1) * size]
            X[block, :-1, : len(part)] = problem.X[part].T
            y[block, :, : len(part)] = problem.y[part].T
            weights[block, : len(part)] = problem.weights[part]
        self.mass = float(weights.sum(dtype=float))
        self.power = np.einsum("bir,bir,br->i", X, X, weights) / self.mass + 1e-3
        # Errors are summed relative to the largest unit, whose square might overflow.
        self.unit = float(problem.unit.max())
        self.arrays = X, y, weights, (problem.unit / self.unit) ** 2 / (self.mass * y.shape[1])


class Trainer:
    """Trains a network at one weight decay after another, each time from where it stood."""

    def __init__(self, problem: Problem, hidden: int, number: int) -> None:
        self.problem, self.hidden = problem, hidden
        self.inputs, self.outputs = problem.X.shape[1] + 1, problem.y.shape[1]
        self.generator = np.random.default_rng([problem.seed, number])
        size = (hidden + self.outputs) * self.inputs + self.outputs * hidden
        self.theta = np.zeros(size, np.float32)

    def layers(self, vector: Array) -> tuple[Array, Array, Array]:
        """Return views of a vector's first-layer, direct and second-layer parts."""
        cut = (self.hidden + self.outputs) * self.inputs
        incoming = vector[:cut].reshape(-1, self.inputs)
        return (
            incoming[: self.hidden],
            incoming[self.hidden :],
            vector[cut:].reshape(-1, self.hidden),
        )

    def network(self) -> Network:
        """Return the network as it stands."""
        first, direct, second = (layer.T[None] for layer in self.layers(self.theta))
        return Network(first, second, direct, "softmax" if self.problem.classes else "linear")

    def workspace(self, rows: Blocks) -> tuple[Array, ...]:
        """Return the scratch arrays of `objective`."""
        X, units = rows.arrays[0], self.hidden + self.outputs
        shapes = [(units, X.shape[2]), (self.hidden, X.shape[2]), *[(units, self.inputs)] * 2]
        return tuple(np.empty(shape, X.dtype) for shape in shapes)

    def run(self, rows: Blocks, decay: float, epochs: int, cap: float, revive: bool) -> Array:
        """Train for at most `epochs`, and return the RMS error after each."""
        first, direct, second = self.layers(self.theta)
        busy = np.abs(second).max(axis=0) > IDLE
        relevance = _relevance(np.vstack([first[busy], direct])[:, :-1])
        if revive:  # A strong decay switches units off, and at zero they would stay off for good.
            shape = (self.hidden - busy.sum(), self.inputs)
            spread = np.append(np.sqrt(relevance / max(rows.power[:-1].sum(), 1.0)), 0.7)
            first[~busy] = self.generator.normal(size=shape) * INIT * spread
            second[:, ~busy] = self.generator.normal(size=(self.outputs, shape[0])) * IDLE
        decays, curvature = np.empty((2, len(self.theta)), np.float32)
        on_first, on_direct, on_second = self.layers(decays)
        on_first[:, :-1] = on_direct[:, :-1] = decay / relevance
        on_first[:, -1], on_direct[:, -1], on_second[:] = 0.1 * decay, 1e-3 * decay, VD * decay
        # Roughly the Gauss-Newton diagonal, at typical outputs and slopes of the hidden units.
        of_first, of_direct, of_second = self.layers(curvature)
        of_first[:] = 0.4 * np.outer((second**2).sum(axis=0) + 0.05, rows.power)
        of_direct[:], of_second[:] = rows.power, 0.5
        shapes = [(4, len(decays)), *[(MEMORY, len(decays))] * 2, (2, MEMORY)]
        curve = np.empty(epochs)
        done = minimize(
            self.theta,
            decays,
            1 / (rows.mass * curvature + decays),
            rows.arrays,
            self.workspace(rows),
            0.0 if self.problem.classes else float(cap),
            tuple(np.empty(shape, np.float32) for shape in shapes),
            min(self.problem.target_rms / rows.unit, 1e100) ** 2,
            curve,
        )
        return np.sqrt(curve[:done]) * rows.unit


def _relevance(weights: Array) -> Array:
    """Rate each input by its weights. Unused inputs then decay faster, as in a group lasso."""
    sizes = np.sqrt((weights.astype(float) ** 2).sum(axis=0))
    if not sizes.any():
        return np.ones(len(sizes))
    return (sizes / np.sqrt(np.mean(sizes**2)) + 0.05) ** ARD

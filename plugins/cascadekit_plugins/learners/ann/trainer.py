"""One network under training: its rows, its weights, and the decay of each weight."""

import math

import numpy as np

from cascadekit import Array, Index
from cascadekit_plugins.learners.ann.kernels import (
    Activity,
    BlockedRows,
    History,
    Moments,
    adam,
    minimize,
)
from cascadekit_plugins.learners.ann.network import Network, ScaledRows, aligned

BLOCK = 384
# A block's rows are padded to a multiple of this, so that vectorised loops have no remainder.
LANES = 64
# The steps that L-BFGS remembers.
MEMORY = 16
# A hidden unit whose outgoing weights are all smaller than this does nothing.
IDLE = 0.02
# Adam's step size rises to its peak over the first part of the steps, and then falls to 0.
PEAK_RATE = 0.05
WARM_UP = 0.05
# How often the inputs are rated during a descent, if it has that many epochs.
RATINGS = 20


class Blocks:
    """Some of a problem's rows, laid out for the kernels, with scratch space. Padding weighs 0."""

    def __init__(
        self,
        problem: ScaledRows,
        rows: Index,
        hidden: int,
        dtype: type = np.float32,
        block: int = BLOCK,
    ) -> None:
        count = math.ceil(len(rows) / block)
        size = math.ceil(len(rows) / (count * LANES)) * LANES
        width = problem.X.shape[1]
        outputs = problem.y.shape[1]
        inputs = width // 4 * 4 + 4  # Whole tiles, with the bias.
        X = aligned((count, inputs, size), dtype)
        X[:, width] = 1
        y = aligned((count, outputs, size), dtype)
        weights = aligned((count, size), dtype)
        for number in range(count):
            part = rows[number * size : (number + 1) * size]
            X[number, :width, : len(part)] = problem.X[part].T
            y[number, :, : len(part)] = problem.y[part].T
            weights[number, : len(part)] = problem.weights[part]
        self.mass = float(weights.sum(dtype=float))
        # The mean square of each input.
        self.power = np.einsum("bir,bir,br->i", X, X, weights)[: width + 1] / self.mass + 1e-3
        # Errors are summed relative to the largest unit, whose square might overflow.
        self.unit = float(problem.unit.max())
        shares = (problem.unit / self.unit) ** 2 / (self.mass * outputs)
        self.arrays = BlockedRows(X, y, weights, shares)
        units = math.ceil((hidden + outputs) / 2) * 2  # Whole tiles again.
        self.work = Activity(
            net=aligned((units, size), dtype),
            slope=aligned((hidden, size), dtype),
            first=aligned((units, inputs), dtype),
            change=aligned((units, inputs), dtype),
        )


class Trainer:
    """Trains a network: by L-BFGS from where it stands (`run`), or by Adam (`descend`)."""

    def __init__(self, problem: ScaledRows, hidden: int, number: int) -> None:
        self.problem = problem
        self.hidden = hidden
        self.inputs = problem.X.shape[1] + 1
        self.outputs = problem.y.shape[1]
        self.generator = np.random.default_rng([problem.seed, number])
        size = (hidden + self.outputs) * self.inputs + self.outputs * hidden
        self.theta = np.zeros(size, np.float32)
        self.relevance = np.ones(self.inputs - 1)
        self.history = History(
            gradient=np.empty_like(self.theta),
            direction=np.empty_like(self.theta),
            trial=np.empty_like(self.theta),
            trial_gradient=np.empty_like(self.theta),
            moves=np.empty((MEMORY, size), np.float32),
            turns=np.empty((MEMORY, size), np.float32),
            curvatures=np.empty(MEMORY, np.float32),
            shares=np.empty(MEMORY, np.float32),
        )

    def layers(self, vector: Array) -> tuple[Array, Array, Array]:
        """Return views of a vector's first-layer, direct and second-layer parts."""
        cut = (self.hidden + self.outputs) * self.inputs
        incoming = vector[:cut].reshape(-1, self.inputs)
        second = vector[cut:].reshape(-1, self.hidden)
        return incoming[: self.hidden], incoming[self.hidden :], second

    def network(self) -> Network:
        """Return the network as it stands."""
        first, direct, second = (layer.T[None] for layer in self.layers(self.theta))
        return Network(first, second, direct, "softmax" if self.problem.classes else "linear")

    def run(self, rows: Blocks, decay: float, epochs: int, revive: bool) -> Array:
        """Train for at most `epochs`, and return the RMS error after each."""
        self._rate_inputs(rows)
        if revive:
            self._revive(rows)
        decays = self._decays(decay)
        curve = np.empty(epochs)
        done = minimize(
            self.theta,
            decays,
            1 / (rows.mass * self._curvature(rows) + decays),
            rows.arrays,
            rows.work,
            self.problem.classes,
            self.history,
            min(self.problem.target_rms / rows.unit, 1e100) ** 2,
            curve,
        )
        return np.sqrt(curve[:done]) * rows.unit

    def descend(self, rows: Blocks, decay: float, steps: float) -> Array:
        """Train from random weights for about `steps` batches. Return each epoch's RMS error."""
        self._revive(rows)
        batches = len(rows.arrays.X)
        epochs = math.ceil(steps / batches)
        epochs = min(epochs, self.problem.max_epochs or epochs)
        progress = (np.arange(epochs * batches) + 0.5) / (epochs * batches)
        rates = PEAK_RATE * np.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
        moments = Moments(*np.zeros((3, len(self.theta)), np.float32))
        curve = []
        for epoch in range(epochs):
            if epoch % math.ceil(epochs / RATINGS) == 0:
                if epoch:
                    self._rate_inputs(rows)
                decays = self._decays(decay / batches)
            squares = adam(
                self.theta,
                decays,
                rows.arrays,
                rows.work,
                self.problem.classes,
                moments,
                self.generator.permutation(batches),
                rates,
                epoch * batches,
            )
            curve.append(math.sqrt(squares) * rows.unit)
            if curve[-1] <= self.problem.target_rms:
                break
        return np.array(curve)

    def _curvature(self, rows: Blocks) -> Array:
        """Return roughly the Gauss-Newton diagonal, at typical values and slopes of the units."""
        _, _, second = self.layers(self.theta)
        curvature = np.empty_like(self.theta)
        of_first, of_direct, of_second = self.layers(curvature)
        of_first[:] = 0.4 * np.outer((second**2).sum(axis=0) + 0.05, rows.power)
        of_direct[:] = rows.power
        of_second[:] = 0.5
        return curvature

    def _decays(self, decay: float) -> Array:
        """Return the decay of each weight: little for biases, and more for useless inputs."""
        decays = np.empty_like(self.theta)
        on_first, on_direct, on_second = self.layers(decays)
        on_first[:, :-1] = on_direct[:, :-1] = decay / self.relevance
        on_first[:, -1] = 0.1 * decay
        on_direct[:, -1] = 1e-3 * decay
        on_second[:] = 0.2 * decay
        return decays

    def _revive(self, rows: Blocks) -> None:
        """Give idle units random weights: a strong decay leaves them at 0, where they'd stay."""
        first, _, second = self.layers(self.theta)
        idle = np.flatnonzero(np.abs(second).max(axis=0) <= IDLE)
        input_size = np.sqrt(max(rows.power[:-1].sum(), 1.0))
        spread = np.append(self.relevance**0.25 / input_size, 0.7)  # The last is the bias's.
        first[idle] = self.generator.normal(size=(len(idle), self.inputs)) * 2.5 * spread
        second[:, idle] = self.generator.normal(size=(self.outputs, len(idle))) * IDLE

    def _rate_inputs(self, rows: Blocks) -> None:
        """Let inputs with small weights decay faster, as a group lasso does.

        Few rows say little about what matters, and among many inputs more are useless. The last
        rating keeps a say, since an input that has no linear effect looks useless at first.
        """
        first, direct, second = self.layers(self.theta)
        is_active = np.abs(second).max(axis=0) > IDLE
        used = np.vstack([first[is_active], direct])[:, :-1]
        squares = np.square(used, dtype=float).sum(axis=0)
        if squares.any():
            by_rows = min(0.3 + rows.mass / 160, 0.85)
            by_inputs = min(max(len(squares) / 16, 1), 1.5)
            rating = np.sqrt(squares / squares.mean()) + 0.1
            self.relevance = self.relevance**0.4 * rating ** (by_rows * by_inputs)

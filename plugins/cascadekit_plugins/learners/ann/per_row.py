"""The paper's training: sigmoid units throughout, and a step downhill after every row."""

import math
from typing import NamedTuple

import numpy as np

from cascadekit import Array, kernel
from cascadekit_plugins.learners.ann.network import Network, ScaledRows, aligned
from cascadekit_plugins.learners.compiled import subroutine

# The compiled loops take this many hidden units at a stride, and any remainder far more slowly.
LANES = 32
# Compiled code does not see Ctrl-C, so it returns after about this many multiplications.
WORK_PER_CALL = 2**28
FAST = {"contract", "reassoc", "nsz", "nnan", "ninf"}


class Lessons(NamedTuple):
    """The training rows.

    Attributes:
        X: An even number of columns, the bias among them.
        y: A column per output.
        shares: The weight of each squared error in the curve.
        rates: The step size of each row.
    """

    X: Array
    y: Array
    shares: Array
    rates: Array


class PaperNetwork(NamedTuple):
    """A network under training. The last axis of all but `bias` runs over padded hidden units.

    Attributes:
        first: The weights from each input.
        second: The weights to each output.
        bias: That of each output.
        is_unit: 1 for a hidden unit, and 0 for padding.
        active: The units' inputs for the current row, and then their values.
        back: The step that the last row asked of each unit's input, and that is still to be taken.
    """

    first: Array
    second: Array
    bias: Array
    is_unit: Array
    active: Array
    back: Array


@kernel(fastmath=FAST)
def sigmoid(x: float) -> float:
    """1 / (1 + exp(-x)) to rounding, without the call to `exp` that would keep a loop scalar.

    `up / down` is the Pade approximant of exp(x / 16), and four squarings make it exp(x).
    """
    x = 40.0 if x > 40.0 else x
    x = -40.0 if x < -40.0 else x
    r = x * (1 / 16)
    square = r * r
    even = 1.0 + square * (1 / 9 + square * (1 / 1008))
    odd = r * (1 / 2 + square * (1 / 72 + square * (1 / 30240)))
    up = even + odd
    down = even - odd
    for _ in range(4):
        up *= up
        down *= down
    return up / (up + down)


@kernel(fastmath=FAST)
def run_epochs(lessons: Lessons, network: PaperNetwork, target: float, curve: Array) -> int:
    """Train in place until `curve` is full or its latest entry meets `target`; count the epochs.

    Each row waits for the one before it, so the time goes into that chain of loops. To shorten it,
    the first layer takes a row's update in the same pass that reads the next row.
    """
    X = lessons.X
    last = done = 0
    while done < len(curve):
        total = 0.0
        for row in range(len(X)):
            _first_layer(X, last, row, network)
            total = _second_layer(lessons, row, network, total)
            last = row
        curve[done] = total
        done += 1
        if total <= target:
            break
    # The last row's update has no next row to be taken with.
    for j in range(len(network.back)):
        for i in range(X.shape[1]):
            network.first[i, j] += X[last, i] * network.back[j]
        network.back[j] = 0.0
    return done


@subroutine
def _first_layer(X: Array, last: int, row: int, network: PaperNetwork) -> None:
    """Take the step that the `last` row asked for, and sum the units' inputs for this `row`."""
    first, _, _, _, active, back = network
    for j in range(len(active)):
        active[j] = 0.0
    for i in range(0, X.shape[1], 2):  # Two inputs at a time halve the passes over `active`.
        old0, old1 = X[last, i], X[last, i + 1]
        x0, x1 = X[row, i], X[row, i + 1]
        for j in range(len(active)):
            w0 = first[i, j] + old0 * back[j]
            w1 = first[i + 1, j] + old1 * back[j]
            first[i, j] = w0
            first[i + 1, j] = w1
            active[j] += x0 * w0 + x1 * w1


@subroutine
def _second_layer(lessons: Lessons, row: int, network: PaperNetwork, total: float) -> float:
    """Predict a row, step the second layer, and fill `back`. Add the squared error to `total`."""
    _, second, bias, is_unit, active, back = network
    outputs, width = second.shape
    # The first output is summed in the pass that finds the units' values.
    net = bias[0]
    for j in range(width):
        value = sigmoid(active[j]) * is_unit[j]
        active[j] = value
        back[j] = 0.0
        net += value * second[0, j]
    for k in range(outputs):
        if k > 0:
            net = bias[k]
            for j in range(width):
                net += active[j] * second[k, j]
        output = sigmoid(net)
        error = lessons.y[row, k] - output
        total += lessons.shares[row, k] * error * error
        delta = lessons.rates[row] * error * output * (1.0 - output)
        bias[k] += delta
        for j in range(width):
            back[j] += delta * (second[k, j] * active[j] * (1.0 - active[j]))
            second[k, j] += delta * active[j]
    return total


def train(problem: ScaledRows, hidden: int, learning_rate: float) -> tuple[Network, Array]:
    """Return the trained network and the RMS error of each epoch."""
    rows, outputs = problem.y.shape
    inputs = problem.X.shape[1] + 1
    padded = np.column_stack([problem.X, np.ones(rows), np.zeros((rows, inputs % 2))])
    lessons = Lessons(
        X=np.ascontiguousarray(padded),
        y=np.array(problem.y, order="C"),
        shares=np.outer(problem.weights / problem.weights.sum(), problem.unit**2 / outputs),
        rates=learning_rate * problem.weights,
    )
    network = _random_network(inputs, hidden, outputs, problem.seed)

    target = float(problem.target_rms) ** 2
    stride = max(WORK_PER_CALL // (rows * (network.first.size + network.second.size)), 1)
    most_epochs = problem.max_epochs or 0
    parts = []
    for epoch in range(0, most_epochs, stride):
        curve = np.empty(min(stride, most_epochs - epoch))
        done = run_epochs(lessons, network, target, curve)
        parts.append(curve[:done])
        if curve[done - 1] <= target:
            break

    direct = np.zeros((inputs, outputs))
    direct[-1] = network.bias
    first = network.first[None, :inputs, :hidden].copy()
    second = network.second.T[None, :hidden].copy()
    return Network(first, second, direct[None], "sigmoid"), np.sqrt(np.concatenate(parts))


def _random_network(inputs: int, hidden: int, outputs: int, seed: int) -> PaperNetwork:
    generator = np.random.default_rng(seed)
    width = math.ceil(hidden / LANES) * LANES
    first = aligned((inputs + inputs % 2, width), float)
    first[:inputs, :hidden] = generator.uniform(-0.5, 0.5, (inputs, hidden))
    second = aligned((outputs, width), float)
    second[:, :hidden] = generator.uniform(-0.5, 0.5, (outputs, hidden))
    return PaperNetwork(
        first=first,
        second=second,
        bias=generator.uniform(-0.5, 0.5, (outputs,)),
        is_unit=(np.arange(width) < hidden).astype(float),
        active=aligned((width,), float),
        back=aligned((width,), float),
    )

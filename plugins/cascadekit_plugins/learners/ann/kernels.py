"""The compiled heart of the default training: a network's loss, its gradient, L-BFGS and Adam.

A network is one vector: a row of input weights for each hidden unit and then for each output
(its direct links), followed by a row of hidden weights for each output. Rows come in blocks of
shape (columns, rows) that stay in the processor's cache, and every inner loop runs along the
rows, so it vectorises for any number of units. Single precision doubles the width of a vector.
"""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, Index, kernel
from cascadekit_plugins.learners.compiled import subroutine

FAST = {"contract", "reassoc", "nsz", "arcp"}
ZERO = np.float32(0)
ONE = np.float32(1)
# The share of each new gradient in Adam's running mean, and in its running mean square.
MEAN_SHARE = np.float32(0.1)
SQUARE_SHARE = np.float32(0.01)
TINY = np.float32(1e-12)


class BlockedRows(NamedTuple):
    """Rows in blocks, which the first axis counts. `shares` weighs each output in the error."""

    X: Array
    y: Array
    weights: Array
    shares: Array


class Activity(NamedTuple):
    """The working space of one block. Units are the hidden ones, and then the outputs.

    Attributes:
        net: By unit and row: first its input, then its value, then the loss's slope by its input.
        slope: By hidden unit and row, the slope of its value by its input.
        first: The weights from the inputs to each unit, padded to whole tiles.
        change: The block's gradient by those weights.
    """

    net: Array
    slope: Array
    first: Array
    change: Array


class History(NamedTuple):
    """The working space of L-BFGS. The last four are rings, with an entry for each recent step.

    Attributes:
        gradient: The gradient at the current weights.
        direction: Where the next step goes.
        trial: The weights at its end.
        trial_gradient: The gradient there.
        moves: How a step changed the weights.
        turns: How it changed the gradient.
        curvatures: The product of the two.
        shares: How much of its turn was taken out of the direction.
    """

    gradient: Array
    direction: Array
    trial: Array
    trial_gradient: Array
    moves: Array
    turns: Array
    curvatures: Array
    shares: Array


class Moments(NamedTuple):
    """Adam's latest gradient, with the running mean and mean square of all so far."""

    gradient: Array
    mean: Array
    square: Array


@subroutine
def _forward(first: Array, X: Array, block: int, net: Array) -> None:
    """`net = first @ X[block]`, in tiles of 2 x 4. BLAS is far slower on such thin shapes."""
    for j in range(len(net)):
        for r in range(net.shape[1]):
            net[j, r] = ZERO
    for i in range(0, X.shape[1], 4):
        for j in range(0, len(net), 2):
            a0, a1, a2, a3 = first[j, i], first[j, i + 1], first[j, i + 2], first[j, i + 3]
            k = j + 1
            b0, b1, b2, b3 = first[k, i], first[k, i + 1], first[k, i + 2], first[k, i + 3]
            for r in range(net.shape[1]):
                x0, x1 = X[block, i, r], X[block, i + 1, r]
                x2, x3 = X[block, i + 2, r], X[block, i + 3, r]
                net[j, r] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                net[k, r] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3


@subroutine
def _backward(net: Array, X: Array, block: int, change: Array) -> None:
    """`change = net @ X[block].T`, in the same tiles."""
    for i in range(0, X.shape[1], 4):
        for j in range(0, len(net), 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = ZERO
            k = j + 1
            for r in range(net.shape[1]):
                a, b = net[j, r], net[k, r]
                x0, x1 = X[block, i, r], X[block, i + 1, r]
                x2, x3 = X[block, i + 2, r], X[block, i + 3, r]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            change[j, i], change[j, i + 1], change[j, i + 2], change[j, i + 3] = a0, a1, a2, a3
            change[k, i], change[k, i + 1], change[k, i + 2], change[k, i + 3] = b0, b1, b2, b3


@kernel(allocates=False, fastmath=FAST)
def objective(
    theta: Array, gradient: Array, decay: Array, data: BlockedRows, work: Activity, classes: bool
) -> tuple[float, float]:
    """Return the penalised loss and the mean squared error, and fill in the loss's gradient.

    The loss is half the squared error or, for `classes`, the cross-entropy of softmax outputs.
    """
    outputs = data.y.shape[1]
    hidden = len(work.slope)
    second = len(theta) - hidden * outputs  # Where the weights of the second layer begin.
    inputs = second // (hidden + outputs)
    total = squares = 0.0
    for i in range(len(theta)):
        gradient[i] = decay[i] * theta[i]
        total += 0.5 * gradient[i] * theta[i]
    for j in range(hidden + outputs):
        for i in range(inputs):
            work.first[j, i] = theta[j * inputs + i]

    for block in range(len(data.X)):
        _forward(work.first, data.X, block, work.net)
        _activate(theta, second, outputs, work)
        if classes:
            total = _softmax(data, block, work, total)
        for k in range(outputs):
            square = _errors(data, block, k, work)
            squares += data.shares[k] * square
            if not classes:
                total += 0.5 * float(square)
        _propagate(theta, gradient, second, outputs, work)
        _backward(work.net, data.X, block, work.change)
        for j in range(hidden + outputs):
            for i in range(inputs):
                gradient[j * inputs + i] += work.change[j, i]
    return total, squares


@subroutine
def _activate(theta: Array, second: int, outputs: int, work: Activity) -> None:
    """Turn the hidden units' inputs into values, and add what they pass on to the outputs.

    The units are steps and bowls in turn. Both take one square root, and no exponential.
    """
    net = work.net
    hidden, size = work.slope.shape
    for j in range(hidden):
        is_step = j % 2 == 0
        for r in range(size):
            z = net[j, r]
            q = ONE / np.sqrt(ONE + z * z)
            net[j, r] = z * q if is_step else (ONE + z * z) * q - ONE
            work.slope[j, r] = q * q * q if is_step else z * q
        for k in range(outputs):
            link = theta[second + k * hidden + j]
            for r in range(size):
                net[hidden + k, r] += link * net[j, r]


@subroutine
def _softmax(data: BlockedRows, block: int, work: Activity, total: float) -> float:
    """Turn the outputs into probabilities, and return `total` plus their cross-entropy."""
    net = work.net
    hidden, size = work.slope.shape
    outputs = data.y.shape[1]
    for r in range(size):
        weight = data.weights[block, r]
        top = net[hidden, r]  # Taken off all, so that no exponential overflows.
        for k in range(outputs):
            top = net[hidden + k, r] if net[hidden + k, r] > top else top
        mass = ZERO
        for k in range(outputs):
            total += weight * data.y[block, k, r] * (top - net[hidden + k, r])
            net[hidden + k, r] = np.exp(net[hidden + k, r] - top)
            mass += net[hidden + k, r]
        total += weight * np.log(mass)
        for k in range(outputs):
            net[hidden + k, r] /= mass
    return total


@subroutine
def _errors(data: BlockedRows, block: int, k: int, work: Activity) -> np.float32:
    """Replace an output by its weighted error, the slope of either loss. Sum the squares."""
    hidden, size = work.slope.shape
    square = ZERO
    for r in range(size):
        error = work.net[hidden + k, r] - data.y[block, k, r]
        work.net[hidden + k, r] = data.weights[block, r] * error
        square += data.weights[block, r] * error * error
    return square


@subroutine
def _propagate(theta: Array, gradient: Array, second: int, outputs: int, work: Activity) -> None:
    """Add the second layer's gradient, and pass the outputs' errors back to the hidden units."""
    net = work.net
    hidden, size = work.slope.shape
    for j in range(hidden):
        for k in range(outputs):
            part = ZERO
            for r in range(size):
                part += net[hidden + k, r] * net[j, r]
            gradient[second + k * hidden + j] += part
        # The first output overwrites the unit's value, which saves a pass to clear it.
        link = theta[second + j]
        for r in range(size):
            net[j, r] = link * net[hidden, r] * work.slope[j, r]
        for k in range(1, outputs):
            link = theta[second + k * hidden + j]
            for r in range(size):
                net[j, r] += link * net[hidden + k, r] * work.slope[j, r]


@kernel(allocates=False, fastmath=FAST)
def minimize(
    theta: Array,
    decay: Array,
    scale: Array,
    data: BlockedRows,
    work: Activity,
    classes: bool,
    history: History,
    target: float,
    curve: Array,
) -> int:
    """Take L-BFGS steps in place, noting each one's mean squared error in `curve`; count them.

    It stops when `curve` is full, its latest entry meets `target`, or no step lowers the loss.
    `scale` estimates the inverse of the Hessian's diagonal. The caller brings `work` and
    `history`, since allocating here would add seconds to the compile time.
    """
    gradient, direction, trial, trial_gradient, moves, turns, curvatures, _ = history
    size = len(theta)
    loss, _ = objective(theta, gradient, decay, data, work, classes)
    remembered = 0
    gain = ONE
    for epoch in range(len(curve)):
        descent = _choose_direction(history, remembered, gain, scale)

        # Shorten the step until it gains a fair part of what the slope promises.
        length = ONE
        while True:
            if not -length * descent > 1e-7 * loss:  # Nothing is left to gain but rounding.
                return epoch
            for i in range(size):
                trial[i] = theta[i] + length * direction[i]
            trial_loss, squares = objective(trial, trial_gradient, decay, data, work, classes)
            if trial_loss <= loss + 1e-4 * length * descent:
                break
            length *= np.float32(0.3)

        curvature = norm = ZERO
        for i in range(size):
            turn = trial_gradient[i] - gradient[i]
            curvature += length * direction[i] * turn
            norm += turn * turn * scale[i]
        if curvature > 1e-9 * loss:  # Otherwise the next direction might point uphill.
            slot = remembered % len(moves)
            for i in range(size):
                moves[slot, i] = length * direction[i]
                turns[slot, i] = trial_gradient[i] - gradient[i]
            curvatures[slot] = curvature
            gain = curvature / norm
            remembered += 1

        for i in range(size):
            theta[i] = trial[i]
            gradient[i] = trial_gradient[i]
        loss = trial_loss
        curve[epoch] = squares
        if squares <= target:
            return epoch + 1
    return len(curve)


@subroutine
def _choose_direction(
    history: History, remembered: int, gain: np.float32, scale: Array
) -> np.float32:
    """Fill in `direction` by the two-loop recursion, and return the loss's slope along it."""
    gradient, direction, _, _, moves, turns, curvatures, shares = history
    memory, size = moves.shape
    oldest = max(remembered - memory, 0)
    for i in range(size):
        direction[i] = -gradient[i]
    for step in range(remembered - 1, oldest - 1, -1):
        slot = step % memory
        share = ZERO
        for i in range(size):
            share += moves[slot, i] * direction[i]
        share /= curvatures[slot]
        shares[slot] = share
        for i in range(size):
            direction[i] -= share * turns[slot, i]
    for i in range(size):
        direction[i] *= gain * scale[i]
    for step in range(oldest, remembered):
        slot = step % memory
        share = ZERO
        for i in range(size):
            share += turns[slot, i] * direction[i]
        share = shares[slot] - share / curvatures[slot]
        for i in range(size):
            direction[i] += share * moves[slot, i]
    descent = ZERO
    for i in range(size):
        descent += gradient[i] * direction[i]
    return descent


@kernel(allocates=False, fastmath=FAST)
def adam(
    theta: Array,
    decay: Array,
    data: BlockedRows,
    work: Activity,
    classes: bool,
    moments: Moments,
    order: Index,
    rates: Array,
    step: int,
) -> float:
    """Take one Adam step in place for each block in `order`, and return their mean squared error.

    `rates` holds the size of every step of the training, of which `step` are done.
    """
    X, y, weights, shares = data
    gradient, mean, square = moments
    squares = 0.0
    for block in order:
        end = block + 1
        batch = BlockedRows(X[block:end], y[block:end], weights[block:end], shares)
        squares += objective(theta, gradient, decay, batch, work, classes)[1]
        # The running means start at 0, so the first ones are too small by these factors.
        mean_bias = 1.0 - (1.0 - MEAN_SHARE) ** (step + 1)
        square_bias = 1.0 - (1.0 - SQUARE_SHARE) ** (step + 1)
        rate = np.float32(rates[step] * np.sqrt(square_bias) / mean_bias)
        for i in range(len(theta)):
            mean[i] += MEAN_SHARE * (gradient[i] - mean[i])
            square[i] += SQUARE_SHARE * (gradient[i] * gradient[i] - square[i])
            theta[i] -= rate * mean[i] / np.sqrt(square[i] + TINY)
        step += 1
    return squares

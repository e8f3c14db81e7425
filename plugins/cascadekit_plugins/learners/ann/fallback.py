"""Weighs a network against the upstream predictions that it is fed, on held-out rows."""

from typing import Self

import numpy as np
from attrs import define
from scipy.optimize import minimize_scalar

from cascadekit import Array, SavedState
from cascadekit_plugins.learners.ann.network import row_losses

_SWEEPS = 5


def upstream(fed: Array, outputs: int, classes: bool) -> Array:
    """Turn fed columns into predictions of shape (parents, rows, outputs)."""
    if classes and outputs == 2:  # Only the second class's probability is fed.
        return np.stack([1 - fed.T, fed.T], axis=-1).clip(0, 1)
    stacked = fed.reshape(len(fed), fed.shape[1] // outputs, outputs).swapaxes(0, 1)
    return stacked.clip(0, 1) if classes else stacked


@define(slots=False, eq=False)
class Fallback:
    """The best weighted average of a network's output and its parents' predictions.

    Attributes:
        shares: Each parent's weight, with a column per target. All classes have the same.
        reach: How far from the network's output each parent may pull.
    """

    shares: Array
    reach: Array

    @classmethod
    def from_state(cls, state: SavedState, outputs: int) -> Self:
        """Check a saved average of `outputs` columns."""
        shares = state.array("shares", None, outputs)
        return cls(shares, state.array("reach", len(shares), 1, outputs))

    @classmethod
    def of(cls, output: Array, parents: Array, y: Array, weights: Array, classes: bool) -> Self:
        """Find the average from the held-out `output` of the network, and that of its `parents`."""
        candidates = np.concatenate([output[None], parents])
        shares = np.full((len(candidates), y.shape[1]), 1 / len(candidates))
        reach = np.full((len(parents), 1, y.shape[1]), np.finfo(float).max)
        if len(y):  # Without held-out rows, there is no evidence to prefer one.
            parts = [slice(k, k + 1) for k in range(y.shape[1])]
            if classes:
                parts = [slice(None)]
            for part in parts:
                shares[:, part] = _shares(candidates[..., part], y[:, part], weights, classes)
        if len(y) and not classes:
            # A parent that strays further than it ever did, as a line does at an outlier, has
            # not earned its share there. One that the network adds nothing to is followed anywhere.
            seen = np.abs(parents - output).max(axis=1, keepdims=True)
            np.divide(2 * seen, shares[0], out=reach, where=shares[0] > 1e-6)
        return cls(shares[1:], reach)

    def __call__(self, output: Array, parents: Array) -> Array:
        pulls = (parents - output).clip(-self.reach, self.reach)
        return output + (self.shares[:, None] * pulls).sum(axis=0)


def _shares(candidates: Array, y: Array, weights: Array, classes: bool) -> Array:
    """Move from the network towards one candidate at a time. For one parent, one move is exact."""
    shares = np.eye(len(candidates), 1)
    blend = candidates[0]
    moves = [1] if len(candidates) == 2 else list(range(len(candidates))) * _SWEEPS
    for number in moves:
        towards = candidates[number] - blend
        if classes:
            step = _least_log_loss(y, blend, towards, weights)
        else:
            step = _least_squares((y - blend)[:, 0], towards[:, 0], weights, lean=number > 0)
        blend = blend + step * towards
        shares *= 1 - step
        shares[number] += step
    return shares


def _least_log_loss(y: Array, start: Array, towards: Array, weights: Array) -> float:
    return minimize_scalar(
        lambda step: weights @ row_losses(y, start + step * towards, True),
        bounds=(0, 1),
        options={"xatol": 0.01},
    ).x


def _least_squares(error: Array, towards: Array, weights: Array, lean: bool) -> float:
    length = weights @ towards**2
    if not length:
        return float(lean)
    step = weights @ (towards * error) / length
    # The network's decay was chosen on these same rows, so its error here is optimistic.
    doubt = np.sqrt(weights @ (error - step * towards) ** 2 / length / len(error))
    return float(np.clip(step + lean * doubt, 0, 1))


def worth_reading(fed: Array, output: Array, y: Array, weights: Array) -> bool:
    """Tell whether the fed columns explain a good part of a network's held-out error."""

    def error_left(*columns: Array) -> float:
        design = np.column_stack([np.ones(len(y)), *columns]) * root
        return ((y * root - design @ np.linalg.lstsq(design, y * root)[0]) ** 2).sum()

    root = np.sqrt(weights)[:, None]
    by_chance = (8 + fed.shape[1]) / len(y)
    return bool(error_left(output, fed) < (0.9 - by_chance) * error_left(output))

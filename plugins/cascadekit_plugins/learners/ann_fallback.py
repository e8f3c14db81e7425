"""Weighs a network against the upstream predictions that it is fed, on held-out rows."""

import numpy as np
from scipy.optimize import minimize_scalar

from cascadekit import Array
from cascadekit_plugins.learners.ann_network import mean_loss


def upstream(fed: Array, outputs: int, classes: bool) -> Array:
    """Turn fed columns into predictions of shape (parents, rows, outputs)."""
    if classes and outputs == 2:  # Only the second class's probability is fed.
        return np.stack([1 - fed.T, fed.T], axis=-1).clip(0, 1)
    stacked = fed.reshape(len(fed), fed.shape[1] // outputs, outputs).swapaxes(0, 1)
    return stacked.clip(0, 1) if classes else stacked


def shares(candidates: Array, y: Array, weights: Array, classes: bool) -> Array:
    """Return the weights of the best average of the candidates, of shape (candidates, outputs).

    Each target has weights of its own, and all classes have the same.
    """
    if not len(y):  # Nothing was held out, so nothing speaks for any of them.
        return np.full((len(candidates), y.shape[1]), 1 / len(candidates))
    result = np.zeros((len(candidates), y.shape[1]))
    result[0] = 1
    for columns in [slice(None)] if classes else [slice(k, k + 1) for k in range(y.shape[1])]:
        truth, blend = y[:, columns], candidates[0, :, columns]
        # Towards one candidate at a time, which for a single parent is exact at once.
        for number in [1] if len(candidates) == 2 else list(range(len(candidates))) * 5:
            towards = candidates[number, :, columns] - blend
            step = _best_step(truth, blend, towards, weights, classes)
            blend = blend + step * towards
            result[:, columns] *= 1 - step
            result[number, columns] += step
    return result


def _best_step(y: Array, start: Array, towards: Array, weights: Array, classes: bool) -> float:
    if classes:
        return minimize_scalar(
            lambda step: mean_loss(y, start + step * towards, weights, classes),
            bounds=(0, 1),
            options={"xatol": 0.01},
        ).x
    length = weights @ towards[:, 0] ** 2
    return float(np.clip(weights @ (towards * (y - start))[:, 0] / length, 0, 1)) if length else 0.0


def explained(fed: Array, output: Array, y: Array, weights: Array) -> float:
    """Return the share of a network's squared error that the fed columns account for linearly."""

    def variance_left(*columns: Array) -> float:
        design = np.column_stack([np.ones(len(y)), *columns]) * root
        left = y * root - design @ np.linalg.lstsq(design, y * root)[0]
        return float((left**2).sum() / max(len(y) - design.shape[1], 1))

    root = np.sqrt(weights)[:, None]
    alone = variance_left(output)
    return 1 - variance_left(output, fed) / alone if alone else 0.0

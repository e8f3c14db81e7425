"""A classifier's `threshold_`: a number for two classes, and otherwise one for each."""

from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError


def shown(thresholds: Array | None, classes: int) -> float | Array:
    """Return what users see. Without thresholds, the most probable class is predicted."""
    if thresholds is None:
        thresholds = np.full(classes, 1 / classes)
    return float(thresholds[1]) if classes == 2 else thresholds.copy()


def read(given: Any, classes: int) -> Array | None:
    """Return a threshold for each class, or None to go back to the model's own rule."""
    if given is None:
        return None
    try:
        thresholds = np.array(given, dtype=float)
    except (TypeError, ValueError):
        thresholds = np.array(np.nan)
    if classes == 2 and thresholds.ndim == 0:
        thresholds = np.array([1 - thresholds, thresholds])
    if thresholds.shape != (classes,) or not ((thresholds > 0) & (thresholds < 1)).all():
        wanted = "a number" if classes == 2 else f"{classes} numbers, one for each of classes_,"
        raise ParameterError(f"threshold_ must be {wanted} between 0 and 1: got {given!r}.")
    return thresholds / thresholds.sum() if np.ndim(given) else thresholds

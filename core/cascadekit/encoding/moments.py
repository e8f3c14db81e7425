"""The weighted mean and standard deviation of columns, for whatever standardises them."""

import numpy as np

from cascadekit.arrays import Array


def weighted_moments(
    values: Array,
    weights: Array | None = None,
    *,
    complete: bool = True,
    with_scale: bool = True,
    constant_scale: float = 1.0,
) -> tuple[Array, Array]:
    """Find what standardises each column of a matrix.

    Args:
        values: A matrix with a row per observation.
        weights: A weight per row, at least one of them positive. None counts all rows alike.
        complete: False if `values` may hold NaN, which then does not count.
        with_scale: False to skip the standard deviations, and return ones for them.
        constant_scale: What stands for the standard deviation of a constant column.

    Returns:
        The mean and the standard deviation of each column.
    """
    if weights is None:
        weights = np.ones(len(values))
    total = weights.sum()
    if not complete:
        present = ~np.isnan(values)
        values = np.where(present, values, 0.0)
        total = np.maximum(weights @ present, np.finfo(float).tiny)
    mean = weights @ values / total
    if not with_scale:
        return mean, np.ones(len(mean))
    deviations = values - mean
    if not complete:
        deviations *= present
    deviations *= deviations
    scale = np.sqrt(weights @ deviations / total)
    # A constant column can have a tiny nonzero deviation, from rounding in its mean.
    scale[scale <= 1e-13 * np.abs(mean)] = constant_scale
    return mean, scale

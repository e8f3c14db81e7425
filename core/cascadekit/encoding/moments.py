"""The weighted mean and standard deviation of columns, for whatever standardises them."""

from collections.abc import Callable

import numpy as np

from cascadekit.arrays import Array, Index

_BLOCK_CELLS = 2**18


def weighted_moments(
    values: Array,
    weights: Array | None = None,
    *,
    complete: bool = True,
    with_scale: bool = True,
    constant_scale: float = 1.0,
    columns: Index | None = None,
) -> tuple[Array, Array]:
    """Find what standardises each column of a matrix.

    Args:
        values: A matrix with a row per observation.
        weights: A weight per row, at least one of them positive. None counts all rows alike.
        complete: False if `values` may hold NaN, which then does not count.
        with_scale: False to skip the standard deviations, and return ones for them.
        constant_scale: What stands for the standard deviation of a constant column.
        columns: The positions of the only columns that are wanted. A long table is not copied.

    Returns:
        The mean and the standard deviation of each column.
    """
    if weights is None:
        weights = np.ones(len(values))
    if complete:
        total = weights.sum()
        mean = _summed(np.asarray, values, columns, weights) / total
    else:
        total = _summed(lambda cells: ~np.isnan(cells), values, columns, weights)
        total = np.maximum(total, np.finfo(float).tiny)
        mean = _summed(_zero_for_gaps, values, columns, weights) / total
    if not with_scale:
        return mean, np.ones(len(mean))

    def squares(cells: Array) -> Array:
        deviations = cells - mean
        deviations *= deviations
        return deviations if complete else _zero_for_gaps(deviations)

    scale = np.sqrt(_summed(squares, values, columns, weights) / total)
    # A constant column can have a tiny nonzero deviation, from rounding in its mean.
    scale[scale <= 1e-13 * np.abs(mean)] = constant_scale
    return mean, scale


def _summed(
    term: Callable[[Array], Array], values: Array, columns: Index | None, weights: Array
) -> Array:
    """Return `weights @ term(values)`, in blocks: fresh memory for a long copy is slow to get."""
    width = values.shape[1] if columns is None else len(columns)
    if len(values) * width <= _BLOCK_CELLS or len(values) == 1:
        return weights @ term(values if columns is None else values.take(columns, axis=1))
    half = len(values) // 2
    first = _summed(term, values[:half], columns, weights[:half])
    return first + _summed(term, values[half:], columns, weights[half:])


def _zero_for_gaps(cells: Array) -> Array:
    return np.where(np.isnan(cells), 0.0, cells)

"""Matrices with a known co-cluster, for trying the methods."""

from typing import Any

import numpy as np

from cascadekit import Array, Index, ParameterError, seed_of


def make_planted(
    shape: tuple[int, int],
    block: tuple[int, int],
    noise: float = 0.0,
    *,
    scattered: bool = True,
    random_state: Any = None,
) -> tuple[Array, tuple[Index, Index]]:
    """Return a 0/1 matrix with a block of ones, and the block's rows and columns.

    Args:
        shape: The matrix's rows and columns.
        block: The block's rows and columns.
        noise: The share of the other cells that are set to one.
        scattered: Whether the block's lines lie anywhere, or side by side.
        random_state: Seeds the block's place and the noise.
    """
    if not (0 < block[0] <= shape[0] and 0 < block[1] <= shape[1]):
        raise ParameterError(f"A block of {block} does not fit a matrix of {shape}.")
    if not 0 <= noise <= 1:
        raise ParameterError(f"noise must be a share from 0 to 1: got {noise!r}.")
    random = np.random.default_rng(seed_of(random_state))
    rows, columns = (
        np.sort(random.permutation(total)[:size])
        if scattered
        else np.arange(size) + random.integers(total - size + 1)
        for total, size in zip(shape, block, strict=True)
    )
    matrix = np.zeros(shape, dtype=np.int8)
    matrix[np.ix_(rows, columns)] = 1
    background = np.flatnonzero(matrix == 0)
    matrix.flat[random.choice(background, round(noise * len(background)), replace=False)] = 1
    return matrix, (rows, columns)

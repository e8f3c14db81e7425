"""Finds the rows of a table that are equal, by their hashes."""

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index

_CACHED_CELLS = 2**15


def equal_rows(values: Array) -> Index:
    """Return a number per row, the same for equal rows, in order of appearance."""
    width = values.shape[1]
    if not isinstance(values, np.ndarray):
        return pd.factorize(np.nan_to_num(values @ (_hash_factors(width) / 2.0**64)))[0]
    if width >= 16:  # In a wide table a few columns usually tell all rows apart.
        sets = _by_hash(values[:, :: 1 + width // 16])
        if sets[-1] == len(sets) - 1:
            return sets
    return _by_hash(values)


def _by_hash(values: Array) -> Index:
    factors = _hash_factors(values.shape[1])
    hashes = np.empty(len(values), dtype=np.uint64)
    step = 1 + _CACHED_CELLS // max(values.shape[1], 1)
    for start in range(0, len(values), step):
        bits = (values[start : start + step] + 0.0).view(np.uint64)  # This makes -0.0 equal 0.0.
        bits ^= bits >> np.uint64(32)  # Round numbers differ in their high bits only.
        hashes[start : start + step] = bits @ factors
    return pd.factorize(hashes)[0]


def _hash_factors(count: int) -> Array:
    factors = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    factors ^= factors >> np.uint64(29)
    return factors * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)

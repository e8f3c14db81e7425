"""What both ways of growing a tree share: packed gradients, and the ordering of levels.

A row's gradient and hessian are rounded to whole numbers, and packed into the upper and lower half
of one 64-bit integer. A histogram then takes one addition per cell, and subtracts exactly.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, kernel
from cascadekit_plugins.learners.compiled import subroutine

MOST_DIRECTIONS = 4
CLEARLY_MORE = 1 + 1e-9
"""A split must beat the best so far by this factor, so that rounding never breaks a tie."""
SLIDE = 4096
"""Random numbers for the rows are drawn once. Each tree reads them from one of so many offsets."""

_HESSIAN_BITS = 2**32 - 1
_PACKED_TOTAL = 2.0**30
_LEVEL_PRIOR_ROWS = 10
_CHANCE_GAIN = 0.7
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)


class Layout(NamedTuple):
    """What a grower knows of each column.

    Attributes:
        sizes: The number of codes.
        commonest: The code of most rows. Its sums are found by subtraction.
        has_gaps: Whether code 0 is a gap.
        is_category: Whether the codes have no order.
    """

    sizes: Array
    commonest: Array
    has_gaps: Array
    is_category: Array


class Offer(NamedTuple):
    """The splits that are tried at each step.

    Attributes:
        usable: The columns with more than one code. Kernels shuffle them in place.
        columns: How many of them are drawn.
        cuts: How many cuts of each are tried.
    """

    usable: Array
    columns: int
    cuts: int

    @classmethod
    def of(cls, layout: Layout, column_share: float, cuts: int) -> Self:
        """Return the offer of a share of the usable columns."""
        usable = np.flatnonzero(layout.sizes > 1)
        return cls(usable, math.ceil(column_share * len(usable)), cuts)


class Packed(NamedTuple):
    """The packed gradients from which one tree's splits are chosen.

    Attributes:
        rows: A row of packed values per direction in the space of outputs.
        l2: The penalty on the leaf values, on the scale of the packed hessians.
        level_prior: The hessian that draws a level's mean towards that of all levels.
        level_cost: The gain that choosing a side for one level brings by chance.
    """

    rows: Array
    l2: float
    level_prior: float
    level_cost: float


def pack(gradients: Array, hessians: Array, emphasis: Array, l2: float) -> Packed:
    """Pack gradients and hessians, each multiplied by its row's `emphasis`."""
    packed = np.empty(gradients.shape, dtype=np.int64)
    unit, variance = _pack(gradients, hessians, emphasis, packed)
    level_prior = _LEVEL_PRIOR_ROWS * _PACKED_TOTAL / gradients.shape[1]
    return Packed(packed, l2 * unit + 1, level_prior, _CHANCE_GAIN * variance)


def project(gradients: Array, hessians: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Reduce many outputs to a few random directions, so that they cost no more than those."""
    if len(gradients) <= MOST_DIRECTIONS:
        return gradients, hessians
    directions = rng.standard_normal((MOST_DIRECTIONS, len(gradients)), dtype=np.float32)
    directions /= np.sqrt(np.float32(len(gradients)))
    return directions @ gradients, directions**2 @ hessians


@kernel(allocates=False, fastmath=True)
def _pack(gradients: Array, hessians: Array, emphasis: Array, packed: Array) -> tuple[float, float]:
    """Fill `packed`. Return the hessians' scale, and the packed gradients' variance."""
    largest_gradient = largest_hessian = 1e-30
    squares = 0.0
    for direction in range(len(packed)):
        gradient_sum = hessian_sum = 0.0
        for i in range(packed.shape[1]):
            gradient = np.float64(gradients[direction, i] * emphasis[i])
            gradient_sum += abs(gradient)
            squares += gradient * gradient
            hessian_sum += hessians[direction, i] * emphasis[i]
        largest_gradient = max(largest_gradient, gradient_sum)
        largest_hessian = max(largest_hessian, hessian_sum)
    # On these scales, no sum over rows overflows its half of the integer.
    scale = _PACKED_TOTAL / largest_gradient
    unit = _PACKED_TOTAL / largest_hessian
    for direction in range(len(packed)):
        for i in range(packed.shape[1]):
            upper = np.int32(gradients[direction, i] * emphasis[i] * scale)
            lower = np.int32(hessians[direction, i] * emphasis[i] * unit)
            packed[direction, i] = (np.int64(upper) << 32) + lower
    return unit, squares * scale * scale / (_PACKED_TOTAL * len(packed))


@subroutine
def hessian_of(total: int) -> int:
    """Return the hessians' half of a packed sum."""
    return total & _HESSIAN_BITS


@subroutine
def leaf_gain(total: int, l2: float) -> float:
    """Return twice what the loss falls by if the rows of a packed sum get a value of their own."""
    return float(np.int32(total >> 32)) ** 2 / (np.int32(total) + l2)


@subroutine
def rank_levels(sums: Array, packed: Packed, order: Array, keys: Array) -> float:
    """Write to `order` a category's levels, by the mean gradient of their packed `sums`.

    The best split of the levels into two sets is a cut of this order. Return the gain that such
    a free choice brings by chance, which the split has to exceed. `keys` is working space.
    """
    total = occupied = 0
    for level in range(len(sums)):
        total += sums[level]
        occupied += sums[level] != 0
    mean = (total >> 32) / (hessian_of(total) + 1.0)
    for level in range(len(sums)):
        gradient = sums[level] >> 32
        hessian = hessian_of(sums[level])
        key = (gradient - mean * hessian) / (hessian + packed.level_prior)
        # The level's number in the lowest bits makes all keys differ.
        keys[level] = (np.int64(key * 2.0**24) << 6) + level
    # Levels are few, so counting the lower keys beats a sort.
    for level in range(len(sums)):
        rank = 0
        for other in range(len(sums)):
            rank += keys[other] < keys[level]
        order[rank] = level
    return packed.level_cost * max(occupied - 2, 0)


@subroutine
def next_random(state: int) -> int:
    """Advance a linear congruential generator. Its upper 31 bits are the random ones."""
    # Only unsigned numbers may overflow. The compiler assumes that signed ones never do.
    advanced = np.uint64(state) * _MULTIPLIER + _INCREMENT
    return int(np.int64(advanced)) & (2**63 - 1)

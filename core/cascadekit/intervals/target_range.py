"""The values that a target cannot pass, as far as its training rows show them."""

import math

import numpy as np

from cascadekit.arrays import Array

_USUAL_CEILINGS = (1.0, 100.0)
_MIN_PILE = 5
_PILE_SHARE = 0.02
_CROWD_SHARE = 0.05
# Values spread evenly from 0 have a deviation of 0.58 of their mean. With more, they crowd at 0.
_SKEWED_SPREAD = 2 / 3


def find_range(y: Array, held_out: Array) -> Array:
    """Return a target's floor and ceiling, and then those of the two that are certain.

    A limit is certain for counts and for skewed amounts, where rows pile up on it, or where the
    model's predictions pass it and no row does. Any other is only likely: the table may just not
    reach that far.

    Args:
        y: The target in the training rows, without gaps.
        held_out: Held-out predictions of it.

    Returns:
        `[[floor, ceiling], [certain floor, certain ceiling]]`, infinite where there is none.
    """
    low, high = y.min(), y.max()
    floor = low if _is_piled_on(y, low) else 0.0 if low >= 0 else -math.inf
    ceiling = high if _is_piled_on(y, high) else _crowded_ceiling(y)
    are_counts = low >= 0 and (y == np.round(y)).all()
    are_amounts = low >= 0 and y.std() > _SKEWED_SPREAD * y.mean()
    floor_is_certain = are_counts or are_amounts or floor == low or held_out.min() < floor
    ceiling_is_certain = ceiling == high or held_out.max() > ceiling
    return np.array(
        [
            [floor, ceiling],
            [floor if floor_is_certain else -math.inf, ceiling if ceiling_is_certain else math.inf],
        ]
    )


def limits_for(predicted: Array, limits: Array) -> tuple[Array, Array]:
    """Return the floor and ceiling of each row. A prediction past a likely limit overrules it."""
    (floor, ceiling), (certain_floor, certain_ceiling) = limits
    return (
        np.where(predicted < floor, certain_floor, floor),
        np.where(predicted > ceiling, certain_ceiling, ceiling),
    )


def _is_piled_on(y: Array, extreme: float) -> bool:
    return bool(np.count_nonzero(y == extreme) >= max(_MIN_PILE, _PILE_SHARE * len(y)))


def _crowded_ceiling(y: Array) -> float:
    """Return 1 or 100 if the values crowd up to it from below, as shares and percentages do."""
    for ceiling in _USUAL_CEILINGS:
        near = np.count_nonzero(y >= (1 - _CROWD_SHARE) * ceiling)
        if y.min() >= 0 and y.max() <= ceiling and near >= max(_MIN_PILE, _CROWD_SHARE * len(y)):
            return ceiling
    return math.inf

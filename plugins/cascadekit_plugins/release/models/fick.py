"""Fick's second law for a uniformly loaded slab, cylinder and sphere in a perfect sink."""

# ruff: noqa: RUF012

from functools import cache
from math import gamma

import numpy as np
from scipy.special import jn_zeros

from cascadekit import Array, DiffusionModel

# Each of the two series is exact to rounding on its own side of this value of D t / size^2.
EARLY = 0.02
TERMS = 14


class Fick(DiffusionModel):
    """`D` is in units of the squared size: the radius, or half the thickness of a slab."""

    parameters = {"D": (0, np.inf)}
    diffusivity = "D"
    dimensions: int

    def release(self, t: Array, D: Array) -> Array:
        tau = D * t
        result = np.empty_like(tau)
        early = tau < EARLY
        result[early] = np.polyval(_early_series(self.dimensions), np.sqrt(tau[early]))
        rates = _decay_rates(self.dimensions)
        # The floor keeps exp away from subnormal numbers, which are slow.
        modes = np.exp(np.maximum(-rates * tau[~early], -50))
        result[~early] = 1 - (2 * self.dimensions / rates * modes).sum(axis=0)
        return result


class FickSlab(Fick):
    """A film that releases through both faces."""

    dimensions = 1


class FickCylinder(Fick):
    """A long cylinder that releases through its side."""

    dimensions = 2


class FickSphere(Fick):
    """A sphere."""

    dimensions = 3


@cache
def _decay_rates(dimensions: int) -> Array:
    order = np.arange(1, TERMS + 1)
    roots = {1: (order - 0.5) * np.pi, 2: jn_zeros(0, TERMS), 3: order * np.pi}[dimensions]
    return roots[:, None] ** 2


@cache
def _early_series(dimensions: int) -> Array:
    """Return the polynomial in sqrt(tau), highest power first.

    The Laplace transform of release is d r(q) / q^3, where r' = 1 - (d - 1) r / q - r^2.
    Expanding r in powers of 1/q gives this recurrence, and each power inverts on its own.
    """
    c = [1.0]
    for k in range(1, 24):
        c.append(((k - dimensions) * c[-1] - sum(c[i] * c[k - i] for i in range(1, k))) / 2)
    terms = [dimensions * value / gamma((k + 3) / 2) for k, value in enumerate(c)]
    return np.trim_zeros(np.array([0, *terms]), "b")[::-1]

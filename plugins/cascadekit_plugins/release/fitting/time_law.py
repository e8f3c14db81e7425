"""Finds how a model's parameters change with the unit of time, so that no author has to say."""

from typing import NamedTuple

import numpy as np

from cascadekit import Array, DiffusionModel

PROBES = 600


class TimeLaw(NamedTuple):
    """When times are multiplied by c, a parameter p becomes p c^power + shift log(c).

    Its power and shift are each linear in (1, parameters), with the coefficients in its row of
    these matrices. So `k` in `k t^n` has the power -n.
    """

    power: Array
    shift: Array

    def convert(self, values: Array, factor: Array | float) -> Array:
        """Return the parameters, a row each, that give the same curves at times x `factor`."""
        power, shift = (
            np.log(factor) * (rule[:, :1] + sum(rule[:, [k + 1]] * v for k, v in enumerate(values)))
            for rule in self
        )
        return values * np.exp(power) + shift

    @property
    def scaled(self) -> Array:
        return np.count_nonzero(self.power, axis=1) > 0

    @property
    def shifted(self) -> Array:
        return np.count_nonzero(self.shift, axis=1) > 0

    @property
    def exponents(self) -> Array:
        """Mark the parameters on which another's unit depends."""
        return np.count_nonzero(np.vstack(self)[:, 1:], axis=0) > 0


def find_time_law(model: DiffusionModel) -> TimeLaw | None:
    """Return the law, or None if the equation has none of this form.

    A small stretch of time must be undone by a small change of the parameters. That is linear in
    the law's coefficients, so one regression over random probes finds them.
    """
    rng = np.random.default_rng(0)
    low, high = np.array(list(model.parameters.values()), dtype=float).T[:, :, None]
    count = len(low)
    start = np.where(high > 0, np.maximum(low, 0), np.maximum(low, high - 1))
    values = start + np.minimum(high - start, 1) * rng.uniform(0.1, 0.9, (count, PROBES))
    t = np.exp(rng.uniform(-2, 1.5, PROBES))
    point = np.vstack([t, values])
    steps = 1e-5 * np.eye(count + 1)[:, :, None]
    # Each is a derivative by the logarithm of time or of a parameter.
    slopes = np.array(
        [model.evaluate(*point * (1 + h)) - model.evaluate(*point * (1 - h)) for h in steps]
    )
    basis = np.vstack([np.ones(PROBES), values])
    terms = np.array([slopes[1:, None] * basis, (slopes[1:] / values)[:, None] * basis])
    # No parameter's unit depends on its own value.
    terms[:, np.arange(count), np.arange(count) + 1] = 0
    design = terms.reshape(-1, PROBES).T
    usable = np.isfinite(design).all(axis=1) & np.isfinite(slopes[0])
    found = np.linalg.lstsq(design[usable], -slopes[0, usable], rcond=1e-8)[0]
    found = np.where(abs(found - found.round(2)) < 1e-5, found.round(2), found)
    law = TimeLaw(*found.reshape(2, count, count + 1))
    before = model.evaluate(t, *values)
    after = model.evaluate(60 * t, *law.convert(values, 60))
    holds = np.allclose(after[usable], before[usable], rtol=1e-7, atol=1e-13)
    return law if holds and found.any() else None

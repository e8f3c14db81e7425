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
        power = np.log(factor) * _linear(self.power, values)
        shift = np.log(factor) * _linear(self.shift, values)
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


def _linear(coefficients: Array, values: Array) -> Array:
    return coefficients[:, :1] + sum(coefficients[:, [k + 1]] * v for k, v in enumerate(values))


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
    probes = np.vstack([t, values])
    nudges = 1e-5 * np.eye(count + 1)[:, :, None]
    # Derivatives by the logarithm of time, and by that of each parameter.
    slopes = np.array(
        [model.evaluate(*probes * (1 + h)) - model.evaluate(*probes * (1 - h)) for h in nudges]
    )
    by_time, by_parameter = slopes[0], slopes[1:]
    basis = np.vstack([np.ones(PROBES), values])
    power_terms = by_parameter[:, None] * basis
    shift_terms = (by_parameter / values)[:, None] * basis
    terms = np.array([power_terms, shift_terms])
    # No parameter's unit depends on its own value.
    terms[:, np.arange(count), np.arange(count) + 1] = 0
    design = terms.reshape(-1, PROBES).T
    usable = np.isfinite(design).all(axis=1) & np.isfinite(by_time)
    found = np.linalg.lstsq(design[usable], -by_time[usable], rcond=1e-8)[0]
    # Powers such as -1 and -0.5 must be exact, and 0 above all.
    found = np.where(abs(found - found.round(2)) < 1e-5, found.round(2), found)
    law = TimeLaw(*found.reshape(2, count, count + 1))
    # A regression always answers, so the law must also turn hours into minutes.
    in_hours = model.evaluate(t, *values)
    in_minutes = model.evaluate(60 * t, *law.convert(values, 60))
    holds = np.allclose(in_minutes[usable], in_hours[usable], rtol=1e-7, atol=1e-13)
    return law if holds and found.any() else None

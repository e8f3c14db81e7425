"""One model's columns in the table of fits, in the units of the user's table."""

from collections.abc import Iterator, Mapping

import numpy as np

from cascadekit import Array, CascadeError, DiffusionModel
from cascadekit_plugins.release.fitting.batch import fit_curves
from cascadekit_plugins.release.profiles import Profiles
from cascadekit_plugins.release.scale import WHOLE_DOSE
from cascadekit_plugins.release.summaries import LEVELS, crossing_times, notes

Bounds = Mapping[str, tuple[float, float]]

# How many times the measured span is searched for a level, on request.
EXTRAPOLATION = 1e4


def reporting_factors(model: DiffusionModel, whole: float, sizes: Array) -> Array:
    """Return what turns the equation's parameters into the reported ones, a row per profile."""
    return np.column_stack(
        [
            (whole if name in model.amounts else 1) * sizes ** (2 * (name == model.diffusivity))
            for name in model.parameters
        ]
    )


def fit_model(
    model: DiffusionModel | Exception,
    bounds: Bounds,
    profiles: Profiles,
    sizes: Array,
    extrapolate: bool,
) -> dict[str, Array]:
    """Return the columns, a row per profile. Whatever the equation raises becomes their `error`."""
    if isinstance(model, Exception):
        return _unfitted(len(sizes), f"The model failed: {model}")
    try:
        return _fitted(model, bounds, profiles, sizes, EXTRAPOLATION if extrapolate else 1)
    except Exception as error:
        cause = error if isinstance(error, CascadeError) else f"{type(error).__name__}: {error}"
        return _unfitted(len(sizes), f"The model failed: {cause}")


def _unfitted(count: int, why: str) -> dict[str, Array]:
    return {
        "parameters": np.array([{} for _ in range(count)]),
        "standard_errors": np.array([{} for _ in range(count)]),
        **{name: np.full(count, np.nan) for name in ("sse", "free", *LEVELS)},
        "note": np.full(count, "", dtype=object),
        "error": np.full(count, why, dtype=object),
    }


def _fitted(
    model: DiffusionModel, bounds: Bounds, profiles: Profiles, sizes: Array, reach: float
) -> dict[str, Array]:
    columns = _unfitted(len(sizes), "The profile has no measured point.")
    whole, last = WHOLE_DOSE[profiles.scale], np.zeros(len(sizes))
    np.maximum.at(last, profiles.owner, profiles.t)
    factors = reporting_factors(model, whole, sizes)
    for points, own in _alike(model, bounds, profiles, factors):
        rows, owner = np.unique(profiles.owner[points], return_inverse=True)
        fits = fit_curves(model, profiles.t[points], profiles.fraction[points], owner, bounds=own)
        columns["error"][rows], columns["sse"][rows] = fits.errors, fits.sse * whole**2
        fine = ~np.isnan(fits.sse)
        if not fine.any():
            continue
        rows, values = rows[fine], fits.parameters[fine]
        limits = np.array(list(model.bounds(own).values()))
        columns["free"][rows] = (limits[:, 0] < limits[:, 1]).sum()
        times = crossing_times(model, values, reach * last[rows])
        for name, found in zip(LEVELS, times.T, strict=True):
            columns[name][rows] = found
        columns["note"][rows] = notes(model, values, limits, last[rows], times)
        for name in ("parameters", "standard_errors"):
            reported = (getattr(fits, name)[fine] * factors[rows]).tolist()
            columns[name][rows] = [dict(zip(model.parameters, r, strict=True)) for r in reported]
    return columns


def _alike(
    model: DiffusionModel, bounds: Bounds, profiles: Profiles, factors: Array
) -> Iterator[tuple[Array, Bounds]]:
    """Yield the points that share bounds in the equation's units: all, unless sizes differ."""
    if not bounds:
        yield np.ones(len(profiles.t), dtype=bool), bounds
        return
    bounded = [name in bounds for name in model.parameters]
    kinds, kind = np.unique(np.where(bounded, factors, 1), axis=0, return_inverse=True)
    kind = kind.ravel()[profiles.owner]
    for number in np.unique(kind):
        factor = dict(zip(model.parameters, kinds[number], strict=True))
        own = {
            name: (low / factor[name], high / factor[name]) for name, (low, high) in bounds.items()
        }
        yield kind == number, own

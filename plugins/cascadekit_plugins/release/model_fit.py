"""One model's columns in the table of fits, in the units of the user's table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cascadekit import Array, CascadeError, DiffusionModel, Index
from cascadekit_plugins.release import summaries
from cascadekit_plugins.release.fitting.batch import Bounds, count_free, fit_curves, limits_of
from cascadekit_plugins.release.profiles import Profiles
from cascadekit_plugins.release.summaries import LEVELS

# How many times the measured span is searched for a level, on request.
EXTRAPOLATION = 1e4


def reporting_factors(model: DiffusionModel, whole: float | Array, sizes: Array) -> Array:
    """Return what turns the equation's parameters into the reported ones, a row per profile."""
    factors = np.ones((len(sizes), len(model.parameters)))
    for factor, name in zip(factors.T, model.parameters, strict=True):
        if name in model.amounts:
            factor *= whole
        if name == model.diffusivity:
            factor *= sizes**2
    return factors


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
        "possible": np.zeros(count, dtype=bool),
        "note": np.full(count, "", dtype=object),
        "error": np.full(count, why, dtype=object),
    }


def _fitted(
    model: DiffusionModel, bounds: Bounds, profiles: Profiles, sizes: Array, reach: float
) -> dict[str, Array]:
    columns = _unfitted(len(sizes), "The profile has no measured point.")
    fraction = profiles.fraction
    factors = reporting_factors(model, profiles.whole, sizes)
    used = np.ones(len(fraction), dtype=bool)
    if model.valid_up_to is not None:
        used = summaries.first_part(profiles, model.valid_up_to)
        columns["error"][profiles.owner] = (
            f"Needs {summaries.FEWEST_EARLY_TIMES} times before release passes "
            f"{model.valid_up_to:.0%}."
        )
    values = np.full(factors.shape, np.nan)
    for alike, own_bounds in _sharing_bounds(model, bounds, profiles, factors):
        points = alike & used
        if not points.any():
            continue
        rows, owner = np.unique(profiles.owner[points], return_inverse=True)
        fits = fit_curves(model, profiles.t[points], fraction[points], owner, bounds=own_bounds)
        columns["error"][rows] = fits.errors
        columns["sse"][rows] = fits.sse
        values[rows] = fits.parameters
        succeeded = ~np.isnan(fits.sse)
        if not succeeded.any():
            continue
        rows = rows[succeeded]
        limits = limits_of(model, own_bounds)
        found = {
            "parameters": _by_name(model, values[rows] * factors[rows]),
            "standard_errors": _by_name(model, fits.standard_errors[succeeded] * factors[rows]),
            "free": count_free(limits),
            **_read_off_curves(model, values[rows], limits, profiles, rows, used, reach),
        }
        for name, column in found.items():
            columns[name][rows] = column
    if not used.all():
        # Models are ranked on the same points, so those that the fit left out count too.
        owner = profiles.owner[~used]
        errors = model.curve(profiles.t[~used], *values[owner].T) - fraction[~used]
        columns["sse"] += np.bincount(owner, errors**2, len(sizes))
    columns["sse"] *= profiles.whole**2
    return columns


def _by_name(model: DiffusionModel, values: Array) -> list[dict[str, float]]:
    return [dict(zip(model.parameters, row, strict=True)) for row in values.tolist()]


def _read_off_curves(
    model: DiffusionModel,
    values: Array,
    limits: Array,
    profiles: Profiles,
    rows: Index,
    used: Array,
    reach: float,
) -> dict[str, Any]:
    """Return T25 to T90, `possible` and `note` for the fitted profiles `rows`."""
    last = profiles.highest(profiles.t)[rows]
    levels = _levels(model, values, profiles.scale)
    times = summaries.crossing_times(model, values, reach * last, levels)
    flags = summaries.faults(model, values, last)
    possible = ~np.any([*flags.values()], axis=0)
    if model.valid_up_to is not None:
        left_out = profiles.total(~used & (profiles.t > 0))[rows]
        flags[f"fitted up to {model.valid_up_to:.0%}"] = left_out > 0
    missed = np.isnan(times) & ~np.isnan(levels)
    notes = summaries.notes(model, values, limits, missed, flags)
    return {**dict(zip(LEVELS, times.T, strict=True)), "possible": possible, "note": notes}


def _levels(model: DiffusionModel, values: Array, scale: str) -> Array:
    """Return the heights of T25 to T90 for each fit (rows): NaN where one has no meaning."""
    shares = np.array(list(LEVELS.values()))
    shares[shares > (model.valid_up_to or 1)] = np.nan
    whole = np.ones(len(values))
    if scale == "amount":
        # The dose is unknown, so the levels are shares of the plateau, if the model has one.
        by_name = dict(zip(model.parameters, values.T, strict=True))
        whole = by_name.get("plateau", np.nan * whole)
    return np.outer(whole, shares)


def _sharing_bounds(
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

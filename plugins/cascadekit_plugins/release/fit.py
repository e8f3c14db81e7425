"""Every model on every profile, as one table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cascadekit import Array, DataError, DiffusionModel, ParameterError, hint
from cascadekit_plugins.release import summaries
from cascadekit_plugins.release.fitting.batch import Bounds
from cascadekit_plugins.release.model_fit import fit_model, reporting_factors
from cascadekit_plugins.release.models.empirical import KorsmeyerPeppas
from cascadekit_plugins.release.models.lookup import find_model, name_of, registered_models
from cascadekit_plugins.release.models.modifiers import for_amounts
from cascadekit_plugins.release.parameter_units import parameter_units
from cascadekit_plugins.release.permeation import refuse_concentrations
from cascadekit_plugins.release.profiles import (
    Names,
    Profiles,
    beside_keys,
    profile_table,
    read_profiles,
    value_per_profile,
    with_unit,
)
from cascadekit_plugins.release.scale import WHOLE_DOSE, refuse_fractions
from cascadekit_plugins.release.statistics import CRITERIA, from_sums, ranking


def fit_profiles(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Names = None,
    *,
    unit: Hashable | None = None,
    scale: str | None = None,
    models: Any = None,
    bounds: Mapping[str, Any] | None = None,
    geometry: str | None = None,
    size: float | str | None = None,
    rank_by: str = "aicc",
    extrapolate: bool = False,
    time_unit: str | None = None,
) -> pd.DataFrame:
    """Fit diffusion models to release profiles, and rank them.

    Args:
        table: A row for each profile and time; `wide_to_long` makes one from a wide table.
        time: The column of times, in any unit. Parameters and times come out in that unit.
        release: The column of cumulative release.
        by: The column or columns that name a profile. None: the table is one profile.
        unit: The column that names the tablets or vessels of a batch in `by`. Each is fitted, and
            `summarize_units` gives the batch's mean and SD.
        scale: `"percent"`, `"fraction"` or `"amount"`. Needed unless the header has a unit
            such as µg, or the values are clearly percent: a tenth above 2, and none above 160.
        models: Names such as `"weibull+lag"`, or `DiffusionModel`s: one, a list, or a dict by
            the names to show. None: every registered model.
        bounds: In the table's units, `{"plateau": (0, 120)}` for every model with that
            parameter, or `{"weibull": {"b": (0, 5)}}` for one.
        geometry: `"slab"`, `"cylinder"` or `"sphere"`, for the Peppas mechanism.
        size: The radius, or half a slab's thickness: a number or a column. Without it, Fick's
            `D` is the diffusivity over the squared size.
        rank_by: `"aicc"`, `"aic"` or `"bic"`, for `rank` and `weight`.
        extrapolate: Look for T25 to T90 beyond a profile's last time too.
        time_unit: `"s"`, `"min"`, `"h"`, `"d"` or `"w"`, to name the units of the constants. By
            default, the unit in the header.

    Returns:
        A row for each profile and model. A fit that failed says why in `error`.

    Raises:
        DataError: If a column is missing, a cell is no number, or the scale is open.
        ParameterError: If a model, a bound or an option is unknown.
    """
    _require_one_of("geometry", geometry, (None, *summaries.EXPONENTS))
    _require_one_of("rank_by", rank_by, CRITERIA)
    chosen = _choose(models)
    table = profile_table(table)
    profiles = read_profiles(table, time, release, with_unit(by, unit), scale, time_unit)
    if profiles.scale == "amount":
        refuse_concentrations(release)
        for name, model in chosen.items():
            if not isinstance(model, Exception):
                chosen[name] = for_amounts(model)
    elif scale is None:
        refuse_fractions(profiles.release, profiles.owner, profiles.labels())
    sizes = value_per_profile(table, profiles, "size", 1 if size is None else size)
    own_bounds = _bounds_by_model(bounds or {}, chosen)
    with np.errstate(all="ignore"):
        by_model = [
            fit_model(model, own_bounds[name], profiles, sizes, extrapolate)
            for name, model in chosen.items()
        ]
        # From here on, each column of the result is a matrix of profiles by models.
        found = {name: np.column_stack([part[name] for part in by_model]) for name in by_model[0]}
        found["note"] = found["note"].astype(object)
        scores = _scores(profiles, found.pop("sse"), found.pop("free"))
        rank, weight = ranking(scores[rank_by], found["possible"])
        model_free = {**summaries.moments(profiles), **summaries.peppas(profiles, geometry)}
    for row, why in enumerate(model_free.pop("why_no_mdt")):
        if why:
            found["note"][row] = [f"{note}; {why}" if note else why for note in found["note"][row]]
    units = [
        parameter_units(model, profiles, size) if (part["error"] == "").any() else {}
        for model, part in zip(chosen.values(), by_model, strict=True)
    ]
    errors = found.pop("error")
    columns = {
        "model": np.array([list(chosen)], dtype=object),
        "rank": rank,
        "weight": weight,
        "parameters": found.pop("parameters"),
        "standard_errors": found.pop("standard_errors"),
        "parameter_units": np.array([units]),
        **scores,
        **found,
        **{name: values[:, None] for name, values in model_free.items()},
        **({} if size is None else {"size": sizes[:, None]}),
        "error": errors,
    }
    result = fits_table(profiles.keys, columns)
    result.attrs = {
        "time": time,
        "release": release,
        "by": list(profiles.keys),
        "unit": unit,
        "scale": profiles.scale,
        "time_unit": profiles.time_unit,
        "peppas_k_unit": parameter_units(KorsmeyerPeppas(), profiles, None).get("k"),
        "geometry": geometry,
        "rank_by": rank_by,
    }
    return result


def _require_one_of(option: str, value: Any, known: tuple[Any, ...]) -> None:
    if value not in known:
        raise ParameterError(f"`{option}` must be one of {known}: got {value!r}.")


def fits_table(keys: pd.DataFrame, columns: Mapping[str, Array]) -> pd.DataFrame:
    """Lay out matrices of profiles by models, which broadcast, as a row for each pair."""
    shape = len(keys), columns["model"].shape[1]
    body = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    return beside_keys(keys.iloc[np.arange(len(keys)).repeat(shape[1])], pd.DataFrame(body))


def _scores(profiles: Profiles, sse: Array, free: Array) -> dict[str, Array]:
    """Return the number of points and the statistics, for matrices of profiles by models."""
    points = np.bincount(profiles.owner, minlength=len(profiles.keys))
    mean = profiles.total(profiles.release) / np.maximum(points, 1)
    total = profiles.total((profiles.release - mean[profiles.owner]) ** 2)
    # A level profile varies by rounding alone, and has no r2.
    total[total < 1e-24 * mean**2] = 0
    return {"points": points[:, None], **from_sums(sse, total[:, None], points[:, None], free)}


def fitted_release(fits: pd.DataFrame, times: ArrayLike, models: Any = None) -> Array:
    """Evaluate fitted curves.

    Args:
        fits: The result of `fit_profiles`, or some of its rows.
        times: In the unit of the fitted table.
        models: Needed only for models that are not registered.

    Returns:
        A row for each fit and a column for each time, in the table's scale. NaN for a failed fit.

    Raises:
        DataError: If `fits` is some other table.
    """
    *_, by, scale = source_of(fits)
    given = {} if models is None else _choose(models)
    t = np.atleast_1d(np.asarray(times, dtype=float))
    whole = WHOLE_DOSE.get(scale, 1.0)
    sizes = np.ones(len(fits))
    if "size" in fits and "size" not in by:
        sizes = fits["size"].to_numpy()
    names = fits["model"].to_numpy()
    fitted = (fits["error"] == "").to_numpy()
    curves = np.full((len(fits), len(t)), np.nan)
    for name in dict.fromkeys(names[fitted]):
        model = find_model(given.get(name, name))
        if scale == "amount":
            model = for_amounts(model)
        rows = fitted & (names == name)
        values = np.array([list(row.values()) for row in fits["parameters"].to_numpy()[rows]])
        values = values / reporting_factors(model, whole, sizes[rows])
        curves[rows] = whole * model.curve(t, *values.T[:, :, None])
    return curves


def source_of(fits: pd.DataFrame) -> tuple[Hashable, Hashable, list[Hashable], str]:
    """Return the columns of time, release and profile, and the scale, that gave these fits."""
    if not {"time", "release", "by", "scale"} <= fits.attrs.keys():
        raise DataError("`fits` must be the table from `fit_profiles`, or some of its rows.")
    return fits.attrs["time"], fits.attrs["release"], fits.attrs["by"], fits.attrs["scale"]


def _choose(models: Any) -> dict[str, DiffusionModel | Exception]:
    """Resolve the models. A broken plugin that nobody asked for by name stops nothing."""
    if models is None:
        found: dict[str, DiffusionModel | Exception] = {}
        for name in registered_models():
            try:
                found[name] = find_model(name)
            except Exception as error:
                found[name] = error
        return found
    if not isinstance(models, Mapping):
        listed = list(models) if np.iterable(models) and not isinstance(models, str) else [models]
        models = {name_of(model): model for model in listed}
        if len(models) < len(listed):
            raise ParameterError("Two models have the same name. Pass a dict that names each.")
    if not models:
        raise ParameterError("`models` is empty. Name at least one, or pass None for all.")
    return {name: find_model(model) for name, model in models.items()}


def _bounds_by_model(bounds: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Bounds]:
    """Return the replaced bounds of each model."""
    parameters = {name: getattr(model, "parameters", {}) for name, model in chosen.items()}
    result: dict[str, Bounds] = {name: {} for name in chosen}

    def replace(models: list[str], parameter: str, pair: Any) -> None:
        takers = [name for name in models if parameter in parameters[name]]
        if not takers:
            known = dict.fromkeys(item for name in models for item in parameters[name])
            raise ParameterError(
                f"`bounds` names the unknown parameter {parameter!r}. {hint(parameter, known)}"
            )
        for name in takers:
            chosen[name].bounds({parameter: pair})  # Refuses a pair that is out of order.
            result[name] = {**result[name], parameter: pair}

    # A model's own entry comes last, and so wins.
    for key, value in sorted(bounds.items(), key=lambda item: isinstance(item[1], Mapping)):
        if not isinstance(value, Mapping):
            replace(list(chosen), key, value)
        elif key in chosen:
            for parameter, pair in value.items():
                replace([key], parameter, pair)
        else:
            raise ParameterError(
                f"`bounds` names {key!r}, which is not fitted. {hint(key, chosen)}"
            )
    return result

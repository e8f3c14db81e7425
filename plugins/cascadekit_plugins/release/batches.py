"""The mean and SD of a batch, from the fits of its tablets, vessels or cells."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from cascadekit import Array, DataError, Index
from cascadekit_plugins.release.fit import fits_table
from cascadekit_plugins.release.profiles import first_rows
from cascadekit_plugins.release.statistics import ranking
from cascadekit_plugins.release.summaries import LEVELS, mechanism

OF_KINETICS = ("r2", *LEVELS, "mdt", "dissolution_efficiency", "peppas_n", "peppas_k", "peppas_r2")
OF_PERMEATION = ("flux", "lag_time", "permeability", "diffusivity", "r2")


def summarize_units(fits: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the standard deviation over the units of each batch.

    Args:
        fits: The result of `fit_profiles` or `fit_permeation`, called with `unit`.

    Returns:
        A row for each batch or, for `fit_profiles`, each batch and model. It has the number of
        `units`, each quantity's mean under its own name, and its SD under that name with `_sd`.
        A mean is NaN unless every unit has a value: the units that reach T80 are the fast ones.
        Models are ranked by the sum of their criterion over the units.

    Raises:
        DataError: If the fits were made without `unit`.
    """
    if fits.attrs.get("unit") is None:
        raise DataError("These fits have no units. Name the column of vessels with `unit`.")
    by = batch_columns(fits)
    batch = batch_numbers(fits)
    keys = fits[by].iloc[first_rows(batch)].reset_index(drop=True)
    plain = pd.DataFrame(fits.to_dict("series"))  # Without attrs, which every step would copy.
    if "rank_by" in fits.attrs:
        summary = _of_kinetics(plain, batch, keys, fits.attrs["rank_by"])
        geometry = fits.attrs["geometry"]
        summary["mechanism"] = [
            "a unit has no exponent" if np.isnan(exponent) else mechanism(exponent, geometry)
            for exponent in summary["peppas_n"]
        ]
    else:
        means = _mean_and_sd(plain[list(OF_PERMEATION)], [batch])
        summary = pd.concat([keys.assign(units=np.bincount(batch)), means], axis=1)
        notes = plain["note"].groupby(batch).unique()
        summary["note"] = ["; ".join(filter(None, distinct)) for distinct in notes]
    summary.attrs = {"by": by}
    return summary


def batch_columns(fits: pd.DataFrame) -> list[Hashable]:
    """Return the columns that name a batch: those that name a profile, but that of the units."""
    return [name for name in fits.attrs["by"] if name != fits.attrs.get("unit")]


def batch_numbers(fits: pd.DataFrame) -> Index:
    """Number each row's batch, in order of appearance."""
    by = batch_columns(fits)
    if not by:
        return np.zeros(len(fits), dtype=np.intp)
    return fits.groupby(by, sort=False, observed=True).ngroup().to_numpy()


def _mean_and_sd(values: pd.DataFrame, groups: list[Index]) -> pd.DataFrame:
    grouped = values.groupby(groups)
    complete = values.notna().groupby(groups).all()
    mean, sd = grouped.mean().where(complete), grouped.std().where(complete)
    columns: dict[Hashable, pd.Series] = {}
    for name in values:
        columns |= {name: mean[name], f"{name}_sd": sd[name]}
    return pd.DataFrame(columns)


def _of_kinetics(
    fits: pd.DataFrame, batch: Index, keys: pd.DataFrame, criterion: str
) -> pd.DataFrame:
    measured = (fits["points"] > 0).to_numpy()  # An empty column is no vessel.
    fits, batch = fits[measured], batch[measured]
    model, names = pd.factorize(fits["model"])
    pairs = pd.MultiIndex.from_product([range(len(keys)), range(len(names))])
    shape = len(keys), len(names)

    def summarized(values: pd.DataFrame) -> pd.DataFrame:
        return _mean_and_sd(values, [batch, model]).reindex(pairs)

    grouped = fits.groupby([batch, model])
    units = grouped.size().reindex(pairs, fill_value=0).to_numpy().reshape(shape)
    possible = grouped["possible"].all().reindex(pairs, fill_value=False).to_numpy().reshape(shape)
    total = units * summarized(fits[[criterion]])[criterion].to_numpy().reshape(shape)
    rank, weight = ranking(total, possible)

    parameters = pd.DataFrame(list(fits["parameters"]))
    of_parameters = summarized(parameters).to_dict("records")
    # Each model's parameter names. A failed fit has none, so they come from the longest dict.
    own = fits["parameters"].groupby(model).agg(lambda each: list(max(each, key=len)))

    def by_parameter(suffix: str) -> Array:
        rows = zip(of_parameters, pairs.get_level_values(1), strict=True)
        dicts = [{name: row[name + suffix] for name in own[j]} for row, j in rows]
        return np.array(dicts).reshape(shape)

    columns = {
        "model": np.array([names], dtype=object),
        "rank": rank,
        "weight": weight,
        "units": units,
        "parameters": by_parameter(""),
        "parameters_sd": by_parameter("_sd"),
        "parameter_units": fits["parameter_units"].groupby(model).first().to_numpy()[None],
        "possible": possible,
    }
    for name, values in summarized(fits[list(OF_KINETICS)]).items():
        columns[str(name)] = values.to_numpy().reshape(shape)
    return fits_table(keys, columns)

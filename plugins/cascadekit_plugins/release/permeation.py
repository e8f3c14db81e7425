"""Diffusion cells: the correction for sampling, steady-state flux, lag time and permeability."""

import re
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import erfc, fdtri, stdtrit

from cascadekit import Array, DataError, ParameterError
from cascadekit_plugins.release.profiles import (
    Names,
    Profiles,
    as_names,
    beside_keys,
    numbers,
    profile_table,
    read_profiles,
    value_per_profile,
    with_unit,
)
from cascadekit_plugins.release.scale import HIGHEST_FRACTION
from cascadekit_plugins.release.units import Quantity, quantity_of

# After this many lag times, the flux through a membrane is within 2.5% of its steady value.
STEADY_LAGS = 2.7
FEWEST_POINTS = 3
# An assay's error grows with the amount. Its floor is the error at this share of the maximum.
ERROR_FLOOR = 0.2
# A flux from a curve that is not straight stands only if the last slope is within this share.
CONFIRMED = 0.2
PERCENT = "released (%)"


def correct_for_sampling(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Names = None,
    *,
    volume: float | str,
    sample_volume: float | str,
) -> pd.DataFrame:
    """Turn the concentrations in a receptor into cumulative amounts, counting what samples took.

    Each sample is taken to be replaced by fresh medium, so Q(n) = V C(n) + v (C(1) + ... + C(n-1)).

    Args:
        table: A row for each cell and sample.
        time: The column of times.
        release: The column of concentrations. If its header has a unit such as (µg), it is the
            amount in the receptor, V C, instead.
        by: The column or columns that name one cell.
        volume: The receptor's volume V, in the unit that the concentration is per: a number or a
            column.
        sample_volume: The volume v of each sample, in the same unit. 0 for a probe.

    Returns:
        The table with the cumulative amounts in place of `release`. That column is now called
        `amount`, with its unit if the header gave one, as in `amount (µg)`.

    Raises:
        DataError: If a cell has a time twice, or a sample lacks its concentration.
        ParameterError: If a volume is impossible.
    """
    table = profile_table(table)
    profiles = read_profiles(table, time, release, by, "amount")
    _refuse_unknown_samples(table, time, profiles, by)
    receptor = value_per_profile(table, profiles, "volume", volume)
    sample = np.zeros(len(receptor))
    if sample_volume != 0:
        sample = value_per_profile(table, profiles, "sample_volume", sample_volume)
    if not (sample <= receptor).all():
        raise ParameterError("`sample_volume` must be at most `volume`, and in the same unit.")
    unit = quantity_of(release)
    is_amount = unit.amount and not unit.volume
    in_receptor = profiles.release * (1 if is_amount else receptor[profiles.owner])
    taken = pd.Series(in_receptor * (sample / receptor)[profiles.owner])
    taken_before = taken.groupby(profiles.owner).cumsum() - taken
    amounts = np.full(len(table), np.nan)
    amounts[profiles.rows] = in_receptor + taken_before
    name = f"amount ({Quantity(unit.amount, unit.area)})" if unit.amount else "amount"
    if name != release and name in table:
        raise DataError(f"The result needs the name {name!r}: rename that column.")
    result = table.rename(columns={release: name})
    result[name] = amounts
    return result


def percent_of_dose(
    table: Any, release: Hashable = "release", *, dose: float | str
) -> pd.DataFrame:
    """Return the table with one more column, `released (%)`.

    Args:
        table: A row for each profile and time.
        release: The column of cumulative amounts.
        dose: In the unit of the amounts: a number or a column.

    Raises:
        DataError: If a dose is missing, or does not fit the amounts.
    """
    table = profile_table(table)
    refuse_concentrations(release)
    amounts = numbers(table, release)
    doses = numbers(table, dose) if isinstance(dose, str) else np.full(len(table), dose)
    if not ((doses > 0) & np.isfinite(doses))[~np.isnan(amounts)].all():
        raise DataError(f"The dose {dose!r} must be above 0 for every measurement.")
    written = [quantity_of(name).amount for name in (release, dose)]
    if all(written) and len({re.sub("^(?:[uμ]|mc)", "µ", unit) for unit in written}) > 1:
        raise DataError(
            f"The amounts are in {written[0]} and the dose in {written[1]}. Convert one."
        )
    share = amounts / doses
    if (share > HIGHEST_FRACTION).any():
        raise DataError(
            f"Column {release!r} reaches {np.nanmax(share):.3g} times the dose. Give the dose in "
            "the unit of the amounts."
        )
    return table.assign(**{PERCENT: 100 * share})


def _refuse_unknown_samples(
    table: pd.DataFrame, time: Hashable, profiles: Profiles, by: Names
) -> None:
    if not (new := profiles.new_times()).all():
        raise DataError(
            f"The time {profiles.t[new.argmin()]:g} occurs twice in one cell. Name the columns "
            "that tell the cells apart with `by` (--by and --unit on the command line)."
        )
    measured = np.isin(np.arange(len(table)), profiles.rows)
    times = pd.to_numeric(table[time])
    cells = [table[name] for name in as_names(by)] or [np.zeros(len(table))]
    last = times.where(measured).groupby(cells, observed=True).transform("max")
    if (lost := ~measured & (times > 0) & (times < last)).any():
        raise DataError(
            f"The sample at time {times[lost].iloc[0]:g} has no value, and every later amount "
            "depends on what it took out. Estimate it or, if no sample was drawn, delete its row."
        )


def fit_permeation(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Names = None,
    *,
    unit: Hashable | None = None,
    area: float | str | None = None,
    donor: float | str | None = None,
    thickness: float | str | None = None,
    time_unit: str | None = None,
    window: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Find the steady-state flux and the lag time of each diffusion cell.

    Args:
        table: A row for each cell and time.
        time: The column of times.
        release: The column of cumulative amounts: see `correct_for_sampling`.
        by: The column or columns that name a cell, or with `unit` a formulation.
        unit: The column that names the cells of one formulation.
        area: The area of the membrane in cm², unless the amounts are per area already. This and
            the next two are numbers or columns.
        donor: The donor's concentration, in the unit of the amounts per mL, for the permeability.
        thickness: That of the membrane in cm, for the diffusivity.
        time_unit: By default, the unit in the header.
        window: The first and last time of the steady state, for a line through just those points.

    Returns:
        A row for each cell: `flux`, `lag_time`, `permeability` (flux / donor), `diffusivity`
        (thickness² / 6 lag_time), and the fit's `method`, `first_time`, `last_time`, `r2` and
        `note`, which says why a flux is missing. `attrs["units"]` has the units that are known.

    Raises:
        DataError: If the column holds concentrations, or a cell is no number.
        ParameterError: If `area` is given for amounts per area, or is needed and missing.
    """
    table = profile_table(table)
    profiles = read_profiles(table, time, release, with_unit(by, unit), "amount", time_unit)
    refuse_concentrations(release)
    if window is not None and not (np.shape(window) == (2,) and window[0] < window[1]):
        raise ParameterError(f"`window` must be a first and a later last time: got {window!r}.")
    quantity = quantity_of(release)
    if area is not None and quantity.area:
        raise ParameterError(f"Column {release!r} is per area already. Leave out `area`.")
    if donor is not None and area is None and not quantity.area:
        raise ParameterError(
            "The permeability needs the flux per area. Give `area` (--area on the command line), "
            "which is 1 for amounts that are per cm² already."
        )
    areas = value_per_profile(table, profiles, "area", 1 if area is None else area)
    ends = np.searchsorted(profiles.owner, np.arange(1, len(profiles.keys)))
    cells = zip(np.split(profiles.t, ends), np.split(profiles.release, ends), areas, strict=True)
    find = steady_state if window is None else partial(_in_window, window=window)
    found = pd.DataFrame([find(t, amounts / size) for t, amounts, size in cells])
    lag = found["lag_time"].where(found["lag_time"] > 0)
    squared = value_per_profile(table, profiles, "thickness", thickness) ** 2
    donors = value_per_profile(table, profiles, "donor", donor)
    found.insert(2, "permeability", found["flux"] / donors)
    found.insert(3, "diffusivity", squared / (6 * lag))
    result = beside_keys(profiles.keys, found)
    per_area = quantity if area is None else quantity._replace(area="cm²")
    result.attrs = {
        "time": time,
        "release": release,
        "by": list(profiles.keys),
        "unit": unit,
        "area": area,
        "units": _units(per_area, profiles.time_unit),
    }
    return result


def refuse_concentrations(release: Hashable) -> None:
    """Refuse a column whose header says that it holds concentrations, which are not cumulative."""
    if quantity_of(release).volume:
        raise DataError(
            f"Column {release!r} holds concentrations. Turn them into cumulative amounts with "
            "correct_for_sampling (--volume and --sample-volume on the command line)."
        )


def _units(amount: Quantity, time_unit: str | None) -> dict[str, str]:
    units = {"amount": str(amount)} if amount.amount else {}
    if time_unit is None:
        return units
    if amount.amount:
        units["flux"] = f"{amount}/{time_unit}"
    if amount.area[:2].lower() in ("", "cm"):
        units["permeability"] = f"cm/{time_unit}"
    return units | {"lag_time": time_unit, "diffusivity": f"cm²/{time_unit}"}


class SteadyState(NamedTuple):
    """The line `flux * (t - lag_time)` that a cell approaches, and the fit that found it."""

    flux: float = np.nan
    lag_time: float = np.nan
    method: str = ""
    first_time: float = np.nan
    last_time: float = np.nan
    r2: float = np.nan
    note: str = ""


class _Fit(NamedTuple):
    flux: float
    lag: float
    sse: float


def steady_state(t: Array, amounts: Array) -> SteadyState:
    """Fit Fick's law for a membrane or, where the early points reject it, a line to the late ones.

    The line alone is the textbook method. It wastes the early points, which say most about the
    lag, and it underestimates the lag wherever the curve has not quite straightened.
    """
    t, amounts = t[t > 0], amounts[t > 0]
    if len(np.unique(t)) < FEWEST_POINTS:
        return SteadyState(note=f"needs {FEWEST_POINTS} times after zero")
    if _line(t, amounts).flux <= 0 or np.ptp(amounts) == 0:
        return SteadyState(note="no rise")
    notes = []
    kept = _before_depletion(t, amounts)
    if not kept.all():
        notes.append("the flux falls later on")
    t, amounts = t[kept], amounts[kept]

    steady = _steady_points(t, amounts)
    line = _line(t[steady], amounts[steady])
    # The F test compares plain sums of squares, so this first fit has no weights.
    if line.lag <= 0 or _rejects(line, _membrane(t, amounts, np.ones(len(t))), steady):
        method, best = "line", line
        t, amounts = t[steady], amounts[steady]
    else:
        weights = 1 / (abs(amounts) + ERROR_FLOOR * abs(amounts).max()) ** 2
        method, best = "membrane", _membrane(t, amounts, weights)
    unfinished = t[-1] < STEADY_LAGS * best.lag
    never_straight = best.lag <= 0 and not kept.all()
    last_two = t >= np.unique(t)[-2]
    last_slope = _line(t[last_two], amounts[last_two]).flux
    if (unfinished or never_straight) and abs(last_slope - best.flux) > CONFIRMED * best.flux:
        why = "steady state not reached" if unfinished else "the flux falls from the start"
        return SteadyState(note=f"no flux: {why}; to fit a line, give a window")
    if unfinished:
        notes.append("steady state not reached")
    return _result(best, method, t, amounts, notes)


def _in_window(t: Array, amounts: Array, window: tuple[float, float]) -> SteadyState:
    inside = (window[0] <= t) & (t <= window[1])
    t, amounts = t[inside], amounts[inside]
    if len(np.unique(t)) < FEWEST_POINTS:
        return SteadyState(note=f"needs {FEWEST_POINTS} times in the window")
    return _result(_line(t, amounts), "window", t, amounts, [])


def _result(best: _Fit, method: str, t: Array, amounts: Array, notes: list[str]) -> SteadyState:
    if best.flux <= 0 or np.ptp(amounts) == 0:
        return SteadyState(note="no rise")
    if best.lag <= 0:
        notes.append("no lag")
    r2 = 1 - best.sse / ((amounts - amounts.mean()) ** 2).sum()
    if r2 < 0.5:
        return SteadyState(note="no flux: the points scatter more than they rise")
    return SteadyState(best.flux, best.lag, method, t[0], t[-1], r2, "; ".join(notes))


def through_membrane(t: Array, lag: float) -> Array:
    """Return the amount that has crossed a membrane into a sink, for a steady flux of 1."""
    tau = t / (6 * lag)
    n = np.arange(1, 9)[:, None]
    modes = (-1.0) ** n / n**2 * np.exp(-np.minimum((n * np.pi) ** 2 * tau, 50))
    late = tau - 1 / 6 - 2 / np.pi**2 * modes.sum(axis=0)
    # That series converges slowly at first. There the first term of the short-time one is exact.
    root = np.sqrt(np.maximum(tau, 1e-4))
    early = 4 * root * np.exp(-0.25 / root**2) / np.sqrt(np.pi) - 2 * erfc(0.5 / root)
    return 6 * lag * np.where(tau < 0.06, early, late)


def _line(t: Array, amounts: Array) -> _Fit:
    centred = t - t.mean()
    flux = centred @ amounts / (centred @ centred)
    errors = amounts - amounts.mean() - flux * centred
    lag = t.mean() - amounts.mean() / flux if flux > 0 else 0.0
    return _Fit(flux, lag, errors @ errors)


def _membrane(t: Array, amounts: Array, weights: Array) -> _Fit:
    """Fit the lag by a search in one dimension. For each lag, the flux follows linearly."""

    def flux_and_errors(lag: float) -> tuple[float, Array]:
        shape = through_membrane(t, lag)
        flux = (weights * shape) @ amounts / ((weights * shape) @ shape)
        return flux, amounts - flux * shape

    def loss(log_share: float) -> float:
        return float(weights @ flux_and_errors(t[-1] * np.exp(log_share))[1] ** 2)

    start = min(np.linspace(-9, 1, 21), key=loss)
    around = start - 0.5, start + 0.5
    lag = t[-1] * np.exp(minimize_scalar(loss, bounds=around, options={"xatol": 1e-9}).x)
    flux, errors = flux_and_errors(lag)
    return _Fit(flux, lag, float(errors @ errors))


def _steady_points(t: Array, amounts: Array) -> Array:
    """Mark the most points that all lie after 2.7 lags of their own line, or else the last 3."""
    for first in np.unique(t)[: 1 - FEWEST_POINTS]:
        steady = t >= first
        if first >= STEADY_LAGS * _line(t[steady], amounts[steady]).lag:
            break
    return steady


def _rejects(line: _Fit, membrane: _Fit, steady: Array) -> bool:
    """Tell whether the membrane's misfit is beyond the scatter about the line (F test, 1%)."""
    added = np.count_nonzero(~steady)
    if not added:
        return line.sse < membrane.sse
    freedom = np.count_nonzero(steady) - 2
    limit = fdtri(added, freedom, 0.99) * line.sse / freedom
    return bool((membrane.sse - line.sse) / added > limit)


def _before_depletion(t: Array, amounts: Array) -> Array:
    """Mark the points before the curve clearly bends down, as it does when the donor runs low."""
    for last in np.unique(t)[FEWEST_POINTS - 1 :][::-1]:
        kept = t <= last
        if not _bends_down(t[kept], amounts[kept]):
            break
    return kept


def _bends_down(t: Array, amounts: Array) -> bool:
    """Tell whether a parabola through the risen points clearly loses a tenth of its slope."""
    risen = amounts > 0.1 * amounts.max()
    if len(np.unique(t[risen])) <= FEWEST_POINTS:
        return False
    place = (t[risen] - t[risen][0]) / np.ptp(t[risen])
    (curvature, slope, _), covariance = np.polyfit(place, amounts[risen], 2, cov=True)
    chance = stdtrit(len(place) - 3, 0.975) * np.sqrt(covariance[0, 0])
    return bool(-curvature > max(chance, 0.05 * slope))

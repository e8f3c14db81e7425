"""Pictures of release profiles and of the models fitted to them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cascadekit import Array, DataError, hint
from cascadekit.plots import canvas, legend, literal, name_ticks, panels, title
from cascadekit_plugins.release.batches import batch_columns, batch_numbers, summarize_units
from cascadekit_plugins.release.fit import fitted_release, source_of
from cascadekit_plugins.release.profiles import (
    Names,
    Profiles,
    profile_table,
    read_profiles,
    value_per_profile,
)
from cascadekit_plugins.release.units import time_label

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
INK = "#202124"
DASHES = ("-", "--", ":", "-.")
MARKERS = "os^Dv"
MOST_PANELS = 12
MOST_NAMES = 14


def plot_profiles(
    table: Any,
    time: Hashable = "time",
    release: Hashable = "release",
    by: Names = None,
    *,
    scale: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each profile's mean, with bars of one standard deviation where a time repeats.

    The table is read as by `fit_profiles`. Without `ax`, the picture is a new figure.
    """
    measured = read_profiles(table, time, release, by, scale)
    figure, ax = canvas(ax)
    labels, lines = measured.labels(), {}
    for number in np.unique(measured.owner):
        if len(labels) > MOST_NAMES:
            points = _mean_points(measured, number)
            ax.plot(points["mean"], color=COLOURS[0], lw=0.7, alpha=0.4)
        else:
            lines[labels[number]] = _draw_points(ax, measured, number, lw=1.2, **_style(number))
    _frame(ax, time, _release_label(release, measured), measured, measured.release)
    if len(lines) > 1:
        legend(ax, lines)
    return figure


def plot_fits(
    table: Any,
    fits: pd.DataFrame,
    profiles: Sequence[Any] | None = None,
    *,
    top: int = 3,
    models: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw measured points under their best models, a panel for each profile.

    Where the fits have a `unit`, a panel is a batch: its mean with bars of one standard deviation,
    under the mean of its units' curves.

    Args:
        table: The table that was fitted.
        fits: The result of `fit_profiles`, or some of its rows.
        profiles: Values of `by`, as tuples if it is several columns. By default the first 12.
        top: How many models to draw.
        models: Needed only for models that are not registered.
        ax: Where to draw a single panel. By default, in a new figure.

    Raises:
        DataError: If a profile is not in the table.
    """
    time, release, _, scale = source_of(fits)
    by = batch_columns(fits)
    measured = read_profiles(table, time, release, by, scale, fits.attrs.get("time_unit"))
    numbers = {key: number for number, key in enumerate(_keys(measured.keys))}
    fitted = _keys(fits[by])
    keys = list(dict.fromkeys(fitted))[:MOST_PANELS]
    if profiles is not None:
        keys = [key if isinstance(key, tuple) else (key,) for key in profiles]
    if not keys:
        raise DataError("There is no profile to draw.")
    figure, axes = panels(ax, len(keys), (5.6, 4.2) if len(keys) == 1 else (4.2, 3.2))
    for key, panel in zip(keys, axes, strict=True):
        if key not in numbers:
            name = ", ".join(map(str, key))
            raise DataError(f"The table has no profile {name!r}. {hint(name, measured.labels())}")
        own_points = measured.owner == numbers[key]
        t, y = measured.t[own_points], measured.release[own_points]
        if fits.attrs.get("unit") is not None:
            _draw_points(panel, measured, numbers[key], color=INK, marker="o", ls="none")
        else:
            panel.plot(t, y, "o", color=INK, ms=3.5, zorder=3)
        own_fits = fits[np.array([other == key for other in fitted])]
        _draw_curves(panel, own_fits, top, t.max(initial=0), models)
        _frame(panel, time, _release_label(release, measured), measured, y)
        if by:
            title(panel, ", ".join(f"{name} {part}" for name, part in zip(by, key, strict=True)))
    return figure


def plot_ranking(fits: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw each model's mean Akaike weight in the result of `fit_profiles` or `summarize_units`."""
    weights = fits["weight"].fillna(0).groupby(fits["model"]).mean().sort_values()
    figure, ax = canvas(ax, (5.6, 1.2 + 0.24 * len(weights)))
    bars = ax.barh(range(len(weights)), weights, color=COLOURS[0])
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    name_ticks(ax.yaxis, list(weights.index))
    ax.margins(x=0.1, y=0.01)
    ax.set_xlabel("Mean Akaike weight")
    return figure


def plot_permeation(table: Any, fits: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw the cumulative amounts of diffusion cells, with their steady-state lines.

    Each line meets the axis of time at its lag time.

    Args:
        table: The table that was fitted.
        fits: The result of `fit_permeation`. With a `unit`, each formulation is drawn as its mean
            with bars of one standard deviation.
        ax: Where to draw. By default, in a new figure.
    """
    time, release, area, units = (fits.attrs[key] for key in ("time", "release", "area", "units"))
    cells = read_profiles(table, time, release, fits.attrs["by"], "amount")
    table = profile_table(table)
    areas = np.zeros(len(table))
    per_cell = value_per_profile(table, cells, "area", 1 if area is None else area)
    areas[cells.rows] = per_cell[cells.owner]
    by = batch_columns(fits)
    measured = read_profiles(table, time, release, by, "amount", units.get("lag_time"))
    measured = measured._replace(release=measured.release / areas[measured.rows])
    numbers = {key: number for number, key in enumerate(_keys(measured.keys))}
    figure, ax = canvas(ax)
    lines = {}
    for _, own in fits.groupby(batch_numbers(fits)):
        number = numbers[_keys(own[by])[0]]
        style = _style(number)
        lines[measured.labels()[number]] = _draw_points(ax, measured, number, ls="none", **style)
        flux = own["flux"].mean(skipna=False)
        if flux > 0:
            lag = (own["flux"] * own["lag_time"]).mean() / flux
            span = np.array([max(lag, 0), own["last_time"].max()])
            ax.plot(span, flux * (span - lag), color=style["color"], lw=1.2)
    label = "Cumulative amount" + (f" ({units['amount']})" if "amount" in units else "")
    _frame(ax, time, label, measured, measured.release)
    ax.set_xlim(left=0)
    if 1 < len(lines) <= MOST_NAMES:
        legend(ax, lines)
    return figure


def _keys(columns: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(map(tuple, columns.astype(object).to_numpy()))


def _style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def _mean_points(measured: Profiles, number: int) -> pd.DataFrame:
    own = measured.owner == number
    return pd.Series(measured.release[own]).groupby(measured.t[own]).agg(["mean", "std"])


def _draw_points(ax: Axes, measured: Profiles, number: int, **style: Any) -> Any:
    points = _mean_points(measured, number)
    bars = points["std"] if points["std"].notna().any() else None
    drawn = ax.errorbar(
        points.index, points["mean"], bars, ms=3.5, elinewidth=1, capsize=2, zorder=3, **style
    )
    return drawn.lines[0]


def _draw_curves(ax: Axes, fits: pd.DataFrame, top: int, last: float, models: Any) -> None:
    """Draw the best models of one profile or batch."""
    if fits.empty:
        return
    ranked = fits if fits.attrs.get("unit") is None else summarize_units(fits)
    ranked = ranked.sort_values(["rank", "r2"], ascending=[True, False])
    # Dense near zero, where curves are steepest.
    grid = last * np.linspace(0, 1, 200) ** 2
    lines: dict[str, Any] = {}
    for name, r2 in zip(ranked["model"], ranked["r2"], strict=True):
        own = fits[(fits["model"] == name) & (fits["points"] > 0)]
        if len(lines) == top or own.empty or (own["error"] != "").any():
            continue
        curve = fitted_release(own, grid, models).mean(axis=0)
        place = len(lines)
        [line] = ax.plot(grid, curve, DASHES[place % 4], color=COLOURS[place % len(COLOURS)])
        lines[name + (f" (r² {r2:.3f})" if np.isfinite(r2) else "")] = line
    if lines:
        legend(ax, lines)


def _release_label(release: Hashable, measured: Profiles) -> str:
    name = str(release)
    says_so = measured.scale in name.lower() or (measured.release_unit or "%") in name
    return name if says_so else f"{name} ({measured.release_unit or measured.scale})"


def _frame(ax: Axes, time: Hashable, label: str, measured: Profiles, values: Array) -> None:
    ax.xaxis.label.set(**literal(time_label(time, measured.time_unit)))
    ax.yaxis.label.set(**literal(label))
    highest = values.max(initial=0) or measured.whole.max()
    ax.set_ylim(values.min(initial=0) - 0.03 * highest, 1.12 * highest)

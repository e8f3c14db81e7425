"""Pictures of release profiles and of the models fitted to them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cascadekit import DataError, hint
from cascadekit.plots import canvas, legend, literal, name_ticks, panels, title
from cascadekit_plugins.release.fit import fitted_release, source_of
from cascadekit_plugins.release.profiles import Names, Profiles, read_profiles
from cascadekit_plugins.release.scale import WHOLE_DOSE

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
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
    """Draw each profile's mean, with bars of one standard deviation where a time repeats."""
    measured = read_profiles(table, time, release, by, scale)
    figure, ax = canvas(ax)
    points = pd.Series(measured.release).groupby([measured.owner, measured.t]).agg(["mean", "std"])
    labels, lines = measured.labels(), {}
    for number, part in points.groupby(level=0):
        t, colour = part.index.get_level_values(1), COLOURS[number % len(COLOURS)]
        if len(labels) > MOST_NAMES:
            ax.plot(t, part["mean"], color=COLOURS[0], lw=0.7, alpha=0.4)
            continue
        style: dict[str, Any] = {"color": colour, "marker": MARKERS[number % len(MARKERS)]}
        bars = ax.errorbar(t, part["mean"], part["std"].fillna(0), ms=4, lw=1.2, **style)
        lines[labels[number]] = bars.lines[0]
    _frame(ax, time, release, measured.scale, measured.release)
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
    """Draw measured points under their `top` best models, a panel for each profile.

    Args:
        table: The table that was fitted.
        fits: The result of `fit_profiles`, or some of its rows.
        profiles: Values of `by`, as tuples if it is several columns. By default the first 12.
        models: Needed only for models that are not registered.
    """
    time, release, by, scale = source_of(fits)
    measured = read_profiles(table, time, release, by, scale)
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
        own = fits[[other == key for other in fitted] & (fits["error"] == "").to_numpy()]
        _draw_fit(panel, measured, numbers[key], own.sort_values(["rank", "sse"])[:top], models)
        _frame(panel, time, release, scale, measured.release[measured.owner == numbers[key]])
        if by:
            title(panel, ", ".join(f"{name} {part}" for name, part in zip(by, key, strict=True)))
    return figure


def plot_ranking(fits: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw each model's Akaike weight, averaged over the profiles."""
    weights = fits["weight"].fillna(0).groupby(fits["model"]).mean().sort_values()
    figure, ax = canvas(ax, (5.6, 1.2 + 0.24 * len(weights)))
    bars = ax.barh(range(len(weights)), weights, color=COLOURS[0])
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    name_ticks(ax.yaxis, list(weights.index))
    ax.margins(x=0.1, y=0.01)
    ax.set_xlabel("Mean Akaike weight")
    return figure


def _keys(columns: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(map(tuple, columns.astype(object).to_numpy()))


def _draw_fit(ax: Axes, measured: Profiles, number: int, fits: pd.DataFrame, models: Any) -> None:
    t, y = measured.t[measured.owner == number], measured.release[measured.owner == number]
    ax.plot(t, y, "o", color="#202124", ms=3.5, zorder=3)
    # Dense near zero, where curves are steepest.
    grid = t.max(initial=0) * np.linspace(0, 1, 200) ** 2
    lines = {}
    for place, curve in enumerate(fitted_release(fits, grid, models)):
        row = fits.iloc[place]
        [line] = ax.plot(grid, curve, DASHES[place % 4], color=COLOURS[place % len(COLOURS)])
        lines[row["model"] + (f" (r² {row['r2']:.3f})" if np.isfinite(row["r2"]) else "")] = line
    if lines:
        legend(ax, lines)


def _frame(ax: Axes, time: Hashable, release: Hashable, scale: str, values: Any) -> None:
    ax.xaxis.label.set(**literal(time))
    named = scale in str(release).lower() or "%" in str(release)
    ax.yaxis.label.set(**literal(release if named else f"{release} ({scale})"))
    highest = values.max(initial=0) or WHOLE_DOSE[scale]
    ax.set_ylim(values.min(initial=0) - 0.03 * highest, 1.12 * highest)

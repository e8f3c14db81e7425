"""How a model trained and what drives it: loss curves, potency and partial dependence."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cascadekit.arrays import Array
from cascadekit.builder import CascadeBuilder, fitted_cascade
from cascadekit.cascade import Cascade
from cascadekit.errors import ParameterError
from cascadekit.evaluation.explain import partial_dependence, potency
from cascadekit.plots.drawing import (
    BLUE,
    GREY,
    INK,
    canvas,
    legend,
    literal,
    name_ticks,
    one_line,
    panels,
    title,
)

LABEL_LENGTH = 20
SLANTED_LABELS = 10
"""More labels than this would overlap unless they stand upright."""


def plot_training(model: Any, *, ax: Axes | None = None) -> Figure:
    """Plot the training loss by epoch.

    Args:
        model: A fitted cascade, a learner or a dict of them. Each `loss_curve_` gives a line.
        ax: The axes to draw on. By default a new figure.

    Returns:
        The figure.
    """
    curves = dict(_curves(model, ""))
    if not curves:
        raise ParameterError(
            "Nothing here has a `loss_curve_`. Give a fitted network, or a cascade that holds one."
        )
    figure, ax = canvas(ax)
    lines = {}
    for name, curve in curves.items():
        marker = "." if len(curve) < 30 else ""
        [lines[name]] = ax.plot(np.arange(1, len(curve) + 1), curve, marker=marker)
    losses = np.concatenate(list(curves.values()))
    if losses.min() > 0 and losses.max() > 20 * losses.min():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    ax.set(xlabel="Epoch", ylabel="Loss on the training rows")
    legend(ax, lines)
    return figure


def _curves(model: Any, name: str) -> Iterator[tuple[str, Array]]:
    if isinstance(model, Cascade | CascadeBuilder):
        model = fitted_cascade(model).stages_
    if isinstance(model, dict):
        for key, stage in model.items():
            yield from _curves(stage, f"{name} / {key}" if name else str(key))
    elif isinstance(model, list):  # The fits of one stage, by seed, fold or target.
        yield from _curves(dict(enumerate(model, 1)), name)
    elif hasattr(model, "steps"):
        yield from _curves(model.steps[-1][1], name)
    elif (curve := getattr(model, "loss_curve_", None)) is not None and len(curve):
        yield name or type(model).__name__, np.asarray(curve, dtype=float)


def plot_potency(source: Any, *, top: int = 20, ax: Axes | None = None, **options: Any) -> Figure:
    """Plot the most potent columns, each with its spread.

    Args:
        source: The table from `potency`, or a fitted cascade.
        top: The most columns to show.
        ax: The axes to draw on. By default a new figure.
        options: Keywords of `potency`, for a cascade.

    Returns:
        The figure.
    """
    table = source if isinstance(source, pd.DataFrame) else potency(source, **options)
    shown = table.nlargest(top, "potency")
    figure, ax = canvas(ax, (6.0, 1.2 + 0.3 * len(shown)))
    bars = {"ecolor": INK, "elinewidth": 1, "capsize": 2}
    ax.barh(range(len(shown)), shown["potency"], xerr=shown["spread"], color=BLUE, error_kw=bars)
    ax.axvline(0, color=GREY, linewidth=1)
    name_ticks(ax.yaxis, list(shown.index))
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel("Held-out score lost when shuffled (mean ± SD)")
    heading = "Potency"
    if len(table) > top:
        heading += f": the top {len(shown)} of {len(table)}"
    title(ax, heading)
    return figure


def plot_partial_dependence(
    source: Any,
    column: str | int | Sequence[str | int] | None = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Plot the mean prediction against a column, or against several in a panel each.

    Args:
        source: The table from `partial_dependence`, or a fitted cascade.
        column: For a cascade, the name or position of a column, or a list of them.
        ax: The axes to draw one column on. By default a new figure.
        options: Keywords of `partial_dependence`, for a cascade.

    Returns:
        The figure.
    """
    if isinstance(source, pd.DataFrame):
        tables = [source]
    else:
        columns: Any = [] if column is None else np.atleast_1d(np.array(column, dtype=object))
        if not len(columns):
            raise ParameterError("Name a column: plot_partial_dependence(model, column).")
        tables = [partial_dependence(source, one, **options) for one in columns]
    size = (5.6, 4.2) if len(tables) == 1 else (3.6, 3.0)
    figure, axes = panels(ax, len(tables), size)
    for panel, table in zip(axes, tables, strict=True):
        if panel is not axes[0]:
            panel.sharey(axes[0])  # So that a weak column looks weak.
        lines = _draw_dependence(panel, table)
        panel.xaxis.label.set(**literal(table.index.name or "", 40))
        what = f"predicted {table.columns[0]}" if len(lines) == 1 else "prediction"
        panel.yaxis.label.set(**literal(f"Mean {what}", 36))
        if len(lines) > 1 and panel is axes[0]:
            legend(panel, dict(zip(table.columns, lines, strict=True)))
    return figure


def _draw_dependence(panel: Axes, table: pd.DataFrame) -> list[Line2D]:
    """Draw a line for each target, over numbers or dates, or else dots over labels."""
    if table.empty:
        panel.set_xticks([])
        panel.text(0.5, 0.5, "Not used", ha="center", color=GREY, transform=panel.transAxes)
        return []
    if pd.api.types.is_any_real_numeric_dtype(table.index):
        return panel.plot(table.index, table.to_numpy(), marker=".")
    if isinstance(table.index, pd.DatetimeIndex):
        lines = panel.plot(table.index.tz_localize(None), table.to_numpy(), marker=".")
        locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
        labels = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        panel.xaxis.set(major_locator=locator, major_formatter=labels)
        return lines
    dots = panel.plot(range(len(table)), table.to_numpy(), "o")
    name_ticks(panel.xaxis, [one_line(label, LABEL_LENGTH) for label in table.index])
    if len(table) > SLANTED_LABELS:
        for label in panel.get_xticklabels():
            label.set(rotation=90, va="center", fontsize=8)
    panel.set_xlim(-0.5, len(table) - 0.5)
    return dots

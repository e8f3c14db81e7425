"""Pictures of predicted release curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cascadekit import fitted_cascade
from cascadekit.plots import literal, panels
from cascadekit_plugins.release.forecast.cascade import ReleaseCascade
from cascadekit_plugins.release.forecast.held_out import held_out_points
from cascadekit_plugins.release.plots import COLOURS, INK, MOST_PANELS
from cascadekit_plugins.release.scale import WHOLE_DOSE
from cascadekit_plugins.release.units import time_label


def plot_forecast(
    model: ReleaseCascade,
    formulations: pd.DataFrame,
    labels: Sequence[Any] | None = None,
    level: float | None = 0.9,
    *,
    times: ArrayLike | None = None,
) -> Figure:
    """Draw the predicted curves of the first twelve formulations, a panel for each.

    Args:
        model: The fitted model.
        formulations: A row for each.
        labels: Their names. By default, the table's index.
        level: That of the bands, or None for no bands.
        times: The times of interest. They are marked, and the curves end at the last. By default
            they end at the last measured time.
    """
    formulations = formulations[:MOST_PANELS]
    marked = np.unique([] if times is None else times).astype(float)
    last = marked.max(initial=0) or model.last_time_
    # Dense near zero, where curves are steepest.
    grid = np.union1d(last * np.linspace(0, 1, 80) ** 2, marked)
    names = list(formulations.index if labels is None else labels)
    figure, axes = _panels(model, names[:MOST_PANELS])
    for ax, curve in zip(axes, model.predict_curves(formulations, grid), strict=True):
        ax.plot(grid, curve, "o-", color=COLOURS[0], ms=3.5, markevery=np.isin(grid, marked))
    if level is not None:
        for ax, band in zip(axes, model.predict_bands(formulations, grid, level), strict=True):
            ax.fill_between(grid, *band.T, color=COLOURS[0], alpha=0.2, linewidth=0)
    figure.suptitle("Predicted release" + (f", with {level:.0%} bands" if level else ""))
    return figure


def plot_held_out(model: ReleaseCascade) -> Figure:
    """Draw up to twelve training profiles, best to worst, as predicted when they were held out.

    Raises:
        DataError: If the model was saved without its data.
    """
    points = held_out_points(fitted_cascade(model), model.time_)
    misses = abs(points.predicted - points.actual)
    errors = np.bincount(points.profile, misses) / np.bincount(points.profile)
    ranks = np.linspace(0, len(errors) - 1, min(len(errors), MOST_PANELS)).round().astype(int)
    shown = np.argsort(errors, kind="stable")[ranks]
    titles = [f"Rank {k + 1}, MAE {errors[j]:.2g}" for k, j in zip(ranks, shown, strict=True)]
    figure, axes = _panels(model, titles)
    for ax, profile in zip(axes, shown, strict=True):
        rows = np.flatnonzero(points.profile == profile)
        rows = rows[np.argsort(points.times[rows])]
        times = points.times[rows]
        ax.plot(np.r_[0, times], np.r_[0, points.predicted[rows]], color=COLOURS[0])
        ax.plot(times, points.actual[rows], "o", markersize=3, color=INK)
    figure.suptitle("Measured release (dots) and held-out predictions, best to worst")
    return figure


def _panels(model: ReleaseCascade, titles: list[Any]) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(None, len(titles), (2.2, 1.8))
    room_for_labels = np.array([2.2, 1.5])
    figure.set_size_inches(figure.get_size_inches() + room_for_labels)
    for ax, title in zip(axes, titles, strict=True):
        ax.title.set(**literal(title, 32), fontsize=9)
        ax.set_ylim(-0.03 * WHOLE_DOSE[model.scale_], 1.08 * WHOLE_DOSE[model.scale_])
    label = time_label(model.time_, model.columns_.units.get(model.time_))
    figure.supxlabel("", fontsize=10).set(**literal(label))
    figure.supylabel(f"Release ({model.scale_})", fontsize=10)
    return figure, axes

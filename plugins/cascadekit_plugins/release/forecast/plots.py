"""Pictures of predicted release curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cascadekit import Array
from cascadekit.plots import literal, panels
from cascadekit_plugins.release.forecast.cascade import ReleaseCascade
from cascadekit_plugins.release.forecast.formulations import profiles_of, split_time
from cascadekit_plugins.release.scale import WHOLE_DOSE

MOST_CURVES = 12


def plot_forecast(
    model: ReleaseCascade,
    formulations: pd.DataFrame,
    labels: Sequence[Any] | None = None,
    level: float | None = 0.9,
) -> Figure:
    """Draw the curves of the first twelve formulations, with bands unless `level` is None."""
    formulations, times = formulations[:MOST_CURVES], _times(model.last_time_)
    figure, axes = _panels(
        model, list(formulations.index if labels is None else labels)[:MOST_CURVES]
    )
    for ax, curve in zip(axes, model.predict_curves(formulations, times), strict=True):
        ax.plot(times, curve)
    if level is not None:
        for ax, band in zip(axes, model.predict_bands(formulations, times, level), strict=True):
            ax.fill_between(times, *band.T, alpha=0.2, linewidth=0)
    figure.suptitle("Predicted release" + (f", with {level:.0%} bands" if level else ""))
    return figure


def plot_held_out(model: ReleaseCascade) -> Figure:
    """Draw training profiles, best to worst, as predicted by models that never saw them."""
    folded = model.fitted_folds()
    tested, predicted = folded.held_out()
    data = folded.data.take(tested)
    formulations, times = split_time(data.X, model.time_)
    profile, first = profiles_of(formulations, data.groups)
    errors = np.bincount(profile, abs(predicted - data.y)[:, 0]) / np.bincount(profile)
    ranks = np.linspace(0, len(first) - 1, min(len(first), MOST_CURVES)).round().astype(int)
    shown = np.argsort(errors, kind="stable")[ranks]
    titles = [f"Rank {k + 1}, MAE {errors[j]:.2g}" for k, j in zip(ranks, shown, strict=True)]
    figure, axes = _panels(model, titles)
    for ax, j in zip(axes, shown, strict=True):
        rows = np.flatnonzero(profile == j)
        rows = rows[np.argsort(times[rows])]
        ax.plot(np.r_[0, times[rows]], np.r_[0, predicted[rows, 0]])
        ax.plot(times[rows], data.y[rows, 0], "o", markersize=3, color="black")
    figure.suptitle("Measured release (dots) and held-out predictions, best to worst")
    return figure


def _times(last: float) -> Array:
    return last * np.linspace(0, 1, 80) ** 2


def _panels(model: ReleaseCascade, titles: list[Any]) -> tuple[Figure, list[Any]]:
    figure, axes = panels(None, len(titles), (2.2, 1.8))
    figure.set_size_inches(
        figure.get_size_inches() + np.array([2.2, 1.5])
    )  # For legend and labels.
    for ax, title in zip(axes, titles, strict=True):
        ax.title.set(**literal(title, 32), fontsize=9)
        ax.set_ylim(np.array([-0.03, 1.08]) * WHOLE_DOSE[model.scale_])
    figure.supxlabel("", fontsize=10).set(**literal(model.time_))
    figure.supylabel(f"Release ({model.scale_})", fontsize=10)
    return figure, axes

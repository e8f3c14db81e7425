"""The pictures by which a surface's assumptions are checked."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from cascadekit import TrainingRecord
from cascadekit.design.surface.quadratic import QuadraticSurface
from cascadekit.plots import panels


def plot_surface_residuals(surface: QuadraticSurface, target: int) -> Figure:
    """Plot one response's studentised residuals: by prediction, as a normal plot, and by row."""
    response = surface.surface_.responses_[target]
    fit = response.fit
    runs, used = surface.surface_.runs(TrainingRecord(surface).rows, target)
    fitted = fit.predict(runs.matrix)
    y = np.log(runs.y) if response.logged else runs.y
    variance = fit.noise_variance * (1 / runs.weights - fit.leverage(runs.matrix))
    # A run that the fit must pass through has no residual to judge.
    shown = variance > 1e-9 * fit.noise_variance / runs.weights
    residuals = (y - fitted)[shown] / np.sqrt(variance[shown])
    quantiles = ndtri((residuals.argsort().argsort() + 0.5) / len(residuals))

    figure, axes = panels(None, 3, (3.2, 3.0))
    # The labels are always the same, and a layout engine is slow.
    figure.set_layout_engine("none")
    for place, ax in enumerate(axes):
        ax.set_position((0.07 + 0.32 * place, 0.17, 0.27, 0.79))
    places = {
        "Predicted logarithm" if response.logged else "Predicted": fitted[shown],
        "Normal quantile": quantiles,
        "Run, in the table's order": np.flatnonzero(used)[shown] + 1,
    }
    for ax, (label, x) in zip(axes, places.items(), strict=True):
        ax.plot(x, residuals, "o", markersize=4, color="#0072b2")
        ax.set_xlabel(label)
        ax.locator_params(nbins=5)
    by_prediction, normal, by_row = axes
    by_prediction.set_ylabel("Studentised residual")
    by_prediction.axhline(0, color="grey", linewidth=0.8)
    normal.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    by_row.axhline(0, color="grey", linewidth=0.8)
    by_row.locator_params(axis="x", integer=True)
    return figure

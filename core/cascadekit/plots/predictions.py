"""Predictions against the truth: parity, residuals and confusion."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cascadekit.arrays import Array
from cascadekit.errors import DataError
from cascadekit.plots.drawing import BLUE, GREY, INK, ORANGE, canvas, literal, name_ticks, title
from cascadekit.plots.residuals import RunsTest, folds_of, pairs_of, residual_randomness

MAX_CLASSES = 200
_MAX_NUMBERED_CLASSES = 80


def plot_parity(
    source: Any, predicted: Any = None, *, target: str | int = 0, ax: Axes | None = None
) -> Figure:
    """Plot predictions against actual values. Those that span three decades get log axes.

    Args:
        source: A fitted cascade, for its held-out predictions, or else the actual values.
        predicted: The predictions, if `source` holds values.
        target: The name or position of the target, where there are several.
        ax: The axes to draw on.

    Returns:
        The figure.

    Raises:
        DataError: If the values are not numbers, or the cascade was saved without its table.
        ParameterError: If the cascade is a classifier, or has no such target.
    """
    actual, predicted, name, held_out = pairs_of(source, predicted, target)
    figure, ax = canvas(ax, (4.8, 4.8))
    low = min(actual.min(), predicted.min())
    high = max(actual.max(), predicted.max())
    if low > 0 and actual.max() > 1000 * actual.min():
        ax.set(xscale="log", yscale="log")
    ax.plot([low, high], [low, high], color=GREY, linewidth=1)
    _dots(ax, actual, predicted)
    ax.set_box_aspect(1)
    ax.xaxis.label.set(**literal(f"Actual {name}"))
    ax.yaxis.label.set(**literal(f"Predicted {name}"))
    error = np.sqrt(np.mean((actual - predicted) ** 2))
    fit = f", r² {1 - error**2 / actual.var():.3f}" if np.ptp(actual) else ""
    title(ax, f"{_rows(len(actual), held_out)}: RMSE {error:.4g}{fit}")
    return figure


def plot_residuals(
    source: Any, predicted: Any = None, *, target: str | int = 0, ax: Axes | None = None
) -> Figure:
    """Plot residuals against predictions, with their local mean and `residual_randomness`.

    Args:
        source: A fitted cascade, for its held-out predictions, or else the actual values.
        predicted: The predictions, if `source` holds values.
        target: The name or position of the target, where there are several.
        ax: The axes to draw on.

    Returns:
        The figure.

    Raises:
        DataError: If the values are not numbers, or the cascade was saved without its table.
        ParameterError: If the cascade is a classifier, or has no such target.
    """
    actual, predicted, name, held_out = pairs_of(source, predicted, target)
    figure, ax = canvas(ax)
    residuals = actual - predicted
    ax.axhline(0, color=GREY, linewidth=1)
    _dots(ax, predicted, residuals)
    if len(actual) >= 40:
        bins = pd.qcut(predicted, min(len(actual) // 10, 12), labels=False, duplicates="drop")
        means = pd.DataFrame({"x": predicted, "y": residuals}).groupby(bins).mean()
        ax.plot(means["x"], means["y"], color=ORANGE, label="local mean")
        ax.legend(frameon=False, fontsize=9, loc="upper right")
    ax.xaxis.label.set(**literal(f"Predicted {name}"))
    ax.set_ylabel("Actual - predicted")
    test = residual_randomness(actual, predicted)
    title(ax, f"Residuals of {_rows(len(actual), held_out)}", _in_words(test))
    return figure


def _in_words(test: RunsTest) -> str:
    if np.isnan(test.p_value):
        return "All residuals are equal"
    verdict = "not random" if test.p_value < 0.05 else "no pattern found"
    chance = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
    return f"{test.runs:,} runs, {test.expected:,.0f} expected ({chance}): {verdict}"


def plot_confusion(source: Any, predicted: Any = None, *, ax: Axes | None = None) -> Figure:
    """Count each pair of actual and predicted class, shaded by its share of the actual class.

    Args:
        source: A fitted cascade, for its held-out predictions, or else the actual labels.
        predicted: The predicted labels, if `source` holds labels.
        ax: The axes to draw on.

    Returns:
        The figure.

    Raises:
        DataError: If there are too many classes or none, or the cascade is a regressor or was
            saved without its table.
    """
    labels, actual, decided = _classes(source, predicted)
    count = len(labels)
    if count > MAX_CLASSES:
        raise DataError(
            f"There are {count:,} classes, and the limit is {MAX_CLASSES}. "
            "For quantities, use plot_parity."
        )
    counts = np.bincount(actual * count + decided, minlength=count**2).reshape(count, count)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = max(4.4, 2 + 0.32 * min(count, _MAX_NUMBERED_CLASSES))
    figure, ax = canvas(ax, (side, side))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if count <= _MAX_NUMBERED_CLASSES:
        _write_counts(ax, counts, shares)
    name_ticks(ax.xaxis, labels)
    name_ticks(ax.yaxis, labels)
    ax.spines[:].set_visible(False)
    ax.set(xlabel="Predicted", ylabel="Actual")
    title(ax, f"{_rows(len(actual), predicted is None)}: accuracy {np.mean(actual == decided):.3f}")
    return figure


def _write_counts(ax: Axes, counts: Array, shares: Array) -> None:
    least = 1 if len(counts) > 10 else 0  # In a large matrix, zeros would hide the rest.
    size = 10 if len(counts) <= 6 else 8
    for i, j in np.argwhere(counts >= least):
        colour = "white" if shares[i, j] > 0.55 else INK
        ax.text(j, i, str(counts[i, j]), ha="center", va="center", color=colour, size=size)


def _classes(source: Any, predicted: Any) -> tuple[list[Any], Array, Array]:
    """Return the labels, and the position among them of each actual and predicted class."""
    if predicted is None:
        return _held_out_classes(source)
    columns = [np.asarray(values, dtype=object).ravel() for values in (source, predicted)]
    if len(columns[0]) != len(columns[1]):
        raise DataError(f"There are {len(columns[0])} labels but {len(columns[1])} predictions.")
    codes, labels = pd.factorize(np.concatenate(columns), sort=True)
    codes = codes.reshape(2, -1)
    has_both = (codes >= 0).all(axis=0)
    actual, decided = codes[:, has_both]
    if not len(actual):
        raise DataError("No row has both a label and a prediction.")
    return list(labels), actual, decided


def _held_out_classes(cascade: Any) -> tuple[list[Any], Array, Array]:
    folded = folds_of(cascade)
    data = folded.data
    if data.target.classes is None:
        raise DataError("A confusion matrix is for classes. For quantities, use plot_parity.")
    folds = zip(folded.models, folded.tests, strict=True)
    decided = np.concatenate([model.decide(data.X.take(test)) for model, test in folds])
    tested = np.concatenate(folded.tests)
    labelled = data.labelled[tested]
    actual = data.y[tested[labelled]].argmax(axis=1)
    return list(data.target.names), actual, decided[labelled]


def _dots(ax: Axes, x: Array, y: Array) -> None:
    # The more dots, the smaller and fainter, so that their density shows.
    crowding = min(1.0, (200 / len(x)) ** 0.3)
    style = {"markersize": 5 * max(crowding, 0.3), "alpha": 0.7 * crowding, "markeredgewidth": 0}
    [dots] = ax.plot(x, y, "o", color=BLUE, rasterized=len(x) > 2000)
    dots.set(**style)


def _rows(count: int, held_out: bool) -> str:
    return f"{count:,} {'held-out ' if held_out else ''}rows"

"""Models side by side: scores with their intervals, and ranks across data sets."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cascadekit.errors import ParameterError, hint
from cascadekit.evaluation.results import Evaluation
from cascadekit.evaluation.statistics import Ranking, corrected_interval, fold_scores, overlap_of
from cascadekit.plots.drawing import (
    AS_TEXT,
    BLUE,
    GREY,
    INK,
    ORANGE,
    canvas,
    literal,
    one_line,
    panels,
    title,
)

_NAME_WIDTH = 32
_CAPTION_WIDTH = 48
_LONGEST_NAME = 240


def plot_comparison(
    evaluation: Evaluation,
    metric: str | None = None,
    *,
    baseline: str | None = None,
    level: float = 0.95,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot each model's fold scores, with their mean and its corrected interval, best first.

    Args:
        evaluation: The result of `evaluate`.
        metric: One of its metrics. By default, the first.
        baseline: A model to subtract from each of the others, fold by fold. That takes out what
            the folds have in common, so it shows a small but steady lead.
        level: The confidence level of the intervals.
        dataset: The one data set to show. By default each gets a panel.
        ax: The axes to draw on, or None for a new figure.

    Returns:
        The figure.

    Raises:
        ParameterError: If the metric, the baseline or the data set is not in `evaluation`.
    """
    metric = evaluation.metric_column(metric)
    table = _by_dataset(evaluation.table.reset_index())
    folds = _by_dataset(evaluation.folds)
    names = list(dict.fromkeys(table["dataset"]))
    if dataset is not None:
        if dataset not in names:
            raise ParameterError(f"There is no data set {dataset!r}. {hint(dataset, names)}")
        names = [dataset]
    if baseline is not None and baseline not in set(folds["model"]):
        known = hint(baseline, dict.fromkeys(folds["model"]))
        raise ParameterError(f"No model {baseline!r} has scores. {known}")
    quantity = metric if baseline is None else f"{metric} minus that of {baseline}"
    caption = f"{_wrapped(quantity, _CAPTION_WIDTH)}\nfolds, mean and {100 * level:g}% interval"
    greater_is_better = evaluation.metrics[metric].greater_is_better

    figure, axes = panels(ax, len(names), _panel_size(table["model"].unique(), caption))
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        own_folds = folds[folds["dataset"] == name]
        scores = fold_scores(own_folds, metric)
        scores = scores.reindex(columns=rows["model"])
        if baseline is not None:
            scores = scores.sub(scores[baseline], axis=0)
            panel.axvline(0, color=INK, linewidth=0.8)
        if greater_is_better is not None:
            means = scores.mean(skipna=False)
            scores = scores[means.sort_values(ascending=not greater_is_better, kind="stable").index]
        failed = set(rows.loc[rows["error"].notna(), "model"])
        _draw_scores(panel, scores, failed, overlap_of(own_folds), level)
        panel.set_xlabel(caption, **AS_TEXT)
        headings = [name, "; ".join(filter(None, dict.fromkeys(rows["split"])))]
        lines = [line for text in headings for line in _wrapped(text, _CAPTION_WIDTH).splitlines()]
        title(panel, *lines)
    return figure


def _draw_scores(
    panel: Axes, scores: pd.DataFrame, failed: set[str], overlap: float, level: float
) -> None:
    """Draw a line for each column of `scores`, which has a row per fold."""
    for place, (model, values) in enumerate(scores.items()):
        panel.plot(values, np.full(len(values), place), "|", color=GREY, markersize=9)
        if values.empty or values.isna().any():
            why = "failed" if model in failed else "undefined"
            panel.text(0.02, place, why, va="center", transform=panel.get_yaxis_transform())
            continue
        interval = corrected_interval(values, overlap, level)
        panel.hlines(place, interval["lower"], interval["upper"], color=BLUE, linewidth=2)
        panel.plot(interval["mean"], place, "o", color=BLUE)
    labels = [_wrapped(model, _NAME_WIDTH) for model in scores.columns]
    panel.set_yticks(range(len(labels)), labels, **AS_TEXT)
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.xaxis.set_major_locator(MaxNLocator(6))


def _panel_size(models: Sequence[str], caption: str) -> tuple[float, float]:
    """Return a width and a height in inches that leave the plot room beside its labels."""
    labels = [_wrapped(model, _NAME_WIDTH).split("\n") for model in models]
    letters = max(len(line) for lines in labels for line in lines)
    row_height = 0.14 + 0.18 * max(map(len, labels))
    caption_height = 0.18 * caption.count("\n")
    return 4.8 + 0.1 * letters, 1.6 + caption_height + row_height * len(labels)


def _wrapped(text: object, width: int) -> str:
    return textwrap.fill(one_line(text, _LONGEST_NAME), width, break_on_hyphens=False)


def _by_dataset(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if "dataset" in frame else frame.assign(dataset="")


def plot_critical_difference(ranking: Ranking, *, ax: Axes | None = None) -> Figure:
    """Plot the models' mean ranks. A bar joins those that Nemenyi's test does not tell apart.

    Args:
        ranking: The result of `Evaluation.ranking`.
        ax: The axes to draw on, or None for a new figure.

    Returns:
        The figure.
    """
    count = len(ranking.ranks)
    cliques = _cliques(ranking.ranks.tolist(), ranking.critical_difference)
    # Below the axis come the bars, and then the names: the better half on the left.
    first_name = 0.8 + 0.4 * len(cliques)
    on_left = (count + 1) // 2
    depth = first_name + on_left
    figure, ax = canvas(ax, (8.0, 1.3 + 0.24 * depth))
    pad = 0.04 * (count - 1)
    for place, (name, rank) in enumerate(ranking.ranks.items()):
        if place < on_left:
            _name_rank(ax, name, rank, x=1 - pad, y=first_name + place)
        else:
            _name_rank(ax, name, rank, x=count + pad, y=first_name + (count - 1 - place))
    for number, (low, high) in enumerate(cliques):
        y = 0.5 + 0.4 * number
        ax.plot([low, high], [y, y], color=ORANGE, linewidth=3.5, solid_capstyle="round")
    ax.set(xlim=(1 - pad, count + pad), ylim=(depth - 0.4, 0), yticks=[])
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, count))
    ax.xaxis.tick_top()
    ticks = MaxNLocator(12, integer=True).tick_values(1, count)
    ax.set_xticks([tick for tick in ticks if 1 <= tick <= count])
    title(
        ax,
        f"Mean rank (1 is best). Friedman p = {ranking.p_value:.2g}",
        f"Bars join ranks within the critical difference, {ranking.critical_difference:.2f} "
        f"at alpha = {ranking.alpha:g}",
    )
    return figure


def _name_rank(ax: Axes, name: object, rank: float, x: float, y: float) -> None:
    """Lead a line from a rank on the axis to its model's name, which stands beyond (x, y)."""
    ax.plot([rank, rank, x], [0, y, y], color=INK, linewidth=0.8, clip_on=False)
    is_left = x < rank
    label = ax.annotate("", (x, y), (-4 if is_left else 4, 0), textcoords="offset points")
    label.set(**literal(f"{one_line(name, 30)} ({rank:.2f})"), annotation_clip=False)
    label.set(ha="right" if is_left else "left", va="center", fontsize=9)


def _cliques(ranks: list[float], difference: float) -> list[tuple[float, float]]:
    """Return the ends of each longest run of ascending ranks that lie within `difference`."""
    cliques = []
    reached = 0
    for start, rank in enumerate(ranks):
        end = max(place for place, other in enumerate(ranks) if other - rank <= difference)
        if end > max(start, reached):
            cliques.append((rank, ranks[end]))
            reached = end
    return cliques

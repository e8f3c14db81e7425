"""Models side by side: scores with their intervals, and ranks across data sets."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cascadekit.errors import ParameterError, hint
from cascadekit.evaluation.results import Evaluation
from cascadekit.evaluation.statistics import Ranking
from cascadekit.plots.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    canvas,
    literal,
    name_ticks,
    one_line,
    panels,
    title,
)


def plot_comparison(
    evaluation: Evaluation,
    metric: str | None = None,
    *,
    level: float = 0.95,
    dataset: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot each model's fold scores, with their mean and its corrected interval.

    Several data sets get a panel each, unless `dataset` names one. `metric` is by default the
    first that was evaluated.
    """
    frames = [
        evaluation.table.reset_index(),
        evaluation.intervals(metric, level),
        evaluation.folds,
    ]
    metric = evaluation.table.columns[0] if metric is None else metric
    table, intervals, folds = (f if "dataset" in f else f.assign(dataset="") for f in frames)
    names = list(dict.fromkeys(table["dataset"]))
    if dataset is not None and dataset not in names:
        raise ParameterError(f"There is no data set {dataset!r}. {hint(dataset, names)}")
    names = names if dataset is None else [dataset]
    height = 1.5 + 0.32 * table["model"].nunique()
    figure, axes = panels(ax, len(names), (6.4 if len(names) == 1 else 4.8, height))
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        bounds = intervals[intervals["dataset"] == name].set_index("model").reindex(rows["model"])
        places = {model: place for place, model in enumerate(rows["model"])}
        own = folds[folds["dataset"] == name]
        panel.plot(own[metric], own["model"].map(places), "|", color=GREY, markersize=9)
        panel.hlines(range(len(rows)), bounds["lower"], bounds["upper"], color=BLUE, linewidth=2)
        panel.plot(bounds["mean"], range(len(rows)), "o", color=BLUE)
        for place in np.flatnonzero(bounds["mean"].isna()).tolist():
            why = "failed" if rows["error"].notna().iloc[place] else "undefined"
            panel.text(0.02, place, why, va="center", transform=panel.get_yaxis_transform())
        name_ticks(panel.yaxis, list(places))
        panel.set_ylim(len(rows) - 0.4, -0.6)
        panel.xaxis.label.set(**literal(f"{metric}: folds, mean and {100 * level:g}% interval"))
        split = textwrap.wrap("; ".join(dict.fromkeys(rows["split"])), 56)
        title(panel, *([name] if name else []), *split)
    return figure


def plot_critical_difference(ranking: Ranking, *, ax: Axes | None = None) -> Figure:
    """Plot the models' mean ranks. A bar joins those that Nemenyi's test does not tell apart."""
    ranks, count = ranking.ranks.to_numpy(), len(ranking.ranks)
    cliques = _cliques(ranks.tolist(), ranking.critical_difference)
    first, half = 0.8 + 0.4 * len(cliques), (count + 1) // 2
    figure, ax = canvas(ax, (8.0, 1.3 + 0.24 * (first + half)))
    pad = 0.04 * (count - 1)
    for place, (name, rank) in enumerate(ranking.ranks.items()):
        left = place < half
        y, x = first + (place if left else count - 1 - place), 1 - pad if left else count + pad
        ax.plot([rank, rank, x], [0, y, y], color=INK, linewidth=0.8, clip_on=False)
        label = ax.annotate("", (x, y), (-4 if left else 4, 0), textcoords="offset points")
        label.set(**literal(f"{one_line(name, 30)} ({rank:.2f})"), annotation_clip=False)
        label.set(ha="right" if left else "left", va="center", fontsize=9)
    for number, (low, high) in enumerate(cliques):
        y = 0.5 + 0.4 * number
        ax.plot([low, high], [y, y], color=ORANGE, linewidth=3.5, solid_capstyle="round")
    ax.set(xlim=(1 - pad, count + pad), ylim=(first + half - 0.4, 0), yticks=[])
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, count))
    ax.xaxis.tick_top()
    ax.set_xticks(
        [t for t in MaxNLocator(12, integer=True).tick_values(1, count) if 1 <= t <= count]
    )
    title(
        ax,
        f"Mean rank (1 is best). Friedman p = {ranking.p_value:.2g}",
        f"Bars join ranks within the critical difference, {ranking.critical_difference:.2f} "
        f"at alpha = {ranking.alpha:g}",
    )
    return figure


def _cliques(ranks: list[float], difference: float) -> list[tuple[float, float]]:
    """Return the ends of each longest run of ascending ranks that lie within `difference`."""
    cliques, reached = [], 0
    for start, rank in enumerate(ranks):
        end = max(place for place, other in enumerate(ranks) if other - rank <= difference)
        if end > max(start, reached):
            cliques.append((rank, ranks[end]))
            reached = end
    return cliques

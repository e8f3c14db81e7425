"""What a drawing says of each stage and edge, whatever its format."""

from typing import Any, NamedTuple

from cascadekit.builder import fitted_cascade
from cascadekit.cascade import Cascade
from cascadekit.errors import GraphError
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import kind_of_stage
from cascadekit.metrics.metric import DEFAULT_METRICS
from cascadekit.stages.selector import Selector

FILLS = {"learner": "#dcebf7", "selector": "#fde9cf", "transformer": "#dff2e3"}
_LONGEST_LIST = 18
"""Columns whose names take more characters are only counted."""


class Edge(NamedTuple):
    """An edge from `parent`. One that a selector dropped is not `used`."""

    parent: str
    label: str
    used: bool


class Card(NamedTuple):
    """A stage: `lines` go below its name, and `edges` come from its parents."""

    name: str
    fill: str
    lines: list[str]
    edges: list[Edge]


def cards_of(model: Any, scores: bool, metric: Any = None) -> list[Card]:
    """Describe a cascade's stages, parents first. `scores` may fit it once per fold."""
    cascade = model if isinstance(model, Cascade) else fitted_cascade(model)
    if not cascade.__sklearn_is_fitted__():
        if not cascade.stages:
            raise GraphError("The cascade has no stages to draw. Add one with add(name, stage).")
        return [_card(node, None, None) for node in cascade.stages]
    if scores and cascade.folded_.can_score:
        found = cascade.fitted_folds().stage_scores(metric)
        if metric is None:
            metric = DEFAULT_METRICS[cascade.target_.task][0]
        label = metric if isinstance(metric, str) else "score"
    else:
        # Selectors scored their parents while they were fitted, so these cost nothing.
        label = "score"
        found = {}
        for stage in cascade.stages_.values():
            found |= _by_parent(stage, "scores_")
    shown = {name: f"held-out {label} {score:.4g}" for name, score in found.items()}
    nodes = cascade.folded_.nodes
    return [_card(node, cascade.stages_[node.name], shown.get(node.name)) for node in nodes]


def _by_parent(stage: Any, attribute: str) -> dict[str, float]:
    """Return a `Selector`'s scores or weights. One with a `train` of its own need not set them."""
    return vars(stage).get(attribute, {}) if isinstance(stage, Selector) else {}


def _card(node: Node, fitted: Any, score: str | None) -> Card:
    kind = kind_of_stage(node)
    lines = [f"{type(node.stage).__name__} {kind}"]
    if node.feeder is not None:
        lines.append(f"feeder {type(node.feeder).__name__.lower()}")
    if node.columns is not None:
        listed = ", ".join(map(str, node.columns))
        if len(listed) <= _LONGEST_LIST:
            lines.append(f"columns {listed}")
        else:
            lines.append(f"columns: {len(node.columns)} chosen")
    if node.learns is not None:
        lines.append(f"learns {node.learns}")
    if node.target is not None:
        lines.append(f"{node.target} target")
    if not node.refit:
        lines.append("mean of fold models")
    if node.seeds > 1:
        lines.append(f"mean of {node.seeds} seeds")
    edges = [Edge(parent, "", used=True) for parent in node.after]
    if weights := _by_parent(fitted, "weights_"):
        choice, edges = _choice(node.after, weights)
        lines.append(choice)
    if score:
        lines.append(score)
    return Card(node.name, FILLS.get(kind, "#eeeeee"), lines, edges)


def _choice(parents: tuple[str, ...], weights: dict[str, float]) -> tuple[str, list[Edge]]:
    """Say what a selector chose, and label its edges with their weights if it blends."""
    chosen = [parent for parent in parents if weights.get(parent)]
    if len(chosen) == 1:
        words = f"chose {chosen[0]}"
        labels = {}
    else:
        words = f"uses {len(chosen)} of {len(parents)}"
        labels = {parent: f"{weights[parent]:.2g}" for parent in chosen}
    return words, [Edge(parent, labels.get(parent, ""), parent in chosen) for parent in parents]

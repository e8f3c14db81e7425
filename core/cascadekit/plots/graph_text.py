"""A cascade as Mermaid or DOT text. Stages get ids of ours, so names appear in labels alone."""

import re
from typing import Any

from cascadekit.plots.cards import cards_of

# All but letters, digits, spaces, a decimal point, and an underscore or hyphen within a word.
_MERMAID_SYNTAX = re.compile(r"[^\w .-]|(?<!\d)\.|\.(?!\d)|(?<![^\W_])[_-]|[_-](?![^\W_])")
_DOT_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;"}


def to_mermaid(model: Any, *, scores: bool = True, metric: Any = None) -> str:
    """Return what `plot_graph` draws as a Mermaid flowchart.

    Args:
        model: A cascade, fitted or not, or a fitted estimator that chose one.
        scores: Whether to score every stage on held-out rows, as `plot_graph` does.
        metric: A registered name or a function. By default RMSE, or log loss for classes.

    Returns:
        The text.
    """
    cards = cards_of(model, scores, metric)
    ids = {card.name: f"n{place}" for place, card in enumerate(cards)}
    lines = ["flowchart LR"]
    for card in cards:
        label = "<br/>".join(map(_for_mermaid, [card.name, *card.lines]))
        lines.append(f'{ids[card.name]}["{label}"]')
        lines.append(f"style {ids[card.name]} fill:{card.fill},color:#000")
        for edge in card.edges:
            arrow = "-->" if edge.used else "-.->"
            if edge.label:
                arrow += f'|"{edge.label}"|'
            lines.append(f"{ids[edge.parent]} {arrow} {ids[card.name]}")
    return "\n    ".join(lines) + "\n"


def to_dot(model: Any, *, scores: bool = True, metric: Any = None) -> str:
    """Return what `plot_graph` draws in Graphviz's DOT language.

    Args:
        model: A cascade, fitted or not, or a fitted estimator that chose one.
        scores: Whether to score every stage on held-out rows, as `plot_graph` does.
        metric: A registered name or a function. By default RMSE, or log loss for classes.

    Returns:
        The text.
    """
    cards = cards_of(model, scores, metric)
    ids = {card.name: f"n{place}" for place, card in enumerate(cards)}
    lines = ["digraph cascade {", "rankdir=LR;", 'node [shape=box, style="rounded,filled"];']
    for card in cards:
        label = "\\n".join(map(_for_dot, [card.name, *card.lines]))
        lines.append(f'{ids[card.name]} [label="{label}", fillcolor="{card.fill}"];')
        for edge in card.edges:
            style = ""
            if not edge.used:
                style = " [style=dashed, color=gray]"
            elif edge.label:
                style = f' [label="{edge.label}"]'
            lines.append(f"{ids[edge.parent]} -> {ids[card.name]}{style};")
    return "\n    ".join(lines) + "\n}\n"


def _for_mermaid(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)


def _for_dot(text: str) -> str:
    return "".join(_DOT_ESCAPES.get(c, c if c.isprintable() else " ") for c in text)

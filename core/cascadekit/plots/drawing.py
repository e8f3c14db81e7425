"""What every picture shares: a figure that pyplot knows nothing of, and text that stays text."""

import io
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from cascadekit.errors import ParameterError

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#9aa0a6"
INK = "#202124"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def canvas(ax: Axes | None = None, size: tuple[float, float] = (5.6, 4.2)) -> tuple[Figure, Axes]:
    """Return `ax` with its figure or, without one, a new figure of `size` inches with its axes.

    Args:
        ax: The axes to draw on, or None for a new figure.
        size: The width and height of a new figure.

    Returns:
        The figure and the axes.
    """
    figure, [ax] = panels(ax, 1, size)
    return figure, ax


def panels(ax: Axes | None, count: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` axes of `size` inches each, at most three abreast.

    Args:
        ax: Axes to use for a single panel, or None for a new figure.
        count: The number of panels.
        size: The width and height of each.

    Returns:
        The figure and its axes.
    """
    if ax is not None:
        if count > 1:
            raise ParameterError(
                f"This picture has {count} panels, and `ax` holds one. Choose one."
            )
        figure = ax.get_figure(root=True)
        assert figure is not None
        return figure, [ax]
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    figure = Picture(figsize=(across * size[0], down * size[1]), layout="constrained")
    axes = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object, limit: int = 60) -> dict[str, Any]:
    """Return keywords with which matplotlib shows `text` as it is: `label.set(**...)`.

    Args:
        text: What to show.
        limit: The most characters. A longer text loses its middle.

    Returns:
        The keywords.
    """
    return {"text": one_line(text, limit), **AS_TEXT}


def one_line(text: object, limit: int = 60) -> str:
    """Return text without control characters. Too long a one loses its middle."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(line) <= limit:
        return line
    before = limit // 2
    after = limit - before - 1
    return f"{line[:before]}…{line[-after:]}"


def title(ax: Axes, *lines: str) -> None:
    """Put lines of text above a plot.

    Args:
        ax: The plot.
        lines: The lines, shown as they are.
    """
    ax.set_title("\n".join(one_line(line, 80) for line in lines), fontsize=10, **AS_TEXT)


def name_ticks(axis: Axis, names: Sequence[object]) -> None:
    """Label the positions 0, 1, 2... Long names on the horizontal axis are slanted.

    Args:
        axis: The horizontal or the vertical axis.
        names: A label per position.
    """
    labels = [one_line(name, 36) for name in names]
    letters_abreast = len(labels) * max(map(len, labels), default=0)
    style = dict(AS_TEXT)
    if axis is axis.axes.xaxis and letters_abreast > 40:
        style.update(rotation=40, ha="right", rotation_mode="anchor")
    axis.set_ticks(range(len(labels)), labels, **style)


def legend(ax: Axes, lines: dict[str, Any]) -> None:
    """Name lines. The names are set afterwards, as matplotlib hides those that start with `_`.

    Args:
        ax: The plot.
        lines: The lines by name.
    """
    box = ax.legend(list(lines.values()), ["line"] * len(lines), frameon=False, fontsize=9)
    for label, name in zip(box.get_texts(), lines, strict=True):
        label.set(**literal(name, 40))

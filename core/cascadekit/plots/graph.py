"""The picture of a cascade. Lengths are in inches, and y runs downward."""

import base64
import io
import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path

from cascadekit.plots.cards import Card, Edge, cards_of
from cascadekit.plots.drawing import AS_TEXT, GREY, INK, canvas, one_line
from cascadekit.plots.layout import Slot, layers_of

LINE = 0.16
LETTER = 0.068
BOLD = 1.25
"""How many times as wide a letter of a stage's name is."""
GAP = 0.65
"""Between two layers."""
LANE = 0.16
"""The height of an edge that passes through a layer."""
MARGIN = 0.15
MAX_LETTERS = 36
MAX_INCHES = 80
NOTEBOOK_STAGES = 200

Point = tuple[float, float]


def plot_graph(
    model: Any, *, scores: bool = True, metric: Any = None, ax: Axes | None = None
) -> Figure:
    """Draw each stage with its kind and feeder and, once fitted, its score and choice.

    A dashed edge is one that a selector dropped. A long graph continues on further lines.

    Args:
        model: A cascade, fitted or not, or a fitted estimator that chose one.
        scores: Score every stage on held-out rows, which fits the cascade once per fold unless
            that is done. If false, only the scores that selectors hold are shown.
        metric: A registered name or a function. By default RMSE, or log loss for classes.
        ax: The axes to draw on. The picture shrinks to fit them.

    Returns:
        The figure.
    """
    return _Drawing(cards_of(model, scores, metric), ax).figure


def notebook_picture(model: Any) -> dict[str, str]:
    """Return a cascade's picture by its MIME type, for a notebook. Fits nothing."""
    bundle = {}
    if 0 < len(model.stages) <= NOTEBOOK_STAGES:
        has_folds = model.__sklearn_is_fitted__() and model.folded_.has_scores
        buffer = io.BytesIO()
        plot_graph(model, scores=has_folds).savefig(buffer, format="png", dpi=110)
        bundle["image/png"] = base64.b64encode(buffer.getvalue()).decode()
    return bundle


class _Drawing:
    """A graph in strips, which follow each other as lines of text do."""

    def __init__(self, cards: list[Card], ax: Axes | None) -> None:
        lengths = [max([BOLD * len(card.name), *map(len, card.lines)]) for card in cards]
        self.card_width = LETTER * min(max(lengths), MAX_LETTERS) + 0.2
        self.centres: dict[Slot, Point] = {}
        strips = self._strips(layers_of(cards))
        width, height = self._place(strips)
        self.scale = min(1.0, MAX_INCHES / max(width, height))
        self.figure, self.ax = canvas(ax, (width * self.scale, height * self.scale))
        if ax is None:
            self.figure.set_layout_engine("none")
            self.ax.set_position((0, 0, 1, 1))
        else:
            room = ax.get_window_extent()
            self.scale = min(room.width / width, room.height / height) / self.figure.dpi
        self.ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
        self.ax.set_axis_off()
        self.paths: dict[bool, list[Path]] = {False: [], True: []}
        self.heads: dict[Point, bool] = {}
        for strip in strips:
            for layer in strip:
                for slot in layer:
                    self._draw(slot, opens_strip=layer is strip[0], ends_strip=layer is strip[-1])
        self._draw_edges()

    def _strips(self, layers: list[list[Slot]]) -> list[list[list[Slot]]]:
        """Break the layers into lines, as text is, to keep the picture roughly square."""
        tallest = max(sum(map(_room, layer)) for layer in layers)
        fitting = max(7, math.sqrt(len(layers) * tallest / (self.card_width + GAP)))
        step = math.ceil(len(layers) / math.ceil(len(layers) / fitting))
        return [layers[at : at + step] for at in range(0, len(layers), step)]

    def _place(self, strips: list[list[list[Slot]]]) -> Point:
        """Give each slot its centre, and return the picture's width and height."""
        # A strip opens with stubs: the names of the last layer of the strip before.
        self.indent = 1.3 if len(strips) > 1 else 0.0
        self.stubs: dict[Slot, float] = {}
        pitch = self.card_width + GAP
        top = MARGIN
        before: list[Slot] = []
        for strip in strips:
            height = max(sum(map(_room, layer)) for layer in [before, *strip])
            self.stubs |= _stacked(before, top, height)
            for column, layer in enumerate(strip):
                x = MARGIN + self.indent + column * pitch + self.card_width / 2
                for slot, y in _stacked(layer, top, height).items():
                    self.centres[slot] = (x, y)
            before = strip[-1]
            top += height + 2 * MARGIN
        width = 2 * MARGIN + 1.3 * self.indent + len(strips[0]) * pitch - GAP
        return width, top - MARGIN

    def _draw(self, slot: Slot, opens_strip: bool, ends_strip: bool) -> None:
        if ends_strip and slot.onward:
            self._draw_continuation(slot)
        for source, edge in slot.links:
            source_y = self.stubs[source] if opens_strip else self.centres[source][1]
            self._draw_link(slot, edge, source_y)
        if slot.card is not None:
            self._draw_card(slot, slot.card)

    def _draw_continuation(self, slot: Slot) -> None:
        x, y = self.centres[slot]
        self._text(x + self.card_width / 2 + 0.08, y, "…", ha="left")
        stub_x = MARGIN + self.indent - GAP - 0.05
        self._text(stub_x, self.stubs[slot], one_line(slot.name, 12), ha="right", style="italic")

    def _draw_link(self, slot: Slot, edge: Edge, source_y: float) -> None:
        x, y = self.centres[slot]
        left = x - self.card_width / 2
        start = (left - GAP, source_y)
        if slot.card is None:
            self._curve(start, (left, y), edge.used)
            self._curve((left, y), (x + self.card_width / 2, y), edge.used)
        else:
            # All edges into a card share one arrowhead, which is dark if any of them is used.
            self._curve(start, (left - 0.08, y), edge.used)
            self.heads[left, y] = edge.used or self.heads.get((left, y), False)
        if edge.label:
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
            self._text(start[0] + 0.2, 0.75 * source_y + 0.25 * y, edge.label, bbox=backing)

    def _draw_card(self, slot: Slot, card: Card) -> None:
        x, y = self.centres[slot]
        top = y - _height(card) / 2
        box = FancyBboxPatch((x - self.card_width / 2, top), self.card_width, _height(card))
        box.set(boxstyle="round,pad=0,rounding_size=0.06", facecolor=card.fill, edgecolor=INK)
        is_output = not slot.onward
        box.set_linewidth(self.scale * (1.6 if is_output else 0.6))
        self.ax.add_artist(box)
        self._text(x, top + 0.14, one_line(slot.name, int(MAX_LETTERS / BOLD)), weight="bold")
        for number, line in enumerate(card.lines, 1):
            self._text(x, top + 0.14 + number * LINE, one_line(line, MAX_LETTERS))

    def _text(self, x: float, y: float, text: str, ha: str = "center", **style: Any) -> None:
        size = 8 * self.scale
        self.ax.text(x, y, text, ha=ha, va="center", size=size, color=INK, **AS_TEXT, **style)

    def _curve(self, start: Point, end: Point, used: bool) -> None:
        middle = (start[0] + end[0]) / 2
        points = [start, (middle, start[1]), (middle, end[1]), end]
        self.paths[used].append(Path(points, [Path.MOVETO, *[Path.CURVE4] * 3]))

    def _draw_edges(self) -> None:
        for used, paths in self.paths.items():
            colour = INK if used else GREY
            heads = [
                Path([(x, y), (x - 0.09, y - 0.04), (x - 0.09, y + 0.04)])
                for (x, y), head_used in self.heads.items()
                if head_used == used
            ]
            lines = PathCollection(paths, facecolors="none", edgecolors=colour)
            lines.set(linewidth=self.scale, linestyle="-" if used else "--")
            self.ax.add_collection(lines, autolim=False)
            self.ax.add_collection(PathCollection(heads, color=colour, lw=0), autolim=False)


def _stacked(layer: list[Slot], top: float, height: float) -> dict[Slot, float]:
    """Return the y of each slot's middle, with the layer centred in its strip."""
    middles = {}
    y = top + (height - sum(map(_room, layer))) / 2
    for slot in layer:
        middles[slot] = y + _room(slot) / 2
        y += _room(slot)
    return middles


def _height(card: Card) -> float:
    return LINE * len(card.lines) + 0.28


def _room(slot: Slot) -> float:
    return LANE if slot.card is None else _height(slot.card) + MARGIN

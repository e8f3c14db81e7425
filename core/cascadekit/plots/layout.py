"""Places a graph's stages in layers, from left to right, so that no edge runs behind a stage."""

from itertools import pairwise

from attrs import define, field

from cascadekit.plots.cards import Card, Edge


@define(eq=False)
class Slot:
    """A place in a layer: a stage's card or, without one, a lane in which its output passes."""

    name: str
    card: Card | None = None
    links: list[tuple["Slot", Edge]] = field(factory=list)
    onward: list["Slot"] = field(factory=list)
    rank: float = 0.0


def layers_of(cards: list[Card]) -> list[list[Slot]]:
    """Return the slots of each layer, top first. Every link comes from the layer before."""
    depth = _depths(cards)
    layers: list[list[Slot]] = [[] for _ in range(max(depth.values()) + 1)]
    # All the edges that leave a stage share one trail of lanes, so dense graphs stay small.
    trails: dict[str, list[Slot]] = {}
    for card in cards:
        slot = Slot(card.name, card)
        for edge in card.edges:
            trail = trails[edge.parent]
            start = depth[edge.parent]
            while start + len(trail) < depth[card.name]:
                lane = Slot(edge.parent)
                _link(trail[-1], lane, Edge(edge.parent, "", used=False))
                layers[start + len(trail)].append(lane)
                trail.append(lane)
            passed = trail[: depth[card.name] - start]
            if edge.used:  # A lane is dashed only if no edge in it is used.
                for source, lane in pairwise(passed):
                    lane.links = [(source, Edge(edge.parent, "", used=True))]
            _link(passed[-1], slot, edge)
        trails[card.name] = [slot]
        layers[depth[card.name]].append(slot)
    _untangle(layers)
    return layers


def _depths(cards: list[Card]) -> dict[str, int]:
    """Put each stage just before the first that reads it, counting back from the output."""
    before = dict.fromkeys((card.name for card in cards), 0)
    for card in reversed(cards):
        for edge in card.edges:
            before[edge.parent] = max(before[edge.parent], before[card.name] + 1)
    deepest = max(before.values())
    return {name: deepest - steps for name, steps in before.items()}


def _link(source: Slot, slot: Slot, edge: Edge) -> None:
    slot.links.append((source, edge))
    source.onward.append(slot)


def _untangle(layers: list[list[Slot]]) -> None:
    """Sweep to and fro, sorting each layer by the mean rank of its neighbours."""
    for forward in (True, False, True, False, True):
        for layer in layers if forward else reversed(layers):
            _number(layer)
            for slot in layer:
                near = [source for source, _ in slot.links] if forward else slot.onward
                if near:
                    slot.rank = sum(other.rank for other in near) / len(near)
            layer.sort(key=lambda slot: slot.rank)
            _number(layer)


def _number(layer: list[Slot]) -> None:
    for place, slot in enumerate(layer):
        slot.rank = (place + 0.5) / len(layer)

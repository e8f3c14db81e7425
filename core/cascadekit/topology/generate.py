"""All the graphs over a set of stages, or a sample of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import Any

import networkx as nx
import numpy as np

from cascadekit.cascade import Cascade
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.errors import GraphError, ParameterError, hint
from cascadekit.graph import wiring
from cascadekit.graph.node import DEFAULT_FEEDER, Node, resolve
from cascadekit.stages.learner import seed_of

MAX_TOPOLOGIES = 10_000
_MAX_MISSES = 1000
_EDGE_CHANCE = 0.3

Draft = Sequence[tuple[str, tuple[str, ...], Any]]
"""Each stage's name, parents and feeder, parents first."""


def enumerate_topologies(
    stages: Mapping[str, Any] | Sequence[str],
    *,
    min_stages: int = 1,
    max_stages: int = 3,
    feeders: Sequence[Any] = (DEFAULT_FEEDER,),
    learns: Mapping[str, str] | None = None,
    **settings: Any,
) -> dict[str, Cascade]:
    """Make every cascade that uses each of `stages` at most once.

    Graphs that differ only in the order of parents, or by swapping equal stages, count as one.
    A selector has at least two parents.

    Args:
        stages: Registered names, or stages by name.
        min_stages: The fewest stages in a cascade.
        max_stages: The most.
        feeders: The feeders that a learner with parents may have.
        learns: For stages with a target of their own, its column. No cascade has such a column
            as a feature, and none ends in such a stage.
        settings: Parameters of `Cascade`, such as `cv`.

    Returns:
        Unfitted cascades by a description of their graph, for `evaluate`.

    Raises:
        ParameterError: If there are over 10,000.
    """
    space = _Space(stages, min_stages, max_stages, feeders, learns or {}, settings)
    for draft in space.drafts():
        space.offer(draft)
        if len(space.found) > MAX_TOPOLOGIES:
            raise ParameterError(
                f"There are over {MAX_TOPOLOGIES:,} topologies. Lower max_stages, or use "
                "sample_topologies."
            )
    return space.found


def sample_topologies(
    stages: Mapping[str, Any] | Sequence[str],
    count: int,
    *,
    min_stages: int = 1,
    max_stages: int = 4,
    feeders: Sequence[Any] = (DEFAULT_FEEDER,),
    learns: Mapping[str, str] | None = None,
    random_state: Any = None,
    **settings: Any,
) -> dict[str, Cascade]:
    """Draw distinct cascades from those of `enumerate_topologies`, each size equally often.

    Args:
        stages: Registered names, or stages by name.
        count: How many to draw.
        min_stages: The fewest stages in a cascade.
        max_stages: The most.
        feeders: The feeders that a learner with parents may have.
        learns: For stages with a target of their own, its column. No cascade has such a column
            as a feature, and none ends in such a stage.
        random_state: Seeds both the draw and the cascades.
        settings: Parameters of `Cascade`, such as `cv`.

    Returns:
        Unfitted cascades by a description of their graph, for `evaluate`.

    Raises:
        ParameterError: If there are fewer than `count`.
    """
    if not 1 <= count <= MAX_TOPOLOGIES:
        raise ParameterError(f"count must be from 1 to {MAX_TOPOLOGIES:,}: got {count!r}.")
    seed = seed_of(random_state)
    space = _Space(
        stages, min_stages, max_stages, feeders, learns or {}, settings | {"random_state": seed}
    )
    random = np.random.default_rng(seed)
    misses_in_a_row = 0
    while len(space.found) < count and misses_in_a_row < _MAX_MISSES:
        if space.offer(space.draw(random)):
            misses_in_a_row = 0
        else:
            misses_in_a_row += 1
    # If random draws keep repeating, the space is small enough to enumerate.
    rest = space.drafts()
    while len(space.found) < count:
        if (draft := next(rest, None)) is None:
            raise ParameterError(f"There are only {len(space.found)} topologies, not {count}.")
        space.offer(draft)
    return space.found


class _Space:
    """The graphs over some stages, and the distinct cascades that were found among them."""

    def __init__(
        self,
        stages: Any,
        min_stages: int,
        max_stages: int,
        feeders: Sequence[Any],
        learns: Mapping[str, str],
        settings: dict[str, Any],
    ) -> None:
        named = stages if isinstance(stages, Mapping) else {name: name for name in stages}
        for name in learns.keys() - named.keys():
            raise ParameterError(f"`learns` names no stage: {name!r}. {hint(name, named)}")
        self.stages = {
            name: Node.of(name, stage, learns=learns.get(name)) for name, stage in named.items()
        }
        self.content = {
            name: (fingerprint(node.stage), node.learns) for name, node in self.stages.items()
        }
        self.selectors = {
            name for name, node in self.stages.items() if wiring.kind_of_stage(node) == "selector"
        }
        self.sizes = range(max(min_stages, 1), min(max_stages, len(named)) + 1)
        self.feeders = [feeders] if isinstance(feeders, str) else list(feeders)
        if not self.sizes or not self.feeders:
            raise ParameterError(
                f"No graph has {min_stages} to {max_stages} of {len(named)} stages and one of "
                f"{feeders}."
            )
        for feeder in self.feeders:
            resolve(feeder)
        self.template = Cascade(**settings)
        if learns:  # In a graph without its stage, such a column would be a feature.
            measured = [*self.template.measured_columns, *learns.values()]
            self.template.measured = tuple(dict.fromkeys(measured))
        self.found: dict[str, Cascade] = {}
        self.seen: set[frozenset[Any]] = set()
        self.by_signature: dict[frozenset[Any], list[nx.DiGraph]] = {}

    def drafts(self) -> Iterator[Draft]:
        """Yield every order of stages with every choice of earlier parents and of feeders."""
        for size in self.sizes:
            for order in permutations(self.stages, size):
                choices = [self._places(name, order[:i]) for i, name in enumerate(order)]
                yield from product(*choices)

    def _places(self, name: str, earlier: Sequence[str]) -> Draft:
        return [
            (name, after, feeder)
            for after in _subsets(earlier)
            for feeder in self._feeders_for(name, after)
        ]

    def draw(self, random: np.random.Generator) -> Draft:
        """Draw a graph in which every stage leads to the last."""
        shuffled = random.permutation(list(self.stages))
        size = random.choice(self.sizes)
        order = shuffled[:size].tolist()
        # edges[i, j] leads from stage i to a later stage j.
        edges = np.triu(random.random((size, size)) < _EDGE_CHANCE, 1)
        dead_ends = np.flatnonzero(~edges[:-1].any(axis=1))
        for i in dead_ends:
            edges[i, random.integers(i + 1, size)] = True
        draft = []
        for j, name in enumerate(order):
            after = tuple(order[i] for i in np.flatnonzero(edges[:, j]))
            feeders = self._feeders_for(name, after)
            draft.append((name, after, feeders[random.integers(len(feeders))]))
        return draft

    def _feeders_for(self, name: str, after: tuple[str, ...]) -> list[Any]:
        return self.feeders if after and name not in self.selectors else [None]

    def offer(self, draft: Draft) -> bool:
        """Keep a draft if it is a cascade, and a new one."""
        parents = {parent for _, after, _ in draft for parent in after}
        outputs = len(draft) - len(parents)
        if outputs > 1:
            return False
        if any(name in self.selectors and len(after) < 2 for name, after, _ in draft):
            return False
        # Parents in one fixed order, so that graphs share as many fits as they can.
        draft = [
            (name, tuple(parent for parent in self.stages if parent in after), feeder)
            for name, after, feeder in draft
        ]
        exact = frozenset((name, after, repr(feeder)) for name, after, feeder in draft)
        if exact in self.seen:
            return False
        self.seen.add(exact)
        if not self._is_new_shape(draft):
            return False
        try:
            nodes = [self._node(*place) for place in draft]
            wiring.build_stages(nodes, wiring.task_of_graph(nodes))
        except GraphError:
            return False
        self.found[_description(draft)] = self.template.with_stages(nodes)
        return True

    def _node(self, name: str, after: tuple[str, ...], feeder: Any) -> Node:
        given = self.stages[name]
        return Node.of(name, given.stage, after, feeder, learns=given.learns)

    def _is_new_shape(self, draft: Draft) -> bool:
        """Tell whether a draft is more than an earlier one with equal stages swapped."""
        all_stages_differ = len(set(self.content.values())) == len(self.content)
        if all_stages_differ:
            return True
        graph = nx.DiGraph((parent, name) for name, after, _ in draft for parent in after)
        for name, _, feeder in draft:
            graph.add_node(name, content=(self.content[name], repr(feeder)))
        # Only graphs with one signature can be isomorphic, which spares most of the tests.
        signature = frozenset(
            (graph.nodes[name]["content"], graph.in_degree(name)) for name in graph
        )
        alike = self.by_signature.setdefault(signature, [])
        if any(nx.is_isomorphic(graph, other, node_match=dict.__eq__) for other in alike):
            return False
        alike.append(graph)
        return True


def _subsets(names: Sequence[str]) -> Iterable[tuple[str, ...]]:
    return (part for size in range(len(names) + 1) for part in combinations(names, size))


def _description(draft: Draft) -> str:
    edges = []
    for name, after, feeder in draft:
        if not after:
            continue
        edge = f"{' + '.join(after)} -> {name}"
        if feeder not in (None, DEFAULT_FEEDER):
            edge += f" ({feeder})"
        edges.append(edge)
    first_stage, _, _ = draft[0]
    return "; ".join(edges) or first_stage

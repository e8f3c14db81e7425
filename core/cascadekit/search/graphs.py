"""Turns candidates into nodes, so that one stage has one name in every graph of a search."""

from collections.abc import Iterable
from typing import Any

from cascadekit.digest import digest
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.graph.node import OPTIONS, SETTINGS, Node
from cascadekit.search.candidate import Candidate


def unique_name(name: str, taken: Iterable[str]) -> str:
    """Return `name`, with a number if it is taken."""
    taken = {*taken, *SETTINGS}
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found


class Graphs:
    """The names and nodes of one search."""

    def __init__(self) -> None:
        self._keys: dict[Candidate, str] = {}
        self._names: dict[str, str] = {}
        self._nodes: dict[str, Node] = {}
        self._taken: set[str] = set()

    def key(self, candidate: Candidate) -> str:
        """Return a text that is equal for equal graphs, whatever their candidates are called."""
        if candidate not in self._keys:
            stage = [candidate.stage, dict(candidate.params)]
            options = list(_options_of(candidate).values())
            parents = [self.key(parent) for parent in candidate.after]
            self._keys[candidate] = digest(fingerprint(stage + options), parents)
        return self._keys[candidate]

    def new_name(self, wanted: str) -> str:
        """Return a name that nothing else in this search has or will have."""
        name = unique_name(wanted, self._taken)
        self._taken.add(name)
        return name

    def name(self, candidate: Candidate, wanted: str | None = None) -> str:
        """Return the name of a candidate's node: on the first call, `wanted` or else its own."""
        key = self.key(candidate)
        if key not in self._names:
            self._names[key] = self.new_name(wanted or candidate.name)
        return self._names[key]

    def nodes(self, *candidates: Candidate) -> tuple[Node, ...]:
        """Return the nodes of these candidates and of all their parents, parents first."""
        steps = {self.name(step): step for one in candidates for step, _ in one.walk()}
        return tuple(self._node(name, step) for name, step in steps.items())

    def _node(self, name: str, candidate: Candidate) -> Node:
        if name not in self._nodes:
            after = [self.name(parent) for parent in candidate.after]
            self._nodes[name] = Node.of(name, candidate.make(), after, **_options_of(candidate))
        return self._nodes[name]


def _options_of(candidate: Candidate) -> dict[str, Any]:
    return {option: getattr(candidate, option) for option in OPTIONS}

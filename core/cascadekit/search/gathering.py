"""Gathers the candidates of a search from the registry and from the caller."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

from attrs import evolve

from cascadekit.adapters.traits import task_of
from cascadekit.engine.columns_read import graph_reading
from cascadekit.errors import ParameterError
from cascadekit.graph.node import DEFAULT_FEEDER, Node, resolve
from cascadekit.search.candidate import Candidate, ParentName, check_candidate
from cascadekit.search.graphs import Graphs, unique_name
from cascadekit.search.problem import Problem
from cascadekit.stages.context import Wiring
from cascadekit.stages.stage import Stage
from cascadekit.table.columns import Columns
from cascadekit.table.targets import Task
from cascadekit.table.validation import ColumnsRead
from cascadekit_registry import active_registry

PORTFOLIO = "portfolio"


class Gathered(NamedTuple):
    """What a search has to work with.

    Attributes:
        learners: The candidates to score, in order. Their names differ.
        selector: The candidate that blends them, if there is one.
        faults: A message for each plugin whose candidates could not be had.
        own_selector: The selector, if it is among `stages` and not the registered one.
    """

    learners: list[Candidate]
    selector: Candidate | None
    faults: list[str]
    own_selector: Candidate | None


@runtime_checkable
class _KnowsItsReading(Protocol):
    def reading(self, columns: Columns) -> ColumnsRead: ...


def is_fixed(stages: Any) -> bool:
    """Tell whether the parameter `stages` offers the same candidates for every table."""
    return not any(_is_portfolio(item) or _is_function(item) for _, item in listed(stages))


def listed(stages: Any) -> list[tuple[str | None, Any]]:
    """Return the parameter `stages` as pairs of a name, if one was given, and an item."""
    if isinstance(stages, Iterator):
        raise ParameterError(
            "The candidates are read more than once: pass a list, not a generator."
        )
    if isinstance(stages, Mapping):
        return list(stages.items())
    if isinstance(stages, list | tuple):
        return [(None, item) for item in stages]
    return [(None, PORTFOLIO if stages is None else stages)]


def reading_of(stages: Any, columns: Columns) -> ColumnsRead:
    """Say how the parameter `stages` reads a table.

    The search must read the table as its final cascade will, or that one would repeat every fit.
    Candidates that are not known until the table is read are taken to use an encoder.
    """
    readings = [ColumnsRead(encoded=columns.names)]
    for _, item in listed(stages):
        if _is_portfolio(item) or isinstance(item, type):
            continue
        if _is_function(item):
            if isinstance(item, _KnowsItsReading):
                readings.append(item.reading(columns))
            continue
        # A candidate that cannot be built is reported when its turn comes.
        with suppress(Exception):
            nodes = Graphs().nodes(_as_candidate(None, item))
            readings.append(graph_reading(nodes, columns))
    return ColumnsRead.of_all(readings)


def gather(stages: Any, problem: Problem) -> Gathered:
    """Turn the parameter `stages` into candidates for this problem."""
    items = listed(stages)
    own: list[Candidate] = []
    for name, item in items:
        if not _is_portfolio(item):
            own += (_checked(name, offered) for offered in _expand(item, problem))
    wants_portfolio = any(_is_portfolio(item) for _, item in items)
    registered: list[Candidate] = []
    faults: list[str] = []
    own_selector = next(filter(_is_selector, own), None)
    if wants_portfolio or own_selector is None:
        registered, faults = _registered(problem)

    offered = own + registered if wants_portfolio else own
    by_name = {candidate.name: candidate for candidate in reversed(offered)}  # The first wins.
    learners: list[Candidate] = []
    for unlinked in offered:
        if not _is_selector(unlinked):
            candidate = _linked(unlinked, by_name)
            name = unique_name(candidate.name, [other.name for other in learners])
            learners.append(candidate if name == candidate.name else candidate.replace(name=name))
    if not learners:
        raise ParameterError(" ".join(["The search has no learner to try: see `stages`.", *faults]))
    learners.sort(key=_turn)
    selector = own_selector or next(filter(_is_selector, registered), None)
    return Gathered(learners, selector, faults, own_selector)


def _is_portfolio(item: Any) -> bool:
    return isinstance(item, str) and item == PORTFOLIO


def _is_selector(candidate: Candidate) -> bool:
    return isinstance(candidate.stage, Stage) and candidate.stage.kind == "selector"


def _turn(candidate: Candidate) -> tuple[float, float]:
    # One of unknown cost comes last in its tier, so that a model is in hand before it starts.
    costs = [math.inf if step.seconds is None else step.seconds for step, _ in candidate.walk()]
    return candidate.tier, sum(costs)


def _linked(candidate: Candidate, by_name: Mapping[str, Candidate]) -> Candidate:
    """Put the candidates themselves in place of the parents that are given by name."""
    if not candidate.after and candidate.cheaper is None:
        return candidate
    # No candidate is its own ancestor, so a circle of names ends at an unknown stage.
    others = {name: other for name, other in by_name.items() if name != candidate.name}
    parents = []
    for parent in candidate.after:
        found = others.get(parent.name, parent) if isinstance(parent, ParentName) else parent
        parents.append(_linked(found, others))
    cheaper = None if candidate.cheaper is None else _linked(candidate.cheaper, by_name)
    return evolve(candidate, after=parents, cheaper=cheaper)


def _registered(problem: Problem) -> tuple[list[Candidate], list[str]]:
    """Return the plugins' candidates. A fault costs only the candidates that it touches."""
    registry = active_registry()
    candidates = []
    faults = []
    for entry in registry.entries("candidate"):
        errors = []
        try:
            for offered in _expand(registry.load("candidate", entry.name), problem):
                try:
                    candidates += _if_it_suits(offered, problem)
                except Exception as error:
                    errors.append(error)
        except Exception as error:
            errors.append(error)
        source = f"The candidates {entry.name!r} of {entry.distribution}"
        faults += [f"{source} failed: {error}" for error in errors]
    return candidates, faults


def _if_it_suits(offered: Any, problem: Problem) -> list[Candidate]:
    candidate = _checked(None, offered)
    if _task(candidate) not in (None, problem.task):
        return []
    Graphs().key(candidate)  # Raises if its parameters cannot be read.
    if _is_selector(candidate):  # Every blend will depend on it, so it has no trial of its own.
        selector = Node.of(candidate.name, candidate.make()).stage
        selector.check(Wiring({"first": "learner", "second": "learner"}, problem.task))
    return [candidate]


def _task(candidate: Candidate) -> Task | None:
    stage = candidate.stage
    if isinstance(stage, str):
        return None
    return stage.task if isinstance(stage, Stage) else task_of(stage)


def _expand(item: Any, problem: Problem) -> Iterator[Any]:
    """Yield an item or, if it is a function, all that it offers for this problem."""
    if isinstance(item, type) or not _is_function(item):
        yield item
        return
    offered = item(problem)
    for one in [offered] if isinstance(offered, Candidate | str) else offered:
        yield from _expand(one, problem)


def _checked(name: str | None, item: Any) -> Candidate:
    if isinstance(item, type):
        raise ParameterError(f"`stages` holds a class. Pass an instance: {item.__name__}().")
    candidate = _as_candidate(name, item)
    check_candidate(candidate)
    return candidate


def _is_function(item: Any) -> bool:
    return callable(item) and not hasattr(item, "fit")


def _as_candidate(name: str | None, item: Any) -> Candidate:
    if isinstance(item, Candidate):
        return item.replace(name=name) if name else item
    name = name or (item if isinstance(item, str) else type(item).__name__.lower())
    return Candidate(name, resolve(item), feeders=[DEFAULT_FEEDER])

"""Edits of a cascade's graph. Each returns a new, unfitted cascade."""

from collections.abc import Iterable
from typing import Any

import networkx as nx

from cascadekit.cascade import Cascade
from cascadekit.errors import GraphError, hint
from cascadekit.graph import wiring
from cascadekit.stages.parameters import clone


def replace_stage(model: Cascade, name: str, stage: Any) -> Cascade:
    """Put another stage in the place of `name`.

    Args:
        model: The cascade.
        name: The stage to replace.
        stage: A stage, an estimator or a registered name. It is fed as the old one was.

    Returns:
        An unfitted cascade. `model` is unchanged.

    Raises:
        GraphError: If there is no such stage, or the result is no cascade.
    """
    _require(model.graph, name)
    edited = model.with_stages(clone(tuple(model.stages))).set_params(**{name: stage})
    return _finish(model, edited.graph, model.stages[-1].name)


def remove_stage(model: Cascade, name: str) -> Cascade:
    """Take a stage out. Its children take its parents in its place.

    Args:
        model: The cascade.
        name: The stage to remove.

    Returns:
        An unfitted cascade. `model` is unchanged.

    Raises:
        GraphError: If there is no such stage, or the result is no cascade.
    """
    graph = model.graph
    output = model.stages[-1].name
    _require(graph, name)
    after = {node.name: node.after for node in model.stages}
    if name == output:
        if len(after[name]) != 1:
            raise GraphError(
                f"The output {name!r} has {len(after[name])} parents, so without it the cascade "
                "would not have one output."
            )
        [output] = after[name]
    for child in list(graph.successors(name)):
        parents = list(after[child])
        place = parents.index(name)
        parents[place : place + 1] = after[name]
        _set_parents(graph, child, dict.fromkeys(parents))
    graph.remove_node(name)
    return _finish(model, graph, output)


def rewire(
    model: Cascade, name: str, after: str | Iterable[str] | None, feeder: Any = None
) -> Cascade:
    """Give a stage other parents and, if one is given, another feeder.

    Stages that no longer lead to the output are dropped.

    Args:
        model: The cascade.
        name: The stage to rewire.
        after: Its new parents, in order.
        feeder: A feeder or its name. By default the stage keeps its own.

    Returns:
        An unfitted cascade. `model` is unchanged.

    Raises:
        GraphError: If there is no such stage, or the result is no cascade.
    """
    graph = model.graph
    parents = [after] if isinstance(after, str) else list(after or ())
    _require(graph, name, *parents)
    _set_parents(graph, name, parents)
    if feeder is not None:
        graph.nodes[name]["feeder"] = feeder
    return _finish(model, graph, model.stages[-1].name)


def _require(graph: nx.DiGraph, *names: str) -> None:
    for name in names:
        if name not in graph:
            raise GraphError(f"The cascade has no stage {name!r}. {hint(name, graph)}")


def _set_parents(graph: nx.DiGraph, name: str, parents: Iterable[str]) -> None:
    graph.remove_edges_from(list(graph.in_edges(name)))
    graph.add_edges_from((parent, name, {"order": i}) for i, parent in enumerate(parents))


def _finish(model: Cascade, graph: nx.DiGraph, output: str) -> Cascade:
    """Make a cascade of the stages that lead to `output`, and check it as `fit` would."""
    needed = nx.ancestors(graph, output) | {output}
    graph.remove_nodes_from(set(graph) - needed)
    nodes = wiring.from_networkx(graph)
    wiring.build_stages(nodes, wiring.task_of_graph(nodes))
    edited = model.with_stages(nodes)
    if set(model.measured_columns) - set(edited.measured_columns):
        edited.measured = model.measured_columns  # They must not turn into features.
    return edited

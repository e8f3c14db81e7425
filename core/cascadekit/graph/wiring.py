"""Checks a graph of nodes, and converts it to and from networkx."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from cascadekit.adapters.traits import task_of
from cascadekit.errors import GraphError, hint
from cascadekit.graph.node import OPTIONS, Node
from cascadekit.stages.context import Wiring
from cascadekit.stages.stage import Stage
from cascadekit.table.aims import IS_NONZERO, MAIN, NONZERO, Aim
from cascadekit.table.targets import Task

MAX_STAGES = 2000
_ATTRIBUTES = ("stage", *OPTIONS)


def kind_of_stage(node: Node) -> str:
    """Return `"learner"`, `"transformer"` or `"selector"`."""
    if isinstance(node.stage, Stage):
        return node.stage.kind
    return "learner" if task_of(node.stage) else "transformer"


def task_of_stage(node: Node) -> Task | None:
    """Return the task that a node's stage is for, or None if it follows its parents."""
    return node.stage.task if isinstance(node.stage, Stage) else task_of(node.stage)


def aims_of(nodes: Sequence[Node]) -> dict[str, Aim]:
    """Return what each stage learns. A selector inherits that from its parents."""
    aims: dict[str, Aim] = {}
    for node in nodes:
        aims[node.name] = _aim_of(node, {aims.get(name, MAIN) for name in node.after})
    return aims


def _aim_of(node: Node, of_parents: set[Aim]) -> Aim:
    if node.target == IS_NONZERO:
        return Aim(node.learns, "classification", IS_NONZERO)
    if node.target == NONZERO:
        return Aim(node.learns, task_of_stage(node) or "regression", NONZERO)
    if node.learns is not None:
        return Aim(node.learns, task_of_stage(node))
    if len(of_parents) == 1 and MAIN not in of_parents and kind_of_stage(node) == "selector":
        return of_parents.pop()
    return MAIN


def task_of_graph(nodes: Sequence[Node]) -> Task:
    """Return the task of the output stage. A selector has that of its parents."""
    aims = aims_of(nodes)
    by_name = {node.name: node for node in nodes if aims[node.name] == MAIN}
    waiting = list(nodes[-1:])
    seen: set[str] = set()
    while waiting:
        node = waiting.pop()
        task = task_of_stage(node)
        if task == "classification":
            return task
        if task is None:
            waiting += [by_name[name] for name in node.after if name in by_name.keys() - seen]
            seen.update(node.after)
    return "regression"


def build_stage(
    node: Node,
    kinds: Mapping[str, str],
    task: Task | None,
    weighted: bool,
    aims: Mapping[str, Aim] | None = None,
) -> Stage:
    """Return a node's stage, checked against its place after the stages whose `kinds` are given.

    While a graph is still being built there is no `task`, and without `aims` the parents' targets
    are not compared with the stage's.
    """
    if node.name in kinds:
        raise GraphError(f"Two stages are named {node.name!r}. Rename one of them.")
    for parent in node.after:
        if parent == node.name:
            raise GraphError(f"Stage {parent!r} comes after itself, which makes a cycle.")
        if parent not in kinds:
            raise GraphError(
                f"Stage {node.name!r} comes after {parent!r}, which is not among the stages "
                f"before it. {hint(parent, kinds)}"
            )
    parents = {parent: kinds[parent] for parent in node.after}
    if aims is None:
        aims = dict.fromkeys([*node.after, node.name], _aim_of(node, set()))
    aim = aims[node.name]
    other_targets = frozenset(name for name in node.after if aims[name] != aim)
    measurements = frozenset(name for name in other_targets if _is_quantity(aims[name]))
    if aim != MAIN:
        task = aim.task
    stage = node.build(list(parents.values()))
    try:
        _check_task(node, stage, task)
        _check_averaging(node, stage)
        stage.check(Wiring(parents, task, weighted, other_targets, measurements))
    except ValueError as error:
        raise GraphError(f"Stage {node.name!r} cannot be used: {error}") from error
    return stage


def _is_quantity(aim: Aim) -> bool:
    return aim.column is not None and aim.task == "regression" and aim.part is None


def _check_task(node: Node, stage: Stage, task: Task | None) -> None:
    if stage.task != "classification":
        return
    if node.target == NONZERO:
        raise GraphError(
            f"target={NONZERO!r} is for regressors. A classifier takes {IS_NONZERO!r}."
        )
    if task == "regression":
        raise GraphError(
            "It is a classifier, and the output stage is a regressor. "
            "Name the column of classes that it is to learn with `learns`."
        )


def _check_averaging(node: Node, stage: Stage) -> None:
    if not node.refit and not stage.cross_fitted:
        raise GraphError(
            "refit=False averages fold models, and this stage has none: it is not cross-fitted. "
            "Give the option to a learner."
        )
    if node.seeds > 1 and (stage.kind == "transformer" or not stage.cross_fitted):
        raise GraphError(
            f"seeds={node.seeds} averages the predictions of a learner that is fitted that many "
            "times, and this stage is none. Give the option to a learner."
        )


def check_size(count: int) -> None:
    """Refuse a graph that is past the limit."""
    if count > MAX_STAGES:
        raise GraphError(f"The graph has {count:,} stages, and the limit is {MAX_STAGES:,}.")


def build_stages(nodes: Sequence[Node], task: Task, weighted: bool = False) -> list[Stage]:
    """Check the whole graph, and return its stages. The last one is the output."""
    if not nodes:
        raise GraphError("The cascade has no stages. Add one with add(name, stage).")
    check_size(len(nodes))
    followed = {parent for node in nodes for parent in node.after}
    outputs = [node.name for node in nodes if node.name not in followed]
    if len(outputs) > 1:
        raise GraphError(
            f"The cascade has {len(outputs)} outputs, {', '.join(map(repr, outputs))}, and needs "
            "one. Add a selector or a learner after them."
        )
    kinds: dict[str, str] = {}
    aims = aims_of(nodes)
    stages = []
    for node in nodes:
        stages.append(build_stage(node, kinds, task, weighted, aims))
        kinds[node.name] = stages[-1].kind
    if stages[-1].kind == "transformer":
        raise GraphError(f"The output, {outputs[0]!r}, is a transformer. Add a learner after it.")
    if aims[outputs[0]] != MAIN:
        raise GraphError(
            f"The output, {outputs[0]!r}, has a target of its own. "
            "Add a stage after it that predicts y."
        )
    return stages


def to_networkx(nodes: Sequence[Node]) -> Any:
    """Return a `DiGraph` of copies. Each edge's `order` is its place among the child's parents."""
    import networkx as nx

    graph = nx.DiGraph()
    for node in (node.__sklearn_clone__() for node in nodes):
        graph.add_node(node.name, stage=node.stage, kind=kind_of_stage(node), **node.options())
        for order, parent in enumerate(node.after):
            graph.add_edge(parent, node.name, order=order)
    return graph


def from_networkx(graph: Any) -> tuple[Node, ...]:
    """Return a graph's nodes, parents first and otherwise in the graph's own order."""
    import networkx as nx

    if not isinstance(graph, nx.DiGraph) or graph.is_multigraph():
        raise GraphError(f"A cascade's graph is a networkx.DiGraph: got {type(graph).__name__}.")
    check_size(len(graph))
    if not nx.is_directed_acyclic_graph(graph):
        path = [edge[0] for edge in nx.find_cycle(graph)]
        raise GraphError(f"The graph has a cycle: {' -> '.join(map(repr, [*path, path[0]]))}.")
    position = {name: place for place, name in enumerate(graph)}
    nodes = []
    for name in nx.lexicographical_topological_sort(graph, key=position.get):
        nodes.append(_node_of(name, graph.nodes[name], graph.pred[name], len(graph)))
    return tuple(nodes)


def _node_of(name: str, given: Mapping[Any, Any], edges: Mapping[str, Any], size: int) -> Node:
    if "stage" not in given:
        raise GraphError(f"Node {name!r} of the graph has no `stage` attribute.")
    # Other attributes are the user's own, unless they look like a misspelt one of ours.
    for key in given.keys() - set(_ATTRIBUTES):
        if near := get_close_matches(str(key), _ATTRIBUTES, n=1, cutoff=0.85):
            raise GraphError(f"Node {name!r} has the attribute {key!r}. Did you mean {near[0]!r}?")
    if any("feeder" in edge for edge in edges.values()):
        raise GraphError(f"An edge into {name!r} has a `feeder`. Give it to the node.")
    # Edges without an order come last.
    after = sorted(edges, key=lambda parent: edges[parent].get("order", size))
    options = {option: given[option] for option in OPTIONS if given.get(option) is not None}
    if not after:
        options["feeder"] = None
    return Node.of(name, given["stage"], after, **options)

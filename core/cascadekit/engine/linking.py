"""Links each stage to its parents, and gives it its seed and its key in the cache."""

from collections import Counter
from collections.abc import Mapping, Sequence

from attrs import evolve, frozen
from sklearn import get_config

from cascadekit.digest import digest
from cascadekit.engine import work
from cascadekit.engine.cache import Cache
from cascadekit.engine.code_versions import own_version
from cascadekit.engine.fingerprint import cache_key, fingerprint, seed_source
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import aims_of
from cascadekit.stages.stage import Stage
from cascadekit.stages.tags import Tags
from cascadekit.table.aims import Aim
from cascadekit.table.dataset import Dataset


@frozen(eq=False)
class Vertex:
    """A stage, linked to its parents.

    Attributes:
        tags: The stage's, gathered once for all of its fits.
        data: The training data, with the stage's own target as `y`.
        key: Names its fits in the cache, by its content and its ancestry.
        durable: Whether a later call may use those fits: see `code_versions`.
        refit: Whether a model holds the stage's fit on all rows, and not its fold models.
        repeats: With several seeds, a vertex for each.
    """

    call: work.Call
    stage: Stage
    tags: Tags
    parents: dict[str, "Vertex"]
    data: Dataset
    key: str
    durable: bool
    refit: bool = True
    repeats: tuple["Vertex", ...] = ()


def link(
    nodes: Sequence[Node],
    stages: Sequence[Stage],
    data: Dataset,
    seed: int,
    shared: Cache | None,
    seed_keys: Mapping[str, str] | None = None,
) -> dict[str, Vertex]:
    """Return each node's vertex by name. Without a `shared` cache, keys are the graph's own."""
    seed_keys = _seed_keys(nodes, seed) if seed_keys is None else seed_keys
    aims = aims_of(nodes)
    vertices: dict[str, Vertex] = {}
    for node, stage in zip(nodes, stages, strict=True):
        parents = {name: vertices[name] for name in node.after}
        call = _call_of(node, parents, aims, seed_keys[node.name])
        if shared is None:
            key = digest(node.name)
            durable = False
        else:
            key, durable = _shared_key(node, stage, parents, shared)
        key = digest(call.seed_key, key)
        own_data = data.aimed_at(aims[node.name])
        vertex = Vertex(call, stage, stage.tags, parents, own_data, key, durable, node.refit)
        if node.seeds > 1:
            vertex = _with_repeats(vertex, node)
        vertices[node.name] = vertex
    return vertices


def _call_of(
    node: Node, parents: dict[str, Vertex], aims: dict[str, Aim], seed_key: str
) -> work.Call:
    same_target = []
    other_targets = {}
    for name, parent in parents.items():
        if parent.stage.kind == "transformer":
            continue
        if aims[name] == aims[node.name]:
            same_target.append(name)
        else:
            other_targets[name] = parent.data.target
    return work.Call(
        node.name,
        node.after,
        seed_key,
        fed_probabilities=all(parent.tags.has_probabilities for parent in parents.values()),
        other_targets=other_targets,
        same_target=tuple(same_target),
    )


def _with_repeats(first: Vertex, node: Node) -> Vertex:
    """Give a vertex its seeds. The first is the one that it has alone, so those fits are shared."""
    parent_kinds = [parent.stage.kind for parent in first.parents.values()]
    repeats = [first]
    for number in range(1, node.seeds):
        call = first.call._replace(seed_key=f"{first.call.seed_key}.{number}")
        stage = node.repeat(number).build(parent_kinds)
        repeats.append(evolve(first, call=call, stage=stage, key=digest(first.key, number)))
    return evolve(first, key=digest(first.key, "seeds", node.seeds), repeats=tuple(repeats))


def with_ancestors(vertex: Vertex, graph: dict[str, Vertex]) -> dict[str, Vertex]:
    """Return the part of a graph that ends in `vertex`, parents first."""
    needed = {vertex.call.name}
    for name, other in reversed(graph.items()):
        if name in needed:
            needed.update(other.parents)
    return {name: other for name, other in graph.items() if name in needed}


def _seed_keys(nodes: Sequence[Node], seed: int) -> dict[str, str]:
    """Derive each stage's seed key from its parameters and those of the stages upstream.

    Names play no part, so equal parts of two graphs get equal seeds and can share their fits.
    """
    lineage: dict[str, str] = {}
    twins: Counter[str] = Counter()
    for node in nodes:
        given = [part for part in node.content() if part is not None]
        family = digest(seed_source(given), [lineage[name] for name in node.after])
        twins[family] += 1  # Identical siblings must still differ.
        lineage[node.name] = f"{family}.{twins[family]}"
    return {name: f"{key}.{seed}" for name, key in lineage.items()}


def _shared_key(
    node: Node, stage: Stage, parents: dict[str, Vertex], shared: Cache
) -> tuple[str, bool]:
    """Return a stage's key in a shared cache, and whether a later call may use that key."""
    if shared.outlives_call and all(parent.durable for parent in parents.values()):
        content, has_version = cache_key(node.content())
        durable = has_version and own_version() is not None
    else:
        content = fingerprint(node.content())
        durable = False
    validity = own_version() if durable else shared.call
    ancestry = [parent.key for parent in parents.values()]
    names = node.after if stage.tags.uses_names else ()
    return digest(content, validity, ancestry, names, get_config()), durable

"""Refuses, before any fit, a graph that cannot work on its table or with its folds.

A nested cascade makes these checks too, but only when its own turn comes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from cascadekit.adapters import traits
from cascadekit.engine.cache import Cache
from cascadekit.engine.columns_read import node_reading
from cascadekit.engine.linking import Vertex
from cascadekit.errors import PlanError, blame
from cascadekit.folds.splitters import forward_gap, is_count, is_splitter
from cascadekit.graph.fed import claim_names, output_names
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import aims_of, build_stages
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.stage import Stage
from cascadekit.table.aims import MAIN
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import Columns, Table
from cascadekit.table.targets import Target


def refuse_stale_fold_models(nodes: Sequence[Node], data: Dataset, forward: bool) -> None:
    """Refuse `refit=False` wherever the splits go forward in time."""
    for node in nodes:
        if forward and not node.refit:
            raise PlanError(
                f"Stage {node.name!r} has refit=False, and the splits go forward in time: none of "
                "its fold models would learn from the latest rows. Leave refit on."
            )
        _refuse_within(node.stage, data, forward)


def _refuse_within(estimator: Any, data: Dataset, forward: bool) -> None:
    if not traits.instance_of(estimator, traits.CASCADE):
        for part in traits.children(estimator):
            _refuse_within(part, data, forward)
        return
    cv = estimator.cv
    if not is_count(cv):  # Only a number of folds follows the splits around it.
        has_fold_models = not all(node.refit for node in estimator.stages)
        forward = has_fold_models and is_splitter(cv) and forward_gap(cv, data) is not None
    refuse_stale_fold_models(estimator.stages, data, forward)


def check_tables(nodes: Sequence[Node], vertices: Mapping[str, Vertex], X: Table) -> None:
    """Let each stage check the table, also inside a cascade that is itself a stage."""
    for node in nodes:
        vertex = vertices[node.name]
        _check_table(node, vertex.stage, X, vertex.data.target, vertex.parents)


def _check_table(
    node: Node, stage: Stage, X: Table, target: Target, parents: Mapping[str, Vertex]
) -> None:
    try:
        stage.check_table(X, target)
        if not traits.instance_of(node.stage, traits.CASCADE):
            return
        own = X if node.columns is None else X.select(X.columns.chosen(node.columns))
        if node.stage.memory is not None:
            own = evolve(own, featurized=own.featurized.kept_in(Cache.of(node.stage.memory)))
        if node.feeder is None:
            _check_nested(node.stage.stages, node.stage.task, own, target)
        elif columns := _fed_columns(node.feeder, X.columns, own.columns, parents):
            for inner in node.stage.stages:
                node_reading(inner, columns)  # The cells do not exist yet, but their names do.
    except Exception as error:
        raise blame(node.name, "checking the table", error) from error


def _check_nested(nodes: Sequence[Node], task: Any, X: Table, target: Target) -> None:
    if task != target.task:  # A regressor before a classifier gets the target in another form.
        return
    aims = aims_of(nodes)
    for node, stage in zip(nodes, build_stages(nodes, task), strict=True):
        if aims[node.name] == MAIN:
            _check_table(node, stage, X, target, parents={})


def _fed_columns(
    feeder: Feeder, table: Columns, own: Columns, parents: Mapping[str, Vertex]
) -> Columns | None:
    """Return all columns that a fed stage may see, or None if only a fit can tell."""
    if not parents or not own.named or feeder.looks_at_cells or not feeder.reads_table:
        return None
    taken = set(table.names)
    names = []
    for name, parent in parents.items():
        if parent.stage.kind == "transformer":
            return None
        target = parent.data.target
        names += claim_names(output_names(name, "learner", len(target.names), target), taken)
    return own.extended(names)

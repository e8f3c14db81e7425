"""What a file keeps of a cascade, and how the engine's objects are rebuilt from that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cascadekit.cascade import Cascade
from cascadekit.engine.averages import MeanOfFits, WithUpstream
from cascadekit.engine.columns_read import columns_read
from cascadekit.engine.predictor import Predictor
from cascadekit.graph.fed import FedStage
from cascadekit.graph.node import Node
from cascadekit.graph.per_target import PerTarget
from cascadekit.saving import folds
from cascadekit.saving.objects import add_new_parameters, refuse_special
from cascadekit.stages.stage import Stage
from cascadekit.state import DESCRIBES_INPUTS, SavedState, State
from cascadekit.table.table import Columns
from cascadekit.table.targets import Target

_REBUILT = {
    *DESCRIBES_INPUTS,
    "dropped_rows_",
    "folded_",
    "kept_rows_",
    "predictor_",
    "row_labels_",
    "stages_",
}


class NamedStage(NamedTuple):
    """A trained stage on its way into a file, with the name by which messages call it."""

    name: str
    stage: Stage


def settings_of(cascade: Cascade) -> dict[str, Any]:
    """Return a cascade's parameters, its graph among them."""
    return {name: value for name, value in vars(cascade).items() if not name.endswith("_")}


def create(cls: Any, settings: dict[str, Any]) -> Cascade:
    """Return an unfitted cascade."""
    if not (isinstance(cls, type) and issubclass(cls, Cascade)):
        raise TypeError(f"{cls!r} is not a cascade")
    refuse_special(settings)
    cascade = object.__new__(cls)
    cascade.__dict__ = {**vars(Cascade()), **settings, "memory": None}
    add_new_parameters(cascade)
    return cascade


def schema_to_save(cascade: Cascade, keep_data: bool) -> Columns:
    """Return a cascade's columns, without the labels of those that no stage reads."""
    fold_models = cascade.folded_
    if keep_data or not fold_models.has_data:
        return cascade.columns_
    return cascade.columns_.keeping(columns_read(fold_models.nodes, fold_models.data.X))


def take_apart(cascade: Cascade, keep_data: bool, intervals: bool, is_stage: bool) -> State:
    """Return what a cascade has learned. As a stage of another, it need only predict."""
    fitted = {
        "schema": schema_to_save(cascade, keep_data),
        "graph": tuple(cascade.folded_.nodes),
        "stages": _stages_of(cascade.predictor_),
        "dropped_rows": cascade.dropped_rows_,
        "folds": folds.take_apart(cascade, keep_data, intervals, is_stage, _stages_of),
        "attributes": {
            name: value
            for name, value in vars(cascade).items()
            if name.endswith("_") and name not in _REBUILT
        },
    }
    if keep_data:
        fitted["row_labels"] = cascade.row_labels_
        fitted["kept_rows"] = cascade.kept_rows_
    return fitted


def restore(cascade: Cascade, fitted: SavedState) -> None:
    """Make an unfitted cascade answer as the one that `take_apart` was given."""
    nodes = fitted.value("graph")
    is_graph = isinstance(nodes, tuple) and nodes and all(isinstance(n, Node) for n in nodes)
    fitted.require(is_graph, "graph", "is not a list of stages")
    predictor = _predictor(nodes, fitted.part("stages"))
    cascade.set_predictor(predictor, fitted.instance("schema", Columns))
    cascade.folded_ = folds.restore(nodes, fitted.part("folds"), _predictor)
    cascade.dropped_rows_ = fitted.instance("dropped_rows", dict)
    cascade.row_labels_ = fitted.value("row_labels", None)
    cascade.kept_rows_ = fitted.value("kept_rows", None)
    attributes = fitted.instance("attributes", dict)
    refuse_special(attributes)
    cascade.__dict__.update(attributes)


def _stages_of(predictor: Predictor) -> State:
    return {
        name: {"target": predictor.targets[name], **_fits_of(name, stage)}
        for name, stage in predictor.stages.items()
    }


def _fits_of(name: str, stage: Stage) -> State:
    if isinstance(stage, MeanOfFits):
        return {"mean": [_fits_of(name, fit) for fit in stage.fits]}
    if isinstance(stage, WithUpstream):
        return {"upstream": _stages_of(stage.graph)}
    if isinstance(stage, PerTarget):
        copies = [_fits_of(name, copy) for copy in stage.copies_]
        return {"per_target": copies, "same_target": tuple(stage.same_target)}
    if isinstance(stage, FedStage):
        return {"stage": NamedStage(name, stage.inner), "fed": stage.write_state()}
    return {"stage": NamedStage(name, stage)}


def _predictor(nodes: Sequence[Node], saved: SavedState) -> Predictor:
    stages: dict[str, Stage] = {}
    targets = {}
    for node in nodes:
        entry = saved.part(node.name)
        saved.require(stages.keys() >= set(node.after), node.name, "comes before its parents")
        unfitted = node.build([stages[parent].kind for parent in node.after])
        stages[node.name] = _trained(unfitted, entry, nodes)
        targets[node.name] = entry.instance("target", Target)
    return Predictor(stages, {node.name: node.after for node in nodes}, targets)


def _trained(unfitted: Stage, entry: SavedState, nodes: Sequence[Node]) -> Stage:
    if "mean" in entry.values:
        fits = [_trained(unfitted, fit, nodes) for fit in entry.parts("mean")]
        entry.require(fits, "mean", "is empty")
        return MeanOfFits(fits)
    if "upstream" in entry.values:
        saved = entry.part("upstream")
        upstream = [node for node in nodes if node.name in saved.values]
        entry.require(upstream, "upstream", "has no stages")
        return WithUpstream(_predictor(upstream, saved))
    if "per_target" in entry.values:
        per_target = PerTarget(unfitted, entry.instance("same_target", tuple))
        copies = entry.parts("per_target")
        per_target.copies_ = [_trained(unfitted, copy, nodes) for copy in copies]
        return per_target
    trained = entry.instance("stage", Stage)
    if not isinstance(unfitted, FedStage):
        return trained
    fed = unfitted.unfitted()
    fed.inner = trained
    refuse_special(entry.part("fed").values)
    fed.read_state(entry.part("fed"))
    return fed

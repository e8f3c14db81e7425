"""Converts a cascade of 0.1.0, whose file held the engine's own objects."""

from typing import Any

from cascadekit.cascade import Cascade
from cascadekit.graph.node import Node
from cascadekit.saving import cascades
from cascadekit.saving.format_1.converters import Old, as_data, rebuilds
from cascadekit.state import DESCRIBES_INPUTS, SavedState, State
from cascadekit.table.targets import Target

_ENGINE = {*DESCRIBES_INPUTS, "dropped_rows_", "folded_", "predictor_", "stages_"}

as_data("Dataset", "Folded", "Partition", "Predictor", "Rows", "Rules")


@rebuilds("Node")
def _node(old: Old) -> Node:
    return Node(
        old["name"], old["stage"], old["after"], old["feeder"], old["columns"], old["target"]
    )


@rebuilds("Target")
def _target(old: Old) -> Target:
    return Target(old["names"], old["classes"], old["flat"])


@rebuilds("Fed")
def _fed(old: Old) -> State:
    if old["feeder"] is None:
        return {"stage": old["inner"], "fed": {}}
    fed = {
        "columns": old["fed_columns_"],
        "skips": old["skips_"],
        "predictions": old["predictions_"],
    }
    return {"stage": old["inner"], "fed": fed}


def fill_cascade(cascade: Cascade, old: Old) -> None:
    """Give an empty cascade its settings and, if it was fitted, its stages, rows and folds."""
    settings = {name: value for name, value in old.items() if not name.endswith("_")}
    cascade.__dict__.update(vars(cascades.create(type(cascade), settings)))
    if "predictor_" not in old:
        return
    target, folded = old["target_"], old["folded_"]
    old["columns_"].units = dict(old.pop("feature_units_", {}))  # The command line kept these.
    fitted = {
        "schema": old["columns_"],
        "graph": tuple(folded["nodes"]),
        "stages": _stages(old["predictor_"], target),
        "dropped_rows": old["dropped_rows_"],
        "folds": _folds(folded, target),
        "attributes": {
            name: value for name, value in old.items() if name.endswith("_") and name not in _ENGINE
        },
    }
    cascades.restore(cascade, SavedState(fitted))


def _stages(predictor: Old, target: Target) -> State:
    return {
        name: {"target": target, **(stage if isinstance(stage, dict) else {"stage": stage})}
        for name, stage in predictor["stages"].items()
    }


def _folds(folded: Old, target: Target) -> State:
    data: dict[str, Any] = folded["data"]
    partition, rules = folded["rows"]["inherited"], folded["rows"]["rules"]
    return {
        "feeding": folded["feeding"],
        "seed_keys": None,
        "domain": None,
        "calibration": None,
        "uses_cv_plus": True,
        "data": {
            "table": data["X"],
            "y": data["y"],
            "target": target,
            "weights": data["weights"],
            "groups": data["groups"],
            "measured": None,
        },
        "splits": {key: partition[key] for key in ("train", "test", "key")} | {"rules": rules},
        "models": [_stages(model, target) for model in folded["models"]],
    }

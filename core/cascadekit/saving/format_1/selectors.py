"""The selectors and metrics of 0.1.0."""

from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.metrics.metric import Metric
from cascadekit.saving.format_1.converters import Old, rebuilds, state_of
from cascadekit.state import State


@rebuilds("Metric")
def _metric(old: Old) -> Metric:
    return Metric(
        old["function"], old["greater_is_better"], old["task"], old["needs_probabilities"]
    )


@state_of("Selector")
def _selector(old: Old) -> State:
    return {name: old.get(name) for name in ("scores_", "weights_", "choice_")}


@state_of("local_best")
def _local_best(old: Old) -> State:
    parents = list(old["weights_"])
    return _selector(old) | {
        "anchors": old["anchors_"],
        "choices": np.array([parents.index(name) for name in old["choices_"]], dtype=np.intp),
        "local_scores": np.array([old["local_scores_"][name] for name in parents]),
        "width": old["width_"],
    }


@state_of("gate")
def _gate(old: Old) -> State:
    judge = None if old["judge_"] is None else _gate_tree(old["judge_"].tree_)
    return _selector(old) | {"threshold": old["threshold_"], "judge": judge}


def _gate_tree(tree: Any) -> State:
    nodes, is_leaf = np.arange(tree.node_count), tree.children_left < 0
    return {
        "feature": tree.feature.clip(0),
        "threshold": _before_rounding(tree.threshold),
        "children": np.where(is_leaf, nodes, [tree.children_left, tree.children_right]).T,
        "value": tree.value[:, 0, 0].copy(),
    }


def _before_rounding(threshold: Array) -> Array:
    """Return the largest values that scikit-learn, which rounds to float32, still sent left."""
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
    return (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2

"""LightGBM, from the trees that it dumps.

onnxmltools rounds its cuts, which are doubles, and copies a subtree for each level in a split on a
category, which grows exponentially with the depth.
"""

from typing import Any

import numpy as np

from cascadekit_onnx.ensembles import Splits, sum_of_trees, with_level_sets
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer

_PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LOGGED = ("poisson", "gamma", "tweedie")


def lightgbm(estimator: Any, X: Tensor, width: int) -> Answer:
    dump = estimator.booster_.dump_model()
    scores = _scores(dump, X, width)
    if dump["average_output"]:
        scores = scores / (len(dump["tree_info"]) / dump["num_tree_per_iteration"])
    objective = dump.get("objective", "custom")
    if objective in _PLAIN:
        return Answer(scores, None)
    if objective in _LOGGED:
        return Answer(scores.op("Exp"), None)
    if objective.startswith("binary sigmoid:"):
        scores = scores * [0.0, float(objective.partition(":")[2])]
    elif not objective.startswith("multiclass "):
        raise ExportError(f"LightGBM's objective {objective!r} has no converter.")
    return Answer(scores.softmax(), scores.argmax())


def _scores(dump: dict[str, Any], X: Tensor, width: int) -> Tensor:
    outputs = np.eye(dump["num_tree_per_iteration"])
    splits: list[tuple[Any, ...]] = []
    sets: dict[int, list[int]] = {}
    leaves = []

    def add(node: dict[str, Any], tree: int) -> int:
        """Add a subtree, and return its number as a child."""
        if "leaf_const" in node or node.get("missing_type") == "Zero":
            raise ExportError("LightGBM's linear_tree and zero_as_missing have no converter.")
        if "leaf_value" in node:
            leaves.append(node["leaf_value"] * outputs[tree % len(outputs)])
            return -len(leaves)
        low = add(node["left_child"], tree)
        high = add(node["right_child"], tree)
        cut = node["threshold"]
        if node["decision_type"] == "==":
            sets[len(splits)] = [int(level) for level in str(cut).split("||")]
            cut = 0.0
            gap_goes_low = False
        else:
            # In a column that had no gaps in training, a gap is 0.
            gap_goes_low = node["default_left"] if node["missing_type"] == "NaN" else cut >= 0
        splits.append((tree, node["split_feature"], cut, gap_goes_low, low, high))
        return len(splits) - 1

    roots = [add(tree["tree_structure"], number) for number, tree in enumerate(dump["tree_info"])]
    X, joined = with_level_sets(X, width, Splits.of(splits), sets)
    return sum_of_trees(X, joined, np.array(roots), np.array(leaves))

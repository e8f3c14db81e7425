"""scikit-learn's histogram boosting, whose categories skl2onnx would take for numbers."""

from typing import Any

import numpy as np

from cascadekit import Array, Columns, SklearnAdapter, Table
from cascadekit_onnx.ensembles import Splits, numbered, sum_of_trees, with_set_splits
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer

_SET_BITS = 256


def histogram_boosting(stage: SklearnAdapter, model: Any, X: Tensor, columns: Columns) -> Answer:
    # scikit-learn has no public view of these trees. skl2onnx reads the same attributes.
    state = vars(model)
    trees = [tree for of_round in state["_predictors"] for tree in of_round]
    outputs = model.n_trees_per_iteration_
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    tree_of = np.repeat(np.arange(len(trees)), sizes)
    is_split = nodes["is_leaf"] == 0
    numbers = numbered(is_split)
    leaves = nodes["value"][~is_split, None] * np.eye(outputs)[tree_of[~is_split] % outputs]
    nodes = nodes[is_split]
    tree_of = tree_of[is_split]
    splits = Splits(
        trees=tree_of,
        columns=nodes["feature_idx"].astype(np.intp),
        cuts=nodes["num_threshold"],
        gaps_go_low=nodes["missing_go_to_left"],
        low=numbers[roots[tree_of] + nodes["left"]],
        high=numbers[roots[tree_of] + nodes["right"]],
    )
    if model.is_categorical_ is not None:
        # The model puts its categories first, and numbers their levels anew.
        order = np.argsort(~model.is_categorical_, kind="stable")
        count = model.is_categorical_.sum()
        own_codes = state["_preprocessor"].transform(stage.given(_every_level(columns)))[:, :count]
        X = X.take(order)
        codes = X.part(0, count)
        X = X.graph.concat([codes.isnan().where(len(own_codes) - 1.0, codes), X.part(count)])
        on_sets = np.flatnonzero(nodes["is_categorical"])
        goes_high = np.zeros((len(on_sets), len(own_codes)), dtype=bool)
        for row, split in enumerate(on_sets):
            node = nodes[split]
            bits = trees[tree_of[split]].raw_left_cat_bitsets[node["bitset_idx"]]
            goes_high[row] = ~_goes_low(own_codes[:, node["feature_idx"]], bits, node)
        X, splits = with_set_splits(X, len(order), splits, on_sets, goes_high)
    scores = sum_of_trees(X, splits, numbers[roots], leaves) + state["_baseline_prediction"]

    if not isinstance(model.loss, str):
        raise ExportError("It has a loss of its own, which has no converter.")
    if stage.task == "regression":
        return Answer(scores.op("Exp") if model.loss in ("poisson", "gamma") else scores, None)
    if outputs == 1:
        scores = scores * [0.0, 1.0]
    return Answer(scores.softmax(), scores.argmax())


def _every_level(columns: Columns) -> Table:
    """Return a table whose row `k` has the level `k` of each category, and whose last has gaps."""
    counts = np.array([len(columns.levels.get(name, ())) for name in columns.names])
    codes = np.arange(counts.max() + 1.0)[:, None]
    return Table(np.where(codes < counts, codes, np.nan), columns, complete=False)


def _goes_low(codes: Array, bits: Array, node: Any) -> Array:
    members = np.unpackbits(bits.astype("<u4").view(np.uint8), count=_SET_BITS, bitorder="little")
    by_code = members[np.nan_to_num(codes).astype(np.intp)]
    return np.where(np.isnan(codes), node["missing_go_to_left"], by_code).astype(bool)

"""Copies a model that another library converted into the cascade's graph."""

from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper, shape_inference, version_converter

from cascadekit_onnx.ensembles import Splits, numbered, sum_of_trees, with_level_sets
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import OPSETS, Tensor

# In the order in which `TreeEnsemble` numbers them.
_MODES = [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT", b"BRANCH_EQ", b"BRANCH_NEQ"]
_ROUNDING = 1e-7


def embed(model: onnx.ModelProto, X: Tensor, width: int, sums: type) -> list[Tensor]:
    """Apply a model to `X`, and return its outputs. Trees are added up in the type `sums`."""
    graph = X.graph
    if any(0 < one.version < OPSETS[""] for one in model.opset_import if not one.domain):
        model = version_converter.convert_version(model, OPSETS[""])
    source = shape_inference.infer_shapes(model).graph
    dtypes = {
        one.name: helper.tensor_dtype_to_np_dtype(one.type.tensor_type.elem_type)
        for one in (*source.input, *source.value_info, *source.output)
        if one.type.tensor_type.elem_type
    }
    first = source.input[0].name
    tensors = {first: X.astype(dtypes[first])}
    for stored in source.initializer:
        cells = numpy_helper.to_array(stored)
        tensors[stored.name] = graph.constant(cells, cells.dtype)
    for node in source.node:
        inputs = [tensors[name] if name else None for name in node.input]
        if node.op_type == "ZipMap":
            # It would turn the matrix of probabilities into a dict for each row.
            outputs = [tensors[node.input[0]]]
        elif node.op_type in ("TreeEnsembleRegressor", "TreeEnsembleClassifier"):
            outputs = _trees(node, tensors[node.input[0]], width, sums)
            outputs[-1] = outputs[-1].astype(dtypes.get(node.output[-1], np.float32))
        else:
            attributes = {one.name: ir.serde.deserialize_attribute(one) for one in node.attribute}
            types = [dtypes.get(name, np.float32) for name in node.output]
            outputs = graph.node(node.op_type, inputs, types, attributes, node.domain)
        tensors |= zip(node.output, outputs, strict=True)
    return [tensors[output.name] for output in source.output]


def _trees(node: onnx.NodeProto, X: Tensor, width: int, sums: type) -> list[Tensor]:
    """Rewrite one of the older operators for trees, which the opset of `TreeEnsemble` lacks."""
    fields: dict[str, Any] = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    labels = fields.get("classlabels_int64s") or fields.get("classlabels_strings")
    scores = _scores(fields, "class" if labels else "target", X, width, sums)
    transform = fields.get("post_transform", b"NONE")
    if transform == b"LOGISTIC":
        scores = scores.op("Sigmoid")
    elif transform == b"SOFTMAX":
        scores = scores.softmax()
    elif transform != b"NONE":
        raise ExportError(f"Its trees end with {transform.decode()}, which has no converter.")
    if not labels:
        return [scores]
    if len(labels) == 2 and len(set(fields["class_ids"])) == 1:
        # The one score is that of the second class.
        scores = scores.take([fields["class_ids"][0]]) * [-1.0, 1.0] + [1.0, 0.0]
    if isinstance(labels[0], bytes):
        classes = X.graph.constant([label.decode() for label in labels], object)
    else:
        classes = X.graph.constant(labels, np.int64)
    # Votes often tie, and then the first class wins, however the leaves were rounded.
    decision = (scores - _ROUNDING * np.arange(len(labels))).argmax()
    return [classes.take(decision, axis=0), scores]


def _scores(fields: dict[str, Any], leaf: str, X: Tensor, width: int, sums: type) -> Tensor:
    if fields.get("aggregate_function", b"SUM") != b"SUM":
        raise ExportError("Its trees are not added up, which has no converter.")
    modes = np.array(fields["nodes_modes"])
    is_split = modes != b"LEAF"
    numbers = numbered(is_split)
    ids = np.array(fields["nodes_treeids"])
    keys = (ids << 32) + fields["nodes_nodeids"]
    order = keys.argsort()

    def find(trees: Any, nodes: Any) -> Any:
        return numbers[order[keys.searchsorted((np.asarray(trees) << 32) + nodes, sorter=order)]]

    _, roots, trees = np.unique(ids, return_index=True, return_inverse=True)
    gaps_go_low = fields.get("nodes_missing_value_tracks_true", np.zeros(len(ids)))
    splits = Splits(
        trees=trees[is_split] + 1,
        columns=np.array(fields["nodes_featureids"])[is_split],
        cuts=np.array(fields["nodes_values"])[is_split],
        gaps_go_low=np.array(gaps_go_low)[is_split],
        low=find(ids[is_split], np.array(fields["nodes_truenodeids"])[is_split]),
        high=find(ids[is_split], np.array(fields["nodes_falsenodeids"])[is_split]),
        modes=np.array([_MODES.index(mode) for mode in modes[is_split]]),
    )
    X, splits = with_level_sets(X.astype(float), width, splits, _join_chains(splits))
    outputs = fields[f"{leaf}_ids"]
    base = fields.get("base_values") or [0.0]
    leaves = np.zeros(((~is_split).sum(), max(max(outputs) + 1, len(base))))
    reached = ~find(fields[f"{leaf}_treeids"], fields[f"{leaf}_nodeids"])
    leaves[reached, outputs] = fields[f"{leaf}_weights"]
    # The base comes first, as a tree of one leaf, so that the sums round as the library's do.
    roots = np.append(~len(leaves), numbers[roots])
    leaves = np.vstack([leaves, np.broadcast_to(base, leaves.shape[1])])
    return sum_of_trees(X, splits, roots, leaves.astype(sums)).astype(float)


def _join_chains(splits: Splits) -> dict[int, list[int]]:
    """Make one split of each chain of tests for a category's codes, and return their sets.

    The tests of a chain share a subtree, which `TreeEnsemble` does not allow.
    """
    assert splits.modes is not None
    is_test = splits.modes == _MODES.index(b"BRANCH_EQ")
    sets = {}
    absorbed = set()
    for first in np.flatnonzero(is_test).tolist():
        if first in absorbed:
            continue
        sets[first] = [int(splits.cuts[first])]
        while (following := splits.high[first]) >= 0 and is_test[following]:
            if splits.low[following] != splits.low[first]:
                break
            sets[first].append(int(splits.cuts[following]))
            splits.gaps_go_low[first] |= splits.gaps_go_low[following]
            splits.high[first] = splits.high[following]
            absorbed.add(following)
    splits.modes[is_test] = _MODES.index(b"BRANCH_LEQ")
    return sets

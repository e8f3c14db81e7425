"""Estimators of other libraries, through skl2onnx, onnxmltools or their own export."""

import json
import tempfile
import warnings
from collections.abc import Callable
from copy import copy, deepcopy
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.svm import LinearSVC
from sklearn.tree import BaseDecisionTree

from cascadekit import Standardized, listed
from cascadekit_onnx import parity
from cascadekit_onnx.converters.forests import FORESTS, TREES, forest
from cascadekit_onnx.converters.lightgbm import lightgbm
from cascadekit_onnx.embedding import embed
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import ML, OPSETS, Tensor
from cascadekit_onnx.rows import Answer

# The newest that onnxmltools writes.
_XGBOOST_OPSET = 15


def by_library(estimator: Any, X: Tensor, width: int, categories: list[str]) -> Answer:
    """Convert an estimator that reads `width` columns, among them the codes of `categories`."""
    library = type(estimator).__module__.partition(".")[0]
    if type(estimator) in (*TREES, *FORESTS):
        return forest(estimator, X)
    if library == "lightgbm":
        return lightgbm(estimator, X, width)
    if library == "catboost" and categories:
        raise ExportError(
            f"CatBoost cannot export its statistics of {listed(map(repr, categories), 5)}. "
            "Give it cat_features=[], so that the cascade encodes them."
        )
    convert: Callable[[Any, int], onnx.ModelProto]
    convert = {"xgboost": _xgboost, "catboost": _catboost}.get(library, _scikit_learn)
    try:
        # They warn of their own deprecations, which a user can do nothing about.
        with warnings.catch_warnings(action="ignore"):
            model = convert(estimator, width)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise ExportError(
            f"{type(estimator).__name__} could not be converted: {type(error).__name__}: {reason}"
        ) from error
    outputs = embed(model, X, width, np.float32 if library == "xgboost" else float)
    if not hasattr(estimator, "classes_") or len(outputs) == 1:
        return Answer(outputs[-1].astype(float).reshape(0, -1), None)

    labels, scores = outputs
    classes = np.asarray(estimator.classes_)
    keys = classes.astype(str).tolist() if labels.dtype == object else classes.astype(np.int64)
    decision = labels.reshape(-1).look_up(keys, np.arange(len(classes), dtype=np.int64), 0)
    scores = scores.astype(float).reshape(0, -1)
    if hasattr(estimator, "predict_proba"):
        return Answer(scores, decision)
    if not hasattr(estimator, "decision_function"):
        return Answer(X.graph.constant(np.eye(len(classes))).take(decision, axis=0), decision)
    if len(classes) == 2:
        scores = scores.part(-1) * [0.0, 1.0]
    return Answer(scores.softmax(), decision)


def _scikit_learn(estimator: Any, width: int) -> onnx.ModelProto:
    from skl2onnx import to_onnx

    if isinstance(estimator, Standardized):
        # skl2onnx goes by the exact class, and the cascade has done the standardising.
        bases = type(estimator).__mro__
        estimator = copy(estimator)
        estimator.__class__ = next(one for one in bases if not issubclass(one, Standardized))

    classes = vars(estimator).get("classes_")
    if classes is not None and classes.dtype == bool:
        # skl2onnx takes truth values for texts in some classifiers, and fails.
        estimator = copy(estimator)
        estimator.classes_ = classes.astype(np.int64)

    # Without this, most classifiers end in an operator that has only single precision.
    takes_zipmap = is_classifier(estimator) and type(estimator) is not LinearSVC

    def convert(dtype: type) -> onnx.ModelProto:
        model: onnx.ModelProto = to_onnx(
            estimator,
            np.zeros((1, width), dtype),
            target_opset={"": OPSETS[""], ML: 3},
            options={"zipmap": False} if takes_zipmap else None,
            # These hold their weights in single precision.
            black_op={"LinearClassifier", "LinearRegressor"} if dtype is np.float64 else None,
        )
        return model

    single = convert(np.float32)
    # Trees read single precision in scikit-learn too. With doubles, skl2onnx never ends its search
    # for the infinite cut that sets gaps apart.
    if trees := [node for node in single.graph.node if node.op_type.startswith("TreeEnsemble")]:
        _send_gaps(trees, estimator)
        return single
    try:
        double = convert(np.float64)
        parity.open_session(double)
    except (ValueError, RuntimeError, TypeError):
        return single  # Some operators have no other precision.
    return double


def _send_gaps(nodes: list[onnx.NodeProto], estimator: Any) -> None:
    """Say which way a gap goes at each split of scikit-learn's trees. skl2onnx leaves that out."""
    is_bagging = isinstance(estimator, BaggingClassifier | BaggingRegressor)
    members = estimator.estimators_ if is_bagging else [estimator]
    if not all(isinstance(member, BaseDecisionTree) for member in members):
        return
    goes_left = chain.from_iterable(member.tree_.missing_go_to_left.tolist() for member in members)
    for node in nodes:
        for attribute in node.attribute:
            if attribute.name == "nodes_missing_value_tracks_true":
                attribute.ints[:] = list(islice(goes_left, len(attribute.ints)))


def _xgboost(estimator: Any, width: int) -> onnx.ModelProto:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    estimator = deepcopy(estimator)
    if hasattr(estimator, "best_iteration"):
        # onnxmltools miscounts the trees to keep after early stopping if a round has several.
        estimator.n_estimators = estimator.best_iteration + 1
        estimator.load_model(estimator.get_booster()[: estimator.n_estimators].save_raw())
    # onnxmltools finds a column's position in its default name.
    estimator.get_booster().feature_names = None
    inputs = [("X", FloatTensorType([None, width]))]
    model = convert_xgboost(estimator, initial_types=inputs, target_opset=_XGBOOST_OPSET)
    for node in model.graph.node:
        if node.op_type == "TreeEnsembleRegressor":
            _assign_targets(node, estimator.get_booster())
    return model


def _assign_targets(node: onnx.NodeProto, booster: Any) -> None:
    """Say which target each of XGBoost's trees adds to. onnxmltools gives all to the first."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    targets = learner["gradient_booster"]["model"]["tree_info"]
    attributes = {attribute.name: attribute for attribute in node.attribute}
    attributes["target_ids"].ints[:] = [targets[tree] for tree in attributes["target_treeids"].ints]


def _catboost(estimator: Any, width: int) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        estimator.save_model(str(path), format="onnx")
        return onnx.load(path)

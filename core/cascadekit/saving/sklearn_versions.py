"""Fits the state of scikit-learn's objects to the version that is installed.

scikit-learn promises nothing about that state between versions. These are the changes from 1.6 on
that would otherwise stop a prediction or a refit.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn

from cascadekit.errors import ModelFileError

_VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

# Trees split on categories from 1.10. A split's kind is then -1 in a leaf, and 0 for a number.
_TREES_KNOW_CATEGORIES = _VERSION >= (1, 10)
_NO_CATEGORIES = ("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor")
_LEAF = -1


def is_tree(cls: type) -> bool:
    """Tell whether a class is scikit-learn's compiled `Tree`."""
    return (cls.__module__, cls.__qualname__) == ("sklearn.tree._tree", "Tree")


def tree_arguments(arguments: list[Any]) -> list[Any]:
    """Return the arguments of a `Tree`'s constructor."""
    n_features, n_classes, n_outputs, *n_categories = arguments
    if not _TREES_KNOW_CATEGORIES:
        if n_categories and (n_categories[0] >= 0).any():
            raise ModelFileError("Its trees split on categories, which needs scikit-learn 1.10.")
        return [n_features, n_classes, n_outputs]
    return arguments if n_categories else [*arguments, np.full(n_features, -1, dtype=np.intp)]


def tree_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `Tree`."""
    from sklearn.tree._tree import NODE_DTYPE  # Slow to import, and most models have no tree.

    saved = state["nodes"]
    if saved.dtype == NODE_DTYPE:
        return state
    nodes = np.zeros(len(saved), NODE_DTYPE)
    for field in set(saved.dtype.names) & set(NODE_DTYPE.names):
        nodes[field] = saved[field]
    if _TREES_KNOW_CATEGORIES and "split_kind" not in saved.dtype.names:
        nodes["split_kind"][saved["left_child"] == _LEAF] = _LEAF
    return state | {"nodes": nodes}


def update_attributes(
    state: dict[str, Any], installed_defaults: Callable[[], dict[str, Any]]
) -> None:
    """Change an estimator's attributes in place, if another version saved them."""
    if state.get("_sklearn_version", sklearn.__version__) == sklearn.__version__:
        return
    # The caller has been told of the other version once, and need not be for every tree.
    state["_sklearn_version"] = sklearn.__version__
    _update_parameters(state, installed_defaults())
    is_forest = "estimators_" in state and "_n_samples_bootstrap" in state
    if _TREES_KNOW_CATEGORIES and ("tree_" in state or is_forest):
        for name in _NO_CATEGORIES:
            state.setdefault(name, None)
    if "support_vectors_" in state:
        state.setdefault("_effective_probability", state["probability"] is True)
        if _VERSION < (1, 9):  # From then on the parameter is deprecated, and its default is text.
            state["probability"] = state["_effective_probability"]
    if "statistics_" in state and "_fit_dtype" in state:
        state.setdefault("_fill_dtype", state["_fit_dtype"])
    if "_label_binarizer" in state and "coef_" in state:
        state.setdefault("classes_", state["_label_binarizer"].classes_)


def _update_parameters(state: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Replace the defaults of a later version that the installed one would refuse in `fit`."""
    given = {name: state[name] for name in defaults if isinstance(state.get(name), str)}
    unset = [name for name, value in given.items() if value == "deprecated"]
    state.update({name: defaults[name] for name in unset})
    if "penalty" in unset and state["penalty"] == "l2":  # From 1.8, `l1_ratio` chooses it.
        ratio = state["l1_ratio"]
        state["penalty"] = {0: "l2", 1: "l1"}.get(ratio, "elasticnet")
        state["l1_ratio"] = ratio if state["penalty"] == "elasticnet" else None
    if "max_samples" in defaults and state.get("max_samples") is None:
        state["max_samples"] = defaults["max_samples"]

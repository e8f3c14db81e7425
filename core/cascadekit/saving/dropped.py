"""What ties a model to its training rows: lists of splits, and estimators that keep the rows."""

import sys
from collections.abc import Iterator
from typing import Any

from sklearn.model_selection import PredefinedSplit

from cascadekit.errors import PlanError
from cascadekit.state import Saveable

# Each of these predicts from training rows, from some of them, or from every cell or word in them.
_KEEP_ROWS = {
    "sklearn.cluster": "AffinityPropagation DBSCAN",
    "sklearn.decomposition": "KernelPCA",
    "sklearn.feature_extraction.text": "CountVectorizer",
    "sklearn.gaussian_process": "GaussianProcessClassifier GaussianProcessRegressor",
    "sklearn.impute": "KNNImputer",
    "sklearn.kernel_approximation": "Nystroem",
    "sklearn.kernel_ridge": "KernelRidge",
    "sklearn.neighbors": (
        "KernelDensity KNeighborsClassifier KNeighborsRegressor KNeighborsTransformer "
        "LocalOutlierFactor NearestNeighbors RadiusNeighborsClassifier RadiusNeighborsRegressor "
        "RadiusNeighborsTransformer"
    ),
    "sklearn.preprocessing": "TargetEncoder",
    "sklearn.semi_supervised": "LabelPropagation LabelSpreading",
    "sklearn.svm": "NuSVC NuSVR OneClassSVM SVC SVR",
}

# What scikit-learn's forests, bagging and PLS keep of each training row, and never predict from.
_HAVE_PER_ROW = ("sklearn.cross_decomposition.", "sklearn.ensemble.")
_PER_ROW = {
    "_sample_weight",
    "_x_scores",
    "_y_scores",
    "oob_decision_function_",
    "oob_prediction_",
    "x_scores_",
    "y_scores_",
}


class DroppedSplits:
    """Stands for a `cv` that listed the rows of a training table, which the file does not hold."""

    def __iter__(self) -> Iterator[Any]:
        raise PlanError(
            "This model's cv listed rows of its training table, and was not saved with it. "
            "Give it a new one with set_params(cv=...), or save it with keep_data=True."
        )

    def __repr__(self) -> str:
        return "<splits not saved>"


def _lists_rows(cv: Any) -> bool:
    """Tell whether a parameter `cv` names the rows of one particular table."""
    return isinstance(cv, list | tuple | PredefinedSplit)


def without_rows(estimator: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return a fitted estimator's attributes, less those that only record its training rows."""
    if any(base.__module__.startswith(_HAVE_PER_ROW) for base in type(estimator).__mro__):
        attributes = {name: item for name, item in attributes.items() if name not in _PER_ROW}
    if _lists_rows(attributes.get("cv")):
        attributes = attributes | {"cv": DroppedSplits()}
    return attributes


def holds_rows(value: Any) -> bool:
    """Tell whether an object is a fitted estimator that predicts from training rows."""
    if not (isinstance(value, Saveable) or hasattr(value, "fit")):
        return False
    if not any(name.endswith("_") for name in getattr(value, "__dict__", ())):
        return False
    if isinstance(value, Saveable):
        return value.holds_rows
    # A class whose module was never imported has no instances.
    return any(
        isinstance(value, getattr(sys.modules[module], name))
        for module, names in _KEEP_ROWS.items()
        if module in sys.modules
        for name in names.split()
    )

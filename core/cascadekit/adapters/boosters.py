"""What LightGBM, XGBoost, CatBoost and scikit-learn's histogram boosting each expect."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cascadekit.adapters import traits
from cascadekit.arrays import Array
from cascadekit.table.columns import Columns


class FitRows(NamedTuple):
    """Training or validation rows, as an estimator's `fit` takes them."""

    X: Any
    y: Array
    weights: Array | None


class BoosterLibrary:
    """A library whose trees split on categories themselves. The defaults fit most of them.

    Attributes:
        classes: The import paths of its estimators' base classes.
        forbidden: Matches what it does not allow in a column's name.
        max_levels: The most levels that it takes in a category.
        labels_as_text: Whether a category must be text without gaps.
        stopping: The parameters that turn early stopping on, each with the value for off.
    """

    classes: tuple[str, ...] = ()
    forbidden = re.compile("(?!)")
    max_levels: float = np.inf
    labels_as_text = False
    stopping: Mapping[str, Any] = {}

    def reads_text(self, params: dict[str, Any]) -> bool:
        """Tell whether the estimator has been told to read text or vectors itself."""
        return False

    def declared_categories(self, params: dict[str, Any]) -> Any:
        """Return the columns that the estimator is told are categories. None leaves it to us."""
        return None

    def settings(
        self, params: dict[str, Any], categories: list[int], serial: bool
    ) -> dict[str, Any]:
        """Return the parameters to set for a table with categories at these positions."""
        return {}

    def stops_early(self, params: dict[str, Any]) -> bool:
        """Tell whether the estimator asks for early stopping."""
        return any(params.get(name) for name in self.stopping)

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        """Return the keywords of `fit` that hand over a validation set."""
        raise NotImplementedError


class LightGBM(BoosterLibrary):
    classes = ("lightgbm.LGBMModel",)
    forbidden = re.compile(r'[",:\[\]{}\s]')
    stopping = dict.fromkeys(
        ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"), 0
    )

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        weights = {} if validation.weights is None else {"eval_sample_weight": [validation.weights]}
        if traits.has_argument(booster, "fit", "eval_X"):  # It replaces `eval_set` from 4.7 on.
            return {"eval_X": validation.X, "eval_y": validation.y, **weights}
        return {"eval_set": [(validation.X, validation.y)], **weights}


class XGBoost(BoosterLibrary):
    classes = ("xgboost.XGBModel",)
    forbidden = re.compile(r"[\[\]<]")
    stopping = dict.fromkeys(["early_stopping_rounds"])

    def settings(
        self, params: dict[str, Any], categories: list[int], serial: bool
    ) -> dict[str, Any]:
        return {"enable_categorical": True} if categories else {}

    def declared_categories(self, params: dict[str, Any]) -> Any:
        cannot_split = params.get("booster") == "gblinear" or params.get("tree_method") == "exact"
        return [] if cannot_split else None

    def stops_early(self, params: dict[str, Any]) -> bool:
        callbacks = params.get("callbacks") or ()
        by_callback = any(
            traits.instance_of(c, "xgboost.callback.EarlyStopping") for c in callbacks
        )
        return by_callback or super().stops_early(params)

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        keywords = {"eval_set": [(validation.X, validation.y)], "verbose": False}
        if validation.weights is not None:
            keywords["sample_weight_eval_set"] = [validation.weights]
        return keywords


class CatBoost(BoosterLibrary):
    classes = ("catboost.CatBoost",)
    labels_as_text = True
    stopping = dict.fromkeys(
        ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model")
    )

    def reads_text(self, params: dict[str, Any]) -> bool:
        return any(params.get(name) is not None for name in ("text_features", "embedding_features"))

    def declared_categories(self, params: dict[str, Any]) -> Any:
        return params.get("cat_features")

    def settings(
        self, params: dict[str, Any], categories: list[int], serial: bool
    ) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if categories:
            settings["cat_features"] = tuple(categories)
        if serial:
            settings["thread_count"] = 1
        # Otherwise every fold writes its log to the same folder, in the working directory.
        if not {"allow_writing_files", "train_dir"} & params.keys():
            settings["allow_writing_files"] = False
        return settings

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        from catboost import Pool

        params = booster.get_params()
        names = ("cat_features", "text_features", "embedding_features")
        kinds = {name: list(params[name]) for name in names if params.get(name) is not None}
        return {"eval_set": Pool(validation.X, validation.y, weight=validation.weights, **kinds)}


class HistogramBoosting(BoosterLibrary):
    classes = (
        "sklearn.ensemble.HistGradientBoostingRegressor",
        "sklearn.ensemble.HistGradientBoostingClassifier",
    )
    max_levels = 254
    stopping = dict.fromkeys(["early_stopping"], False)

    def declared_categories(self, params: dict[str, Any]) -> Any:
        declared = params["categorical_features"]
        if isinstance(declared, str):
            return None
        return [] if declared is None else declared

    def settings(
        self, params: dict[str, Any], categories: list[int], serial: bool
    ) -> dict[str, Any]:
        by_dtype = isinstance(params["categorical_features"], str)
        return {} if by_dtype else {"categorical_features": categories or None}

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        weights = {} if validation.weights is None else {"sample_weight_val": validation.weights}
        return {"X_val": validation.X, "y_val": validation.y, **weights}


_LIBRARIES = (LightGBM(), XGBoost(), CatBoost(), HistogramBoosting())


def library_for(estimator: Any) -> BoosterLibrary | None:
    """Return the library of a booster, and None for any other estimator."""
    return next((one for one in _LIBRARIES if traits.instance_of(estimator, *one.classes)), None)


def positions_of(chosen: Any, columns: Columns) -> list[int]:
    """Find columns that are given by name, by position or by a mask."""
    keys = [chosen] if isinstance(chosen, str) else np.asarray(chosen, dtype=object).tolist()
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        return np.flatnonzero(keys).tolist()
    return [columns.position(key) for key in keys]


def allowed_names(names: Sequence[str], library: BoosterLibrary) -> list[str]:
    """Return these names with `_` for what the library forbids, and all different."""
    taken: dict[str, None] = {}
    for name in names:
        allowed = library.forbidden.sub("_", name) or "_"
        while allowed in taken:
            allowed += "_"
        taken[allowed] = None
    return list(taken)

"""What LightGBM, XGBoost, CatBoost and scikit-learn's histogram boosting each expect."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cascadekit.adapters import aliases, traits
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

    We know each parameter by one name, and ask the library for its others.
    """

    classes: tuple[str, ...] = ()
    forbidden = re.compile("(?!)")
    max_levels: float = np.inf
    labels_as_text = False
    stopping: Mapping[str, Any] = {}

    def spellings(self, name: str) -> Sequence[str]:
        """Return all names of a parameter. Where several are set, the first counts."""
        return (name,)

    def value_of(self, name: str, params: dict[str, Any]) -> Any:
        """Return a parameter's value under any of its names, or None."""
        values = (params.get(spelling) for spelling in self.spellings(name))
        return next((value for value in values if value is not None), None)

    def usual_loss_name(self, loss: str) -> str:
        """Return the library's own name for a loss that has several."""
        return loss

    def defaults(self, given: Collection[str], seed: int) -> dict[str, Any]:
        """Return a seed, and what keeps many fits quiet, unless `given` names them already."""
        wanted = {"random_state": seed, **self.quiet(given)}
        return {
            name: value
            for name, value in wanted.items()
            if not any(spelling in given for spelling in self.spellings(name))
        }

    def quiet(self, given: Collection[str]) -> dict[str, Any]:
        """Return the parameters with which it prints nothing and writes no files."""
        return {}

    def one_thread(self) -> dict[str, Any]:
        """Return what keeps it to one thread, if `n_jobs` does not."""
        return {}

    def reads_text(self, params: dict[str, Any]) -> bool:
        """Tell whether the estimator has been told to read text or vectors itself."""
        return False

    def declared_categories(self, params: dict[str, Any]) -> Any:
        """Return the columns that the estimator is told are categories. None leaves it to us."""
        return None

    def settings(self, params: dict[str, Any], categories: list[int]) -> dict[str, Any]:
        """Return the parameters to set for a table with categories at these positions."""
        return {}

    def stops_early(self, params: dict[str, Any]) -> bool:
        """Tell whether the estimator asks for early stopping."""
        return any(self.value_of(name, params) for name in self.stopping)

    def can_stop_early(self, params: dict[str, Any]) -> bool:
        """Tell whether it would make any use of the validation rows that it asks for."""
        return True

    def spelled(self, name: str, value: Any) -> Any:
        """Return a list of values for columns in the form that the library takes."""
        return value

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        """Return the keywords of `fit` that hand over a validation set."""
        raise NotImplementedError


class LightGBM(BoosterLibrary):
    classes = ("lightgbm.LGBMModel",)
    forbidden = re.compile(r'[",:\[\]{}\s]')
    stopping = dict.fromkeys(["early_stopping_round"], 0)

    def spellings(self, name: str) -> Sequence[str]:
        return aliases.lightgbm_spellings(name)

    def usual_loss_name(self, loss: str) -> str:
        return aliases.lightgbm_loss(loss)

    def quiet(self, given: Collection[str]) -> dict[str, Any]:
        return {"verbose": -1}

    def stops_early(self, params: dict[str, Any]) -> bool:
        return (self.value_of("early_stopping_round", params) or 0) > 0

    def can_stop_early(self, params: dict[str, Any]) -> bool:
        # DART changes its earlier trees, so it has no best iteration to go back to.
        return self.value_of("boosting", params) != "dart"

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        weights = {} if validation.weights is None else {"eval_sample_weight": [validation.weights]}
        if traits.has_argument(booster, "fit", "eval_X"):  # It replaces `eval_set` from 4.7 on.
            return {"eval_X": validation.X, "eval_y": validation.y, **weights}
        return {"eval_set": [(validation.X, validation.y)], **weights}


class XGBoost(BoosterLibrary):
    classes = ("xgboost.XGBModel",)
    forbidden = re.compile(r"[\[\]<]")
    stopping = dict.fromkeys(["early_stopping_rounds"])

    def spellings(self, name: str) -> Sequence[str]:
        return aliases.xgboost_spellings(name)

    def usual_loss_name(self, loss: str) -> str:
        return aliases.xgboost_loss(loss)

    def settings(self, params: dict[str, Any], categories: list[int]) -> dict[str, Any]:
        return {"enable_categorical": True} if categories else {}

    def spelled(self, name: str, value: Any) -> Any:
        if name == "monotone_constraints":
            return tuple(value)
        return str(value) if name == "interaction_constraints" else value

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

    def spellings(self, name: str) -> Sequence[str]:
        return aliases.catboost_spellings(name)

    def quiet(self, given: Collection[str]) -> dict[str, Any]:
        quiet = {}
        if "logging_level" not in given:  # CatBoost refuses it beside `verbose`.
            quiet["verbose"] = False
        if "train_dir" not in given:  # Otherwise every fold writes a log to the working folder.
            quiet["allow_writing_files"] = False
        return quiet

    def one_thread(self) -> dict[str, Any]:
        return {"thread_count": 1}

    def stops_early(self, params: dict[str, Any]) -> bool:
        if params.get("eval_fraction"):  # It sets rows aside itself, and refuses ours.
            return False
        if params.get("early_stopping_rounds") or params.get("use_best_model"):
            return True
        by_default = "Iter" if params.get("od_wait") else None
        return bool(params.get("od_pval")) or (params.get("od_type") or by_default) == "Iter"

    def spelled(self, name: str, value: Any) -> Any:
        # scikit-learn's wrappers cannot clone it with a list.
        if name == "ignored_features":
            return tuple(value)
        return f"({','.join(np.format_float_positional(one, trim='-') for one in value)})"

    def reads_text(self, params: dict[str, Any]) -> bool:
        return any(params.get(name) is not None for name in ("text_features", "embedding_features"))

    def declared_categories(self, params: dict[str, Any]) -> Any:
        return params.get("cat_features")

    def settings(self, params: dict[str, Any], categories: list[int]) -> dict[str, Any]:
        return {"cat_features": tuple(categories)} if categories else {}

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

    def settings(self, params: dict[str, Any], categories: list[int]) -> dict[str, Any]:
        by_dtype = isinstance(params["categorical_features"], str)
        return {"categorical_features": categories} if categories and not by_dtype else {}

    def validation_keywords(self, booster: Any, validation: FitRows) -> dict[str, Any]:
        weights = {} if validation.weights is None else {"sample_weight_val": validation.weights}
        return {"X_val": validation.X, "y_val": validation.y, **weights}


_LIBRARIES = (LightGBM(), XGBoost(), CatBoost(), HistogramBoosting())
_NO_BOOSTER = BoosterLibrary()


def library_for(estimator: Any) -> BoosterLibrary | None:
    """Return the library of a booster, and None for any other estimator."""
    return next((one for one in _LIBRARIES if traits.instance_of(estimator, *one.classes)), None)


class Parameter(NamedTuple):
    """A parameter at any depth of an estimator, and the library of the booster that has it."""

    key: str
    name: str
    value: Any
    library: BoosterLibrary


def find_parameters(
    estimator: Any, params: dict[str, Any], names: Collection[str]
) -> list[Parameter]:
    """Pick the deep `params` that are set, and have one of these names or an alias of it."""
    found = []
    for key, value in params.items():
        if value is None:
            continue
        prefix, _, spelling = key.rpartition("__")
        library = library_for(params.get(prefix) if prefix else estimator)
        if library is None:
            if spelling in names:
                found.append(Parameter(key, spelling, value, _NO_BOOSTER))
            continue
        for name in names:
            if spelling in library.spellings(name):
                found.append(Parameter(key, name, value, library))
                break
    return found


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

"""Finds out what a plain scikit-learn estimator is, and what it can be given.

Such an estimator declares little, so this goes by its tags, its parameters and its classes.
"""

import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from cascadekit.stages.parameters import stored_params
from cascadekit.stages.stage import Stage
from cascadekit.stages.standardized import Standardized
from cascadekit.table.targets import Task

CASCADE = "cascadekit.cascade.Cascade"
FROZEN = "sklearn.frozen.FrozenEstimator"
PIPELINE = "sklearn.pipeline.Pipeline"
COLUMN_TRANSFORMER = "sklearn.compose.ColumnTransformer"
TARGET_ENCODER = "sklearn.preprocessing.TargetEncoder"
TARGET_TRANSFORMER = "sklearn.compose.TransformedTargetRegressor"
SEARCH = "sklearn.model_selection._search.BaseSearchCV"
FEATURE_UNION = "sklearn.pipeline.FeatureUnion"
GRIDS = ("param_grid", "param_distributions")
"""The parameters in which a search lists the values that it tries."""

_ARRAY_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
# These choose or read the caller's own columns, so they get the table as it came.
_READ_CELLS = (
    COLUMN_TRANSFORMER,
    FROZEN,
    TARGET_ENCODER,
    "sklearn.preprocessing.FunctionTransformer",
    "sklearn.preprocessing.OneHotEncoder",
    "sklearn.preprocessing.OrdinalEncoder",
)
# These hand their input on unchecked, whatever their tags say.
_HAND_ON = (
    PIPELINE,
    SEARCH,
    TARGET_TRANSFORMER,
    "sklearn.ensemble._base._BaseHeterogeneousEnsemble",
)
_HOLD_ONE = (
    FROZEN,
    "sklearn.calibration.CalibratedClassifierCV",
    "sklearn.multiclass.OneVsRestClassifier",
)
_VECTORISERS = (
    "sklearn.feature_extraction.text.CountVectorizer",
    "sklearn.feature_extraction.text.HashingVectorizer",
)


def instance_of(part: Any, *paths: str) -> bool:
    """Test for classes by their import paths. A module that is not imported has no instances."""
    cls: type = type(part)
    return _derives_from(cls, paths)


@lru_cache(maxsize=4096)
def _derives_from(cls: type, paths: tuple[str, ...]) -> bool:
    for path in paths:
        module, _, name = path.rpartition(".")
        base = getattr(sys.modules.get(module), name, None)
        if base is not None and issubclass(cls, base):
            return True
    return False


def library_of(part: Any) -> str:
    """Return the top package of an estimator's own class."""
    return "sklearn" if isinstance(part, Standardized) else type(part).__module__.partition(".")[0]


def tags_of(estimator: Any) -> Any:
    """Return scikit-learn's tags, or None for an object that only has the methods."""
    try:
        return get_tags(estimator)
    except AttributeError:
        return None


def task_of(estimator: Any) -> Task | None:
    """Return the task of a learner, and None for a transformer."""
    tags = tags_of(estimator)
    kind = None if tags is None else tags.estimator_type
    if kind == "classifier" or instance_of(estimator, "sklearn.base.ClassifierMixin"):
        return "classification"
    if kind == "regressor":
        return "regression"
    if hasattr(estimator, "transform"):
        return None
    return "classification" if hasattr(estimator, "predict_proba") else "regression"


def deep_params(estimator: Any) -> dict[str, Any]:
    """Return an estimator's parameters, those of the estimators inside it included."""
    params = stored_params(estimator)
    if params is not None and not any(hasattr(value, "get_params") for value in params.values()):
        return params
    return estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}


def set_params(estimator: Any, params: dict[str, Any]) -> None:
    """Set parameters that the estimator is known to have, if possible without inspecting it."""
    sets_attributes = type(estimator).set_params is BaseEstimator.set_params
    if sets_attributes and not any("__" in name for name in params):
        for name, value in params.items():
            setattr(estimator, name, value)
    else:
        estimator.set_params(**params)


def is_estimator(value: Any) -> bool:
    """Tell whether a value is an estimator, and not its class."""
    return hasattr(value, "fit") and not isinstance(value, type)


def parts_of(estimator: Any, params: dict[str, Any]) -> list[Any]:
    """Return an estimator and every estimator inside it."""
    return [estimator, *filter(is_estimator, params.values())]


def children(estimator: Any) -> list[Any]:
    """Return the unfitted estimators that an estimator holds directly."""
    if instance_of(estimator, FROZEN):
        return []
    state = getattr(estimator, "__dict__", {})
    waiting = []
    for name, value in state.items():
        is_parameter = name[0] != "_" and name[-1] != "_"
        if is_parameter and name != "cv":
            waiting.append(value)
    found = []
    while waiting:
        item = waiting.pop()
        if type(item) in (list, tuple):
            waiting += item
        elif is_estimator(item):
            found.append(item)
    return found


def keeps_groups_whole(estimator: Any) -> bool:
    """Tell whether `fit` takes groups and uses them, which scikit-learn's own leave to a `cv`."""
    return has_argument(estimator, "fit", "groups") and library_of(estimator) != "sklearn"


def has_argument(estimator: Any, method: str, argument: str) -> bool:
    """Tell whether a method has an argument of this name."""
    function = getattr(type(estimator), method, None)
    return function is not None and argument in _arguments(function)[0]


def reads_cells(parts: list[Any]) -> bool:
    """Tell whether an estimator may look at names, dtypes or text."""
    later_stages = {id(step) for _, step in list(steps_of(parts[0]))[1:] if isinstance(step, Stage)}
    return any(
        library_of(part) not in _ARRAY_LIBRARIES or instance_of(part, *_READ_CELLS)
        for part in parts
        if id(part) not in later_stages
    )


def first_readers(estimator: Any) -> list[Any]:
    """Return the parts to which wrappers hand the table as it is."""
    held = []
    if instance_of(estimator, PIPELINE):
        held = [step for _, step in steps_of(estimator)][:1]
    elif instance_of(estimator, TARGET_TRANSFORMER):
        held = [estimator.regressor]
    elif instance_of(estimator, FEATURE_UNION, *_HAND_ON):
        # The last estimator of a stack reads the others' predictions.
        final = vars(estimator).get("final_estimator")
        held = [part for part in children(estimator) if part is not final]
    elif instance_of(estimator, *_HOLD_ONE):
        held = [estimator.estimator]
    readers = []
    for part in held:
        if part is not None:
            readers += first_readers(part)
    return readers or [estimator]


def reads_documents(estimator: Any) -> bool:
    """Tell whether an estimator takes one column of text in place of a table."""
    return all(instance_of(reader, *_VECTORISERS) for reader in first_readers(estimator))


def columns_named(estimator: Any) -> set[str] | None:
    """Return the only columns that an estimator reads, or None if it may read any."""
    if instance_of(estimator, FROZEN):
        names = getattr(estimator, "feature_names_in_", None)
        return None if names is None else set(names)
    named: set[str] = set()
    for reader in first_readers(estimator):
        if not instance_of(reader, COLUMN_TRANSFORMER) or reader.remainder != "drop":
            return None
        for _, _, chosen in reader.transformers:
            chosen = [chosen] if isinstance(chosen, str) else chosen
            if not isinstance(chosen, list) or not all(isinstance(name, str) for name in chosen):
                return None
            named.update(chosen)
    # A search may swap in other steps, which read other columns.
    parts = parts_of(estimator, deep_params(estimator))
    if any(instance_of(part, SEARCH) for part in parts):
        return None
    return named


def takes(parts: list[Any], tag: str) -> bool:
    """Tell whether every working part accepts the input that `tag` names."""
    working = (tags_of(part) for part in parts if not instance_of(part, *_HAND_ON))
    return all(tags is not None and getattr(tags.input_tags, tag) for tags in working)


def takes_gaps(parts: list[Any]) -> bool:
    """Tell whether an estimator deals with NaN itself."""
    imputes = any(type(part).__module__.startswith("sklearn.impute") for part in parts)
    return imputes or takes(parts, "allow_nan")


def steps_of(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the parts that are fitted on exactly the estimator's rows, with their prefixes."""
    if instance_of(estimator, PIPELINE):
        for name, step in estimator.steps:
            if hasattr(step, "fit"):
                yield from steps_of(step, f"{prefix}{name}__")
    else:
        yield prefix, estimator


class Wrapping(NamedTuple):
    """Wrappers from the outside in, the estimator within them, and its parameters' prefix."""

    wrappers: list[Any]
    prefix: str
    last: Any


def wrappers_of(estimator: Any) -> Wrapping:
    """Follow pipelines, searches and target transforms to the estimator that predicts."""
    wrappers: list[Any] = []
    prefix = ""
    while (inner := _wrapped_by(estimator)) is not None:
        wrappers.append(estimator)
        name, estimator = inner
        prefix += f"{name}__"
    return Wrapping(wrappers, prefix, estimator)


def _wrapped_by(wrapper: Any) -> tuple[str, Any] | None:
    if instance_of(wrapper, PIPELINE):
        name, last = wrapper.steps[-1]
        return (name, last) if is_estimator(last) else None
    if instance_of(wrapper, SEARCH):
        return "estimator", wrapper.estimator
    if instance_of(wrapper, TARGET_TRANSFORMER) and wrapper.regressor is not None:
        return "regressor", wrapper.regressor
    return None


@lru_cache(maxsize=256)
def _arguments(method: Any) -> tuple[frozenset[str], bool]:
    arguments = inspect.signature(method).parameters
    return frozenset(arguments), any(a.kind is a.VAR_KEYWORD for a in arguments.values())


def _accepts(estimator: Any, argument: str) -> bool:
    named, open_ended = _arguments(type(estimator).fit)
    if argument in named:
        return True
    if not open_ended or argument != "sample_weight":
        return False
    # A wrapper hands its keywords on: what counts is the estimator inside.
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return inner is None or _accepts(inner, argument)


class Keywords(NamedTuple):
    """Keywords of `fit`, and whether they reach the last step, the one that predicts."""

    names: list[str]
    reach_last: bool


def fit_keywords(estimator: Any, argument: str) -> Keywords:
    """Return the keywords that carry `argument` to every step that takes it."""
    names = []
    reach_last = False
    for prefix, step in steps_of(estimator):
        reach_last = _accepts(step, argument)
        if reach_last:
            names.append(prefix + argument)
    if names and get_config()["enable_metadata_routing"]:
        names = [argument]
    return Keywords(names, reach_last)

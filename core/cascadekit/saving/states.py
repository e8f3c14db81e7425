"""Takes a `Saveable` apart into its parameters and its state, and puts it together again."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.builder import CascadeBuilder
from cascadekit.errors import ModelFileError
from cascadekit.saving.objects import caches_on_disk, parameters_of, refuse_special
from cascadekit.stages.learner import describe_inputs
from cascadekit.state import DESCRIBES_INPUTS, Saveable, SavedState, State

ATTRIBUTES_VERSION = 0
"""The version of a state that is nothing but an object's attributes."""

# `set_fit_request` and `set_output` change what an estimator does, yet are no parameters.
_CONFIGURED = ("_metadata_request", "_sklearn_output_config")
_DERIVED = ("classes_", "feature_names_in_", "n_features_in_")


def declares_state(cls: type) -> bool:
    """Tell whether a class is stored by its state, and not by all of its attributes."""
    if not issubclass(cls, Saveable):
        return False
    return issubclass(cls, CascadeBuilder | SklearnAdapter) or state_author(cls) is not Saveable


def state_author(cls: type) -> type:
    """Return the nearest class that says how a `Saveable` is written or read."""
    members = {"saved_fields", "write_state", "read_state"}
    return next(base for base in cls.__mro__ if members & vars(base).keys())


def is_fitted(value: Any) -> bool:
    """Tell whether an estimator, or a step of a pipeline, has learned anything."""
    if isinstance(value, Pipeline):
        return any(is_fitted(step) for _, step in value.steps)
    return any(name.endswith("_") for name in getattr(value, "__dict__", ()))


def parameters(value: Any) -> dict[str, Any]:
    """Return what an estimator's constructor was given. Any other object has no parameters."""
    if not isinstance(value, BaseEstimator):
        return {}
    return {name: getattr(value, name) for name in parameters_of(type(value))}


def take_apart(value: Any) -> State:
    """Return all that `restore` needs, given an object that `create` made."""
    attributes = getattr(value, "__dict__", {})
    saved: State = {}
    if not isinstance(value, BaseEstimator):
        return _versioned_state(value)
    if is_fitted(value):
        saved = _versioned_state(value)
        saved["inputs"] = inputs_of(value, attributes)
    if others := _other_attributes(value, saved):
        saved["attributes"] = others
    return saved


def _versioned_state(value: Any) -> State:
    state = value.write_state()
    author = vars(state_author(type(value)))
    if "saved_fields" in author and "write_state" not in author:
        lost = [name for name in value.saved_fields.fields if name.removesuffix("_") not in state]
        if lost:
            raise ModelFileError(
                f"{type(value).__name__} declares {lost[0]!r} in saved_fields, but inherits a "
                "write_state that leaves it out. Extend write_state and read_state instead."
            )
    return {"version": value.state_version, "state": state}


def inputs_of(value: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """Pick the attributes that describe an estimator's table and target."""
    if isinstance(value, CascadeBuilder):
        return {"best_cascade_": attributes["best_cascade_"]}
    inputs = {name: attributes[name] for name in sorted(DESCRIBES_INPUTS & attributes.keys())}
    if {"columns_", "target_"} <= inputs.keys():
        return {name: item for name, item in inputs.items() if name not in _DERIVED}
    return inputs


def _other_attributes(value: Any, saved: State) -> dict[str, Any]:
    """Return what a class keeps besides the state that it inherits from another package."""
    cls, attributes = type(value), vars(value)
    if _package(state_author(cls)) == _package(cls) and state_author(cls) is not Saveable:
        return {name: attributes[name] for name in _CONFIGURED if name in attributes}
    copy = create(cls, parameters(value))
    blank = dict(vars(copy))
    restore(copy, saved)
    restored = {name for name, item in vars(copy).items() if blank.get(name, copy) is not item}
    restored |= parameters_of(cls).keys()
    return {name: item for name, item in attributes.items() if name not in restored}


def create(cls: Any, given: dict[str, Any]) -> Any:
    """Return an object with these parameters that has learned nothing."""
    if not (isinstance(cls, type) and issubclass(cls, Saveable)):
        raise TypeError(f"{cls!r} has no state")
    made = object.__new__(cls)
    _set_parameters(made, given)
    return made


def _set_parameters(made: Any, given: dict[str, Any]) -> None:
    if isinstance(made, BaseEstimator):
        type(made).__init__(made, **given)
        if "memory" in given and caches_on_disk(made):
            made.memory = None


def restore(made: Any, saved: State) -> None:
    """Give a new object what `take_apart` returned."""
    name = type(made).__name__
    if "state" in saved:
        if saved["version"] > made.state_version:
            raise ModelFileError(
                f"Its {name} has a state of version {saved['version']}, and this one reads up to "
                f"{made.state_version}. Upgrade the package that provides it."
            )
        _set_inputs(made, saved.get("inputs", {}))
        refuse_special(saved["state"])
        try:
            made.read_state(SavedState(saved["state"], saved["version"]))
        except ModelFileError as error:
            error.args = (f"Its {name} is not sound. {error}",)
            raise
    if others := saved.get("attributes"):
        refuse_special(others)
        vars(made).update(others)


def _set_inputs(made: Any, inputs: dict[str, Any]) -> None:
    if isinstance(made, CascadeBuilder):
        made.adopt(inputs["best_cascade_"])
        return
    for name in DESCRIBES_INPUTS & inputs.keys():
        setattr(made, name, inputs[name])
    if {"columns_", "target_"} <= inputs.keys():
        describe_inputs(made, inputs["columns_"], inputs["target_"])


def restore_from_attributes(
    made: Any, attributes: dict[str, Any], state: State | None = None
) -> None:
    """Fill an empty object from the attributes that an earlier version of its class had.

    `state` is the same in today's layout. Without it, `read_state` gets the attributes: version 0.
    """
    cls = type(made)
    names = parameters_of(cls).keys() if isinstance(made, BaseEstimator) else set()
    _set_parameters(made, {name: attributes[name] for name in names & attributes.keys()})
    configured = {name: attributes[name] for name in _CONFIGURED if name in attributes}
    saved: State = {"attributes": configured}
    if not isinstance(made, BaseEstimator) or any(name.endswith("_") for name in attributes):
        saved["inputs"] = inputs_of(made, attributes)
        saved["version"] = ATTRIBUTES_VERSION if state is None else made.state_version
        known = {*names, *DESCRIBES_INPUTS} if isinstance(made, BaseEstimator) else set()
        learned = {name: item for name, item in attributes.items() if name not in known}
        saved["state"] = learned if state is None else state
    restore(made, saved)
    if _package(state_author(cls)) != _package(cls):
        refuse_special(attributes)
        for name, item in attributes.items():
            vars(made).setdefault(name, item)


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]

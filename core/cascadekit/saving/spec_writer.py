"""Describes a model in plain tables and lists, as `SpecReader` reads them."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from cascadekit.builder import CascadeBuilder
from cascadekit.cascade import Cascade
from cascadekit.engine.fingerprint import fingerprint
from cascadekit.errors import GraphError
from cascadekit.graph.node import DEFAULT_FEEDER, Node, resolve
from cascadekit.saving.known import FUNCTIONS, PLAIN_ESTIMATORS, SPLITTERS
from cascadekit.saving.names import IMPORTED, KNOWN, Name, name_of, registered
from cascadekit.saving.objects import caches_on_disk
from cascadekit.saving.spec_reader import CASCADE_KEYS, FORMS
from cascadekit_registry import active_registry


def write_model(model: Any, where: str = "the model") -> dict[str, Any]:
    """Describe a cascade, a pipeline or a registered stage."""
    if type(model) is Cascade:
        settings = {key: getattr(model, key) for key in CASCADE_KEYS}
        stages = [_node(node) for node in model.stages]
        return {**_changed(settings, Cascade().get_params(), where), "stages": stages}
    if name_of(type(model)) == Name(KNOWN, "Pipeline"):
        steps = [(name, step) for name, step in model.steps if step not in (None, "passthrough")]
        return {"steps": [{"name": name, **write_model(step, where)} for name, step in steps]}
    kind, name, _ = name_of(type(model))
    if kind == KNOWN and name in PLAIN_ESTIMATORS:
        default = type(model)()
    else:
        name = _stage_name(type(model), where)
        default = resolve(name)
    params = _changed(_params(model), _params(default), where)
    return {"stage": name, "params": params} if params else {"stage": name}


def _node(node: Node) -> dict[str, Any]:
    where = f"stage {node.name!r}"
    entry = {"name": node.name, **write_model(node.stage, where)}
    if node.after:
        entry["after"] = list(node.after)
    options = node.given_options()
    if options.pop("feeder", None) is not None:
        feeder = write_model(node.feeder, where)
        if feeder != {"stage": DEFAULT_FEEDER}:
            entry["feeder"] = feeder if "params" in feeder else feeder["stage"]
    if node.columns is not None:
        options["columns"] = _value(list(node.columns), where)
    return entry | options


def _stage_name(cls: type, where: str) -> str:
    if (entry := registered(cls)) and entry.kind == "stage":
        return entry.name
    # A factory, or an alias, shows its class only once it is called.
    for entry in active_registry().entries("stage"):
        with suppress(Exception):
            if entry.distribution != "cascadekit" and type(resolve(entry.name)) is cls:
                return entry.name
    remedy = "Pass its `best_cascade_`" if issubclass(cls, CascadeBuilder) else "Register it"
    raise GraphError(
        f"A spec cannot describe {where}: {cls.__name__} is not a registered stage. "
        f"{remedy}, or keep the model with save()."
    )


def _params(model: Any) -> dict[str, Any]:
    params = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if caches_on_disk(model):
        params.pop("memory", None)
    return params


def _changed(params: dict[str, Any], defaults: dict[str, Any], where: str) -> dict[str, Any]:
    changed = {}
    for key, value in params.items():
        if key in defaults and fingerprint(value) == fingerprint(defaults[key]):
            continue
        if type(value) is tuple and type(defaults.get(key)) is tuple:
            value = list(value)  # The reader knows from the default that it is a tuple.
        changed[key] = _value(value, f"{key} of {where}")
    return changed


def _value(value: Any, where: str) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None:
        return {"none": True}  # TOML has no word for it.
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return [_value(item, where) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _value(list(value), where)}
    if isinstance(value, np.ndarray):
        return {"array": _value(value.tolist(), where)}
    if isinstance(value, dict):
        if all(isinstance(key, str) and key not in FORMS for key in value):
            return {key: _value(item, where) for key, item in value.items()}
        return {"pairs": [_value(list(pair), where) for pair in value.items()]}
    return _named_value(value, where)


def _named_value(value: Any, where: str) -> Any:
    name = name_of(value if hasattr(value, "__name__") else type(value))
    if name.kind == KNOWN and name.name in FUNCTIONS.split():
        return {"function": name.name}
    if name.kind == IMPORTED and inspect.isfunction(value) and "<" not in name.name:
        return {"function": name.name}
    if name.kind == KNOWN and name.name in SPLITTERS.split():
        return _constructed("splitter", name.name, value, where)
    if name.kind == "diffusion model":
        return _constructed("diffusion_model", name.name, value, where)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return write_model(value, where)
    raise GraphError(
        f"A spec cannot describe {where}: {value!r} is neither plain data nor registered. "
        "Give a registered name instead, or keep the model with save()."
    )


def _constructed(form: str, name: str, value: Any, where: str) -> dict[str, Any]:
    defaults = {key: p.default for key, p in inspect.signature(type(value)).parameters.items()}
    # A repeated splitter keeps `n_splits` in `cvargs`.
    state = {**getattr(value, "cvargs", {}), **vars(value)}
    params = _changed({key: state[key] for key in defaults if key in state}, defaults, where)
    return {form: name, "params": params} if params else {form: name}

"""Turns a model into JSON and a list of arrays: the state of a file of format 3.

Null, booleans, numbers and text stand for themselves, and an object is a dict with text keys. A
JSON array begins with a tag. `n` is a position in the manifest's `code`, whose entries are a
registered name, a name from `known.py`, or else `module:name`.

    ["list", ...], ["tuple", ...], ["pairs", [key, value], ...]
    ["float", "nan"]                    NaN or an infinity
    ["array", dtype, shape, order]      The next bytes of arrays.bin; dtype as in a .npy file
    ["cells", shape, ...]               An array of objects
    ["dtype", dtype]
    ["code", n]                         A class or a function
    ["cascade", n, settings, fitted]    `fitted` is null, or what `cascades.py` keeps
    ["entry", {name, stage, ...}]       One stage of a graph, with the keys of a spec
    ["state", n, parameters, state]     An object that writes its own {version, state, inputs}
    ["estimator", parameters, state]    A scikit-learn estimator as a stage, likewise
    ["booster", n, {model, ...}]        UBJSON for XGBoost, text for LightGBM, cbm for CatBoost
    ["new", n, arguments, attributes]   Any other object, made without its constructor. A container
                                        adds its items and pairs.
    ["call", n, arguments, attributes]  The same, where `__reduce__` names the constructor
    ["frame", ...], ["date", ...], ...  A value as its parts: see `forms.py`
    ["same", k]                         The k-th value again. Values count from 0 as they begin,
                                        without scalars, tuples, "code" and "same".

Format 2 differs only in the states of some classes. Format 1 had "new" for every object.
"""

import copyreg
import math
import types
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr
from sklearn.base import BaseEstimator

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.arrays import Array
from cascadekit.builder import CascadeBuilder
from cascadekit.cascade import Cascade
from cascadekit.engine.cache import Cache
from cascadekit.errors import ModelFileError
from cascadekit.saving import cascades, states
from cascadekit.saving.boosters import booster_format
from cascadekit.saving.dropped import holds_rows, without_rows
from cascadekit.saving.forms import FORMS
from cascadekit.saving.names import Name, name_of
from cascadekit.saving.objects import caches_on_disk

_AS_THEY_ARE = frozenset({type(None), bool, int, str})
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.mean))


class _Unsavable(Exception):
    """Gathers, on its way up, the path to the value that cannot be stored."""

    path = ""


class Writer:
    """Encodes one model.

    Attributes:
        state: The model as JSON values.
        arrays: The arrays that `state` describes, in order, as bytes.
        code: The classes and functions that `state` refers to by position, with their names.
        has_data: Whether a training table was kept.
        holding_rows: The names of the stages that hold training rows by their nature.
    """

    def __init__(self, model: Any, keep_data: bool = False, intervals: bool = True) -> None:
        self.keep_data = keep_data
        self.intervals = intervals
        self.has_data = False
        self.holding_rows: dict[str, None] = {}
        self._stage_names: list[str] = []
        # An unfitted model is nothing but its parameters, and is of no use without its splits.
        self._keeps_rows = keep_data or not states.is_fitted(model)
        self.arrays: list[Array] = []
        self.code: dict[Name, Any] = {}
        self._code_numbers: dict[int, int] = {}
        # Each value is kept, since the id of a temporary one would be used again.
        self._seen: dict[int, tuple[int, Any]] = {}
        try:
            self.state = self._encode(model)
        except _Unsavable as error:
            raise ModelFileError(f"model{error.path} {error}") from None
        except RecursionError:
            raise ModelFileError("Its objects are nested too deeply. Keep them in lists.") from None

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _AS_THEY_ARE:
            return value
        if kind is float:
            return value if math.isfinite(value) else ["float", repr(value)]
        if kind is tuple:
            return ["tuple", *self._items(value)]
        if isinstance(value, _NAMED):
            return ["code", self._number(value)]
        if isinstance(value, Cache):
            return None
        if kind is cascades.NamedStage:
            return self._stage(value)
        if id(value) in self._seen:
            return ["same", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        if kind is list:
            return ["list", *self._items(value)]
        if kind is dict:
            return self._dict(value, "[{!r}]")
        if kind in (np.ndarray, np.memmap):
            return self._array(value)
        if isinstance(value, np.dtype):
            return ["dtype", _description(value)]
        for tag in _forms_of(kind):  # type: ignore[arg-type]
            if FORMS[tag].fits(value):
                return [tag, *self._items(FORMS[tag].split(value))]
        if booster := booster_format(kind):
            return ["booster", self._number(kind), self._encode(booster.write(value))]
        if holds_rows(value):
            self.holding_rows["/".join(self._stage_names) or kind.__name__] = None
        if isinstance(value, Cascade):
            return self._cascade(value)
        if states.declares_state(kind):
            return self._saveable(value)
        return self._object(value)

    def _cascade(self, cascade: Cascade) -> list[Any]:
        number = self._number(type(cascade))
        settings = self._attributes(cascade, cascades.settings_of(cascade))
        if not cascade.__sklearn_is_fitted__():
            return ["cascade", number, settings, None]
        self.has_data |= self.keep_data and cascade.folded_.has_data
        is_stage = bool(self._stage_names)
        fitted = cascades.take_apart(cascade, self.keep_data, self.intervals, is_stage)
        return ["cascade", number, settings, self._attributes(cascade, fitted)]

    def _stage(self, stage: cascades.NamedStage) -> Any:
        self._stage_names.append(stage.name)
        try:
            return self._encode(stage.stage)
        except _Unsavable as error:
            raise ModelFileError(f"model.stages_[{stage.name!r}]{error.path} {error}") from None
        finally:
            self._stage_names.pop()

    def _saveable(self, value: Any) -> list[Any]:
        kind = type(value)
        head = ["estimator"] if kind is SklearnAdapter else ["state", self._number(kind)]
        parameters = self._attributes(value, states.parameters(value))
        return [*head, parameters, self._attributes(value, states.take_apart(value))]

    def _attributes(self, owner: Any, attributes: dict[str, Any]) -> Any:
        """Encode an object's attributes, without those that belong to this program or its data."""
        attributes = dict(attributes)
        if isinstance(owner, BaseEstimator) and not self._keeps_rows:
            attributes = without_rows(owner, attributes)
        self._seen[id(attributes)] = len(self._seen), attributes
        if "memory" in attributes and caches_on_disk(owner):
            attributes["memory"] = None
        if callable(attributes.get("progress")) and isinstance(owner, CascadeBuilder):
            attributes["progress"] = None  # It reports to the program that fitted the model.
        return self._dict(attributes, ".{}")

    def _items(self, items: Iterable[Any]) -> list[Any]:
        done: list[Any] = []
        try:
            for item in items:
                done.append(item if type(item) in _AS_THEY_ARE else self._encode(item))
        except _Unsavable as error:
            error.path = f"[{len(done)}]{error.path}"
            raise
        return done

    def _dict(self, items: dict[Any, Any], step: str) -> Any:
        if not all(type(key) is str for key in items):
            return ["pairs", *map(self._items, items.items())]
        done = {}
        try:
            for key, item in items.items():
                done[key] = item if type(item) in _AS_THEY_ARE else self._encode(item)
        except _Unsavable as error:
            error.path = step.format(key) + error.path
            raise
        return done

    def _array(self, array: Array) -> list[Any]:
        if array.dtype == object:
            return ["cells", array.shape, *self._items(array.flat)]
        if array.dtype.hasobject:
            raise _Unsavable(f"is an array of {array.dtype}. Convert it with astype(object).")
        # The order is kept, since the last digits of a matrix product can depend on it.
        order: Any = "F" if array.flags.fnc else "C"
        self.arrays.append(array.ravel(order).view(np.uint8))
        return ["array", _description(array.dtype), array.shape, order]

    def _object(self, value: Any) -> list[Any]:
        how, arguments, state, items, pairs = _take_apart(value)
        done = [how, self._number(type(value)), self._items(arguments)]
        if type(state) is dict:
            done.append(self._attributes(value, state))
        else:
            done.append(self._encode(state))
        if items or pairs:
            done += [self._items(items or ()), [self._items(pair) for pair in pairs or ()]]
        return done

    def _number(self, code: Any) -> int:
        if id(code) not in self._code_numbers:
            name = name_of(code)
            owner = getattr(code, "__self__", None)
            is_method = owner is not None and not isinstance(owner, types.ModuleType)
            if not isinstance(code, type) and ("<" in name.name or is_method):
                raise _Unsavable(
                    f"is {code!r}, which has no name to be found by. "
                    "Use a function defined at the top level of a module."
                )
            if self.code.setdefault(name, code) is not code:
                raise _Unsavable(f"is one of two different things named {name}. Rename one.")
            self._code_numbers[id(code)] = len(self._code_numbers)
        return self._code_numbers[id(code)]


def _take_apart(value: Any) -> tuple[str, Any, Any, Any, Any]:
    """Ask an object for its state, as `copy` does. Only its own class may rebuild it."""
    kind = type(value)
    if isinstance(value, Iterator):
        raise _Unsavable("is a generator, which can be read only once. Use a list.")
    arguments: Any
    try:
        maker, arguments, state, items, pairs = (*value.__reduce_ex__(4), None, None, None)[:5]
    except Exception:
        maker = None
    if maker is kind:
        return "call", arguments, state, items, pairs
    maker_name = getattr(maker, "__name__", "")
    if maker is copyreg.__newobj__ or maker_name == "newObj":  # type: ignore[attr-defined]
        return "new", arguments[1:], state, items, pairs
    if maker_name.startswith("__pyx_unpickle_"):  # Cython's arguments: class, checksum, state.
        return "new", (), arguments[2] if state is None else state, None, None
    raise _Unsavable(
        f"is a {kind.__module__}.{kind.__qualname__}, which cannot be stored without pickle. "
        "Keep arrays, numbers, text, containers, estimators and plain objects instead."
    )


@lru_cache(1024)
def _forms_of(kind: type) -> list[str]:
    return [tag for tag, form in FORMS.items() if issubclass(kind, form.types)]


_description = lru_cache(256)(dtype_to_descr)

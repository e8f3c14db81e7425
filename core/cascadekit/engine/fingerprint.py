"""Names a stage by its content: for its seeds, for comparisons, and for the cache."""

import hashlib
import io
import pickle
import re
import types
import uuid
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from cascadekit.adapters.traits import FROZEN, instance_of
from cascadekit.digest import digest
from cascadekit.engine.code_versions import version_of
from cascadekit.stages.parameters import SCALARS, stored_params
from cascadekit_registry import active_registry

_CODE = (type, types.FunctionType)

# `set_fit_request` and `set_output` store these. They affect a fit but are not parameters.
_CONFIGURED = ("_metadata_request", "_sklearn_output_config")

_tokens: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def seed_source(value: Any) -> str:
    """Describe a value by its parameters only: the same on any machine, under any class name."""
    return _Parameters().describe(value)


def fingerprint(value: Any) -> str:
    """Return a text that, within this process, two values share only if they are equal."""
    return _Identity().describe(value)


def portable_key(value: Any) -> str:
    """Hash a value's parameters and the names of its code: the same on any machine."""
    return digest(_Named().describe(value))


def cache_key(value: Any) -> tuple[str, bool]:
    """Return a text that names a value with its code, and whether it holds in a later call."""
    versions = _Versions()
    return versions.describe(value), versions.all_known


class _Parameters:
    """Walks through a value. Subclasses also describe the code and the objects that it meets."""

    def describe(self, value: Any) -> str:
        if type(value) is str:
            return self.text(value)
        if type(value) in SCALARS:
            return repr(value)
        if isinstance(value, np.generic):
            return repr(value.item())
        if isinstance(value, list | tuple):
            return f"[{','.join(map(self.describe, value))}]"
        if isinstance(value, dict):
            return self.describe(sorted(value.items(), key=lambda item: repr(item[0])))
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self.describe, value)))
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return digest(self.describe(value.tolist()))
        if isinstance(value, np.ndarray):
            return digest(value.dtype.str, value)
        if isinstance(value, _CODE):
            return self.code(value)
        if isinstance(value, partial):
            return self.describe([value.func, value.args, value.keywords])
        parameters = _parameters_of(value)
        if parameters is None:
            return self.opaque(value)
        return self.component(value, parameters)

    def component(self, value: Any, parameters: dict[str, Any]) -> str:
        listed = ",".join(f"{name}={self.describe(item)}" for name, item in parameters.items())
        return f"{self.code(type(value))}({listed})"

    def text(self, value: str) -> str:
        return repr(value)

    def code(self, code: Any) -> str:
        return ""

    def opaque(self, value: Any) -> str:
        return ""


class _Named(_Parameters):
    """Knows code by its name, and other objects by what they show of themselves."""

    def component(self, value: Any, parameters: dict[str, Any]) -> str:
        local = ("memory", "progress")  # They differ between machines that do the same work.
        return super().component(value, {k: v for k, v in parameters.items() if k not in local})

    def code(self, code: Any) -> str:
        return str(code.__qualname__)

    def opaque(self, value: Any) -> str:
        return re.sub(r" at 0x\w+", "", repr(value))


class _Identity(_Parameters):
    """Tells classes and functions apart as objects of this process."""

    def component(self, value: Any, parameters: dict[str, Any]) -> str:
        configured = {
            name: repr(getattr(value, name)) for name in _CONFIGURED if hasattr(value, name)
        }
        return super().component(value, parameters | configured)

    def code(self, code: Any) -> str:
        # Not its `id`, which Python gives to another object once this one is gone.
        if code not in _tokens:
            _tokens[code] = uuid.uuid4().hex
        return _tokens[code]

    def opaque(self, value: Any) -> str:
        buffer = io.BytesIO()
        try:
            _NamingPickler(buffer, self).dump(value)
        except Exception:  # It cannot be pickled, so give it a key that matches no other.
            return uuid.uuid4().hex
        return hashlib.sha256(buffer.getvalue()).hexdigest()


class _Versions(_Identity):
    """Names code by its version where it has one. `all_known` says whether all of it had."""

    def __init__(self) -> None:
        self.all_known = True
        entries = active_registry().entries()
        self._registered = [entry for entry in entries if entry.distribution != "cascadekit"]

    def text(self, value: str) -> str:
        # A parameter may name a plugin's metric, learner or diffusion model (with modifiers).
        named = [entry for entry in self._registered if entry.name == value.partition("+")[0]]
        targets = [active_registry().load(entry.kind, entry.name) for entry in named]
        return repr(value) + "".join(self.opaque(target) for target in targets)

    def code(self, code: Any) -> str:
        version = version_of(code)
        if version is None:
            self.all_known = False
            return super().code(code)
        # A class also runs its bases' code. Its own version covers the bases that have none.
        bases = []
        if isinstance(code, type):
            bases = [version_of(base) for base in code.__mro__[1:]]
        return digest(code.__module__, code.__qualname__, version, bases)


class _NamingPickler(pickle.Pickler):
    """Pickles an object for hashing, with a description in place of each class and function."""

    def __init__(self, file: io.BytesIO, describer: _Identity) -> None:
        super().__init__(file)
        self._describer = describer

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, _CODE):
            return self._describer.code(value)
        if callable(value) and not isinstance(value, types.MethodType):
            # A decorator such as `lru_cache` makes an object that pickles as a bare name.
            wrapped = getattr(value, "__wrapped__", None)
            return None if wrapped is None else self._describer.describe(wrapped)
        return None


def _parameters_of(value: Any) -> dict[str, Any] | None:
    """Return the parameters that decide what an object does, or None if it declares none."""
    if "__attrs_attrs__" in vars(type(value)):
        parameters = attrs.asdict(value, recurse=False)
    elif hasattr(value, "get_params") and not instance_of(value, FROZEN):
        parameters = stored_params(value) or value.get_params(deep=False)
    else:
        return None
    # `memory` is a cache in a pipeline or a cascade, but could mean anything in another estimator.
    without_effect = {"n_jobs"}
    if "steps" in parameters or "feeding" in parameters:
        without_effect.add("memory")
    return {name: item for name, item in parameters.items() if name not in without_effect}

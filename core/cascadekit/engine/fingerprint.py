"""Names stages and data by their content, for seeds and for the cache."""

import hashlib
import sys
import types
import uuid
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import attrs
import cloudpickle
import numpy as np
from scipy import sparse

from cascadekit.contract.parameters import SCALARS
from cascadekit.engine.folds import digest
from cascadekit.graph.traits import is_a
from cascadekit.tables.dataset import Dataset

Depth = Literal["seed", "process", "disk"]


def fingerprint(value: Any, depth: Depth) -> str:
    """Describe a stage or a parameter.

    `"seed"` gives classes and parameters alone, the same on every machine. `"process"` tells any
    two different objects of one process apart. `"disk"` covers their source code too.
    """
    if type(value) in SCALARS:
        return repr(value)
    if isinstance(value, np.generic):
        return repr(value.item())
    if isinstance(value, list | tuple):
        return f"[{','.join(fingerprint(item, depth) for item in value)}]"
    if isinstance(value, dict):
        return fingerprint(sorted(value.items(), key=lambda item: repr(item[0])), depth)
    if isinstance(value, set | frozenset):
        return repr(sorted(fingerprint(item, depth) for item in value))
    if isinstance(value, np.ndarray):
        return digest(value.dtype.str, value.tolist() if value.dtype.hasobject else value)
    if isinstance(value, type | types.FunctionType):
        return _code(value, depth)
    if isinstance(value, partial):
        return fingerprint([value.func, value.args, value.keywords], depth)
    if hasattr(value, "get_params") and not is_a(value, "FrozenEstimator"):
        params = _params(value)
    elif attrs.has(type(value)):
        params = attrs.asdict(value, recurse=False)
    else:
        return _code(type(value), depth) + ("" if depth == "seed" else _pickled(value))
    # `memory` is a cache in a pipeline or a cascade, but could mean anything in another estimator.
    idle = ("n_jobs", "memory") if "steps" in params or "feeding" in params else ("n_jobs",)
    kept = (name for name in params if name not in idle)
    listed = ",".join(f"{name}={fingerprint(params[name], depth)}" for name in kept)
    return f"{_code(type(value), depth)}({listed})"


def _params(estimator: Any) -> dict[str, Any]:
    if "__attrs_attrs__" in vars(type(estimator)):
        return attrs.asdict(estimator, recurse=False)
    return estimator.get_params(deep=False)


def _code(code: Any, depth: Depth) -> str:
    if depth == "seed":
        return code.__qualname__
    name = f"{code.__module__}.{code.__qualname__}"
    if isinstance(code, types.FunctionType):
        # By value for a lambda or a closure, which covers the values that it refers to.
        name += _pickled(code)
        return name + (_source(code.__module__) if depth == "disk" else "")
    if depth == "process":
        return f"{name}@{id(code)}"
    homes = [cls.__module__ for cls in code.__mro__ if cls.__module__ not in ("builtins", "abc")]
    # A class in a notebook or a function is not described by any file.
    loose = [cls for cls in code.__mro__ if cls.__module__ == "__main__" or "<" in cls.__qualname__]
    return name + digest(*map(_source, homes), *map(_members, loose))


def _members(cls: type) -> str:
    return repr(
        [
            (name, _instructions(item.__code__) if hasattr(item, "__code__") else item)
            for name, item in vars(cls).items()
            if hasattr(item, "__code__") or type(item) in SCALARS
        ]
    )


def _instructions(code: types.CodeType) -> Any:
    constants = [
        _instructions(item) if isinstance(item, types.CodeType) else fingerprint(item, "seed")
        for item in code.co_consts
    ]
    return code.co_code, code.co_names, constants


def _source(module: str) -> str:
    package = sys.modules.get((module or "").partition(".")[0])
    return _package_source(package) if package else ""


@cache
def _package_source(package: types.ModuleType) -> str:
    """Hash the whole package, since a stage's behaviour also lives in the modules it calls."""
    files = [path for top in getattr(package, "__path__", ()) for path in Path(top).rglob("*.py")]
    if not files and Path(file := getattr(package, "__file__", None) or "").is_file():
        files = [Path(file)]
    state = hashlib.sha256(str(vars(package).get("__version__")).encode())
    for path in sorted(files):
        state.update(path.read_bytes())
    return state.hexdigest()


def _pickled(value: Any) -> str:
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    except Exception:  # Its content is unknown, so it must equal nothing.
        return uuid.uuid4().hex


def data_key(data: Dataset) -> str:
    """Hash everything in a data set that a stage can see."""
    X, target = data.X, data.target
    values = X.values
    cells = [values.data, values.indices, values.indptr] if sparse.issparse(values) else [values]
    dtypes = None if X.source is None else fingerprint([*map(repr, X.source.dtypes)], "seed")
    classes = fingerprint(target.classes, "seed")
    return digest(
        *cells, X.columns, dtypes, data.y, target.names, classes, target.flat, data.weights,
        data.groups,
    )  # fmt: skip

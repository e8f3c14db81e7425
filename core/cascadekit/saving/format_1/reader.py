"""Decodes a file of format 1, and hands each object of 0.1.0 to its converter."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

from cascadekit.cascade import Cascade
from cascadekit.saving import format_1, states
from cascadekit.saving.format_1 import cascades
from cascadekit.saving.format_1.converters import REBUILDERS, STATES
from cascadekit.saving.known import PATHS
from cascadekit.saving.names import IMPORTED, KNOWN, Name, find_all, name_of
from cascadekit.saving.objects import fill
from cascadekit.saving.reader import Arrays, Reader

_KNOWN_NOW_AS = {
    "Candidate": "candidate",
    "Cascade": "cascade",
    "CascadeSearch": "search",
    "Columns": "schema",
    "Encoder": "encoder",
    "Metric": "metric",
    "QuadraticSurface": "quadratic surface",
    "Table": "table",
    "Trial": "trial",
}
# These names stood for scikit-learn's own classes, and now for subclasses that standardise.
_PLAIN_CLASSES = {
    "ica": "FastICA",
    "lasso": "Lasso",
    "lda": "LinearDiscriminantAnalysis",
    "linear": "LinearRegression",
    "logistic": "LogisticRegression",
    "mlp": "MLPRegressor",
    "mlp_classifier": "MLPClassifier",
    "naive_bayes": "GaussianNB",
    "pca": "PCA",
    "ridge": "Ridge",
    "select_k_best": "SelectKBest",
    "svc": "SVC",
    "svr": "SVR",
}
_KNOWN_BY_PATH = {path: name for name, path in PATHS.items()}


def read_format_1(state: Any, arrays: Arrays, names: list[Name], trusted: Iterable[Any]) -> Any:
    """Return the model of a file, with the training table that it holds."""
    _import_converters()
    alive = [name for name in names if _old_name(name) not in REBUILDERS]
    found = dict(zip(alive, find_all(list(map(_name_today, alive)), trusted), strict=True))
    # A class that is gone is known by its old name alone.
    code = [found[name] if name in found else _old_name(name) for name in names]
    old_names = {item: _old_name(name) for name, item in found.items() if isinstance(item, type)}
    return _Format1Reader(arrays, code, old_names).decode(state)


@cache
def _import_converters() -> None:
    for module in pkgutil.iter_modules(format_1.__path__):
        import_module(f"{format_1.__name__}.{module.name}")


def _old_name(name: Name) -> str | None:
    """Return the name by which converters call a class, or None for a stranger's helper."""
    if name.kind != IMPORTED:
        return name.name
    module, _, own_name = name.name.partition(":")
    return own_name if module.partition(".")[0] in ("cascadekit", "cascadekit_plugins") else None


def _name_today(name: Name) -> Name:
    if name.kind == KNOWN:
        return Name(KNOWN, _KNOWN_NOW_AS.get(name.name, name.name))
    if (name.kind, name.plugin) == ("stage", "cascadekit") and name.name in _PLAIN_CLASSES:
        return Name(KNOWN, _PLAIN_CLASSES[name.name])
    if name.kind == IMPORTED and name.name in _KNOWN_BY_PATH:
        return Name(KNOWN, _KNOWN_BY_PATH[name.name])
    return name


class _Format1Reader(Reader):
    def __init__(self, arrays: Arrays, code: list[Any], old_names: dict[type, str | None]) -> None:
        super().__init__(arrays, code)
        self._old_names = old_names

    def _object(self, how: str, cls: Any, arguments: Any, state: Any, contents: list[Any]) -> Any:
        if not isinstance(cls, str):
            return super()._object(how, cls, arguments, state, contents)
        return self._build(lambda old: REBUILDERS[cls](dict(old or {})), [state])

    def _fill(self, made: Any, state: Any, items: list[Any], pairs: list[Any]) -> None:
        cls = type(made)
        if type(state) is not dict:
            super()._fill(made, state, items, pairs)
            return
        if isinstance(made, Cascade):
            cascades.fill_cascade(made, state)
            return
        if not states.declares_state(cls):
            fill(made, state, items, pairs)
            return
        convert = self._converter(cls)
        is_fitted = any(name.endswith("_") for name in state)
        converted = convert(dict(state)) if convert is not None and is_fitted else None
        states.restore_from_attributes(made, state, converted)

    def _converter(self, cls: type) -> Any:
        """Find the converter of a class, or of the base class whose state it reads."""
        for base in cls.__mro__:
            name = self._old_names.get(base) or _old_name(name_of(base))
            if name in STATES:
                return STATES[name]
            if base is states.state_author(cls):
                break
        return None

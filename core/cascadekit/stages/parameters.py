"""The decorator that makes a class a scikit-learn estimator with checked parameters."""

import functools
import inspect
import math
import sys
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import attrs
from sklearn.base import BaseEstimator
from sklearn.base import clone as sklearn_clone

from cascadekit.errors import ParameterError
from cascadekit.stages.standardized import Standardized

T = TypeVar("T")


class Rule(NamedTuple):
    """A kind of value that a parameter accepts, in words and as a test."""

    words: str
    test: Callable[[Any], bool]


def _bounded(kind: type, words: str, low: float, high: float, above: bool) -> Rule:
    if low > -math.inf:
        words += f" above {low}" if above else f" of at least {low}"
    if high < math.inf:
        words += f" up to {high}"

    def test(value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, kind):
            return False
        size: Any = value
        if above and size == low:
            return False
        return low <= size <= high and math.isfinite(size)

    return Rule(words, test)


def integer(low: float = -math.inf, high: float = math.inf) -> Rule:
    """Return a rule for `param` that accepts a whole number from `low` to `high`."""
    return _bounded(Integral, "a whole number", low, high, above=False)


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Rule:
    """Return a rule for `param`: a finite number from `low`, or `above` it, to `high`."""
    return _bounded(Real, "a number", low, high, above)


def one_of(*options: object) -> Rule:
    """Return a rule for `param` that accepts these texts, numbers or None."""
    return Rule(
        " or ".join(map(repr, options)),
        lambda value: (value is None or isinstance(value, str | Real)) and value in options,
    )


def param(default: Any, *rules: Rule) -> Any:
    """Declare a parameter of a `component`, which must meet one of `rules` when fitting starts.

    The default is always accepted.
    """
    return attrs.field(default=default, metadata={"rules": rules})


@dataclass_transform(eq_default=False)
def component(cls: type[T]) -> type[T]:
    """Make a class's annotated attributes its parameters, by scikit-learn's rules.

    The constructor only stores them. They are checked when fitting starts.
    """
    if fit := vars(cls).get("fit"):

        @functools.wraps(fit)
        def checked_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
            check_params(self)
            return fit(self, *args, **kwargs)

        cls.fit = checked_fit  # type: ignore[attr-defined]
    # With slots, an estimator would lose its fitted state when pickled.
    return attrs.define(cls, slots=False, eq=False, repr=False, on_setattr=attrs.setters.NO_OP)


def check_params(estimator: object) -> None:
    """Refuse a parameter that meets none of its rules, and a class that forgot `@component`."""
    cls = type(estimator)
    _require_constructor(cls)
    for field in getattr(cls, "__attrs_attrs__", ()):
        rules = field.metadata.get("rules")
        value = getattr(estimator, field.name, None)
        if rules and value is not field.default and not any(rule.test(value) for rule in rules):
            accepted = " or ".join(rule.words for rule in rules)
            raise ParameterError(
                f"The parameter {field.name!r} of {cls.__name__} must be {accepted}: got {value!r}."
            )


def _require_constructor(cls: type) -> None:
    has_constructor = "__attrs_attrs__" in vars(cls) or "__init__" in vars(cls)
    # In a stranger's estimator, an annotation need not mean a parameter.
    is_ours = attrs.has(cls) or hasattr(cls, "cross_fitted")
    if has_constructor or not is_ours:
        return
    for name, annotation in _own_annotations(cls).items():
        is_state = name.endswith("_") or name.startswith("_") or "ClassVar" in str(annotation)
        if not is_state:
            raise ParameterError(
                f"{cls.__name__} declares the parameter {name!r} but is not decorated with "
                "@component, so the parameter would be lost."
            )


def _own_annotations(cls: type) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        import annotationlib

        # They are evaluated on request, and may name what is imported for type checkers alone.
        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF)
    return vars(cls).get("__annotations__", {})


SCALARS = frozenset({type(None), bool, int, float, str})


def stored_params(estimator: Any) -> dict[str, Any] | None:
    """Return `get_params(deep=False)` quickly, or None if the class has a method of its own."""
    cls: Any = type(estimator)
    if getattr(cls, "get_params", None) is not BaseEstimator.get_params:
        return None
    return {name: getattr(estimator, name) for name in _parameter_names(cls)}


@lru_cache(maxsize=512)
def _parameter_names(cls: type) -> list[str]:
    """Return a constructor's parameters. Cached, since inspecting costs more than a small fit."""
    parameters = inspect.signature(cls).parameters.values()
    return sorted(p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))


def clone(value: T) -> T:
    """Return an unfitted copy, as `sklearn.clone` does, without inspecting plain estimators."""
    cls = type(value)
    if cls in SCALARS:
        return value
    if isinstance(value, list | tuple) and cls in (list, tuple):
        return cls(map(clone, value))  # type: ignore[call-arg]
    if getattr(cls, "__sklearn_clone__", None) is BaseEstimator.__sklearn_clone__:
        state = vars(value)
        if "__attrs_attrs__" in vars(cls):
            names = [field.name for field in cls.__attrs_attrs__]  # type: ignore[attr-defined]
            return cls(**{name: clone(state[name]) for name in names})
        only_stores = cls.__module__.startswith("sklearn.") or isinstance(value, Standardized)
        has_state = any(name.startswith("_") or name.endswith("_") for name in state)
        if only_stores and not has_state:
            copy = object.__new__(cls)
            vars(copy).update({name: clone(item) for name, item in state.items()})
            return copy
    if cls.__module__ == "catboost.core" and hasattr(value, "get_params"):
        # Its `get_params` gives copies, so `sklearn.clone` refuses it if a parameter is a list.
        return cls(**value.get_params())
    return sklearn_clone(value, safe=False)

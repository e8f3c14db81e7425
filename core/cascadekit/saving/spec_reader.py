"""Builds a model from a parsed spec, keeping track of the entry that is being read."""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cascadekit.cascade import Cascade
from cascadekit.errors import GraphError, hint
from cascadekit.graph import wiring
from cascadekit.graph.node import OPTIONS, Node, resolve
from cascadekit.saving.known import FUNCTIONS, PATHS, PLAIN_ESTIMATORS, SPLITTERS
from cascadekit.saving.names import IMPORTED, Name, find_all, untrusted
from cascadekit.saving.objects import caches_on_disk
from cascadekit.stages.parameters import Rule, check_params, integer, one_of
from cascadekit_registry import active_registry

MAX_DEPTH = 60

CASCADE_KEYS = {
    "cv": Rule(
        "a number of folds of at least 2, a splitter or a list of splits",
        lambda cv: (
            integer(2).test(cv)
            or isinstance(cv, list | tuple)
            or type(cv).__name__ in SPLITTERS.split()
        ),
    ),
    "groups": Rule("a column's name", lambda name: isinstance(name, str)),
    "measured": Rule(
        "a column's name or a list of them", lambda names: isinstance(names, str | list | tuple)
    ),
    "kinds": Rule("a table of columns and their kinds", lambda kinds: isinstance(kinds, dict)),
    "feeding": one_of("nested", "flat"),
    "n_jobs": integer(),
    "random_state": integer(0),
}
_NODE_KEYS = ("name", "after", *OPTIONS)
_MODEL_FORMS = ("stage", "stages", "steps", "recipe")
_VALUE_FORMS = ("none", "tuple", "array", "pairs", "splitter", "function", "diffusion_model")
FORMS = (*_MODEL_FORMS, *_VALUE_FORMS)
"""A table with one of these keys stands for something other than a dict."""

_NO_MEMORY = "A spec cannot set `memory`, a folder of pickles. Set it on the model instead."


class _Located(GraphError):
    """An error that names its entry already."""


class SpecReader:
    """Reads one spec. `label` begins each error."""

    def __init__(self, label: str, trusted: Iterable[Any] = ()) -> None:
        self._trusted = trusted
        self._label, self._count = label, 0
        self._path: list[str] = []

    def read(self, spec: Any) -> Any:
        """Return the model."""
        try:
            with self._at(""):
                return self._model(spec)
        except _Located as error:
            raise GraphError(*error.args) from error.__cause__

    @contextmanager
    def _at(self, step: str) -> Iterator[None]:
        self._path.append(step)
        try:
            if len(self._path) > MAX_DEPTH:
                raise GraphError(f"It is nested more than {MAX_DEPTH} levels deep.")
            yield
        except _Located:
            raise
        except Exception as error:  # A recipe or a constructor may answer a wrong value in any way.
            where = "".join(self._path).lstrip(".")
            raise _Located(f"{self._label}{where and ', at '}{where}: {error}") from error
        finally:
            self._path.pop()

    def _model(self, table: Any, also: Collection[str] = ()) -> Any:
        _expect(table, dict, "a table")
        self._count += 1
        wiring.check_size(self._count - 1)
        if "stages" in table:
            return self._cascade(table, also)
        if "steps" in table:
            return self._pipeline(table, also)
        if "recipe" in table:
            _only(table, ["recipe", "params", *also])
            recipe = active_registry().load("recipe", _name(table, "recipe"))
            params = self._params(table, {}, None)
            if "memory" in params:
                raise GraphError(_NO_MEMORY)
            return recipe(**params)
        _only(table, [*_MODEL_FORMS, "params", *also])
        if "stage" not in table and "name" not in table:
            raise GraphError("It needs `stages`, `stage`, `steps` or `recipe`.")
        name = _name(table, "stage" if "stage" in table else "name")
        made = pkgutil.resolve_name(PATHS[name])() if name in PLAIN_ESTIMATORS else resolve(name)
        return self._configured(made, table)

    def _configured(self, made: Any, table: dict[str, Any]) -> Any:
        defaults = made.get_params(deep=False) if hasattr(made, "get_params") else {}
        # LightGBM takes more parameters than it lists, and CatBoost lists only those that are set.
        signature = inspect.signature(type(made)).parameters.values()
        is_open = any(p.kind is p.VAR_KEYWORD for p in signature) and bool(defaults)
        known = dict.fromkeys([*defaults, *(p.name for p in signature if p.default is None)])
        params = self._params(table, defaults, None if is_open else known)
        if "memory" in params and caches_on_disk(made):
            raise GraphError(_NO_MEMORY)
        if params:
            made.set_params(**params)
        check_params(made)
        return made

    def _params(
        self, table: dict[str, Any], defaults: dict[str, Any], known: Collection[str] | None
    ) -> dict[str, Any]:
        with self._at(".params"):
            given = _expect(table.get("params", {}), dict, "a table")
            if known is not None:
                _only(given, known, "parameter")
            params = self._values(given)
        for key, value in params.items():
            if type(value) is list and type(defaults.get(key)) is tuple:
                params[key] = tuple(value)
        return params

    def _cascade(self, table: dict[str, Any], also: Collection[str]) -> Cascade:
        if "memory" in table:
            raise GraphError(_NO_MEMORY)
        _only(table, ["stages", *CASCADE_KEYS, *also])
        kinds: dict[str, str] = {}

        def node(entry: dict[str, Any]) -> Node:
            stage, feeder = self._model(entry, _NODE_KEYS), entry.get("feeder")
            if isinstance(feeder, dict):
                with self._at(".feeder"):
                    feeder = self._model(feeder)
            after = _names(entry, "after", str)
            columns = _names(entry, "columns", str | int)
            target = _name(entry, "target") if entry.get("target") is not None else None
            learns = _name(entry, "learns") if entry.get("learns") is not None else None
            averaging = {key: entry[key] for key in ("refit", "seeds") if key in entry}
            name = _own_name(entry)
            made = Node.of(name, stage, after, feeder, columns, target, learns, **averaging)
            kinds[made.name] = wiring.build_stage(made, kinds, None, False).kind
            return made

        nodes = self._entries(table, "stages", node)
        wiring.build_stages(nodes, wiring.task_of_graph(nodes))
        settings = self._values({key: table[key] for key in CASCADE_KEYS if key in table})
        settings = {key: value for key, value in settings.items() if value is not None}
        for key, value in settings.items():
            if not CASCADE_KEYS[key].test(value):
                raise GraphError(f"`{key}` must be {CASCADE_KEYS[key].words}: got {value!r}.")
        return Cascade(tuple(nodes), **settings)

    def _pipeline(self, table: dict[str, Any], also: Collection[str]) -> Any:
        from sklearn.pipeline import Pipeline

        _only(table, ["steps", *also])
        return Pipeline(
            self._entries(table, "steps", lambda e: (_own_name(e), self._model(e, ["name"])))
        )

    def _entries(self, table: dict[str, Any], key: str, read: Callable[[Any], Any]) -> list[Any]:
        with self._at(f".{key}"):
            entries = _expect(table[key], list, f"a list of tables, each begun by [[{key}]]")
            wiring.check_size(len(entries))
            if not entries:
                raise GraphError("The list is empty.")
        done = []
        for number, entry in enumerate(entries):
            name = entry.get("name") if isinstance(entry, dict) else None
            with self._at(f".{key}[{number}]" + (f" ({name!r})" if name else "")):
                done.append(read(_expect(entry, dict, "a table")))
        return done

    def _values(self, table: dict[str, Any]) -> dict[str, Any]:
        return {key: self._value(value, f".{key}") for key, value in table.items()}

    def _value(self, value: Any, step: str) -> Any:
        if not isinstance(value, list | dict):
            return value
        with self._at(step):
            if isinstance(value, list):
                return [self._value(item, f"[{number}]") for number, item in enumerate(value)]
            form = next((key for key in FORMS if key in value), None)
            if form is None:
                return self._values(value)
            return self._model(value) if form in _MODEL_FORMS else self._special(form, value)

    def _special(self, form: str, table: dict[str, Any]) -> Any:
        _only(table, [form, "params"] if form in ("splitter", "diffusion_model") else [form])
        if form == "none":
            return None
        if form == "diffusion_model":
            found = active_registry().load("diffusion model", _name(table, form))
            return found(**self._params(table, {}, None)) if isinstance(found, type) else found
        if form == "function":
            return self._function(_name(table, form))
        if form == "splitter":
            splitter = _listed(_name(table, form), SPLITTERS, form)
            return splitter(**self._params(table, {}, inspect.signature(splitter).parameters))
        makers: dict[str, Any] = {"tuple": tuple, "array": np.array, "pairs": dict}
        return makers[form](self._value(_expect(table[form], list, "a list"), f".{form}"))

    def _function(self, path: str) -> Any:
        if ":" not in path:
            return _listed(path, FUNCTIONS, "function")
        names = [Name(IMPORTED, path)]
        if lacking := untrusted(names, self._trusted):
            raise GraphError(
                f"Unknown function {path!r}. If you trust the spec's author and this function, "
                f"pass trusted={lacking!r} to from_spec (on the command line, fit --trust)."
            )
        return find_all(names, self._trusted)[0]


def _listed(name: str, names: str, what: str) -> Any:
    if name not in names.split():
        raise GraphError(f"Unknown {what} {name!r}. {hint(name, names.split())}")
    return pkgutil.resolve_name(PATHS[name])


def _expect(value: Any, kind: type, words: str) -> Any:
    if not isinstance(value, kind):
        raise GraphError(f"Expected {words}: got {repr(value)[:60]}.")
    return value


def _only(table: dict[str, Any], known: Collection[str], what: str = "key") -> None:
    for key in table:
        if key not in known:
            raise GraphError(f"Unknown {what} {key!r}. {hint(key, known)}")


def _name(table: dict[str, Any], key: str) -> str:
    return _expect(table[key], str, f"a name as `{key}`")


def _own_name(entry: dict[str, Any]) -> str:
    key = next((key for key in ("name", "stage", "recipe") if key in entry), None)
    if key is None:
        raise GraphError("It needs a `name`.")
    return _name(entry, key)


def _names(entry: dict[str, Any], key: str, kind: Any) -> list[Any] | None:
    given = entry.get(key)
    if given is None:
        return None
    items = given if isinstance(given, list) else [given]
    return [_expect(item, kind, f"a name or a list of names as `{key}`") for item in items]

"""Rebuilds a model from what `Writer` made of it."""

import io
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.arrays import Array
from cascadekit.saving import cascades, states
from cascadekit.saving.boosters import booster_format
from cascadekit.saving.forms import FORMS
from cascadekit.saving.objects import create, fill
from cascadekit.state import SavedState

Arrays = tuple[io.BufferedIOBase, int]
"""A stream at the first of the arrays, and how many bytes they take."""

_UNFINISHED = object()


class Reader:
    """Decodes one model, which can come to use no class or function outside `code`."""

    def __init__(self, arrays: Arrays, code: list[Any]) -> None:
        self._stream, self._bytes_left = arrays
        self._code = code
        self._seen: list[Any] = []
        self._dtypes: dict[str, np.dtype[Any]] = {}

    def decode(self, node: Any) -> Any:
        """Return the value that a piece of JSON stands for."""
        if type(node) is dict:
            made = self._keep({})
            for key, item in node.items():
                made[key] = self.decode(item) if type(item) in (list, dict) else item
            return made
        if type(node) is not list:
            return node
        match node:
            case ["array", description, shape, order]:
                return self._keep(self._array(self._dtype(description), shape, order))
            case ["same", number]:
                if self._seen[number] is _UNFINISHED:
                    raise ValueError("a value is needed to make itself")
                return self._seen[number]
            case ["tuple", *items]:
                return tuple(self._items(items))
            case ["list", *items]:
                made = self._keep([])
                made.extend(self._items(items))
                return made
            case ["pairs", *pairs]:
                made = self._keep({})
                made.update(map(self._items, pairs))
                return made
            case ["cells", shape, *items]:
                if math.prod(shape) != len(items):
                    raise ValueError("an array has the wrong number of cells")
                made = self._keep(np.empty(shape, object))
                made.reshape(-1)[:] = np.fromiter(self._items(items), object, len(items))
                return made
            case ["float", text]:
                return float(text)
            case ["code", number]:
                return self._code[number]
            case ["dtype", description]:
                return self._keep(self._dtype(description))
            case ["new" | "call" as how, number, arguments, state, *contents]:
                return self._object(how, self._code[number], arguments, state, contents)
            case ["state", number, parameters, saved]:
                return self._saveable(self._code[number], parameters, saved)
            case ["estimator", parameters, saved]:
                return self._saveable(SklearnAdapter, parameters, saved)
            case ["booster", number, state] if booster := booster_format(self._code[number]):
                return self._build(partial(booster.read, self._code[number]), [state])
            case ["cascade", number, settings, fitted]:
                cls = self._code[number]
                made = self._build(lambda given: cascades.create(cls, given), [settings])
                if fitted is not None:
                    cascades.restore(made, SavedState(self.decode(fitted)))
                return made
            case [str(tag), *parts] if tag in FORMS:
                return self._build(FORMS[tag].join, parts)
        raise ValueError(f"a value of the unknown form {str(node[:1])[:40]}")

    def _object(self, how: str, cls: Any, arguments: Any, state: Any, contents: list[Any]) -> Any:
        made = self._build(lambda *given: create(how, cls, list(given)), arguments)
        items, pairs = contents or ([], [])
        self._fill(made, self.decode(state), self._items(items), list(map(self._items, pairs)))
        return made

    def _fill(self, made: Any, state: Any, items: list[Any], pairs: list[Any]) -> None:
        if states.declares_state(type(made)):
            states.restore_from_attributes(made, state or {})
        else:
            fill(made, state, items, pairs)

    def _saveable(self, cls: Any, parameters: Any, saved: Any) -> Any:
        made = self._build(lambda given: states.create(cls, given), [parameters])
        states.restore(made, self.decode(saved))
        return made

    def _items(self, nodes: list[Any]) -> list[Any]:
        return [self.decode(node) if type(node) in (list, dict) else node for node in nodes]

    def _keep(self, value: Any) -> Any:
        self._seen.append(value)
        return value

    def _build(self, maker: Any, parts: list[Any]) -> Any:
        number = len(self._seen)  # The writer numbers a value before its parts.
        self._keep(_UNFINISHED)
        self._seen[number] = maker(*self._items(parts))
        return self._seen[number]

    def _dtype(self, description: Any) -> np.dtype[Any]:
        key = str(description)
        if key not in self._dtypes:
            self._dtypes[key] = descr_to_dtype(description)
        return self._dtypes[key]

    def _array(self, dtype: np.dtype[Any], shape: list[int], order: Any) -> Array:
        if dtype.hasobject or min(shape, default=0) < 0:
            raise ValueError("an array has an impossible type or shape")
        size = math.prod(shape) * dtype.itemsize
        if size > self._bytes_left:
            raise ValueError("an array is larger than the rest of the file")
        cells = np.empty(size, np.uint8)
        if self._stream.readinto(cells.data) < size:
            raise ValueError("an array is cut short")
        self._bytes_left -= size
        return cells.view(dtype).reshape(shape, order=order)

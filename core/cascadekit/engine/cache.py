"""The bounded store of finished fits and outputs."""

import os
import sys
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from cascadekit.engine.disk import DiskStore
from cascadekit.errors import ParameterError
from cascadekit.stages.parameters import SCALARS

MISSING: Any = object()
_WEIGH_EVERY_SECONDS = 0.1
_BYTES_PER_OBJECT = 64
_SAMPLED_MEMBERS = 4


class Cache:
    """Remembers fits by their content, dropping the least recently used first.

    Pass one as `memory=` to share fits between calls. That holds for stages whose code is from an
    installed distribution, or declares a `code_version`. Others are shared within one call only.
    Cascades that share a `Cache` share the objects in `stages_`, so copy one before changing it.

    Args:
        folder: Where to keep fits on disk as well. Keep it private: it holds pickles, and loading
            a pickle can run code.
        max_bytes: The size limit in memory.
        max_disk_bytes: The size limit of the folder.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        max_bytes: int = 2**30,
        max_disk_bytes: int = 2**32,
    ) -> None:
        self.folder = folder
        self.max_bytes = max_bytes
        self.max_disk_bytes = max_disk_bytes
        self.call: str | None = None
        self.outlives_call = True
        self._disk = None if folder is None else DiskStore(folder, max_disk_bytes)
        self._values: OrderedDict[str, Any] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._unweighed: list[str] = []
        self._weighed_at = time.monotonic()
        self._lock = threading.Lock()

    @classmethod
    def of(cls, memory: Any) -> "Cache":
        """Open `memory` for one call of `fit`, `evaluate` or a search, unless it is open already.

        The result has the same contents, and a new `call` id for the keys of this call alone.
        """
        if memory is None or isinstance(memory, str | os.PathLike):
            opened = cls(memory)
            opened.outlives_call = memory is not None
        elif not isinstance(memory, Cache):
            raise ParameterError(f"memory must be None, a folder or a Cache: got {memory!r}.")
        elif memory.call is not None:
            return memory
        else:
            opened = cls.__new__(cls)
            vars(opened).update(vars(memory))
        opened.call = uuid.uuid4().hex
        return opened

    def get(self, key: str, durable: bool = True) -> Any:
        """Return the value, or `MISSING`. A `durable` one is looked for on disk too."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        if self._disk is None or not durable:
            return MISSING
        value = self._disk.get(key, MISSING)
        if value is not MISSING:
            self.put(key, value, durable=False)
        return value

    def put(self, key: str, value: Any, durable: bool = True) -> None:
        """Remember a value and, if it is `durable`, write it to disk too."""
        if self._disk is not None and durable:
            self._disk.put(key, value)
        with self._lock:
            self._values[key] = value
            self._unweighed.append(key)
            # Measuring sizes costs as much as a small fit, so do it at intervals. The cache can
            # exceed its limit only by what is added in one interval.
            if time.monotonic() - self._weighed_at > _WEIGH_EVERY_SECONDS:
                self._trim()

    def size(self) -> int:
        """Return the bytes held in memory."""
        with self._lock:
            return self._trim()

    def _trim(self) -> int:
        self._sizes.update({key: _weigh(self._values[key]) for key in self._unweighed})
        self._unweighed.clear()
        total = sum(self._sizes.values())
        while total > self.max_bytes:
            oldest, _ = self._values.popitem(last=False)
            total -= self._sizes.pop(oldest)
        self._weighed_at = time.monotonic()
        return total

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("folder", "max_bytes", "max_disk_bytes")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Cache.__init__(self, **state)


def _weigh(root: Any) -> int:
    """Estimate the bytes of an object from the arrays and text that it would pickle."""
    total = 0
    waiting = [(root, 1)]  # Each object, with how many like it it stands for.
    seen = {}  # It holds the objects, so that no other gets the id of one.
    while waiting:
        item, count = waiting.pop()
        total += count * _BYTES_PER_OBJECT
        if isinstance(item, str | bytes):
            total += count * len(item)
        if type(item) in SCALARS or id(item) in seen or isinstance(item, type):
            continue
        seen[id(item)] = item
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            total += count * item.nbytes
            continue
        parts = _parts_of(item)
        kinds = set(map(type, parts))
        if kinds.issubset(SCALARS):  # Such as a vocabulary: sum it in one call.
            total += count * sum(map(sys.getsizeof, parts))
        elif len(kinds) == 1 and isinstance(parts[0], BaseEstimator):
            # Some of an ensemble's members stand for the rest. The first is weighed first, and
            # for itself alone, so that what they share counts once.
            step = 1 + len(parts) // _SAMPLED_MEMBERS
            waiting += [(member, count * step) for member in parts[1::step]]
            waiting.append((parts[0], count))
        else:
            waiting += [(part, count) for part in parts]
    return total


def _parts_of(item: Any) -> Sequence[Any]:
    if isinstance(item, list | tuple):
        return item
    if isinstance(item, np.ndarray):
        return list(item.flat)
    if isinstance(item, dict):
        return list(item.values())
    try:
        return [item.__getstate__()]
    except Exception:  # What cannot be pickled can still be cached in memory.
        return []

"""Keeps what was learned from one set of rows, for the other stages that train on it."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Any

MAX_BYTES = 2**27


class Memo:
    """Values by key, up to `MAX_BYTES`. The oldest go first, and a copy starts empty."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()

    def get(self, key: Hashable) -> Any:
        """Return the value of `key`, or None."""
        return self._entries.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """Keep a value that takes about `size` bytes."""
        with self._lock:
            if key in self._entries or size > MAX_BYTES:
                return
            self._entries[key] = (value, size)
            self._bytes += size
            while self._bytes > MAX_BYTES:
                self._bytes -= self._entries.popitem(last=False)[1][1]

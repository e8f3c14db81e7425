"""A folder of cached values with a size limit, safe for several processes at once."""

import hashlib
import os
import pickle
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from cascadekit.errors import ParameterError

_SUFFIX = ".cascadekit-fit"
_PARTIAL = ".cascadekit-partial"
_CHECKSUM_BYTES = 32
# A partial file of this age was left by a process that was killed.
_ABANDONED_SECONDS = 3600


class DiskStore:
    """One file per value, written under another name and then renamed, so no lock is needed."""

    def __init__(self, folder: str | os.PathLike[str], max_bytes: int) -> None:
        self.folder = Path(folder).expanduser()
        self.max_bytes = max_bytes
        self._until_trim = 0

    def _path(self, key: str) -> Path:
        return self.folder / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)

    def get(self, key: str, default: Any) -> Any:
        """Return the stored value. A missing or damaged file gives `default`."""
        path = self._path(key)
        with suppress(Exception):
            content = path.read_bytes()
            payload = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == _checksum(key, payload):
                with suppress(OSError):
                    path.touch()
                return pickle.loads(payload)
        return default

    def put(self, key: str, value: Any) -> None:
        """Store a value, unless it cannot be pickled or is larger than the whole store."""
        try:
            payload = pickle.dumps(value)
        except (pickle.PicklingError, AttributeError, TypeError):
            return
        if len(payload) > self.max_bytes:
            return
        partial = self.folder / (uuid.uuid4().hex + _PARTIAL)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(key, payload) + payload)
        except OSError as error:
            raise ParameterError(f"Cannot write to memory={str(self.folder)!r}: {error}") from error
        try:
            partial.replace(self._path(key))
        except OSError:
            # Windows refuses while another process reads the old file. The fit itself is sound.
            with suppress(OSError):
                partial.unlink()
            return
        self._until_trim -= len(payload) + _CHECKSUM_BYTES
        if self._until_trim < 0:
            self._trim()

    def _trim(self) -> None:
        """Delete the least recently used files, leaving a tenth of the limit free to fill."""
        files = []
        for path in self.folder.iterdir():
            with suppress(OSError):  # Another process may delete a file at any moment.
                status = path.stat()
                if path.suffix == _SUFFIX:
                    files.append((status.st_mtime_ns, status.st_size, path))
                elif path.suffix == _PARTIAL and time.time() - status.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        self._until_trim = self.max_bytes // 10
        total = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if total + self._until_trim <= self.max_bytes:
                break
            with suppress(OSError):
                path.unlink()
            total -= size


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()

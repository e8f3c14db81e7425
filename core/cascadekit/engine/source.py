"""Hashes the source files behind a module, so that a changed plugin misses the disk cache."""

import hashlib
import sys
from functools import lru_cache
from pathlib import Path


def source_hash(module: str | None) -> str:
    """Hash the whole package, since a stage's behaviour also lives in the modules it calls."""
    package = vars(sys.modules.get((module or "").partition(".")[0], sys.modules["builtins"]))
    files = [path for top in package.get("__path__", ()) for path in Path(top).rglob("*.py")]
    if not files and Path(package.get("__file__") or "").is_file():
        files = [Path(package["__file__"])]
    stamps = tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(files))
    return f"{package.get('__version__')}{_contents(stamps)}"


@lru_cache(maxsize=64)
def _contents(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path, *_ in stamps)).hexdigest()

"""What importing and compiling add to a learner's first fit, which no recorded time includes."""

from importlib import import_module
from pathlib import Path

LOADING_SECONDS = 0.3


def setup_seconds(module: str, seconds: float) -> float:
    """Return `seconds` if numba has yet to compile a module's kernels, or the time to load them."""
    loaded = import_module(f"cascadekit_plugins.{module}")
    source = Path(str(loaded.__file__))
    kernels = [item for item in vars(loaded).values() if hasattr(item, "py_func")]
    if any(kernel.signatures for kernel in kernels):
        return 0.0
    folder = kernels[0].stats.cache_path
    indexes = Path(folder).glob(f"{source.stem}.*.nbi") if folder else ()
    is_cached = any(index.stat().st_mtime >= source.stat().st_mtime for index in indexes)
    return LOADING_SECONDS if is_cached else seconds

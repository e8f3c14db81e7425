"""The readable part of a file: what the model is, and what it needs in order to load."""

import platform
from functools import cache
from importlib import import_module, metadata
from typing import Any

from cascadekit.cascade import Cascade
from cascadekit.errors import ModelFileError
from cascadekit.graph.node import Node
from cascadekit.saving.cascades import schema_to_save
from cascadekit.saving.names import untrusted
from cascadekit.saving.writer import Writer
from cascadekit_registry import active_registry

FORMAT = 3

_BOOSTERS = ("catboost", "lightgbm", "xgboost")
_MODULES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "scikit-learn": "sklearn",
    "pandas": "pandas",
    **{name: name for name in _BOOSTERS},
}


def describe(model: Any, written: Writer) -> dict[str, Any]:
    """Return the manifest of a model that has been encoded."""
    state, code = vars(model), written.code
    cascade = state.get("best_cascade_", model)
    columns, target = state.get("columns_"), state.get("target_")
    if isinstance(cascade, Cascade) and columns is not None:
        columns = schema_to_save(cascade, written.keep_data)
    labels = {id(item): str(name) for name, item in code.items()}
    used = {name.plugin for name in code} | _named_plugins(cascade)
    installed = _plugins()
    packages = {str(getattr(item, "__module__", "")).partition(".")[0] for item in code.values()}
    libraries = [name for name in _MODULES if name not in _BOOSTERS or name in packages]
    return {
        "format": FORMAT,
        "model": type(model).__name__,
        "graph": [_node(n, labels) for n in cascade.stages] if isinstance(cascade, Cascade) else [],
        "columns": [*map(str, getattr(columns, "names", state.get("feature_names_in_", ())))],
        "categories": {k: [*map(str, v)] for k, v in getattr(columns, "levels", {}).items() if v},
        "task": getattr(target, "task", None),
        "outputs": list(getattr(target, "names", ())),
        "keeps_data": written.has_data,
        "holds_rows": list(written.holding_rows),
        "python": platform.python_version(),
        "libraries": {name: _version(name) for name in ["cascadekit", *libraries]},
        "plugins": {name: installed[name] for name in sorted(used - {"", "cascadekit"})},
        "needs_trust": untrusted(list(code)),
        "code": [name._asdict() for name in code],
    }


def _node(node: Node, labels: dict[int, str]) -> dict[str, Any]:
    described = {
        "name": node.name,
        "stage": labels[id(type(node.stage))],
        "after": list(node.after),
        "feeder": labels[id(type(node.feeder))] if node.feeder else None,
        "columns": [*map(str, node.columns or ())],
    }
    return node.given_options() | {key: value for key, value in described.items() if value}


def _named_plugins(model: Any) -> set[str]:
    """Find the plugins that a model uses by name alone, as in `BestOf(metric="mine")`."""
    entries = [
        entry
        for entry in active_registry().entries()
        if entry.distribution != "cascadekit" and entry.kind in ("metric", "diffusion model")
    ]
    params = model.get_params() if entries and hasattr(model, "get_params") else {}
    return {
        entry.distribution
        for entry in entries
        for key, value in params.items()
        if isinstance(value, str)
        and key.endswith(entry.kind.split()[-1])
        and value.partition("+")[0] == entry.name  # A diffusion model may have modifiers.
    }


def check_format(manifest: Any) -> None:
    """Refuse what is no manifest, and one from a later release."""
    number = manifest.get("format") if isinstance(manifest, dict) else None
    if type(number) is not int or number < 1:
        raise ModelFileError("It is not a model written by cascadekit's save: it has no format.")
    if number > FORMAT:
        raise ModelFileError(
            f"It has format {number}, which is newer than this cascadekit "
            f"({_version('cascadekit')}, format {FORMAT}) can read. Upgrade cascadekit."
        )


def differences(manifest: dict[str, Any]) -> list[str]:
    """Name each version that differs from the file's. Refuse if something is not there at all."""
    saved = manifest["libraries"] | manifest["plugins"]
    here = {name: _version(name) for name in manifest["libraries"]} | _plugins()
    if missing := [name for name in saved if here.get(name) is None]:
        raise ModelFileError(" ".join(_absence(name, saved[name]) for name in missing))
    if "xgboost" in saved and _series(here["xgboost"]) < _series(saved["xgboost"]):
        # It would read the model without complaint, and predict something else.
        raise ModelFileError(
            f"It was saved with xgboost {saved['xgboost']}, and {here['xgboost']} cannot be relied "
            "on to read the models of later versions. Upgrade xgboost."
        )
    return [
        f"{name} {version} (here {here[name]})"
        for name, version in saved.items()
        if version != here[name]
    ]


def _series(version: str | None) -> list[int]:
    """Return a version's major and minor number."""
    return [int(number) for number in str(version).split(".")[:2]]


def _absence(name: str, version: str) -> str:
    needs = f"It needs {name} {version}".strip()
    if faults := [p.message for p in active_registry().problems if p.distribution == name]:
        return f"{needs}, which is installed but failed to load: {faults[0]}."
    if _installed(name):
        return f"{needs}, which is installed but not loaded. Check CASCADEKIT_PLUGINS."
    return f"{needs}, which is not installed. Install that distribution."


def _plugins() -> dict[str, str]:
    return {entry.distribution: entry.version for entry in active_registry().entries()}


def _version(library: str) -> str | None:
    if library not in _MODULES:
        return _installed(library)
    try:
        return import_module(_MODULES[library]).__version__
    except ImportError:
        return None


@cache
def _installed(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None

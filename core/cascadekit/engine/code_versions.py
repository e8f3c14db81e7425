"""Says which version of a class or function this is, where that can be known for sure.

A fit may outlive its call only if all of its code has a version. Other code can change in ways
that no inspection finds: through a global, a module that it imports, or a file that it reads.
"""

import re
import sys
import time
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cascadekit.digest import digest

_OWN_PACKAGES = ("cascadekit", "cascadekit_plugins", "cascadekit_registry")

# A file that is newer than this may differ from the code that is running.
_LOADED_AT = time.time()
# An installer may write a few files just after its list of them.
_INSTALL_SECONDS = 2


def version_of(code: Any) -> str | None:
    """Return the version of a class or function, or None if it has none that can be relied on.

    Code from an installed distribution has that distribution's version. Other code has the
    `code_version` that its author declares on it.
    """
    declared = getattr(code, "__dict__", {}).get("code_version")
    if declared is not None:
        # A class or function defined inside a function may depend on that call's arguments.
        is_made_by_a_call = "<locals>" in code.__qualname__
        return None if is_made_by_a_call else f"declared {declared!r}"
    module = getattr(code, "__module__", None) or type(code).__module__
    return _module_version(module) if _is_defined_in(code, module) else None


def _is_defined_in(code: Any, module: str) -> bool:
    """Tell a module's own code from a wrapper that borrowed its name, or a class made later."""
    name = getattr(code, "__qualname__", "")
    if "<" in name:
        return False
    home = getattr(code, "__globals__", {}).get("__name__", module)
    if home != module and _module_version(home) is None:
        return False
    # `type(name, bases, ...)` credits a class to the module of its metaclass.
    if isinstance(code, type) and module == "abc":
        return hasattr(sys.modules[module], name)
    return True


@cache
def _module_version(module: str) -> str | None:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None)
    if package in _OWN_PACKAGES:
        return own_version()
    if file is None:
        return sys.version if package in sys.builtin_module_names else None
    path = Path(file)
    if package in sys.stdlib_module_names and path.is_relative_to(sys.base_prefix):
        return sys.version
    for folder in path.parents[: module.count(".") + 2]:
        listed_as = path.relative_to(folder).as_posix()
        for record in folder.glob("*.dist-info/RECORD"):
            if f"\n{listed_as}," in _listing(record):
                return _distribution_version(record)
    return None


@cache
def _listing(record: Path) -> str:
    """Return the list of the files that a distribution installed, each with its hash."""
    return "\n" + record.read_text(encoding="utf-8")


@cache
def _distribution_version(record: Path) -> str | None:
    """Return None for a distribution that was edited in place, or replaced under this process."""
    installed_at = record.stat().st_mtime
    names = re.findall(r"^(.+\.py),", _listing(record), re.MULTILINE)
    sources = filter(Path.exists, (record.parents[1] / name for name in names))
    edited = any(source.stat().st_mtime > installed_at + _INSTALL_SECONDS for source in sources)
    if edited or installed_at >= _LOADED_AT:
        return None
    # The files' hashes also tell two builds of one version apart.
    requirements = _requirement_versions(metadata.PathDistribution(record.parent))
    return digest(_listing(record), requirements)


def _requirement_versions(distribution: metadata.Distribution) -> list[tuple[str, str]]:
    """Return the installed version of all that a distribution needs, at any depth."""
    versions: dict[str, str] = {}
    waiting = _required_names(distribution)
    while waiting:
        name = waiting.pop()
        if name not in versions:
            versions[name], required = _version_and_requirements(name)
            waiting += required
    return sorted(versions.items())


@cache
def _version_and_requirements(name: str) -> tuple[str, list[str]]:
    try:
        distribution = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return "absent", []
    return distribution.version, _required_names(distribution)


def _required_names(distribution: metadata.Distribution) -> list[str]:
    always = [line for line in distribution.requires or () if "extra ==" not in line]
    return [re.split(r"[^\w.-]", line)[0] for line in always]


@cache
def own_version() -> str | None:
    """Name cascadekit's own source and libraries, so that a checkout serves as an install does."""
    packages = filter(None, map(find_spec, _OWN_PACKAGES))
    folders = [Path(package.origin).parent for package in packages if package.origin]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    if any(file.stat().st_mtime >= _LOADED_AT for file in files):
        return None
    libraries = [_version_and_requirements(name)[0] for name in ("numpy", "scipy", "scikit-learn")]
    return digest(*(file.read_bytes() for file in files), libraries, sys.version)

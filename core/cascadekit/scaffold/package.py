"""Checks a plugin's name, and fills in the templates."""

import keyword
import re
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from cascadekit.errors import ParameterError
from cascadekit_registry import CONTRACT_VERSION

FILES = (
    "pyproject.toml",
    "README.md",
    "src/$package/__init__.py",
    "src/$package/hooks.py",
    "src/$package/stages.py",
    "src/$package/release.py",
    "tests/conftest.py",
    "tests/test_plugin.py",
)


def write_package(folder: Path) -> list[Path]:
    """Write a plugin named after a new or empty folder, and return its files."""
    words = _words(folder.resolve().name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ParameterError(f"{str(folder)!r} exists already. Choose another name, or move it.")
    written = []
    for name in FILES:
        path = folder / Template(name).substitute(words)
        template = files(__package__) / "templates" / f"{path.name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(template.read_text("utf-8")).substitute(words), "utf-8")
        written.append(path)
    return written


def _words(name: str) -> dict[str, str]:
    """Return what the templates' placeholders stand for, if `name` can be a package's."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_.][A-Za-z0-9]+)*", name):
        raise ParameterError(
            f"{name!r} cannot name a package. Begin with a letter, and use only letters and "
            "digits with single hyphens between them, as in cascadekit-acme."
        )
    package = re.sub(r"[-.]", "_", name.lower())
    installed = find_spec(package)
    # An empty folder of that name, such as the one to be filled, has no origin.
    is_installed = installed is not None and bool(installed.origin)
    if is_installed or package in sys.stdlib_module_names or keyword.iskeyword(package):
        raise ParameterError(
            f"The name {package!r} is taken by Python or by an installed package. "
            "Choose another, such as cascadekit-acme."
        )
    prefix = package.removeprefix("cascadekit_")
    return {"name": name, "package": package, "prefix": prefix, "contract": str(CONTRACT_VERSION)}

"""Everything public is in the API reference."""

import re
from importlib import import_module
from pathlib import Path

PACKAGES = [
    "cascadekit",
    "cascadekit.design",
    "cascadekit.domain",
    "cascadekit.plots",
    "cascadekit.report",
    "cascadekit.search",
    "cascadekit.testing",
    "cascadekit_plugins",
    "cascadekit_plugins.release",
    "cascadekit_registry",
]
PUBLIC = [f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__]


def test_the_reference_lists_each_name_once():
    pages = (Path(__file__).parents[1] / "docs").glob("api*.md")
    listed = re.findall(r"^::: (\S+)", "".join(page.read_text() for page in pages), re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC)


def test_the_architecture_names_each_folder_of_the_core_and_no_other_file():
    root = Path(__file__).parents[1]
    core = root / "core" / "cascadekit"
    page = (root / "docs" / "architecture.md").read_text()
    assert [
        path.parent.name
        for path in core.glob("*/__init__.py")
        if f"`{path.parent.name}/`" not in page
    ] == []
    assert [
        name for name in re.findall(r"`(\w+/\w+\.py)`", page) if not (core / name).exists()
    ] == []

"""Plugins for tests: in memory, or on disk as an installer would leave them."""

from types import SimpleNamespace

from cascadekit_registry import hookimpl

HOOKS = """
from cascadekit_registry import hookimpl

@hookimpl
def register_stages(register):
    register({name!r}, {target!r})
"""


def plugin_of(**stages):
    @hookimpl
    def register_stages(register):
        for name, target in stages.items():
            register(name, target)

    return SimpleNamespace(register_stages=register_stages)


def install(folder, distribution, source, version="1.0"):
    """Write a one-module distribution, and return the module's name."""
    module = distribution.lower().replace("-", "_").replace(".", "_")
    (folder / f"{module}.py").write_text(source)
    (info := folder / f"{module}-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {distribution}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[cascadekit]\nplugin = {module}\n")
    return module

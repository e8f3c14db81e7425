"""A pytest fixture. Import it in `conftest.py`."""

from collections.abc import Iterator

import pytest

from cascadekit_registry import Registry, use_registry


@pytest.fixture
def isolated_registry() -> Iterator[Registry]:
    """The active registry for one test: the built-ins, and no other installed plugin.

    Add yours with `isolated_registry.add_plugin(module, "distribution", "version")`.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CASCADEKIT_PLUGINS", "")
        registry = Registry().discover()
    with use_registry(registry):
        yield registry

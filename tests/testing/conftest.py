from cascadekit.testing import isolated_registry  # noqa: F401

"""Plugin hooks and discovery for cascadekit. Imports nothing heavy."""

from cascadekit_registry.hooks import CONTRACT_VERSION, Register, hookimpl
from cascadekit_registry.registry import (
    Entry,
    PluginFault,
    Registry,
    RegistryError,
    active_registry,
    use_registry,
)

__all__ = [
    "CONTRACT_VERSION",
    "Entry",
    "PluginFault",
    "Register",
    "Registry",
    "RegistryError",
    "active_registry",
    "hookimpl",
    "use_registry",
]

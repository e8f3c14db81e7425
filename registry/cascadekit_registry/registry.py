"""Finds plugins and keeps what they register, along with what went wrong."""

import difflib
import os
import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Self

import pluggy

from cascadekit_registry import hooks

ALLOW_LIST = "CASCADEKIT_PLUGINS"


class RegistryError(ValueError):
    """A name is unknown, or what it stands for cannot be imported."""


class Entry(NamedTuple):
    """One registered name. `target` is the object or its import string."""

    kind: str
    name: str
    target: object
    distribution: str
    version: str


class PluginFault(NamedTuple):
    """Why a plugin, or one of its names, was left out."""

    distribution: str
    version: str
    message: str


class Registry:
    """Names of stages, diffusion models, recipes, metrics and commands. Starts empty."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], Entry] = {}
        self._loaded: dict[tuple[str, str], Any] = {}
        self.problems: list[PluginFault] = []

    def discover(self) -> Self:
        """Add the installed plugins.

        `CASCADEKIT_PLUGINS`, where set, lists the distributions that may load besides
        cascadekit itself, separated by commas.
        """
        listed = os.environ.get(ALLOW_LIST)
        allowed = {hooks.PROJECT, *map(_normal, (listed or "").split(","))}
        found = [
            (point.dist.name, point.dist.version, point)
            for point in entry_points(group=hooks.PROJECT)
            if point.dist
        ]
        # A fixed order, ours first, so that a clash of names ends the same way everywhere.
        found.sort(key=lambda item: (item[0] != hooks.PROJECT, item[0], item[2].name))
        for distribution, version, point in found:
            if listed is not None and _normal(distribution) not in allowed:
                continue
            try:
                plugin = point.load()
            except (Exception, SystemExit) as error:
                message = f"cannot import {point.value}: {_describe(error)}"
                self.problems.append(PluginFault(distribution, version, message))
            else:
                self.add_plugin(plugin, distribution, version)
        return self

    def add_plugin(self, plugin: object, distribution: str = "local", version: str = "") -> None:
        """Call a plugin's hooks. A fault goes to `problems` and stops nothing else.

        Args:
            plugin: A module or object with `hookimpl` functions.
            distribution: The name under which it is listed.
            version: That distribution's version.
        """
        try:
            entries = _collect(plugin, distribution, version)
        except (Exception, SystemExit) as error:
            self.problems.append(PluginFault(distribution, version, _describe(error)))
            return
        for entry in entries:
            first = self._entries.setdefault((entry.kind, entry.name), entry)
            if first is not entry:
                message = f"{entry.kind} {entry.name!r} is already taken by {first.distribution}"
                self.problems.append(PluginFault(distribution, version, message))

    def entries(self, kind: str | None = None) -> list[Entry]:
        """List the names of one kind, such as `"stage"`, or all, in order. Imports nothing."""
        return [entry for _, entry in sorted(self._entries.items()) if kind in (None, entry.kind)]

    def entry(self, kind: str, name: str) -> Entry:
        """Look a name up. An unknown one is refused with its near matches."""
        if (kind, name) in self._entries:
            return self._entries[kind, name]
        known = [entry.name for entry in self.entries(kind)]
        near = difflib.get_close_matches(str(name).lower(), known)
        hint = (
            f"Did you mean {' or '.join(map(repr, near))}?"
            if near
            else "`cascadekit plugins` lists the known names."
        )
        faults = "".join(
            f" Plugin {p.distribution} has a fault: {p.message}." for p in self.problems
        )
        raise RegistryError(f"Unknown {kind} {name!r}. {hint}{faults}")

    def load(self, kind: str, name: str) -> Any:
        """Return the object behind a name, importing it if need be."""
        if (kind, name) not in self._loaded:
            entry = self.entry(kind, name)
            target = entry.target
            try:
                loaded = pkgutil.resolve_name(target) if isinstance(target, str) else target
            except (Exception, SystemExit) as error:
                raise RegistryError(
                    f"The {kind} {name!r} of {entry.distribution} cannot be imported: "
                    f"{_describe(error)}"
                ) from error
            self._loaded[kind, name] = loaded
        return self._loaded[kind, name]


def _collect(plugin: object, distribution: str, version: str) -> list[Entry]:
    contract = getattr(plugin, "CASCADEKIT_CONTRACT", hooks.CONTRACT_VERSION)
    if contract != hooks.CONTRACT_VERSION:
        raise RegistryError(
            f"{distribution} is written for plugin contract {contract}, "
            f"and this cascadekit has contract {hooks.CONTRACT_VERSION}"
        )
    # A manager of its own, so that a misspelt hook is blamed on this plugin alone.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin, distribution)
    manager.check_pending()
    entries: list[Entry] = []
    for hook, kind in hooks.KINDS.items():

        def register(name: str, target: object, kind: str = kind) -> None:
            if not isinstance(name, str) or not name:
                raise RegistryError(f"the name of a {kind} must be text, not {name!r}")
            entries.append(Entry(kind, name, target, distribution, version))

        getattr(manager.hook, hook)(register=register)
    return entries


def _normal(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution.strip().lower())


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


_overrides: list[Registry] = []


@cache
def _installed() -> Registry:
    return Registry().discover()


def active_registry() -> Registry:
    """Return the registry that resolves names: the installed plugins, unless overridden."""
    return _overrides[-1] if _overrides else _installed()


@contextmanager
def use_registry(registry: Registry) -> Iterator[Registry]:
    """Resolve names through `registry` inside the block, in every thread."""
    _overrides.append(registry)
    try:
        yield registry
    finally:
        _overrides.pop()

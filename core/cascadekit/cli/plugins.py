"""`cascadekit plugins`: what is registered, by whom, and what failed to load."""

from __future__ import annotations

import os
from typing import Any

import click

from cascadekit.cli.support import json_option, note, print_facts, print_json, print_table, say
from cascadekit.errors import hint
from cascadekit_registry import CONTRACT_VERSION, Entry, PluginFault, RegistryError, active_registry
from cascadekit_registry.hooks import KINDS
from cascadekit_registry.registry import ALLOW_LIST


@click.command()
@click.argument("name", required=False)
@click.option("--kind", type=click.Choice(list(KINDS.values())), help="Show only this kind.")
@click.option("--check", is_flag=True, help="Import everything listed, and fail on any error.")
@json_option
def plugins(name: str | None, kind: str | None, check: bool, as_json: bool) -> None:
    """List what the installed plugins provide, or the parameters of NAME.

    The list imports no stage, so a fault inside a stage's module shows only with --check.
    CASCADEKIT_PLUGINS, where set, names the distributions that may load.

    \b
    Examples:
      cascadekit plugins
      cascadekit plugins --kind recipe --json
      cascadekit plugins my_stage
    """
    registry = active_registry()
    kinds = list(KINDS.values())  # Stages come first there, and most users look for those.
    entries = sorted(registry.entries(kind), key=lambda entry: kinds.index(entry.kind))
    if name is not None:
        found = [entry for entry in entries if entry.name == name]
        if not found:
            known = hint(name, (entry.name for entry in entries))
            raise click.ClickException(f"No {kind or 'plugin entry'} is named {name!r}. {known}")
        _show([_details(entry) for entry in found], as_json)
        return
    problems = [*registry.problems, *(_import_problems(entries) if check else ())]
    rows = [_row(entry) for entry in entries]
    if as_json:
        errors = [problem._asdict() for problem in problems]
        print_json({"contract": CONTRACT_VERSION, "plugins": rows, "errors": errors})
    else:
        _print_rows(rows)
        say(f"Plugin contract {CONTRACT_VERSION}. Load errors: {len(problems) or 'none'}.")
        for problem in problems:
            say(f"  {problem.distribution} {problem.version}: {problem.message}")
    if ALLOW_LIST in os.environ:
        note(f"{ALLOW_LIST}={os.environ[ALLOW_LIST]} keeps any other plugin from loading.")
    if check and problems:
        raise click.ClickException(f"{len(problems)} load error(s).")


def _row(entry: Entry) -> dict[str, Any]:
    return {key: getattr(entry, key) for key in ("kind", "name", "distribution", "version")}


def _import_problems(entries: list[Entry]) -> list[PluginFault]:
    problems = []
    for entry in entries:
        try:
            active_registry().load(entry.kind, entry.name)
        except RegistryError as error:
            problems.append(PluginFault(entry.distribution, entry.version, str(error)))
    return problems


def _details(entry: Entry) -> dict[str, Any]:
    import inspect

    from cascadekit.adapters.adapter import as_stage
    from cascadekit.graph.node import resolve
    from cascadekit.stages.feeder import Feeder

    found = active_registry().load(entry.kind, entry.name)
    details = _row(entry)
    parameters: list[dict[str, Any]] = []
    if entry.kind == "stage":
        made = resolve(entry.name)
        stage = made if isinstance(made, Feeder) else as_stage(made)
        found = type(made)
        details |= {"role": stage.kind, "task": getattr(stage, "task", None)}
        fields = getattr(found, "__attrs_attrs__", ())
        rules = {field.name: field.metadata.get("rules", ()) for field in fields}
        defaults = made.get_params(deep=False) if hasattr(made, "get_params") else {}
        parameters = [
            {"name": k, "default": v, "accepts": " or ".join(r.words for r in rules.get(k, ()))}
            for k, v in defaults.items()
        ]
    elif entry.kind == "diffusion model":
        bounds = (found() if isinstance(found, type) else found).parameters
        parameters = [{"name": k, "low": low, "high": high} for k, (low, high) in bounds.items()]
    elif entry.kind == "recipe":
        given = inspect.signature(found).parameters.values()
        parameters = [
            {"name": p.name, "default": p.default} for p in given if p.default is not p.empty
        ]
    summary = (inspect.getdoc(getattr(found, "function", found)) or "").partition("\n\n")[0]
    return details | {"summary": " ".join(summary.split()), "parameters": parameters}


def _show(described: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(described)
        return
    for details in described:
        rows = details.pop("parameters")
        print_facts({key.capitalize(): value for key, value in details.items() if value})
        say()
        for row in rows:
            if "default" in row:
                row["default"] = repr(row["default"])
        _print_rows(rows)


def _print_rows(rows: list[dict[str, Any]]) -> None:
    import pandas as pd

    if rows:
        print_table(pd.DataFrame(rows))
        say()

"""Models as the user names them: a recipe, a spec or a saved file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cascadekit.errors import ParameterError
from cascadekit.io.names import matches

if TYPE_CHECKING:
    from cascadekit.cli.support.training import Choice, TrainingTable
    from cascadekit.io.sheet import Sheet

_OPTIONS = {"measured": "--measured", "kinds": "--kind"}


def load_model(path: Path, trust: Sequence[str] = ()) -> Any:
    """Open a saved model. If it needs more than `trust`, the error lists the options to pass."""
    from cascadekit import load
    from cascadekit.errors import UntrustedError

    try:
        return load(path, trusted=list(trust))
    except UntrustedError as error:
        options = " ".join(f"--trust {name}" for name in error.names)
        raise ParameterError(
            f"{path} uses code that no installed plugin vouches for. If you trust that code and "
            f"whoever made the file, pass {options}"
        ) from error


def recipe_model(name: str, task: str, **settings: Any) -> Any:
    """Build the unfitted model of a registered recipe."""
    from cascadekit_registry import active_registry

    return active_registry().load("recipe", name)(task=task, **settings)


def spec_model(path: Path, trusted: Sequence[str] = (), **settings: Any) -> Any:
    """Build a spec's model. Each of `settings` that the user gave replaces the spec's own."""
    from cascadekit import Cascade, CascadeBuilder, from_spec

    model = from_spec(path, trusted=trusted)
    if not isinstance(model, Cascade | CascadeBuilder):
        model = Cascade().add("model", model)
    if click.get_current_context().get_parameter_source("seed") is ParameterSource.DEFAULT:
        settings["random_state"] = None
    known = model.get_params(deep=False)
    given = {name: value for name, value in settings.items() if value is not None}
    return model.set_params(**{name: given[name] for name in given if name in known})


def configure(model: Any, table: TrainingTable, metric: str | None = None) -> Any:
    """Set a model's task, measured columns and kinds, and its metric if it chooses by one."""
    known = model.get_params(deep=False)
    settings = table.settings()
    for name in settings.keys() - known.keys():
        raise ParameterError(f"{type(model).__name__} cannot be used with {_OPTIONS[name]}.")
    if metric is not None and "metric" in known:
        settings["metric"] = metric
    if "task" in known:
        settings["task"] = table.task
    return model.set_params(**settings)


def table_for(
    specs: Sequence[Any], choice: Choice, sheet: Sheet, metric: str | None = None
) -> TrainingTable:
    """Read the table for the models of specs, which may settle the task and columns' roles.

    Columns are spelt as the specs spell them. The models lose their `groups`, which are to be
    passed to `fit`.
    """
    from cascadekit import Cascade, Columns
    from cascadekit.graph.node import Node

    asked: list[str] = []
    featurized: list[str] = []
    in_sheet = Columns(tuple(sheet.names), named=True)
    for model in specs:
        params = model.get_params(deep=False)
        roles = model.declared_roles()
        task = (model.task if isinstance(model, Cascade) else params.get("task")) or choice.task
        if choice.task not in (None, task):
            raise ParameterError(f"The spec is for {task}, but the task is {choice.task}.")
        kinds = params.get("kinds") or {}
        choice = choice._replace(
            task=task,
            groups=choice.groups or roles.group_column,
            measured=(*choice.measured, *roles.measured_columns),
            kinds=(*kinds.items(), *choice.kinds),
        )
        if params.get("groups"):
            model.set_params(groups=None)
        asked += roles.measured_columns
        for node in params.get("stages", ()) if isinstance(model, Cascade) else ():
            named = [column for column in node.columns or () if isinstance(column, str)]
            asked += named
            # A stage may name columns itself, as `Given` and a nested cascade do.
            offered = Columns(tuple(dict.fromkeys(named)), named=True) if named else in_sheet
            reading = Cascade((Node(node.name, node.stage),)).reading(offered)
            if not reading.placed and (named or not node.columns):
                asked += reading.chosen
                featurized += reading.verbatim
    spelt = {own: name for name in asked for own in matches(sheet.names, name)}
    verbatim = [own for own in spelt if spelt[own] in featurized]
    table = choice.table(sheet, spelt, metric, verbatim).renamed(spelt)
    # A position in a spec counts among the features, and a pipeline would learn from anything.
    columns = Columns(tuple(table.X.columns), named=True)
    readings = [Cascade().add("spec", model).reading(columns) for model in specs]
    if any(reading.placed or reading.untouched for reading in readings):
        return table.without_unused(kept=asked)
    return table

"""`cascadekit fit`: from a table to a saved model."""

import time
from pathlib import Path
from typing import Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Choice, Reading, TrainingTable
from cascadekit.cli.support.models import counts_columns

DEFAULT_RECIPE = "ccm"
FLATTERING = (
    "The search chose this model by these same folds, so its scores flatter it: "
    "they are no estimate of future error."
)


@click.command()
@click.argument("data", type=INPUT)
@support.training_options
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="MODEL", help="Save it here.")
@click.option("--recipe", metavar="NAME", help=f"A registered recipe.  [default: {DEFAULT_RECIPE}]")
@click.option("--spec", type=INPUT, metavar="FILE", help="A graph, in TOML or JSON.")
@click.option(
    "--search",
    type=click.FloatRange(0, 1e7, min_open=True),
    metavar="SECONDS",
    help="Search this long for a good graph. How far it gets depends on the machine.",
)
@click.option(
    "--candidates",
    type=click.IntRange(1),
    metavar="N",
    help="Search through this many graphs. Without --search, the result repeats exactly.",
)
@click.option(
    "--score",
    is_flag=True,
    help="Also fit once per fold, which gives held-out scores and makes intervals quick.",
)
@support.folds_option
@support.seed_option
@support.jobs_option
@support.json_option
@support.report_option
@support.reading_options
def fit(
    data: Path,
    choice: Choice,
    output: Path,
    recipe: str | None,
    spec: Path | None,
    search: float | None,
    candidates: int | None,
    score: bool,
    folds: int | None,
    seed: int,
    jobs: int | None,
    as_json: bool,
    report: Path | None,
    reading: Reading,
) -> None:
    """Fit a model to a table, and save it.

    \b
    Examples:
      cascadekit fit trials.csv --target Strength --output strength.cascade
      cascadekit fit trials.xlsx --target Strength --groups Batch --drop Notes \\
          --search 30 --output strength.cascade --report strength.html
      cascadekit fit trials.csv --target Grade --spec graph.toml -o grade.cascade
    """
    context = click.get_current_context()
    searching = search is not None or candidates is not None
    if (recipe is not None) + (spec is not None) + searching > 1:
        context.fail("Give only one of --recipe, --spec and --search.")
    sheet = reading.open(data)
    settings = {"cv": folds, "n_jobs": jobs, "random_state": seed}
    if spec is not None:
        if context.get_parameter_source("seed") is click.core.ParameterSource.DEFAULT:
            settings["random_state"] = None
        model = support.spec_model(spec, **settings)
        table, made = _table_for(model, choice, sheet), f"spec {spec.name}"
    else:
        table = choice.table(sheet)
        settings = {name: value for name, value in settings.items() if value is not None}
        if searching:
            from cascadekit import CascadeSearch

            model, made = CascadeSearch(search, candidates, table.task, **settings), "search"
        else:
            model = support.recipe_model(recipe or DEFAULT_RECIPE, table.task, **settings)
            made = f"recipe {recipe or DEFAULT_RECIPE}"
    _fit(model, table, searching)
    _finish(model, table, made, score, data, output, as_json, report)


def _table_for(model: Any, choice: Choice, sheet: Any) -> TrainingTable:
    """Read the table that a spec's model needs: the spec decides the task, and may name groups."""
    task = getattr(model, "task", None)
    if task and choice.task not in (None, task):
        raise click.UsageError(f"The spec is for {task}, but --task is {choice.task}.")
    groups = getattr(model, "groups", None)
    if groups:
        model.set_params(groups=None)
    choice = choice._replace(task=task or choice.task, groups=choice.groups or groups)
    table = choice.table(sheet, support.columns_named(model, sheet.names))
    if task is None and "task" in model.get_params(deep=False):
        model.set_params(task=table.task)
    if counts_columns(model):
        table = table._replace(X=table.X[[name for name in sheet.names if name in table.X]])
    return table


def _fit(model: Any, table: TrainingTable, searching: bool) -> None:
    with support.progress("Searching" if searching else "Fitting") as advance:
        if searching:
            start, tried = time.monotonic(), []

            def report(trial: Any) -> None:
                tried.append(trial)
                by_time = (time.monotonic() - start) / (model.time_budget or float("inf"))
                advance(min(max(by_time, len(tried) / (model.max_candidates or 1e9)), 0.99), 1)

            model.set_params(progress=report)
        model.fit(table.X, table.y, groups=table.groups)
        if searching:
            model.set_params(progress=None)
        advance(1, 1)


def _finish(
    model: Any,
    table: TrainingTable,
    made: str,
    score: bool,
    data: Path,
    output: Path,
    as_json: bool,
    report: Path | None,
) -> None:
    from cascadekit import fitted_cascade, save
    from cascadekit.report.sections import held_out_scores, split_of

    cascade = fitted_cascade(model)
    stages = [node.name for node in cascade.stages]
    facts = table.facts() | {"Model": f"{made}: {', '.join(stages)}"}
    result = table.summary() | {"model": made, "stages": stages}
    if hasattr(model, "trials_"):
        result["candidates"] = sum(trial.status != "skipped" for trial in model.trials_)
        facts["Search"] = f"{result['candidates']} graphs tried"
    # Before the folds are fitted as well, so that a failure there loses no model.
    save(model, output)
    caveat = "" if model is cascade else FLATTERING
    if score or report:
        with support.progress("Fitting the folds"):
            scores = held_out_scores(cascade)
        save(model, output)
        facts["Split"] = result["split"] = split_of(cascade)
        result["selection_scores" if caveat else "held_out_scores"] = scores
    if report:
        from cascadekit.report import Report, add_graph, add_potency, add_predictions

        with support.progress("Writing the report"):
            page = Report(f"A model of {table.y.name}", data.name)
            page.section("Data").facts(facts)
            add_graph(page, cascade, caveat)
            add_predictions(page, cascade)
            add_potency(page, cascade)
            page.save(report)
    if as_json:
        support.print_json(result | {"output": str(output)})
        return
    support.print_facts(facts | {"Saved": output})
    if score or report:
        support.say()
        support.print_table(scores, caveat or "Held-out scores of each stage:", "undefined")

"""`cascadekit fit`: from a table to a saved model."""

import time
from pathlib import Path
from typing import Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Choice, Reading, TrainingTable

DEFAULT_RECIPE = "ccm"
FLATTERING = (
    "This graph was chosen by its scores on these same rows, so they flatter it: "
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
    settings: dict[str, Any] = {"cv": folds, "n_jobs": jobs, "random_state": seed}
    if spec is not None:
        model = support.spec_model(spec, **settings)
        table, made = support.table_for([model], choice, sheet), f"spec {spec.name}"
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
    support.keep_units(model, sheet)
    _finish(model, table, made, score, data, output, as_json, report)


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
    caveat = "" if model is cascade else FLATTERING
    if hasattr(model, "trials_"):
        result["graphs_tried"] = sum(trial.status != "skipped" for trial in model.trials_)
        facts["Search"] = f"{result['graphs_tried']} graphs tried"
        model = cascade  # The graphs that lost are of no use in the file.
    # Before the folds are fitted as well, so that a failure there loses no model.
    save(model, output)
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
            add_predictions(page, cascade, remark=caveat)
            add_potency(page, cascade)
            page.save(report)
    if as_json:
        support.print_json(result | {"output": str(output)})
        return
    support.print_facts(facts | {"Saved": output})
    if score or report:
        support.say()
        support.print_table(scores, caveat or "Held-out scores of each stage:", "undefined")

"""`cascadekit fit`: from a table to a saved model."""

import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Choice, Reading, TrainingTable
from cascadekit.errors import TrainingRowsWarning

DEFAULT_RECIPE = "auto"
FLATTERING = (
    "This graph was chosen by its scores on these same rows, so they flatter it. "
    "`cascadekit compare` scores the choosing too."
)


@click.command()
@click.argument("data", type=INPUT)
@support.training_options
@click.option("-o", "--output", type=OUTPUT, required=True, metavar="MODEL", help="Save it here.")
@click.option("--recipe", metavar="NAME", help=f"A registered recipe.  [default: {DEFAULT_RECIPE}]")
@click.option("--spec", type=INPUT, metavar="FILE", help="A graph, in TOML or JSON.")
@click.option(
    "--search",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Search this long for a good graph. How far it gets depends on the machine.",
)
@click.option(
    "--candidates",
    type=click.IntRange(1),
    metavar="N",
    help="Search through this many graphs. Without --search, the result repeats exactly.",
)
@click.option("--score", is_flag=True, help="Print each stage's held-out scores.")
@support.metric_option
@support.keep_data_option
@click.option(
    "--intervals/--no-intervals",
    default=True,
    help="Whether the file gives prediction intervals. They take one more fit for each fold.",
)
@support.folds_option
@support.seed_option
@support.jobs_option
@support.json_option
@support.report_option
@support.trust_option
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
    metrics: tuple[str, ...],
    keep_data: bool,
    intervals: bool,
    folds: int | None,
    seed: int,
    jobs: int | None,
    as_json: bool,
    report: Path | None,
    trust: tuple[str, ...],
    reading: Reading,
) -> None:
    """Fit a model to a table, and save it.

    \b
    Examples:
      cascadekit fit trials.csv --target Strength --output strength.cascade
      cascadekit fit trials.xlsx --target Strength --groups Batch --drop Notes \\
          --search 30 --output strength.cascade --report strength.html
      cascadekit fit trials.csv --target Release --measured Size -o release.cascade
      cascadekit fit trials.csv --target Grade --spec graph.toml -o grade.cascade
    """
    searching = search is not None or candidates is not None
    if sum([recipe is not None, spec is not None, searching]) > 1:
        click.get_current_context().fail("Give only one of --recipe, --spec and --search.")
    sheet = reading.open(data)

    from cascadekit import CascadeSearch, fitted_cascade

    settings: dict[str, Any] = {"cv": folds, "n_jobs": jobs, "random_state": seed}
    settings = {name: value for name, value in settings.items() if value is not None}
    metric = metrics[0] if metrics else None
    specs = [] if spec is None else [support.spec_model(spec, trust, **settings)]
    table = support.table_for(specs, choice, sheet, metric)
    table.check_metrics(metrics)
    if spec is not None:
        model = specs[0]
        made = f"spec {spec.name}"
    elif searching:
        model = CascadeSearch(search, candidates, **settings)
        made = "search"
    else:
        recipe = recipe or DEFAULT_RECIPE
        model = support.recipe_model(recipe, table.task, **settings)
        made = f"recipe {recipe}"
    _fit(support.configure(model, table, metric), table)

    cascade = fitted_cascade(model)
    stages = [node.name for node in cascade.stages]
    facts = table.facts() | {"Model": f"{made}: {', '.join(stages)}"}
    result = table.summary() | {"model": made, "stages": stages}
    tables = {}
    caveat = "" if model is cascade else FLATTERING
    if isinstance(model, CascadeSearch):
        result["graphs_tried"] = sum(trial.status != "skipped" for trial in model.trials_)
        facts["Search"] = f"{result['graphs_tried']} graphs tried"
        result["levels"] = model.levels_
        tables["What each level gained, on the search's folds:"] = model.levels_
        model = cascade  # The graphs that lost are of no use in the file.
    # Before the scores and the report, so that a failure there loses no model.
    if intervals and cascade.task == "regression":
        support.note("Fitting the folds for prediction intervals. --no-intervals skips this.")
    result |= _save(model, output, keep_data, intervals)
    # Metrics that a fixed graph cannot choose by are still worth printing.
    if score or report or metrics:
        scores = _scores(cascade, metrics)
        facts["Split"] = result["split"] = cascade.folded_.split_words(cascade.cv)
        result["selection_scores" if caveat else "held_out_scores"] = scores
        tables[caveat or "Held-out scores of each stage:"] = scores
    if report:
        _report(cascade, table, facts, caveat, metrics, data.name).save(report)
    if as_json:
        support.print_json(result)
        return
    support.print_facts(facts | {"Saved": _saved_words(result)})
    for title, rows in tables.items():
        support.say()
        support.print_table(rows, title, "undefined")


def _fit(model: Any, table: TrainingTable) -> None:
    from cascadekit import CascadeSearch

    searching = isinstance(model, CascadeSearch)
    with support.progress("Searching" if searching else "Fitting") as advance:
        if searching:
            model.set_params(progress=_follower(model.time_budget, model.max_candidates, advance))
        model.fit(table.X, table.y, groups=table.groups)
        advance(1, 1)


def _follower(
    seconds: float | None, candidates: int | None, advance: Callable[[float, float], None]
) -> Callable[[Any], None]:
    """Return a function that moves the bar after each trial, by the budget that is most used."""
    start = time.monotonic()
    tried = 0

    def follow(trial: Any) -> None:
        nonlocal tried
        tried += 1
        by_time = (time.monotonic() - start) / seconds if seconds else 0
        by_count = tried / candidates if candidates else 0
        advance(min(max(by_time, by_count), 0.99), 1)

    return follow


def _save(model: Any, output: Path, keep_data: bool, intervals: bool) -> dict[str, Any]:
    from cascadekit import read_manifest, save

    # The result says which stages hold rows, so the warning would repeat it.
    with support.progress("Saving"), warnings.catch_warnings():
        warnings.simplefilter("ignore", TrainingRowsWarning)
        save(model, output, keep_data=keep_data, intervals=intervals)
    holding = read_manifest(output)["holds_rows"]
    return {"output": str(output), "keeps_data": keep_data, "holds_rows": holding}


def _saved_words(result: dict[str, Any]) -> str:
    if result["keeps_data"]:
        return f"{result['output']}, with the training table"
    if result["holds_rows"]:
        stages = ", ".join(result["holds_rows"])
        return f"{result['output']}, in which these stages hold training rows: {stages}"
    return f"{result['output']}, without the training table"


def _scores(cascade: Any, metrics: Sequence[str]) -> Any:
    from cascadekit.report import held_out_scores

    with support.progress("Fitting the folds"):
        return held_out_scores(cascade, metrics)


def _report(
    cascade: Any,
    table: TrainingTable,
    facts: dict[str, str],
    caveat: str,
    metrics: Sequence[str],
    source: str,
) -> Any:
    from cascadekit.report import Report, add_graph, add_potency, add_predictions

    with support.progress("Writing the report"):
        page = Report(f"A model of {', '.join(table.targets)}", source)
        page.section("Data").facts(facts)
        add_graph(page, cascade, caveat, metrics=metrics)
        add_predictions(page, cascade, remark=caveat)
        add_potency(page, cascade)
    return page

"""`cascadekit optimize` and `cascadekit suggest`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Choice, Reading, bundle
from cascadekit.design.command_options import Where, Wishes, where_options, wish_options
from cascadekit.design.command_roles import (
    Surface,
    keep_to_listed,
    refuse_table_options,
    surface_options,
    training_table,
)

if TYPE_CHECKING:
    import pandas as pd

    from cascadekit.design import SurfaceSummary
    from cascadekit.design.run_sheet import RunSheet

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")


class ModelSource(NamedTuple):
    """A saved model, or a table and what to fit to it."""

    path: Path
    learner: str | None
    seed: int
    trust: tuple[str, ...]


class Results(NamedTuple):
    """How many rows are wanted, and in what form."""

    rows: int
    output: Path | None
    as_json: bool


_OPTIONS = (
    wish_options,
    where_options,
    bundle(
        "source",
        ModelSource,
        click.argument("path", metavar="MODEL|DATA", type=INPUT),
        click.option("--learner", metavar="NAME", help="Fit this registered stage to DATA first."),
        support.seed_option,
        support.trust_option,
    ),
    bundle(
        "results",
        Results,
        click.option(
            "-n",
            "--count",
            "rows",
            type=click.IntRange(1),
            default=5,
            help="How many.  [default: 5]",
        ),
        click.option("-o", "--output", type=OUTPUT, metavar="FILE", help="Also write the table."),
        support.json_option,
    ),
    support.training_options,
    support.reading_options,
)


def _design_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@surface_options
@click.option(
    "--min-pass",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="CHANCE",
    help="The least chance to meet every --limit that a recipe must have.",
)
@click.option(
    "--level",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.9,
    help="Of the intervals, or 0 for none.  [default: 0.9]",
)
@click.option(
    "--plot",
    type=OUTPUT,
    metavar="FILE.png",
    help="Draw the region that meets every --limit, or else contours, through the best recipe.",
)
@click.option(
    "--axes", multiple=True, metavar="COLUMNS", help="Two inputs to draw, or three of a mixture."
)
@support.report_option
@_design_options
def optimize(
    *,
    surface: Surface,
    min_pass: float | None,
    level: float,
    plot: Path | None,
    axes: tuple[str, ...],
    report: Path | None,
    wishes: Wishes,
    where: Where,
    source: ModelSource,
    results: Results,
    choice: Choice,
    reading: Reading,
) -> None:
    """Find the recipes with which a model reaches its goals and meets its limits.

    Give a saved MODEL, or DATA with --learner or --quadratic. A column that a --goal or a --limit
    names is a target. With limits and no goal, the safest recipe comes first.

    \b
    Examples:
      cascadekit optimize mix.cascade --goal max --constraint "water <= 0.5*cement"
      cascadekit optimize runs.csv --quadratic --goal Yield=max --limit Size=90:120
      cascadekit optimize release.cascade --limit 1=:10 --limit 7=40:60 --limit 28=80:
      cascadekit optimize release.cascade --curve 1=20,4=50,12=85 --fix polymer=PLGA
    """
    import cascadekit
    from cascadekit.design import QuadraticSurface

    if not any(wishes):
        raise click.UsageError("Say what to reach, with --limit, --goal or --curve.")
    if surface.quadratic and source.learner:
        raise click.UsageError("Give --learner or --quadratic, not both.")
    surface.check(choice)
    if axes and plot is None and report is None:
        raise click.UsageError("--axes goes with --plot or --report.")
    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("It must end in .png, .svg or .pdf.", param_hint="--plot")
    model = _model(source, wishes, where, choice, reading, surface)
    cascade = cascadekit.fitted_cascade(model)
    columns = support.find_columns(cascade.columns_.names, axes) or None
    target = wishes.target(model, choice.target)
    specs = wishes.specs(model)
    settings = where.settings(cascade)
    settings.update(
        specs=specs,
        min_pass=min_pass,
        level=level or None,
        n=results.rows,
        random_state=source.seed,
    )
    summaries = []
    between = None
    with support.progress("Searching"):
        if isinstance(model, QuadraticSurface):
            table = model.optima(target, **settings)
            between = _between_tested_values(model, target, settings, table)
            summaries = [model.summary(name) for name in cascade.target_.names]
        else:
            table = cascadekit.optimize(model, target, **settings)

    drawing = {key: settings[key] for key in ("bounds", "constraints", "log", "free", "infer")}
    drawing["columns"] = columns
    if report is not None:
        _write_report(report, source.path.name, model, table, specs, drawing)
    if specs and not table["meets_specs"].any():
        support.note("No recipe is predicted to meet every limit. These come nearest.")
    elif min_pass is not None and table["p_pass"].max() < min_pass:
        support.note(f"No recipe has a chance of {min_pass:g} to pass. These come nearest.")
    _show(table, "Best inputs", results, summaries, between)
    # Last, so that inputs that span no plane still get their recipes.
    if plot is not None:
        _draw(plot, model, table, specs, drawing)


@click.command()
@click.option(
    "--strategy",
    type=click.Choice(["improvement", "uncertainty"]),
    help="By default, improvement if there is a goal or a limit.",
)
@_design_options
def suggest(
    *,
    strategy: str | None,
    wishes: Wishes,
    where: Where,
    source: ModelSource,
    results: Results,
    choice: Choice,
    reading: Reading,
) -> None:
    """Suggest the next experiments to run.

    Give DATA, a sheet that may have only its header, or a MODEL that was saved with --keep-data.
    The first runs are spread evenly, and later ones come from a Gaussian process or --learner.
    Add the rows of --output to DATA, fill in their results, and ask again. A run with an empty
    target is under way, and one with a word there has failed.

    \b
    Examples:
      cascadekit suggest runs.csv --target gain --goal max --bound heat=20:90 --levels salt=K,Na
      cascadekit suggest mix.cascade -n 4
    """
    import cascadekit
    from cascadekit.design.batch import LEAST_CHANCE

    runs = table = None
    if source.learner is None and source.path.suffix.lower() not in TABLE_SUFFIXES:
        refuse_table_options(choice, reading)
        model = support.load_model(source.path, source.trust)
    else:
        runs = _runs(reading.open(source.path, may_be_empty=True), wishes, where, choice)
        if source.learner is None or not runs.results:
            keep_to_listed(runs)
        table = runs.first_runs(results.rows, source.seed)
        if table is None:
            model = _fitted(runs, source, Surface())
    if table is None:
        with support.progress("Searching"):
            table = cascadekit.suggest(
                model,
                wishes.target(model, choice.target),
                specs=wishes.specs(model),
                n=results.rows,
                strategy=strategy,
                random_state=source.seed,
                **where.settings(cascadekit.fitted_cascade(model)),
                **({} if runs is None else runs.without_result(model)),
            )
    if "p_pass" in table and table["p_pass"].max() < LEAST_CHANCE:
        support.note("No run is likely to meet every limit. These have the best chance.")
    if runs is not None and results.output:
        support.write_table(runs.as_rows(table), results.output, dialect=runs.whole.dialect)
        results = results._replace(output=None)
    _show(table, "Next experiments", results)


def _model(
    source: ModelSource,
    wishes: Wishes,
    where: Where,
    choice: Choice,
    reading: Reading,
    surface: Surface,
) -> Any:
    """Return the saved model, or one that is fitted to the table."""
    if not surface.quadratic and source.learner is None:
        if source.path.suffix.lower() in TABLE_SUFFIXES:
            raise click.UsageError(
                f"{source.path.name} is a table. Give --target and --learner to fit a model to it."
            )
        refuse_table_options(choice, reading)
        return support.load_model(source.path, source.trust)
    runs = _runs(reading.open(source.path), wishes, where, choice, surface.quadratic)
    return _fitted(runs, source, surface)


def _runs(
    sheet: support.Sheet, wishes: Wishes, where: Where, choice: Choice, quadratic: bool = False
) -> RunSheet:
    from cascadekit.design.run_sheet import RunSheet

    return RunSheet(sheet, _with_responses(choice, wishes, sheet.names, quadratic), wishes, where)


def _fitted(runs: RunSheet, source: ModelSource, surface: Surface) -> Any:
    from cascadekit import Cascade
    from cascadekit.design import QuadraticSurface
    from cascadekit.design.log_scale import on_log_scale
    from cascadekit.design.suggest import LEARNERS

    data, blocks = training_table(runs, surface)
    model: Cascade | QuadraticSurface
    if surface.quadratic:
        if logged := runs.options.logged:
            support.note(f"The surface is in the plain values of {', '.join(logged)}.")
        model = surface.model(data, blocks, source.seed)
    else:
        model = Cascade(random_state=source.seed, **data.settings())
        learner = on_log_scale(source.learner or LEARNERS[data.task], runs.options.logged)
        quantities = [name for name in data.measured if data.X[name].dtype.kind in "iuf"]
        parents = {f"measured{j}": name for j, name in enumerate(quantities, 1)}
        for stage, name in parents.items():
            model = model.add(stage, learner, learns=name)
        model = model.add("model", learner, after=list(parents))
    return model.fit(data.X, data.y, groups=data.groups)


def _with_responses(choice: Choice, wishes: Wishes, names: list[str], quadratic: bool) -> Choice:
    """Make a target of each column with a goal or a limit, so that it cannot become an input."""
    wanted = [support.find_column(names, name) for name in [*choice.targets, *wishes.responses()]]
    measured = support.find_columns(names, choice.measured)
    if quadratic:
        targets = tuple(dict.fromkeys([*wanted, *measured]))
        return choice._replace(targets=targets, measured=(), task="regression")
    targets = tuple(dict.fromkeys(name for name in wanted if name not in measured))
    task = choice.task or ("regression" if wishes.limits else None)
    return choice._replace(targets=targets, task=task)


def _between_tested_values(
    surface: Any, target: Any, settings: dict[str, Any], ranked: pd.DataFrame
) -> pd.DataFrame | None:
    """Return the surface's own optimum, if the `ranked` combinations of doses do not hold it."""
    from cascadekit import optimize

    if settings["specs"] or not settings["infer"] or not surface.doses_:
        return None
    only_one: dict[str, Any] = settings | {"n": 1}
    best = optimize(surface, target, **only_one)
    predicted = [f"predicted{suffix}" for suffix in best.attrs["responses"].values()]
    return None if best.loc[0, predicted].equals(ranked.loc[0, predicted]) else best


def _draw(path: Path, model: Any, table: pd.DataFrame, specs: Any, drawing: dict[str, Any]) -> None:
    from cascadekit.design import plots

    if specs:
        figure = plots.plot_spec_region(model, specs, at=table, **drawing)
    else:
        responses = list(table.attrs["responses"])
        figure = plots.plot_contour(model, response=responses, at=table, **drawing)
    with support.replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)


def _write_report(
    path: Path, source: str, model: Any, table: pd.DataFrame, specs: Any, drawing: dict[str, Any]
) -> None:
    from cascadekit.design import QuadraticSurface
    from cascadekit.design.report import add_recipes, add_surface
    from cascadekit.report import Report

    page = Report("Recipes", source)
    add_recipes(page, model, table, specs, **drawing)
    if isinstance(model, QuadraticSurface):
        add_surface(page, model)
    page.save(path)


def _show(
    table: pd.DataFrame,
    title: str,
    results: Results,
    summaries: Sequence[SurfaceSummary] = (),
    between: pd.DataFrame | None = None,
) -> None:
    from cascadekit.design.result import OUTSIDE_NOTE

    inferred = table.attrs["inferred"]
    for sentence in inferred:
        support.note(sentence)
    if inferred:
        support.note("To lift that for an input, name it in --free.")
    notes = table.attrs.get("notes", [])
    for sentence in notes:
        support.note(sentence)
    if len(table) < results.rows:
        support.note(f"Only {len(table)} of the suitable recipes are new or differ enough.")
    if "outside_range" in table and table["outside_range"].any():
        support.note(OUTSIDE_NOTE)
    if results.output:
        support.write_table(table, results.output)
    if results.as_json:
        surfaces = {summary.target: _plain(summary) for summary in summaries}
        found = {"rows": table, "between_tested_values": between}
        support.print_json(found | {"inferred": inferred, "notes": notes, "surfaces": surfaces})
        return
    for summary in summaries:
        support.print_table(summary.anova, f"Analysis of variance: {summary.target}")
        support.say()
        support.print_table(summary.coefficients, "Coefficients, coded, with 95% intervals")
        support.say()
        support.print_facts(summary.facts())
        support.say()
    _print_recipes(table, title)
    if between is not None:
        support.say()
        _print_recipes(between, "Best inputs between the tested values")


def _print_recipes(table: pd.DataFrame, title: str) -> None:
    from cascadekit.design.result import split_result

    recipes, responses = split_result(table)
    support.print_table(recipes, title)
    if responses is not None:
        support.say()
        support.print_table(responses, "Their responses")


def _plain(summary: SurfaceSummary) -> dict[str, Any]:
    import attrs

    return attrs.asdict(summary, recurse=False)

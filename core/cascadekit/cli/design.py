"""`cascadekit optimize` and `cascadekit suggest`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, OUTPUT, Choice, Reading

_OPTIONS = (
    click.argument("source", metavar="MODEL|DATA", type=INPUT),
    click.option("--goal", metavar="max|min|VALUE|CLASS", help="What the prediction should be."),
    click.option(
        "--curve", metavar="TIME=RELEASE,...", help="A target curve, for a model of release."
    ),
    click.option(
        "--bound",
        "bounds",
        multiple=True,
        metavar="COLUMN=LOW:HIGH",
        help="An input's range. By default, that of the training rows.",
    ),
    click.option("--levels", multiple=True, metavar="COLUMN=A,B,...", help="Its allowed values."),
    click.option("--fix", multiple=True, metavar="COLUMN=VALUE", help="Hold an input at a value."),
    click.option(
        "--constraint",
        "constraints",
        multiple=True,
        metavar="TEXT",
        help="Such as 'a + b + c = 100' or 'water <= 0.5*cement'.",
    ),
    click.option(
        "-n", "--count", type=click.IntRange(1), default=5, help="How many.  [default: 5]"
    ),
    click.option("--learner", metavar="NAME", help="Fit this registered stage to DATA first."),
    click.option("-o", "--output", type=OUTPUT, metavar="FILE", help="Also write the table."),
    support.json_option,
    support.seed_option,
    support.trust_option,
    support.training_options,
    support.reading_options,
)


def _design_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@_design_options
@click.option("--quadratic", is_flag=True, help="Fit a quadratic surface to DATA, and rank doses.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.9,
    help="Of the intervals, or 0 for none.  [default: 0.9]",
)
def optimize(quadratic: bool, level: float, **options: Any) -> None:
    """Find the inputs with which a model reaches a goal.

    Give a saved MODEL, or DATA with --target and either --learner or --quadratic.

    \b
    Examples:
      cascadekit optimize mix.cascade --goal max --constraint "water <= 0.5*cement"
      cascadekit optimize release.cascade --curve 1=20,4=50,12=85 --fix polymer=PLGA
      cascadekit optimize doses.csv --target viability --quadratic --goal min -n 10
    """
    import cascadekit
    from cascadekit.design import QuadraticSurface

    if options["goal"] is None and options["curve"] is None:
        raise click.UsageError("Say what to reach, with --goal or --curve.")
    if quadratic and options["learner"]:
        raise click.UsageError("Give --learner or --quadratic, not both.")
    surface = QuadraticSurface(random_state=options["seed"]) if quadratic else None
    model, _ = _model(options, surface)
    target, settings = _target(model, options), _settings(model, options)
    settings["level"] = level or None
    with support.progress("Searching"):
        if isinstance(model, QuadraticSurface):
            table = model.optima(target, **settings)
        else:
            table = cascadekit.optimize(model, target, **settings)
    _show(table, "Best inputs", options)


@click.command()
@_design_options
@click.option(
    "--strategy",
    type=click.Choice(["improvement", "uncertainty"]),
    help="By default, improvement if there is a goal.",
)
def suggest(strategy: str | None, **options: Any) -> None:
    """Suggest the next experiments to run.

    Give a saved MODEL, or DATA with --target and --learner. Rows of DATA whose target is still
    empty count as under way. Add the results to DATA, and ask again.

    \b
    Examples:
      cascadekit suggest mix.cascade -n 4
      cascadekit suggest runs.xlsx --target yield --learner NAME --goal max --bound pH=4:8
    """
    import cascadekit

    model, pending = _model(options, None)
    target, settings = _target(model, options), _settings(model, options)
    with support.progress("Searching"):
        table = cascadekit.suggest(model, target, strategy=strategy, pending=pending, **settings)
    _show(table, "Next experiments", options)


def _model(options: dict[str, Any], model: Any) -> tuple[Any, Any]:
    """Return a fitted model, and the rows of its table that have no result yet."""
    from cascadekit import Cascade

    source: Path = options["source"]
    choice: Choice = options["choice"]
    reading: Reading = options["reading"]
    if model is None and options["learner"] is None:
        if source.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet"):
            raise click.UsageError(
                f"{source.name} is a table. Give --target and --learner to fit a model to it."
            )
        return support.load_model(source, options["trust"]), None
    sheet = reading.open(source)
    data = choice.table(sheet)
    for name, fact in data.facts().items():
        support.note(f"{name}: {fact}")
    if model is None:
        model = Cascade(random_state=options["seed"]).add("model", options["learner"])
    model.fit(data.X, data.y, groups=data.groups)
    waiting = sheet.rows.difference(data.y.index)
    return model, support.features_for(model, sheet.take(waiting)) if len(waiting) else None


def _target(model: Any, options: dict[str, Any]) -> Any:
    goal, curve, target = options["goal"], options["curve"], model.target_
    if curve is not None:
        if goal is not None or not hasattr(model, "predict_curves"):
            raise click.UsageError("--curve is for a model of release, and goes without --goal.")
        pairs = [_split(point, "--curve", "1=20,4=55") for point in curve.split(",")]
        return _once([(_number(t, "--curve"), _number(v, "--curve")) for t, v in pairs], "--curve")
    if goal is None or target.classes is not None:
        return goal
    goal = goal.lower() if goal.lower() in ("max", "min") else _number(goal, "--goal")
    named = options["choice"].target
    return goal if named is None else {support.find_column(target.names, named): goal}


def _settings(model: Any, options: dict[str, Any]) -> dict[str, Any]:
    columns = model.columns_

    def named(option: str, flag: str, example: str) -> dict[str, str]:
        pairs = (_split(item, flag, example) for item in options[option])
        return _once([(support.find_column(columns.names, n), text) for n, text in pairs], flag)

    def value(name: str, text: str, flag: str) -> Any:
        if name not in columns.levels:
            return _number(text, flag)
        return {str(level): level for level in columns.levels[name]}.get(text.strip(), text.strip())

    return {
        "bounds": {
            name: tuple(_number(end, "--bound") for end in _split(text, "--bound", "pH=4:8", ":"))
            for name, text in named("bounds", "--bound", "pH=4:8").items()
        },
        "levels": {
            name: [value(name, part, "--levels") for part in text.split(",")]
            for name, text in named("levels", "--levels", "dose=0,5,10").items()
        },
        "fixed": {
            name: value(name, text, "--fix") for name, text in named("fix", "--fix", "pH=7").items()
        },
        "constraints": options["constraints"],
        "n": options["count"],
        "random_state": options["seed"],
    }


def _once(pairs: list[tuple[Any, Any]], flag: str) -> dict[Any, Any]:
    keys = [key for key, _ in pairs]
    for key in keys:
        if keys.count(key) > 1:
            raise click.BadParameter(f"{key!r} is given twice. Keep one.", param_hint=flag)
    return dict(pairs)


def _split(text: str, flag: str, example: str, sign: str = "=") -> tuple[str, str]:
    before, found, after = text.rpartition(sign)
    if not found:
        raise click.BadParameter(f"Write it as {example}: got {text!r}.", param_hint=flag)
    return before.strip(), after.strip()


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.", param_hint=flag) from None


def _show(table: Any, title: str, options: dict[str, Any]) -> None:
    if len(table) < options["count"]:
        support.note(f"Only {len(table)} of the allowed inputs are new or differ enough.")
    if table["outside_range"].any():
        support.note("Some inputs lie outside the training range, where the model is a guess.")
    if options["output"]:
        support.write_table(table, options["output"])
    if options["as_json"]:
        support.print_json({"rows": table})
    else:
        support.print_table(table, title)

"""`cascadekit release predict`."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cascadekit.cli import support
from cascadekit_plugins.release.commands.options import (
    layout_options,
    plot_option,
    refuse_options,
    save_plot,
)

if TYPE_CHECKING:
    from cascadekit_plugins.release.forecast.cascade import ReleaseCascade
    from cascadekit_plugins.release.forecast.reading import Measurements

OF_LEARNING = (
    *("release", "wide", "split", "dose", "unit", "groups", "features", "drop", "measured"),
    *("kinds", "formulations", "seed", "jobs"),
)


def _parse_times(ctx: click.Context, param: click.Parameter, given: str | None) -> Any:
    if given is None:
        return None
    try:
        times = sorted({float(time) for time in given.split(",")})
    except ValueError:
        times = [math.nan]
    if not all(0 <= time < math.inf for time in times):
        raise click.BadParameter(f"Write times of at least 0, as in 0.5,1,7: got {given!r}.")
    return times


@click.command()
@click.argument("data", type=support.INPUT)
@click.argument("new", type=support.INPUT, required=False)
@layout_options
@click.option("--by", metavar="COLUMN", help="The column that names a profile.")
@click.option("--unit", metavar="COLUMN", help="The column that names its tablets or vessels.")
@click.option("--groups", metavar="COLUMN", help="Profiles to hold out together, such as a drug's.")
@click.option("--features", multiple=True, metavar="COLUMNS", help="Learn from these alone.")
@click.option("--drop", multiple=True, metavar="COLUMNS", help="Leave these out.")
@support.measured_option
@support.kind_option
@click.option(
    "--formulations",
    type=support.INPUT,
    metavar="FILE",
    help="A second table, with a row for each profile of DATA. They are joined on --by.",
)
@click.option("--times", callback=_parse_times, metavar="T,T,...", help="When to predict NEW.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The share of points that a band holds.  [default: 0.9]",
)
@click.option("-o", "--output", type=support.OUTPUT, metavar="FILE", help="Write the predictions.")
@click.option("--save", type=support.OUTPUT, metavar="MODEL", help="Keep the fitted model.")
@support.keep_data_option
@click.option(
    "--model", type=support.INPUT, metavar="MODEL", help="Use a saved model. DATA is then NEW."
)
@plot_option
@support.report_option
@support.json_option
@support.seed_option
@support.jobs_option
@support.trust_option
@support.reading_options
def predict(data: Path, new: Path | None, reading: support.Reading, **options: Any) -> None:
    """Learn release curves from the formulations in DATA, and predict those in NEW.

    The scores, and without NEW the predictions too, are those of profiles that were held out.

    \b
    Examples:
      cascadekit release predict long.csv --by Batch --groups Drug --report curves.html
      cascadekit release predict wide.xlsx planned.csv --wide --times 1,4,24 --save m.cascade
      cascadekit release predict planned.csv --model m.cascade --plot planned.png
    """
    from cascadekit import save
    from cascadekit_plugins.release.forecast import results

    saved = options["model"]
    if saved and new:
        raise click.UsageError("With --model, give just one table: the formulations to predict.")
    if options["times"] and not (new or saved):
        raise click.UsageError("--times is for new formulations. Give their table after DATA.")
    _refuse_idle_options(options, predicts_new=bool(new or saved))
    layout = options["layout"]
    # The forecast says this once, where each of its tables and pictures would repeat it.
    warnings.filterwarnings("ignore", "The model learned nothing after")
    # These options describe the first table. Only the labels must be read alike in the others.
    other = support.Reading(encoding=reading.encoding, decimal=reading.decimal)
    planned: support.Sheet | None
    if saved:
        planned = reading.open(data)
        model = _load(saved, options["trust"])
        if layout.scale not in (None, model.scale_):
            raise click.UsageError(
                f"The model predicts {model.scale_}, not --scale {layout.scale}."
            )
        roles, of_new = (
            {},
            {"time": layout.time, "time_unit": layout.time_unit, "by": options["by"]},
        )
    else:
        planned = other.open(new) if new else None
        model, given = _learn(data, reading, other, options)
        roles, of_new = given.roles, {}
    with support.progress("Predicting held-out profiles"):
        scores = model.held_out_scores()
    level = results.usable_level(model, options["level"])
    if planned is None:
        forecast = None
        table = results.held_out(model, given)
    else:
        forecast = results.Forecast(model, planned, options["times"], level, **of_new)
        table = forecast.table

    if options["save"]:
        save(model, options["save"], keep_data=options["keep_data"])
    if options["output"]:
        support.write_table(table, options["output"])
    if options["plot"]:
        from cascadekit_plugins.release import plot_held_out

        save_plot(plot_held_out(model) if forecast is None else forecast.picture(), options["plot"])
    if options["report"]:
        results.report(model, data.name, forecast).save(options["report"])
    if options["as_json"]:
        support.print_json(
            results.summary(model)
            | {"roles": roles, "level": level, "scores": scores, "rows": table}
        )
        return
    support.print_facts(results.facts_of(model, roles))
    support.say()
    support.print_table(scores, "Held-out scores")
    if forecast is not None and not options["output"]:
        predictions, formulations = forecast.for_people()
        support.say()
        support.print_table(formulations, "New formulations")
        support.say()
        support.print_table(predictions, "Predicted release")


def _refuse_idle_options(options: dict[str, Any], predicts_new: bool) -> None:
    if options["model"]:
        refuse_options("with --model, which has learned already", *OF_LEARNING)
        if options["times"]:
            refuse_options("beside --times", "time")
    else:
        refuse_options("without --model", "trust")
    if not options["save"]:
        refuse_options("without --save", "keep_data")
    if not predicts_new:
        refuse_options("without new formulations", "level")


def _load(path: Path, trust: tuple[str, ...]) -> ReleaseCascade:
    from cascadekit_plugins.release import ReleaseCascade

    model = support.load_model(path, trust)
    if not isinstance(model, ReleaseCascade):
        raise click.ClickException(f"{path.name} is no model of release. Use `cascadekit predict`.")
    return model


def _learn(
    data: Path, reading: support.Reading, other: support.Reading, options: dict[str, Any]
) -> tuple[ReleaseCascade, Measurements]:
    from cascadekit_plugins.release import ReleaseCascade
    from cascadekit_plugins.release.forecast.reading import ColumnRoles, read_measurements

    second = options["formulations"]
    sheet = (reading._replace(text=()) if second else reading).open(data)
    described = second and other._replace(text=reading.text).open(second)
    roles = ColumnRoles(**{name: options[name] for name in ColumnRoles._fields})
    given = read_measurements(sheet, described, options["layout"], roles)
    model = ReleaseCascade(
        given.time,
        given.scale,
        given.by,
        given.groups,
        n_jobs=options["jobs"],
        random_state=options["seed"],
        measured=given.measured or None,
        kinds=given.kinds or None,
    )
    with support.progress("Learning the curves"):
        model.fit(given.X, given.y)
    return model, given

"""`cascadekit release fit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cascadekit.cli import support
from cascadekit_plugins.release.commands.layout import without_summary_rows
from cascadekit_plugins.release.commands.options import (
    Source,
    layout_options,
    plot_option,
    read_source,
    save_plot,
)

if TYPE_CHECKING:
    import pandas as pd

LEVELS = ["t25", "t50", "t80", "t90"]


def _parse_bounds(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Any:
    bounds: dict[str, Any] = {}
    for item in given:
        try:
            name, span = item.split("=")
            low, high = map(float, span.split(":"))
        except ValueError:
            raise click.BadParameter(f"Write it as plateau=0:120: got {item!r}.") from None
        model, _, name = name.strip().rpartition(".")
        (bounds.setdefault(model, {}) if model else bounds)[name] = low, high
    return bounds


@click.command()
@click.argument("data", type=support.INPUT)
@layout_options
@click.option("--by", multiple=True, metavar="COLUMNS", help="The columns that name a profile.")
@click.option(
    "--models",
    "--model",
    multiple=True,
    metavar="NAMES",
    help="Separated by commas, each with any of +lag, +burst and +plateau. By default all.",
)
@click.option(
    "--bound",
    "bounds",
    multiple=True,
    metavar="NAME=LOW:HIGH",
    callback=_parse_bounds,
    help="Replace a parameter's bounds: plateau=0:120, or weibull.b=0:5 for one model.",
)
@click.option(
    "--geometry", type=click.Choice(["slab", "cylinder", "sphere"]), help="For the mechanism."
)
@click.option("--size", metavar="NUMBER|COLUMN", help="Radius or half-thickness, for Fick's D.")
@click.option("--rank-by", type=click.Choice(["aicc", "aic", "bic"]), default="aicc")
@click.option("--extrapolate", is_flag=True, help="Look for T25 to T90 beyond the last time.")
@click.option("--top", type=click.IntRange(1), help="Print this many models for each profile.")
@click.option("--output", type=support.OUTPUT, metavar="FILE.csv", help="Also write every fit.")
@plot_option
@support.report_option
@support.json_option
@support.reading_options
def fit(
    data: Path,
    reading: support.Reading,
    size: str | None,
    top: int | None,
    output: Path | None,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit kinetic models to release profiles, and rank them.

    \b
    Examples:
      cascadekit release fit long.csv --time Days --release Release --by Batch --scale fraction
      cascadekit release fit wide.xlsx --wide --models weibull+lag,first_order --report fits.html
    """
    from cascadekit_plugins.release import fit_profiles

    sheet = without_summary_rows(reading.open(data))
    layout = (options.pop(name) for name in ("time", "release", "by", "wide", "scale"))
    source = read_source(sheet, *layout)
    table, by = source.table, source.by
    # Rows of a wide table that share a name are replicates; its columns are always profiles.
    if source.each and (not by or table[source.each].dtype.kind == "O"):
        by = list(dict.fromkeys([*by, source.each]))
    if not by and table[source.time].dropna().duplicated().any():
        support.note(
            "Times repeat, and all rows are one profile. To tell profiles apart, use --by."
        )
    if size is not None:
        try:
            options["size"] = float(size)
        except ValueError:
            if source.each:
                raise click.UsageError("With --wide, --size must be a number.") from None
            options["size"] = name = support.find_column(sheet.names, size)
            table = table.assign(**{name: sheet.numbers(name)})
    names = (name.strip() for item in options["models"] for name in item.split(","))
    options["models"] = list(dict.fromkeys(filter(None, names))) or None
    fits = fit_profiles(table, source.time, source.release, by, scale=source.scale, **options)
    if (fits["error"] != "").all():
        raise click.ClickException(f"No model could be fitted. {fits['error'].iloc[0]}")
    facts = _facts(source, fits)
    tables = _tables(fits, by, top)
    if output:
        support.write_table(_flat(fits), output)
    if plot:
        from cascadekit_plugins.release import plot_fits

        save_plot(plot_fits(table, fits), plot)
    if report:
        _write_report(report, data, table, fits, facts, tables)
    if as_json:
        support.print_json({**fits.attrs, "rank_by": options["rank_by"], "fits": fits})
        return
    support.print_facts(facts)
    for heading, rows in tables.items():
        support.say()
        support.print_table(rows, heading)


def _facts(source: Source, fits: pd.DataFrame) -> dict[str, Any]:
    models = fits["model"].nunique()
    by = fits.attrs["by"]
    facts = {
        "Time": source.time,
        "Release": f"{source.release} ({fits.attrs['scale']})",
        "Profiles": f"{len(fits) // models}" + (f", by {', '.join(by)}" if by else ""),
        "Models": f"{models}; {(fits['error'] != '').sum()} of {len(fits)} fits failed",
    }
    if "size" not in fits and any("D" in values for values in fits["parameters"]):
        facts["Fick's D"] = "divided by the squared radius or half-thickness: give --size"
    return facts


def _tables(fits: pd.DataFrame, by: list[str], top: int | None) -> dict[str, pd.DataFrame]:
    """Return what people read first. `--output` and `--json` hold every number."""
    models = fits["model"].nunique()
    count = len(fits) // models
    top = top or (models if count == 1 else 3 if count <= 20 else 1)
    fits = fits.assign(_profile=fits.index // models)
    fitted = fits[fits["error"] == ""].sort_values(["_profile", "rank", "sse"])
    best = fitted.groupby("_profile").head(top)
    words = [
        ", ".join(f"{name} = {value:.4g} ± {errors[name]:.2g}" for name, value in values.items())
        for values, errors in zip(best["parameters"], best["standard_errors"], strict=True)
    ]
    shown = best[[*by, "rank", "model", "weight", "sse", "r2_adj", "aicc"]].assign(
        rank=best["rank"].astype("Int64"),
        weight=best["weight"].round(3),
        **{name: best[name].map("{:.4g}".format).replace("nan", "not reached") for name in LEVELS},
    )
    values = best[[*by, "model"]].assign(
        parameters=[text.replace(" ± nan", "") for text in words],
        note=best["note"].str.replace(r"^[^;]*not reached(; )?", "", regex=True),
    )
    about = [*by, "points", "mdt", "dissolution_efficiency", "peppas_n", "mechanism"]
    tables = {"Best fits": shown, "Parameters": values, "Profiles": fits[about].iloc[::models]}
    if count > 1 and models > 1:
        scores = fits.assign(best=fits["rank"] == 1, weight=fits["weight"].fillna(0))
        summary = scores.groupby("model", as_index=False).agg(
            times_best=("best", "sum"), mean_weight=("weight", "mean"), median_r2=("r2", "median")
        )
        tables["Models"] = summary.sort_values("mean_weight", ascending=False).round(4)
    if len(failed := fits[fits["error"] != ""]):
        grouped = failed.groupby([*by, "error"], sort=False, as_index=False)
        tables["Failed fits"] = grouped.agg(models=("model", ", ".join))
    return tables


def _flat(fits: pd.DataFrame) -> pd.DataFrame:
    """Give each parameter and its standard error a column."""
    import pandas as pd

    values, errors = (pd.DataFrame(list(fits[name])) for name in ("parameters", "standard_errors"))
    columns = {
        f"{kind}_{name}": part[name]
        for name in values
        for kind, part in (("parameter", values), ("se", errors))
    }
    return fits.drop(columns=["parameters", "standard_errors"]).assign(**columns)


def _write_report(
    path: Path,
    data: Path,
    table: pd.DataFrame,
    fits: pd.DataFrame,
    facts: dict[str, Any],
    tables: dict[str, pd.DataFrame],
) -> None:
    from cascadekit.report import Report
    from cascadekit_plugins.release.plots import MOST_PANELS, plot_fits, plot_ranking

    page = Report("Release kinetics", data.name)
    page.section("Data").facts(facts)
    models = fits["model"].nunique()
    first = f" The first {MOST_PANELS} profiles." if len(fits) > MOST_PANELS * models else ""
    curves = page.section("Curves")
    curves.figure(plot_fits(table, fits), f"Measured points and the best models.{first}")
    if models > 1:
        curves.figure(plot_ranking(fits), "How well the data support each model.")
    for heading, rows in tables.items():
        page.section(heading).table(rows)
    page.save(path)

"""`cascadekit release fit`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cascadekit import DataError
from cascadekit.cli import support
from cascadekit_plugins.release.commands.options import (
    SheetLayout,
    all_columns_option,
    given_options,
    layout_options,
    plot_option,
    refuse_options,
    save_plot,
)

if TYPE_CHECKING:
    from cascadekit_plugins.release.commands.source import SheetProfiles

OF_THE_CELL = ("area", "donor", "thickness")
OF_SAMPLING = ("volume", "sample_volume")
OF_MODELS = ("models", "bounds", "geometry", "size", "rank_by", "extrapolate", "top", "dose")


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


def _parse_window(ctx: click.Context, param: click.Parameter, given: str | None) -> Any:
    if given is None:
        return None
    try:
        first, last = given.split(":")
        return float(first or 0), float(last or "inf")
    except ValueError:
        raise click.BadParameter(f"Write two times, as in 4:24 or 4: got {given!r}.") from None


def _quantity_option(name: str, text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(name, metavar="NUMBER|COLUMN", help=text)


@click.command()
@click.argument("data", type=support.INPUT)
@layout_options
@click.option("--by", multiple=True, metavar="COLUMNS", help="The columns that name a profile.")
@click.option("--unit", metavar="COLUMN", help="The column that names its tablets or vessels.")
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
@_quantity_option("--size", "Radius or half-thickness, for Fick's D.")
@click.option("--rank-by", type=click.Choice(["aicc", "aic", "bic"]), default="aicc")
@click.option("--extrapolate", is_flag=True, help="Look for T25 to T90 beyond the last time.")
@click.option("--top", type=click.IntRange(1), help="Print this many models for each profile.")
@_quantity_option("--volume", "Of a diffusion cell's receptor: the values are its concentrations.")
@_quantity_option("--sample-volume", "What each sample takes from the receptor.")
@_quantity_option("--area", "Of the membrane, in cm², for the flux.")
@_quantity_option("--donor", "The donor's concentration per mL, for the permeability.")
@_quantity_option("--thickness", "Of the membrane, in cm, for the diffusivity.")
@click.option(
    "--window",
    metavar="FIRST:LAST",
    callback=_parse_window,
    help="The times of the steady state, for the flux. By default they are found.",
)
@all_columns_option
@click.option("--output", type=support.OUTPUT, metavar="FILE", help="Write every fit: CSV or xlsx.")
@click.option(
    "--summary", type=support.OUTPUT, metavar="FILE", help="Write each batch's mean and SD."
)
@plot_option
@support.report_option
@support.json_option
@support.reading_options
def fit(
    data: Path,
    reading: support.Reading,
    layout: SheetLayout,
    by: tuple[str, ...],
    unit: str | None,
    top: int | None,
    window: tuple[float, float] | None,
    all_columns: bool,
    output: Path | None,
    summary: Path | None,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit kinetic models to release profiles, and rank them. For amounts, also find the flux.

    \b
    Examples:
      cascadekit release fit long.csv --time Days --release Release --by Batch --scale fraction
      cascadekit release fit vessels.xlsx --wide --models weibull+lag,biphasic --report fits.html
      cascadekit release fit cells.csv --wide --volume 12 --sample-volume 0.5 --area 1.77
    """
    from cascadekit_plugins import release
    from cascadekit_plugins.release.commands.kinetics import Kinetics
    from cascadekit_plugins.release.commands.layout import without_summary_rows
    from cascadekit_plugins.release.commands.source import in_percent, number_or_column, read_source

    sheet = without_summary_rows(reading.open(data))
    source = read_source(sheet, layout, by, unit, cumulative=options["volume"] is None)
    if source.shape == "rows" and unit is None:
        # Rows that share a name are pooled, as in a long table.
        source = source._replace(unit=None)
    _refuse_mixed_profiles(sheet, source)
    if summary and source.unit is None:
        raise click.UsageError("--summary needs tablets or vessels. Name their column with --unit.")
    for name in ("size", *OF_THE_CELL, *OF_SAMPLING):
        if options[name] is not None:
            options[name] = number_or_column(sheet, source.table, options[name])
    cell = {name: options.pop(name) for name in OF_THE_CELL}
    sampling = {name: options.pop(name) for name in OF_SAMPLING}
    wants_flux = bool(given_options(*OF_THE_CELL, "window"))
    is_cell = wants_flux or bool(given_options(*OF_SAMPLING))
    if is_cell:
        source = _as_amounts(source, sampling)
    names = (name.strip() for item in options["models"] for name in item.split(","))
    options["models"] = list(dict.fromkeys(filter(None, names))) or None

    amounts = source.table, source.time, source.release, source.by
    source = in_percent(sheet, source, layout.dose)
    columns = source.table, source.time, source.release, source.by
    fits = release.fit_profiles(*columns, unit=source.unit, scale=source.scale, **options)
    if (fits["error"] != "").all():
        raise click.ClickException(f"No model could be fitted. {fits['error'].iloc[0]}")
    if not any("D" in values for values in fits["parameters"]):
        refuse_options("without one of Fick's models", "size")
    cells = None
    if wants_flux or fits.attrs["scale"] == "amount":
        cells = release.fit_permeation(*amounts, unit=source.unit, window=window, **cell)
    result = Kinetics(source, fits, cells, flux_only=is_cell and not given_options(*OF_MODELS))

    if output:
        support.write_table(result.every_fit(), output)
    if summary:
        support.write_table(result.every_batch(), summary)
    if plot and cells is not None and result.flux_only:
        save_plot(release.plot_permeation(source.table, cells), plot)
    elif plot:
        save_plot(release.plot_fits(source.table, fits), plot)
    if report:
        result.report(data.name, top).save(report)
    if as_json:
        support.print_json(result.record(top))
        return
    support.print_facts(result.facts())
    for heading, rows in result.tables(top, all_columns).items():
        support.say()
        support.print_table(rows, heading)


def _refuse_mixed_profiles(sheet: support.Sheet, source: SheetProfiles) -> None:
    """Refuse to pool rows as one profile where a column of the sheet seems to tell them apart."""
    times = source.table[source.time].dropna()
    if source.unit or not times.duplicated().any():
        return
    if source.by:
        if source.table.loc[:, [*source.by, source.time]].dropna().duplicated().mean() >= 0.5:
            support.note("A batch's replicates are pooled. To fit each, name them with --unit.")
        return
    for name in sheet.names:
        labels = sheet.labels(name).loc[times.index]
        splits_rows = name not in source.read and labels.nunique() > 1
        if splits_rows and times.groupby(labels).nunique().min() > 1:
            raise DataError(
                f"Times repeat, and column {name!r} may tell the profiles apart. Name the "
                "column of batches with --by, and that of tablets or vessels with --unit."
            )
    support.note("Times repeat, and all rows are replicates of one profile.")


def _as_amounts(source: SheetProfiles, sampling: dict[str, Any]) -> SheetProfiles:
    """Take the values for those of a diffusion cell, and correct them for sampling if asked."""
    from cascadekit_plugins.release import correct_for_sampling
    from cascadekit_plugins.release.profiles import with_unit

    if source.scale not in (None, "amount"):
        raise DataError(f"A diffusion cell's options need amounts, not {source.scale}.")
    missing = [value is None for value in sampling.values()]
    if all(missing):
        return source._replace(scale="amount")
    if any(missing):
        raise click.UsageError("Give both --volume and --sample-volume, which is 0 for a probe.")
    cells = with_unit(source.by, source.unit)
    table = correct_for_sampling(source.table, source.time, source.release, cells, **sampling)
    name = table.columns[source.table.columns.get_loc(source.release)]
    return source._replace(table=table, release=name, scale="amount")

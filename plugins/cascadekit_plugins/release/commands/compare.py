"""`cascadekit release compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cascadekit.cli import support
from cascadekit_plugins.release.commands.layout import without_summary_rows
from cascadekit_plugins.release.commands.options import (
    layout_options,
    plot_option,
    read_source,
    save_plot,
)

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("data", type=support.INPUT)
@layout_options
@click.option("--by", metavar="COLUMN", help="The column that names the product or batch.")
@click.option("--unit", metavar="COLUMN", help="The column that names its tablets or vessels.")
@click.option("--reference", metavar="NAME", help="The reference product. By default the first.")
@click.option(
    "--rule",
    "rules",
    type=click.Choice(["fda", "ema", "none"], case_sensitive=False),
    multiple=True,
    default=["fda", "ema"],
    help="Whose rules choose the time points; none uses all. By default fda and ema.",
)
@click.option(
    "--time-unit",
    type=click.Choice(["s", "min", "h", "d"]),
    help="For the rules that speak of 15 minutes.",
)
@click.option(
    "--resamples",
    type=click.IntRange(0),
    default=10_000,
    metavar="N",
    help="Of the bootstrap; 0 skips it.  [default: 10000]",
)
@click.option("--expected", is_flag=True, help="Bootstrap the expected f2, which is more cautious.")
@click.option("--output", type=support.OUTPUT, metavar="FILE.csv", help="Also write the table.")
@plot_option
@support.report_option
@support.json_option
@support.seed_option
@support.reading_options
def compare(
    data: Path,
    reading: support.Reading,
    by: str | None,
    unit: str | None,
    reference: str | None,
    output: Path | None,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
    **options: Any,
) -> None:
    """Compare products with a reference by f1, f2 and bootstrap f2.

    \b
    Examples:
      cascadekit release compare long.csv --by Batch --unit Tablet --reference R1
      cascadekit release compare wide.xlsx --wide --by Batch --rule ema --report f2.html
    """
    from cascadekit_plugins import release as api

    time, release, wide, scale = map(options.pop, ("time", "release", "wide", "scale"))
    if by is None and (unit or not wide):
        raise click.UsageError("Name the column that tells the products apart with --by.")
    named = [name for name in (by, unit) if name]
    sheet = without_summary_rows(reading.open(data))
    source = read_source(sheet, time, release, named, wide, scale)
    # In a wide table, a row or column is a unit of the product in --by, or else a product.
    product, within = [*dict.fromkeys([*source.by, source.each]), None][:2]
    columns = source.table, source.time, source.release, product
    if reference is None:
        reference = source.table[product].dropna().iloc[0]
        support.note(f"The reference is the first product, {reference}. To change it: --reference.")
    options["rules"] = [
        None if rule == "none" else rule for rule in dict.fromkeys(options["rules"])
    ]
    result = api.compare_profiles(
        *columns, reference=reference, unit=within, scale=source.scale, random_state=seed, **options
    )
    scale = result.attrs["scale"]
    listed = result.assign(
        times=[", ".join(f"{t:g}" for t in used) for used in result["times"]],
        **{name: result[name].map(" ".join) for name in ("problems", "notes")},
    )
    facts = {"Reference": str(reference), "Release": f"{source.release} ({scale})"}
    if result["lower"].notna().any():
        kind = "expected f2" if options["expected"] else "f2"
        facts["Bootstrap"] = (
            f"90% percentile interval of {kind}, {options['resamples']:,} resamples"
        )
    shown, remarks = _readable(listed), _remarks(result)
    if output:
        support.write_table(listed, output)
    if plot:
        save_plot(api.plot_profiles(*columns, scale=scale), plot)
    if report:
        from cascadekit.report import Report

        page = Report("Similarity of release profiles", data.name)
        section = page.section("Similarity").facts(facts).table(shown)
        for remark in remarks:
            section.text(remark)
        caption = "Mean release, with one standard deviation between units."
        page.section("Profiles").figure(api.plot_profiles(*columns, scale=scale), caption)
        page.save(report)
    if as_json:
        support.print_json({"scale": scale, "comparisons": result})
        return
    support.print_facts(facts)
    support.say()
    support.print_table(shown)
    for remark in ["", *remarks] if remarks else []:
        support.say(remark)


def _readable(result: pd.DataFrame) -> pd.DataFrame:
    def verdict(name: str) -> pd.Series:
        return result[name].map({True: "similar", False: "not similar"}).fillna("does not apply")

    def two_places(name: str) -> pd.Series:
        return result[name].map("{:.2f}".format).replace("nan", "")

    shown = result[["test", "rule", "times"]].rename(columns={"times": "times used"})
    shown = shown.assign(f1=two_places("f1"), f2=two_places("f2"), verdict=verdict("similar"))
    if result["lower"].notna().any():
        shown["bootstrap"] = (two_places("lower") + " to " + two_places("upper")).replace(
            " to ", ""
        )
        shown["bootstrap verdict"] = verdict("bootstrap_similar")
    return shown


def _remarks(result: pd.DataFrame) -> list[str]:
    """Say each thing once, with the comparisons that it concerns."""
    concerned: dict[str, list[str]] = {}
    for row in result.itertuples():
        for remark in (*row.problems, *row.notes):
            concerned.setdefault(remark, []).append(f"{row.test} ({row.rule})")
    return [
        remark if len(cases) == len(result) else f"{', '.join(cases)}: {remark}"
        for remark, cases in concerned.items()
    ]

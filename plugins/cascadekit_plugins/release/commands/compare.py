"""`cascadekit release compare`."""

from __future__ import annotations

import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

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
from cascadekit_plugins.release.units import listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from cascadekit_plugins.release.commands.source import SheetProfiles

RULE_TEXTS = {
    "fda": "12 units of each product and 3 or more times. CV up to 20% at the first time and "
    "within 15 minutes, then up to 10%. f2 must be 50 or more both up to the first time at which "
    "either product is past 85%, and up to the first at which both are.",
    "ema": "12 units of each product and 3 or more times. CV under 20% at the first time, then "
    "under 10%. f2 must be 50 or more up to the first time at which either product is past 85%.",
    "none": "Every time after zero, and no limit on the CV. This is no regulatory verdict.",
}
GOVERNS = (
    "f2 governs wherever the rule's conditions hold, even if the bootstrap disagrees. The "
    "bootstrap governs only where the units vary too much for f2."
)
NAMES_A_REFERENCE = re.compile(r"r|ref\.?|reference|rld|originator|innovator", re.IGNORECASE)


@click.command()
@click.argument("data", type=support.INPUT)
@layout_options
@click.option("--by", metavar="COLUMN", help="The column that names the product or batch.")
@click.option("--unit", metavar="COLUMN", help="The column that names its tablets or vessels.")
@click.option(
    "--reference",
    metavar="NAME",
    help="The reference product. By default the one called Reference or R, or else the first.",
)
@click.option(
    "--rule",
    "rules",
    type=click.Choice(list(RULE_TEXTS), case_sensitive=False),
    multiple=True,
    default=["fda", "ema"],
    help="Whose rules choose the time points; none uses all. By default fda and ema.",
)
@click.option(
    "--resamples",
    type=click.IntRange(0),
    default=10_000,
    metavar="N",
    help="Of the bootstrap; 0 skips it.  [default: 10000]",
)
@click.option(
    "--expected/--no-expected",
    default=True,
    help="Bootstrap the expected f2, as by default, or the less cautious plain f2.",
)
@click.option("--output", type=support.OUTPUT, metavar="FILE", help="Write the table: CSV or xlsx.")
@all_columns_option
@plot_option
@support.report_option
@support.json_option
@support.seed_option
@support.reading_options
def compare(
    data: Path,
    reading: support.Reading,
    layout: SheetLayout,
    by: str | None,
    unit: str | None,
    reference: str | None,
    rules: tuple[str, ...],
    resamples: int,
    expected: bool,
    output: Path | None,
    all_columns: bool,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
    seed: int,
) -> None:
    """Compare products with a reference by f1, f2 and bootstrap f2.

    \b
    Examples:
      cascadekit release compare long.csv --by Batch --unit Tablet --reference R1
      cascadekit release compare vessels.xlsx --wide --rule ema --report f2.html
    """
    from cascadekit_plugins import release
    from cascadekit_plugins.release.commands.layout import without_summary_rows
    from cascadekit_plugins.release.commands.source import in_percent, read_source

    if by is None and (unit or not layout.wide):
        raise click.UsageError("Name the column that tells the products apart with --by.")
    if not resamples:
        refuse_options("with --resamples 0", "expected", "seed")
    sheet = without_summary_rows(reading.open(data))
    source = in_percent(sheet, read_source(sheet, layout, [by] if by else [], unit), layout.dose)
    if len(source.by) > 1:
        raise click.ClickException(
            f"Products are named by one column, not by {', '.join(source.by)}."
        )
    columns = source.table, source.time, source.release, source.by[0]
    result = release.compare_profiles(
        *columns,
        reference=reference or _default_reference(source),
        unit=source.unit,
        scale=source.scale,
        rules=[None if rule == "none" else rule for rule in dict.fromkeys(rules)],
        resamples=resamples,
        expected=expected,
        random_state=seed,
    )
    idle = given_options("resamples", "expected", "seed")
    if idle and resamples and result["lower"].isna().all():
        support.note(f"No bootstrap for want of units, so {', '.join(idle)} had no effect.")
    scale = result.attrs["scale"]
    statistics = release.describe_profiles(*columns, unit=source.unit, scale=scale)
    if output:
        support.write_table(_as_text(result), output)
    if plot:
        save_plot(release.plot_profiles(*columns, scale=scale), plot)
    if report:
        figure = release.plot_profiles(*columns, scale=scale)
        _write_report(report, data, source, result, statistics, figure)
    if as_json:
        record = {"version": version("cascadekit"), "comparisons": result, "profiles": statistics}
        support.print_json(result.attrs | record | {"roles": source.roles()})
        return
    support.print_facts(_facts(source, result))
    support.say()
    support.print_table(_verdicts(result, all_columns))
    if remarks := _remarks(result):
        support.say()
        for remark in remarks:
            support.say(remark)


def _default_reference(source: SheetProfiles) -> Any:
    products = source.table[source.by[0]].dropna().unique()
    named = [name for name in products if NAMES_A_REFERENCE.fullmatch(str(name))]
    if len(named) > 1:
        raise click.ClickException(f"Choose between {' and '.join(named)} with --reference.")
    if named:
        return named[0]
    support.note(f"The reference is the first product, {products[0]}. To change it: --reference.")
    return products[0]


def _facts(source: SheetProfiles, result: pd.DataFrame) -> dict[str, str]:
    settings = result.attrs
    facts = {"Reference": str(result["reference"].iloc[0]), **source.roles()}
    facts["Scale"] = settings["scale"]
    if not settings["time_unit"]:
        facts["Time"] += ", in an unknown unit: the rules on 15 minutes need --time-unit"
    if result["lower"].notna().any():
        facts["Bootstrap"] = (
            f"90% percentile interval of {'the expected' if settings['expected'] else 'plain'} f2, "
            f"{settings['resamples']:,} resamples, seed {settings['random_state']}"
        )
    return facts


def _as_text(result: pd.DataFrame) -> pd.DataFrame:
    """Return the result with one piece of text in place of each tuple."""
    return result.assign(
        **{name: result[name].map(listed) for name in ("times", "bootstrap_times")},
        **{name: result[name].map(" ".join) for name in ("problems", "notes")},
    )


def _verdicts(result: pd.DataFrame, all_columns: bool) -> pd.DataFrame:
    def verdict(name: str) -> pd.Series:
        return result[name].map({True: "similar", False: "not similar"}).fillna("does not apply")

    def two_places(name: str) -> pd.Series:
        return result[name].map("{:.2f}".format).replace("nan", "")

    shown = result[["test", "rule"]].assign(verdict=verdict("verdict"))
    shown["governed by"] = result["governs"]
    shown = shown.assign(f1=two_places("f1"), f2=two_places("f2"))
    if (resampled := result["lower"].notna()).any():
        interval = two_places("lower") + " to " + two_places("upper")
        shown["bootstrap"] = interval.where(resampled, "")
    if not all_columns:
        return shown
    shown["times used"] = result["times"].map(listed)
    shown["by f2"] = verdict("similar")
    if resampled.any():
        shown["by bootstrap"] = verdict("bootstrap_similar")
        if (result["bootstrap_times"] != result["times"])[resampled].any():
            shown["bootstrap times"] = result["bootstrap_times"].map(listed)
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


def _write_report(
    path: Path,
    data: Path,
    source: SheetProfiles,
    result: pd.DataFrame,
    statistics: pd.DataFrame,
    figure: Figure,
) -> None:
    """Write what an auditor needs to repeat the comparison."""
    from cascadekit.report import Report

    page = Report("Similarity of release profiles", data.name)
    section = page.section("Similarity").facts(_facts(source, result))
    section.table(_verdicts(result, all_columns=True), GOVERNS)
    for remark in _remarks(result):
        section.text(remark)
    section = page.section("Profiles")
    section.figure(figure, "Mean release, with one standard deviation between units.")
    headers = {"time": source.time, "mean": "Mean", "sd": "SD", "cv": "CV (%)", "units": "Units"}
    for product, own in statistics.groupby("product", sort=False):
        section = page.section(f"Product {product}")
        section.table(own.drop(columns="product").rename(columns=headers))
        if source.unit:
            rows = source.table[source.table[source.by[0]] == product]
            values = rows.pivot_table(source.release, source.unit, source.time, sort=False)
            values = values.sort_index(axis=1).rename(columns="{:g}".format)
            # As text, since a table would round what an auditor must find in the raw data.
            values = values.map("{:.10g}".format).replace("nan", "")
            section.table(values, f"Each unit's release, by {source.time}.")
    method = {f"Rule {rule}": RULE_TEXTS[rule] for rule in result["rule"].unique()}
    if set(result["rule"]) != {"none"}:
        method["Very rapid release"] = (
            "Similar without f2 where the means of 12 units of both products pass 85% within 15 "
            "minutes, and the CV at that time is within the limit."
        )
    if result["lower"].notna().any():
        method["Bootstrap"] = (
            "Whole units are resampled, and the cut at 85% is applied to each resample. Similar "
            "where the interval lies at 50 or above. It needs 12 units and 3 times, at any CV."
        )
    method |= {
        "Seed": str(result.attrs["random_state"]),
        "Version": f"cascadekit {version('cascadekit')}, numpy {version('numpy')}",
        "SHA-256 of the file": hashlib.sha256(data.read_bytes()).hexdigest(),
    }
    page.section("Method").facts(method)
    page.save(path)

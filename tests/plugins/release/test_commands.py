import json
import re
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.studies import permeation
from cascadekit.cli.main import main

RATES = {"R": 0.03, "T": 0.033}
LONG = pd.DataFrame(
    [
        (batch, unit, t, 100 * (1 - np.exp(-rate * t)) + 0.2 * (unit - 5.5))
        for batch, rate in RATES.items()
        for unit in range(12)
        for t in (10, 20, 30, 45)
    ],
    columns=["Batch", "Tablet", "Time (min)", "Released"],
)
ROWS = LONG.pivot(index=["Batch", "Tablet"], columns="Time (min)", values="Released").reset_index()
COLUMNS = LONG.pivot_table("Released", "Time (min)", "Batch").reset_index()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, command, options, status=0):
        table.to_csv("data.csv", index=False)
        result = CliRunner().invoke(main, ["release", command, "data.csv", *options.split()])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    return run


@pytest.mark.parametrize(
    ("table", "options"),
    [(LONG, "--by batch"), (ROWS, "--wide --by Batch"), (COLUMNS.assign(Mean=50, SD=2), "--wide")],
)
def test_every_layout_gives_the_true_rates(run, table, options):
    fits = run(table, "fit", f"{options} --models first_order --json")["fits"]
    assert [fit["parameters"]["k"] for fit in fits] == pytest.approx(list(RATES.values()))


SUMMARISED = pd.concat(
    pd.concat([part, part.head(2).assign(Tablet=["Mean", "SD"])])
    for _, part in ROWS.groupby("Batch")
)
MEANS = COLUMNS.set_index("Time (min)").T


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (COLUMNS.assign(Notes=["", "cloudy", "", ""], No=[1, 2, 3, 4], Spare=None), ""),
        (COLUMNS.assign(**{"R SD": 2.5, "T SD": 3.5, "Time (h)": 1}), "--time time(min)"),
        (COLUMNS.assign(a=1, b=2).rename(columns={"a": "SD", "b": "SD"}), ""),
        (COLUMNS.assign(Temperature=37), "--release R,T"),
        (MEANS.rename_axis("Time (min)").reset_index(), ""),
        (MEANS.set_axis(["Day 10", "20 d*", "30 d (%)", "Released at 45 d"], axis=1), ""),
        (SUMMARISED, "--by Batch"),
    ],
)
def test_what_stands_around_wide_profiles_is_no_profile(run, table, options):
    fits = run(table, "fit", f"--wide {options} --models first_order --json")["fits"]
    assert [fit["parameters"]["k"] for fit in fits] == pytest.approx(list(RATES.values()))
    assert {fit["points"] for fit in fits} <= {4, 48}


def test_whatever_a_wide_table_loses_is_named(run):
    options = "--wide --models higuchi"
    assert "not read as times: 'final'" in run(
        ROWS.assign(final=99), "fit", f"{options} --by Batch,Tablet"
    )
    untimed = COLUMNS.assign(**{"Time (min)": [10, None, 30, 45]})
    assert "for want of a time: 1, from row 3" in run(untimed, "fit", options)
    unnamed = ROWS.assign(Batch=ROWS["Batch"].mask(ROWS.index == 1))
    assert "Row 3 has no name" in run(unnamed, "fit", f"{options} --by Batch", status=1)


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS.set_axis(["Zeit", "T1", "T2"], axis=1),
        MEANS.mul([0.5, 1], axis=0).set_axis([1, 2]).rename_axis("Time").reset_index(),
    ],
)
def test_a_wide_table_that_could_run_either_way_is_refused(run, table):
    assert "or in the header" in run(table, "fit", "--wide", status=1)


def test_a_grade_is_no_summary(run):
    table = LONG.assign(Grain=LONG["Batch"].map({"R": "fine", "T": "average"}))
    assert len(run(table, "fit", "--by Batch --models higuchi --json")["fits"]) == 2


def test_names_that_look_like_numbers_stay_apart(run):
    table = LONG.replace({"Batch": {"R": "1.1", "T": "1.10"}})
    fits = run(table, "fit", "--by Batch --models higuchi --json")["fits"]
    assert [fit["Batch"] for fit in fits] == ["1.1", "1.10"]


def test_fit_prints_and_writes_everything(run, tmp_path):
    options = "--by Batch --bound weibull.b=2:5 --output o.csv --plot p.png --report r.html"
    assert "not reached" in run(LONG, "fit", options)
    assert pd.read_csv("o.csv")["parameter_b"].dropna().tolist() == [2, 2]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "first_order" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_scale_is_asked_for_unless_percent_signs_give_it(run):
    small = LONG.assign(Released=LONG["Released"] / 100)
    assert "--scale" in run(small, "fit", "--by Batch", status=1)
    signed = small.assign(Released=small["Released"].map("{:.4f}%".format))
    assert run(signed, "fit", "--by Batch --models higuchi --json")["scale"] == "percent"


@pytest.mark.parametrize(
    ("table", "options", "units"),
    [
        (LONG, "--by Batch --unit Tablet", True),
        (ROWS, "--wide --by Batch", True),
        (COLUMNS, "--wide", False),
    ],
)
def test_every_layout_gives_the_same_f2(run, table, options, units):
    [row] = run(table, "compare", f"{options} --reference R --rule ema --json")["comparisons"]
    squares = ((COLUMNS["R"] - COLUMNS["T"]) ** 2).mean()
    assert row["f2"] == pytest.approx(50 * np.log10(100 / np.sqrt(1 + squares)))
    assert (row["times"], row["similar"]) == ([10, 20, 30, 45], True if units else None)
    assert (row["lower"] is not None) == units


def test_compare_says_why_f2_does_not_apply(run, tmp_path):
    few = LONG[LONG["Tablet"] < 6]
    text = run(few, "compare", "--by Batch --unit Tablet --report r.html --output o.csv")
    for words in ("does not apply", "12 units are needed"):
        assert words in text
        assert words in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "--unit" in run(few, "compare", "--by Batch", status=1)


VESSELS = LONG.pivot(index="Time (min)", columns=["Batch", "Tablet"], values="Released")
BATCHES, TABLETS = (VESSELS.columns.get_level_values(level) for level in (0, 1))


def sheet(*headers, table=VESSELS):
    """Return rows of headers above the times and the vessels, as a table to write."""
    first, *rest = ([*header] for header in headers)
    return pd.DataFrame([*rest, *table.reset_index().to_numpy().tolist()], columns=first)


ONCE = BATCHES.where(TABLETS == 0, "")
NAMED = [f"V{tablet + 1}" for tablet in TABLETS]
WITH_SUMMARIES = pd.concat(
    [
        VESSELS[batch].assign(Mean=VESSELS[batch].mean(axis=1), SD=VESSELS[batch].std(axis=1))
        for batch in RATES
    ],
    axis=1,
).round(6)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (sheet(["", *ONCE], ["Time (min)", *NAMED]), ""),
        (sheet(["Time (min)", *ONCE], ["", *TABLETS + 1]), ""),
        (sheet(["Time (min)", *BATCHES]), ""),
        (sheet(["Time (min)", *ONCE]), ""),
        (sheet(["Time", *BATCHES], ["min", *"%" * 24]), ""),
        (sheet(["Time (min)", *(BATCHES + " " + NAMED)]), ""),
        (sheet(["Time (min)", *(BATCHES + "_" + TABLETS.astype(str))]), "--split _"),
        (
            sheet(
                ["", "R", *[""] * 13, "T", *[""] * 13],
                ["Time (min)", *[*NAMED[:12], "Mean", "SD"] * 2],
                table=WITH_SUMMARIES,
            ),
            "",
        ),
    ],
)
def test_vessels_under_a_batchs_name_are_its_units(run, table, options):
    result = run(table, "fit", f"--wide {options} --models first_order --json")
    assert len(result["fits"]) == 24
    for batch, (name, rate) in zip(result["batches"], RATES.items(), strict=True):
        own = [fit["parameters"]["k"] for fit in result["fits"] if fit["batch"] == name]
        assert (batch["batch"], batch["units"]) == (name, 12)
        assert batch["parameters"]["k"] == pytest.approx(rate, rel=0.01)
        assert batch["parameters_sd"]["k"] == pytest.approx(np.std(own, ddof=1))
        assert batch["parameter_units"] == {"k": "1/min"}
    compared = run(table, "compare", f"--wide {options} --resamples 100 --json")["comparisons"]
    assert [(row["test"], row["similar"]) for row in compared] == [("T", True)] * 2


def test_batches_are_printed_drawn_and_written_to_a_workbook(run):
    table = sheet(["Time (min)", *BATCHES.str.replace("T", "=1+1")])
    text = run(table, "fit", "--wide --summary s.xlsx --output o.xlsx --report r.html")
    assert "t50 (min)" in text
    assert re.search(r"k = 0\.03\d* ± 0\.00\d+ 1/min", text)
    written = pd.read_excel("s.xlsx", engine="calamine").query("model == 'first_order'")
    assert written["batch"].tolist() == ["R", "=1+1"]
    assert written["parameter_k"].tolist() == pytest.approx(list(RATES.values()), rel=0.01)


def test_a_diffusion_cell_from_its_concentrations(run):
    cell = permeation.simulate(lag=3)
    table = cell.assign(again=cell.iloc[:, 1]).set_axis(["Time (h)", *["Gel (µg/mL)"] * 2], axis=1)
    assert "--volume" in run(table, "fit", "--wide", status=1)
    options = "--wide --volume 12 --sample-volume 1 --area 1.77 --donor 5000 --thickness 0.05"
    [found] = run(table, "fit", f"{options} --models higuchi --json")["permeation_batches"]
    assert [found["flux"], found["lag_time"]] == pytest.approx([2500 * 0.05 / 18, 3], rel=0.03)
    text = run(table, "fit", f"{options} --plot p.png --output o.csv")
    assert "flux (µg/cm²/h)" in text
    assert pd.read_csv("o.csv")["flux"][0] == pytest.approx(found["flux"])


def test_the_report_has_what_an_auditor_needs(run, tmp_path):
    run(LONG, "compare", "--by Batch --unit Tablet --seed 41 --resamples 100 --report r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    first = LONG[(LONG["Batch"] == "R") & (LONG["Time (min)"] == 10)]["Released"]
    cv = 100 * first.std() / first.mean()
    for words in ("10, 20, 30, 45", "seed 41", "expected f2", "Rule ema", f"{cv:.4g}"[:4]):
        assert words in page
    assert f"cascadekit {version('cascadekit')}" in page


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG, "", "--by"),
        (LONG.assign(time_h=LONG["Time (min)"] / 60), "--by Batch", "--time"),
        (LONG.rename(columns={"Released": "A"}).eval("B = A / 2"), "--by Batch", "--release"),
        (MEANS.set_axis(["X1", "X2", "X3", "Y"], axis=1), "--wide --time-unit h", "factors"),
        (COLUMNS.assign(weight=[99.9, 100.2, 99.8, 100]), "--wide", "such as a weight"),
        (COLUMNS.assign(Time2=[5, 6, 7, 90]), "--wide --time time(min)", "other times"),
        (MEANS.T.assign(Temp=37).T.reset_index(), "--wide", "Row 4 does not rise"),
        (LONG, "--by Batch --time-unit h", "gives the times in min"),
        (MEANS.set_axis(["T1", "T2", "T3", "T4"], axis=1).reset_index(), "--wide", "--time-unit"),
        (COLUMNS.set_axis(["Time", "PM", "SD"], axis=1), "--wide", "named like a statistic"),
        (COLUMNS.set_axis(["Time", "A (µg)", "B (mg)"], axis=1), "--wide", "different units"),
        (ROWS.assign(Tablet=[*"abcde", "Mean", *"fghijk"] * 2), "--wide", "is not the mean"),
    ],
)
def test_what_has_two_readings_is_refused(run, table, options, message):
    assert message in run(table, "fit", options, status=1)


def test_the_columns_of_time_and_release_are_those_named_so_and_nothing_else(run):
    table = LONG.assign(**{"Mixing time": 5, "Release method": "paddle", "Amount (mg)": 50})
    result = run(table, "fit", "--by Batch --models higuchi --json")
    assert (result["time"], result["release"]) == ("Time (min)", "Released")


def test_a_product_called_reference_is_the_reference(run):
    table = COLUMNS.set_axis(["Time", "Generic", "Reference"], axis=1)
    assert run(table, "compare", "--wide --json")["comparisons"][0]["test"] == "Generic"


def test_numbered_headers_are_vessels_only_on_request(run):
    wide = LONG.query("Tablet < 3").pivot_table("Released", "Time (min)", ["Batch", "Tablet"])
    wide = wide.set_axis(["R", "R.1", "R.2", "T", "T.1", "T.2"], axis=1).reset_index()
    assert "pass --split '.'" in run(wide, "fit", "--wide --models first_order")
    batches = run(wide, "fit", "--wide --split . --models first_order --json")["batches"]
    assert [(row["batch"], row["units"]) for row in batches] == [("R", 3), ("T", 3)]


def test_rows_are_named_by_a_column_of_names_wherever_it_stands(run):
    table = ROWS.query("Tablet == 0").assign(weight=[212, 355])[[10, 20, 30, 45, "weight", "Batch"]]
    fits = run(table, "fit", "--wide --models first_order --json")["fits"]
    assert [row["Batch"] for row in fits] == ["R", "T"]


def rates(result):
    return [fit["parameters"]["k"] for fit in result["fits"]]


@pytest.mark.parametrize(
    "beside",
    [
        {"weight": [99.5, 98, 95, 90], "Temp (°C)": [37, 37.1, 36.9, 37.2]},
        {"Weight (mg)": [251, 250, 252, 249], "pH": [6.8, 6.8, 6.9, 7], "rpm": 100},
        {"Medium": [1.2, 1.2, 6.8, 6.8], "Pull": [1, 2, 3, 4]},
        {"Volumen": [900, 895, 890, 885], "Wurzel": np.sqrt([10, 20, 30, 45]).round(2)},
        {"log t": np.log10([10, 20, 30, 45]).round(3), "Hours": [0.17, 0.33, 0.5, 0.75]},
    ],
)
def test_a_column_that_is_no_curve_is_no_profile(run, beside):
    table = COLUMNS.assign(**beside)
    assert rates(run(table, "fit", "--wide --models first_order --json")) == pytest.approx(
        [0.03, 0.033]
    )
    text = run(table, "fit", "--wide --models first_order")
    assert "from the columns R, T" in text
    assert all(repr(name) in text for name in beside)


def test_very_rapid_vessels_and_one_that_fails_are_kept(run):
    rapid = VESSELS / 20 + 94
    rapid.iloc[:, 0] = [40, 40.2, 39.9, 40]
    rapid.iloc[:, 1] = [60, 80, 90, 99]
    table = sheet(["", *ONCE], ["Time (min)", *NAMED], table=rapid)
    profiles = run(table, "compare", "--wide --resamples 0 --json")["profiles"]
    assert {row["units"] for row in profiles} == {12}


@pytest.mark.parametrize("factors", [(30, 15, 6), (-1, 0, 1), (5, 15, 60)])
@pytest.mark.parametrize("header", ["Q{}", "{} min", "{}", "t{}"])
def test_numbered_factors_are_no_curve(run, factors, header):
    table = MEANS.rename(columns=header.format).reset_index()
    for number, level in enumerate(factors, 1):
        table.insert(number, f"X{number}", level)
    options = "--wide --models first_order"
    if factors == (5, 15, 60) and header[0] in "Qt":
        assert "--release" in run(table, "fit", options, status=1)
        options += " --release " + ",".join(table.columns[4:])
    assert rates(run(table, "fit", f"{options} --json")) == pytest.approx([0.03, 0.033])


@pytest.mark.parametrize("header", ["Time {} (s)", "t{}", "Time_{}"])
def test_numbered_columns_of_times_are_no_release(run, header):
    table = pd.DataFrame({"Cell": ["A", "B"]} | {header.format(n): 20 * n for n in (1, 2, 3)})
    assert "times of numbered samples" in run(table, "fit", "--wide --time-unit s", status=1)


def test_long_columns_are_found_by_their_cells_in_any_language(run):
    table = LONG.set_axis(["Charge", "Nr", "Zeit", "Freisetzung"], axis=1)
    table = table.assign(**{"Mixing time": table["Charge"].map({"R": 5, "T": 9}), "pH": 6.8})
    roles = run(table, "fit", "--by Charge --models higuchi --json")["roles"]
    assert roles == {"Time": "Zeit", "Release": "Freisetzung", "Batch": "Charge"}


def test_a_weight_or_a_mixing_time_beside_rows_of_profiles_stops_nothing(run):
    table = MEANS.reset_index(drop=True)
    table.insert(0, "weight", [250, 255])
    table.insert(1, "Time (h)", [3, 2])
    assert rates(run(table, "fit", "--wide --models first_order --json")) == pytest.approx(
        [0.03, 0.033]
    )


def test_a_dose_turns_amounts_into_percent(run):
    doses = LONG["Batch"].map({"R": 50, "T": 200})
    table = LONG.assign(Released=LONG["Released"] * doses / 100, dose=doses)
    table = table.rename(columns={"Released": "Released (mg)"})
    result = run(table, "fit", "--by Batch --dose dose --models first_order --json")
    assert (result["scale"], rates(result)) == ("percent", pytest.approx([0.03, 0.033]))
    options = "--by Batch --unit Tablet --resamples 0 --json"
    found, true = run(table, "compare", f"{options} --dose dose"), run(LONG, "compare", options)
    assert found["comparisons"][0]["f2"] == pytest.approx(true["comparisons"][0]["f2"])
    assert "times the dose" in run(table, "fit", "--by Batch --dose 0.2", status=1)
    table = table.rename(columns={"dose": "dose(g)"})
    assert "the dose in g" in run(table, "fit", "--by Batch --dose dose(g)", status=1)


def test_a_window_gives_the_flux_and_a_dose_the_kinetics_of_the_same_cell(run):
    cell = pd.DataFrame({"Hours": range(1, 7), "Q (µg)": [0.1, 0.2, 0.4, 2.4, 4.8, 6.5]})
    assert "steady state not reached" in run(cell, "fit", "--area 2")
    result = run(cell, "fit", "--area 2 --window 4: --dose 10 --models higuchi --json")
    assert result["permeation"][0]["flux"] == pytest.approx(2.05 / 2)
    assert result["scale"] == "percent"


@pytest.mark.parametrize(
    ("command", "table", "options", "status"),
    [
        ("fit", LONG, "--by Batch --split _", 1),
        ("fit", ROWS, "--wide --split _", 1),
        ("fit", COLUMNS, "--wide --split _", 1),
        ("fit", COLUMNS, "--wide --models higuchi --size 2", 2),
        ("fit", COLUMNS, "--wide --scale percent --dose 2", 1),
        ("compare", COLUMNS, "--wide --resamples 0 --seed 2", 2),
    ],
)
def test_an_option_that_can_have_no_effect_is_refused(run, command, table, options, status):
    assert options.split()[-2] in run(table, command, options, status).splitlines()[-1]


def test_few_columns_are_printed_unless_all_are_asked_for(run):
    options = "--by Batch --unit Tablet --models first_order,higuchi"
    assert "t25" not in run(LONG, "fit", options)
    assert "t25" in run(LONG, "fit", f"{options} --all-columns")
    result = run(LONG, "fit", f"{options} --top 1 --json")
    assert {fit["model"] for fit in result["fits"]} == {"first_order"}
    assert {"t25", "bic"} <= result["fits"][0].keys()


def test_a_level_that_only_some_tablets_reach_is_counted(run):
    table = LONG.assign(Released=LONG["Released"] + 12 * (LONG["Tablet"] > 1))
    assert "10 of 12 reach it" in run(table, "fit", "--by Batch --unit Tablet --models weibull")


def test_the_report_says_which_verdict_governs_and_lists_the_units(run, tmp_path):
    options = "--by Batch --unit Tablet --rule ema --resamples 200 --report r.html --json"
    varied = LONG.assign(Released=LONG["Released"] * (1 + 0.035 * (LONG["Tablet"] - 5.5)))
    for table, governs in ((LONG, "f2"), (varied, "bootstrap")):
        [row] = run(table, "compare", options)["comparisons"]
        assert row["governs"] == governs
        assert row["verdict"] is row["similar" if governs == "f2" else "bootstrap_similar"]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "governed by" in page
    assert all(f"{value:.10g}" in page for value in varied["Released"])

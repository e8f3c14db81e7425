import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cascadekit import DataWarning, save
from cascadekit.cli.main import main
from cascadekit.cli.support import Reading
from cascadekit.report import Report
from cascadekit_plugins.release.commands.options import SheetLayout
from cascadekit_plugins.release.forecast.plots import plot_held_out
from cascadekit_plugins.release.forecast.reading import ColumnRoles, read_measurements
from cascadekit_plugins.release.forecast.results import Forecast


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, simulate):
    monkeypatch.chdir(tmp_path)
    X, y = simulate(4)
    long = X.assign(id="F" + X["id"].astype(str), release=(100 * y).round(2))
    long.to_csv("long.csv", index=False)
    about = ["id", "polymer", "size", "salt"]
    long.pivot(index=about, columns="Time", values="release").to_csv("rows.csv")
    long.pivot(index="Time", columns="id", values="release").to_csv("columns.csv")
    long[["id", "Time", "release"]].to_csv("points.csv", index=False)
    long[about].drop_duplicates()[::-1].to_csv("made.csv", index=False)
    Path("new.csv").write_text("name,Polymer,size,salt\n$x^$,fast,30,0.5\n=1+1,slow,500,0.5\n")


def run(*arguments):
    return CliRunner().invoke(main, ["release", "predict", *arguments])


def read(name, second=None, by="id", wide=False):
    sheets = Reading().open(Path(name)), second and Reading().open(second)
    given = read_measurements(
        *sheets, SheetLayout(None, None, wide, None, None, None), ColumnRoles(by)
    )
    table = given.X.rename(columns={given.time: "t"}).assign(y=given.y.to_numpy())
    return table.sort_values([given.by, "t"]).sort_index(axis=1).reset_index(drop=True)


@pytest.mark.parametrize(
    "layout",
    [
        ("long.csv", None, None),
        ("rows.csv", None, "id", True),
        ("columns.csv", Path("made.csv"), "id", True),
        ("points.csv", Path("made.csv")),
    ],
)
def test_every_layout_gives_the_same_table(layout):
    pd.testing.assert_frame_equal(read(*layout), read("long.csv"), check_dtype=False)


def test_held_out_predictions_give_the_printed_score():
    result = run("long.csv", "--json", "-o", "out.csv", "--save", "m.cascade")
    assert result.exit_code == 0, result.output
    printed, written = json.loads(result.stdout), pd.read_csv("out.csv")
    assert printed["features"] == ["polymer", "size", "salt"]
    error = abs(written["predicted"] - written["release"]).mean()
    assert printed["scores"][0]["mae"] == pytest.approx(error)
    assert "No bands. 4 held-out groups" in result.stderr
    assert Path("m.cascade").exists()


def test_a_saved_model_predicts_new_formulations(model):
    save(model, "m.cascade")
    result = run(
        "new.csv", "--model", "m.cascade", "--times", "4,1,99", "--json", "--plot", "p.svg"
    )
    assert result.exit_code == 0, result.output
    rows = pd.DataFrame(json.loads(result.stdout)["rows"])
    new = pd.read_csv("new.csv").rename(columns={"Polymer": "polymer"})
    np.testing.assert_allclose(rows["predicted"], model.predict_curves(new, [1, 4, 99]).ravel())
    assert rows["outside_range"].tolist() == ["", "", "Time", "size", "size", "size, Time"]
    assert "$x^$" in Path("p.svg").read_text()


def test_held_out_profiles_are_drawn_from_best_to_worst(model):
    errors = [float(ax.get_title().split()[-1]) for ax in plot_held_out(model).axes]
    assert len(errors) == 12
    assert errors == sorted(errors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["columns.csv", "--wide"], "says nothing of their formulations"),
        (["points.csv", "--formulations", "made.csv"], "needs --by"),
        (["points.csv", "--formulations", "long.csv", "--by", "id"], "list 'F0' twice"),
        (["long.csv", "--times", "1,2"], "--times is for new formulations"),
        (["long.csv", "new.csv", "--times", "1;2"], "Write times of at least 0"),
        (["long.csv", "-o", "long.csv"], "would overwrite an input"),
    ],
)
def test_mistakes_are_named(arguments, message):
    result = run(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_summary_rows_are_no_profiles():
    with open("rows.csv", "a") as file:
        file.write("Mean,,,,0,1,2,3,4,5,6\nSD,,,,0,1,1,1,1,1,1\n")
    assert set(read("rows.csv", wide=True)["id"]) == {"F0", "F1", "F2", "F3"}


def test_another_unit_in_the_new_table_is_refused():
    for name, unit in (("long.csv", " mg"), ("new.csv", " g")):
        table = pd.read_csv(name)
        table.assign(salt=table["salt"].astype(str) + unit).to_csv(name, index=False)
    assert "'salt' is in g, but the model was fitted on mg" in run("long.csv", "new.csv").stderr


def test_vessels_under_a_batchs_name_are_one_formulation():
    columns = pd.read_csv("columns.csv", index_col=0)
    pd.concat([columns, columns + 1], axis=1).sort_index(axis=1).to_csv("vessels.csv")
    table = read("vessels.csv", Path("made.csv"), "id", True)
    assert (len(table), table["id"].nunique()) == (2 * len(read("long.csv")), 4)


def test_a_measured_column_is_learned_from_and_not_asked_for():
    made = pd.read_csv("made.csv")
    pd.concat([made, made.assign(id=made["id"] + "x", salt=0.1)]).to_csv("made.csv", index=False)
    Path("new.csv").write_text("polymer,salt\nfast,0.5\n")
    options = "--formulations made.csv --by id --measured size --times 2 --json"
    result = run("points.csv", "new.csv", *options.split())
    assert result.exit_code == 0, result.output
    printed = json.loads(result.stdout)
    assert (printed["features"], printed["measured"]) == (["polymer", "salt"], ["size"])
    assert (printed["formulations"], len(printed["rows"])) == (4, 1)


def test_the_picture_and_the_report_keep_to_what_was_asked(model):
    forecast = Forecast(model, Reading().open(Path("new.csv")), [1, 4], 0.9)
    assert [ax.lines[0].get_xdata().max() for ax in forecast.picture().axes] == [4, 4]
    page = Report("")
    forecast.add_to(page)
    names = page.sections[0].blocks[1]["names"]
    assert names == ["formulation", "Time", "predicted", "lower", "upper", "outside_range"]


def test_a_number_that_may_name_or_describe_a_profile_is_refused():
    table = pd.read_csv("long.csv").rename(columns={"id": "cycle number"})
    table.replace({f"F{j}": str(10 * j) for j in range(4)}).to_csv("long.csv", index=False)
    assert "may name the profiles, or describe them" in run("long.csv").stderr


def test_a_unit_in_a_profiles_header_is_no_part_of_its_name():
    pd.read_csv("columns.csv", index_col=0).add_suffix(" (%)").to_csv("units.csv")
    assert read("units.csv", Path("made.csv"), "id", True)["id"].nunique() == 4


def test_new_formulations_are_named_by_the_column_that_named_the_profiles():
    Path("new.csv").write_text("polymer,size,salt,id\nfast,30,0.5,Trial\n")
    result = run("long.csv", "new.csv", "--by", "id", "--times", "2")
    assert "Trial" in result.stdout, result.output


def test_a_saved_model_heeds_or_refuses_every_option(model):
    assert run("long.csv", "--time-unit", "h", "--save", "m.cascade").exit_code == 0
    Path("new.csv").write_text(
        "No,Site,Lot,polymer,size,salt,Time (min)\n1,a,L1,fast,30,0.5,120\n2,a,L2,slow,30,0.5,120\n"
    )
    saved = ["new.csv", "--model", "m.cascade"]

    def predicted(options):
        rows = json.loads(run(*saved, "--json", *options.split()).stdout)["rows"]
        return [row["predicted"] for row in rows]

    at_two_hours = pytest.approx(predicted("--times 2"))
    assert predicted("--times 120 --time-unit min") == at_two_hours
    assert predicted("") == at_two_hours
    assert predicted("--time No")[1] == at_two_hours.expected[1]
    assert "L2" in run(*saved).stdout
    for options in ("--scale fraction", "--wide", "--drop salt", "--seed 3", "--keep-data"):
        assert options.split()[0] in run(*saved, *options.split()).stderr.splitlines()[-1]
    save(model, "m.cascade")
    assert "does not know its unit" in run(*saved, "--times", "2", "--time-unit", "d").stderr


def test_an_order_that_differs_between_equal_settings_is_no_feature():
    rows = pd.read_csv("rows.csv")
    rows = pd.concat([rows, rows.head(1).assign(id="F9")]).assign(Folge=[3, 1, 5, 2, 4])
    rows.to_csv("rows.csv", index=False)
    assert json.loads(run("rows.csv", "--wide", "--json").stdout)["features"] == [
        "polymer",
        "size",
        "salt",
    ]


def test_a_time_after_the_last_is_warned_of(model):
    new = pd.read_csv("new.csv").rename(columns={"Polymer": "polymer"})
    with pytest.warns(DataWarning, match="nothing after the time 16, so its curves stay level"):
        model.predict_curves(new, [4, 99])


def test_a_run_order_is_left_out_with_one_note(simulate):
    X, y = simulate(12)
    long = X.assign(id="F" + X["id"].astype(str), release=(100 * y).round(2))
    about = ["id", "polymer", "size", "salt"]
    rows = long.pivot(index=about, columns="Time", values="release").reset_index()
    rows.insert(1, "seq", np.random.default_rng(0).permutation(len(rows)) + 1)
    rows.to_csv("rows.csv", index=False)
    result = run("rows.csv", "--wide", "--by", "id", "--json")
    assert "Column 'seq' names the profiles" in result.stderr
    assert "used as a feature" not in result.stderr

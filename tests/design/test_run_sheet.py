import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cascadekit.cli.main import main

BOX = "--bound heat=20:90 --bound salt=0.0001:1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, code=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def gain(runs):
    return 80 - (runs["heat"] - 60) ** 2 / 50 - 10 * (np.log10(runs["salt"]) + 3) ** 2


def test_rows_are_appended_as_text_round_after_round():
    Path("runs.csv").write_text("run,gain,salt,acid,heat,rpm,operator,notes\n")
    line = f"suggest runs.csv --target gain --goal max {BOX} --levels acid=HCl,7 --fix rpm=500"
    for number in range(3):
        said = run(f"{line} -n 6 -o next.csv").stderr
        assert "Not taken as inputs: run, operator" in said
        assert ("spread evenly" in said) == (number == 0)
        new = pd.read_csv("next.csv")
        assert (new["rpm"] == 500).all()
        assert new["operator"].isna().all()
        new = new.assign(gain=gain(new).round(1), operator=["Ana", "Bo"] * 3, notes="fine")
        new.to_csv("runs.csv", mode="a", header=False, index=False)
    runs = pd.read_csv("runs.csv")
    assert runs["acid"][:6].value_counts().tolist() == [3, 3]
    assert runs["gain"].max() > 79


def test_a_workbook_with_only_a_header_gives_runs_and_then_other_ones():
    pd.DataFrame(columns=["heat", "salt", "gain"]).to_excel("runs.xlsx", index=False)
    line = f"suggest runs.xlsx --goal gain=max {BOX} --log salt -n 4 -o next.xlsx"
    run(line)
    first = pd.read_excel("next.xlsx")
    first.to_excel("runs.xlsx", index=False)
    run(line)
    both = pd.concat([first, pd.read_excel("next.xlsx")])
    assert np.diff(np.sort(both["heat"])).min() > 1
    assert set(np.floor(np.log10(both["salt"]))) == {-4, -3, -2, -1}


def test_labels_come_back_as_labels_and_a_goal_may_be_a_class():
    Path("runs.csv").write_text("ion,grade,heat,look\n")
    where = "--levels ion=NA,K --levels grade=5%,10% --bound heat=20:90"
    for _ in range(2):
        said = run(f"suggest runs.csv --target look --goal clear {where} -n 8 -o next.csv").stderr
        new = pd.read_csv("next.csv", keep_default_na=False)
        new["look"] = np.where(new["heat"] > 50, "clear", "cloudy")
        new.to_csv("runs.csv", mode="a", header=False, index=False)
    assert "Features: ion (2 labels), grade (2 labels), heat" in said
    assert (new["look"] == "clear").mean() > 0.5


@pytest.fixture
def made():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"heat": rng.uniform(20, 90, 14), "salt": 10 ** rng.uniform(-4, 0, 14)})
    return runs.assign(gain=gain(runs))


def test_a_word_marks_a_failed_run_for_both_commands(made):
    made.to_csv("runs.csv", index=False)
    line = f"runs.csv --goal gain=max {BOX} -n 1 -o next.csv"
    run(f"suggest {line}")
    failed = pd.read_csv("next.csv").assign(gain="charred")
    failed.to_csv("runs.csv", mode="a", header=False, index=False)
    assert "Failed, with a word for a result: row 16." in run(f"suggest {line}").stderr
    again = pd.read_csv("next.csv")
    decades = abs(np.log10(again["salt"] / failed["salt"])).item()
    assert abs(again["heat"] - failed["heat"]).item() > 3 or decades > 0.19
    run(f"optimize {line} --learner gaussian_process --plot top.png")
    assert pd.read_csv("next.csv")["salt"].item() == pytest.approx(1e-3, rel=0.3)


def test_the_columns_of_a_result_are_no_inputs(made):
    made.to_csv("runs.csv", index=False)
    line = "runs.csv --learner gaussian_process --goal gain=max --log salt -n 3 --json"
    new = pd.DataFrame(json.loads(run(f"optimize {line}").stdout)["rows"])
    pd.concat([made, new.assign(gain=gain(new))]).to_csv("runs.csv", index=False)
    assert "Features: heat, salt\n" in run(f"suggest {line}").stderr


def test_factors_without_bounds_stay_where_the_others_repeat(made):
    made.assign(heat=[20, 90] * 7).to_csv("runs.csv", index=False)
    said = run("suggest runs.csv --goal gain=max --bound heat=20:90 -n 1").stderr
    assert "Features: heat, salt\n" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--goal gain=max", "give each input bounds or levels"),
        ("--goal gain=max --bound salt=0:1 --log salt", "'salt' starts at 0"),
        ("--goal gain=max --levels salt=K,Na --log salt", "'salt' holds labels"),
        ("--goal gain=max --bound heat=a:9", "must be two finite numbers"),
        ("--goal gain=max --bound heat=1:9 --log salt", "'salt' has no bounds or levels"),
        ("--goal gain=max --bound gain=0:1", "'gain' is a response"),
        (f"--goal yield=max {BOX}", "no column 'yield'"),
        (f"--goal gain=max {BOX} --constraint heat<=5", "No inputs meet all the constraints"),
        (f"--goal gain=max {BOX} -o runs.csv", "would overwrite an input"),
    ],
)
def test_mistakes_on_an_empty_sheet_are_named(words, message):
    Path("runs.csv").write_text("heat,salt,gain\n")
    result = CliRunner().invoke(main, ["suggest", "runs.csv", *words.split()])
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "delimiter", "decimal", "encoding"),
    [("csv", ";", ",", "cp1252"), ("csv", ";", ",", "utf-8"), ("txt", "\t", ".", "utf-16")],
)
def test_rows_are_written_as_the_sheet_is(name, delimiter, decimal, encoding):
    sheet = Path(f"runs.{name}")
    sheet.write_text(delimiter.join(["Lösung", "heat", "salt", "gain"]) + "\n", encoding)
    for _ in range(2):
        run(f"suggest {sheet} --goal gain=max {BOX} --levels Lösung=Öl,Wasser -n 3 -o next.{name}")
        rows = Path(f"next.{name}").read_text(encoding).partition("\n")[2]
        sheet.write_text(sheet.read_text(encoding) + rows, encoding)
    runs = pd.read_csv(sheet, sep=delimiter, decimal=decimal, encoding=encoding)
    assert runs["heat"].between(20, 90).sum() == 6
    assert set(runs["Lösung"]) == {"Öl", "Wasser"}


@pytest.mark.parametrize("mark", ["*", "\u2022"])
def test_a_mark_for_a_missing_result_is_no_failure(made, mark):
    runs = made.assign(size=made["heat"].where(made.index > 0) * 2)
    runs.to_csv("runs.csv", index=False, na_rep=mark)
    said = run(f"suggest runs.csv --goal gain=max --limit size=:150 {BOX} -n 1").stderr
    assert "Failed" not in said
    assert "Rows: 14" in said


def test_an_interval_that_belies_p_pass_is_pointed_out(made):
    made.to_csv("runs.csv", index=False)
    line = "optimize runs.csv --learner gaussian_process -n 1 -o best.csv"
    line += " --fix heat=60 --fix salt=0.001 --log salt --limit"
    assert "crosses a limit" not in run(f"{line} gain=-500:").stderr
    lower = pd.read_csv("best.csv")["lower"].item()
    said = run(f"{line} gain={lower + 0.1}:").stderr
    assert pd.read_csv("best.csv")["p_pass"].item() > 0.975
    assert "The interval of recipe 1 crosses a limit" in said

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.preprocessing import PolynomialFeatures

from cascadekit import Cascade, save
from cascadekit.cli.main import main
from cascadekit_plugins import MRM

DOSES = ["doses.csv", "--target", "viability", "--drop", "salt"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = itertools.product([0, 5, 10], [0, 1, 2], ["K", "Na"])
    X = pd.DataFrame(runs, columns=["drug A", "B", "salt"])
    y = ((X["drug A"] - 4) ** 2 - 3.5 * X["B"] + (X["salt"] == "K")).rename("viability")
    save(Cascade().add("mrm", MRM(degree=2)).fit(X, y), "m.cascade")
    X.assign(viability=y).to_csv("doses.csv", index=False)


def rows(*arguments):
    result = CliRunner().invoke(main, [*arguments, "--json"])
    assert result.exit_code == 0, result.output
    return pd.DataFrame(json.loads(result.stdout)["rows"])


def test_optimize_obeys_its_options():
    limits = ["--bound", "Drug_a=0:8", "--levels", "B=0,1.5", "--fix", "salt=K"]
    rule = ["--constraint", "drug A + 2*B <= 6"]
    found = rows("optimize", "m.cascade", "--goal", "min", *limits, *rule, "-o", "best.csv")
    assert found.loc[0, ["drug A", "B", "predicted"]].tolist() == pytest.approx([3, 1.5, -3.25])
    np.testing.assert_allclose(pd.read_csv("best.csv")["predicted"], found["predicted"])


def test_a_quadratic_surface_ranks_the_tested_doses():
    found = rows("optimize", *DOSES, "--quadratic", "--goal", "min", "-n", "2")
    assert found[["drug A", "B"]].to_numpy().tolist() == [[5, 2], [5, 1]]


def test_rows_without_a_result_are_not_suggested_again():
    with open("doses.csv", "a") as file:
        file.write("4,2,K,\n")
    levels = ["--levels", "drug A=3,4,5", "--fix", "B=2"]
    found = rows("suggest", *DOSES, "--learner", "gaussian_process", "--goal", "min", *levels)
    assert found["drug A"].tolist() == [3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["optimize", "m.cascade"], "--goal or --curve"),
        (["optimize", "m.cascade", "--goal", "best"], "'best' is not a number"),
        (["optimize", "m.cascade", "--curve", "1=2"], "for a model of release"),
        (["suggest", "m.cascade", "--bound", "B=1"], "Write it as pH=4:8"),
        (["suggest", "m.cascade", "--fix", "salt=Li"], "never saw 'Li'"),
        (["suggest", "doses.csv"], "Name the response with --target"),
        (["optimize", "doses.csv", "--goal", "max"], "Give --target and --learner"),
        (["suggest", "m.cascade"], "--keep-data"),
        (["optimize", "m.cascade", "--limit", "viability=5"], "Write it as Hardness=60:75"),
        (["optimize", "m.cascade", "--limit", "B=0:1"], "is an input, not a response"),
    ],
)
def test_mistakes_are_named(arguments, message):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code != 0
    assert message in result.stderr


def test_an_input_named_twice_is_refused():
    twice = ["--levels", "B=0,1", "--levels", "b=2"]
    result = CliRunner().invoke(main, ["optimize", "m.cascade", "--goal", "max", *twice])
    assert result.exit_code == 2
    assert "'B' is given twice" in result.output


TIRE_SPECS = {
    "Abrasion": (120, np.inf),
    "Modulus": (1000, np.inf),
    "Elongation": (400, 600),
    "Hardness": (60, 75),
}


def test_one_command_finds_a_tire_that_meets_all_specs(data):
    limits = ["Abrasion=120:", "modulus=1000:", "Elongation=400:600", "Hardness=60:75"]
    options = [word for limit in limits for word in ("--limit", limit)]
    best = rows("optimize", str(data / "designs/tires.csv"), "--quadratic", *options, "-n", "1")
    tires = pd.read_csv(data / "designs/tires.csv")
    inputs, terms = ["Silica", "Silane", "Sulfur"], PolynomialFeatures(2)
    for name, (low, high) in TIRE_SPECS.items():
        slopes = np.linalg.lstsq(terms.fit_transform(tires[inputs]), tires[name])[0]
        assert low <= (terms.transform(best[inputs]) @ slopes).item() <= high
    assert 0.7 < best["p_pass"].item() < 0.9


@pytest.fixture
def blends():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(100 * rng.dirichlet([1, 1, 1], 30), columns=["oil", "<b>water", "$soap$"])
    X["size"] = 100 + 2 * X["oil"] + rng.normal(0, 2, 30)
    X["yield"] = X["size"] / 4 + X["$soap$"] / 10 + rng.normal(0, 0.2, 30)
    X.round(2).to_csv("blends.csv", index=False)
    return ["optimize", "blends.csv", "--goal", "yield=max", "--limit", "size=:200", "-n", "2"]


def test_a_surface_is_printed_drawn_and_reported(blends):
    files = ["--plot", "region.png", "--report", "page.html"]
    result = CliRunner().invoke(main, [*blends, "--quadratic", "--min-pass", "0.9", *files])
    assert result.exit_code == 0, result.output
    assert "In every run, oil + <b>water + $soap$ = 100." in result.stderr
    page = Path("page.html").read_text()
    for words in ("Linear mixture", "Predicted R2", "s equation", "p_pass"):
        assert words in result.stdout
        assert words in page
    assert "<b>water" not in page
    assert page.count("<img") == 5
    assert Path("region.png").read_bytes().startswith(b"\x89PNG")


def test_the_anova_is_in_the_json(blends):
    result = json.loads(CliRunner().invoke(main, [*blends, "--quadratic", "--json"]).stdout)
    assert list(result["surfaces"]) == ["yield", "size"]
    assert result["surfaces"]["size"]["anova"][0]["source"] == "Model"
    assert result["surfaces"]["size"]["predicted_r2"] > 0.99


def test_a_measured_column_is_predicted_and_kept_within_its_limit(blends):
    best = rows(*blends, "--learner", "mrm", "--measured", "size").iloc[0]
    assert "size" not in best
    assert best[["oil", "predicted_size"]].tolist() == pytest.approx([50, 200], abs=1)


def test_free_lifts_an_inference(blends):
    best = rows(*blends, "--learner", "mrm", "--free", "oil").iloc[0]
    assert best["outside_range"]


def test_limits_that_nothing_meets_are_said_to_be_so():
    result = CliRunner().invoke(main, ["optimize", "m.cascade", "--limit", "viability=:-50"])
    assert "No recipe is predicted to meet every limit" in result.stderr


def test_notes_under_a_design_stop_no_command():
    with open("doses.csv", "a") as file:
        file.write(",,,\nLowest,Highest,,\n0,10,,\n")
    assert len(rows("optimize", *DOSES, "--quadratic", "--goal", "min", "-n", "1")) == 1
    assert len(rows("suggest", *DOSES, "--learner", "mrm", "--goal", "min", "-n", "1")) == 1


def test_a_name_and_a_label_may_both_hold_an_equals_sign():
    X = pd.DataFrame(itertools.product(["CC=O", "CCO"], [0.5, 1.5, 2.5]), columns=["drug", "T=1"])
    save(Cascade().add("mrm", MRM()).fit(X, X["T=1"] + (X["drug"] == "CCO")), "e.cascade")
    fixed = ["--fix", "drug=CC=O", "--fix", "T=1=2"]
    found = rows("optimize", "e.cascade", "--goal", "max", "--level", "0", *fixed)
    assert found.loc[0, ["drug", "T=1"]].tolist() == ["CC=O", 2]


def test_a_surface_also_gives_its_optimum_between_the_tested_values():
    result = CliRunner().invoke(
        main, ["optimize", *DOSES, "--quadratic", "--goal", "min", "--json"]
    )
    found = json.loads(result.stdout)
    assert found["rows"][0]["drug A"] == 5
    assert found["between_tested_values"][0]["drug A"] == 4

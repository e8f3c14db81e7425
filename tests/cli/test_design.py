import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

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
        (["suggest", "doses.csv"], "Give --target and --learner"),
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

"""What the commands take each column of a sheet for."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cascadekit import save
from cascadekit.cli.main import main

ABC = ["a", "b", "c"]
GRID = pd.DataFrame(itertools.product([-1, 0, 1], repeat=3), columns=ABC)
DISTANCE = GRID.abs().sum(axis=1)
CORNERS = GRID[DISTANCE == 3]
CENTRE = GRID[DISTANCE == 0]


def stacked(*parts):
    return pd.concat(parts, ignore_index=True)


BOX_BEHNKEN = stacked(GRID[DISTANCE == 2], *[CENTRE] * 3)
COMPOSITE = stacked(CORNERS, *[CENTRE] * 4, 1.68 * GRID[DISTANCE == 1], *[CENTRE] * 2)
FACTORIAL = stacked(CORNERS, *[CENTRE] * 3)


def half_composite():
    corners = np.array(list(itertools.product([-1, 1], repeat=4)))
    cube = np.column_stack([corners, corners.prod(axis=1)])
    points = np.vstack([cube, 2 * np.eye(5), -2 * np.eye(5), np.zeros((4, 5))])
    return pd.DataFrame(points, columns=list("abcde"))


def draws(runs, seed=1):
    return np.random.default_rng(seed).normal(size=len(runs))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(runs, *options, command=("optimize", "--quadratic")):
        if "y" not in runs:
            runs = runs.assign(y=50 + 3 * runs.a - runs.b**2 + runs.c + 0.3 * draws(runs, 2))
        runs.round(2).to_csv("runs.csv", index=False)
        words = [*command, "runs.csv", "--goal", "y=max", "-n", "1", *options]
        return CliRunner().invoke(main, words)

    return run


def factors(result):
    assert result.exit_code == 0, result.output
    [line] = [line for line in result.stderr.splitlines() if line.startswith("Features: ")]
    return [name.split(" (")[0] for name in line.removeprefix("Features: ").split(", ")]


@pytest.mark.parametrize("runs", [BOX_BEHNKEN, COMPOSITE, FACTORIAL, GRID])
def test_a_column_that_numbers_the_runs_is_no_factor(run, runs):
    result = run(runs.assign(vial=101 + draws(runs).argsort()))
    assert factors(result) == ABC
    assert "Left out column 'vial': it only numbers the runs" in result.stderr


@pytest.mark.parametrize("runs", [BOX_BEHNKEN, COMPOSITE, COMPOSITE[1:]])
def test_undeclared_responses_are_no_factors(run, runs):
    size = 70 + 12 * runs.a + draws(runs)
    result = run(runs.assign(size=size, pH=(7 + runs.b.abs() / 8 + draws(runs) / 9).round(1)))
    assert factors(result) == ABC
    assert "'size': it differs between runs with equal settings" in result.stderr


@pytest.mark.parametrize("names", [(0, -1, 1), ("Center", "Axial", "Factorial")])
def test_the_columns_of_a_design_program_get_their_roles(run, names):
    kinds = (COMPOSITE != 0).sum(axis=1).map(dict(zip((0, 1, 3), names, strict=True)))
    order = np.append(draws(range(12)).argsort(), 12 + draws(range(8)).argsort()) + 1
    runs = COMPOSITE.assign(Std=range(1, 21), Run=order, Day=[1] * 12 + [2] * 8, PtType=kinds)
    result = run(runs.sort_values("Run"), "--json")
    assert factors(result) == ABC
    assert "Blocks: Day (2)" in result.stderr
    assert json.loads(result.stdout)["surfaces"]["y"]["anova"][1]["source"] == "Blocks"
    assert factors(run(runs, command=("suggest", "--learner", "mrm"))) == ABC


@pytest.mark.parametrize(
    "runs",
    [
        (BOX_BEHNKEN + 2).sort_values("c"),
        BOX_BEHNKEN.assign(c=BOX_BEHNKEN.c + 2).sort_values("c"),
        GRID.assign(c=GRID.c + 2),
        half_composite(),
        half_composite().assign(e=lambda X: X.e + 3).sort_values("e"),
        FACTORIAL.assign(d=FACTORIAL.prod(axis=1)),
        stacked(BOX_BEHNKEN.assign(salt="K"), BOX_BEHNKEN.assign(salt="Na")),
        stacked(BOX_BEHNKEN, pd.DataFrame({"a": draws(range(9)) / 3, "b": 1, "c": 1})),
        pd.DataFrame(draws(range(60)).reshape(20, 3), columns=ABC).assign(salt=["K", "Na"] * 10),
    ],
)
def test_factors_stay_factors(run, runs):
    assert factors(run(runs)) == list(runs)


@pytest.mark.parametrize(
    ("runs", "other"),
    [
        (stacked(CORNERS, CORNERS).assign(extra=draws(range(16))), "a response"),
        (GRID.assign(extra=draws(GRID)), "a response"),
        (BOX_BEHNKEN.assign(extra=[*draws(range(12)), 0.4, 0.4, 0.4]), "a response"),
        (BOX_BEHNKEN.assign(extra=["Ann", "Bob"] * 7 + ["Ann"]), "something that was noted"),
        (stacked(*(CORNERS.assign(extra=k) for k in (1, 2, 3))), "the number of a replicate"),
        (COMPOSITE.assign(extra=[1] * 12 + [2] * 8).sample(frac=1, random_state=0), "the blocks"),
    ],
)
def test_two_readings_are_refused_until_an_option_settles_them(run, runs, other):
    refused = run(runs)
    assert refused.exit_code == 1
    assert f"'extra' may be a factor, or {other}" in refused.stderr
    assert factors(run(runs, "--drop", "extra")) == ABC
    assert "extra" in factors(run(runs, "--features", "a,b,c,extra"))


@pytest.mark.parametrize("name", ["vial", "Run"])
@pytest.mark.parametrize(
    "option", [("--bound", "{}=1:9"), ("--constraint", "a + {} <= 9"), ("--kind", "{}=number")]
)
def test_an_option_makes_a_factor_of_a_column(run, name, option):
    runs = COMPOSITE.assign(**{name: draws(COMPOSITE).argsort() + 1})
    assert factors(run(runs, option[0], option[1].format(name))) == [*ABC, name]


def test_a_counter_does_not_move_the_optimum_of_the_tires(run, data):
    tires = pd.read_csv(data / "designs/tires.csv").rename(columns={"Abrasion": "y"})
    plain = run(tires.iloc[:, :4], "--json")
    assert run(tires.assign(vial=range(1, 21)), "--json").stdout == plain.stdout


def test_the_reduced_model_is_printed_beside_the_full_one(run):
    assert "(full model: " in run(COMPOSITE).stdout
    assert "(full model: " not in run(COMPOSITE, "--terms", "full").stdout
    listed = run(COMPOSITE, "--terms", "a,a*b", "--scale", "log", "--json")
    [surface] = json.loads(listed.stdout)["surfaces"].values()
    assert [row["term"] for row in surface["coefficients"]] == ["1", "a", "a b"]
    assert surface["logged"]


@pytest.mark.parametrize("model", [("--quadratic",), ("--learner", "mrm")])
def test_a_recipe_for_noise_says_so_in_the_report_too(run, tmp_path, model):
    runs = COMPOSITE.assign(y=draws(COMPOSITE, 0))
    result = run(runs, "--report", "r.html", command=("optimize", *model))
    page = (tmp_path / "r.html").read_text()
    assert "no better than its mean" in result.stderr
    assert "no better than its mean" in page
    assert "as high as possible" in page


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("optimize", "--learner", "mrm", "--terms", "full"), "--terms goes with --quadratic"),
        (("optimize", "--quadratic", "--task", "classification"), "--task asks for classes"),
        (("optimize", "--quadratic", "--axes", "a,b"), "--axes goes with --plot or --report"),
    ],
)
def test_an_option_without_effect_is_refused(run, command, message):
    assert message in run(GRID, command=command).stderr


@pytest.mark.parametrize("command", ["optimize", "suggest"])
def test_a_saved_model_refuses_the_options_on_columns(bowl, tmp_path, command):
    save(bowl, tmp_path / "m.cascade")
    words = [command, str(tmp_path / "m.cascade"), "--goal", "max", "--drop", "a"]
    assert "--drop is for DATA" in CliRunner().invoke(main, words).stderr


@pytest.mark.parametrize("runs", [BOX_BEHNKEN, FACTORIAL, stacked(*[CORNERS] * 3)])
def test_a_label_for_each_setting_is_no_factor(run, runs):
    pattern = runs.map({-1: "-", 0: "0", 1: "+"}.get).sum(axis=1)
    result = run(runs.assign(Pattern=pattern))
    assert factors(result) == ABC
    assert "'Pattern': it only names each setting" in result.stderr


def test_nobody_is_told_to_make_a_run_on_a_past_day(run):
    runs = GRID.assign(made=[f"2026-03-0{day}" for day in (1, 2, 4) for _ in range(9)])
    runs["made"] = np.random.default_rng(0).permutation(runs["made"])
    assert factors(run(runs)) == ABC
    assert factors(run(runs, "--features", "a,b,c,made")) == [*ABC, "made"]


@pytest.fixture
def scattered():
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (12, 3)), columns=ABC)


@pytest.mark.parametrize("copies", [2, 3])
def test_another_result_of_replicated_runs_is_no_factor(run, scattered, copies):
    runs = stacked(*[scattered] * copies)
    runs["size"] = 100 + 9 * draws(runs)
    bounds = [f"--bound={name}=-1:1" for name in ABC]
    assert factors(run(runs, *bounds, command=["suggest"])) == ABC
    assert "'size' may be a factor, or a response" in run(runs).stderr


def test_columns_that_are_only_assumed_to_be_factors_are_named(run, scattered):
    assert "Taken as set by you: b, c." in run(scattered, "--bound", "a=-1:1").stderr
    assert "Taken as set" not in run(GRID).stderr


def test_a_factor_of_a_blocked_fraction_is_not_said_to_number_replicates(run):
    runs = pd.DataFrame(itertools.product(range(3), repeat=4), columns=list("abcd"))
    runs["e"] = runs[["b", "c", "d"]].sum(axis=1) % 3
    runs["block"] = "B" + (3 * ((runs.a + runs.b) % 3) + (runs.c + 2 * runs.d) % 3).astype(str)
    result = run(runs)
    assert factors(result) == list("abcde")
    assert "numbers the replicates" not in result.stderr

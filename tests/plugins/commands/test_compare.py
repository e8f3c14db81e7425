import json

import pytest
from click.testing import CliRunner

from cascadekit import evaluate
from cascadekit.cli.main import main
from cascadekit_plugins import MRM, load_gel
from cascadekit_plugins.commands.compare import epoch_cap

MODELS = ["MRM", "KNN", "ANN", "CCM (paper)", "CCM (ours)", "auto"]


def compare(*arguments):
    result = CliRunner().invoke(main, ["compare", "--epochs", "20", *map(str, arguments)])
    assert result.exit_code == 0, result.stderr
    return result


@pytest.fixture
def gel(tmp_path):
    def write(table):
        table.to_csv(tmp_path / "gel.csv", index=False)
        return tmp_path / "gel.csv"

    return write


@pytest.mark.slow
def test_the_example_repeats_until_the_seed_changes():
    first = compare("--example")
    assert first.stdout == compare("--example").stdout != compare("--example", "--seed", 1).stdout
    assert all(f"\n{name} " in first.stdout for name in MODELS)
    assert "5 shuffled folds" in first.stdout
    assert "CCM (paper) is capped at 20" in first.stdout
    assert "Comparing: 100%" in first.stderr
    assert "Seconds per fit: MRM " in first.stderr


def test_scores_equal_those_of_evaluate():
    result = json.loads(compare("--example", "--json", "--times").stdout)
    table = load_gel()
    expected = evaluate(MRM(), table.drop(columns="D"), table["D"]).table.iloc[0]
    assert [row["model"] for row in result["scores"]] == MODELS
    for metric in ("rmse", "mae", "r2", "pme"):
        assert result["scores"][0][metric] == pytest.approx(expected[metric])
    assert result["scores"][0]["fit_seconds"] > 0
    assert result["best"] == min(result["scores"], key=lambda row: row["rmse"])["model"]


@pytest.mark.slow
def test_pme_is_undefined_for_a_zero_target(gel):
    path = gel(load_gel().assign(D=lambda table: table["D"] - 5))
    text = compare(path, "--target", "d").stdout
    assert text.count("undefined") == len(MODELS)
    assert "zero in 1 of the rows" in text
    assert json.loads(compare(path, "--target", "d", "--json").stdout)["scores"][0]["pme"] is None


def test_classes_groups_and_a_model_that_fails(gel, tmp_path):
    table = load_gel().assign(batch=[*"abcde"] * 3)
    path = gel(table.assign(D=(table["D"] > 3).map({True: "fast", False: "slow"})))
    spec = tmp_path / "wide.toml"
    spec.write_text('stage = "tree_classifier"\nparams = { max_features = -1 }')
    text = compare(path, "--target", "D", "--groups", "batch", "--spec", spec).stdout
    assert "classification (2 classes)" in text
    assert "whole groups held out" in text
    assert "wide.toml failed: " in text
    assert all(f"\n{name} " in text for name in MODELS)


def test_the_cap_falls_as_tables_grow():
    assert [epoch_cap(rows) for rows in (2, 15, 1030, 500_000)] == [200_000, 70_000, 500, 1]


def test_needs_a_file_or_the_example():
    result = CliRunner().invoke(main, ["compare"])
    assert result.exit_code == 2
    assert "either a file of data or --example" in result.stderr

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from cascadekit.cli.main import main
from cascadekit.testing import isolated_registry  # noqa: F401
from tests.registry.plugins import plugin_of


@pytest.fixture
def run(isolated_registry):  # noqa: F811
    isolated_registry.add_plugin(plugin_of(**{"lost\x1b": "nowhere_to_be_found:X"}), "acme", "2.5")
    isolated_registry.add_plugin(SimpleNamespace(CASCADEKIT_CONTRACT=7), "future", "9.0")
    return lambda *arguments: CliRunner().invoke(main, ["plugins", *arguments])


def test_the_list_gives_kind_distribution_version_and_load_errors(run):
    result = run()
    assert result.exit_code == 0
    assert re.search(r"^stage +lost\S+ +acme +2\.5$", result.stdout, re.M)
    assert re.search(r"^diffusion model +weibull +cascadekit +\d", result.stdout, re.M)
    assert re.search(r"future 9\.0: .*contract 7", result.stdout)
    assert "\x1b" not in result.stdout


def test_stages_are_listed_first_and_by_name(run):
    rows = json.loads(run("--json").stdout)["plugins"]
    stages = sorted(row["name"] for row in rows if row["kind"] == "stage")
    assert [row["name"] for row in rows[: len(stages)]] == stages
    assert len(stages) < len(rows)


def test_json_of_one_kind(run):
    listed = json.loads(run("--json", "--kind", "recipe").stdout)
    assert {row["kind"] for row in listed["plugins"]} == {"recipe"}
    assert [error["distribution"] for error in listed["errors"]] == ["future"]
    assert listed["contract"] == 1


def test_check_imports_each_entry_and_fails(run):
    result = run("--check", "--json", "--kind", "stage")
    assert result.exit_code == 1
    assert [e["distribution"] for e in json.loads(result.stdout)["errors"]] == ["future", "acme"]


def test_one_stages_parameters(run):
    assert re.search(r"Role: +selector.*\nk +2 +a whole number of", run("top_k").stdout, re.S)
    (ridge,) = json.loads(run("ridge", "--json").stdout)
    assert (ridge["role"], ridge["task"]) == ("learner", "regression")
    assert ridge["parameters"][0] == {"name": "alpha", "default": 1.0, "accepts": ""}


@pytest.mark.parametrize(
    ("name", "words"),
    [("weibull", r"b +0 +30"), ("pca_knn", r"n_components +0\.95"), ("only", "Role: +feeder")],
)
def test_other_kinds_are_described(name, words, run):
    assert re.search(words, run(name).stdout)


def test_an_unknown_name_gets_its_near_match(run):
    result = run("rigde")
    assert result.exit_code == 1
    assert "Did you mean 'ridge'" in result.stderr


def test_listing_imports_no_stage():
    code = (
        "import sys; from cascadekit.cli.plugins import plugins;"
        "plugins([], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "cascadekit_plugins.hooks" in modules.split()
    assert not re.search(
        r"\b(sklearn|numba|lightgbm|torch|cascadekit_plugins\.learners)\b", modules
    )

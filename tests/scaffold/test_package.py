import json
import os
import re
import site
import subprocess
import tomllib
import venv
from pathlib import Path

import pytest
from click.testing import CliRunner

from cascadekit.cli.main import main


def new_plugin(folder):
    return CliRunner().invoke(main, ["new-plugin", str(folder)])


def test_names_follow_the_folder(tmp_path):
    result = new_plugin(folder := tmp_path / "Cascadekit-My.Lab")
    assert result.exit_code == 0
    assert "pip install" in result.stdout
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["name"] == "Cascadekit-My.Lab"
    assert list(project["entry-points"]["cascadekit"].values()) == ["cascadekit_my_lab.hooks"]
    assert '"my_lab_learner"' in (folder / "src/cascadekit_my_lab/hooks.py").read_text()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "cannot name a package") for name in ("2fast", "my plugin", "a--b", 'a"b', "é")),
        *((name, "is taken") for name in ("json", "class", "numpy", "cascadekit-plugins")),
    ],
)
def test_a_name_that_cannot_work_is_refused(name, words, tmp_path):
    result = new_plugin(tmp_path / name)
    assert result.exit_code == 1
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_empty_folder_is_filled_and_nothing_is_overwritten(tmp_path, monkeypatch):
    (tmp_path / "acme").mkdir()
    monkeypatch.chdir(tmp_path / "acme")
    assert new_plugin(".").exit_code == 0
    Path("README.md").write_text("mine")
    assert "exists already" in new_plugin(".").stderr
    assert Path("README.md").read_text() == "mine"


FIT = """
import numpy as np, pandas as pd
from cascadekit import Cascade, save
from cascadekit_plugins.release import fit_profiles

X = np.random.default_rng(0).normal(size=(40, 2))
model = (
    Cascade(cv=2)
    .add("line", "acme_learner")
    .add("fed", "ridge", after="line", feeder="acme_feeder")
    .add("blend", "acme_selector", after=["line", "fed"])
    .fit(X, np.sin(X).sum(axis=1))
)
save(model, "model.cascade")
np.savez("expected.npz", X=X, predicted=model.predict(X))
t = np.arange(1.0, 7)
table = pd.DataFrame({"t": t, "f": t / (2 + t)})
fits = fit_profiles(table, time="t", release="f", scale="fraction", models=["acme_release"])
assert fits["sse"].item() < 1e-10
"""

LOAD = """
import numpy as np
from cascadekit import load

expected = np.load("expected.npz")
assert np.array_equal(load("model.cascade").predict(expected["X"]), expected["predicted"])
"""


INSTALL = ("-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation")


@pytest.fixture
def run(tmp_path):
    """Runs the Python of a new environment, which reads this one's packages and writes its own."""
    venv.create(home := tmp_path / "venv")
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"

    def run(*arguments, cwd=tmp_path, fails=False):
        done = subprocess.run([python, *arguments], cwd=cwd, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    packages = Path(run("-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    assert packages.is_relative_to(tmp_path)
    lines = (f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
    (packages / "dependencies.pth").write_text("".join(lines))
    return run


@pytest.mark.slow
def test_the_tutorial_leads_from_an_empty_folder_to_an_installed_plugin(run, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    files = re.findall(r"`([\w.]+\.(?:py|toml))`:\n\n```\w+\n(.*?)```", page, re.S)
    assert len(files) == 4
    (folder := tmp_path / "acme").mkdir()
    for name, content in files:
        (folder / name).write_text(content)
    run(*INSTALL, "./acme")
    assert "standardised distance" in run("-m", "cascadekit", "plugins", "acme_median")
    assert "2 passed" in run("-m", "pytest", "-q", cwd=folder)


@pytest.mark.slow
def test_a_plugin_from_scaffold_to_uninstall(run, tmp_path):
    def listed():
        rows = json.loads(run("-m", "cascadekit", "plugins", "--json"))["plugins"]
        return {(r["kind"], r["name"]) for r in rows if r["distribution"] == "cascadekit-acme"}

    run("-m", "cascadekit", "new-plugin", "cascadekit-acme")
    assert "6 passed" in run("-m", "pytest", "-q", cwd=tmp_path / "cascadekit-acme")
    assert listed() == set()
    run(*INSTALL, "./cascadekit-acme")
    assert listed() == {
        *(("stage", f"acme_{role}") for role in ("learner", "selector", "feeder")),
        ("diffusion model", "acme_release"),
    }
    run("-c", FIT)
    run("-c", LOAD)
    run("-m", "pip", "uninstall", "--yes", "cascadekit-acme")
    assert "needs cascadekit-acme 0.1.0, which is not installed" in run("-c", LOAD, fails=True)

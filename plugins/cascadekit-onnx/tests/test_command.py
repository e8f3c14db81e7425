"""`cascadekit export`, and the example that scores its file from Node.js."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from cascadekit_onnx.command import export
from click.testing import CliRunner

from cascadekit import Cascade, save
from cascadekit_plugins import Crosses, Neighbours, auto

EXAMPLE = Path(__file__).parents[1] / "examples" / "node"


def cascadekit(*arguments):
    command = [sys.executable, "-m", "cascadekit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_file_is_written_and_described(table, run, tmp_path):
    X, y = table
    model = Cascade().add("near", "knn").fit(X, y)
    save(model, saved := tmp_path / "model.cascade", intervals=False)
    X.to_csv(data := tmp_path / "rows.csv", index=False)
    result = CliRunner().invoke(export, [str(saved), "--check", str(data)])
    assert "solvent (string)" in result.stdout
    assert "hold training rows: near" in result.stdout
    [found] = run(onnx.load(tmp_path / "model.onnx"), X)
    np.testing.assert_allclose(found, model.predict(X))

    described = json.loads(CliRunner().invoke(export, [str(saved), "--json"]).stdout)
    assert described["outputs"] == {"prediction": "double"}
    assert described["holds_rows"] == ["near"]
    result = CliRunner().invoke(export, [str(saved.replace(saved.with_suffix(".onnx")))])
    assert "Name another --output" in result.stderr


def test_nothing_is_said_about_made_up_labels(table, tmp_path):
    save(Cascade().add("line", "mrm").fit(*table), saved := tmp_path / "m.cascade", intervals=False)
    done = cascadekit("export", saved, "--output", tmp_path / "other.onnx")
    assert done.returncode == 0
    assert (tmp_path / "other.onnx").exists()
    assert done.stderr.splitlines() == ["Converting and checking..."]


def test_a_refusal_is_one_line_and_leaves_the_old_file(tmp_path):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=30), "x": np.arange(30) % 7})
    model = Cascade().add("line", "mrm").fit(X, np.arange(30.0))
    save(model, saved := tmp_path / "model.cascade", intervals=False)
    (old := tmp_path / "model.onnx").write_text("old")
    done = cascadekit("export", saved)
    assert done.returncode == 1
    assert "Cannot export stage 'line'. It reads 'day' (date)" in done.stderr.splitlines()[-1]
    assert old.read_text() == "old"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("node") / "example")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(install, cwd=folder, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_node_scores_the_file(task, example, table, new_rows):
    X, y = table
    model = auto(task=task)
    if task == "regression":
        # With these, the file has every kind of node that the built-in stages make.
        model = Cascade(cv=2).add("auto", model).add("made", Neighbours(Crosses()))
        model = model.add("knn", "knn").add("process", "averaged_process", columns="dose")
        model = model.add("grnn", "grnn").add("gate", "gate", after=["knn", "grnn"])
        model = model.add("local", "local_best", after=["knn", "grnn"])
        model = model.add("all", "mean", after=["auto", "made", "process", "gate", "local"])
    model.fit(X, y if task == "regression" else y > y.median())
    save(model, example / "model.cascade", intervals=False)
    assert cascadekit("export", example / "model.cascade").returncode == 0
    new_rows.loc[5, "solvent"] = " Water"
    (example / "rows.json").write_text(
        json.dumps(new_rows.astype(object).where(new_rows.notna(), None).to_dict("records"))
    )
    command = ["node", "score.mjs", "model.onnx", "rows.json"]
    done = subprocess.run(command, cwd=example, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    found = pd.DataFrame(json.loads(done.stdout))
    new_rows.loc[5, "solvent"] = "water"
    if task == "regression":
        np.testing.assert_allclose(found["prediction"], model.predict(new_rows), rtol=1e-7)
    else:
        assert found["prediction"].dtype == bool
        assert found["prediction"].tolist() == model.predict(new_rows).tolist()
        expected = model.predict_proba(new_rows)
        np.testing.assert_allclose(found["probabilities"].tolist(), expected, atol=1e-7)

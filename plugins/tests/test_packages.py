"""What holds for every plugin that ships as its own distribution. `.ci/plugins` runs these."""

import ast
import importlib
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

from cascadekit import save
from cascadekit_registry import active_registry
from tests.saving.helpers import cascade_around, unnoticed_damage, unpack

ROOT = Path(__file__).parents[2]
STAGES = {
    "classic": "decision_table decision_table_classifier dtnb lwr m5p nbtree via_regression",
    "cocluster": "module_membership",
    "imaging": "convnet feature_images soft_vote",
    "molecules": "descriptors fingerprints",
    "onnx": "",
}
PUBLIC = {
    "cascadekit",
    "cascadekit.cli.support",
    "cascadekit.plots",
    "cascadekit.search",
    "cascadekit.testing",
    "cascadekit_plugins",
    "cascadekit_registry",
}
each_package = pytest.mark.parametrize("name", STAGES)


def folder(name):
    return ROOT / "plugins" / f"cascadekit-{name}"


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imports(path):
    """Yield each (module, name) that a file takes, by import or as `plots.name`."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute):
            if getattr(node.value, "id", None) == "plots":
                yield "cascadekit.plots", node.attr
            private = re.fullmatch(r"_[a-z].*", node.attr) and node.attr != "_replace"
            assert not private or getattr(node.value, "id", None) == "self", (path, node.attr)


@each_package
def test_only_public_names_are_used(name):
    used = [
        (module, item)
        for path in folder(name).glob("src/**/*.py")
        for module, item in imports(path)
        if module.startswith("cascadekit") and not module.startswith(f"cascadekit_{name}")
    ]
    assert used
    for module, item in used:
        if f"{module}.{item}" not in PUBLIC:
            assert module in PUBLIC
            assert item in importlib.import_module(module).__all__


@each_package
def test_the_entry_point_registers_its_stages(name):
    registry = active_registry()
    own = [e.name for e in registry.entries("stage") if e.distribution == f"cascadekit-{name}"]
    assert own == STAGES[name].split()
    assert not registry.problems
    for stage in own:
        cls = registry.load("stage", stage)
        assert cls is getattr(importlib.import_module(f"cascadekit_{name}"), cls.__name__)


@pytest.mark.filterwarnings("ignore::cascadekit.TrainingRowsWarning")
@pytest.mark.parametrize("stage", " ".join(STAGES.values()).split())
def test_a_file_names_no_helper_class_and_damage_is_refused(stage, tmp_path):
    model, X, y = cascade_around(stage)
    if stage in STAGES["molecules"].split():
        X = pd.DataFrame({"smiles": ["C" * (1 + row % 9) + "O" for row in range(len(y))]})
    save(model.fit(X, y), path := tmp_path / "model.cascade")
    names = {entry["name"] for entry in unpack(path)[0]["code"] if entry["kind"] == "imported"}
    assert names <= {"cascadekit_cocluster:SCoC", "sklearn.linear_model:RidgeClassifier"}
    assert unnoticed_damage(path, X, within="/stages/it/") == []


def test_listing_plugins_imports_nothing_heavy():
    code = "import sys, cascadekit_registry as r; r.active_registry(); print(*sys.modules)"
    loaded = set(python("-c", code).split())
    assert {f"cascadekit_{name}.hooks" for name in STAGES} <= loaded
    assert not loaded & {"numpy", "numba", "sklearn", "torch", "rdkit", "matplotlib", "onnx"}


@each_package
def test_the_wheel_carries_its_types_and_entry_point(name, tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=folder(name))
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        files = {f"cascadekit_{name}/{file}" for file in ("py.typed", "__init__.pyi", "hooks.py")}
        assert files <= set(wheel.namelist())
        # The packages are released together, under one number.
        about = f"cascadekit_{name}-{version('cascadekit')}.dist-info"
        points = wheel.read(f"{about}/entry_points.txt").decode()
    assert f"[cascadekit]\n{name} = cascadekit_{name}.hooks" in points


@pytest.mark.parametrize(
    "page",
    [
        *(ROOT / "docs" / page for page in ("plugin-packages.md", "export.md")),
        *(folder(name) / "README.md" for name in STAGES),
    ],
    ids=lambda page: f"{page.parent.name}/{page.stem}",
)
def test_the_documented_code_runs(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```py\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks), str(page), "exec"), {})

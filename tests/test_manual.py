"""The code in the manual, the README and the examples runs as it stands."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.speed.composing import delta_by_hand, stack_by_hand

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = {"index.md", "integrations.md", "research.md", "tutorial.md"}
PAGES_WITH_CODE = [
    pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])
    for page in PAGES
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES_WITH_CODE)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif page.name == "tutorial.md":
            for line in re.findall(r"^\$ (cascadekit .*)", code.replace("\\\n", " "), re.MULTILINE):
                subprocess.run([sys.executable, "-m", *shlex.split(line)], check=True)


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "--draws", "1", "--rows", "40"])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_the_composed_examples_equal_loops_by_hand():
    names = {}
    for _, code in BLOCK.findall((ROOT / "docs" / "composing.md").read_text()):
        exec(code, names)
    y = names["y"]
    for model, table, by_hand, fits in [
        (
            names["stacked"],
            names["with_svr"],
            stack_by_hand,
            {"forest": 5, "boosting": 5, "top": 1},
        ),
        (names["delta"], names["with_cheap"], delta_by_hand, {"fix": 1}),
    ]:
        new = table[:50] * 0.97
        assert model.predict(new) == pytest.approx(by_hand(table, y, new), rel=1e-9)
        assert fits.items() <= model.plan(table, y).fits_by_stage.items()

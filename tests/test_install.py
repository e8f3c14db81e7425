"""Installed away from the checkout, the comparison runs."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_comparison_runs_from_an_install_that_cannot_be_written_to(source, tmp_path):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path, ROOT], check=True)
        [requirement] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "-t", site, requirement], check=True)
    assert len(list(site.glob("*/py.typed"))) == 3
    # Files where the caches would go: unlike permissions, they stop the root user too.
    for package in site.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG", "NUMBA"))} | {
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")]),
    }
    # -S leaves out the .pth file through which the checkout is importable.
    command = [sys.executable, "-S", "-m", "cascadekit", "compare", "--example"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(name in done.stdout for name in ("MRM", "KNN", "ANN", "CCM"))

"""`cascadekit predict` on a large file, beside its reading plus its predicting."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Row
from cascadekit import Cascade, save

ROWS, COLUMNS, DISTINCT_ROWS = 500_000, 200, 2_000
READ_AND_PREDICT = "import cascadekit as ck; ck.load('model').predict(ck.read_table('rows.csv'))"


def rows(data: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(50, 20, (DISTINCT_ROWS, COLUMNS)).round(3)).add_prefix("x")
    y = X["x0"] + X["x1"] * X["x2"] / 50 + random.normal(size=len(X))
    header, body = X.to_csv(index=False).split("\n", 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open(folder / "rows.csv", "w", newline="") as file:
            file.writelines([f"{header}\n", *[body] * (ROWS // DISTINCT_ROWS)])
        # The cheaper the model, the more the writing counts.
        save(Cascade().add("line", "mrm").fit(X[:1000], y[:1000]), folder / "model")
        command = ("-m", "cascadekit", "predict", "model", "rows.csv", "-o", "out.csv")
        turns = [(_run(folder, *command), _run(folder, "-c", READ_AND_PREDICT)) for _ in range(2)]
    ours, theirs = np.min(turns, axis=0)
    work = f"cascadekit predict, {ROWS:,} x {COLUMNS}"
    note = "a linear model; each is a new process, and the command also writes every cell"
    yield Row(work, "read_table, then predict", ours, theirs, note)


def _run(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start

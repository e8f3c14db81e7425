"""The reader beside pandas, and the program's waits beside their limits."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Row, race
from cascadekit import read_table

HELP_LIMIT, COMPARE_LIMIT = 0.3, 15.0
COMMANDS = ["", "compare", "fit", "predict", "release", "optimize", "plugins"]


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _reading(Path(folder))
        yield _help()
        yield from _comparing(data / "tabular" / "concrete.csv", Path(folder))


def _reading(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 20, (50_000, 9)).round(4)).add_prefix("x")
    table["label"] = random.choice(["agar", "pectin", "starch"], len(table))
    seconds = []
    for copies, style in ((1, {}), (10, {}), (10, {"sep": ";", "decimal": ","})):
        header, body = table.to_csv(index=False, **style).split("\n", 1)
        path = folder / "table.csv"
        path.write_text(f"{header}\n{body * copies}", newline="")
        ours, theirs = partial(read_table, path), partial(pd.read_csv, path, **style)
        pd.testing.assert_frame_equal(ours(), theirs())
        seconds.append(race(ours, theirs))
        work = f"read_table, {copies * len(table):,} x 10" + (", decimal commas" if style else "")
        yield Row(work, "pandas.read_csv", *seconds[-1], note="pandas is told the dialect")
    yield Row(
        "read_table, ten times the rows", "ten times the time", seconds[1][0], 10 * seconds[0][0]
    )
    wide = pd.DataFrame(random.normal(50, 20, (100, 3000)).round(4)).add_prefix("x")
    wide.to_csv(path, index=False)
    times = race(partial(read_table, path), partial(pd.read_csv, path))
    yield Row("read_table, 100 x 3,000", "pandas.read_csv", *times)


def _help() -> Row:
    waits = {name: min(_run(*name.split(), "--help") for _ in range(3)) for name in COMMANDS}
    slowest = max(waits, key=waits.__getitem__)
    note = f"the slowest of {len(waits)}: cascadekit {slowest}"
    return Row("--help", "the limit", waits[slowest], HELP_LIMIT, 1, note)


def _comparing(table: Path, folder: Path) -> Iterator[Row]:
    cache = folder / "compiled"
    command = ("compare", str(table), "--target", "CompressiveStrength")

    def compiled() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}

    first, before = _run(*command, NUMBA_CACHE_DIR=str(cache)), compiled()
    second = _run(*command, NUMBA_CACHE_DIR=str(cache))
    again = len(compiled().items() - before.items())
    note = f"compiles {len(before)} kernels"
    yield Row("compare on concrete, first run", "the limit", first, COMPARE_LIMIT, 1, note)
    note = f"compiles {again} kernels"
    yield Row("compare on concrete, second run", "the first run", second, first, note=note)


def _run(*arguments: str, **environment: str) -> float:
    command, start = [sys.executable, "-m", "cascadekit", *arguments], time.perf_counter()
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start

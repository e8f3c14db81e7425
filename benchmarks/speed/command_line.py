"""The reader beside pandas, and the program's waits beside their limits."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.timing import Row, race
from cascadekit import read_table

COMMANDS = ["", "compare", "fit", "predict", "release", "optimize", "plugins"]
TIMED_AUTO = """
import sys, time
import pandas as pd
from cascadekit_plugins import auto

table = pd.read_csv(sys.argv[1])
start = time.perf_counter()
auto().fit(table.iloc[:, :-1], table.iloc[:, -1])
print(time.perf_counter() - start)
"""


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _reading(Path(folder))
        yield _help()
        concrete = data / "tabular" / "concrete.csv"
        first, second = (_auto(concrete, Path(folder, "auto")) for _ in range(2))
        note = "each in a new process, without its imports; the first compiles"
        yield Row("auto() on concrete, second run", "the first run", second, first, note)
        yield from _comparing(concrete, Path(folder), second)


def _reading(folder: Path) -> Iterator[Row]:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 20, (50_000, 9)).round(4)).add_prefix("x")
    table["label"] = random.choice(["agar", "pectin", "starch"], len(table))
    days = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 900, len(table)), "D")
    mixed = table.assign(
        x0=random.integers(0, 5000, len(table)),
        x1=table["x1"].where(table["x1"] > 30),
        x2=days.astype(str),
        x3=[f"lot {number}, as received" for number in random.integers(0, 9999, len(table))],
    )
    path, seconds = folder / "table.csv", []
    for content, copies, style, kind in (
        (table, 1, {}, ""),
        (table, 10, {}, ""),
        (table, 10, {"sep": ";", "decimal": ","}, ", decimal commas"),
        (mixed, 10, {}, ", with gaps, dates and text"),
    ):
        header, body = content.to_csv(index=False, **style).split("\n", 1)
        path.write_text(f"{header}\n{body * copies}", newline="")
        ours, theirs = partial(read_table, path), partial(pd.read_csv, path, **style)
        pd.testing.assert_frame_equal(ours().drop(columns="x2"), theirs().drop(columns="x2"))
        with _equal_threads():
            seconds.append(race(ours, theirs))
        work = f"read_table, {copies * len(table):,} x 10{kind}"
        note = "equal threads; pandas is told the dialect, and leaves dates as text"
        yield Row(work, "pandas.read_csv", *seconds[-1], note)
    yield Row(
        "read_table, ten times the rows", "ten times the time", seconds[1][0], 10 * seconds[0][0]
    )
    wide = pd.DataFrame(random.normal(50, 20, (100, 3000)).round(4)).add_prefix("x")
    wide.to_csv(path, index=False)
    times = race(partial(read_table, path), partial(pd.read_csv, path))
    yield Row("read_table, 100 x 3,000", "pandas.read_csv", *times)


def _equal_threads() -> AbstractContextManager[object]:
    """Give pandas, which reads on every core from 3.1 on, as many threads as Arrow has."""
    if "max_threads" not in dir(pd.options.mode):
        return nullcontext()
    return pd.option_context("mode.max_threads", pa.cpu_count())


def _help() -> Row:
    waits = {name: min(_run(*name.split(), "--help") for _ in range(3)) for name in COMMANDS}
    slowest = max(waits, key=waits.__getitem__)
    note = f"the slowest of {len(waits)}: cascadekit {slowest}"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import click"], check=True)
    return Row("--help", "importing click", waits[slowest], time.perf_counter() - start, note)


def _auto(table: Path, cache: Path) -> float:
    """Return the seconds of one fit in a new process, which keeps its kernels in `cache`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", TIMED_AUTO, str(table)]
    return float(subprocess.check_output(command, env=environment))


def _comparing(table: Path, folder: Path, one_fit: float) -> Iterator[Row]:
    cache = folder / "compiled"
    command = ("compare", str(table), "--target", "CompressiveStrength")

    def compiled() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}

    first, before = _run(*command, NUMBA_CACHE_DIR=str(cache)), compiled()
    second = _run(*command, NUMBA_CACHE_DIR=str(cache))
    again = len(compiled().items() - before.items())
    note = f"they compile {again} and {len(before)} kernels"
    yield Row("compare on concrete, second run", "the first run", second, first, note)
    both = _run(*command, "--jobs", "2", NUMBA_CACHE_DIR=str(cache))
    note = "compare fits auto() and five other models in each of 5 folds"
    yield Row("one auto() fit on concrete", "compare, second run", one_fit, second, note)
    yield Row("one auto() fit on concrete", "compare --jobs 2", one_fit, both)


def _run(*arguments: str, **environment: str) -> float:
    command, start = [sys.executable, "-m", "cascadekit", *arguments], time.perf_counter()
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start

"""ccm() on 500,000 rows of 10 columns, against its limits of time and memory."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error

from benchmarks.timing import Row
from cascadekit_plugins import ccm

ROWS = 500_000


def peak_megabytes() -> float:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6


def measure() -> tuple[float, float, float, float]:
    X_test, y_test = make_friedman1(5000, 10, noise=1, random_state=1)
    ccm().fit(X_test, y_test)  # Imports and compiles, which the limits leave out.
    before = peak_megabytes()
    X, y = make_friedman1(ROWS, 10, noise=1, random_state=0)
    start = time.perf_counter()
    model = ccm().fit(X, y)
    seconds, memory = time.perf_counter() - start, peak_megabytes() - before
    error = root_mean_squared_error(y_test, model.predict(X_test))
    return seconds, memory, (X.nbytes + y.nbytes) / 1e6, error


def rows(data: Path) -> Iterator[Row]:
    # A forked server's child starts with a peak of its own; a spawned one inherits this process's.
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        seconds, memory, size, error = pool.submit(measure).result()
    work = f"ccm() fit, {ROWS:,} x 10"
    note = f"the data included, imports left out; {seconds:.3g} s, test RMSE {error:.3f}, noise 1"
    yield Row(f"{work}, peak memory", "ten times the data", memory, 10 * size, note, "MB")

"""The same candidates scored on one core, on two threads and on two Dask workers."""

import time
from collections.abc import Iterator
from pathlib import Path

import joblib
import pandas as pd

from benchmarks.tables import mixed_holdout
from benchmarks.timing import Row
from cascadekit import CascadeSearch

TABLES = ("hotel_rates", "diamonds")
CANDIDATES = 14
_WARM_UP_ROWS = 9000


def _seconds(X: pd.DataFrame, y: pd.Series, n_jobs: int) -> float:
    search = CascadeSearch(None, CANDIDATES, n_jobs=n_jobs, progress=False)
    start = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - start


def rows(data: Path) -> Iterator[Row]:
    tables = {
        name: mixed_holdout(pd.read_csv(data / "mixed" / f"{name}.csv"), 0)[:2] for name in TABLES
    }
    warm_up = [part[:_WARM_UP_ROWS] for part in tables["diamonds"]]
    _seconds(*warm_up, 1)
    alone = {}
    for name, (X, y) in tables.items():
        alone[name] = _seconds(X, y, 1)
        work = f"{CANDIDATES} candidates on {name}, `n_jobs=2`"
        yield Row(work, "one core", _seconds(X, y, 2), alone[name])

    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        _seconds(*warm_up, 2)  # The workers import the stages.
        for name, (X, y) in tables.items():
            work = f"{CANDIDATES} candidates on {name}, two Dask workers"
            yield Row(work, "one core", _seconds(X, y, 2), alone[name])

"""The Elo ratings of auto() and the search on tables of TabArena, among its published methods."""

import argparse
import runpy
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from cascadekit import CascadeSearch
from cascadekit_plugins import auto

PEERS = 3


def model_for(name: str, task: str, seed: int) -> Any:
    """Return `auto()` for "auto", and else a search of that many seconds."""
    task = "regression" if task == "regression" else "classification"
    if name == "auto":
        return auto(task=task, random_state=seed)
    return CascadeSearch(float(name), task=task, progress=False, random_state=seed)


def measure(model: Any, table: pd.DataFrame, task: str, error: Any) -> dict[str, float]:
    """Fit on TabArena's training rows, and return the test error and the times."""
    is_test = table["is_test"].to_numpy(dtype=bool)
    table = table.drop(columns="is_test")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    start = time.perf_counter()
    model.fit(X[~is_test], y[~is_test])
    seconds = time.perf_counter() - start

    if task == "regression":
        found = error(task, y[is_test], model.predict(X[is_test]), None)
    else:
        found = error(task, y[is_test], model.predict_proba(X[is_test]), model.classes_)
    row = X[:1]
    row_seconds = []
    for _ in range(20):
        start = time.perf_counter()
        model.predict(row)
        row_seconds.append(time.perf_counter() - start)
    return {"error": found, "seconds": seconds, "row_ms": 1000 * float(np.median(row_seconds))}


def rate(name: str, folder: Path, only: list[str] | None, seed: int) -> None:
    score = runpy.run_path(str(folder / "score.py"))
    print(f"\n## {name}\n\n| Table | Error | Methods beaten | Fit, s | One row, ms |")
    print("|---" * 5 + "|")
    results = {}
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        if only and entry.table not in only:
            continue
        table = pd.read_parquet(folder / f"{entry.table}.parquet")
        model = model_for(name, entry.task, seed)
        found = results[entry.table] = measure(model, table, entry.task, score["error"])
        published = score["RESULTS"].query("table == @entry.table")["error"]
        print(
            f"| {entry.table} | {found['error']:.5g} | {(published > found['error']).sum()} "
            f"| {found['seconds']:.1f} | {found['row_ms']:.2f} |",
            flush=True,
        )
    summary = pd.DataFrame(results).T
    ratings = score["elo"](summary["error"].to_dict())
    place = ratings.index.get_loc("ours")
    print(f"\nElo {ratings['ours']:.0f} on these {len(summary)} tables: place {place + 1}.")
    print(
        f"Fit: median {summary['seconds'].median():.1f} s, most {summary['seconds'].max():.1f} s."
    )
    print(ratings.iloc[max(place - PEERS, 0) : place + PEERS + 1].round().to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["auto", "30"], help='"auto", or seconds')
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tables", nargs="+", help="by default all")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with threadpool_limits(1):
        # The kernels are compiled once after installing, which is no part of a fit.
        X, y = make_friedman1(400, random_state=0)
        for target in (y, y > np.median(y)):
            CascadeSearch(None, 30, cv=2, progress=False).fit(X, target)
        for name in args.models:
            rate(name, args.data / "arena", args.tables, args.seed)


if __name__ == "__main__":
    main()

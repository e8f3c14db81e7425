"""Rebuild the built-in portfolio. A run that is stopped resumes from its store."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import MIXED_CLASSES, tables
from cascadekit import learn_portfolio
from cascadekit_plugins.portfolio.learned import FILE
from cascadekit_plugins.portfolio.pool import pool

# TabArena has these too, and nothing may be learned from the tables that rate us.
RATED = ("churn", "diamonds")


def corpus(data: Path) -> dict[str, tuple]:
    """Return the tables to learn from, shuffled, so that a run that is cut short has all kinds."""
    found = {}
    for entry in pd.read_csv(data / "corpus" / "index.csv").itertuples():
        table = pd.read_parquet(data / "corpus" / f"{entry.name}.parquet")
        groups = [] if pd.isna(entry.groups) else [table.pop(entry.groups)]
        found[entry.name] = (*_parted(table, entry.task == "classification"), *groups)
    for name, table in tables(data, "mixed"):
        if name not in RATED:
            found[name] = _parted(table, name in MIXED_CLASSES)
    return {str(name): found[name] for name in np.random.default_rng(0).permutation(sorted(found))}


def _parted(table: pd.DataFrame, has_classes: bool) -> tuple[pd.DataFrame, pd.Series]:
    y = table.iloc[:, -1]
    return table.iloc[:, :-1], y.astype(str if has_classes else float)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--store", type=Path, required=True, help="keeps predictions and times")
    parser.add_argument("--samples", type=int, default=3, help="small samples of each table")
    parser.add_argument("--seconds", type=float, help="then learn from the complete tables")
    parser.add_argument("--jobs", type=int, default=1)
    return parser


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--out", type=Path, default=FILE)
    args = parser.parse_args()
    portfolio = learn_portfolio(
        pool,
        corpus(args.data),
        memory=args.store,
        samples=args.samples,
        time_budget=args.seconds,
        n_jobs=args.jobs,
    )
    portfolio.save(args.out)
    for name, order in portfolio.orders.items():
        print(f"{name}: {', '.join(order)}")


if __name__ == "__main__":
    main()

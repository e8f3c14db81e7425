"""`ccm()` and `auto()` against a default LightGBM, on mixed tables of 10,000 rows or more."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import boosters
from benchmarks.tables import Split, mixed_holdout
from benchmarks.timing import Row
from cascadekit_plugins import auto, ccm

TABLES = ("check_times", "diamonds", "hotel_rates", "loans")


def _splits(data: Path) -> Iterator[tuple[str, Split]]:
    for name in TABLES:
        yield name, mixed_holdout(pd.read_csv(data / "mixed" / f"{name}.csv"), 0)
    for size in (50_000, 500_000):
        yield f"{size:,} simulated rows", boosters.simulated_sales(size)


def rows(data: Path) -> Iterator[Row]:
    X, y, _, _ = boosters.simulated_sales(12_000, 0)
    for recipe in (ccm, auto):
        recipe().fit(X, y)  # Compiles the kernels.
    for name, split in _splits(data):
        theirs = boosters.measure(boosters.lightgbm, split, classify=False)
        for recipe in (ccm, auto):
            ours = boosters.measure(
                lambda X, y, _, recipe=recipe: recipe().fit(X, y).predict, split, classify=False
            )
            yield Row(
                f"{recipe.__name__}() fit, {name}",
                "a default LightGBM",
                ours.seconds,
                theirs.seconds,
                f"test RMSE {ours.error:.4g} against {theirs.error:.4g}",
            )

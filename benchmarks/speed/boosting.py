"""The built-in boosting against a default LightGBM, on the mixed tables."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import boosters
from benchmarks.timing import Row


def rows(data: Path) -> Iterator[Row]:
    yield from boosters.mixed_rows(data, "LightGBM", boosters.lightgbm)

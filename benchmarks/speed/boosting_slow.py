"""The built-in boosting against a default CatBoost, and on 500,000 rows. It takes minutes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import boosters
from benchmarks.timing import Row


def rows(data: Path) -> Iterator[Row]:
    boosters.compile_kernels()
    split = boosters.simulated_sales(500_000)
    work = "leafwise_boosting, 500,000 simulated rows"
    own = boosters.measure(boosters.ours("leafwise_boosting"), split, classify=False)
    for peer, fit in (("LightGBM", boosters.lightgbm), ("CatBoost", boosters.catboost)):
        yield boosters.compared(work, peer, own, boosters.measure(fit, split, classify=False))
    yield from boosters.mixed_rows(data, "CatBoost", boosters.catboost)

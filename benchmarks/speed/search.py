"""How long a search takes against its budget, from 50 to 500,000 rows."""

import time
from collections.abc import Iterator
from pathlib import Path

from sklearn.datasets import make_friedman1

from benchmarks.timing import Row
from cascadekit import CascadeSearch

SIZES = ((50, 5, 3), (2000, 5, 5), (2000, 200, 5), (50_000, 200, 10), (500_000, 5, 20))


def rows(data: Path) -> Iterator[Row]:
    for count, width, budget in SIZES:
        X, y = make_friedman1(count + 2000, width, noise=1.0, random_state=0)
        start = time.perf_counter()
        model = CascadeSearch(budget, progress=False).fit(X[:count], y[:count])
        seconds = time.perf_counter() - start
        note = f"test r2 {model.score(X[count:], y[count:]):.3f}"
        work = f"`CascadeSearch` on {count:,} x {width}"
        yield Row(work, "its `time_budget`", seconds, budget, note)

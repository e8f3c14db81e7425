"""Each call on ten times the rows, beside ten times its time on the shorter table."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.boosters import simulated_sales
from benchmarks.timing import Row, race
from cascadekit import Cascade, evaluate, load, save
from cascadekit_plugins import Crosses, LeafwiseBoosting, Neighbours

# A search for neighbours grows with the points that are kept, and this many rows fill those.
USUAL_ROWS = 20_000


def calls(size: int, folder: str) -> dict[str, Callable[[], object]]:
    X, y, new, _ = simulated_sales(size, size)
    # Early stopping would give the longer table more trees, and so a larger job.
    trees = LeafwiseBoosting(rounds=50, early_stopping=False)
    unfitted = Cascade().add("trees", trees)
    model = Cascade().add("trees", trees).fit(X, y)
    path = Path(folder, str(size))
    return {
        "fit": lambda: unfitted.fit(X, y),
        "fit and save with intervals": lambda: save(unfitted.fit(X, y), path, intervals=True),
        "load": lambda: load(path),
        "predict": lambda: model.predict(new),
        "predict_interval": lambda: model.predict_interval(new),
        "outside_range": lambda: model.outside_range(new),
        "evaluate": lambda: evaluate(unfitted, X, y),
        "crosses: fit and predict": lambda: Crosses(trees).fit(X, y).predict(new),
        "neighbours: fit and predict": lambda: Neighbours(trees).fit(X, y).predict(new),
    }


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        short, long = calls(USUAL_ROWS, folder), calls(10 * USUAL_ROWS, folder)
        for name in short:
            ours, usual = race(long[name], short[name])
            work = f"{name}, {10 * USUAL_ROWS:,} mixed rows"
            yield Row(work, f"10 x {USUAL_ROWS:,} rows", ours, 10 * usual)

"""The first interval and `save` on a large table, beside one fit of the same model."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from benchmarks.tables import mixed_holdout
from benchmarks.timing import Row
from cascadekit import Cascade, TrainingRowsWarning, save
from cascadekit_plugins import auto, ccm

ROWS = 25_000


def rows(data: Path) -> Iterator[Row]:
    X, y, X_new, _ = mixed_holdout(pd.read_csv(data / "mixed" / "diamonds.csv"), seed=0)
    X, y, X_new = X[:ROWS], y[:ROWS], X_new[:10]
    models = {
        "a line": Cascade().add("line", "mrm"),
        "a forest": Cascade().add("forest", "quick_forest"),
        "ccm()": ccm(),
        "auto()": auto(),
    }
    warnings.simplefilter("ignore", TrainingRowsWarning)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cascade")
        for words, model in models.items():
            save(model.fit(X[:500], y[:500]), path)  # Imports and compiling.
            fit = _seconds(model.fit, X, y)
            first = _seconds(model.predict_interval, X_new)
            fit = min(fit, _seconds(model.fit, X, y))
            saving = _seconds(save, model, path)
            yield Row(f"first interval of {words}, {ROWS:,} rows", "one fit", first, fit)
            yield Row(f"save {words} and its intervals, {ROWS:,} rows", "one fit", saving, fit)


def _seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start

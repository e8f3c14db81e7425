"""The built-in boosting beside another library's, each with its defaults: time and test error.

Every fit starts from the table as `pandas.read_csv` gives it, on one thread. A peer gets native
categories and the parts of dates, and making those counts as its time.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.tables import MIXED_CLASSES, Split, mixed_holdout, tables
from benchmarks.timing import Row
from cascadekit_plugins import (
    LeafwiseBoosting,
    LeafwiseBoostingClassifier,
    SymmetricBoosting,
    SymmetricBoostingClassifier,
)

DATE_COLUMNS = ("date", "arrival_date")
DATE_PARTS = ("year", "month", "day", "dayofweek", "dayofyear")
BOOSTERS = {
    "leafwise_boosting": (LeafwiseBoosting, LeafwiseBoostingClassifier),
    "symmetric_boosting": (SymmetricBoosting, SymmetricBoostingClassifier),
}


class Result(NamedTuple):
    """A test error, and the seconds of the fit."""

    error: float
    seconds: float


Predict = Callable[[pd.DataFrame], Any]
Fit = Callable[[pd.DataFrame, pd.Series, bool], Predict]


def measure(fit: Fit, split: Split, classify: bool) -> Result:
    """Fit and score. A quick fit is repeated, and its best time leaves out compiling."""
    X, y, X_test, y_test = split
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        start = time.process_time()
        predict = fit(X, y, classify)
        times.append(time.process_time() - start)
    if classify:
        return Result(log_loss(y_test, predict(X_test), labels=np.unique(y)), min(times))
    return Result(root_mean_squared_error(y_test, predict(X_test)), min(times))


def _with_date_parts(X: pd.DataFrame) -> pd.DataFrame:
    for name in X.columns.intersection(DATE_COLUMNS):
        dates = pd.to_datetime(X[name])
        parts = {f"{name}_{part}": getattr(dates.dt, part) for part in DATE_PARTS}
        X = X.assign(**parts, **{name: (dates - pd.Timestamp(0)).dt.days})
    return X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)


def lightgbm(X: pd.DataFrame, y: pd.Series, classify: bool) -> Predict:
    """Fit a default LightGBM."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    X = _with_date_parts(X)
    kinds = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    model = (LGBMClassifier if classify else LGBMRegressor)(n_jobs=1, verbose=-1)
    model.fit(X.astype(kinds), y)
    predict = model.predict_proba if classify else model.predict
    return lambda rows: predict(_with_date_parts(rows).astype(kinds))


def catboost(X: pd.DataFrame, y: pd.Series, classify: bool) -> Predict:
    """Fit a default CatBoost."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    X = _with_date_parts(X)
    fills = dict.fromkeys(X.select_dtypes(exclude="number"), "missing")
    model = (CatBoostClassifier if classify else CatBoostRegressor)(
        thread_count=1, verbose=False, allow_writing_files=False
    )
    model.fit(X.fillna(fills), y, cat_features=list(fills))
    predict = model.predict_proba if classify else model.predict
    return lambda rows: predict(_with_date_parts(rows).fillna(fills))


def ours(booster: str) -> Fit:
    """Return the fit of a built-in booster with its defaults."""
    regressor, classifier = BOOSTERS[booster]

    def fit(X: pd.DataFrame, y: pd.Series, classify: bool) -> Predict:
        if classify:
            return classifier().fit(X, y).predict_proba
        return regressor().fit(X, y).predict

    return fit


def compared(work: str, peer: str, own: Result, theirs: Result) -> Row:
    """Put two times side by side, with the ratio of the test errors as the note."""
    note = f"{own.error / theirs.error:.3f} of its test error"
    return Row(work, peer, own.seconds, theirs.seconds, note=note)


def compile_kernels() -> None:
    """Compile our kernels, or load them, before anything is timed."""
    X = np.random.default_rng(0).random((20, 2))
    for regressor, _ in BOOSTERS.values():
        regressor(rounds=1).fit(X, X[:, 0]).predict(X)


def mixed_rows(data: Path, peer: str, fit: Fit) -> Iterator[Row]:
    """Yield a row for each booster on each mixed table, and their geometric means."""
    compile_kernels()
    of_peer = []
    of_ours: dict[str, list[Result]] = {booster: [] for booster in BOOSTERS}
    for name, table in tables(data, "mixed"):
        split = mixed_holdout(table, 0)
        classify = name in MIXED_CLASSES
        of_peer.append(measure(fit, split, classify))
        for booster, results in of_ours.items():
            results.append(measure(ours(booster), split, classify))
            yield compared(f"{booster}, {name}", peer, results[-1], of_peer[-1])
    if not of_peer:
        raise FileNotFoundError(data / "mixed")
    for booster, results in of_ours.items():
        own, theirs = (Result(*np.exp(np.log(found).mean(axis=0))) for found in (results, of_peer))
        yield compared(f"{booster}, geometric mean", peer, own, theirs)


def simulated_sales(rows: int, test_rows: int = 50_000) -> Split:
    """Return a simulated table with a date, categories of up to 5,000 levels, and gaps."""
    rng, size = np.random.default_rng(0), rows + test_rows
    numbers = rng.random((size, 12))
    X = pd.DataFrame(numbers, columns=[f"measure_{j}" for j in range(12)])
    y = 10 * np.sin(np.pi * numbers[:, 0] * numbers[:, 1]) + 20 * (numbers[:, 2] - 0.5) ** 2
    for j, (name, levels) in enumerate({"channel": 5, "region": 50, "product": 5000}.items()):
        shares = 1 / np.arange(1, levels + 1)
        level = rng.choice(levels, size, p=shares / shares.sum())
        X[name] = np.array([f"{name}_{k}" for k in range(levels)], dtype=object)[level]
        y += rng.normal(0, 2, levels)[level] * (0.5 + numbers[:, 3 + j])
    days, day = pd.date_range("2021-01-01", periods=1500), rng.integers(1500, size=size)
    X["date"] = days.strftime("%Y-%m-%d")[day]
    y += 3 * (days.dayofweek >= 5)[day] + 2 * np.sin(day / 58.1) + day / 500
    is_gap = rng.random(size) < 0.2
    X.loc[is_gap, "measure_6"] = np.nan
    target = pd.Series(y + np.where(is_gap, 4, 3 * numbers[:, 6]) + rng.normal(0, 2, size))
    return X[:rows], target[:rows], X[rows:], target[rows:]

"""MRM and KNN beside scikit-learn: alone, and stacked as MRM + KNN -> MRM."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.timing import Row, race
from cascadekit import Array, Cascade
from cascadekit_plugins import KNN, MRM


def rows(data: Path) -> Iterator[Row]:
    tables = {
        "diabetes": load_diabetes(return_X_y=True),
        "Friedman #1, 2,000 rows": make_friedman1(2000, noise=1.0, random_state=0),
    }
    for name, (X, y) in tables.items():
        yield from _stacks(name, X, y)
        ours, theirs = KNN(scale=False, cv=KFold(5)), _grid_search()
        times = race(partial(ours.fit, X, y), partial(theirs.fit, X, y), 0.5)
        note = f"K = {ours.k_} and {theirs.best_params_['n_neighbors']}"
        yield Row(f"KNN chooses K of 30, {name}", "GridSearchCV", *times, note)
    yield from _alone()


def _grid_search() -> GridSearchCV:
    grid = {"n_neighbors": range(1, KNN().max_k + 1)}
    return GridSearchCV(KNeighborsRegressor(), grid, cv=KFold(5), scoring="neg_mean_squared_error")


def _stack_pair(ours: KNN, theirs: Any) -> tuple[Cascade, StackingRegressor]:
    cascade = Cascade(cv=KFold(5)).add("mrm", MRM()).add("knn", ours)
    bases = [("mrm", LinearRegression()), ("knn", theirs)]
    return (
        cascade.add("out", MRM(), after=["mrm", "knn"], feeder="only"),
        StackingRegressor(bases, LinearRegression(), cv=KFold(5)),
    )


def _stacks(name: str, X: Array, y: Array) -> Iterator[Row]:
    random = np.random.default_rng(0)
    new = X[random.integers(len(X), size=10_000)]
    new += 0.3 * X.std(axis=0) * random.normal(size=new.shape)
    peer = "StackingRegressor"

    ours, theirs = _stack_pair(KNN(k=5, scale=False), KNeighborsRegressor(5))
    times = race(partial(ours.fit, X, y), partial(theirs.fit, X, y))
    gap = np.abs(ours.predict(new) - theirs.predict(new)).max()
    yield Row(f"MRM + KNN -> MRM, K = 5, fit, {name}", peer, *times, f"differ by {gap:.0e}")
    yield from _predictions(f"MRM + KNN -> MRM, K = 5, {name}", ours, theirs, new)

    ours, theirs = _stack_pair(KNN(), KNeighborsRegressor(5))
    times = race(partial(ours.fit, X, y), partial(theirs.fit, X, y))
    note = "ours scales and tries 30 values of K in each of its 6 fits; the peer does neither"
    yield Row(f"MRM + KNN -> MRM, defaults, fit, {name}", peer, *times, note)
    yield from _predictions(f"MRM + KNN -> MRM, defaults, {name}", ours, theirs, new)

    ours, theirs = _stack_pair(KNN(scale=False), _grid_search())
    times = race(partial(ours.fit, X, y), partial(theirs.fit, X, y), 0)
    yield Row(f"MRM + KNN -> MRM, K chosen, fit, {name}", f"{peer} of GridSearchCV", *times)


def _predictions(work: str, ours: Any, theirs: Any, new: Array) -> Iterator[Row]:
    for size, part in (("one row", new[:1]), ("10,000 rows", new)):
        times = race(partial(ours.predict, part), partial(theirs.predict, part), 0.5)
        yield Row(f"{work}, {size} predicted", "StackingRegressor", *times)


def _alone() -> Iterator[Row]:
    knn = (KNN(k=5, scale=False), KNeighborsRegressor(5))
    mrm = (MRM(), LinearRegression())
    for (ours, theirs), count, width in (
        (knn, 50_000, 5),
        (knn, 20_000, 200),
        (mrm, 500_000, 5),
        (mrm, 20_000, 200),
    ):
        X, y = make_friedman1(count + 2000, width, noise=1.0, random_state=0)

        def run(model: Any, X: Array = X, y: Array = y) -> None:
            model.fit(X[2000:], y[2000:]).predict(X[:2000])

        work = f"{type(ours).__name__}, {count:,} x {width}, fit and predict 2,000 rows"
        yield Row(work, type(theirs).__name__, *race(partial(run, ours), partial(run, theirs), 0))

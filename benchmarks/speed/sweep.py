"""A sweep of 100 topologies over six learners. The peer takes several minutes."""

import time
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from benchmarks.timing import Row
from cascadekit import evaluate
from cascadekit_plugins import stack

LEARNERS = {
    "ridge": Ridge(),
    "knn": KNeighborsRegressor(),
    "svr": SVR(),
    "tree": DecisionTreeRegressor(random_state=0),
    "forest": RandomForestRegressor(30, random_state=0),
    "boosting": GradientBoostingRegressor(n_estimators=50, random_state=0),
}


def rows(data: Path) -> Iterator[Row]:
    X, y = load_diabetes(return_X_y=True)
    cv = KFold(5)
    # Every topology that the peer can express: some of the learners, then a linear model or KNN.
    subsets = (names for size in range(2, 7) for names in combinations(LEARNERS, size))
    shapes = ((names, final) for names in subsets for final in ("ridge", "knn"))
    sweep = [({n: LEARNERS[n] for n in names}, LEARNERS[f]) for names, f in islice(shapes, 100)]

    start = time.perf_counter()
    models = {str(i): stack(bases, final, cv=cv) for i, (bases, final) in enumerate(sweep)}
    ours = evaluate(models, X, y, cv=cv).folds["r2"]
    middle = time.perf_counter()
    theirs = [
        cross_val_score(StackingRegressor(list(bases.items()), final, cv=cv), X, y, cv=cv)
        for bases, final in sweep
    ]
    end = time.perf_counter()
    note = f"largest difference in a fold's r2: {abs(ours - np.ravel(theirs)).max():.1g}"
    peer = "StackingRegressor, cross_val_score"
    yield Row("100 topologies, diabetes", peer, middle - start, end - middle, note)

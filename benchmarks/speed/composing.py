"""The two examples of docs/composing.md, against the loops that one would write by hand."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVR

from benchmarks.timing import Row, race
from cascadekit import Array, Cascade
from cascadekit_plugins import Given

FEATURES = list("abcde")
FOLDS = KFold(5, shuffle=True, random_state=0)
FOREST = RandomForestRegressor(30, random_state=0)
BOOSTING = GradientBoostingRegressor(random_state=0)

STACK = (
    Cascade(cv=FOLDS)
    .add("forest", FOREST, columns=FEATURES, refit=False)
    .add("boosting", BOOSTING, columns=FEATURES, refit=False)
    .add("svr", Given("svr"))
    .add("top", Ridge(), after=["forest", "boosting", "svr"], feeder="only")
)
DELTA = Cascade().add("sim", Given("cheap")).add("fix", BOOSTING, after="sim", feeder="residual")


def stack_by_hand(train: pd.DataFrame, y: Array, test: pd.DataFrame) -> Array:
    X, new = train[FEATURES].to_numpy(), test[FEATURES].to_numpy()
    held_out = np.zeros((len(X), 2))
    predicted = np.zeros((len(new), 2))
    for column, learner in enumerate([FOREST, BOOSTING]):
        for fitted, tested in FOLDS.split(X):
            model = clone(learner).fit(X[fitted], y[fitted])
            held_out[tested, column] = model.predict(X[tested])
            predicted[:, column] += model.predict(new) / FOLDS.n_splits
    top = Ridge().fit(np.column_stack([held_out, train["svr"]]), y)
    return top.predict(np.column_stack([predicted, test["svr"]]))


def delta_by_hand(train: pd.DataFrame, y: Array, test: pd.DataFrame) -> Array:
    correction = clone(BOOSTING).fit(train, y - train["cheap"])
    return test["cheap"].to_numpy() + correction.predict(test)


def examples(size: int) -> Iterator[Row]:
    X, y = make_friedman1(size, n_features=5, noise=1, random_state=0)
    table = pd.DataFrame(X, columns=FEATURES)
    with_svr = table.assign(svr=cross_val_predict(SVR(), X, y, cv=FOLDS))
    with_cheap = table.assign(cheap=10 * np.sin(np.pi * table.a * table.b) + 8 * table.d)
    for work, model, by_hand, data in [
        ("a stack of fold means and a given column", STACK, stack_by_hand, with_svr),
        ("delta learning", DELTA, delta_by_hand, with_cheap),
    ]:
        times = race(
            lambda model=model, data=data: model.fit(data, y).predict(data),
            lambda by_hand=by_hand, data=data: by_hand(data, y, data),
        )
        yield Row(f"{work}, {size:,} rows: fit and predict", "a loop by hand", *times)


def rows(data: Path) -> Iterator[Row]:
    yield from examples(300)
    yield from examples(3000)

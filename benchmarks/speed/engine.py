"""The engine's own cost, with plain scikit-learn estimators on both sides."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.svm import SVC, SVR

from benchmarks.timing import Row, race
from cascadekit import Cascade, evaluate
from cascadekit_plugins import Gate, stack

BASES = {
    "forest": RandomForestRegressor(50, random_state=0),
    "extra": ExtraTreesRegressor(50, random_state=0),
    "svr": SVR(),
}


def stacks(folds: int) -> tuple[Cascade, StackingRegressor]:
    cv = KFold(folds)
    return stack(BASES, Ridge(), cv=cv), StackingRegressor(list(BASES.items()), Ridge(), cv=cv)


def plain_stack(size: int) -> Iterator[Row]:
    X, y = make_friedman1(size, noise=1, random_state=0)
    ours, peer = stacks(5)
    work, name = f"forests and SVR, {size:,} rows", "StackingRegressor"
    # Both make the same fits, so it takes many turns to tell a difference from noise.
    times = race(lambda: ours.fit(X, y), lambda: peer.fit(X, y), 10)
    yield Row(f"{work}: fit", name, *times)
    assert np.allclose(ours.predict(X), peer.predict(X))
    times = race(lambda: ours.predict(X), lambda: peer.predict(X))
    yield Row(f"{work}: predict", name, *times)


def shared_folds() -> Row:
    X, y = make_friedman1(500, noise=1, random_state=0)
    ours, peer = stacks(4)
    times = race(
        lambda: evaluate(ours, X, y, cv=KFold(5), share_folds=True),
        lambda: cross_val_score(peer, X, y, cv=KFold(5)),
    )
    return Row("evaluate(share_folds=True) of that stack, 500 rows", "cross_val_score", *times)


def two_workers() -> Row:
    X, y = make_friedman1(4000, noise=1, random_state=0)
    both, one = (stacks(5)[0].set_params(n_jobs=n_jobs) for n_jobs in (2, 1))
    times = race(lambda: both.fit(X, y), lambda: one.fit(X, y))
    return Row("n_jobs=2, that stack, 4,000 rows", "n_jobs=1", *times)


def long_chain() -> Row:
    X, y = make_friedman1(500, random_state=0)

    def build_and_fit(stages: int) -> None:
        model = Cascade(feeding="flat").add("s0", "ridge")
        for level in range(1, stages):
            model = model.add(f"s{level}", "ridge", f"s{level - 1}")
        model.fit(X, y).predict(X)

    long, short = race(lambda: build_and_fit(200), lambda: build_and_fit(20))
    return Row("a flat chain of 200: build, fit, predict", "10 x a chain of 20", long, 10 * short)


def gate() -> Row:
    X, y = load_digits(return_X_y=True)
    model = Cascade().add("cheap", LogisticRegression(max_iter=2000)).add("costly", SVC())
    model = model.add("gate", Gate(), ["cheap", "costly"])
    times, lost = np.zeros(2), []
    for seed in range(10):
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
        peer = SVC().fit(train, y_train)
        model.fit(train, y_train)
        lost.append(100 * (peer.score(test, y_test) - model.score(test, y_test)))
        times += race(lambda T=test: model.predict(T), lambda T=test, p=peer: p.predict(T), 0.1)
    note = f"points of accuracy lost over 10 splits: mean {np.mean(lost):.2f}, most {max(lost):.2f}"
    return Row("gate on digits: predict", "SVC", *times / 10, note)


def rows(data: Path) -> Iterator[Row]:
    yield from plain_stack(50)
    yield from plain_stack(2000)
    yield from (shared_folds(), two_workers(), long_chain(), gate())

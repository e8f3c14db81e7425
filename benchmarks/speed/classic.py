"""The classic learners beside their nearest scikit-learn relatives, to fit and to predict."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.datasets import make_classification, make_friedman1

from benchmarks.studies.classic import RELATIVES, classifiers, regressors
from benchmarks.timing import Row, race


def rows(data: Path) -> Iterator[Row]:
    cases = (
        (regressors(), make_friedman1(4000, noise=1, random_state=0)),
        (classifiers(), make_classification(4000, 10, n_informative=5, random_state=0)),
    )
    for models, (X, y) in cases:

        def run(model: Any, X: Any = X, y: Any = y) -> float:
            return model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])

        for name in (name for name in models if name in RELATIVES):
            ours, theirs = (partial(run, models[key]) for key in (name, RELATIVES[name]))
            note = f"ours also tunes itself; test score {ours():.3f} against {theirs():.3f}"
            work = f"{name}, fit and predict 2,000 x 10"
            yield Row(work, RELATIVES[name], *race(ours, theirs), note=note)

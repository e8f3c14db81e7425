"""The Gaussian process, tuned on 700 rows, beside scikit-learn's with the same kernel."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.tables import sample
from benchmarks.timing import Row, race
from cascadekit_plugins import GaussianProcess

ROWS = 700
PEER = "`GaussianProcessRegressor`"


def _tables(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "Friedman #1", *make_friedman1(2000, noise=1.0, random_state=0)
    for name in ("concrete", "kin8nm", "power_plant"):
        X, y = sample(pd.read_csv(data / "tabular" / f"{name}.csv").drop_duplicates(), 0)
        yield name, X.to_numpy(float), y.to_numpy()


def rows(data: Path) -> Iterator[Row]:
    for name, X, y in _tables(data):
        kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5) + WhiteKernel(0.1)
        theirs = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
        ours, seconds, errors = GaussianProcess(), [], []
        # Once each, as the peer takes seconds. Neither compiles anything.
        for model in (ours, theirs):
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X[:ROWS], y[:ROWS])
            seconds.append(time.perf_counter() - start)
            errors.append(root_mean_squared_error(y[ROWS:], model.predict(X[ROWS:])))
        note = f"test RMSE {errors[0]:.4g} against {errors[1]:.4g}"
        yield Row(f"Gaussian process, tuned on {ROWS} rows of {name}", PEER, *seconds, note)
    for count in (1, 1000):
        times = race(*(lambda m=model, n=count: m.predict(X[-n:]) for model in (ours, theirs)))
        yield Row(f"Gaussian process, {count:,} row(s) predicted", PEER, *times)

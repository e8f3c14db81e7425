"""Release prediction and formulation design."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult, differential_evolution
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from benchmarks.studies.design import hartmann6
from benchmarks.studies.release import problems
from benchmarks.timing import Row, race
from cascadekit import Cascade, optimize, suggest
from cascadekit_plugins.release import ReleaseCascade


def rows(data: Path) -> Iterator[Row]:
    yield from _release(data)
    yield from _design()


def _release(data: Path) -> Iterator[Row]:
    _, (X, y, groups, _) = next(problems(data))
    model, forest = ReleaseCascade(time="Time", scale="fraction"), RandomForestRegressor()
    times = race(lambda: model.fit(X, y, groups=groups), lambda: forest.fit(X, y))
    note = "ours includes five inner folds"
    yield Row("ReleaseCascade fit, injectables", "RandomForestRegressor", *times, note=note)
    formulations, days = X.drop(columns="Time").drop_duplicates(), np.linspace(0, 60, 200)
    crossed = formulations.merge(pd.DataFrame({"Time": days}), how="cross")[X.columns]
    times = race(lambda: model.predict_curves(formulations, days), lambda: forest.predict(crossed))
    yield Row(f"{len(formulations)} curves at 200 times", "RandomForestRegressor", *times)


def _design() -> Iterator[Row]:
    X = np.random.default_rng(0).random((40, 6))
    y, box = hartmann6(X), [(0, 1)] * 6
    bounds = {f"x{j}": pair for j, pair in enumerate(box)}

    def fitted() -> Cascade:
        return Cascade().add("gp", "gaussian_process").fit(X, y)

    def evolved(loss) -> OptimizeResult:
        return differential_evolution(
            lambda points: loss(points.reshape(6, -1).T).squeeze(),
            box,
            vectorized=True,
            updating="deferred",
            seed=0,
        )

    def by_hand() -> OptimizeResult:
        kernel = ConstantKernel() * Matern(np.ones(6), nu=2.5)
        process = GaussianProcessRegressor(kernel, alpha=1e-6, normalize_y=True).fit(X, y)

        def loss(points: np.ndarray) -> np.ndarray:
            mean, std = process.predict(points, return_std=True)
            z = (y.min() - mean) / std.clip(1e-12)
            return -std * (z * norm.cdf(z) + norm.pdf(z))

        return evolved(loss)

    def ours() -> pd.DataFrame:
        return suggest(fitted(), "min", bounds=bounds)

    found = hartmann6(np.vstack([ours()[list(bounds)], by_hand().x]))
    peer = "GaussianProcessRegressor + differential_evolution"
    note = "true values of the suggestions: {:.2f} and {:.2f}".format(*found)
    yield Row("fit and suggest, 40 x 6", peer, *race(ours, by_hand), note=note)
    model = fitted()

    def best() -> float:
        return optimize(model, "min", bounds=bounds, level=None)["predicted"].item()

    times = race(best, lambda: evolved(model.predict))
    note = f"least predictions found: {best():.4f} and {evolved(model.predict).fun:.4f}"
    yield Row("optimize, 6 inputs", "differential_evolution on the same model", *times, note=note)

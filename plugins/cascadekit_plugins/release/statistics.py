"""How well a model fits, and how it ranks among others."""

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, DataError

CRITERIA = ("aicc", "aic", "bic")


def fit_statistics(observed: ArrayLike, predicted: ArrayLike, parameters: int) -> dict[str, float]:
    """Score any curve that has this many fitted parameters, as `fit_profiles` scores its own."""
    y, fitted = np.asarray(observed, dtype=float), np.asarray(predicted, dtype=float)
    if y.ndim != 1 or not y.size or y.shape != fitted.shape:
        raise DataError(
            f"Observed and predicted must be 1-D and of one length: got {y.shape}, {fitted.shape}."
        )
    sse, total = ((y - fitted) ** 2).sum(), ((y - y.mean()) ** 2).sum()
    scores = from_sums(sse, total, np.asarray(len(y)), np.asarray(parameters))
    return {name: float(value) for name, value in scores.items()}


def from_sums(sse: Array, total: Array, n: Array, p: Array) -> dict[str, Array]:
    """Return the statistics from the residual and total sums of squares; NaN where undefined."""
    varied = np.where(total > 0, total, np.nan)
    freedom = np.where(n > p, n - p, np.nan)
    # Exact fits differ only by rounding, which must not outweigh a parameter.
    felt = np.maximum(sse, 1e-20 * total + 1e-300)
    deviance = n * np.log(felt)
    return {
        "sse": sse,
        "mse": sse / freedom,
        "r2": 1 - sse / varied,
        "r2_adj": 1 - sse / varied * (n - 1) / freedom,
        "aic": deviance + 2 * p,
        "aicc": deviance + 2 * p + 2 * p * (p + 1) / np.where(n > p + 1, n - p - 1, np.nan),
        "bic": deviance + p * np.log(np.maximum(n, 1)),
        "msc": np.log(varied / felt) - 2 * p / np.maximum(n, 1),
    }


def ranking(criterion: Array) -> tuple[Array, Array]:
    """Rank the models (columns) of each profile (rows), and give their Akaike weights."""
    known = ~np.isnan(criterion)
    scores = np.where(known, criterion, np.inf)
    ranks = scores.round(7).argsort(axis=1, kind="stable").argsort(axis=1) + 1
    likelihood = np.exp((scores.min(axis=1, keepdims=True) - criterion) / 2)
    weights = likelihood / np.maximum(np.nansum(likelihood, axis=1, keepdims=True), 1)
    return np.where(known, ranks, np.nan), weights

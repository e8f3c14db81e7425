"""How well a model fits, and how it ranks among others."""

import numpy as np
from numpy.typing import ArrayLike

from cascadekit import Array, DataError

CRITERIA = ("aicc", "aic", "bic")


def fit_statistics(observed: ArrayLike, predicted: ArrayLike, parameters: int) -> dict[str, float]:
    """Score any curve that has this many fitted parameters, as `fit_profiles` scores its own.

    Args:
        observed: The measured release.
        predicted: The curve at the same times.
        parameters: How many of its parameters were fitted.

    Returns:
        For n points, p parameters and the total sum of squares SST: `sse`, `mse` = SSE / (n - p),
        `r2`, `r2_adj`, `aic` = n ln SSE + 2p, `aicc` = AIC + 2p(p + 1) / (n - p - 1),
        `bic` = n ln SSE + p ln n, and `msc` = ln(SST / SSE) - 2p / n. NaN where undefined.

    Raises:
        DataError: If the two are not 1-D and of one length.
    """
    y, fitted = np.asarray(observed, dtype=float), np.asarray(predicted, dtype=float)
    if y.ndim != 1 or not y.size or y.shape != fitted.shape:
        raise DataError(
            f"Observed and predicted must be 1-D and of one length: got {y.shape}, {fitted.shape}."
        )
    sse = ((y - fitted) ** 2).sum()
    total = ((y - y.mean()) ** 2).sum()
    scores = from_sums(sse, total, np.asarray(len(y)), np.asarray(parameters))
    return {name: float(value) for name, value in scores.items()}


def from_sums(sse: Array, total: Array, n: Array, p: Array) -> dict[str, Array]:
    """Return the statistics from the residual and total sums of squares; NaN where undefined."""
    varied = np.where(total > 0, total, np.nan)
    freedom = np.where(n > p, n - p, np.nan)
    # Exact fits differ only by rounding, which must not outweigh a parameter.
    floored = np.maximum(sse, 1e-20 * total + 1e-300)
    deviance = n * np.log(floored)
    return {
        "sse": sse,
        "mse": sse / freedom,
        "r2": 1 - sse / varied,
        "r2_adj": 1 - sse / varied * (n - 1) / freedom,
        "aic": deviance + 2 * p,
        "aicc": deviance + 2 * p + 2 * p * (p + 1) / np.where(n > p + 1, n - p - 1, np.nan),
        "bic": deviance + p * np.log(np.maximum(n, 1)),
        "msc": np.log(varied / floored) - 2 * p / np.maximum(n, 1),
    }


def ranking(criterion: Array, possible: Array) -> tuple[Array, Array]:
    """Rank the models (columns) of each profile (rows), and give their Akaike weights.

    Impossible curves come after all possible ones, with no weight. Where there is no possible
    one, nothing is ranked.
    """
    known = ~np.isnan(criterion)
    eligible = known & possible
    ranked = known & eligible.any(axis=1, keepdims=True)
    # Rounded, so that models that fit alike keep their order. The last key sorts first.
    order = np.lexsort((np.where(known, criterion, np.inf).round(7), ~eligible), axis=1)
    scores = np.where(eligible, criterion, np.inf)
    with np.errstate(invalid="ignore"):
        likelihood = np.exp((scores.min(axis=1, keepdims=True) - scores) / 2)
    weights = likelihood / likelihood.sum(axis=1, keepdims=True)
    return np.where(ranked, order.argsort(axis=1) + 1, np.nan), np.where(ranked, weights, np.nan)

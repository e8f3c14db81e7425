"""Actual values beside predicted ones, and a test of whether their differences are random."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln
from sklearn.base import BaseEstimator

from cascadekit.arrays import Array
from cascadekit.builder import fitted_cascade
from cascadekit.errors import DataError, ParameterError, hint
from cascadekit.intervals.fold_models import FoldModels


class Pairs(NamedTuple):
    """One target's values and their predictions."""

    actual: Array
    predicted: Array
    name: str
    held_out: bool


class RunsTest(NamedTuple):
    """The result of `residual_randomness`.

    Attributes:
        runs: How many stretches of residuals lie on one side of their median.
        expected: The mean of that number for residuals in random order.
        p_value: The two-sided chance of so few runs, or so many. NaN if no residual differs.
    """

    runs: int
    expected: float
    p_value: float


def residual_randomness(source: Any, predicted: Any = None, *, target: str | int = 0) -> RunsTest:
    """Test whether the residuals, in order of prediction, are random (Wald and Wolfowitz, exact).

    A small `p_value` says that rows with like predictions have like errors: the model misses
    a curve or a group.

    Args:
        source: A fitted cascade, for its held-out predictions, or else the actual values.
        predicted: The predictions, if `source` holds values.
        target: The name or position of the target, where there are several.

    Returns:
        The number of runs, the number expected, and the p-value.

    Raises:
        DataError: If the values are not numbers, or the cascade was saved without its table.
        ParameterError: If the cascade is a classifier, or has no such target.
    """
    pairs = pairs_of(source, predicted, target)
    # Equal predictions are shuffled, or a table sorted by its target would look like a pattern.
    shuffled = np.random.default_rng(0).permutation(len(pairs.actual))
    order = np.lexsort((shuffled, pairs.predicted))
    residuals = (pairs.actual - pairs.predicted)[order]
    median = np.median(residuals)
    above = residuals[residuals != median] > median
    if above.all() or not above.any():  # The median is also the least or the largest residual.
        above = residuals == median
    high = int(above.sum())
    low = len(above) - high
    runs = 1 + int(np.count_nonzero(above[1:] != above[:-1]))
    if not (high and low):
        return RunsTest(runs, 1.0, np.nan)
    expected = 1 + 2 * high * low / (high + low)
    return RunsTest(runs, expected, _two_sided_chance(runs, high, low))


def _two_sided_chance(runs: int, high: int, low: int) -> float:
    """Return twice the chance of so few runs, or so many, among `high` and `low` shuffled signs."""
    counts = np.arange(2, high + low + 1)
    # Runs alternate, so the two signs have equally many, or one has one more. Either may start.
    fewer_cuts = counts // 2 - 1
    more_cuts = (counts + 1) // 2 - 1
    log_orders = _log_choose(high + low, low)
    chances = np.zeros(len(counts))
    for of_high, of_low in ((fewer_cuts, more_cuts), (more_cuts, fewer_cuts)):
        log_ways = _log_choose(high - 1, of_high) + _log_choose(low - 1, of_low)
        chances += np.exp(log_ways - log_orders)
    tail = min(chances[counts <= runs].sum(), chances[counts >= runs].sum())
    return min(1.0, 2 * float(tail))


def _log_choose(n: int, k: Any) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(np.maximum(n - k + 1, 0))


def pairs_of(source: Any, predicted: Any, target: str | int) -> Pairs:
    """Read a fitted cascade's held-out predictions, or arrays. Rows with a gap are left out."""
    if predicted is None:
        folded = folds_of(source)
        if folded.data.target.classes is not None:
            raise ParameterError("Residuals are for regression. For classes, use plot_confusion.")
        rows, output = folded.held_out()
        actual = folded.data.y[rows]
        names = list(folded.data.target.names)
    else:
        actual = _matrix(source)
        output = _matrix(predicted)
        if actual.shape != output.shape:
            raise DataError(
                f"The actual values have the shape {np.shape(source)}, and the predictions "
                f"{np.shape(predicted)}. They must match."
            )
        names = [str(getattr(source, "name", None) or "value")] * actual.shape[1]
        names = list(map(str, getattr(source, "columns", names)))
    j = names.index(target) if target in names else target
    if not isinstance(j, int | np.integer) or not 0 <= j < len(names):
        raise ParameterError(f"There is no target {target!r}. {hint(target, names)}")
    known = np.isfinite(actual[:, j]) & np.isfinite(output[:, j])
    if not known.any():
        raise DataError("No row has both an actual value and a prediction.")
    return Pairs(actual[known, j], output[known, j], names[j], held_out=predicted is None)


def folds_of(source: Any) -> FoldModels:
    """Return the fold models of a fitted cascade that was given without predictions."""
    if not isinstance(source, BaseEstimator):
        raise ParameterError("Give a fitted cascade, or the actual values and the predictions.")
    return fitted_cascade(source).fitted_folds()


def _matrix(values: Any) -> Array:
    try:
        return pd.DataFrame(np.asarray(values)).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Residuals need a column of numbers ({error}). For classes, use plot_confusion."
        ) from None

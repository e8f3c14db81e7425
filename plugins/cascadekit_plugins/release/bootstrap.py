"""A confidence interval for f2, for products that vary too much for f2 alone."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from cascadekit import Array, DataError, ParameterError
from cascadekit_plugins.release.similarity import Pair, f2_of, usable

MOST_RESAMPLES = 1_000_000


class BootstrapF2(NamedTuple):
    """The estimate, its interval, and the times used for the estimate."""

    estimate: float
    lower: float
    upper: float
    times: tuple[float, ...]

    @property
    def similar(self) -> bool | None:
        """Whether the whole interval is at 50 or more. None with fewer than 3 time points."""
        return self.lower >= 50 if len(self.times) >= 3 else None


def bootstrap_f2(
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None = None,
    *,
    rule: str | None = None,
    scale: str | None = None,
    level: float = 0.9,
    resamples: int = 10_000,
    expected: bool = False,
    interval: str = "percentile",
    random_state: int | None = None,
) -> BootstrapF2:
    """Resample whole units of each product. The first arguments are those of `f2`.

    Args:
        rule: Its limit on points past 85% is applied afresh to each resample.
        level: The two-sided confidence level.
        expected: Use the expected f2, which adds the means' variances and is more cautious.
        interval: `"percentile"`, or `"bca"` for bias-corrected and accelerated.
        random_state: The seed. None gives the same result on every run.
    """
    if not 0 < level < 1 or interval not in ("percentile", "bca"):
        raise ParameterError(
            "`level` must be between 0 and 1, and `interval` 'percentile' or 'bca': "
            f"got {level!r} and {interval!r}."
        )
    if not (isinstance(resamples, Integral) and 100 <= resamples <= MOST_RESAMPLES):
        raise ParameterError(
            f"`resamples` must be from 100 to {MOST_RESAMPLES}: got {resamples!r}."
        )
    pair = Pair.of(reference, test, times, scale)
    sides = pair.reference, pair.test
    if min(map(len, sides)) < 3:
        raise DataError(
            "The bootstrap needs a row for each unit, and 3 or more units of each product: "
            f"got {len(sides[0])} and {len(sides[1])}."
        )

    def statistic(*draws: Array) -> Array:
        (first, first_error), (second, second_error) = map(_moments, sides, draws)
        kept = usable(first, second, rule) & ~np.isnan(first - second)
        squares = (first - second) ** 2 + (first_error + second_error if expected else 0)
        return f2_of(np.where(kept, squares, 0).sum(axis=1) / kept.sum(axis=1))

    rng = np.random.default_rng(random_state or 0)
    once = [np.ones((1, len(side))) for side in sides]
    with np.errstate(invalid="ignore"):
        estimate = statistic(*once)[0]
        values = statistic(*(_draws(len(side), resamples, rng) for side in sides))
    values = values[~np.isnan(values)]
    shares = np.array([1 - level, 1 + level]) / 2
    if interval == "bca" and np.ptp(values) > 1e-9:
        without = [1 - np.eye(len(side)) for side in sides]
        jackknife = statistic(without[0], once[1]), statistic(once[0], without[1])
        pull = np.concatenate([(1 - 1 / len(part)) * (part.mean() - part) for part in jackknife])
        acceleration = (pull**3).sum() / (6 * (pull**2).sum() ** 1.5 + 1e-300)
        below = np.clip(np.mean(values < estimate), 1 / resamples, 1 - 1 / resamples)
        z = ndtri(below) + ndtri(shares)
        shares = ndtr(ndtri(below) + z / (1 - acceleration * z))
    lower, upper = np.quantile(values, shares).tolist()
    used = usable(np.nanmean(sides[0], axis=0), np.nanmean(sides[1], axis=0), rule)
    return BootstrapF2(float(estimate), lower, upper, tuple(pair.times[used].tolist()))


def _draws(units: int, resamples: int, rng: np.random.Generator) -> Array:
    """Return how often each unit (columns) is drawn in each resample (rows)."""
    drawn = rng.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def _moments(units: Array, draws: Array) -> tuple[Array, Array]:
    """Return each resample's mean profile, and the variance of that mean."""
    known, values = ~np.isnan(units), np.nan_to_num(units)
    count = draws @ known.astype(float)
    mean = draws @ values / count
    return mean, np.maximum(draws @ values**2 / count - mean**2, 0) / np.maximum(count - 1, 1)

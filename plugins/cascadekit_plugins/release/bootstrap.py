"""A confidence interval for f2, for products that vary too much for f2 alone."""

from collections.abc import Callable
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from cascadekit import Array, DataError, ParameterError
from cascadekit_plugins.release import rules
from cascadekit_plugins.release.rules import Pair
from cascadekit_plugins.release.similarity import F2_LIMIT, f2_of

MOST_RESAMPLES = 1_000_000
FEWEST_UNITS = 3
LEVEL = 0.9


class BootstrapF2(NamedTuple):
    """The bootstrap's result, under the less favourable reading of the cut at 85%.

    Attributes:
        estimate: The statistic on the measured units.
        lower: The lower end of its interval.
        upper: The upper end.
        times: The times used for the estimate.
        problems: Why there is no verdict; empty if there is one.
    """

    estimate: float
    lower: float
    upper: float
    times: tuple[float, ...]
    problems: tuple[str, ...] = ()

    @property
    def similar(self) -> bool | None:
        """Whether the whole interval is at 50 or more. None where there are `problems`."""
        return None if self.problems else self.lower >= F2_LIMIT


def bootstrap_f2(
    reference: ArrayLike,
    test: ArrayLike,
    times: ArrayLike | None = None,
    *,
    rule: str | None = None,
    scale: str | None = None,
    level: float = LEVEL,
    resamples: int = 10_000,
    expected: bool = True,
    interval: str = "percentile",
    random_state: int | None = None,
) -> BootstrapF2:
    """Return a confidence interval for f2, by resampling whole units of each product.

    Args:
        reference: A row for each unit and a column for each time.
        test: Likewise, at the same times.
        times: As in `f2`.
        rule: `"fda"` or `"ema"`: its cut at 85% is applied afresh to each resample.
        scale: As in `f2`.
        level: The two-sided confidence level. Below 0.9 there is no verdict.
        resamples: From 100 to a million.
        expected: Use the expected f2, which adds the variances of the means to each squared
            difference. False uses the plain f2, which is less cautious.
        interval: `"percentile"`, or `"bca"` for bias-corrected and accelerated.
        random_state: The seed. None is 0.

    Returns:
        The interval. It has a verdict only with 12 units of each product and 3 time points.

    Raises:
        DataError: If the profiles do not match, or a product has fewer than 3 units.
        ParameterError: If an option is out of range.
    """
    _check_options(level, resamples, interval)
    pair = Pair.of(reference, test, times, scale)
    sizes = len(pair.reference), len(pair.test)
    if min(sizes) < FEWEST_UNITS:
        raise DataError(
            f"The bootstrap needs a row for each unit, and {FEWEST_UNITS} or more units of each "
            f"product: got {sizes[0]} and {sizes[1]}."
        )
    points = {cut: pair.points_under(cut) for cut in rules.cuts_of(rule)}
    problems = rules.point_problems(min(points.values()))
    problems += rules.unit_problems(pair, np.arange(max(points.values())), rule)
    if level < LEVEL:
        problems.append(f"A verdict needs an interval of {LEVEL:.0%} or more.")

    rng = np.random.default_rng(random_state or 0)
    resampled = _Resamples.of(pair, expected, *(_draws(size, resamples, rng) for size in sizes))

    def under(cut: str) -> BootstrapF2:
        def statistic(*draws: Array) -> Array:
            return _Resamples.of(pair, expected, *draws).f2(cut)

        estimate = float(statistic(*(np.ones((1, size)) for size in sizes))[0])
        values = resampled.f2(cut)
        values = values[~np.isnan(values)]
        shares = np.array([1 - level, 1 + level]) / 2
        if interval == "bca" and np.ptp(values) > 1e-9:
            below = float(np.mean(values < estimate))
            shares = _bca_shares(shares, below, resamples, statistic, sizes)
        lower, upper = np.quantile(values, shares).tolist()
        used = tuple(pair.times[: pair.points_under(cut)].tolist())
        return BootstrapF2(estimate, lower, upper, used, tuple(problems))

    result = min(map(under, points), key=lambda reading: reading.lower)
    has_plateau = rule is None and pair.points_under("either") < len(pair.times)
    if has_plateau and result.similar and not under("either").similar:
        return result._replace(problems=(rules.PLATEAU,))
    return result


def _check_options(level: float, resamples: int, interval: str) -> None:
    if not 0 < level < 1 or interval not in ("percentile", "bca"):
        raise ParameterError(
            "`level` must be between 0 and 1, and `interval` 'percentile' or 'bca': "
            f"got {level!r} and {interval!r}."
        )
    if not (isinstance(resamples, Integral) and 100 <= resamples <= MOST_RESAMPLES):
        raise ParameterError(
            f"`resamples` must be from 100 to {MOST_RESAMPLES}: got {resamples!r}."
        )


class _Resamples(NamedTuple):
    """The mean profiles of resamples (rows), and the squared differences that f2 averages."""

    reference: Array
    test: Array
    squares: Array

    @classmethod
    def of(cls, pair: Pair, expected: bool, reference_draws: Array, test_draws: Array) -> Self:
        with np.errstate(invalid="ignore"):
            first, first_variance = _moments(pair.reference, reference_draws)
            second, second_variance = _moments(pair.test, test_draws)
        squares = (first - second) ** 2
        if expected:
            squares = squares + first_variance + second_variance
        return cls(first, second, squares)

    def f2(self, cut: str) -> Array:
        """Return each resample's f2, on the points that the cut keeps in it."""
        kept = ~np.isnan(self.squares)
        if cut != "none":
            kept &= rules.kept_points(self.reference, self.test, cut)
        with np.errstate(invalid="ignore"):
            return f2_of(np.where(kept, self.squares, 0).sum(axis=1) / kept.sum(axis=1))


def _bca_shares(
    shares: Array,
    below: float,
    resamples: int,
    statistic: Callable[[Array, Array], Array],
    sizes: tuple[int, int],
) -> Array:
    """Move the quantiles by Efron's bias correction, and by the jackknife's acceleration."""
    every = [np.ones((1, size)) for size in sizes]
    all_but_one = [1 - np.eye(size) for size in sizes]
    jackknife = statistic(all_but_one[0], every[1]), statistic(every[0], all_but_one[1])
    influence = np.concatenate([(1 - 1 / len(part)) * (part.mean() - part) for part in jackknife])
    acceleration = (influence**3).sum() / (6 * (influence**2).sum() ** 1.5 + 1e-300)
    bias = ndtri(np.clip(below, 1 / resamples, 1 - 1 / resamples))
    z = bias + ndtri(shares)
    return ndtr(bias + z / (1 - acceleration * z))


def _draws(units: int, resamples: int, rng: np.random.Generator) -> Array:
    """Return how often each unit (columns) is drawn in each resample (rows)."""
    drawn = rng.integers(units, size=(resamples, units)) + units * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


def _moments(units: Array, draws: Array) -> tuple[Array, Array]:
    """Return each resample's mean profile, and the variance of that mean."""
    known = ~np.isnan(units)
    values = np.nan_to_num(units)
    # Without gaps, every resample has as many values as the first.
    count = (draws[:1] if known.all() else draws) @ known.astype(float)
    # Transposed, so that each time's values lie together in memory.
    mean = (values.T @ draws.T).T / count
    mean_square = (values.T**2 @ draws.T).T / count
    return mean, np.maximum(mean_square - mean**2, 0) / np.maximum(count - 1, 1)

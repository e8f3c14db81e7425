"""Higuchi's equation, Q = sqrt(2 A Cs D t), run backwards to a diffusivity and forwards again.

Q is the amount released per area, A the drug's loading per volume and Cs its solubility in the
matrix. Any consistent units will do: mg/cm2, mg/cm3 and hours give D in cm2/h.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cascadekit import (
    Array,
    DataError,
    Query,
    Regressor,
    Rule,
    SavedState,
    State,
    Table,
    Training,
    component,
    number,
    param,
)
from cascadekit_plugins.release.forecast.formulations import numbers_in, time_column


def higuchi_diffusivity(
    release: ArrayLike, time: ArrayLike, loading: ArrayLike, solubility: ArrayLike, by: Any = None
) -> Any:
    """Return the D of each measurement or, with `by`, a Series with the D of each profile.

    Args:
        release: The amount Q released per area. The first four arguments broadcast.
        time: The time t.
        loading: A.
        solubility: Cs.
        by: Each measurement's profile, whose D is then the least-squares fit to its points.

    Returns:
        D, which is NaN where only time zero or no release was measured.

    Raises:
        DataError: If a time is negative, or a loading or solubility is not positive.
    """
    amount, root = np.broadcast_arrays(np.asarray(release, float), _root(time, loading, solubility))
    if by is None:
        return (amount.clip(0) / np.where(root > 0, root, np.nan)) ** 2
    if np.shape(by) != amount.shape or amount.ndim != 1:
        raise DataError(f"by needs a label for each of the {amount.size} measurements.")
    sums = pd.DataFrame({"cross": amount * root, "square": root**2 * ~np.isnan(amount)})
    sums = sums.groupby(np.asarray(by), sort=False).sum().rename_axis(getattr(by, "name", None))
    return ((sums["cross"].clip(lower=0) / sums["square"]) ** 2).rename("diffusivity")


def higuchi_release(
    diffusivity: ArrayLike,
    time: ArrayLike,
    loading: ArrayLike,
    solubility: ArrayLike,
    total: ArrayLike = np.inf,
) -> Array:
    """Return the release by each time. The arguments broadcast.

    Args:
        diffusivity: D.
        time: The time t.
        loading: A.
        solubility: Cs.
        total: The whole dose per area, which the release never exceeds.

    Returns:
        The amount Q released per area.

    Raises:
        DataError: If an argument is negative.
    """
    root = np.sqrt(_checked(diffusivity, "diffusivity", zero=True))
    return np.minimum(root * _root(time, loading, solubility), _checked(total, "total"))


def _root(time: ArrayLike, loading: ArrayLike, solubility: ArrayLike) -> Array:
    drive = 2 * _checked(loading, "loading") * _checked(solubility, "solubility")
    return np.sqrt(drive * _checked(time, "time", zero=True))


def _checked(values: ArrayLike, name: str, zero: bool = False) -> Array:
    numbers = np.asarray(values, dtype=float)
    if (wrong := numbers < 0 if zero else numbers <= 0).any():
        remedy = ' Learn it with target="log".' if name == "diffusivity" else ""
        least = "at least" if zero else "above"
        raise DataError(f"The {name} must be {least} 0: got {numbers[wrong].flat[0]:g}.{remedy}")
    return numbers


class Window(NamedTuple):
    """When a curve first reaches a level, and how long in all it stays at or above it.

    `onset` is NaN if it never does. `ongoing` says that it is still there at the last time, so
    that `duration` is a lower bound.
    """

    onset: Any
    duration: Any
    ongoing: Any


def effective_window(times: ArrayLike, curves: ArrayLike, level: ArrayLike) -> Window:
    """Find when a curve, or each row of curves, is at or above an effective `level` (EC50).

    Args:
        times: Two or more. A curve is taken as straight between them.
        curves: A value for each time, or a row of them per curve. They may fall.
        level: One for all curves, or one for each.

    Returns:
        The onset, the duration, and whether the curve is still above the level at the end.

    Raises:
        DataError: If the shapes differ, or a value is missing.
    """
    times, curves = np.asarray(times, dtype=float), np.asarray(curves, dtype=float)
    if times.ndim != 1 or len(times) < 2 or curves.shape[-1:] != times.shape:
        raise DataError(
            "Each curve needs a value at each of two or more times: got the shapes "
            f"{times.shape} and {curves.shape}."
        )
    order = np.argsort(times, kind="stable")
    times = times[order]
    excess = curves[..., order] - np.asarray(level, dtype=float)[..., None]
    if not (np.isfinite(times).all() and np.isfinite(excess).all()):
        raise DataError("The times, curves and level must be finite, with no gaps.")
    start, end = excess[..., :-1], excess[..., 1:]
    # Where each interval's line crosses the level, as a share of the interval.
    crossing = np.divide(start, start - end, out=np.zeros(start.shape), where=start != end)
    enters = np.where(start >= 0, 0, crossing.clip(0, 1))
    leaves = np.where(end >= 0, 1, crossing.clip(0, 1))
    above = (start >= 0) | (end >= 0)
    steps = np.diff(times)
    onset = np.fmin.reduce(np.where(above, times[:-1] + enters * steps, np.nan), axis=-1)
    return Window(onset, (above * (leaves - enters)) @ steps, excess[..., -1][()] >= 0)


_QUANTITY = (Rule("a column's name", lambda value: isinstance(value, str)), number(0, above=True))


@component
class HiguchiBaseline(Regressor):
    """The equation alone, to compare learners with. Each quantity is a column or a number.

    It predicts the release from one D for all formulations or, given the column of a measured
    `release`, each row's D from that release.

    Args:
        time: By default, the column that is called time.
        loading: A. If it or `solubility` is not given, a fitted factor stands in for it.
        solubility: Cs.
        release: The measured Q, where the target is D.

    Attributes:
        factor_: The fitted factor. With a release as the target, it is the square root of D.
    """

    time: Any = param(None, *_QUANTITY)
    loading: Any = param(None, *_QUANTITY)
    solubility: Any = param(None, *_QUANTITY)
    release: str | None = None

    uses_splits = False

    def train(self, rows: Training) -> None:
        self.time_ = self.time or time_column(rows.X.columns.names, None)
        self.factor_ = np.ones(rows.y.shape[1])
        if self.release is None or None in (self.loading, self.solubility):
            equation = self._equation(rows.X)
            weighted = equation if rows.weights is None else equation * rows.weights
            self.factor_ = weighted @ rows.y / (weighted @ equation or 1.0)
        self.describe(rows)

    def output(self, query: Query) -> Array:
        return np.outer(self._equation(query.X), self.factor_)

    def write_state(self) -> State:
        return {"time": self.time_, "factor": self.factor_}

    def read_state(self, state: SavedState) -> None:
        self.time_ = state.instance("time", str) if self.time is None else self.time
        self.factor_ = state.array("factor", len(self.target_.names))

    def _equation(self, X: Table) -> Array:
        time, loading, solubility = (
            numbers_in(X, given) if isinstance(given, str) else np.full(len(X), given or 1.0)
            for given in (self.time_, self.loading, self.solubility)
        )
        if self.release is None:
            return higuchi_release(1.0, time.clip(0), loading, solubility)
        measured = numbers_in(X, self.release)
        return higuchi_diffusivity(measured, _checked(time, "time"), loading, solubility)

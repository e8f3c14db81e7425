"""One response's surface: its scale, its terms and its errors."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import skew

from cascadekit import Array, SavedState, State
from cascadekit.design.surface.least_squares import LeastSquares, Runs
from cascadekit.design.surface.reduction import held_out_ss, reduce, widest, with_blocks
from cascadekit.design.surface.terms import Terms

# Over a narrower ratio of the largest value to the least, a logarithm is nearly a straight line.
LOG_RATIO = 3
# The 95% point of chi-squared, which twice the gain in log-likelihood must exceed.
LOG_EVIDENCE = 3.84


class Response(NamedTuple):
    """A fitted response. Its sums of squares and variances are on the scale that was fitted.

    Attributes:
        fit: The model that predicts.
        full: The model that a reduction started from, or else `fit`.
        logged: Whether the natural logarithm was fitted.
        held_out_ss: PRESS, with any reduction repeated without the run that is left out.
        curvature_ss: What one term for the centre points would take from the residual, or NaN.
    """

    fit: LeastSquares
    full: LeastSquares
    logged: bool
    held_out_ss: float
    curvature_ss: float

    @classmethod
    def of(cls, runs: Runs, terms: Terms, kept: Array | None, scale: str) -> Self:
        """Fit the terms that are `kept` or, with None, those that a reduction leaves."""
        if kept is None:
            full = widest(runs, terms)
        else:
            full = LeastSquares.fit(runs, with_blocks(kept, runs))
        logged = scale == "log" or (scale == "auto" and _suits_log(runs, full))
        if logged:
            runs = runs._replace(y=np.log(runs.y))
            full = LeastSquares.fit(runs, full.kept)
        if kept is not None:
            return cls(full, full, logged, full.press, _curvature(runs, terms, full))
        fit = reduce(runs, terms, full)
        return cls(fit, full, logged, held_out_ss(runs, terms, full), _curvature(runs, terms, fit))

    @property
    def held_out_r2(self) -> float:
        """The share of the variance that is explained in runs that had no part in any fit."""
        return 1 - self.held_out_ss / (self.fit.total_ss or np.nan)

    def variances(self, matrix: Array, blocks: int) -> tuple[Array, float]:
        """Return the variance of each row's predicted mean, and what a new run adds to it.

        They are the full model's. A reduced model's own are too small: its terms were chosen for
        fitting these runs, and a dropped term is not known to be zero.
        """
        full = self.full
        mean = full.noise_variance * full.leverage(matrix) + self.fit.alias_variance(matrix)
        noise = full.noise_variance / full.mean_weight
        if blocks > 1:  # A new run is in a new block.
            contrasts = full.coefficients[1 - blocks :]
            noise += np.var([*contrasts, -contrasts.sum()], ddof=1) * (1 + 1 / blocks)
        return mean, noise

    def write_state(self) -> State:
        """Return the fit's own fields, and the others beside them."""
        full = None if self.full is self.fit else self.full._asdict()
        others = {name: getattr(self, name) for name in self._fields[2:]}
        return self.fit._asdict() | others | {"full": full}

    @classmethod
    def read_state(cls, state: SavedState, width: int) -> Self:
        """Check and return what `write_state` gave, for a matrix of this `width`."""
        fit = full = LeastSquares.read_state(state, width)
        if "full" not in state.values:  # An older file has the full model, on the plain scale.
            return cls(fit, fit, False, fit.press, np.nan)
        if state.value("full") is not None:
            full = LeastSquares.read_state(state.part("full"), width)
        sums = state.number("held_out_ss"), state.number("curvature_ss")
        return cls(fit, full, bool(state.value("logged")), *sums)


def _suits_log(runs: Runs, plain: LeastSquares) -> bool:
    """Tell whether the logarithm is less skewed, and has a clearly higher Box-Cox likelihood."""
    least = runs.y.min()
    if least <= 0 or runs.y.max() < LOG_RATIO * least or plain.residual_df < 1:
        return False
    logs = np.log(runs.y)
    if abs(skew(logs)) >= skew(runs.y):
        return False
    # Times the geometric mean, the logarithm has the response's own units.
    logged = LeastSquares.fit(runs._replace(y=logs * np.exp(logs.mean())), plain.kept)
    return bool(logged.residual_ss * np.exp(LOG_EVIDENCE / plain.residual_df) < plain.residual_ss)


def _curvature(runs: Runs, terms: Terms, fit: LeastSquares) -> float:
    """Test the sum of the squares, all that centre points see, if `fit` has no square."""
    squares = np.flatnonzero(terms.is_square)
    columns = runs.matrix[:, squares]
    if len(squares) < 2 or fit.kept[squares].any() or not np.allclose(columns, columns[:, :1]):
        return np.nan
    kept = fit.kept.copy()
    kept[squares[0]] = True
    curved = LeastSquares.fit(runs, kept)
    return max(fit.residual_ss - curved.residual_ss, 0.0) if curved.rank > fit.rank else np.nan

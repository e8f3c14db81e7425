"""One response's least-squares fit, with the sums of squares that its ANOVA needs."""

from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, Index, SavedState

# A direction in which the terms vary less than this, relative to the widest, is aliased.
ALIASED = 1e-9


class LeastSquares(NamedTuple):
    """A linear model of some terms. It holds none of the runs.

    Attributes:
        coefficients: One per term. Aliased terms share their effect.
        root: The matrix whose product with its transpose is the inverse of X'X.
        unknown: A column per combination of terms that the runs do not determine.
        runs: How many runs there are.
        distinct_runs: How many of them have different inputs.
        mean_weight: The runs' mean weight, which a new run is taken to have.
        total_ss: The sum of squares about the mean.
        residual_ss: That about the fit.
        pure_error_ss: That of replicates about their own means.
        press: That of the leave-one-out errors, or NaN if the fit depends on some single run.
    """

    coefficients: Array
    root: Array
    unknown: Array
    runs: int
    distinct_runs: int
    mean_weight: float
    total_ss: float
    residual_ss: float
    pure_error_ss: float
    press: float

    @classmethod
    def fit(cls, terms: Array, y: Array, weights: Array, setting: Index) -> Self:
        """Fit `y` with positive `weights`. `setting` is a number that only replicates share."""
        weighted = terms * np.sqrt(weights)[:, None]
        # Equal lengths, so that the products of a mixture's traces do not look aliased.
        length = np.linalg.norm(weighted, axis=0)
        length[length == 0] = 1
        wide = len(terms) < terms.shape[1]
        left, sizes, right = np.linalg.svd(weighted / length, full_matrices=wide)
        rank = int(np.sum(sizes > ALIASED * sizes[0]))
        left = left[:, :rank]
        directions = right.T / length[:, None]
        root = directions[:, :rank] / sizes[:rank]
        coefficients = root @ (left.T @ (y * np.sqrt(weights)))

        residuals = y - terms @ coefficients
        leverage = (left**2).sum(axis=1)
        press = np.nan
        if leverage.max() < 1 - ALIASED:
            press = weights @ (residuals / (1 - leverage)) ** 2
        setting = np.unique(setting, return_inverse=True)[1]
        setting_means = np.bincount(setting, weights * y) / np.bincount(setting, weights)
        return cls(
            coefficients=coefficients,
            root=root,
            unknown=directions[:, rank:] * np.sqrt(weights.sum()),
            runs=len(y),
            distinct_runs=len(setting_means),
            mean_weight=float(weights.mean()),
            total_ss=float(weights @ (y - np.average(y, weights=weights)) ** 2),
            residual_ss=float(weights @ residuals**2),
            pure_error_ss=float(weights @ (y - setting_means[setting]) ** 2),
            press=float(press),
        )

    @property
    def rank(self) -> int:
        """How many independent terms there are."""
        return self.root.shape[1]

    @property
    def residual_df(self) -> int:
        """The degrees of freedom that are left to estimate the noise."""
        return self.runs - self.rank

    @property
    def noise_variance(self) -> float:
        """The residual mean square, or NaN if there are no more runs than terms."""
        return self.residual_ss / self.residual_df if self.residual_df > 0 else np.nan

    @property
    def aliased(self) -> Array:
        """Whether each term's effect cannot be told from that of others."""
        size = np.abs(self.unknown)
        return (size > 1e-6 * size.max(axis=0, initial=0)).any(axis=1)

    def mean_variance(self, terms: Array) -> Array:
        """Return the variance of the predicted mean at each row of `terms`."""
        estimated = self.noise_variance * ((terms @ self.root) ** 2).sum(axis=1)
        # An effect that the runs do not determine may be as large as the response's whole spread.
        spread = self.total_ss / (self.runs * self.mean_weight)
        return estimated + spread * ((terms @ self.unknown) ** 2).sum(axis=1)

    @classmethod
    def read_state(cls, state: SavedState, terms: int) -> Self:
        """Check and return what `_asdict` gave, for a model of so many `terms`."""
        return cls(
            state.array("coefficients", terms),
            state.array("root", terms, None),
            state.array("unknown", terms, None),
            *(state.number(name) for name in cls._fields[3:]),
        )

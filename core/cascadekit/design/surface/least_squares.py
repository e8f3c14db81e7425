"""One response's least-squares fit, with the sums of squares that its ANOVA needs."""

from typing import NamedTuple, Self

import numpy as np

from cascadekit import Array, Index, SavedState

# A direction in which the terms vary less than this, relative to the widest, is aliased.
ALIASED = 1e-9


class Runs(NamedTuple):
    """The runs that have one response.

    Attributes:
        matrix: A column per term, and then one per contrast of the blocks.
        y: The response.
        weights: A positive weight per run.
        setting: A number that only replicates share.
    """

    matrix: Array
    y: Array
    weights: Array
    setting: Index

    def take(self, rows: Array) -> "Runs":
        """Keep only some runs."""
        return Runs(*(part[rows] for part in self))


class LeastSquares(NamedTuple):
    """A linear model of some terms. It holds none of the runs.

    Attributes:
        kept: Which columns of the runs' matrix are its terms.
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

    kept: Array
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
    def fit(cls, runs: Runs, kept: Array) -> Self:
        """Fit the response to the columns that `kept` marks."""
        matrix, y, weights, setting = runs
        terms = matrix[:, kept]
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
            kept=kept,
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
    def r2(self) -> tuple[float, float, float]:
        """The plain, the adjusted and the predicted R2."""
        total = self.total_ss or np.nan
        adjusted = 1 - self.noise_variance * (self.runs - 1) / total
        # Rounded, or the mean alone would explain 2e-16.
        return round(1 - self.residual_ss / total, 14), round(adjusted, 14), 1 - self.press / total

    @property
    def aliases(self) -> Array:
        """For each two terms, whether the runs cannot tell their effects apart."""
        basis = np.linalg.qr(self.unknown)[0]
        return np.abs(basis @ basis.T) > 1e-8

    @property
    def aliased(self) -> Array:
        """Whether each term's effect cannot be told from that of others."""
        return np.asarray(self.aliases.any(axis=1))

    def predict(self, matrix: Array) -> Array:
        """Return the fitted value for each row."""
        # Row by row: the rounding of a matrix product would depend on the size of the batch.
        return np.vecdot(matrix.compress(self.kept, axis=1), self.coefficients)

    def leverage(self, matrix: Array) -> Array:
        """Return the variance of each row's fitted value, in units of the noise's."""
        return ((matrix[:, self.kept] @ self.root) ** 2).sum(axis=1)

    def alias_variance(self, matrix: Array) -> Array:
        """Return the variance that aliased terms add to each row's fitted value."""
        # An effect that the runs do not determine may be as large as the response's whole spread.
        spread = self.total_ss / (self.runs * self.mean_weight)
        return spread * ((matrix[:, self.kept] @ self.unknown) ** 2).sum(axis=1)

    def partial(self, terms: Array) -> tuple[float, int]:
        """Return what the residual sum of squares and its degrees of freedom gain without `terms`.

        A term must come with all its aliases.
        """
        effects, _, rank, _ = np.linalg.lstsq(self.root[terms], self.coefficients[terms], ALIASED)
        return float(effects @ effects), int(rank)

    @classmethod
    def read_state(cls, state: SavedState, width: int) -> Self:
        """Check and return what `_asdict` gave, for a matrix of this `width`."""
        kept = np.ones(width, dtype=bool)
        if "kept" in state.values:
            kept = state.array("kept", width, dtype=bool)
        terms = int(kept.sum())
        return cls(
            kept,
            state.array("coefficients", terms),
            state.array("root", terms, None),
            state.array("unknown", terms, None),
            *(state.number(name) for name in cls._fields[4:]),
        )

"""Ridge and logistic regression on sparse columns: words, n-grams and many-level categories."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from cascadekit import (
    Array,
    Classifier,
    Learner,
    Regressor,
    Saved,
    Training,
    clip_strays,
    component,
    number,
    one_of,
    param,
    weighted_moments,
)
from cascadekit_plugins.learners.calibration import softmax
from cascadekit_plugins.learners.trials import Split, trial_splits

_KINDS = ("number", "category", "date", "text")
_FIRST_PENALTY = 3.0
_PENALTY_STEP = 3.0
_MOST_PENALTY_STEPS = 7
_LEAST_GAIN = 1e-3
# Nearly free, but it keeps the score of a class with no rows finite.
_INTERCEPT_PENALTY = 1e-2
_TRIAL_TOLERANCE = 3e-3
_FINAL_TOLERANCE = 3e-6
_MOST_NEWTON_STEPS = 20
_MOST_CG_STEPS = 60
_MOST_TRIAL_ROWS = 50_000


class _LinearLoss:
    """The weighted squared error or log loss of some rows, as a function of the coefficients.

    The last column of `X` is all ones, for the intercept.
    """

    def __init__(self, X: sparse.csr_array, y: Array, weights: Array, *, classify: bool) -> None:
        self.X = X
        self.y = y
        self.weights = weights[:, None]
        self.classify = classify
        self.transposed = X.T
        self.transposed_squares = X.power(2).T

    def sample(self, rows: Array) -> "_LinearLoss":
        """Return the objective of these rows, or of evenly spaced ones among very many."""
        rows = rows[:: len(rows) // _MOST_TRIAL_ROWS + 1]
        return _LinearLoss(
            self.X[rows], self.y[rows], self.weights[rows, 0], classify=self.classify
        )

    def zeros(self) -> Array:
        """Return coefficients that are all 0."""
        return np.zeros((self.X.shape[1], self.y.shape[1]))

    def loss(self, scores: Array) -> float:
        """Return the loss of these scores, without a penalty."""
        if self.classify:
            return float(-(self.weights * self.y * log_softmax(scores, axis=1)).sum())
        return float((self.weights * (scores - self.y) ** 2).sum() / 2)

    def minimise(self, start: Array, penalties: Array, tolerance: float) -> Array:
        """Take Newton steps until one gains less than the share `tolerance` of the objective."""
        penalties = np.r_[penalties, _INTERCEPT_PENALTY][:, None]
        coefficients = start
        scores = self.X @ start
        value = self.loss(scores) + (penalties * coefficients**2).sum() / 2
        for _ in range(_MOST_NEWTON_STEPS):
            step = self._newton_step(coefficients, scores, penalties)
            change = self.X @ step
            for length in 0.5 ** np.arange(12):
                moved = coefficients + length * step
                lower = self.loss(scores + length * change) + (penalties * moved**2).sum() / 2
                if lower < value:
                    break
            else:  # Not even a short step gains.
                break
            gain = value - lower
            value = lower
            coefficients = moved
            scores = scores + length * change
            if gain < tolerance * value:
                break
        return coefficients

    def _newton_step(self, coefficients: Array, scores: Array, penalties: Array) -> Array:
        fitted = scores
        curvatures = self.weights
        if self.classify:
            fitted = softmax(scores)
            curvatures = self.weights * fitted * (1 - fitted)
        gradient = self.transposed @ (self.weights * (fitted - self.y)) + penalties * coefficients

        def times_hessian(direction: Array) -> Array:
            change = self.X @ direction
            if self.classify:
                change *= fitted
                change -= fitted * change.sum(axis=1, keepdims=True)
            return self.transposed @ (self.weights * change) + penalties * direction

        # The full diagonal would overrate rare terms, whose columns share their few rows.
        diagonal = 0.1 * (self.transposed_squares @ curvatures) + penalties
        return _conjugate_gradients(times_hessian, -gradient, diagonal)


def _conjugate_gradients(times: Callable[[Array], Array], right: Array, diagonal: Array) -> Array:
    """Solve a positive definite system roughly, with `diagonal` as the preconditioner."""
    solution = np.zeros_like(right)
    residual = right.copy()
    direction = residual / diagonal
    size = first_size = np.vdot(residual, direction)
    for _ in range(_MOST_CG_STEPS):
        if size <= 3e-3 * first_size:
            break
        product = times(direction)
        length = size / np.vdot(direction, product)
        solution += length * direction
        residual -= length * product
        scaled = residual / diagonal
        last_size = size
        size = np.vdot(residual, scaled)
        direction = scaled + size / last_size * direction
    return solution


class _PenaltySearch:
    """Chooses a penalty for each kind of column, by the test loss of a few splits.

    All penalties move together, and then each alone, for as long as that gains. Each fit starts
    from the best so far. `kinds` gives, for each feature, the position of its penalty.
    """

    def __init__(self, objective: _LinearLoss, kinds: Array, splits: list[Split]) -> None:
        self.kinds = kinds
        self.trials = [(objective.sample(train), objective.sample(test)) for train, test in splits]
        self.penalties = np.full(len(_KINDS), _FIRST_PENALTY)
        self.solutions = [objective.zeros()] * len(splits)
        self.lowest = np.inf

    def run(self) -> tuple[Array, Array]:
        """Return the penalties, and coefficients that are nearly right for them."""
        self._improves(self.penalties)
        present = np.unique(self.kinds)
        moves = [present]
        if len(present) > 1:
            moves += [np.array([kind]) for kind in present]
        for moving in moves:
            if not self._walk(moving, _PENALTY_STEP):
                self._walk(moving, 1 / _PENALTY_STEP)
        return self.penalties, self.solutions[0]

    def _walk(self, moving: Array, factor: float) -> int:
        """Multiply some penalties by `factor` while that gains, and return how often it did."""
        for steps in range(_MOST_PENALTY_STEPS):
            penalties = self.penalties.copy()
            penalties[moving] *= factor
            if not self._improves(penalties):
                return steps
        return _MOST_PENALTY_STEPS

    def _improves(self, penalties: Array) -> bool:
        """Try these penalties, and keep them if they are clearly better."""
        loss = 0.0
        solutions = []
        for (train, test), start in zip(self.trials, self.solutions, strict=True):
            solutions.append(train.minimise(start, penalties[self.kinds], _TRIAL_TOLERANCE))
            loss += test.loss(test.X @ solutions[-1])
        if loss >= (1 - _LEAST_GAIN) * self.lowest:
            return False
        self.lowest = loss
        self.penalties = penalties
        self.solutions = solutions
        return True


@component
class _SparseLinear(Learner):
    penalty: float | None = param(None, number(0, above=True), one_of(None))

    form = "sparse"
    follows = "lines"
    standardize = True
    uses_names = False

    saved_fields = Saved(
        coef_=Saved.array("features", "targets"),
        intercept_=Saved.array("targets"),
        penalties_=Saved.array(len(_KINDS)),
    )

    def learn(self, X: Array, y: Array, rows: Training) -> None:
        weights = np.ones(len(y))
        if rows.weights is not None:
            weights = rows.weights / rows.weights[rows.weights > 0].mean()
        classify = self.task == "classification"
        offset = np.zeros(y.shape[1])
        scale = np.ones(y.shape[1])
        if not classify:
            y = clip_strays(rows.X, y, weights, self.tags.follows)
            offset, scale = weighted_moments(y, weights)
        design = sparse.hstack([sparse.csr_array(X), np.ones((len(y), 1))], format="csr")
        objective = _LinearLoss(design, (y - offset) / scale, weights, classify=classify)

        columns = rows.X.columns
        kinds = np.array([_KINDS.index(columns.kind(name)) for name in columns.names])
        kinds = kinds[self.encoder_.origin]
        self.penalties_ = np.full(len(_KINDS), float(self.penalty or _FIRST_PENALTY))
        start = objective.zeros()
        if self.penalty is None and (splits := trial_splits(rows.splits(), weights > 0)):
            self.penalties_, start = _PenaltySearch(objective, kinds, splits).run()
        solution = objective.minimise(start, self.penalties_[kinds], _FINAL_TOLERANCE)
        self.coef_ = solution[:-1] * scale
        self.intercept_ = solution[-1] * scale + offset

    def infer(self, X: Array) -> Array:
        scores = X @ self.coef_ + self.intercept_
        return softmax(scores) if self.task == "classification" else scores


@component
class SparseLinear(_SparseLinear, Regressor):
    """Ridge regression on numbers, one-hot levels and the n-grams of text.

    Args:
        penalty: The weight of the squared coefficients. None chooses one for each kind of column,
            on splits that respect groups and time.
    """


@component
class SparseLinearClassifier(_SparseLinear, Classifier):
    """Logistic regression on numbers, one-hot levels and the n-grams of text.

    Args:
        penalty: The weight of the squared coefficients. None chooses one for each kind of column,
            on splits that respect groups and time.
    """

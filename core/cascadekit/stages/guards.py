"""Refuses what a stage's own code gives back, where it would silently become a wrong result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import asdict
from scipy import sparse

from cascadekit.arrays import Array
from cascadekit.errors import StageError
from cascadekit.stages.context import Training
from cascadekit.stages.stage import Stage

# Wide enough for single precision, and for probabilities that were clipped away from 0.
_PROBABILITY_SLACK = 1e-3
# What a solver's rounding may leave of a weight that should be 0, or of a sum that should be 1.
_ROUNDING = 1e-9


def as_matrix(output: Any, rows: int) -> Array:
    """Return an output, which may be a vector, a list or a DataFrame, as a matrix of floats."""
    is_floats = type(output) is np.ndarray and output.dtype.kind == "f"
    if not is_floats and not sparse.issparse(output):
        output = _floats(output, "Its output")
    if output.shape == (rows,):
        return output[:, None]
    if output.ndim != 2 or output.shape[0] != rows:
        raise StageError(f"Its output has the shape {output.shape} for {rows} rows.")
    return output


def require_probabilities(output: Array, stage: Stage) -> None:
    """Refuse scores, votes or logarithms in place of class probabilities."""
    # The sum of the sizes is 1 too only if none is negative. A NaN is reported elsewhere.
    if len(output) == 1:  # Plain floats, as numpy's overhead would slow a one-row prediction.
        row = output[0].tolist()
        error = max(abs(sum(row) - 1), sum(map(abs, row)) - 1)
    else:
        sums = np.array([output.sum(axis=1), np.abs(output).sum(axis=1)])
        error = np.abs(sums - 1).max(initial=0)
    if error > _PROBABILITY_SLACK and stage.tags.has_probabilities:
        raise StageError(
            "Class probabilities must be at least 0, and sum to 1 in each row, with a column for "
            f"every class: a row is off by {error:.3g}. Divide scores by their sum or, if they "
            "are no probabilities, declare `has_probabilities = False`."
        )


def as_shares(weights: Any, parents: int) -> Array:
    """Return what `Selector.weigh` gave as shares that sum to 1."""
    shares = _floats(weights, "What `weigh` returns")
    if shares.shape != (parents,) or not shares.any():
        raise StageError(f"`weigh` must give a weight per parent, not all 0: got {shares}.")
    if not np.isfinite(shares).all() or shares.min() < -_ROUNDING * shares.max():
        raise StageError(
            f"`weigh` must give finite weights of at least 0: got {shares}. A loss can be 0, "
            "negative or infinite. To combine parents with any signs, put a learner after them."
        )
    shares = shares.clip(min=0)
    total = shares.sum()
    return shares if abs(total - 1) < _ROUNDING else shares / total


def _floats(given: Any, what: str) -> Array:
    try:
        if given is not None:  # numpy would read a forgotten `return` as NaN.
            return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise StageError(f"{what} must be an array of numbers: {error}") from None
    raise StageError(f"{what} must be an array of numbers: got None.")


class UnusedWeightsError(StageError):
    """A learner was given weights, and did not read them."""


class _WatchedRows(Training):
    """Training rows that notice whether their weights are read."""

    weights_were_read = False

    def __getattribute__(self, name: str) -> Any:
        if name == "weights":
            self.weights_were_read = True
        return super().__getattribute__(name)


def learn_with_weights(learner: object, learn: Callable[[Training], None], rows: Training) -> None:
    """Call `learn`, and refuse the result if it never looked at weights that matter.

    This goes by evidence, since an author who forgets the weights forgets a declaration too.
    """
    if not _weights_matter(rows):
        learn(rows)
        return
    watched = _WatchedRows(**asdict(rows, recurse=False))
    watched.weights_were_read = False  # The constructor has read them.
    attributes = len(vars(learner))
    learn(watched)
    has_learned = len(vars(learner)) > attributes  # A fixed formula has no use for weights.
    if has_learned and not watched.weights_were_read:
        raise UnusedWeightsError(
            f"{type(learner).__name__} cannot take sample_weight: its `learn` never reads "
            "`rows.weights`. Fit without weights, or use a learner that takes them."
        )


def _weights_matter(rows: Training) -> bool:
    if rows.weights is None or rows.may_ignore_weights:
        return False
    return bool(np.ptp(rows.weights) > 0 and (rows.y != rows.y[0]).any())

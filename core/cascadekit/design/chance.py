"""`p_pass`: the chance that a new run meets every specification."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr, stdtrit
from scipy.stats import qmc

from cascadekit import Array, DataError, Query, Uncertainty
from cascadekit.design.problem import DesignProblem

DRAWS = 256
# Each draw is blurred by this share of the draws' spread. That gives a search a slope to follow,
# and keeps a few held-out errors from promising a chance of exactly 0 or 1.
BLUR = 0.25
# The blur is logistic, which is quick to compute. This is its standard deviation at a scale of 1.
LOGISTIC_SD = np.pi / np.sqrt(3)
MAX_RECIPES = 1024


class Chance:
    """Draws plausible results of a new run, and counts those that are within all limits.

    The errors come from a model of curves, from a stage that knows its own uncertainty, or else
    from the held-out rows. Errors that go together in the runs do so in the draws.
    """

    def __init__(self, problem: DesignProblem) -> None:
        self.problem = problem
        self.limited = np.flatnonzero(problem.goals.limited)
        self._standard_errors: Array | None = None
        self._logged = np.zeros(len(problem.keys), dtype=bool)

    def log(self, inputs: pd.DataFrame, predicted: Array) -> Array:
        """Return the logarithm of each recipe's chance, given its `predicted` responses."""
        parts = [slice(start, start + MAX_RECIPES) for start in range(0, len(inputs), MAX_RECIPES)]
        return np.concatenate([self._log(inputs.iloc[part], predicted[part]) for part in parts])

    def _log(self, inputs: pd.DataFrame, predicted: Array) -> Array:
        errors, votes = self._errors(inputs, predicted)
        # Held-out errors were made among the runs. Beyond them, they grow with the distance.
        growth = np.ones(len(inputs))
        if self.problem.uncertain_stage is None:
            growth = np.fmax(self.problem.distance(inputs), 1)
        log_pass = np.zeros(errors.shape[:2])
        for j in self.limited.tolist():
            log_pass += self._log_within(j, predicted[:, [j]], errors[:, :, j], growth, votes)
        return logsumexp(log_pass + np.log(votes), axis=1).clip(max=0)

    def _log_within(
        self, response: int, predicted: Array, errors: Array, growth: Array, votes: Array
    ) -> Array:
        """Return the log of the chance that each blurred draw of one response is within limits."""
        least_blur = 1e-9 * self.problem.goals.scale[response]
        low, high = self._passable_limits(response, predicted + errors, least_blur)
        if self._logged[response]:
            errors = errors / predicted
            predicted = np.log(predicted)
            low = np.log(low.clip(1e-300))
            high = np.log(high.clip(1e-299))
            least_blur = 1e-9
        errors = errors * growth[:, None]
        bias = (errors @ votes)[:, None]
        errors -= bias
        # A normal's standard deviation, from the mean deviation, which a far-out draw moves less.
        spread = 1.25 * (abs(errors) @ votes)[:, None]
        scale = np.maximum(BLUR * spread, least_blur) / LOGISTIC_SD
        # Drawn in by as much as the blur spreads them out.
        results = predicted + bias + np.sqrt(1 - BLUR**2) * errors
        # The mass between two limits is the product of each limit's sigmoid and this term.
        within = np.log1p(-np.exp((low - high) / scale).clip(max=1 - 1e-15))
        for inside in (results - low, high - results):
            if np.isfinite(inside[:, 0]).any():
                within = within + _log_sigmoid(inside / scale)
        return within

    def _passable_limits(self, response: int, results: Array, tolerance: float) -> list[Array]:
        """Lift the limits that no result can pass, such as 0% or 100%: a blurred draw would."""
        problem = self.problem
        low = problem.goals.low[response]
        high = problem.goals.high[response]
        if problem.layout is not None and problem.on_curve[response]:
            floor, ceiling = problem.layout.limits
            at_floor = low <= floor
            at_ceiling = high >= ceiling
        else:
            at_floor = abs(results.min(axis=1, keepdims=True) - low) <= tolerance
            at_ceiling = abs(results.max(axis=1, keepdims=True) - high) <= tolerance
        return [np.where(at_floor, -np.inf, low), np.where(at_ceiling, np.inf, high)]

    def _errors(self, inputs: pd.DataFrame, predicted: Array) -> tuple[Array, Array]:
        """Return errors of the shape (recipes, draws, responses), and the weight of each draw."""
        problem = self.problem
        is_target = np.array([key not in problem.measured for key in problem.keys])
        columns = problem.outputs[is_target]
        votes = np.full(DRAWS, 1 / DRAWS)
        if not is_target.any():
            errors = np.zeros((len(inputs), DRAWS, 0))
        elif problem.uncertain_stage is not None:
            own = problem.uncertain_stage.uncertainty(Query(problem.table(inputs)))
            errors = own.total_std[:, None, columns] * self._standard(own)[:, columns]
            if own.logged is not None:
                self._logged[is_target] = own.logged[columns]
        elif problem.layout is not None:
            curves = problem.model.draw_curves(problem.shown(inputs), problem.times)
            errors = curves - predicted[:, None, is_target]
            votes = np.full(curves.shape[1], 1 / curves.shape[1])
        else:
            errors, votes = problem.record.draw_errors(problem.table(inputs))
            errors = errors[:, :, columns]
        if is_target.all():
            return errors, votes
        # A measured column's errors are taken as normal, and independent of the targets'.
        quantiles = (np.arange(DRAWS) + 0.5) / DRAWS
        picks = np.searchsorted(np.cumsum(votes), quantiles)  # Draws of equal weight.
        joined = np.empty((len(inputs), DRAWS, len(is_target)))
        joined[:, :, is_target] = errors[:, picks]
        joined[:, :, ~is_target] = self._measured_errors
        return joined, np.full(DRAWS, 1 / DRAWS)

    @cached_property
    def _measured_errors(self) -> Array:
        """Return a column of draws for each measured quantity among the responses."""
        problem = self.problem
        scores = problem.record.stage_scores("rmse")
        rmse = [scores[problem.measured[key]] for key in problem.keys if key in problem.measured]
        # In an order of their own, since the targets' draws are sorted.
        return np.random.default_rng(0).permutation(_normal_draws(len(rmse))) * rmse

    def _standard(self, own: Uncertainty) -> Array:
        """Return draws of Student's t for each target, with the targets' correlation."""
        if self._standard_errors is None:
            if np.isnan(own.total_std[:, self.problem.outputs[self.limited]]).any():
                raise DataError(
                    "The model has as many terms as there are runs, so its error is unknown, and "
                    "so is the chance to meet the specs. Add runs."
                )
            normal = _normal_draws(own.total_std.shape[1])
            if own.correlation is not None:
                sizes, axes = np.linalg.eigh(own.correlation)
                root = axes * np.sqrt(sizes.clip(0))
                # Clipping may have changed the variances, which must be 1.
                root /= np.linalg.norm(root, axis=1, keepdims=True)
                # The largest axis gets the first column of draws, which is the most even.
                normal = normal @ root[:, ::-1].T
            self._standard_errors = stdtrit(np.minimum(own.degrees_of_freedom, 1e6), ndtr(normal))
        return self._standard_errors


def _normal_draws(width: int) -> Array:
    """Return the same evenly spread draws in every call."""
    return qmc.MultivariateNormalQMC(np.zeros(width), seed=0).random(DRAWS)


def _log_sigmoid(x: Array) -> Array:
    """Return `scipy.special.log_expit(x)`, in a fraction of its time."""
    return np.minimum(x, 0) - np.log1p(np.exp(-np.minimum(abs(x), 40)))

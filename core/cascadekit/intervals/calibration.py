"""Conformal prediction intervals that follow the noise and keep to the target's range.

Held-out errors are divided by the typical error at their prediction. The quantiles of those scaled
errors, times the typical error at a new prediction, give its interval.
"""

from typing import NamedTuple, Self

import numpy as np
from attrs import asdict

from cascadekit.arrays import Array, Index
from cascadekit.errors import PlanError
from cascadekit.intervals.conformal import ConformalScores, check_level, votes_of
from cascadekit.intervals.novelty import Novelty, Predict
from cascadekit.intervals.target_range import find_range, limits_for
from cascadekit.state import Saveable, SavedState, State
from cascadekit.table.table import Table

MAX_DRAWS = 512

# The typical error is a mean, so few rows estimate it well. Tail quantiles need many more rows.
_VOTERS_PER_KNOT, _MAX_KNOTS = 40, 12
_VOTERS_PER_BAND, _MAX_BANDS = 100, 10
_LEAST_SPREAD = 0.01


class HeldOut(NamedTuple):
    """Held-out predictions, and what they should have been.

    Attributes:
        actual: A column per target, with NaN for a gap.
        predicted: Their predictions.
        voters: A number per row, equal for the rows that share a vote.
        unit: What a voter is: `"rows"` or `"groups"`.
    """

    actual: Array
    predicted: Array
    voters: Index
    unit: str


class _Band(NamedTuple):
    """The held-out rows whose predictions are near `centre`.

    Attributes:
        centre: Their median prediction.
        below: Their scaled errors, counted downwards.
        above: The same, counted upwards.
        at_floor: The share of them whose target is at its floor, such as a count of 0.
        at_ceiling: The share whose target is at its ceiling.
    """

    centre: float
    below: ConformalScores
    above: ConformalScores
    at_floor: float
    at_ceiling: float


class _Errors(NamedTuple):
    """How far one target lies from its predictions.

    Attributes:
        knots: Some predictions, in ascending order.
        spreads: The typical absolute error at each.
        scores: All absolute errors, each divided by the typical one.
        bands: The same by size of prediction and by side. Empty if the rows are too few.
        limits: The target's range: see `find_range`.
    """

    knots: Array
    spreads: Array
    scores: ConformalScores
    bands: list[_Band]
    limits: Array

    @classmethod
    def learn(cls, held_out: HeldOut, y: Array) -> Self:
        actual, predicted, voters, unit = held_out
        limits = find_range(y, predicted)
        predicted = predicted.clip(*limits_for(predicted, limits))
        errors = actual - predicted
        count = len(np.unique(voters))
        votes = votes_of(voters)
        knots, spreads = _typical_errors(predicted, abs(errors), votes, count)
        scaled = errors / _spread_at(predicted, knots, spreads)
        band_count = min(count // _VOTERS_PER_BAND, _MAX_BANDS)
        floor, ceiling = limits[0]
        bands = [
            _Band(
                centre=float(np.median(predicted[rows])),
                below=ConformalScores.of(-scaled[rows], voters[rows]),
                above=ConformalScores.of(scaled[rows], voters[rows]),
                at_floor=float(np.average(actual[rows] == floor, weights=votes[rows])),
                at_ceiling=float(np.average(actual[rows] == ceiling, weights=votes[rows])),
            )
            for rows in (_by_size(predicted, band_count) if band_count > 1 else ())
        ]
        scores = ConformalScores.of(abs(scaled), voters, unit=unit)
        return cls(knots, spreads, scores, bands, limits)

    def scale(self, predicted: Array) -> Array:
        return _spread_at(self.in_range(predicted), self.knots, self.spreads)

    def in_range(self, predicted: Array) -> Array:
        return predicted.clip(*limits_for(predicted, self.limits))

    def shifted(self, predicted: Array, scaled_errors: Array) -> Array:
        """Return what the target would be with these errors: a column of results for each."""
        predicted = predicted[:, None]
        results = self.in_range(predicted) + self.scale(predicted) * scaled_errors
        return results.clip(*limits_for(predicted, self.limits))

    def bounds(self, predicted: Array, level: float) -> Array:
        either_side = self.scores.quantile(level)
        one_side = (1 + level) / 2
        bands = self.bands
        if not bands or any(one_side > band.above.highest_level for band in bands):
            return self.shifted(predicted, np.array([-either_side, either_side]))

        def across_bands(values: list[float]) -> Array:
            return np.interp(predicted, [band.centre for band in bands], values)

        below = across_bands([band.below.quantile(one_side) for band in bands])
        above = across_bands([band.above.quantile(one_side) for band in bands])
        # A biased model's errors may all lie on one side. The interval still holds its prediction.
        lower, upper = self.shifted(predicted, np.column_stack([-below.clip(0), above.clip(0)])).T

        # A bound just above 0 misses every row whose target is 0. Where more rows lie at a limit
        # than one tail may miss, extend the bound to that limit.
        floor, ceiling = self.limits[0]
        on_floor = across_bands([band.at_floor for band in bands]) > 1 - one_side
        on_ceiling = across_bands([band.at_ceiling for band in bands]) > 1 - one_side
        lower[on_floor] = np.minimum(lower[on_floor], floor)
        upper[on_ceiling] = np.maximum(upper[on_ceiling], ceiling)
        return np.column_stack([lower, upper])


class Calibration(Saveable):
    """What held-out errors say about new predictions. It holds no training row.

    `y` holds the targets of all training rows, which show their range. The methods take the
    model's output, a matrix with a column per target.

    Attributes:
        novelty: What widens the intervals of novel rows. None for a sparse table, and in a file of
            format 2, whose intervals stay as they were.
        votes: The weight of each of the draws in `outcomes`. They sum to 1.

    Raises:
        PlanError: If no held-out row has one of the targets.
    """

    def __init__(self, held_out: HeldOut, y: Array) -> None:
        self.novelty: Novelty | None = None
        actual, predicted, voters, unit = held_out
        self._targets: list[_Errors] = []
        scaled = np.empty(actual.shape)
        random = np.random.default_rng(0)
        for j in range(actual.shape[1]):
            known = ~np.isnan(actual[:, j])
            if not known.any():
                raise PlanError("Intervals need held-out rows that have each target. None has.")
            own = HeldOut(actual[known, j], predicted[known, j], voters[known], unit)
            errors = _Errors.learn(own, y[~np.isnan(y[:, j]), j])
            self._targets.append(errors)
            residuals = own.actual - errors.in_range(own.predicted)
            scaled[known, j] = residuals / errors.scale(own.predicted)
            scaled[~known, j] = random.choice(scaled[known, j], np.count_nonzero(~known))
        # Evenly spaced in the first target's errors, so that few draws describe them closely.
        order = np.argsort(scaled[:, 0])
        drawn = order[_evenly(len(order), MAX_DRAWS)]
        self._draws = scaled[drawn]
        votes = votes_of(voters)[drawn]
        self.votes = votes / votes.sum()

    def intervals(self, X: Table, predict: Predict, level: float) -> Array:
        """Return the intervals of rows, of the shape (rows, targets, 2)."""
        if self.novelty is None:
            return self.bounds(predict(X), level)
        bounds = self.novelty.intervals(X, predict, self, level)
        certain = np.array([errors.limits[1] for errors in self._targets])
        return bounds.clip(certain[:, :1], certain[:, 1:])

    def bounds(self, predicted: Array, level: float) -> Array:
        """Return the intervals of predictions for rows like the held-out ones."""
        check_level(level)
        bounds = [errors.bounds(predicted[:, j], level) for j, errors in enumerate(self._targets)]
        return np.stack(bounds, axis=1)

    def scale(self, predicted: Array) -> Array:
        """Return the typical absolute error of each prediction."""
        scales = [errors.scale(predicted[:, j]) for j, errors in enumerate(self._targets)]
        return np.column_stack(scales)

    def outcomes(self, predicted: Array, most: int = MAX_DRAWS) -> Array:
        """Return plausible results of new runs, of the shape (rows, draws, targets).

        A draw has the errors of one held-out row, so errors that go together still do.
        """
        draws = self._draws[_evenly(len(self._draws), most)]
        results = [
            errors.shifted(predicted[:, j], draws[:, j]) for j, errors in enumerate(self._targets)
        ]
        return np.stack(results, axis=2)

    def write_state(self) -> State:
        targets = [
            errors._asdict() | {"bands": [band._asdict() for band in errors.bands]}
            for errors in self._targets
        ]
        novelty = None if self.novelty is None else asdict(self.novelty)
        return {"targets": targets, "draws": self._draws, "votes": self.votes, "novelty": novelty}

    def read_state(self, state: SavedState) -> None:
        self._targets = [_read_errors(part) for part in state.parts("targets")]
        self._draws = state.array("draws", None, len(self._targets))
        self.votes = state.array("votes", len(self._draws))
        self.novelty = None
        if state.value("novelty", None) is not None:
            self.novelty = Novelty.from_state(state.part("novelty"), len(self._targets))


def _evenly(length: int, most: int) -> Index:
    """Return at most `most` evenly spaced positions below `length`."""
    count = min(length, most)
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)


def _read_errors(state: SavedState) -> _Errors:
    knots = state.array("knots", None)
    state.require(len(knots), "knots", "is empty")
    bands = [
        _Band(
            band.number("centre"),
            band.instance("below", ConformalScores),
            band.instance("above", ConformalScores),
            band.number("at_floor"),
            band.number("at_ceiling"),
        )
        for band in state.parts("bands")
    ]
    spreads = state.array("spreads", len(knots))
    scores = state.instance("scores", ConformalScores)
    return _Errors(knots, spreads, scores, bands, state.array("limits", 2, 2))


def _by_size(predicted: Array, count: int) -> list[Index]:
    """Divide rows into up to `count` like-sized sets by prediction. Equal ones stay together."""
    order = np.argsort(predicted, kind="stable")
    ranked = predicted[order]
    least = len(order) // (2 * count)
    cuts = [0]
    for edge in ranked[len(order) * np.arange(1, count) // count]:
        for side in ("left", "right"):
            cut = int(np.searchsorted(ranked, edge, side=side))
            if cut - cuts[-1] > least and len(order) - cut > least:
                cuts.append(cut)
    return np.split(order, cuts[1:])


def _typical_errors(
    predicted: Array, errors: Array, votes: Array, voters: int
) -> tuple[Array, Array]:
    """Return some predictions, and the mean absolute error of the rows around each."""
    overall = np.average(errors, weights=votes) or 1.0  # Any scale will do for errors of 0.
    count = 1 if voters < _VOTERS_PER_KNOT else np.clip(voters // _VOTERS_PER_KNOT, 2, _MAX_KNOTS)
    sets = _by_size(predicted, int(count))
    knots = np.array([np.median(predicted[rows]) for rows in sets])
    means = np.array([np.average(errors[rows], weights=votes[rows]) for rows in sets])
    means = np.maximum(means, _LEAST_SPREAD * overall)
    if len(sets) == 1:
        return knots, means
    # The means differ by chance too. Shrink them together by the share that chance explains.
    relative = np.concatenate([errors[rows] / mean for rows, mean in zip(sets, means, strict=True)])
    by_chance = relative.var() / np.array([votes[rows].sum() for rows in sets])
    logs = np.log(means)
    real = max(logs.var(ddof=1) - by_chance.mean(), 0.0)
    kept = real / (real + by_chance) if real else 0.0
    return knots, np.exp(logs.mean() + kept * (logs - logs.mean()))


def _spread_at(predicted: Array, knots: Array, spreads: Array) -> Array:
    """Interpolate the typical error. If it grows towards an end, it goes on growing past it."""
    spread = np.interp(predicted, knots, spreads)
    for end, inner in ((0, len(knots) // 2), (-1, (len(knots) - 1) // 2)):
        growth = spreads[end] - spreads[inner]
        if growth > 0:
            beyond = (predicted - knots[end]) / (knots[end] - knots[inner])
            spread += growth * beyond.clip(0)
    return spread

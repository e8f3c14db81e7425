"""Widens the intervals of rows unlike all held-out ones, by asking the model what could follow.

A row is novel if it has a number outside the training range, a new label or a gap. The errors of
all held-out rows say little about it.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol, Self

import numpy as np
from attrs import define, evolve

from cascadekit.arrays import Array, Index
from cascadekit.folds.splits import Rows
from cascadekit.state import SavedState
from cascadekit.table.dataset import Dataset
from cascadekit.table.extent import extremes, find_codes, is_code
from cascadekit.table.table import UNSEEN, Table

Predict = Callable[[Table], Array]
Ask = Callable[[Array], Array]

_DRAWS = 33
_SAMPLE = 2000
_GRID = 255
_FOLDS = 5
_PROBE_CELLS = 2**21
# Learners shrink a trend and trees flatten its ends, so it may go on more steeply than they show.
_STEEPER = 1.5


class UsualErrors(Protocol):
    """What `Calibration` knows of rows like the held-out ones."""

    def bounds(self, predicted: Array, level: float) -> Array: ...

    def scale(self, predicted: Array) -> Array: ...

    def outcomes(self, predicted: Array, most: int) -> Array: ...


@define(slots=False, eq=False)
class Novelty:
    """What the held-out rows covered. Each array has an entry for each column of the table.

    Attributes:
        low: The least number or date, or NaN for any other column.
        high: The greatest.
        codes: The codes for a gap, below and above that range: see `find_codes`.
        no_gaps: Whether a gap is novel: it is unless enough held-out rows had one.
        gap_errors: Where enough had, the quantiles of their scaled errors in each target. Else 0.
        no_new_labels: Whether an unseen label is.
        draws: Evenly spaced quantiles of each column, to try in place of a novel gap or label.
            They are NaN for text.
        predictions: The same quantiles of the held-out predictions, for a gap in text.
    """

    low: Array
    high: Array
    codes: Array
    no_gaps: Array
    gap_errors: Array
    no_new_labels: Array
    draws: Array
    predictions: Array

    @classmethod
    def of(
        cls,
        data: Dataset,
        rows: Rows,
        read: Collection[str],
        tested: Index,
        held_out: Array,
        errors: UsualErrors,
    ) -> Self:
        """Summarise the columns that are `read`, given the predictions for the `tested` rows."""
        columns, values = data.X.columns, data.trusted_values
        counted = values if data.weights is None else values[data.weights > 0]
        asked = set(read) & set(columns.used)
        kinds = np.array([columns.kind(name) if name in asked else "" for name in columns.names])
        splits = [(train.index, test.index) for train, test in rows.folds[-_FOLDS:]]

        low, high = np.where(np.isin(kinds, ["number", "date"]), extremes(counted), np.nan)
        codes = np.full((2, len(low)), np.inf) * [[-1], [1]]
        if (found := find_codes(data.X.values)) is not None:
            codes = np.where((found < low) | (found > high), found, codes)
        # A label that is too rare to have a code could not be given to a featurizer.
        is_rare = (counted == UNSEEN) & (kinds == "category")
        quantiles = _quantiles(np.where(is_rare, np.nan, counted) if is_rare.any() else counted)
        # On a grid, so that a model file holds no cell but the ends of the range.
        step = np.where(high > low, high - low, 1.0) / _GRID
        on_grid = low + ((quantiles - low) / step).round() * step
        if rows.rules.forward:  # Held-out rows lay as far past their training rows.
            (train_low, train_high), (test_low, test_high) = (
                extremes(values[i]) for i in splits[-1]
            )
            low -= np.fmax(train_low - test_low, 0)
            high += np.fmax(test_high - train_high, 0)

        no_new_labels = kinds == "category"
        draws = np.where(no_new_labels, quantiles, on_grid)
        for j in np.flatnonzero(no_new_labels):
            no_new_labels[j] = _mostly_seen(values[:, j], splits)

        gaps = np.isnan(values[tested]) & (kinds != "")
        no_gaps = (kinds != "") & (gaps.sum(axis=0) < _DRAWS)
        scaled = np.abs(data.y[tested] - held_out) / errors.scale(held_out)
        gap_errors = np.zeros((_DRAWS, len(low), held_out.shape[1]))
        for j in np.flatnonzero(gaps.sum(axis=0) >= _DRAWS):
            gap_errors[:, j] = np.nan_to_num(_quantiles(scaled[gaps[:, j]]))
        predictions = _quantiles(held_out)
        return cls(low, high, codes, no_gaps, gap_errors, no_new_labels, draws, predictions)

    @classmethod
    def from_state(cls, state: SavedState, targets: int) -> Self:
        """Check what was saved with `attrs.asdict`."""
        low = state.array("low", None)
        return cls(
            low=low,
            high=state.array("high", len(low)),
            no_gaps=state.array("no_gaps", len(low), dtype=bool),
            codes=state.array("codes", 2, len(low)),
            gap_errors=state.array("gap_errors", _DRAWS, len(low), targets),
            no_new_labels=state.array("no_new_labels", len(low), dtype=bool),
            draws=state.array("draws", _DRAWS, len(low)),
            predictions=state.array("predictions", _DRAWS, targets),
        )

    def intervals(self, X: Table, predict: Predict, errors: UsualErrors, level: float) -> Array:
        """Return the usual intervals, and wider ones for novel rows."""
        predicted = predict(X)
        bounds = errors.bounds(predicted, level)
        values = X.dense()
        values = np.where(is_code(values, self.codes), np.nan, values)
        gaps = np.isnan(values)
        if gaps.any():
            bounds = _hull(bounds, self._as_with_gaps(gaps, predicted, bounds, errors, level))
        unknown = gaps & self.no_gaps | (values == UNSEEN) & self.no_new_labels
        outside = (values < self.low) | (values > self.high)
        is_novel = unknown | outside
        if not is_novel.any():
            return bounds
        probe = _Probe(X, is_novel.any(axis=0), predict)
        cells = np.where(unknown, self.draws[_DRAWS // 2], values)

        by_unknown = np.zeros(bounds.shape)
        for rows in self._batches(unknown):
            outcomes = self._outcomes(cells[rows], unknown[rows], probe.of(rows), errors)
            wide = np.moveaxis(np.quantile(outcomes, [(1 - level) / 2, (1 + level) / 2], 1), 0, -1)
            by_unknown[rows] = np.abs(wide - np.median(outcomes, axis=1)[..., None])
            bounds[rows] = _hull(bounds[rows], wide)

        for rows in self._batches(outside):
            least, most, growth = self._beyond(cells[rows], probe.of(rows))
            below = growth * (least - errors.bounds(least, level)[..., 0]).clip(0)
            above = growth * (errors.bounds(most, level)[..., 1] - most).clip(0)
            lower = least - np.hypot(below, by_unknown[rows, :, 0])
            upper = most + np.hypot(above, by_unknown[rows, :, 1])
            bounds[rows] = _hull(bounds[rows], np.stack([lower, upper], axis=-1))
        return bounds

    def _as_with_gaps(
        self, gaps: Array, predicted: Array, bounds: Array, errors: UsualErrors, level: float
    ) -> Array:
        """Return the intervals that the held-out rows with the worst of each row's gaps needed."""
        needed = np.quantile(self.gap_errors, level, axis=0)
        worst = np.column_stack([(gaps * column).max(axis=1) for column in needed.T])
        margins = (worst * errors.scale(predicted))[..., None] * [-1, 1]
        return predicted.clip(bounds[..., 0], bounds[..., 1])[..., None] + margins

    def _batches(self, marked: Array) -> list[Index]:
        rows = np.flatnonzero(marked.any(axis=1))
        size = max(_PROBE_CELLS // max(self.draws.size, _DRAWS**2), 1)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _outcomes(self, cells: Array, unknown: Array, ask: Ask, errors: UsualErrors) -> Array:
        """Return plausible targets, of the shape (rows, draws, targets), whatever was unknown."""
        draws = np.random.default_rng(0).permuted(self.draws, axis=0)
        predicted = ask(np.where(unknown[:, None], draws, cells[:, None]))
        lacks_text = (unknown & np.isnan(draws[0])).any(axis=1)
        predicted[lacks_text] = self.predictions
        targets = predicted.shape[2]
        outcomes = errors.outcomes(predicted.reshape(-1, targets), _DRAWS)
        return outcomes.reshape(len(cells), -1, targets)

    def _beyond(self, cells: Array, ask: Ask) -> tuple[Array, Array, Array]:
        """Return the least and the greatest likely prediction, and a factor on the usual margins.

        Past the edge of the range, the trend that leads there may stop or go on.
        """
        edge = np.where(cells < self.low, self.low, np.where(cells > self.high, self.high, cells))
        excess = np.nan_to_num(cells - edge)
        spans = np.where(self.high > self.low, self.high - self.low, np.inf)
        distance = (np.abs(excess) / spans).max(axis=1).clip(np.finfo(float).eps)[:, None, None]
        # The trend over the whole range, and over its last quarter, where a curve is steeper.
        back = np.array([0, 0.25, 1])[:, None]
        predicted = ask(edge[:, None] - back * excess[:, None] / distance)
        at_edge = predicted[:, :1]
        onward = at_edge + _STEEPER * distance * (at_edge - predicted[:, 1:]) / back[1:]
        likely = np.concatenate([at_edge, onward], axis=1)
        return likely.min(axis=1), likely.max(axis=1), np.hypot(1, distance[:, 0])


class _Probe(NamedTuple):
    """Predicts variants of the rows of `X`, which differ from them in the `changed` columns."""

    X: Table
    changed: Array
    predict: Predict

    def of(self, rows: Index) -> Ask:
        """Return what predicts variants of these rows, of the shape (rows, variants, columns)."""

        def ask(variants: Array) -> Array:
            table = self.X.take(np.repeat(rows, variants.shape[1]))
            source = table.source
            if source is not None:  # A stage that reads the caller's own cells gets the others.
                position = table.columns.position
                kept = {n: j for n, j in source.positions.items() if not self.changed[position(n)]}
                source = source._replace(positions=kept)
            values = variants.reshape(len(table), -1)
            table = evolve(table, values=values, complete=not np.isnan(values).any(), source=source)
            return self.predict(table).reshape(*variants.shape[:2], -1)

        return ask


def _quantiles(matrix: Array) -> Array:
    """Return evenly ranked cells of each column, from its least to its greatest."""
    ordered = np.sort(matrix[:: 1 + len(matrix) // _SAMPLE], axis=0)  # Gaps are sorted last.
    last = (~np.isnan(ordered)).sum(axis=0) - 1
    ranks = np.linspace(0, last, _DRAWS).round().astype(np.intp)
    return np.take_along_axis(ordered, ranks, axis=0)


def _mostly_seen(labels: Array, splits: list[tuple[Index, Index]]) -> bool:
    """Tell whether most held-out rows had a known label. Those of a new group may not."""
    seen = [
        np.isin(labels[test], labels[train]) & (labels[test] != UNSEEN) for train, test in splits
    ]
    return bool(np.concatenate(seen).mean() > 0.5)


def _hull(first: Array, second: Array) -> Array:
    lower = np.minimum(first[..., 0], second[..., 0])
    return np.stack([lower, np.maximum(first[..., 1], second[..., 1])], axis=-1)

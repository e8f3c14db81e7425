"""A controller that tells its learner about each row's nearest training rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from cascadekit import (
    Array,
    Index,
    SavedState,
    Stage,
    State,
    Table,
    Training,
    component,
    integer,
    kernel,
    number,
    param,
    weighted_moments,
)
from cascadekit_plugins.features.enriched import Enriched, count_outputs, outputs_of, weights_of
from cascadekit_plugins.features.pilot import run_pilot, sample_of

_COUNTS = np.array([1, 3, 8, 24])
"""The learner is told about this many of the nearest points."""
_FARTHEST = 3.0
"""No two numbers are more standard deviations apart than this. A gap is so far from any."""
_GAP = 1e6
_TINY = 1e-12


class Space(NamedTuple):
    """Where rows lie. Each array has an entry per column that counts.

    Attributes:
        columns: Its position in the table.
        centre: Its median.
        spread: Its distance from the centre beyond which values are drawn in. 0 for a category.
        scale: What gives it a variance of 1 after that.
        importance: The weight of its squared differences.
    """

    columns: Index
    centre: Array
    spread: Array
    scale: Array
    importance: Array

    @classmethod
    def learn(cls, X: Table, columns: Index, importance: Array) -> Self:
        """Scale these columns, each of which has some value."""
        values = X.dense()[:, columns]
        low, centre, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        spread = np.where(high > low, high - low, np.nanstd(values, axis=0))
        spread[spread == 0] = 1
        _, scale = weighted_moments(np.arcsinh((values - centre) / spread), None, complete=False)
        spread[[X.columns.kind(X.columns.names[j]) == "category" for j in columns]] = 0
        return cls(columns, centre, spread, scale, importance / importance.sum())

    def place(self, values: Array) -> Array:
        """Return the coordinates of rows. Those of a category are its codes."""
        cells = values.take(self.columns, axis=1)
        with np.errstate(all="ignore"):
            drawn_in = np.arcsinh((cells - self.centre) / self.spread) / self.scale
        # Two levels differ as much as two random numbers do on average.
        points = np.where(self.spread > 0, drawn_in, cells * np.sqrt(2))
        points[~np.isfinite(points)] = _GAP
        return points.astype(np.float32)

    def summarise(self, queries: Array, points: Array, tallies: Array) -> Array:
        """Return the mean targets for each of `_COUNTS`, and the first and the last distance."""
        limits = np.where(self.spread > 0, _FARTHEST**2, 2).astype(np.float32)
        count = min(_COUNTS[-1], len(tallies))
        squares = np.full((len(queries), count), np.inf, dtype=np.float32)
        nearest = np.zeros(squares.shape, dtype=np.intp)
        importance = self.importance.astype(np.float32)
        _find_nearest(queries, points, importance, limits, squares, nearest)
        distances = np.sqrt(squares, dtype=np.float64)
        weights = tallies[nearest, :1]
        targets = tallies[nearest, 1:] / weights
        # Nearer points count for more, and an equal row for far more than any other.
        closeness = 1 / (distances + 0.1 * distances[:, -1:] + _TINY)
        weights *= closeness[:, :, None]
        # Measured from the nearest, equal targets have exactly their own value as the mean.
        first = targets[:, :1]
        last = np.minimum(_COUNTS, count) - 1
        sums = (weights * (targets - first)).cumsum(axis=1)[:, last]
        means = first + sums / weights.cumsum(axis=1)[:, last]
        return np.hstack([means.reshape(len(queries), -1), distances[:, [0, -1]]])


@component
class Neighbours(Enriched):
    """Gives a learner the targets and distances of each row's nearest training rows.

    A short run of boosting weights the columns of the distance by their importance. Equal rows
    are one point. The learner gets the mean targets of the nearest 1, 3, 8 and 24 points, and the
    distances of the first and the last. A training row's neighbours come from the training part
    of its split: never from its own group, or from later rows.

    Args:
        learner: A regressor or a classifier, or its registered name. By default
            `"leafwise_boosting"`.
        width: The most columns that count in the distance.
        power: A column's weight is its importance to this power. 0 weights all alike.
        points: The most points that are kept, at random. A search takes time in proportion.

    Attributes:
        learner_: The fitted learner. Its new columns are called `made_0`, `made_1` and so on.
    """

    learner: Any = None
    width: int = param(24, integer(1))
    power: float = param(1.5, number(0, 4))
    points: int = param(2**14, integer(1))

    holds_rows = True

    def learn_columns(self, rows: Training) -> Array:
        X = rows.X
        pilot = run_pilot(sample_of(rows))
        has_distance = np.array([X.columns.kind(name) != "text" for name in X.columns.names])
        columns = pilot.best(has_distance, self.width)
        self.space_ = Space.learn(X, columns, pilot.importance[columns] ** self.power)
        places = self.space_.place(X.dense())
        # Points are numbered at random. In sorted order, a search would find ever nearer ones.
        random = np.random.default_rng(rows.seed)
        distinct, point_of = np.unique(places, axis=0, return_inverse=True)
        shuffle = random.permutation(len(distinct))
        distinct = distinct[shuffle]
        point_of = shuffle.argsort()[point_of]
        y = np.column_stack([np.ones(len(rows)), rows.y[:, outputs_of(rows)]])
        weighted = y * weights_of(rows)[:, None]
        is_kept = point_of < self.points

        def gather(train: Index) -> tuple[Array, Array]:
            """Return a column per point, and a row of its rows' weight and weighted targets."""
            present, point = np.unique(point_of[train], return_inverse=True)
            tallies = np.column_stack([np.bincount(point, part) for part in weighted[train].T])
            return distinct[present].T.copy(), tallies

        self.points_, self.tallies_ = gather(np.flatnonzero(is_kept))
        held_out = np.full((len(rows), len(_COUNTS) * (y.shape[1] - 1) + 2), np.nan)
        for train, test in rows.covering_splits():
            if len(kept := train[is_kept[train]]):
                held_out[test] = self.space_.summarise(places[test], *gather(kept))
        return held_out

    def new_columns(self, values: Array) -> Array:
        return self.space_.summarise(self.space_.place(values), self.points_, self.tallies_)

    def write_state(self) -> State:
        return {
            "stage": self.stage_,
            "points": self.points_,
            "tallies": self.tallies_,
            **self.space_._asdict(),
        }

    def read_state(self, state: SavedState) -> None:
        self.stage_ = state.instance("stage", Stage)
        columns = state.indices("columns", None, below=len(self.columns_.names))
        self.space_ = Space(columns, *(state.array(n, len(columns)) for n in Space._fields[1:]))
        self.points_ = state.array("points", len(columns), None, dtype=np.float32)
        outputs = count_outputs(self.target_)
        self.tallies_ = state.array("tallies", self.points_.shape[1], 1 + outputs)
        state.require(len(self.tallies_), "points", "is empty")


@kernel()
def _find_nearest(
    queries: Array, points: Array, importance: Array, limits: Array, squares: Array, nearest: Array
) -> None:
    """Fill in each query's `nearest` points, and their squared distances, which start infinite."""
    to_all = np.empty(points.shape[1], dtype=np.float32)
    last = squares.shape[1] - 1
    for query in range(len(queries)):
        for i in range(len(to_all)):
            to_all[i] = 0
        for j in range(len(points)):
            own = queries[query, j]
            weight = importance[j]
            limit = limits[j]
            for i in range(len(to_all)):
                difference = points[j, i] - own
                to_all[i] += weight * min(difference * difference, limit)
        worst = squares[query, last]
        for i in range(len(to_all)):
            if to_all[i] < worst:
                rank = last
                while rank > 0 and squares[query, rank - 1] > to_all[i]:
                    squares[query, rank] = squares[query, rank - 1]
                    nearest[query, rank] = nearest[query, rank - 1]
                    rank -= 1
                squares[query, rank] = to_all[i]
                nearest[query, rank] = i
                worst = squares[query, last]

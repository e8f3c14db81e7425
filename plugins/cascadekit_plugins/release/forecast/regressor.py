"""Any regressor as a learner of possible curves."""

from typing import Any

import numpy as np
from attrs import evolve
from sklearn.ensemble import RandomForestRegressor

from cascadekit import Array, Columns, Query, Saved, Stage, Table, as_stage, component
from cascadekit_plugins.release.forecast import grid
from cascadekit_plugins.release.forecast.curves import CurveData, CurveStage

# Past this many measurements the default trees get larger leaves, and stay the same size.
FULL_DETAIL = 5000
TREES = 40


@component
class RegressorCurves(CurveStage):
    """Gives a regressor each measurement: the scaled formulation, and time as one more column.

    It takes `time`, `scale`, `early` and `random_state` as `ReleaseCascade` does.

    Args:
        learner: By default, a random forest. If it takes weights, large groups count for less.
    """

    learner: Any = None

    saved_fields = Saved(learner_=Saved.instance(Stage))

    def learn(self, data: CurveData) -> None:
        learner = self.learner
        if learner is None:
            leaf = max(2, 2 * len(data.times) // FULL_DETAIL)
            learner = RandomForestRegressor(TREES, max_features=0.5, min_samples_leaf=leaf)
        X = self._timed(data.X[data.profile], data.times)
        weights = data.weights / data.group_sizes[data.profile]
        weights /= weights.mean()
        self.learner_ = as_stage(learner).unfitted()
        rows = evolve(data.rows, X=X, y=data.fraction[:, None], weights=weights)
        self.learner_.train(evolve(rows, may_ignore_weights=data.rows.weights is None))

    def infer(self, X: Array) -> Array:
        asked = self._timed(X.repeat(len(self.knots_), axis=0), np.tile(self.knots_, len(X)))
        return self.learner_.output(Query(asked)).reshape(len(X), -1)

    def _timed(self, X: Array, times: Array) -> Table:
        # Rounded, so that a change of unit moves no time across a tree's threshold.
        place = grid.position(self.knots_, times).round(6) / (len(self.knots_) - 1)
        names = (*(f"x{j}" for j in range(X.shape[1])), "time")
        return Table(np.column_stack([X, place]), Columns(names))

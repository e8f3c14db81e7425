"""Any regressor as a learner of possible curves."""

from typing import Any

import numpy as np
from attrs import evolve
from sklearn.ensemble import ExtraTreesRegressor

from cascadekit import Array, Columns, Query, Table, as_stage, component
from cascadekit_plugins.release.forecast import grid
from cascadekit_plugins.release.forecast.curves import CurveStage, Lesson

# Past this many measurements the default trees get larger leaves, and stay the same size.
FULL_DETAIL = 5000


@component
class RegressorCurves(CurveStage):
    """Gives a regressor each measurement: the scaled formulation, and time as one more column.

    Attributes:
        learner: By default, extra trees. If it takes weights, large groups count for less.
    """

    learner: Any = None

    def learn(self, lesson: Lesson) -> None:
        learner = self.learner
        if learner is None:
            leaf = max(2, 2 * len(lesson.times) // FULL_DETAIL)
            learner = ExtraTreesRegressor(40, max_features=0.5, min_samples_leaf=leaf)
        X = self._timed(lesson.X[lesson.profile], lesson.times)
        weights = lesson.weights / lesson.kin[lesson.profile]
        y, weights = lesson.fraction[:, None], weights / weights.mean()
        self.learner_ = as_stage(learner).unfitted()
        self.learner_.train(evolve(lesson.rows, X=X, y=y, weights=weights))

    def infer(self, X: Array) -> Array:
        asked = self._timed(X.repeat(len(self.knots_), axis=0), np.tile(self.knots_, len(X)))
        return self.learner_.output(Query(asked)).reshape(len(X), -1)

    def _timed(self, X: Array, times: Array) -> Table:
        # Rounded, so that a change of unit moves no time across a tree's threshold.
        place = grid.position(self.knots_, times).round(6) / (len(self.knots_) - 1)
        names = (*(f"x{j}" for j in range(X.shape[1])), "time")
        return Table(np.column_stack([X, place]), Columns(names))

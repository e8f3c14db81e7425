"""How unsure a fitted cascade is of its own prediction, noise aside."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cascadekit import Array, Encoder, Query, Table
from cascadekit.design.problem import DesignProblem

# So many of a fold's test rows show how far held-out rows lie from the others.
MAX_TESTED = 500


def mean_std(problem: DesignProblem) -> Callable[[pd.DataFrame], Array]:
    """Return the function that gives each recipe's standard deviation, for each response."""

    def own(inputs: pd.DataFrame) -> Array:
        X = problem.table(inputs)
        if problem.uncertain_stage is not None:
            return problem.responses(problem.uncertain_stage.uncertainty(Query(X)).mean_std)
        std = problem.record.estimator_std(X)
        return np.full(len(inputs), np.nan) if std is None else problem.responses(std)

    # Most models have none of their own, and nor has a surface with as many terms as runs.
    return FoldUncertainty(problem) if np.isnan(own(problem.known(1))).any() else own


class FoldUncertainty:
    """Adds up how the fold models disagree, and an error that grows with distance from the data.

    The fold models of trees and neighbours agree far from the data, where they know least. So the
    held-out error is scaled by a row's distance, against that of the held-out rows themselves.
    """

    def __init__(self, problem: DesignProblem) -> None:
        self.problem = problem
        rows = problem.record.rows
        self.splits = rows.splits()
        actual = rows.y
        if rows.measured is not None:
            measured = rows.measured[list(problem.measured)].to_numpy(float, na_value=np.nan)
            actual = np.hstack([actual, measured])
        problem.cascade.fitted_folds()  # Rows that cannot be split are refused here.
        errors = [
            problem.output(rows.X.take(test), fold) - actual[test]
            for fold, (_, test) in enumerate(self.splits)
        ]
        self.error = np.sqrt(np.nanmean(np.concatenate(errors) ** 2, axis=0))
        # However far out, the error stays within twice the response's whole spread.
        self.largest = 2 * np.maximum(np.nanstd(actual, axis=0), self.error) + 1e-300

        self.names = [name for name in problem.inputs if name != problem.time]
        self.encoder = Encoder(rows.X.select(self.names), standardize=True)
        places = self._places(rows.X)
        self.known = KDTree(np.unique(places, axis=0))
        distances = []
        for train, test in self.splits:
            trained_on = KDTree(np.unique(places[train], axis=0))
            distances.append(trained_on.query(places[test[:MAX_TESTED]])[0])
        self.usual_distance = np.sqrt(np.mean(np.concatenate(distances) ** 2)) or 1.0

    def _places(self, X: Table) -> Array:
        return self.encoder(X.select(self.names))

    def __call__(self, inputs: pd.DataFrame) -> Array:
        X = self.problem.table(inputs)
        outputs = np.array([self.problem.output(X, fold) for fold in range(len(self.splits))])
        distance = self.known.query(self._places(X))[0] / self.usual_distance
        far = self.largest * np.tanh(np.outer(distance, self.error) / self.largest)
        return self.problem.responses(np.sqrt(outputs.var(axis=0) + far**2))

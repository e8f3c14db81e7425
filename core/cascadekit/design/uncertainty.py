"""How unsure a fitted cascade is of its own prediction, noise aside."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import ARDRegression, BayesianRidge

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.arrays import Array
from cascadekit.design.problem import DesignProblem
from cascadekit.encoding.encoder import Encoder
from cascadekit.stages.context import Query
from cascadekit.table.table import Table


def mean_std(problem: DesignProblem) -> Callable[[pd.DataFrame], Array]:
    """Return the function that gives each recipe's standard deviation, for each response."""
    stage = problem.uncertain_stage
    if stage is None:
        return _scikit_learn_std(problem) or FoldUncertainty(problem)

    def own(inputs: pd.DataFrame) -> Array:
        return problem.responses(stage.uncertainty(Query(problem.table(inputs))).mean_std)

    # A surface with as many terms as runs has no estimate of its noise.
    return FoldUncertainty(problem) if np.isnan(own(problem.known(1))).any() else own


def _scikit_learn_std(problem: DesignProblem) -> Callable[[pd.DataFrame], Array] | None:
    """Ask a cascade's only stage, if that is one of scikit-learn's Bayesian regressors."""
    *others, stage = problem.cascade.predictor_.stages.values()
    if others or not isinstance(stage, SklearnAdapter):
        return None
    estimator = stage.exposed()
    if not isinstance(estimator, GaussianProcessRegressor | BayesianRidge | ARDRegression):
        return None

    def own(inputs: pd.DataFrame) -> Array:
        _, std = estimator.predict(stage.given(problem.table(inputs)), return_std=True)
        return problem.responses(std)

    return own


class FoldUncertainty:
    """Adds up how the fold models disagree, and an error that grows with distance from the data.

    The fold models of trees and neighbours agree far from the data, where they know least. So the
    held-out error is scaled by a row's distance, against that of the held-out rows themselves.
    """

    def __init__(self, problem: DesignProblem) -> None:
        self.problem = problem
        self.folded = problem.cascade.fitted_folds()
        data = self.folded.data
        self.names = [name for name in problem.inputs if name != problem.time]
        self.encoder = Encoder(data.X.select(self.names), standardize=True)
        places = self._places(data.X)
        self.known = KDTree(np.unique(places, axis=0))
        reaches = [
            KDTree(np.unique(places[train.index], axis=0)).query(places[test.index[:500]])[0]
            for train, test in self.folded.rows.folds
        ]
        self.usual_distance = np.sqrt(np.mean(np.concatenate(reaches) ** 2)) or 1.0

        actual = data.y
        if data.measured is not None:
            measured = data.measured[list(problem.measured)].to_numpy(float, na_value=np.nan)
            actual = np.hstack([actual, measured])
        errors = [
            problem.output(model, data.X.take(test)) - actual[test]
            for model, test in zip(self.folded.models, self.folded.tests, strict=True)
        ]
        self.error = np.sqrt(np.nanmean(np.concatenate(errors) ** 2, axis=0))
        self.most = 2 * np.maximum(np.nanstd(actual, axis=0), self.error) + 1e-300

    def _places(self, X: Table) -> Array:
        return self.encoder(X.select(self.names))

    def __call__(self, inputs: pd.DataFrame) -> Array:
        X = self.problem.table(inputs)
        outputs = np.array([self.problem.output(model, X) for model in self.folded.models])
        distance = self.known.query(self._places(X))[0] / self.usual_distance
        far = self.most * np.tanh(np.outer(distance, self.error) / self.most)
        return self.problem.responses(np.sqrt(outputs.var(axis=0) + far**2))

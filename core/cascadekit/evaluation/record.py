"""What an application may ask a fitted model about its training."""

from typing import Any

from cascadekit.adapters.adapter import SklearnAdapter
from cascadekit.arrays import Array, Index
from cascadekit.builder import fitted_cascade
from cascadekit.domain.domain import Domain
from cascadekit.engine.predictor import Predictor
from cascadekit.stages.context import Training
from cascadekit.stages.stage import Stage
from cascadekit.table.aims import PARTS
from cascadekit.table.table import Table
from cascadekit.table.targets import Target


class TrainingRecord:
    """A fitted model's training domain, its rows, and its predictions for rows that it never saw.

    An output is a matrix with a column per target or class. `X` comes from `cascade.table`. The
    first call that needs the fold models fits them. A model that was saved without `keep_data=True`
    has neither those nor its rows, and what needs them raises a `DataError` that says so.

    Attributes:
        cascade: The fitted `Cascade` of the cascade, search or recipe that it was given.
    """

    def __init__(self, model: Any) -> None:
        self.cascade = fitted_cascade(model)
        self._folds = self.cascade.folded_

    @property
    def domain(self) -> Domain:
        """The ranges and rules of the columns that the stages read. Every model file has it."""
        return self._folds.domain

    @property
    def has_rows(self) -> bool:
        """Whether the training rows are there."""
        return self._folds.has_data

    @property
    def rows(self) -> Training:
        """The training rows, with NaN in `y` for a missing target. `splits()` gives the folds."""
        plan = self._folds.rows
        return Training.of(self._folds.data, plan, plan.rules.seed)

    @property
    def units(self) -> Index:
        """A number per training row, equal for the rows that are held out together."""
        return self._folds.data.units

    @property
    def stages(self) -> dict[str, Stage]:
        """The trained stages by name, parents first. Unlike `stages_`, each takes a `Query`."""
        return self.cascade.predictor_.stages

    @property
    def measured(self) -> dict[str, tuple[str, Target]]:
        """For each measured column, the last stage that learns it as it is, and its target."""
        targets = self.cascade.predictor_.targets
        return {
            node.learns: (node.name, targets[node.name])
            for node in self.cascade.stages
            if node.learns is not None
            and node.learns not in self.cascade.target_.names
            and node.target not in PARTS
            and self.stages[node.name].kind != "transformer"
        }

    @property
    def uses_cv_plus(self) -> bool:
        """Whether `predict_interval` gives CV+ intervals, as it does for a file of format 1."""
        return self._folds.uses_cv_plus

    def output(self, X: Table, fold: int | None = None) -> Array:
        """Return the model's output or, given the position of a split, that of its fold model."""
        return self._model(fold).output(X)

    def stage_outputs(self, X: Table, fold: int | None = None) -> dict[str, Array]:
        """Return every stage's output by name, as `output` does for the last."""
        return self._model(fold).outputs(X)

    def held_out(self) -> tuple[Index, Array]:
        """Return the positions of the tested rows, and their held-out output, repeats averaged."""
        return self.cascade.fitted_folds().held_out()

    def stage_scores(self, metric: Any = None) -> dict[str, float]:
        """Return each predicting stage's held-out score, by a metric or its name."""
        return self.cascade.fitted_folds().stage_scores(metric)

    def draw_errors(self, X: Table) -> tuple[Array, Array]:
        """Return plausible errors of a regression for new rows, from its held-out errors.

        Returns:
            The errors, of the shape (rows, draws, targets), and the weight of each draw. A draw has
            those of one held-out row, so errors that go together still do.
        """
        calibration = self._folds.calibration(self.cascade.memory, self.cascade.n_jobs)
        output = self.output(X)
        return calibration.outcomes(output) - output[:, None], calibration.votes

    def estimator_std(self, X: Table) -> Array | None:
        """Return the `return_std` of a scikit-learn Bayesian regressor that is the only stage.

        For any other model it is None.
        """
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.linear_model import ARDRegression, BayesianRidge

        *others, stage = self.stages.values()
        if others or not isinstance(stage, SklearnAdapter):
            return None
        estimator = stage.exposed()
        if not isinstance(estimator, GaussianProcessRegressor | BayesianRidge | ARDRegression):
            return None
        return estimator.predict(stage.given(X), return_std=True)[1]

    def _model(self, fold: int | None) -> Predictor:
        return self.cascade.predictor_ if fold is None else self.cascade.fitted_folds().models[fold]

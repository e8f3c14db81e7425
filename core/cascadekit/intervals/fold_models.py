"""A fitted cascade's training rows and fold models, for anything that must be held out."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import define
from scipy import sparse

from cascadekit.arrays import Array, Index
from cascadekit.domain.domain import Domain
from cascadekit.engine.cache import Cache
from cascadekit.engine.columns_read import columns_read
from cascadekit.engine.engine import Output, average
from cascadekit.engine.predictor import Predictor
from cascadekit.engine.run import Run
from cascadekit.engine.scheduler import Scheduler
from cascadekit.errors import DataError, ParameterError, PlanError
from cascadekit.folds.splits import Rows, describe
from cascadekit.graph.node import Node
from cascadekit.graph.wiring import aims_of, task_of_graph
from cascadekit.intervals.calibration import Calibration, HeldOut
from cascadekit.intervals.conformal import check_level, votes_of
from cascadekit.intervals.cv_plus import CVPlus
from cascadekit.intervals.novelty import Novelty
from cascadekit.intervals.sampled_folds import MANY_ROWS, sample_folds
from cascadekit.metrics.metric import DEFAULT_METRICS, find_metric
from cascadekit.stages.stage import against_thresholds
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import Table

_NO_FOLDS = "The training rows are all of one group, so none can be held out."


@define(eq=False)
class TrainingSummary:
    """What a model file keeps in place of the training rows.

    Attributes:
        n_rows: How many there were.
        split: How they were split, in words.
        scores: Each stage's held-out score, by the metric's name. It may be empty.
        no_intervals: Why the rows allowed no intervals, if they did not.
    """

    n_rows: int
    split: str
    scores: dict[str, dict[str, float]]
    no_intervals: str | None


class FoldModels:
    """The cascade fitted once per fold, each time without that fold's test rows.

    A model that was saved without `keep_data=True` has a `summary` in place of its rows and fold
    models. It still has `n_rows`, `domain`, `calibration` and, if `has_scores`, `stage_scores`.
    Whatever needs more raises a `DataError` that names that option.

    Args:
        nodes: The graph.
        data: The training rows, or None.
        rows: Their split plan, or None.
        feeding: `"nested"` or `"flat"`.
        seed_keys: Where each stage's seeds came from: see `Run`.

    Attributes:
        uses_cv_plus: Whether intervals are those of `CVPlus`.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        data: Dataset | None,
        rows: Rows | None,
        feeding: str,
        seed_keys: Mapping[str, str] | None = None,
    ) -> None:
        self.nodes = nodes
        self.feeding = feeding
        self.seed_keys = seed_keys
        self.uses_cv_plus = False
        self.summary: TrainingSummary | None = None
        self.known_calibration: Calibration | None = None
        self.known_cv_plus: CVPlus | None = None
        self.known_domain: Domain | None = None
        self._data = data
        self._rows = rows
        self._models: list[Predictor] = []
        self._stage_outputs: list[dict[str, Array]] = []

    @property
    def has_data(self) -> bool:
        """Whether the training rows are there."""
        return self._data is not None

    @property
    def data(self) -> Dataset:
        """The training rows."""
        if self._data is None:
            raise _without_data()
        return self._data

    @property
    def rows(self) -> Rows:
        """Their split plan."""
        if self._rows is None:
            raise _without_data()
        return self._rows

    @property
    def n_rows(self) -> int:
        """How many training rows there were."""
        return len(self.data) if self.summary is None else self.summary.n_rows

    @property
    def domain(self) -> Domain:
        """The ranges and rules of the columns that the stages read."""
        if self.known_domain is None:
            learned = [node.learns for node in self.nodes if node.learns is not None]
            read = [*columns_read(self.nodes, self.data.X), *learned]
            self.known_domain = Domain.of(self.data, read)
        return self.known_domain

    @property
    def models(self) -> list[Predictor]:
        """A `Predictor` per fold. Empty until `fit`."""
        if not self.has_data:
            raise _without_data()
        return self._models

    @property
    def tests(self) -> list[Index]:
        """The test rows of each fold model."""
        return [test.index for _, test in self.rows.folds] if self.models else []

    @property
    def outputs(self) -> list[Array]:
        """Each fold model's output for its test rows."""
        return [by_stage[self.nodes[-1].name] for by_stage in self._outputs_by_stage()]

    @property
    def has_scores(self) -> bool:
        """Whether `stage_scores` can answer without fitting anything."""
        return bool(self._models if self.summary is None else self.summary.scores)

    @property
    def can_score(self) -> bool:
        """Whether `stage_scores` can answer after `fit`."""
        return self.has_scores or (self.has_data and bool(self.rows.folds))

    def split_words(self, cv: Any) -> str:
        """Say how the rows were split, given the cascade's `cv`."""
        return describe(self.rows, cv) if self.summary is None else self.summary.split

    def run(self, cache: Cache) -> Run:
        """Return the graph bound to its training rows, folds and seeds, as it was when fitted."""
        shared = cache if cache.outlives_call else None
        seed = self.rows.rules.seed
        return Run(
            self.nodes, self.data, self.rows, seed, self.feeding, shared, seed_keys=self.seed_keys
        )

    def fit(self, memory: Any = None, n_jobs: int | None = None) -> Self:
        """Fit the fold models, unless they are there or the rows are not.

        Raises:
            PlanError: If no rows can be held out.
        """
        if self.has_data and not self._models:
            self._models = self._fit_on([train for train, _ in self._folds()], memory, n_jobs)
        return self

    def set_models(self, models: list[Predictor]) -> None:
        """Take fold models that were fitted earlier."""
        self._models = models

    def held_out(self) -> Output:
        """Return the tested rows and the cascade's held-out output for them, repeats averaged."""
        return average(self.rows.index, list(zip(self.tests, self.outputs, strict=True)))

    def stage_scores(self, metric: Any = None) -> dict[str, float]:
        """Return the held-out score of each stage that predicts, on the rows that have its target.

        A stage that learns another task than the cascade's has no score by its metrics.
        """
        return self.stage_scores_by([metric])[0]

    def stage_scores_by(self, metrics: Sequence[Any]) -> list[dict[str, float]]:
        """Return `stage_scores` for each of `metrics`."""
        task = task_of_graph(self.nodes)
        if self.summary is not None:
            names = [DEFAULT_METRICS[task][0] if metric is None else metric for metric in metrics]
            if not all(name in self.summary.scores for name in names):
                raise _without_data()
            return [dict(self.summary.scores[name]) for name in names]
        aims = aims_of(self.nodes)
        folds = list(zip(self.tests, self._outputs_by_stage(), strict=True))
        scores: list[dict[str, float]] = [{} for _ in metrics]
        for name in folds[0][1]:
            data = self.data.aimed_at(aims[name])
            if data.target.task == task:
                rows, output = average(self.rows.index, [(test, by[name]) for test, by in folds])
                weights = None if data.weights is None else data.weights[rows]
                for by_stage, metric in zip(scores, metrics, strict=True):
                    score = find_metric(metric, data.target, ranks=False)
                    scored = output if score.needs_probabilities else self._decisive(name)
                    by_stage[name] = score(data.y[rows], scored, weights)
        return scores

    def _decisive(self, name: str) -> Array:
        """Return a stage's held-out output against each fold model's own thresholds."""
        folds = zip(self.tests, self._outputs_by_stage(), self.models, strict=True)
        outputs = [
            (test, against_thresholds(by_stage[name], model.thresholds(name)))
            for test, by_stage, model in folds
        ]
        return average(self.rows.index, outputs)[1]

    def intervals(
        self, model: Predictor, X: Table, level: float, memory: Any, n_jobs: int | None
    ) -> Array:
        """Return intervals for the rows that `model` predicts, of the shape (rows, targets, 2)."""
        check_level(level)
        if self.uses_cv_plus:
            return self.cv_plus(memory, n_jobs).bounds(X, level)
        return self.calibration(memory, n_jobs).intervals(X, model.output, level)

    def calibration(self, memory: Any = None, n_jobs: int | None = None) -> Calibration:
        """Return what held-out errors say about new predictions, learning it on the first call.

        Raises:
            ParameterError: If the cascade is a classifier.
            PlanError: If no rows can be held out.
        """
        if self.known_calibration is None:
            self._require_intervals()
            if len(self.data) > MANY_ROWS and not self.uses_cv_plus:
                tests, outputs = self._sampled_outputs(memory, n_jobs)
            else:
                tests, outputs = self.fit(memory, n_jobs).tests, self.outputs
            tested = np.concatenate(tests)
            y = self.data.y[self._counted(self.rows.index)]
            held_out = self._pairs(tested, np.concatenate(outputs))
            calibration = Calibration(held_out, y)
            if not sparse.issparse(self.data.X.values):
                read = columns_read(self.nodes, self.data.X)
                tested = tested[self._counted(tested)]
                calibration.novelty = Novelty.of(
                    self.data, self.rows, read, tested, held_out.predicted, calibration
                )
            self.known_calibration = calibration
        return self.known_calibration

    def cv_plus(self, memory: Any = None, n_jobs: int | None = None) -> CVPlus:
        """Return the fold models with their errors, fitting them on the first call."""
        if self.known_cv_plus is None:
            self._require_intervals()
            tests = self.fit(memory, n_jobs).tests
            tested = np.concatenate(tests)
            fold = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
            actual, predicted, voters, unit = self._pairs(tested, np.concatenate(self.outputs))
            errors = abs(actual - predicted)
            fold = fold[self._counted(tested)]
            self.known_cv_plus = CVPlus(self._models, fold, errors, votes_of(voters), unit)
        return self.known_cv_plus

    def _require_intervals(self) -> None:
        if task_of_graph(self.nodes) == "classification":
            raise ParameterError("Intervals are for regression. A classifier has predict_proba.")
        if self.summary is not None and self.summary.no_intervals:
            raise PlanError(self.summary.no_intervals)

    def _folds(self) -> list[tuple[Rows, Rows]]:
        if not self.rows.folds:
            raise PlanError(_NO_FOLDS)
        return self.rows.folds

    def _fit_on(self, row_sets: list[Rows], memory: Any, n_jobs: int | None) -> list[Predictor]:
        cache = Cache.of(memory)
        run = self.run(cache)
        return Scheduler(cache, n_jobs).run([run.model(rows) for rows in row_sets])

    def _sampled_outputs(self, memory: Any, n_jobs: int | None) -> tuple[list[Index], list[Array]]:
        """Return some held-out rows and the output for them, at less than the cost of one fit."""
        folds = sample_folds(self.data, self._folds())
        models = self._fit_on([train for train, _ in folds], memory, n_jobs)
        tests = [test for _, test in folds]
        pairs = zip(models, tests, strict=True)
        return tests, [model.output(self.data.X.take(test)) for model, test in pairs]

    def _counted(self, rows: Index) -> Array:
        """Tell which of these rows have a weight above 0."""
        weights = self.data.weights
        return np.ones(len(rows), dtype=bool) if weights is None else weights[rows] > 0

    def _pairs(self, tested: Index, predicted: Array) -> HeldOut:
        counted = self._counted(tested)
        tested, predicted = tested[counted], predicted[counted]
        groups = self.data.groups
        if groups is None:
            return HeldOut(self.data.y[tested], predicted, tested, "rows")
        return HeldOut(self.data.y[tested], predicted, groups[tested], "groups")

    def _outputs_by_stage(self) -> list[dict[str, Array]]:
        """Return, for each fold, the output for its test rows of each stage that predicts."""
        if not self._stage_outputs:
            self._stage_outputs = [
                {
                    name: output
                    for name, output in model.outputs(self.data.X.take(test)).items()
                    if model.stages[name].kind != "transformer"
                }
                for model, test in zip(self.models, self.tests, strict=True)
            ]
        return self._stage_outputs


def _without_data() -> DataError:
    return DataError(
        "This needs the model's training rows, and its file does not hold them. Save the fitted "
        "model with keep_data=True (on the command line, --keep-data), or fit it again."
    )

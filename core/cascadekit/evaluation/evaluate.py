"""Scores several models on the same folds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from numbers import Integral
from typing import Any

from cascadekit.adapters.roles import roles_of
from cascadekit.engine.cache import Cache
from cascadekit.engine.scheduler import Job, Scheduler, Steps
from cascadekit.engine.workers import Failure
from cascadekit.errors import ParameterError
from cascadekit.evaluation.outer_folds import OuterFolds, Splitting
from cascadekit.evaluation.results import Evaluation, Outcome
from cascadekit.evaluation.task import infer_task
from cascadekit.evaluation.tested import declared_task
from cascadekit.graph.node import resolve
from cascadekit.metrics.metric import (
    DEFAULT_METRICS,
    Metric,
    find_metric,
    metric_name,
    task_of_metric,
)
from cascadekit.stages.learner import seed_of
from cascadekit.stages.roles import Roles
from cascadekit.table.targets import Task

_RESULT_COLUMNS = {"dataset", "model", "fold", "n_train", "n_test", "fit_seconds", "split", "error"}


def evaluate(
    models: Mapping[str, Any] | Sequence[Any] | Any,
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    measured: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    datasets: Mapping[str, tuple[Any, ...]] | None = None,
    metrics: Mapping[str, Any] | Sequence[Any] | Any = None,
    task: Task | None = None,
    repeats: int = 1,
    share_folds: bool = False,
    n_jobs: int | None = None,
    memory: Any = None,
    random_state: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score each model, as it is configured, on rows that it never saw.

    Cascades share every fit that they have in common. A model that fails gets a row that says
    why; if all fail, the first error is raised.

    Args:
        models: Estimators or registered names: a dict by name, a list, or just one.
        X: The features.
        y: The target. It may have gaps: only the cells that are known are scored.
        cv: The outer folds: a number, a splitter or a list of splits. A number gives forward
            splits if any model splits forward in time, and the reverse holds too.
        groups: An array, or a column of X, which no model then sees. By default, the models' own.
        measured: Columns of X that are known only after the fact, besides those that the models
            declare. They are features of no model, and are hidden for every test row.
        sample_weight: Weights for every fit and every score.
        datasets: In place of X and y: `(X, y)` or `(X, y, groups)` by name.
        metrics: Names, scorers or functions: a dict by name, a list, or just one. By default
            rmse, mae, r2 and pme, or log_loss, accuracy and brier.
        task: `"regression"` or `"classification"`. By default the models decide, then the
            metrics, then the target.
        repeats: How often a number of folds is drawn.
        share_folds: Let the remaining outer folds serve as a cascade's inner ones, in place of
            its own `cv`. It takes fewer fits.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache`, from which a repeated or killed study resumes.
        random_state: Seeds the outer folds.
        progress: Called with the number of finished folds and their total.

    Returns:
        The scores and the held-out predictions.

    Raises:
        DataError: If a table, a target, the weights or the groups cannot be used.
        ParameterError: If an argument is not accepted, or a metric does not apply.
        PlanError: If the rows cannot be split as asked.
    """
    named, wanted = _named_models(models), _named_metrics(metrics)
    if (X is None) == (datasets is None) or (datasets is not None and not datasets):
        raise ParameterError("Give either X and y, or datasets={name: (X, y)}.")
    if datasets is not None and not (sample_weight is None and isinstance(groups, str | None)):
        raise ParameterError("With datasets, give (X, y, groups) for each, and no sample_weight.")
    if not isinstance(repeats, Integral) or repeats < 1:
        raise ParameterError(f"repeats must be a whole number of at least 1: got {repeats!r}.")
    if task not in (None, *DEFAULT_METRICS):
        raise ParameterError(f'task must be "regression" or "classification": got {task!r}.')
    cv = list(cv) if isinstance(cv, Iterator) else cv
    splitting = Splitting(cv, seed_of(random_state), repeats, share_folds)
    roles = Roles(measured_columns=measured) | roles_of(*named.values())
    task = task or _stated_task(named, wanted)

    # Every data set is read and checked before anything is fitted.
    studies = []
    for name, given in (datasets or {None: (X, y)}).items():
        table, target, own_groups = (*given, groups)[:3]
        own_task = task or infer_task(target)
        outer = OuterFolds(
            table, target, own_task, own_groups, sample_weight, roles, splitting, named.values()
        )
        scores = {
            label: find_metric(metric, outer.data.target, ranks=False)
            for label, metric in (wanted or _named_metrics(DEFAULT_METRICS[own_task])).items()
        }
        studies.append((name, outer, scores))

    total = len(named) * sum(len(outer.folds) for _, outer, _ in studies)
    runner = _Runner(Cache.of(memory), n_jobs, progress, total)
    outcomes = [outcome for study in studies for outcome in runner.run(named, *study)]
    if all(outcome.error for outcome in outcomes) and outcomes[0].error:
        raise outcomes[0].error
    if progress is not None:
        progress(total, total)
    return Evaluation(outcomes)


class _Runner:
    """Tests the models on one data set after another, and reports the progress."""

    def __init__(
        self,
        cache: Cache,
        n_jobs: int | None,
        progress: Callable[[int, int], None] | None,
        total: int,
    ) -> None:
        self.cache, self.scheduler = cache, Scheduler(cache, n_jobs, tolerant=True)
        self.progress = progress
        self.total = total
        self.done = count(1)

    def run(
        self,
        models: dict[str, Any],
        dataset: str | None,
        outer: OuterFolds,
        metrics: dict[str, Metric],
    ) -> list[Outcome]:
        # Fold by fold, so that shared fits are wanted again while they are still in the cache.
        jobs = [
            Job(None, self._reported, (outer.job(model, fold, self.cache),))
            for fold in range(len(outer.folds))
            for model in models.values()
        ]
        results = self.scheduler.run(jobs)
        labelled = outer.data.labelled
        folds = [(int(labelled[fold.train.index].sum()), fold.test.index) for fold in outer.folds]
        outer.folds.clear()  # Each holds a copy of the table.
        outcomes = []
        for place, name in enumerate(models):
            own_jobs = range(place, len(jobs), len(models))
            tested = [results[job] for job in own_jobs]
            error = next((one.error for one in tested if isinstance(one, Failure)), None)
            outcome = Outcome(
                dataset=dataset,
                model=name,
                data=outer.data,
                folds=folds,
                tested=[] if error else tested,
                metrics=metrics,
                fit_seconds=self.scheduler.seconds(own_jobs) / len(folds),
                split=outer.split,
                error=error,
            )
            outcomes.append(outcome)
        return outcomes

    def _reported(self, job: Job) -> Steps:
        [result] = yield [job]
        if self.progress is not None:
            self.progress(next(self.done), self.total)
        return result


def _named_models(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {m if isinstance(m, str) else type(m).__name__: m for m in listed}
        if len(models) < len(listed):
            raise ParameterError("Two models are of one class. Name them: {name: model}.")
    if not models:
        raise ParameterError("There are no models to evaluate.")
    return {name: resolve(m) if isinstance(m, str) else m for name, m in models.items()}


def _named_metrics(metrics: Any) -> dict[str, Any]:
    if metrics is None:
        return {}
    if isinstance(metrics, Mapping):
        for name in _RESULT_COLUMNS.intersection(metrics):
            raise ParameterError(f"The results have a column {name!r}. Rename that metric.")
        return dict(metrics)
    named: dict[str, Any] = {}
    for metric in [metrics] if isinstance(metrics, str) or callable(metrics) else metrics:
        name = base = metric_name(metric)
        numbers = count(2)
        while name in _RESULT_COLUMNS or named.get(name, metric) != metric:
            name = f"{base} {next(numbers)}"
        named[name] = metric
    return named


def _stated_task(models: dict[str, Any], metrics: dict[str, Any]) -> Task | None:
    """Return the task on which the models agree, or else the one on which the metrics do."""
    for stated in (map(declared_task, models.values()), map(task_of_metric, metrics.values())):
        tasks = set(stated) - {None}
        if len(tasks) == 1:
            return tasks.pop()
    return None

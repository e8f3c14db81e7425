"""Scores several models on the same folds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from numbers import Integral
from typing import Any

from cascadekit.adapters.roles import roles_of
from cascadekit.errors import ParameterError
from cascadekit.evaluation.outcomes import StudyTable
from cascadekit.evaluation.outer_folds import OuterFolds, Splitting
from cascadekit.evaluation.results import Evaluation
from cascadekit.evaluation.runner import Runner, reason
from cascadekit.evaluation.task import infer_task
from cascadekit.evaluation.tested import declared_task
from cascadekit.graph.node import resolve
from cascadekit.metrics.metric import DEFAULT_METRICS, metric_name, task_of_metric
from cascadekit.stages.learner import seed_of
from cascadekit.stages.roles import Roles
from cascadekit.table.targets import Task

MAX_REPEATS = 1000

_RESULT_COLUMNS = {"dataset", "model", "seed", "fold"}
_RESULT_COLUMNS |= {"n_train", "n_test", "fit_seconds", "split", "error"}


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
    seeds: int | Sequence[int] | None = None,
    share_folds: bool = False,
    n_jobs: int | None = None,
    memory: Any = None,
    random_state: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score each model, as it is configured, on rows that it never saw.

    Cascades share every fit that they have in common. A failure costs one fold of one model, or
    one data set that cannot be read, and `failures` says why. If all fail, the first is raised.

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
        seeds: How many seeds each model runs with on the same folds, or a list of them. A seed is
            added to each `random_state` in the model, so 0 is the model as it is.
        share_folds: Let the remaining outer folds serve as a cascade's inner ones, in place of
            its own `cv`. It takes fewer fits.
        n_jobs: How many fits run at a time.
        memory: A folder or a `Cache`, from which a repeated or killed study resumes. It keeps
            each finished fold with its time.
        random_state: Seeds the outer folds.
        progress: Called with the number of finished folds and their total.

    Returns:
        The scores and the held-out predictions.

    Raises:
        DataError: If a table, a target, the weights or the groups cannot be used.
        ParameterError: If an argument is not accepted, or a metric does not apply.
        PlanError: If the rows cannot be split as asked.
    """
    named = _named_models(models)
    wanted = _named_metrics(metrics)
    if (X is None) == (datasets is None) or (datasets is not None and not datasets):
        raise ParameterError("Give either X and y, or datasets={name: (X, y)}.")
    if datasets is not None and not (sample_weight is None and isinstance(groups, str | None)):
        raise ParameterError("With datasets, give (X, y, groups) for each, and no sample_weight.")
    if not isinstance(repeats, Integral) or not 1 <= repeats <= MAX_REPEATS:
        raise ParameterError(
            f"repeats must be a whole number from 1 to {MAX_REPEATS:,}: got {repeats!r}."
        )
    if task not in (None, *DEFAULT_METRICS):
        raise ParameterError(f'task must be "regression" or "classification": got {task!r}.')
    cv = list(cv) if isinstance(cv, Iterator) else cv
    splitting = Splitting(cv, seed_of(random_state), repeats, share_folds)
    estimators = list(named.values())
    roles = Roles(measured_columns=measured) | roles_of(*estimators)
    task = task or _stated_task(named, wanted)
    runner = Runner(named, _listed_seeds(seeds), memory, n_jobs, progress)

    # Every data set is read and checked before anything is fitted.
    tables: dict[StudyTable, OuterFolds | None] = {}
    for name, given in (datasets or {None: (X, y)}).items():
        try:
            features, target, own_groups = _parts_of(given, groups)
            own_task = task or infer_task(target)
            outer = OuterFolds(
                features, target, own_task, own_groups, sample_weight, roles, splitting, estimators
            )
        except Exception as error:
            runner.errors.append(error)
            tables[StudyTable(name, error=reason(error))] = None
        else:
            tables[outer.record(name, wanted or _named_metrics(DEFAULT_METRICS[own_task]))] = outer

    runner.total = len(runner.entrants) * sum(len(table.folds) for table in tables)
    outcomes = [one for table, outer in tables.items() for one in runner.run(table, outer)]
    if not runner.done:
        raise runner.errors[0]
    if progress is not None:
        progress(runner.total, runner.total)
    return Evaluation(outcomes)


def _parts_of(given: Any, groups: Any) -> tuple[Any, ...]:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise ParameterError("A data set is given as (X, y) or (X, y, groups).")
    return (*given, groups)[:3]


def _listed_seeds(seeds: Any) -> list[int | None]:
    if seeds is None:
        return [None]
    listed = list(seeds) if isinstance(seeds, Iterable) else []
    if isinstance(seeds, Integral):
        listed = list(range(int(seeds)))
    are_seeds = all(isinstance(seed, Integral) and 0 <= int(seed) < 2**32 for seed in listed)
    if not listed or not are_seeds or len(set(listed)) < len(listed):
        raise ParameterError(
            "seeds must be a count of at least 1, or a list of different whole numbers from 0 "
            f"up: got {seeds!r}."
        )
    return [int(seed) for seed in listed]


def _named_models(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {_name_of(model): model for model in listed}
        if len(models) < len(listed):
            raise ParameterError("Two models are of one class. Name them: {name: model}.")
    if not models:
        raise ParameterError("There are no models to evaluate.")
    return {name: resolve(m) if isinstance(m, str) else m for name, m in models.items()}


def _name_of(model: Any) -> str:
    return model if isinstance(model, str) else type(model).__name__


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

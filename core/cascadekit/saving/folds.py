"""What a file keeps of a cascade's training rows: a summary or, on request, the rows too."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import attrs
import numpy as np

from cascadekit.cascade import Cascade
from cascadekit.domain.domain import Domain
from cascadekit.engine.predictor import Predictor
from cascadekit.errors import CascadeError, PlanError
from cascadekit.folds.splits import Partition, Rows, Rules
from cascadekit.graph.node import Node
from cascadekit.intervals.calibration import Calibration
from cascadekit.intervals.cv_plus import CVPlus
from cascadekit.intervals.fold_models import FoldModels, TrainingSummary
from cascadekit.metrics.metric import DEFAULT_METRICS
from cascadekit.state import SavedState, State
from cascadekit.table.dataset import Dataset
from cascadekit.table.table import Table
from cascadekit.table.targets import Target

WriteModel = Callable[[Predictor], State]
ReadModel = Callable[[Sequence[Node], SavedState], Predictor]


_SKIPPED = (
    "This model was saved without intervals. Save the fitted model again without "
    "intervals=False (on the command line, fit it without --no-intervals)."
)


def take_apart(
    cascade: Cascade, keep_data: bool, intervals: bool, is_stage: bool, write: WriteModel
) -> State:
    """Return what `restore` needs. This learns the `intervals`, if that is still to do."""
    folds = cascade.folded_
    no_intervals = _learn_intervals(cascade) if intervals and not is_stage else None
    saved: State = {
        "feeding": folds.feeding,
        "seed_keys": folds.seed_keys and dict(folds.seed_keys),
        "domain": None,  # Where the rows are kept, it is found again, with the cells of its ties.
        "calibration": folds.known_calibration if intervals else None,
        "uses_cv_plus": folds.uses_cv_plus,
    }
    if intervals and folds.known_cv_plus is not None and not (keep_data and folds.has_data):
        cv_plus = attrs.asdict(folds.known_cv_plus, recurse=False)
        saved["cv_plus"] = cv_plus | {"models": list(map(write, cv_plus["models"]))}
    if keep_data and folds.has_data:
        models = list(map(write, folds.models))
        return saved | {"data": _data(folds.data), "splits": _splits(folds.rows), "models": models}
    finds_domain = folds.has_data and not is_stage
    saved["domain"] = folds.domain if finds_domain else folds.known_domain
    summary = folds.summary or TrainingSummary(
        folds.n_rows, folds.split_words(cascade.cv), _scores(cascade), no_intervals
    )
    if not intervals:
        summary = attrs.evolve(summary, no_intervals=_SKIPPED)
    return saved | {"summary": attrs.asdict(summary)}


def _learn_intervals(cascade: Cascade) -> str | None:
    """Return why there can be no intervals, if that is so. Such a model can still be saved."""
    folds = cascade.folded_
    if cascade.target_.classes is not None or not folds.has_data:
        return None
    try:
        folds.calibration(cascade.memory, cascade.n_jobs)
        if folds.uses_cv_plus:
            folds.cv_plus(cascade.memory, cascade.n_jobs)
    except PlanError as error:
        return str(error)
    except CascadeError:  # Its message may quote a cell.
        return (
            "This model has no intervals, since a stage failed on one of its folds. "
            "For the cause, call predict_interval on the model as it was fitted."
        )
    return None


def _scores(cascade: Cascade) -> dict[str, dict[str, float]]:
    """Return the stages' scores by each usual metric, if the fold models are there anyway."""
    scores = {}
    if cascade.folded_.has_scores:
        for metric in DEFAULT_METRICS[cascade.target_.task]:
            with suppress(ValueError):  # The metric is not registered, or a fold model fails.
                scores[metric] = cascade.folded_.stage_scores(metric)
    return scores


def _data(data: Dataset) -> State:
    return {
        "table": data.X,
        "y": data.y,
        "target": data.target,
        "weights": data.weights,
        "groups": data.groups,
        "measured": data.measured,
    }


def _splits(rows: Rows) -> State:
    partition = rows.inherited
    rules = attrs.asdict(rows.rules, recurse=False)
    return {"train": partition.train, "test": partition.test, "key": partition.key, "rules": rules}


def restore(nodes: Sequence[Node], saved: SavedState, read: ReadModel) -> FoldModels:
    """Return the `FoldModels` that `take_apart` was given, or its summary."""
    data = _read_data(saved.part("data")) if "data" in saved.values else None
    rows = None if data is None else _read_splits(saved.part("splits"), len(data))
    folds = FoldModels(nodes, data, rows, saved.value("feeding"), saved.value("seed_keys"))
    folds.uses_cv_plus = saved.instance("uses_cv_plus", bool)
    if saved.value("domain") is not None:
        folds.known_domain = saved.instance("domain", Domain)
    if saved.value("calibration") is not None:
        folds.known_calibration = saved.instance("calibration", Calibration)
    if "cv_plus" in saved.values:
        folds.known_cv_plus = _read_cv_plus(nodes, saved.part("cv_plus"), read)
    if data is None:
        folds.summary = TrainingSummary(**saved.part("summary").values)
    else:
        folds.set_models([read(nodes, model) for model in saved.parts("models")])
    return folds


def _read_data(saved: SavedState) -> Dataset:
    table, target = saved.instance("table", Table), saved.instance("target", Target)
    count = len(table)
    y = saved.array("y", count, len(target.names))
    weights = None if saved.value("weights") is None else saved.array("weights", count)
    groups = None if saved.value("groups") is None else saved.indices("groups", count, below=count)
    return Dataset(table, y, target, weights, groups, saved.value("measured"))


def _read_splits(saved: SavedState, count: int) -> Rows:
    index = np.arange(count)
    train = saved.array("train", None, count, dtype=bool)
    test = saved.array("test", len(train), count, dtype=bool)
    rules = Rules(**saved.part("rules").values)
    return Rows(index, rules, Partition(index, train, test, saved.instance("key", str)))


def _read_cv_plus(nodes: Sequence[Node], saved: SavedState, read: ReadModel) -> CVPlus:
    models = [read(nodes, model) for model in saved.parts("models")]
    fold = saved.indices("fold", None, below=len(models))
    errors, votes = saved.array("errors", len(fold), None), saved.array("votes", len(fold))
    return CVPlus(models, fold, errors, votes, saved.instance("unit", str))

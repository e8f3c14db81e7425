"""A study as a zip archive of JSON and plain arrays, from which no code can run."""

import json
import os
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from cascadekit.arrays import Array
from cascadekit.atomic import replacing
from cascadekit.errors import ModelFileError, ParameterError
from cascadekit.evaluation.outcomes import Cell, Fold, Outcome, StudyTable
from cascadekit.evaluation.tested import Tested
from cascadekit.metrics.metric import Metric
from cascadekit.table.targets import Target

FORMAT = 1
_INDEX = "study.json"

Record = dict[str, Any]


def write(outcomes: Sequence[Outcome], path: str | os.PathLike[str]) -> None:
    """Write the file whole, or leave the old one."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        _Writer(archive).study(outcomes)


def read(path: str | os.PathLike[str]) -> list[Outcome]:
    """Return the outcomes of a file."""
    with open(path, "rb") as file:
        try:
            return _Reader(zipfile.ZipFile(file)).study()
        except ModelFileError:
            raise
        except Exception as error:  # A damaged file may hold anything in any place.
            raise ModelFileError(
                f"{os.fspath(path)!r} is damaged, or is no study that Evaluation.save wrote."
            ) from error


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.count = 0

    def study(self, outcomes: Sequence[Outcome]) -> None:
        tables = dict.fromkeys(outcome.table for outcome in outcomes)
        place = {table: position for position, table in enumerate(tables)}
        index = {
            "format": FORMAT,
            "tables": [self.table(table) for table in tables],
            "outcomes": [self.outcome(one) | {"table": place[one.table]} for one in outcomes],
        }
        self.archive.writestr(_INDEX, json.dumps(index, default=_plain), zipfile.ZIP_DEFLATED)

    def array(self, array: Array | None) -> str | None:
        if array is None:
            return None
        self.count += 1
        name = f"arrays/{self.count}.npy"
        with self.archive.open(name, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return name

    def table(self, table: StudyTable) -> Record:
        classes = table.target.classes
        are_objects = classes is not None and classes.dtype.hasobject
        return {
            "name": table.name,
            "y": self.array(table.y),
            "targets": table.target.names,
            "classes": classes if are_objects else self.array(classes),
            "flat": table.target.flat,
            "weights": self.array(table.weights),
            "folds": [[fold.n_train, self.array(fold.test)] for fold in table.folds],
            "split": table.split,
            "data_key": table.data_key,
            "folds_key": table.folds_key,
            "metrics": [
                [name, metric.greater_is_better, metric.task, table.metric_keys[name]]
                for name, metric in table.metrics.items()
            ],
            "error": table.error,
        }

    def outcome(self, outcome: Outcome) -> Record:
        scores = [outcome.scores, *outcome.fold_scores]
        return {
            "model": outcome.model,
            "settings_key": outcome.settings_key,
            "seed": outcome.seed,
            "cells": [self.cell(cell) for cell in outcome.cells],
            "scores": self.array(np.array([list(by_metric.values()) for by_metric in scores])),
        }

    def cell(self, cell: Cell) -> Record:
        tested = cell.tested
        if tested is None:
            return {"error": cell.error}
        return {
            "seconds": cell.seconds,
            "output": self.array(tested.output),
            "decisions": self.array(tested.decisions),
            "has_probabilities": tested.has_probabilities,
            "margins": self.array(tested.margins),
            "stages": {name: self.array(output) for name, output in tested.stages.items()},
        }


def _plain(value: Any) -> Any:
    """Spell a name or a label that JSON has no word for."""
    is_numpy = isinstance(value, np.ndarray | np.number | np.bool_)
    return value.tolist() if is_numpy else str(value)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def study(self) -> list[Outcome]:
        index = json.loads(self.archive.read(_INDEX))
        if index["format"] > FORMAT:
            raise ModelFileError("A later version of cascadekit wrote this study. Upgrade it.")
        tables = [self.table(record) for record in index["tables"]]
        outcomes = [self.outcome(one, tables[one["table"]]) for one in index["outcomes"]]
        if not outcomes:
            raise ValueError("It has no outcomes.")
        return outcomes

    def array(self, name: str | None, shape: tuple[int, ...] | None = None) -> Any:
        if name is None:
            return None
        with self.archive.open(name) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        if shape not in (None, array.shape):
            raise ValueError(f"{name} has the shape {array.shape}, not {shape}.")
        return array

    def table(self, record: Record) -> StudyTable:
        y = self.array(record["y"])
        classes = record["classes"]
        classes = np.array(classes, object) if isinstance(classes, list) else self.array(classes)
        metrics = {}
        metric_keys = {}
        for name, greater_is_better, task, key in record["metrics"]:
            metrics[name] = Metric(_not_saved, greater_is_better, task)
            metric_keys[name] = key
        return StudyTable(
            name=_name(record["name"]),
            y=y,
            target=Target(tuple(record["targets"]), classes, record["flat"]),
            weights=self.array(record["weights"], (len(y),)),
            folds=[Fold(n_train, self.array(test)) for n_train, test in record["folds"]],
            split=record["split"],
            data_key=record["data_key"],
            folds_key=record["folds_key"],
            metrics=metrics,
            metric_keys=metric_keys,
            error=record["error"],
        )

    def outcome(self, record: Record, table: StudyTable) -> Outcome:
        by_fold = zip(record["cells"], table.folds, strict=True)
        cells = [self.cell(cell, table.y[fold.test].shape) for cell, fold in by_fold]
        finished = sum(cell.tested is not None for cell in cells)
        scores = self.array(record["scores"], (1 + finished, len(table.metrics)))
        return Outcome(
            table=table,
            model=_name(record["model"]),
            settings_key=record["settings_key"],
            seed=record["seed"],
            cells=cells,
            saved_scores=[dict(zip(table.metrics, row, strict=True)) for row in scores.tolist()],
        )

    def cell(self, record: Record, shape: tuple[int, ...]) -> Cell:
        if "error" in record:
            return Cell(None, error=record["error"])
        tested = Tested(
            output=self.array(record["output"], shape),
            decisions=self.array(record["decisions"], shape[:1]),
            has_probabilities=record["has_probabilities"],
            margins=self.array(record["margins"], shape),
            stages={name: self.array(array, shape) for name, array in record["stages"].items()},
        )
        return Cell(tested, record["seconds"])


def _name(saved: Any) -> Any:
    """JSON makes a list of a tuple, and a name must be hashable."""
    return tuple(map(_name, saved)) if isinstance(saved, list) else saved


def _not_saved(*arguments: Any, **keywords: Any) -> float:
    raise ParameterError("A study's file keeps a metric's scores, and not its code.")

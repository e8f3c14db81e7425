"""What a study keeps: its tables, and what each model gave on each of their folds."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import field, frozen

from cascadekit.arrays import Array, Index
from cascadekit.engine.engine import average
from cascadekit.evaluation.tested import Tested
from cascadekit.metrics.metric import Metric, for_margins
from cascadekit.table.targets import Target

Scores = dict[str, float]


class Fold(NamedTuple):
    """How many rows with a target a fold trains on, and which rows it tests."""

    n_train: int
    test: Index


@frozen(eq=False)
class StudyTable:
    """A data set without its features. One that could not be read has no rows and no folds.

    Attributes:
        name: Its name among `datasets`, or None for a lone X and y.
        split: The folds in words.
        data_key: A hash of its cells, targets, weights and groups.
        folds_key: A hash of its training and test rows.
        metrics: The metric behind each of its columns of scores.
        metric_keys: A hash of each of those, as it was given.
        error: Why it could not be read.
    """

    name: Any
    y: Array = field(factory=lambda: np.empty((0, 0)))
    target: Target = field(factory=lambda: Target(()))
    weights: Array | None = None
    folds: Sequence[Fold] = ()
    split: str = ""
    data_key: str = ""
    folds_key: str = ""
    metrics: dict[str, Metric] = field(factory=dict)
    metric_keys: dict[str, str] = field(factory=dict)
    error: str | None = None

    def score(self, rows: Index, tested: Sequence[Tested]) -> Scores:
        """Score the outputs for these rows together."""
        y = self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        output = np.concatenate([one.output for one in tested])
        decided = np.concatenate([one.decided() for one in tested])
        margins = [one.margins for one in tested if one.margins is not None]
        has_margins = len(margins) == len(tested)
        has_probabilities = tested[0].has_probabilities
        has_scores = not np.array_equal(output, decided)
        scores = {}
        for name, metric in self.metrics.items():
            if not metric.needs_probabilities:
                scores[name] = metric(y, decided, weights)
            elif has_margins and (of_margins := for_margins(metric, has_probabilities)):
                scores[name] = of_margins(y, np.concatenate(margins), weights)
            elif has_probabilities or (metric.takes_scores and has_scores):
                scores[name] = metric(y, output, weights)
            else:
                scores[name] = np.nan
        return scores

    def by_row(self, outputs: Sequence[tuple[Index, Array]]) -> Array:
        """Return a row per row of the table: repeats averaged, and NaN where never tested."""
        rows, values = average(np.arange(len(self.y)), outputs)
        whole = np.full(self.y.shape, np.nan)
        whole[rows] = values
        return whole


class Cell(NamedTuple):
    """One model, with one seed, on one fold: its output and its time, or why it failed."""

    tested: Tested | None
    seconds: float = np.nan
    error: str | None = None


@frozen(eq=False, slots=False)
class Outcome:
    """One model, with one seed, on one table.

    Attributes:
        settings_key: A hash of the model's classes and parameters, before any seed is added.
        seed: None in a study without seeds.
        cells: One for each of the table's folds.
        saved_scores: From a file, which holds no metric's code: `scores`, then `fold_scores`.
    """

    table: StudyTable
    model: Any
    settings_key: str
    seed: int | None
    cells: Sequence[Cell]
    saved_scores: Sequence[Scores] | None = None

    @property
    def names(self) -> dict[str, Any]:
        """The columns that name its row of `Evaluation.table`."""
        if self.table.name is None:
            return {"model": self.model}
        return {"dataset": self.table.name, "model": self.model}

    @property
    def label(self) -> dict[str, Any]:
        """The columns that name it among all outcomes."""
        return self.names if self.seed is None else self.names | {"seed": self.seed}

    @property
    def errors(self) -> list[str]:
        """Why the table could not be read, or why each failed cell failed."""
        reasons = [self.table.error, *(cell.error for cell in self.cells)]
        return [reason for reason in reasons if reason is not None]

    def finished(self) -> Iterator[tuple[int, Index, Tested]]:
        """Yield the number, the test rows and the output of each fold that did not fail."""
        for number, (fold, cell) in enumerate(zip(self.table.folds, self.cells, strict=True)):
            if cell.tested is not None:
                yield number, fold.test, cell.tested

    @cached_property
    def scores(self) -> Scores:
        """The scores of all test rows together. Those of only some folds would not compare."""
        if self.saved_scores is not None:
            return self.saved_scores[0]
        if self.errors:
            return dict.fromkeys(self.table.metrics, np.nan)
        _, tests, tested = zip(*self.finished(), strict=True)
        return self.table.score(np.concatenate(tests), tested)

    @cached_property
    def fold_scores(self) -> Sequence[Scores]:
        """The scores of each finished fold."""
        if self.saved_scores is not None:
            return self.saved_scores[1:]
        return [self.table.score(rows, [tested]) for _, rows, tested in self.finished()]

    def by_fold(self) -> Iterator[dict[str, Any]]:
        """Yield each finished fold's sizes, scores and time."""
        for (number, rows, _), scores in zip(self.finished(), self.fold_scores, strict=True):
            n_test = (~np.isnan(self.table.y[rows]).all(axis=1)).sum()
            sizes = {"fold": number, "n_train": self.table.folds[number].n_train, "n_test": n_test}
            yield self.label | sizes | scores | {"fit_seconds": self.cells[number].seconds}

    def failures(self) -> Iterator[dict[str, Any]]:
        """Yield each failed cell. A table that could not be read has no fold."""
        if self.table.error is not None:
            yield self.label | {"fold": None, "error": self.table.error}
        for number, cell in enumerate(self.cells):
            if cell.error is not None:
                yield self.label | {"fold": number, "error": cell.error}

    def held_out(self) -> Iterator[pd.DataFrame]:
        """Yield, for each finished fold and target, the known values beside their predictions."""
        target = self.table.target
        names = target.names if target.classes is None else ["class"]
        for number, rows, tested in self.finished():
            y = self.table.y[rows]
            actual = target.decode(y).reshape(len(rows), -1)
            predicted = target.decode(tested.decided()).reshape(len(rows), -1)
            for column, name in enumerate(names):
                known = ~np.isnan(y[:, column])
                place = {"fold": number, "row": rows[known], "target": name}
                values = {"actual": actual[known, column], "predicted": predicted[known, column]}
                # A name may be a tuple, which pandas would take for a column.
                label = {key: [value] * known.sum() for key, value in self.label.items()}
                if known.any():
                    yield pd.DataFrame(label | place | values)


def readable_table(outcomes: Sequence[Outcome]) -> StudyTable:
    """Return the table of these outcomes. Of merged studies, only some may have read it."""
    return min((outcome.table for outcome in outcomes), key=lambda table: table.error is not None)

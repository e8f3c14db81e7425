"""What `evaluate` returns."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from cascadekit.arrays import Array, Index
from cascadekit.errors import ParameterError, hint
from cascadekit.evaluation import diversity, statistics, study_file
from cascadekit.evaluation.merging import merge_outcomes
from cascadekit.evaluation.outcomes import Outcome, StudyTable, readable_table
from cascadekit.evaluation.statistics import overlap_of
from cascadekit.evaluation.tested import Tested
from cascadekit.metrics.metric import Metric, metric_name


class Evaluation:
    """Held-out scores and predictions, as tidy DataFrames. `evaluate` and `load` make one.

    Attributes:
        table: A row per model, or per data set and model. Each metric is taken over all held-out
            rows together, and then averaged over the seeds. It is NaN where it is undefined or a
            fold failed. `fit_seconds` is the time per fold as if no fit were shared, `split` says
            how the rows were split, and `error` why a model failed.
        metrics: The `Metric` behind each column of scores.
    """

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes = outcomes
        self._keys = list(outcomes[0].names)
        self.metrics: dict[str, Metric] = {}
        by_row: dict[tuple[Any, ...], list[Outcome]] = {}
        for outcome in outcomes:
            self.metrics.update(outcome.table.metrics)
            by_row.setdefault(tuple(outcome.names.values()), []).append(outcome)
        self._rows = list(by_row.values())
        rows = [seeded[0].names | self._summary(seeded) for seeded in self._rows]
        self.table = pd.DataFrame(rows).set_index(self._keys)

    def _summary(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        """Return the mean scores and times of one model on one data set, and its first error."""
        scores = {
            name: np.mean([outcome.scores.get(name, np.nan) for outcome in outcomes])
            for name in self.metrics
        }
        cells = [cell for outcome in outcomes for cell in outcome.cells]
        seconds = [cell.seconds for cell in cells if cell.tested is not None]
        errors = [error for outcome in outcomes for error in outcome.errors]
        error = errors[0] if errors else None
        if errors and seconds:
            error = f"In {len(cells) - len(seconds)} of {len(cells)} folds: {error}"
        mean_seconds = np.mean(seconds) if seconds else np.nan
        split = readable_table(outcomes).split
        return scores | {"fit_seconds": mean_seconds, "split": split, "error": error}

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """As `table`, with a row for each seed."""
        rows = [
            outcome.names | {"seed": outcome.seed or 0} | self._summary([outcome])
            for outcome in self._outcomes
        ]
        return pd.DataFrame(rows).set_index([*self._keys, "seed"])

    @cached_property
    def folds(self) -> pd.DataFrame:
        """A row per model, seed and finished fold, with the fold's sizes, scores and time."""
        return pd.DataFrame(row for outcome in self._outcomes for row in outcome.by_fold())

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row per model, seed and failed fold, with its `error`. An unread table has no fold."""
        rows = [row for outcome in self._outcomes for row in outcome.failures()]
        return pd.DataFrame(rows, columns=[*self._outcomes[0].label, "fold", "error"])

    @cached_property
    def predictions(self) -> dict[Any, Array]:
        """For each row of `table`, what `cross_val_predict` returns. Untested rows are NaN.

        Repeats and seeds are averaged, or for classes put to a vote.
        """
        predictions = {}
        for key, table, finished in self._finished():
            merged = table.by_row([(rows, tested.decided()) for rows, tested in finished])
            decoded = table.target.decode(merged)
            untested = np.isnan(merged[:, 0])
            if table.target.classes is not None and untested.any():
                decoded = np.where(untested, np.array(None), decoded)
            predictions[key] = decoded
        return predictions

    @cached_property
    def probabilities(self) -> dict[Any, Array]:
        """As `predictions`, with a column per class in sorted order."""
        return {
            key: table.by_row([(rows, tested.output) for rows, tested in finished])
            for key, table, finished in self._finished()
            if table.target.classes is not None and finished[0][1].has_probabilities
        }

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """A row per model, seed, fold, test row and target: `actual` beside `predicted`."""
        blocks = [block for outcome in self._outcomes for block in outcome.held_out()]
        return pd.concat(blocks, ignore_index=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a zip file with the targets, predictions, scores and times, but no features."""
        study_file.write(self._outcomes, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a study that `save` wrote. That runs no code, and needs none of its models.

        Raises:
            ModelFileError: If the file is damaged, or is no study.
        """
        return cls(study_file.read(path))

    def merge(self, *others: "Evaluation") -> Self:
        """Return one study of this one and others, which add models, data sets or seeds.

        Where two hold the same model, data set and seed, the one with fewer failures counts.

        Raises:
            ParameterError: If a name stands for two models, data sets or metrics, if the folds or
                the metrics differ, or if two complete runs of the same thing disagree.
        """
        outcomes = list(self._outcomes)
        for other in others:
            if not isinstance(other, Evaluation):
                raise ParameterError(f"merge takes studies, as Evaluation.load gives: {other!r}.")
            outcomes += other._outcomes
        return type(self)(merge_outcomes(outcomes))

    def diversity(self, of: Literal["stages", "models"] | None = None) -> pd.DataFrame:
        """Measure how differently each pair errs on held-out rows. Blending gains from difference.

        Args:
            of: `"stages"` pairs the stages within each cascade or search, and `"models"` the
                models. By default stages, unless no model has several.

        Returns:
            A row per pair. `error_correlation` is that of their residuals or, for classes, of the
            probabilities that they deny the true class. `disagreement` is the root mean square of
            their difference or, for classes, the share of rows on which they differ.
            `double_fault` is the share of rows whose class both get wrong.
        """
        if of not in (None, "stages", "models"):
            raise ParameterError(f'of must be "stages" or "models": got {of!r}.')
        rows = [] if of == "models" else diversity.between_stages(self._rows)
        if rows or of == "stages":
            empty = [*self._keys, "stage", "other"]
        else:
            rows = diversity.between_models(self._outcomes)
            empty = [*self._keys, "other"]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*empty, *diversity.MEASURES])

    def intervals(self, metric: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Give each model's mean fold score an interval that allows for shared training rows.

        Args:
            metric: A column of `table`. By default, the first.
            level: The confidence level.

        Returns:
            A row per model, with `mean`, `lower` and `upper`.
        """
        name = self.metric_column(metric)
        rows = []
        for key, folds in self.folds.groupby(self._keys, sort=False):
            scores = statistics.fold_scores(folds, name).iloc[:, 0]
            interval = statistics.corrected_interval(scores, overlap_of(folds), level)
            rows.append(dict(zip(self._keys, key, strict=True)) | interval)
        return pd.DataFrame(rows).drop(columns="p_value")

    def differences(
        self, baseline: str | None = None, metric: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Compare each model with a baseline on the folds that both finished, seeds averaged.

        Args:
            baseline: A model's name. By default, the first.
            metric: A column of `table`. By default, the first.
            level: The confidence level.

        Returns:
            A row per other model. `difference` is its score less the baseline's. `lower`, `upper`
            and `p_value` allow for the overlap of training sets (Nadeau and Bengio). `p_holm`
            also allows for the number of models compared on the data set.

        Raises:
            ParameterError: If the baseline has no scores.
        """
        name = self.metric_column(metric)
        models = list(dict.fromkeys(self.folds["model"]))
        baseline = models[0] if baseline is None else baseline
        if baseline not in models:
            raise ParameterError(f"No model {baseline!r} has scores. {hint(baseline, models)}")
        several = "dataset" in self._keys
        by_dataset = self.folds.groupby("dataset", sort=False) if several else [("", self.folds)]
        others = [model for model in models if model != baseline]
        rows = []
        for dataset, folds in by_dataset:
            tests = [statistics.paired_test(folds, name, one, baseline, level) for one in others]
            adjusted = statistics.holm(np.array([test["p_value"] for test in tests]))
            place = {"dataset": dataset} if several else {}
            for model, test, p_holm in zip(others, tests, adjusted, strict=True):
                pair = {"model": model, "baseline": baseline, "metric": name}
                rows.append(place | pair | test | {"p_holm": p_holm})
        return pd.DataFrame(rows).rename(columns={"mean": "difference"})

    def ranking(self, metric: str | None = None, alpha: float = 0.05) -> statistics.Ranking:
        """Rank the models across data sets. A model that failed ranks last.

        A data set on which no model has a score says nothing, and is left out.

        Args:
            metric: A column of `table`. By default, the first.
            alpha: The level of significance.

        Returns:
            The mean ranks, with Friedman's, Nemenyi's and Wilcoxon's tests.

        Raises:
            ParameterError: If there is only one data set, a model was not run on one, or the
                metric has no known direction.
        """
        name = self.metric_column(metric)
        if "dataset" not in self._keys:
            raise ParameterError("A ranking needs several data sets: pass datasets= to evaluate.")
        losses = self.table[name].map(self.metrics[name].loss).unstack("model", sort=False)
        scored = self.table[name].notna().groupby("dataset", sort=False).any()
        losses = losses.loc[scored.index[scored]]
        for row, column in np.argwhere(losses.isna()):
            raise ParameterError(
                f"The model {losses.columns[column]!r} was not run on the data set "
                f"{losses.index[row]!r}. Evaluate it there, and merge that study too."
            )
        return statistics.rank(losses, alpha)

    def metric_column(self, metric: Any = None) -> str:
        """Return the column of `table` for a metric as it was given. By default, the first."""
        name = next(iter(self.metrics)) if metric is None else metric_name(metric)
        if name not in self.metrics:
            known = hint(name, self.metrics)
            raise ParameterError(f"The metric {name!r} was not evaluated. {known}")
        return name

    def _finished(self) -> Iterator[tuple[Any, StudyTable, list[tuple[Index, Tested]]]]:
        """Yield each row of `table` that has predictions, with its folds' rows and outputs."""
        for key, seeded in zip(self.table.index, self._rows, strict=True):
            finished = [(rows, tested) for one in seeded for _, rows, tested in one.finished()]
            if finished:
                yield key, readable_table(seeded), finished

    def __repr__(self) -> str:
        splits = "; ".join(filter(None, dict.fromkeys(self.table["split"])))
        shown = self.table.drop(columns="split").dropna(axis=1, how="all").fillna({"error": ""})
        undefined = [name for name in self.table if name not in (*shown, "split", "error")]
        note = f"\nUndefined: {', '.join(undefined)}" if undefined else ""
        return f"{shown.to_string(float_format='{:.4g}'.format)}\nSplit: {splits}{note}"

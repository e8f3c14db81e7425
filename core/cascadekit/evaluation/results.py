"""What `evaluate` returns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from cascadekit.arrays import Array, Index
from cascadekit.engine.engine import average
from cascadekit.errors import CascadeError, ParameterError, hint
from cascadekit.evaluation import statistics
from cascadekit.evaluation.statistics import overlap_of
from cascadekit.evaluation.tested import Tested
from cascadekit.metrics.metric import Metric, metric_name
from cascadekit.table.dataset import Dataset


@frozen(eq=False)
class Outcome:
    """One model on one data set. `folds` has each fold's training size and test rows."""

    dataset: str | None
    model: str
    data: Dataset
    folds: list[tuple[int, Index]]
    tested: list[Tested]
    metrics: dict[str, Metric]
    fit_seconds: float
    split: str
    error: Exception | None

    @property
    def label(self) -> dict[str, Any]:
        """The columns that name this outcome in a table."""
        return ({} if self.dataset is None else {"dataset": self.dataset}) | {"model": self.model}

    def scores(self, folds: slice) -> dict[str, float]:
        """Score the test rows of these folds together."""
        if self.error:
            return dict.fromkeys(self.metrics, np.nan)
        rows = np.concatenate([test for _, test in self.folds[folds]])
        y = self.data.y[rows]
        weights = None if self.data.weights is None else self.data.weights[rows]
        output = decided = np.concatenate([tested.output for tested in self.tested[folds]])
        if self.data.target.classes is not None:
            decided = np.concatenate([self.decided(tested) for tested in self.tested[folds]])
        has_probabilities = self.tested[0].has_probabilities
        margins = [one.margins for one in self.tested[folds] if one.margins is not None]
        has_margins = len(margins) == len(self.tested[folds])
        has_scores = not np.array_equal(output, decided)
        scores = {}
        for name, metric in self.metrics.items():
            if not metric.needs_probabilities:
                scores[name] = metric(y, decided, weights)
            elif has_margins and (of_margins := metric.for_margins(has_probabilities)):
                scores[name] = of_margins(y, np.concatenate(margins), weights)
            elif has_probabilities or (metric.takes_scores and has_scores):
                scores[name] = metric(y, output, weights)
            else:
                scores[name] = np.nan
        return scores

    def by_fold(self) -> Iterator[dict[str, Any]]:
        """Yield each fold's scores, and how many of its rows have a target."""
        for fold, (n_train, test) in enumerate(self.folds):
            sizes = {"fold": fold, "n_train": n_train, "n_test": self.data.labelled[test].sum()}
            yield self.label | sizes | self.scores(slice(fold, fold + 1))

    def held_out(self) -> Iterator[pd.DataFrame]:
        """Yield, for each fold and target, the known values beside their predictions."""
        target = self.data.target
        names = target.names if target.classes is None else ["class"]
        for fold, ((_, rows), tested) in enumerate(zip(self.folds, self.tested, strict=True)):
            y = self.data.y[rows]
            actual = target.decode(y).reshape(len(rows), -1)
            predicted = target.decode(self.decided(tested)).reshape(len(rows), -1)
            for column, name in enumerate(names):
                known = ~np.isnan(y[:, column])
                place = {"fold": fold, "row": rows[known], "target": name}
                values = {"actual": actual[known, column], "predicted": predicted[known, column]}
                yield pd.DataFrame(self.label | place | values)

    def decided(self, tested: Tested) -> Array:
        """Return the output of a regressor, or a 1 in the column of each predicted class."""
        decisions = tested.decisions
        return tested.output if decisions is None else np.eye(self.data.y.shape[1])[decisions]

    def merged(self, outputs: Sequence[Array]) -> Array:
        """Return a row per row of the table: repeats averaged, and NaN where never tested."""
        pairs = [(test, output) for (_, test), output in zip(self.folds, outputs, strict=True)]
        rows, values = average(np.arange(len(self.data)), pairs)
        whole = np.full(self.data.y.shape, np.nan)
        whole[rows] = values
        return whole

    def predictions(self) -> Array:
        """Return the held-out predictions in the form of the caller's `y`."""
        merged = self.merged([self.decided(tested) for tested in self.tested])
        decoded, untested = self.data.target.decode(merged), np.isnan(merged[:, 0])
        if self.data.target.classes is not None and untested.any():
            return np.where(untested, np.array(None), decoded)
        return decoded


class Evaluation:
    """Held-out scores and predictions, as tidy DataFrames.

    Args:
        outcomes: What each model gave on each data set. `evaluate` makes them.

    Attributes:
        table: A row per model, or per data set and model. Each metric is taken over all held-out
            rows together, and is NaN where it is undefined. `fit_seconds` is the time per fold
            as if no fit were shared, `split` says how the rows were split, and `error` why a
            model failed.
        metrics: The `Metric` behind each column of scores.
    """

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._outcomes = outcomes
        self._keys = list(outcomes[0].label)
        self.metrics = {name: m for outcome in outcomes for name, m in outcome.metrics.items()}
        rows = []
        for outcome in outcomes:
            facts = {
                "fit_seconds": outcome.fit_seconds,
                "split": outcome.split,
                "error": _reason(outcome.error),
            }
            rows.append(outcome.label | outcome.scores(slice(None)) | facts)
        self.table = pd.DataFrame(rows).set_index(self._keys)

    @cached_property
    def folds(self) -> pd.DataFrame:
        """A row per model and fold, with the fold's sizes and scores."""
        return pd.DataFrame(row for _, outcome in self._succeeded() for row in outcome.by_fold())

    @cached_property
    def predictions(self) -> dict[Any, Array]:
        """For each row of `table`, what `cross_val_predict` returns. Untested rows are NaN."""
        return {key: outcome.predictions() for key, outcome in self._succeeded()}

    @cached_property
    def probabilities(self) -> dict[Any, Array]:
        """As `predictions`, with a column per class in sorted order."""
        return {
            key: outcome.merged([tested.output for tested in outcome.tested])
            for key, outcome in self._succeeded()
            if outcome.data.target.classes is not None and outcome.tested[0].has_probabilities
        }

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """A row per model, fold, test row and target: `actual` beside `predicted`."""
        blocks = [block for _, outcome in self._succeeded() for block in outcome.held_out()]
        return pd.concat(blocks, ignore_index=True)

    def intervals(self, metric: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Give each model's mean fold score an interval that allows for shared training rows.

        Args:
            metric: A column of `table`. By default, the first.
            level: The confidence level.

        Returns:
            A row per model, with `mean`, `lower` and `upper`.
        """
        name = self.metric_column(metric)
        rows = [
            dict(zip(self._keys, key, strict=True))
            | statistics.corrected_interval(folds[name], overlap_of(folds), level)
            for key, folds in self.folds.groupby(self._keys, sort=False)
        ]
        return pd.DataFrame(rows).drop(columns="p_value")

    def differences(
        self, baseline: str | None = None, metric: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Compare each model with a baseline, fold by fold.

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
            wide = folds.pivot(index="fold", columns="model", values=name).reindex(columns=models)
            tests = [
                statistics.corrected_interval(
                    wide[model] - wide[baseline], overlap_of(folds), level
                )
                for model in others
            ]
            adjusted = statistics.holm(np.array([test["p_value"] for test in tests]))
            place = {"dataset": dataset} if several else {}
            for model, test, p_holm in zip(others, tests, adjusted, strict=True):
                pair = {"model": model, "baseline": baseline, "metric": name}
                rows.append(place | pair | test | {"p_holm": p_holm})
        return pd.DataFrame(rows).rename(columns={"mean": "difference"})

    def ranking(self, metric: str | None = None, alpha: float = 0.05) -> statistics.Ranking:
        """Rank the models across data sets. A model that failed ranks last.

        Args:
            metric: A column of `table`. By default, the first.
            alpha: The level of significance.

        Returns:
            The mean ranks, with Friedman's and Nemenyi's tests.

        Raises:
            ParameterError: If there is only one data set, or the metric has no known direction.
        """
        name = self.metric_column(metric)
        if "dataset" not in self._keys:
            raise ParameterError("A ranking needs several data sets: pass datasets= to evaluate.")
        losses = self.table[name].map(self.metrics[name].loss).unstack("model", sort=False)
        return statistics.rank(losses, alpha)

    def metric_column(self, metric: Any = None) -> str:
        """Find a metric among the columns of `table`.

        Args:
            metric: The metric as it was given, or its column's name. By default, the first.

        Returns:
            The column's name.

        Raises:
            ParameterError: If it was not evaluated.
        """
        name = next(iter(self.metrics)) if metric is None else metric_name(metric)
        if name not in self.metrics:
            known = hint(name, self.metrics)
            raise ParameterError(f"The metric {name!r} was not evaluated. {known}")
        return name

    def _succeeded(self) -> list[tuple[Any, Outcome]]:
        pairs = zip(self.table.index, self._outcomes, strict=True)
        return [(key, outcome) for key, outcome in pairs if not outcome.error]

    def __repr__(self) -> str:
        splits = "; ".join(dict.fromkeys(self.table["split"]))
        shown = self.table.drop(columns="split").dropna(axis=1, how="all").fillna({"error": ""})
        undefined = [name for name in self.table if name not in (*shown, "split", "error")]
        note = f"\nUndefined: {', '.join(undefined)}" if undefined else ""
        return f"{shown.to_string(float_format='{:.4g}'.format)}\nSplit: {splits}{note}"


def _reason(error: Exception | None) -> str | None:
    if error is None:
        return None
    return str(error) if isinstance(error, CascadeError) else f"{type(error).__name__}: {error}"

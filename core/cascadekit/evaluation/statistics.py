"""Tests for differences between models: within one data set, and across several."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen
from scipy import stats

from cascadekit.arrays import Array
from cascadekit.errors import ParameterError


def corrected_interval(values: Any, overlap: float, level: float) -> dict[str, Any]:
    """Return the mean of fold values, its interval, and the p-value of its being zero.

    Folds share training rows, so their scores are not independent. Nadeau and Bengio's correction
    adds `overlap`, the test size over the training size, to the usual 1 / n.
    """
    if not 0 < level < 1:
        raise ParameterError(f"level must lie between 0 and 1, such as 0.95: got {level!r}.")
    values = np.asarray(values, dtype=float)
    count = len(values)
    mean = values.mean() if count else np.nan
    error = np.sqrt((1 / count + overlap) * values.var(ddof=1)) if count > 1 else np.nan
    half = stats.t.ppf((1 + level) / 2, count - 1) * error
    p_value = float(mean == 0)  # Without any spread, the mean is certain.
    if error != 0:
        p_value = 2 * stats.t.sf(abs(mean) / error, count - 1)
    return {"mean": mean, "lower": mean - half, "upper": mean + half, "p_value": p_value}


def overlap_of(folds: pd.DataFrame) -> float:
    """Return the test size over the training size, from rows of `Evaluation.folds`."""
    return folds["n_test"].mean() / folds["n_train"].mean()


def fold_scores(folds: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a row per fold and a column per model, from one data set's `Evaluation.folds`.

    Seeds are averaged: they share their test rows, so they are no further samples of the data.
    """
    by_cell = folds.groupby(["fold", "model"], sort=False)[metric]
    is_defined = by_cell.count() == by_cell.size()
    return by_cell.mean().where(is_defined).unstack("model").sort_index()


def paired_test(
    folds: pd.DataFrame, metric: str, model: Any, baseline: Any, level: float
) -> dict[str, Any]:
    """Test a model's scores less the baseline's, on the folds that both have."""
    own = folds[folds["model"] == model]
    others = folds[folds["model"] == baseline]
    shared = np.intersect1d(own["fold"], others["fold"])
    scores = fold_scores(pd.concat([own, others]), metric).reindex(
        shared, columns=[model, baseline]
    )
    return corrected_interval(scores[model] - scores[baseline], overlap_of(folds), level)


def holm(p_values: Array) -> Array:
    """Adjust p-values for their number, by Holm's step-down rule. NaN stays NaN."""
    order = np.argsort(p_values)
    factors = np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return adjusted


@frozen(eq=False, slots=False)
class Ranking:
    """Models ranked across data sets.

    Attributes:
        ranks: Each model's mean rank, best first. Rank 1 is the best on a data set.
        statistic: Friedman's chi-squared, corrected for ties.
        p_value: The chance of so large a statistic if all models are alike.
        critical_difference: Mean ranks further apart than this differ at `alpha` (Nemenyi).
        pairs: A row per pair of models: `model`, `other`, `difference` and Nemenyi's `p_value`.
        pairwise: The same pairs by Wilcoxon's signed-rank test of their scores, which does not
            depend on the other models. `wins`, `ties` and `losses` count the data sets for `model`,
            and `p_holm` is `p_value` corrected for the number of pairs.
        alpha: The level of significance.
        losses: What was ranked, a row per data set. Less is better, and a failure is infinite.
    """

    ranks: pd.Series
    statistic: float
    p_value: float
    critical_difference: float
    pairs: pd.DataFrame
    alpha: float
    losses: pd.DataFrame

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """Wilcoxon's test of each pair, with Holm's correction."""
        rows = [
            {"model": model, "other": other} | _wilcoxon(self.losses[model], self.losses[other])
            for model, other in combinations(self.ranks.index, 2)
        ]
        table = pd.DataFrame(rows)
        return table.assign(p_holm=holm(table["p_value"].to_numpy()))


def _wilcoxon(losses: pd.Series, others: pd.Series) -> dict[str, float]:
    """A failure has an infinite loss: it loses by more than any score does, and two of them tie."""
    gains = (others - losses).fillna(0.0).to_numpy()
    counts = {"wins": np.sum(gains > 0), "ties": np.sum(gains == 0), "losses": np.sum(gains < 0)}
    if not gains.any():
        return counts | {"statistic": 0.0, "p_value": 1.0}
    beyond_all = 2 * np.abs(gains[np.isfinite(gains)]).max(initial=1.0)
    test = stats.wilcoxon(gains.clip(-beyond_all, beyond_all))
    return counts | {"statistic": test.statistic, "p_value": test.pvalue}


def rank(losses: pd.DataFrame, alpha: float) -> Ranking:
    """Rank the columns of `losses`, which has a row per data set."""
    if not 0 < alpha < 1:
        raise ParameterError(f"alpha must lie between 0 and 1, such as 0.05: got {alpha!r}.")
    sets, models = losses.shape
    if sets < 2 or models < 2:
        raise ParameterError(
            f"A ranking needs at least 2 models and 2 scored data sets: got {models} and {sets}."
        )
    centred = losses.rank(axis=1) - (models + 1) / 2
    spread = (centred**2).to_numpy().sum()
    statistic = (models - 1) * (centred.sum() ** 2).sum() / spread if spread else 0.0
    ranks = losses.rank(axis=1).mean().sort_values(kind="stable").rename("rank")
    error = np.sqrt(models * (models + 1) / (12 * sets))
    first, second = np.triu_indices(models, 1)
    difference = ranks.to_numpy()[second] - ranks.to_numpy()[first]
    distinct, back = np.unique(difference.round(12), return_inverse=True)
    p_values = stats.studentized_range.sf(distinct / error, models, np.inf)[back]
    pairs = {"model": ranks.index[first], "other": ranks.index[second], "difference": difference}
    return Ranking(
        ranks=ranks,
        statistic=float(statistic),
        p_value=float(stats.chi2.sf(statistic, models - 1)),
        critical_difference=float(stats.studentized_range.ppf(1 - alpha, models, np.inf) * error),
        pairs=pd.DataFrame(pairs | {"p_value": p_values}),
        alpha=alpha,
        losses=losses,
    )

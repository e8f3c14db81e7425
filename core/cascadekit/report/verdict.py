"""Says in words what a comparison shows, and what it leaves open."""

from typing import NamedTuple

import pandas as pd

from cascadekit.errors import DataError
from cascadekit.evaluation.results import Evaluation
from cascadekit.text import listed


class Verdict(NamedTuple):
    """The best model by the first metric, and how sure that is.

    Attributes:
        best: Its name.
        differences: Each other model's fold scores less the best one's, with a 95% interval.
        sentence: Both in words.
    """

    best: str
    differences: pd.DataFrame
    sentence: str


def judge(evaluation: Evaluation) -> Verdict:
    """Judge an evaluation of several models on one data set.

    Args:
        evaluation: The result of `evaluate`.

    Returns:
        The best model by the first metric, and how sure that is.

    Raises:
        DataError: If that metric is undefined for every model.
    """
    metric = evaluation.metric_column()
    scores = evaluation.table[metric].dropna()
    if scores.empty:
        raise DataError(f"The metric {metric!r} is undefined for every model. Choose another.")
    best = scores.map(evaluation.metrics[metric].loss).idxmin()
    sentence = f"{best} has the best {metric}."
    columns = ["model", "difference", "lower", "upper", "p_holm"]
    if len(scores) < 2:
        return Verdict(best, pd.DataFrame(columns=columns), sentence)
    differences = evaluation.differences(best, metric)[columns]
    is_beaten = differences["p_holm"] < 0.05  # An undefined p-value shows no lead.
    if close := list(differences["model"][~is_beaten]):
        sentence += f" Its lead over {listed(close)} could be chance."
    else:
        sentence += " Its lead over each other model is more than chance explains."
    return Verdict(best, differences, sentence)

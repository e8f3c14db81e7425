"""Ready-made sections about a fitted cascade or a comparison."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cascadekit import plots
from cascadekit.builder import fitted_cascade
from cascadekit.evaluation.explain import potency
from cascadekit.evaluation.results import Evaluation
from cascadekit.metrics.metric import DEFAULT_METRICS
from cascadekit.report.page import Report
from cascadekit.report.verdict import judge

MAX_CLASSES_DRAWN = 50
EFFECTS_DRAWN = 3


def held_out_scores(model: Any, metrics: Sequence[str] = ()) -> pd.DataFrame:
    """Score each stage of a cascade on rows that it never saw.

    Args:
        model: A fitted cascade, search or recipe.
        metrics: Their names. By default, the usual ones of the task.

    Returns:
        A row per stage and a column per metric. The last row is the model's own.
    """
    cascade = fitted_cascade(model)
    metrics = metrics or DEFAULT_METRICS[cascade.task]
    scores = dict(zip(metrics, cascade.fitted_folds().stage_scores_by(metrics), strict=True))
    return pd.DataFrame(scores).rename_axis("stage")


def add_comparison(page: Report, evaluation: Evaluation) -> None:
    """Add the scores of several models on one data set, with their uncertainty.

    Args:
        page: The report.
        evaluation: What `evaluate` returned.
    """
    table = evaluation.table
    verdict = judge(evaluation)
    metric = table.columns[0]
    section = page.section("Which model to trust").text(verdict.sentence)
    section.table(
        table.drop(columns=["fit_seconds", "split", "error"]),
        f"Scores on rows that each model never saw: {table['split'].iloc[0]}.",
        missing="undefined",
    )
    for name, reason in table["error"].dropna().items():
        section.text(f"{name} failed: {reason}")
    section.figure(
        plots.plot_comparison(evaluation),
        f"Each model's {metric} in each fold. The intervals allow for the rows that folds share.",
    )
    if len(verdict.differences):
        section.table(
            verdict.differences.rename(columns={"p_holm": "p (Holm)"}),
            f"The {metric} less that of {verdict.best}, fold by fold, with a 95% interval.",
            missing="undefined",
        )


def add_graph(
    page: Report, model: Any, remark: str = "", *, scores: bool = True, metrics: Sequence[str] = ()
) -> None:
    """Add a cascade's graph.

    Args:
        page: The report.
        model: A cascade, or a fitted search or recipe.
        remark: A paragraph to put first.
        scores: Whether to give each stage's held-out scores. The model must then be fitted.
        metrics: Which scores. By default, the usual ones of the task.
    """
    section = page.section("The cascade")
    if remark:
        section.text(remark)
    graph = plots.plot_graph(model, scores=scores)
    section.figure(graph, "Each stage is fed by those that point to it.")
    if scores:
        cascade = fitted_cascade(model)
        caption = f"Scores by stage: {cascade.folded_.split_words(cascade.cv)}."
        section.table(held_out_scores(model, metrics), caption, missing="undefined")


def add_predictions(page: Report, model: Any, predicted: Any = None, *, remark: str = "") -> None:
    """Add held-out predictions beside the actual values: parity and residuals, or confusion.

    Args:
        page: The report.
        model: A fitted cascade, search or recipe that has its training rows.
        predicted: A held-out prediction for each training row. By default, the model's own.
        remark: A sentence to add to the introduction.
    """
    data = fitted_cascade(model).folded_.data
    names = list(data.target.names)
    classes = data.target.classes
    # The plots take either a model, or the actual values beside the predicted ones.
    if predicted is None:
        source = model
    elif classes is None:
        source = pd.DataFrame(data.y, columns=names)
    else:
        source = data.target.decode(data.y)
    section = page.section("How well it predicts")
    section.text(f"Each row is predicted by a model that was fitted without it. {remark}".strip())
    if classes is None:
        for j in range(len(names)):
            parity = plots.plot_parity(source, predicted, target=j)
            section.figure(parity, "Perfect predictions lie on the line.")
            residuals = plots.plot_residuals(source, predicted, target=j)
            section.figure(residuals, "A pattern here is something that the model misses.")
    elif len(classes) <= MAX_CLASSES_DRAWN:
        confusion = plots.plot_confusion(source, predicted)
        section.figure(confusion, "Right answers lie on the diagonal.")
    else:
        section.text(f"{len(classes):,} classes are too many to draw.")


def add_potency(page: Report, model: Any, name: str = "the model") -> None:
    """Add each feature's potency, and the effect of the most potent ones.

    Args:
        page: The report.
        model: A fitted cascade, search or recipe that has its training rows.
        name: What the text calls it.
    """
    table = potency(model)
    section = page.section("What drives the result").text(
        f"Potency is how much the held-out error of {name} grows when one feature is shuffled. "
        "Related features share their potency, and it proves no cause."
    )
    section.figure(plots.plot_potency(table), "The most potent features come first.")
    section.table(table.rename_axis("feature"))
    used = fitted_cascade(model).columns_.used
    drawn = [column for column in table.index if column in used][:EFFECTS_DRAWN]
    if drawn:
        section.figure(
            plots.plot_partial_dependence(model, drawn),
            "The mean prediction as one feature changes and the others stay as they were.",
        )


def add_model(page: Report, model: Any) -> None:
    """Add all three sections about a fitted cascade: its graph, its predictions and its potency.

    Args:
        page: The report.
        model: A fitted cascade, search or recipe that has its training rows.
    """
    add_graph(page, model)
    add_predictions(page, model)
    add_potency(page, model)

"""`cascadekit compare`: the default model beside the cascade computer model and its parts."""

import math
from pathlib import Path
from typing import Any

import click

from cascadekit.cli import support
from cascadekit.cli.support import INPUT, Choice, Reading, TrainingTable

EXAMPLE, EXAMPLE_TARGET = Path(__file__).parents[1] / "examples" / "gel.csv", "D"
AUTO, OURS, PAPER = "auto", "CCM (ours)", "CCM (paper)"
# The paper's rule gives a network about as many weights as rows, up to a limit on its units.
EPOCH_BUDGET = 5e8
PUBLISHED_EPOCHS = 200_000


@click.command()
@click.argument("data", type=INPUT, required=False)
@support.training_options
@click.option("--example", is_flag=True, help="Use the 15 public rows of Lee et al. (2015).")
@click.option("--recipe", multiple=True, metavar="NAME", help="Add a recipe. Repeatable.")
@click.option("--spec", multiple=True, type=INPUT, help="Add a graph's spec. Repeatable.")
@click.option(
    "--epochs",
    type=click.IntRange(1),
    metavar="N",
    help="Cap the epochs of the paper's CCM. By default, the more rows, the lower the cap.",
)
@support.metric_option
@support.folds_option
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Draw the folds this often, for steadier scores on a small table.",
)
@click.option(
    "--times", is_flag=True, help="Put the seconds per fit, which vary, among the scores."
)
@support.seed_option
@support.jobs_option
@support.json_option
@support.report_option
@support.reading_options
def compare(
    data: Path | None,
    choice: Choice,
    example: bool,
    recipe: tuple[str, ...],
    spec: tuple[Path, ...],
    epochs: int | None,
    metrics: tuple[str, ...],
    folds: int | None,
    repeats: int,
    times: bool,
    seed: int,
    jobs: int | None,
    as_json: bool,
    report: Path | None,
    reading: Reading,
) -> None:
    """Score several models on the same held-out rows.

    They are a linear model (MRM), nearest neighbours (KNN), a network (ANN), the cascade of all
    three (CCM), both as published and as cascadekit builds it, and the default of `fit` (auto).

    \b
    Examples:
      cascadekit compare --example
      cascadekit compare trials.csv --target Strength
      cascadekit compare trials.xlsx --target Size --groups Batch --report r.html
    """
    if example == (data is not None):
        click.get_current_context().fail("Give either a file of data or --example.")
    if data is None:
        data, choice = EXAMPLE, choice._replace(targets=choice.targets or (EXAMPLE_TARGET,))
    sheet = reading.open(data)
    specs = {str(path): support.spec_model(path, random_state=seed) for path in spec}
    metric = metrics[0] if metrics else None
    table = support.table_for(list(specs.values()), choice, sheet, metric)
    table.check_metrics(metrics)

    from cascadekit import evaluate
    from cascadekit.report import judge

    epochs = epochs or epoch_cap(len(table.y))
    models = _contestants(table.task, epochs, seed) | specs
    models |= {name: support.recipe_model(name, table.task, random_state=seed) for name in recipe}
    for model in models.values():
        support.configure(model, table, metric)
    with support.progress("Comparing") as advance:
        evaluation = evaluate(
            models,
            table.X,
            table.y,
            cv=folds or 5,
            groups=table.groups,
            metrics=metrics or None,
            repeats=repeats,
            n_jobs=jobs,
            random_state=seed,
            progress=advance,
        )
    scores, verdict = evaluation.table, judge(evaluation)
    split = scores["split"].iloc[0]
    if not times:  # They vary, and standard output is the same on every run.
        seconds = scores["fit_seconds"].dropna().items()
        support.note(f"Seconds per fit: {', '.join(f'{name} {s:.2g}' for name, s in seconds)}.")
    scores = scores.drop(columns=["split"] if times else ["split", "fit_seconds"])
    cap = f"{PAPER} is capped at {epochs:,} (published: {PUBLISHED_EPOCHS:,})"
    facts = table.facts() | {"Split": split, "Epochs": cap}
    if as_json:
        about = {"split": split, "seed": seed, "paper_epoch_cap": epochs, "best": verdict.best}
        support.print_json(
            table.summary() | about | {"scores": scores, "differences": verdict.differences}
        )
    else:
        _print(facts, scores, table, verdict.sentence)
    if report:
        from cascadekit.report import Report, add_comparison

        with support.progress("Writing the report"):
            page = Report(f"Models of {', '.join(table.targets)} compared", data.name)
            page.section("Data").facts(facts)
            add_comparison(page, evaluation)
            _explain(page, models, verdict.best, evaluation, table, jobs)
            page.save(report)
        support.note(f"Wrote {report}.")


def epoch_cap(rows: int) -> int:
    """Return a round number of epochs that takes the paper's network a second or two."""
    epochs = max(EPOCH_BUDGET / (rows * min(max(rows, 500), 5000)), 1)
    return min(int(round(epochs, -int(math.log10(epochs)))), PUBLISHED_EPOCHS)


def _contestants(task: str, epochs: int, seed: int) -> dict[str, Any]:
    from cascadekit import Cascade
    from cascadekit_plugins import auto, ccm

    ours = ccm(task=task, random_state=seed)
    stages = ours.get_params()
    alone = {
        name.upper(): Cascade(random_state=seed).add(name, stages[name])
        for name in ("mrm", "knn", "ann")
    }
    paper = ccm(paper=True, task=task, max_epochs=epochs, random_state=seed)
    return alone | {PAPER: paper, OURS: ours, AUTO: auto(task=task, random_state=seed)}


def _print(facts: dict[str, str], scores: Any, table: TrainingTable, verdict: str) -> None:
    support.print_facts(facts)
    support.say()
    failures = scores["error"].dropna()
    support.print_table(scores.drop(columns="error", index=failures.index), missing="undefined")
    support.say()
    for name, reason in failures.items():
        support.say(f"{name} failed: {reason}")
    if table.task == "classification":
        support.say("For classes, MRM is logistic regression.")
    elif "pme" in scores and (zeros := (table.y == 0).to_numpy().sum()):
        support.say(f"pme divides by the target, which is zero in {zeros:,} of the rows.")
    support.say(verdict)


def _explain(
    page: Any, models: Any, best: str, evaluation: Any, table: TrainingTable, jobs: int | None
) -> None:
    """Add what the best model predicts and why, and its graph or, if it is one stage, ours."""
    from cascadekit import fitted_cascade
    from cascadekit.report import add_graph, add_potency, add_predictions

    model = models[best]
    if jobs:
        model.set_params(n_jobs=jobs)
    model.fit(table.X, table.y, groups=table.groups)
    drawn = best if len(fitted_cascade(model).stages) > 1 else OURS
    add_graph(page, models[drawn], f"This is {drawn}.", scores=False)
    add_predictions(page, model, evaluation.predictions[best], remark=f"The model is {best}.")
    add_potency(page, model, best)

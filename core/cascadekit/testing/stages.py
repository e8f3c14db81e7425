"""`check_stage`: finds the places in which a stage can be tried, and checks it there."""

from collections.abc import Iterable
from typing import Any

from cascadekit.adapters.adapter import as_stage
from cascadekit.errors import ParameterError
from cascadekit.graph.node import resolve
from cascadekit.stages.feeder import Feeder
from cascadekit.stages.stage import Stage
from cascadekit.table.targets import Task, guess_task
from cascadekit.testing.stage_checks import CHECKS
from cascadekit.testing.subject import Subject, example
from cascadekit.testing.verdict import run_checks


def check_stage(
    stage: Any,
    X: Any = None,
    y: Any = None,
    *,
    task: Task | None = None,
    parents: int | None = None,
    random: bool = False,
    tolerance: float = 1e-7,
    trusted: Iterable[Any] = (),
    skip: Iterable[str] = (),
) -> None:
    """Check a learner, transformer, selector, feeder or scikit-learn estimator.

    Args:
        stage: An instance, a class or a registered name.
        X: A table that suits the stage, if 60 rows of four positive numbers do not.
        y: Its target.
        task: The one task to try. By default, each that the stage accepts.
        parents: How many parents to give it. By default, a number that it accepts.
        random: Whether the stage draws random numbers, so that two seeds must differ.
        tolerance: The share by which results that should be equal may differ through rounding.
        trusted: What users of a registered stage are expected to pass to `load`.
        skip: The names of checks to leave out.

    Raises:
        CheckError: An `AssertionError` that gives each failed check with its reason.
    """
    if (X is None) != (y is None):
        raise ParameterError("Give check_stage both X and y, or neither.")
    given = stage() if isinstance(stage, type) else resolve(stage) if type(stage) is str else stage
    task = task or (None if isinstance(given, Feeder) else as_stage(given).task)
    task = task or (None if y is None else guess_task(y))
    tasks: list[Task] = [task] if task else ["regression", "classification"]
    needs_parents = isinstance(given, Stage | Feeder) and given.kind in ("selector", "feeder")
    counts = [parents] if parents is not None else [2, 1, 3] if needs_parents else [0, 1, 2]
    options = (X is not None, random, tolerance, trusted)
    subjects, places = [], []
    for one in tasks:
        table, target = example(one) if X is None else (X, y)
        for count in counts:
            names = tuple(f"parent{n}" for n in range(count))
            places.append(Subject(given, one, names, table, target, *options))
            if _fits(places[-1]):
                subjects.append(places[-1])
                break
    run_checks(type(given).__name__, CHECKS, subjects or places[:1], skip)


def _fits(subject: Subject) -> bool:
    try:
        return subject.refusal() is None
    except Exception:  # A stage that cannot even be copied: the checks say why.
        return False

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

    | Check | Fails when |
    |---|---|
    | `parameters` | The constructor loses one, fitting changes one, or `@component` is missing |
    | `outputs` | A shape is wrong, a value is NaN, or `reads` leaves out a parent that is asked |
    | `inputs` | The stage writes to its table, target, weights or parents' outputs |
    | `seed` | Two fits with one seed differ. With `random=True`, also when two seeds agree. |
    | `batch` | A row's output depends on the rows asked for with it |
    | `shortcut` | `held_out` leaks or differs from the refit, with any kind of folds |
    | `leak` | A stage that is not cross-fitted reveals its training rows' targets |
    | `weights` | A fit with weights is not refused, and yet light rows count as heavy ones do |
    | `tags` | The stage uses splits or a table that its `Tags` deny |
    | `feeding` | A feeder's `restore` does not undo its `target` |
    | `saving` | The state cannot be saved, comes back different, or needs the user's trust |
    | `state` | Fitting one copy changes another |
    | `tables` | Text, gaps, 3 rows, 2 targets or an absent class break it without a `DataError` |
    | `cascade` | It fails between other stages |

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
    given = stage
    if isinstance(stage, type):
        given = stage()
    elif isinstance(stage, str):
        given = resolve(stage)

    tried = []
    subjects = []
    for one in _tasks(given, task, y):
        table, target = example(one) if X is None else (X, y)
        for count in _parent_counts(given, parents):
            subject = Subject(
                given,
                task=one,
                parents=tuple(f"parent{n}" for n in range(count)),
                X=table,
                y=target,
                own_data=X is not None,
                random=random,
                tolerance=tolerance,
                trusted=trusted,
            )
            tried.append(subject)
            if _fits(subject):
                subjects.append(subject)
                break
    # A stage that fits nowhere is checked in the first place, so that the checks say why.
    run_checks(type(given).__name__, CHECKS, subjects or tried[:1], skip)


def _tasks(given: Any, task: Task | None, y: Any) -> list[Task]:
    if task is None and not isinstance(given, Feeder):
        task = as_stage(given).task
    if task is None and y is not None:
        task = guess_task(y)
    return ["regression", "classification"] if task is None else [task]


def _parent_counts(given: Any, parents: int | None) -> list[int]:
    """Return the numbers of parents to try, the most usual first."""
    if parents is not None:
        return [parents]
    if isinstance(given, Stage | Feeder) and given.kind in ("selector", "feeder"):
        return [2, 1, 3]
    return [0, 1, 2]


def _fits(subject: Subject) -> bool:
    try:
        return subject.refusal() is None
    except Exception:  # A stage that cannot even be copied: the checks say why.
        return False

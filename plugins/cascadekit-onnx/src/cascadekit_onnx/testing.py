"""`check_converter`: the conformance check for the author of a converter."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd

from cascadekit import (
    Cascade,
    Feeder,
    ParameterError,
    TrainingRowsWarning,
    as_stage,
    infer_task,
    load,
    save,
)
from cascadekit.testing import CheckError
from cascadekit_onnx import parity
from cascadekit_onnx.export import to_onnx
from cascadekit_registry import active_registry

_ROWS = 120


def check_converter(
    stage: Any,
    X: Any = None,
    y: Any = None,
    *,
    tolerance: float = 1e-5,
    trusted: Iterable[Any] = (),
) -> None:
    """Check the registered converter of a learner, transformer, selector or feeder.

    The stage is fitted in a small cascade, on a table with gaps and categories: for one and for two
    targets, or for two and for three classes. The export must be valid ONNX, and equal Python on
    the training rows, on odd rows, on a single row, and after the model was saved and loaded.

    Args:
        stage: An instance or a registered name. Call this for each option that changes how the
            stage predicts.
        X: A table of your own, for a stage that needs one.
        y: Its target.
        tolerance: As for `to_onnx`.
        trusted: As for `load`, if the stage is not of an installed plugin.

    Raises:
        CheckError: With the reason for each case that failed.
    """
    if (X is None) != (y is None):
        raise ParameterError("Give check_converter both X and y, or neither.")
    if isinstance(stage, str):
        stage = active_registry().load("stage", stage)()
    failures = {}
    task = None if isinstance(stage, Feeder) else as_stage(stage).task
    cases = _cases() if X is None else [("your table", task or infer_task(y), X, y)]
    tried = 0
    for case, own_task, table, target in cases:
        if task not in (None, own_task):
            continue
        try:
            cascade = _cascade_around(stage, own_task)
            cascade.plan(table, target)
        except ValueError:
            continue  # The stage says that it is not for such a target.
        tried += 1
        cascade.fit(table, target)
        try:
            with warnings.catch_warnings(action="ignore", category=TrainingRowsWarning):
                _check(cascade, table, tolerance, trusted)
        except Exception as error:
            failures[case] = f"{type(error).__name__}: {error}"
    if not tried:
        failures["fitting"] = "The stage refuses every table. Give it X and y."
    if failures:
        lines = "".join(f"\n- {case}: {reason}" for case, reason in failures.items())
        failed = CheckError(f"The converter of {type(stage).__name__} fails:{lines}")
        failed.failures = failures
        raise failed


def _check(cascade: Cascade, X: Any, tolerance: float, trusted: Iterable[Any]) -> None:
    exported = to_onnx(cascade, X, tolerance=tolerance)
    onnx.checker.check_model(exported, full_check=True)
    session = parity.open_session(exported)
    inputs = parity.inputs_for(cascade, X)
    together = session.run(None, inputs)[-1]
    alone = session.run(None, {name: cells[:1] for name, cells in inputs.items()})[-1]
    if together.dtype.kind == "f":
        both = np.concatenate([alone, together[1:]])
        if parity.relative_errors(both, together).max() > tolerance:
            raise CheckError("A row gets another answer alone than among others.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.cascade"
        save(cascade, path, intervals=False)
        to_onnx(load(path, trusted=trusted), X, tolerance=tolerance)


def _cases() -> Iterator[tuple[str, str, pd.DataFrame, Any]]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.lognormal(size=_ROWS),
            "heat": rng.normal(20, 5, _ROWS),
            "passes": rng.integers(1, 5, _ROWS),
            "solvent": rng.choice(["water", "ethanol", "acetone"], _ROWS),
        }
    )
    signal = np.log(X["dose"]) + X["heat"] / 5 + X["passes"] * (X["solvent"] == "water")
    y = 10 + signal + rng.normal(0, 0.3, _ROWS)
    X.loc[::11, "heat"] = np.nan
    X.loc[::13, "solvent"] = None
    yield "one target", "regression", X, y
    yield "two targets", "regression", X, pd.DataFrame({"first": y, "second": 100 / y + X["dose"]})
    yield "two classes", "classification", X, np.where(y > y.median(), "high", "low")
    yield "three classes", "classification", X, pd.qcut(y, 3, labels=False)


def _cascade_around(stage: Any, task: str) -> Cascade:
    line, near = ("mrm", "knn") if task == "regression" else ("logistic", "knn_classifier")
    cascade = Cascade(cv=3)
    if isinstance(stage, Feeder):
        return cascade.add("parent", line).add("learner", near, after="parent", feeder=stage)
    kind = as_stage(stage).kind
    if kind == "selector":
        return cascade.add("line", line).add("near", near).add("it", stage, after=["line", "near"])
    if kind == "transformer":
        return cascade.add("it", stage).add("learner", line, after="it", feeder="only")
    return cascade.add("it", stage)

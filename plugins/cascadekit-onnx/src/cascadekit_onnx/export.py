"""`to_onnx`: converts a model, and checks the result against Python."""

import json
import warnings
from importlib.metadata import version
from itertools import takewhile
from typing import Any

import numpy as np
import onnx
import pandas as pd

from cascadekit import (
    Array,
    Cascade,
    CascadeBuilder,
    ParameterError,
    TrainingRowsWarning,
    fitted_cascade,
)
from cascadekit_onnx import parity
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.inputs import read_inputs
from cascadekit_onnx.made_up import made_up_rows
from cascadekit_onnx.rows import Answer, Conversion, most_likely


def to_onnx(model: Any, X: Any = None, *, tolerance: float = 1e-5) -> onnx.ModelProto:
    """Convert a fitted model to one ONNX graph, and check that it predicts as Python does.

    The graph has an input for each used column, by its name, with a double or a string for each
    row. A gap is NaN or the empty string. The outputs are `prediction` and, for a classifier that
    has them, `probabilities` in the order of `classes_`.

    The check runs ONNX Runtime on made-up rows, with gaps, new labels and far-out values.

    Args:
        model: A fitted or loaded `Cascade`, `auto()`, `ccm()` or `CascadeSearch`.
        X: Rows of your own to check too. They are not stored.
        tolerance: The largest difference to accept, as a share of the predictions' spread.

    Returns:
        The model, for `onnx.save`. Its metadata has `classes` or `targets`, and `holds_rows`.

    Raises:
        ExportError: If a stage reads text or dates, has no converter, or fails the check. The
            message names the stage, and the columns.

    Warns:
        TrainingRowsWarning: If stages hold training rows by their nature, as KNN does.

    Example:
        ```py
        onnx.save(to_onnx(auto().fit(X, y)), "model.onnx")
        ```
    """
    if not tolerance >= 0:  # NaN would pass any difference.
        raise ParameterError(f"tolerance must be a number of at least 0: got {tolerance!r}.")
    cascade = cascade_of(model)
    conversion, answers = _convert(cascade)
    exported = conversion.graph.model(_outputs(cascade, conversion, answers))
    exported.producer_version = version("cascadekit")
    target = cascade.target_
    about = {
        "targets" if target.classes is None else "classes": list(target.names),
        "holds_rows": list(conversion.holding_rows),
    }
    onnx.helper.set_model_props(exported, {key: json.dumps(item) for key, item in about.items()})
    _check(cascade, exported, X, tolerance)
    if conversion.holding_rows:
        warnings.warn(
            "The ONNX model holds training rows, because these stages predict from them: "
            f"{', '.join(map(repr, conversion.holding_rows))}. "
            "Share it only with those who may see the data.",
            TrainingRowsWarning,
            stacklevel=2,
        )
    return exported


def cascade_of(model: Any) -> Cascade:
    """Return a model's fitted cascade, unless the model does more than ask it."""
    cascade = fitted_cascade(model)
    base = Cascade if model is cascade else CascadeBuilder
    for cls in takewhile(lambda cls: cls is not base, type(model).__mro__):
        for method in vars(cls).keys() & {"predict", "predict_proba"}:
            raise ExportError(f"{cls.__name__} has a `{method}` of its own, with no converter.")
    return cascade


def _convert(cascade: Cascade) -> tuple[Conversion, dict[str, Answer]]:
    conversion = Conversion()
    rows = read_inputs(conversion, cascade.columns_)
    try:
        return conversion, rows.answers(cascade.predictor_)
    except ExportError as error:
        raise ExportError(f"Cannot export stage {conversion.current_stage!r}. {error}") from error


def final_answer(cascade: Cascade, last: Answer) -> Answer:
    """Return what `predict_proba` and `predict` make of the answer of a classifier's last stage."""
    decision = last.decision
    if cascade.given_thresholds_ is not None:
        decision = most_likely(last.output, cascade.given_thresholds_)
    # As in Python, probabilities are only touched if one is negative.
    is_negative = last.output.reduce("Min", keepdims=True) < 0
    return Answer(is_negative.where(last.output.clip(0).shares(), last.output), decision)


def _outputs(
    cascade: Cascade, conversion: Conversion, answers: dict[str, Answer]
) -> dict[str, tuple[Tensor, list[int]]]:
    graph = conversion.graph
    target = cascade.target_
    width = len(target.names)
    last = cascade.predictor_.last
    marks = graph.concat(conversion.refused_rows).astype(np.float32)
    is_refused = marks.reduce("Max", keepdims=True) > 0
    if target.classes is None:
        output = is_refused.where(np.nan, answers[last].output)
        return {"prediction": (output.reshape(-1), []) if target.flat else (output, [width])}

    probabilities, decision = final_answer(cascade, answers[last])
    if decision is None:
        raise ExportError(
            f"Cannot export stage {last!r}. A stage has its own `decide`, so its converter must "
            "return an Answer with the decision."
        )
    labels = parity.labels_of(target.classes)
    outputs: dict[str, tuple[Tensor, list[int]]] = {
        "prediction": (graph.constant(labels, labels.dtype).take(decision, axis=0), [])
    }
    if hasattr(cascade, "predict_proba"):
        outputs["probabilities"] = (is_refused.where(np.nan, probabilities), [width])
    return outputs


def _check(cascade: Cascade, exported: onnx.ModelProto, X: Any, tolerance: float) -> None:
    session = parity.open_session(exported)
    samples = {"made-up rows": parity.answerable(cascade.predict, made_up_rows(cascade))}
    if X is not None:
        samples["rows of X"] = parity.as_rows(cascade, X)
    if not any(map(len, samples.values())):
        raise ExportError(
            "The model refuses all made-up rows, so the export cannot be checked. "
            "Give it some real rows: to_onnx(model, X), or --check FILE."
        )
    for what, rows in samples.items():
        errors = parity.errors(cascade, session, rows) if len(rows) else np.zeros(0)
        if (is_off := errors > tolerance).any():
            raise ExportError(
                f"Cannot export stage {_first_to_differ(cascade, rows, tolerance)!r}. In ONNX "
                f"Runtime the model differs from Python on {is_off.sum()} of {len(rows)} {what}, "
                f"by up to {errors.max():.2g} of the predictions' spread. The tolerance is "
                f"{tolerance:g}. Use another stage or, if that difference is harmless, raise it."
            )


def _first_to_differ(cascade: Cascade, rows: pd.DataFrame, tolerance: float) -> str:
    def outputs_in_python(part: pd.DataFrame) -> dict[str, Array]:
        return cascade.predictor_.outputs(cascade.table(part))

    # A stage that a selector drops or skips may refuse rows that the model answers.
    rows = parity.answerable(outputs_in_python, rows)
    if not len(rows):
        return cascade.predictor_.last
    expected = parity.quietly(lambda: outputs_in_python(rows))
    conversion, answers = _convert(cascade)
    outputs = {
        f"ck:output of {name}": (answer.output, [expected[name].shape[1]])
        for name, answer in answers.items()
    }
    session = parity.open_session(conversion.graph.model(outputs))
    found = parity.run(session, parity.inputs_for(cascade, rows))
    for name, output in zip(answers, found, strict=True):
        if parity.relative_errors(output, expected[name]).max() > tolerance:
            return name
    return cascade.predictor_.last

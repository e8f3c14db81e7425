"""The stages in which the engine wraps others."""

from dataclasses import replace

import numpy as np

from cascadekit import FedStage, MeanOfFits, PerTarget, WithUpstream
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Answer, Rows, most_likely


def fed(stage: FedStage, rows: Rows) -> Answer:
    own = rows if stage.columns is None else rows.select(rows.columns.chosen(stage.columns))
    inner: list[Answer] = []

    def learner(X: Rows) -> Tensor:
        inner.append(replace(X, parents={}).answer(stage.inner))
        return _unscaled(inner[0].output, stage.transform)

    if stage.feeder is None:
        output = learner(own)
    else:
        outputs = [
            output.part(1) if skips_first else output
            for output, skips_first in zip(rows.parents.values(), stage.skips_, strict=True)
        ]
        parents = Rows(rows.conversion, rows.graph.concat(outputs), stage.fed_columns_)
        convert = rows.conversion.converter(stage.feeder, own.columns)
        output = convert(stage.feeder, own, parents, learner)
    if stage.kind == "transformer" or output is inner[0].output:
        return inner[0]
    return Answer(output, most_likely(output))


def _unscaled(output: Tensor, transform: str | None) -> Tensor:
    match transform:
        case None:
            return output
        case "log":
            return output.op("Exp")
        case "log1p":
            # Unlike exp(x) - 1, this keeps the digits of a small result.
            return (output / 2).op("Tanh") * (output.op("Exp") + 1)
        case "sqrt":
            return output.clip(0) * output.clip(0)
    raise ExportError(f"target={transform!r} has no converter.")


def mean_of_fits(stage: MeanOfFits, rows: Rows) -> Answer:
    answers = [rows.answer(fit) for fit in stage.fits]
    mean = rows.graph.op("Sum", *(answer.output for answer in answers)) / len(answers)
    thresholds = stage.thresholds()
    if stage.task != "classification" or thresholds is not None:
        return Answer(mean, most_likely(mean, thresholds))
    if not stage.has_probabilities:
        raise ExportError(
            "It averages the margins of a classifier without probabilities. "
            "Fit it without `seeds` and `refit=False`."
        )

    # Where a fit decides against its own probabilities, the fits vote.
    ones = mean * 0.0 + 1
    classes = ones.cumsum(1) - 1
    ballots = []
    overruled = []
    for output, decision in answers:
        if decision is None:
            return Answer(mean, None)
        ballots.append(decision.reshape(-1, 1).astype(float).equals(classes).astype(float))
        if decision is not output.argmax():
            overruled.append((~decision.equals(output.argmax())).astype(float))
    if not overruled:
        return Answer(mean, mean.argmax())
    votes = rows.graph.op("Sum", *ballots)
    is_overruled = rows.graph.op("Sum", *overruled).reshape(-1, 1) > 0
    is_outvoted = votes < votes.reduce("Max", keepdims=True)
    return Answer(mean, (is_overruled & is_outvoted).where(-np.inf, mean).argmax())


def with_upstream(stage: WithUpstream, rows: Rows) -> Answer:
    # Its graph holds a fold's copies of this stage and its ancestors, under their own names.
    names = rows.conversion.stage_names
    own_name = names.pop()
    answer = rows.answers(stage.graph)[stage.graph.last]
    names.append(own_name)
    return answer


def per_target(stage: PerTarget, rows: Rows) -> Tensor:
    outputs = []
    for column, copy in enumerate(stage.copies_):
        parents = {
            name: output.take([column]) if name in stage.same_target else output
            for name, output in rows.parents.items()
        }
        outputs.append(replace(rows, parents=parents).answer(copy).output)
    return rows.graph.concat(outputs)

"""The linear models."""

from typing import Any

from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows
from cascadekit_plugins import MRM


def line(stage: Any, rows: Rows) -> Tensor:
    scores = rows.encoded(stage.encoder_) @ stage.slopes_.T + stage.offset_
    return scores.softmax() if stage.task == "classification" else scores


def sparse_linear(stage: Any, rows: Rows) -> Tensor:
    scores = rows.encoded(stage.encoder_) @ stage.coef_ + stage.intercept_
    return scores.softmax() if stage.task == "classification" else scores


def mrm(stage: MRM, rows: Rows) -> Tensor:
    X = rows.encoded(stage.encoder_)
    if stage.pairs_.size:
        first, second = stage.pairs_
        X = rows.graph.concat([X, X.take(first) * X.take(second)])
    return X @ stage.slopes_.T + stage.offset_


def trend(stage: Any, rows: Rows) -> Tensor:
    times = rows.cells(range(len(rows.columns.names)))
    return times.isnan().where(0.0, times - stage.centre_) @ stage.slopes_ + stage.level_

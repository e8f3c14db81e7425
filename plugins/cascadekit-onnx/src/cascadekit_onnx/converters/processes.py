"""The Gaussian processes."""

from typing import Any

import numpy as np

from cascadekit import Array
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor
from cascadekit_onnx.rows import Rows
from cascadekit_plugins import GaussianProcess

# How far past its training range the averaged process follows a column.
_MARGIN = 0.5


def regressor(stage: GaussianProcess, rows: Rows) -> Tensor:
    X = rows.encoded(stage.encoder_)
    return rows.graph.concat([_predict(process, X) for process in stage.processes_])


def classifier(stage: Any, rows: Rows) -> Tensor:
    scores = _predict(stage.process_, rows.encoded(stage.encoder_))
    if stage.binary_:
        scores = rows.graph.concat([1 - scores, scores])
    return (scores * stage.sharpness_).softmax()


def _predict(process: Any, X: Tensor) -> Tensor:
    posterior = process.posterior
    parts = []
    for number, term in enumerate(process.terms):
        covariances = _kernel(term.kernel, _placed(term, X), posterior.points[:, number])
        share = term.share if number else 1.0
        parts.append(covariances @ (process.scale * share * posterior.alpha))
    return sum(parts[1:], parts[0]) + process.mean


def _placed(term: Any, X: Tensor) -> Tensor:
    if term.bends.size:
        steps = ((X.reshape(0, 1, -1) - term.knots) / term.widths).op("Tanh")
        X = X + (steps * term.bends).reduce("Sum")
    X = X * np.exp(term.logs)[term.origin]
    return X + X @ term.mixing if term.mixing.size else X


def _kernel(name: str, A: Tensor, B: Array) -> Tensor:
    if name == "matern12":
        # Its sharp peak would magnify the rounding of distances that come from products.
        squares = A.graph.by_row(lambda row: (row - A.graph.constant(B)).reduce("SumSquare"), A)
        return (-squares.op("Sqrt")).op("Exp")
    factors = {"rbf": -0.5, "matern32": 3.0, "matern52": 5.0}
    if name not in factors:
        raise ExportError(f"The kernel {name!r} has no converter.")
    factor = factors[name]
    squares = A @ (-2 * factor * B).T + A.reduce("SumSquare", keepdims=True) * factor
    squares = squares + factor * (B * B).sum(axis=1)
    if name == "rbf":
        return squares.op("Exp")
    squares = squares.op("Abs")
    distances = squares.op("Sqrt")
    polynomial = distances + 1 if name == "matern32" else distances + 1 + squares / 3
    return polynomial * (-distances).op("Exp")


def averaged_process(stage: Any, rows: Rows) -> Tensor:
    points = stage.points_
    room = _MARGIN * np.ptp(points, axis=0)
    X = rows.encoded(stage.encoder_).clip(points.min(axis=0) - room, points.max(axis=0) + room)
    targets, draws, _ = stage.kernels_.shape
    kernels = stage.kernels_.reshape(targets * draws, -1)
    # A kernel is four amplitudes, the noise, a length, a spread, and each column's relevance.
    amplitudes = _softmax(np.array([0.0, -1.0, 0.0, -1.0]) + 3 * kernels[:, :4])
    linear, quadratic, smooth, additive = amplitudes.T[:, :, None]
    decay = np.exp(kernels[:, [5]] - 1) / 2
    relevance = _softmax(1.5 * np.exp(0.4 * kernels[:, [6]]) * kernels[:, 7:])
    coefficients = stage.coefficients_.reshape(targets * draws, -1) / draws

    def predict(row: Tensor) -> Tensor:
        """Work on matrices with a row for each kernel, and a column for each point."""
        by_column = rows.graph.constant(points.T)
        column = row.reshape(-1, 1)
        distances = (column - by_column).op("Abs")
        products = relevance @ (column * by_column)
        total = products * (products * (quadratic / 2) + linear)
        total += ((-decay * relevance) @ (distances * distances)).op("Exp") * (2 * smooth)
        total += (additive * relevance) @ (distances * -0.5).op("Exp") + 1
        return (total * coefficients).reshape(targets, -1).reduce("Sum")

    return rows.graph.by_row(predict, X) + stage.mean_


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
